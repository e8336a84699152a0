"""Do the intervals of `evaluate` hold the true score of the model fitted on all rows?

Each trial draws a data set, evaluates, fits on all of it, and scores that model on many fresh rows.
The width is given as a multiple of a plain percentile bootstrap's on the same predictions, whose
coverage stands beside ours. `--full` runs five times the trials.
"""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import truefit
from truefit.linear_model import LinearRegression

SLOW = True

_TRIALS, _FRESH_ROWS, _RESAMPLES = 200, 200_000, 400
_LEAST_COVERAGE, _MOST_WIDTH = 0.90, 1.5


def quantities(rng, rows, noise, columns=5, signal=1.0):
    X = rng.standard_normal((rows, columns))
    return X, signal * X.mean(axis=1) * np.sqrt(columns) + noise(rng, X)


def classes(rng, rows, share, signal=2.0, columns=5, tails=None):
    y = (rng.random(rows) < share).astype(int)
    X = rng.standard_t(tails, (rows, columns)) if tails else rng.standard_normal((rows, columns))
    return X + signal / np.sqrt(columns) * y[:, None], y


def normal(rng, X):
    return rng.standard_normal(len(X))


def student(rng, X, freedom=3):
    return rng.standard_t(freedom, len(X)) * np.sqrt(1 - 2 / freedom)


def skewed(rng, X):
    return rng.lognormal(0, 0.75, len(X))


def uneven(rng, X):
    return normal(rng, X) * np.abs(X[:, 0])


WORLDS = {
    "normal errors": partial(quantities, noise=normal),
    "weak signal": partial(quantities, noise=normal, signal=0.3),
    "20 columns": partial(quantities, noise=normal, columns=20),
    "uneven errors": partial(quantities, noise=uneven),
    "heavy tails, t5": partial(quantities, noise=partial(student, freedom=5)),
    "heavy tails, t3": partial(quantities, noise=student),
    "t3, strong signal": partial(quantities, noise=student, signal=2.0),
    "lognormal errors": partial(quantities, noise=skewed),
    "balanced classes": partial(classes, share=0.5),
    "weak classes": partial(classes, share=0.5, signal=0.7),
    "easy classes": partial(classes, share=0.5, signal=3.5),
    "10% positive": partial(classes, share=0.1),
    "5% positive": partial(classes, share=0.05, signal=2.5),
    "20% positive, t3": partial(classes, share=0.2, tails=3),
}


def plain_scores(truth, predicted):
    """Along the last axis, written apart from truefit's metrics."""
    if truth.dtype.kind == "f":
        errors = truth - predicted
        return {"r2": 1 - (errors**2).mean(-1) / truth.var(-1), "mae": np.abs(errors).mean(-1)}
    f1 = 2 * (truth & predicted).sum(-1) / np.maximum((truth + predicted).sum(-1), 1)
    return {"accuracy": (truth == predicted).mean(-1), "f1": f1}


def trial(world, rows, fresh, seed):
    """For each metric: the true score, our interval, and the bootstrap's."""
    rng = np.random.default_rng([rows, seed])
    X, y = world(rng, rows)
    model = LinearRegression() if y.dtype.kind == "f" else LogisticRegression()
    result = truefit.evaluate(model, X, y, random_state=seed)
    true = plain_scores(fresh[1], model.fit(X, y).predict(fresh[0]))
    drawn = rng.integers(rows, size=(_RESAMPLES, rows))
    resampled = plain_scores(y[drawn], result.predictions[drawn])
    return {
        name: (true[name], score.low, score.high, *np.quantile(resampled[name], [0.025, 0.975]))
        for name, score in result.scores.items()
        if name in true
    }


def simulate(world, rows, trials):
    """For each metric: our coverage, the bootstrap's, and the ratio of the mean widths."""
    fresh = world(np.random.default_rng(0), _FRESH_ROWS)
    with threadpool_limits(1):  # on so few rows, threads only wait for each other
        runs = [trial(world, rows, fresh, seed) for seed in range(trials)]
    figures = {}
    for name in runs[0]:
        true, low, high, plain_low, plain_high = np.array([run[name] for run in runs]).T
        figures[name] = (
            np.mean((low <= true) & (true <= high)),
            np.mean((plain_low <= true) & (true <= plain_high)),
            np.mean(high - low) / np.mean(plain_high - plain_low),
        )
    return figures


def show(options):
    trials = _TRIALS * (5 if options.full else 1)
    print(f"{f'{trials} trials each':32}{'metric':10}{'coverage':>9}{'bootstrap':>11}{'width':>8}")
    for name, world in WORLDS.items():
        for rows in (100, 1000):
            if options.only not in (case := f"{name}, {rows:,} rows"):
                continue
            for metric, (ours, plain, width) in simulate(world, rows, trials).items():
                missed = "  MISSED" * bool(ours < _LEAST_COVERAGE or width > _MOST_WIDTH)
                print(
                    f"{case:32}{metric:10}{ours:9.1%}{plain:11.1%}{width:7.2f}x{missed}", flush=True
                )
