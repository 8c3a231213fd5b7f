"""Models for collinear columns, and for more columns than rows."""
