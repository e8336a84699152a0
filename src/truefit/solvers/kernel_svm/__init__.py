"""Kernel support vector machines, by SMO on working sets. `solve.py` is the way in."""
