"""Kernel support vector machines: the program of `solvers/program.py` for any kernel.

`solve.py` solves one program and has the table of routes. `batch.py` solves many short ones at
once, `path.py` follows them along a series of C, and `expansion.py` evaluates what they found.
`nu.py` poses the nu models, and `nu_block.py` solves a short NuSVC within a batch.
"""
