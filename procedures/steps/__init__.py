"""What several procedures do in the cell: scout, touch, view again, hand the board over."""
