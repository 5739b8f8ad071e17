"""What the user states about a cell, checked and converted to the units of the code."""
