"""Each fitter, and the class of its fit."""
