"""The classical tests, which need no model."""
