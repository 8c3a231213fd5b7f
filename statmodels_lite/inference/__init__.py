"""Statistics of any model, written once against its capabilities."""
