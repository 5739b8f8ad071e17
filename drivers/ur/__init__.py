"""A Universal Robots arm, through ur_rtde."""
