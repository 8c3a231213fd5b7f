"""Functions of a regression fit."""
