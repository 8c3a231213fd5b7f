"""Pictures of fits. Matplotlib is imported when the first one is drawn."""
