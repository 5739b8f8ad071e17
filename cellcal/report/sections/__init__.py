"""The tables that the terminal and the page both show, a file for each subject."""
