"""Files that users bring from other tools."""
