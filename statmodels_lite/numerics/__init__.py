"""Arithmetic on plain arrays, with no knowledge of formulas or frames."""
