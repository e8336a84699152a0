"""A table's columns as features: the role of each, and what is learnt about it."""
