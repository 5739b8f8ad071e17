"""The engine that touches devices, and the procedures written on top of it."""
