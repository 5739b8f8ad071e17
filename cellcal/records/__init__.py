"""The cell's folder: its settings, plans and runs."""
