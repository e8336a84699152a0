"""Linear support vector machines, by an interior-point method. `solve.py` is the way in."""
