"""`Family`, and what one is given and gives back. The families themselves are in `families`."""
