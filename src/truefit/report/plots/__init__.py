"""The drawing behind `truefit.plots`."""
