"""One module for each format that a match can come in."""
