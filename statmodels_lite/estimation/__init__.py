"""Passes over the rows that return plain records of estimates."""
