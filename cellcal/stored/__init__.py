"""Results on disk, and what is made of them: reports, exports and joint targets."""
