"""A simulated cell with its own truth and its own forward code, behind the drivers' protocols."""
