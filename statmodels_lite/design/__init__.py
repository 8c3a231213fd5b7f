"""From a call to a frozen design: the recipe of each variable, its levels and its columns."""
