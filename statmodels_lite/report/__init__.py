"""Results as R prints them, and as HTML."""
