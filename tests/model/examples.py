"""A small model of each kind. `python -m tests.model.examples` keeps those that files/ lacks."""

from functools import partial
from pathlib import Path

import truefit
from tests.samples import blobs, homes, rings
from truefit.model.archive import VERSION


def notices(rows, seed=0):
    frame = homes(rows, seed)
    towns = frame.pop("town")
    frame.insert(0, "notice", [f"home {seed}x{at} in {town}" for at, town in towns.items()])
    return frame


three_blobs = partial(blobs, names=("a", "b", "c"))
three_rings = partial(rings, names=("a", "b", "c"))

EXAMPLES = {
    "auto": (homes, {}),
    "linear": (homes, {"model": "linear"}),
    "gamma": (homes, {"model": "linear", "family": "gamma"}),
    "logistic": (blobs, {"model": "linear", "cutoff": 0.3}),
    "multinomial": (three_blobs, {"model": "linear"}),
    "ridge-words": (notices, {"model": "ridge"}),
    "lasso": (homes, {"model": "lasso"}),
    "additive-words": (notices, {"model": "additive", "family": "poisson"}),
    "additive-classes": (rings, {"model": "additive"}),
    "interactions": (homes, {"model": "interactions"}),
    "interactions-classes": (three_rings, {"model": "interactions"}),
    "linear-svr": (homes, {"model": "linear-svm"}),
    "linear-svc": (three_blobs, {"model": "linear-svm"}),
    "svr": (homes, {"model": "svm"}),
    "svc": (three_rings, {"model": "svm"}),
}


def fit(name):
    """The model, and new rows for it."""
    make, options = EXAMPLES[name]
    return truefit.fit(make(60), "last", folds=2, **options), make(6, seed=1)


if __name__ == "__main__":
    for name in EXAMPLES:
        path = Path(__file__).parent / "files" / str(VERSION) / f"{name}.truefit"
        if not path.exists():
            model, new = fit(name)
            model.save(path)
            new.join(model.predict_table(new)).to_csv(path.with_suffix(".csv"), index=False)
