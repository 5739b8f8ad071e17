"""TCP and hand-eye calibration for robot cells, proved by touch.

The command line and its JSON are the public interface. Every Python module is internal.
"""
