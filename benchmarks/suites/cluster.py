"""Fits on a local Dask cluster of two one-thread workers. `--only` picks a part by its name."""

import time
import warnings
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks.suites.glm import objective
from tests import rational
from truefit.linear_model import LinearRegression, LogisticRegression
from truefit.svm import SVC

SLOW = True

COLUMNS = 20
WORKERS = 2
CHUNK_ROWS = 100_000
SMALL_LIMIT = 600e6  # bytes for each worker, of which Python and its libraries take half
SLOPES = np.linspace(-1, 1, COLUMNS)


def show(options):
    for part in (memory, peers, logistic, svm):
        if options.only in part.__name__:
            part()


def memory():
    """Least squares on a tenth of the rows and on all: four times what the workers may hold."""
    rows = int(np.ceil(4 * WORKERS * SMALL_LIMIT / (8 * COLUMNS) / CHUNK_ROWS / 10)) * 10
    print(f"least squares, {WORKERS} workers limited to {SMALL_LIMIT / 1e6:.0f} MB each")
    with cluster(SMALL_LIMIT) as client:
        LinearRegression().fit(*generated(8 * CHUNK_ROWS))
        for count in (rows * CHUNK_ROWS // 10, rows * CHUNK_ROWS):
            X, y = generated(count)
            model, seconds, moved, peak = watch(client, partial(LinearRegression().fit, X, y))
            print(
                f"    {count:>11,} x {COLUMNS}, {X.nbytes / 1e9:.2f} GB: {seconds:5.1f} s, "
                f"peak {peak / 1e6:.0f} MB a worker, {moved / 1e3:,.0f} kB moved in the pass "
                f"({moved / X.npartitions / 1e3:.1f} kB a partition), "
                f"slopes within {np.abs(model.coef_ - SLOPES).max():.0e}"
            )


def peers():
    """On rows that the workers hold. Repeating a few rows keeps the exact answer affordable."""
    import dask
    import dask.array as da

    rng = np.random.default_rng(0)
    Z = rng.normal(size=(200, COLUMNS))
    target = Z @ SLOPES + 3 + rng.normal(size=len(Z))
    designs = {"standard": Z, "unscaled": (Z + 3 * Z[:, :1] + 100) * np.logspace(-3, 5, COLUMNS)}
    with cluster("4GB"):
        for name, design in designs.items():
            exact = rational.least_squares(design, target)[0]
            table = np.column_stack([design, target])
            rows = da.concatenate([da.from_array(table, -1)] * 10).map_blocks(
                np.tile, (1000, 1), chunks=(1000 * len(Z), COLUMNS + 1), dtype=float
            )
            X, y = dask.persist(rows[:, :-1].map_blocks(np.array), rows[:, -1].map_blocks(np.array))
            print(f"least squares, {name} columns, {len(y):,} x {COLUMNS} held by the workers")
            times = {}
            for contender, fit in contenders().items():
                times[contender], coef = timed(partial(fit, X, y))
                print(
                    f"    {contender:10}{times[contender]:7.2f} s "
                    f"{times[contender] / times['truefit']:7.1f}x  "
                    f"relative error {np.abs(coef / exact - 1).max():.0e}",
                    flush=True,
                )


def contenders():
    import dask.array as da

    def lstsq(X, y):
        ones = da.ones((len(y), 1), chunks=(X.chunks[0], 1))
        return da.linalg.lstsq(da.hstack([X, ones]).rechunk({1: -1}), y)[0].compute()[:-1]

    found = {"truefit": lambda X, y: LinearRegression().fit(X, y).coef_, "lstsq": lstsq}
    try:
        from dask_ml.linear_model import LinearRegression as Peer
    except ImportError:
        return found
    return found | {"dask-ml": lambda X, y: Peer().fit(X, y).coef_}


def logistic():
    """On rows that the workers hold, beside dask-ml's two quickest solvers."""
    import dask

    models = {"truefit": LogisticRegression()}
    if find_spec("dask_ml"):
        from dask_ml.linear_model import LogisticRegression as Peer

        models |= {f"dask-ml {solver}": Peer(solver=solver) for solver in ("lbfgs", "newton")}
    with cluster("4GB"):
        X, y = generated(2_000_000)
        X, y = dask.persist(X.map_blocks(np.array), (y > 0).astype(np.int64))
        rows, classes = dask.compute(X, y)
        in_memory = LogisticRegression().fit(rows, classes)
        best = objective(in_memory, rows, classes, 1.0)
        print(f"logistic regression, {len(y):,} x {COLUMNS} held by the workers")
        times = {}
        for name, model in models.items():
            times[name], _ = timed(partial(model.fit, X, y))
            print(
                f"    {name:16}{times[name]:7.2f} s {times[name] / times['truefit']:7.1f}x  "
                f"{objective(model, rows, classes, 1.0) / best - 1:.0e} above the optimum, "
                f"coefficients within {np.abs(model.coef_ - in_memory.coef_).max():.0e} of memory",
                flush=True,
            )


def svm():
    rows = 5_000_000
    with cluster("4GB") as client:
        X, y = generated(rows, 250_000)
        SVC(kernel="linear", max_iter=1).fit(X.blocks[:4], y.blocks[:4] > 0)
        model, seconds, moved, peak = watch(client, partial(SVC(kernel="linear").fit, X, y > 0))
        steps = int(model.n_iter_[0])
        print(
            f"linear SVC, {rows:,} x {COLUMNS}: {seconds:.1f} s, {steps} steps, "
            f"relative duality gap {model.gap_:.0e}, peak {peak / 1e6:.0f} MB a worker, "
            f"{moved / steps / 1e3:,.0f} kB moved in a step of three passes "
            f"({moved / steps / X.npartitions / 1e3:.1f} kB a partition)"
        )


@contextmanager
def cluster(limit):
    import dask
    from distributed import Client

    from truefit.data.cluster.connection import local_cluster

    with (
        dask.config.set({"distributed.admin.system-monitor.interval": "50ms"}),
        warnings.catch_warnings(action="ignore"),
        local_cluster(WORKERS, limit) as workers,
        Client(workers) as client,
    ):
        yield client


def generated(rows, chunk_rows=CHUNK_ROWS):
    """Rows that exist only while a task holds them."""
    import dask.array as da

    def draw(block_id=None):
        rng = np.random.default_rng(block_id[0])
        table = rng.uniform(-1, 1, (chunk_rows, COLUMNS + 1))
        table[:, -1] = table[:, :-1] @ SLOPES + rng.standard_normal(chunk_rows)
        return table

    chunks = ((chunk_rows,) * (rows // chunk_rows), (COLUMNS + 1,))
    table = da.map_blocks(draw, chunks=chunks, meta=np.empty((0, 0)))
    return table[:, :-1], table[:, -1]


def timed(run):
    """The best of three, or the only run of a slow one."""
    laps = []
    while len(laps) < 3 and sum(laps) < 6:
        start = time.perf_counter()
        answer = run()
        laps.append(time.perf_counter() - start)
    return min(laps), answer


def watch(client, run):
    """The result, the seconds, the bytes moved, and a worker's peak memory.

    The bytes are all that this machine sent meanwhile, so they count Dask's own messages too.
    """
    import psutil

    client.run(_forget_memory)
    before, start = psutil.net_io_counters().bytes_sent, time.perf_counter()
    result, seconds = run(), time.perf_counter() - start
    moved = psutil.net_io_counters().bytes_sent - before
    return result, seconds, moved, max(client.run(_peak_memory).values())


def _forget_memory(dask_worker):
    """All but the last reading, since a worker that has none dies at its next heartbeat."""
    readings = dask_worker.monitor.quantities["memory"]
    while len(readings) > 1:
        readings.popleft()


def _peak_memory(dask_worker):
    return max(dask_worker.monitor.quantities["memory"])
