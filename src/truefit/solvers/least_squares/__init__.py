"""Least squares and ridge regression. `solve.py` chooses among the routes."""
