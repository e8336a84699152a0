"""Fit a linear model to files that stay on disk, a file to a Dask task.

`placement` decides whether to, and is the only part that loads without Dask.
"""
