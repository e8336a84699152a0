"""Generated tables whose true structure is known."""

import numpy as np
import pandas as pd

TOWNS = {"Ash": 0.0, "Birch": 30.0, "Cedar": -20.0}


def homes(rows=200, seed=0, noise=5.0):
    """price = 50 + 2 area - 0.5 age + the town's premium + noise. Ash is the commonest town."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(30, 150, rows).round(1),
            "age": rng.integers(0, 80, rows),
            "town": rng.choice(list(TOWNS), rows, p=[0.5, 0.3, 0.2]),
        }
    )
    exact = 50 + 2 * frame["area"] - 0.5 * frame["age"] + frame["town"].map(TOWNS)
    return frame.assign(price=(exact + noise * rng.normal(size=rows)).round(2))


def rings(rows=200, seed=0, names=("inner", "outer")):
    """No line parts these classes, and the columns' scales differ a thousandfold."""
    rng = np.random.default_rng(seed)
    which, angle = np.arange(rows) % len(names), rng.uniform(0, 2 * np.pi, rows)
    radius = 1 + 2 * which + 0.25 * rng.normal(size=rows)
    across, up = radius * np.cos(angle), 1000 * radius * np.sin(angle)
    return pd.DataFrame({"across": across, "up": up, "ring": np.array(names)[which]}).round(4)


def blobs(rows=200, seed=0, names=("no", "yes")):
    """A line parts these classes as well as anything can."""
    rng = np.random.default_rng(seed)
    which = np.arange(rows) % len(names)
    a, b = rng.normal(size=(2, rows))
    return pd.DataFrame({"a": a + 2.5 * which, "b": 100 * b, "kind": np.array(names)[which]}).round(
        4
    )
