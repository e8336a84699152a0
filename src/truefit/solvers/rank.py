"""How small a part of a column must be to count as rounding, and so not towards the rank."""

import numpy as np

from truefit.compute.compile import Array

EPSILON = float(np.finfo(np.float64).eps)

# Below this share of a column's norm, double-double elimination has only its own rounding.
ARITHMETIC_NOISE = 2e-14


def noise_levels(rounding: Array, raw_norms: Array, shifted_norms: Array) -> Array:
    """How much of each column's norm may be rounding: its own type's, or the arithmetic's."""
    return np.maximum(rounding * raw_norms, ARITHMETIC_NOISE * shifted_norms)
