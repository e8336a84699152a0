"""What a fit tells its reader: effects, coefficients, candidates, findings and worst rows."""
