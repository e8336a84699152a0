"""Arrays in, a solution out. Nothing here knows of estimators or frames."""
