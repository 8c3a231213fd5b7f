"""The saved format, and the migration from each earlier version."""
