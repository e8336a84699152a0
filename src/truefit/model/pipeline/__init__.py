"""The steps of a fit: from a table's rows, through the folds, to the choice of a family."""
