"""A result as a person reads it: in the terminal, or as a page."""
