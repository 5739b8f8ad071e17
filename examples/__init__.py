"""Example cells, which `cellcal init` starts from."""
