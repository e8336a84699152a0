"""Each hot path beside what this machine can do, and how time and memory grow with the rows."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np

from benchmarks import data
from benchmarks.race import settle
from truefit.compute.blocks import row_blocks
from truefit.compute.threads import parallel_map
from truefit.linear_model import LinearRegression
from truefit.metrics import confusion_matrix, mean_squared_error
from truefit.svm import SVC

SLOW = True


def _seconds(run: Callable[[], object]) -> float:
    run()
    settle()
    times = []
    for _ in range(5):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def _product_rate(dtype) -> float:
    square = np.ones((3000, 3000), dtype)
    other = square.copy()
    return 2 * 3000**3 / _seconds(lambda: square @ other)


def show(options) -> None:
    long = np.random.default_rng(0).random(40_000_000)
    parts = [long[block] for block in row_blocks(len(long), 1 << 20)]
    read = long.nbytes / _seconds(lambda: parallel_map(np.max, parts))
    double, single = _product_rate(np.float64), _product_rate(np.float32)
    print(
        f"Read {read / 1e9:.0f} GB/s; BLAS {double / 1e9:.0f} GFLOP/s, float32 {single / 1e9:.0f}"
    )

    def against(name: str, amount: float, limit: float, run: Callable[[], object]) -> None:
        rate, unit = amount / _seconds(run), "GB/s" if limit == read else "GFLOP/s"
        print(f"{name:48}{rate / 1e9:7.0f} {unit:8}{rate / limit:5.0%} of the limit")

    halves = long.reshape(2, -1)
    labels = (halves * 10).astype(np.int64)
    against(
        "mean_squared_error, 20,000,000 rows",
        long.nbytes,
        read,
        lambda: mean_squared_error(*halves),
    )
    against(
        "confusion_matrix, 20,000,000 rows", labels.nbytes, read, lambda: confusion_matrix(*labels)
    )
    narrow, wide = data.linear(2_000_000, 20), data.linear(20_000, 1000)
    fit = LinearRegression().fit
    against("LinearRegression, 2,000,000 x 20", narrow[0].nbytes * 1.05, read, lambda: fit(*narrow))
    against("LinearRegression, 20,000 x 1,000", 20_000 * 1000**2, double, lambda: fit(*wide))
    X, y = data.classes(20_000, 200)
    rbf = SVC().fit(X[:8000], y[:8000])
    work = 2 * X.size * len(rbf.support_)
    against("RBF decision_function, 200 columns", work, double, lambda: rbf.decision_function(X))
    against("RBF predict, 200 columns", work, single, lambda: rbf.predict(X))
    _growth()


def _growth() -> None:
    for rows in (10_000, 100_000, 1_000_000):
        X, y = data.classes(rows, 20)
        seconds = _seconds(lambda X=X, y=y: SVC(kernel="linear").fit(X, y))
        print(f"linear SVC, {rows:,} x 20: {seconds:.3f} s, {seconds / rows * 1e6:.2f} µs a row")
    X, y = data.classes(200_000, 20)
    SVC().fit(X[:5000], y[:5000])
    tracemalloc.start()
    start, model = time.perf_counter(), SVC().fit(X, y)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"RBF SVC, 200,000 x 20 ({X.nbytes / 1e6:.0f} MB): {seconds:.1f} s, +{peak / 1e6:.0f} MB  "
        f"at the peak, {len(model.support_):,} support vectors, gap {model.gap_:.1e}"
    )
