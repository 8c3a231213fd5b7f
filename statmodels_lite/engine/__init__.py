"""Passes over blocks of rows. Only this package knows their coordinates, or where they live."""
