"""The kinds of model, a module each. `kinds.py` lists them."""
