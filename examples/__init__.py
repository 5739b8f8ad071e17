"""Example cells, which `cellcal init` starts from, and programs to copy."""
