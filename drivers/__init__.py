"""What cellcal asks of an arm, a camera, a probe and an operator."""
