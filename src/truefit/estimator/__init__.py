"""What every estimator shares: checking parameters and inputs, and applying coefficients."""
