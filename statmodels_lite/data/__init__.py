"""From a frame of any kind to a frozen design and blocks of rows."""
