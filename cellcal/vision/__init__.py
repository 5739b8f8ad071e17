"""From an image to corners, and from corners to a board's pose."""
