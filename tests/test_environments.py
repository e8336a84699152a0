"""The places that fits really run in. The compile cache has its own tests, under compute/."""

import _thread
import itertools
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import proclimits
import pytest
from numba.core.dispatcher import Dispatcher
from scipy import sparse
from sklearn.base import clone

from benchmarks.data import classes
from truefit import evaluate
from truefit.compute import threads
from truefit.linear_model import LinearRegression, RidgeCV
from truefit.metrics import confusion_matrix, r2_score
from truefit.model import FitOptions
from truefit.model.files.placement import needs_cluster
from truefit.svm import SVC, SVR, TunedSVC

ROOT = Path(__file__).parents[1]
X, y = classes(6000, 40)


def everything(X=X, y=y):
    """Large enough that each step uses threads."""
    models = [LinearRegression(), RidgeCV(), SVC(kernel="linear"), SVC()]
    figures = [model.fit(X, y).intercept_ for model in models]
    many = np.tile(y, 200)
    figures += [
        models[-1].predict(X),
        r2_score(many, many[::-1]),
        confusion_matrix(many, many[::-1]),
    ]
    return np.concatenate([np.ravel(figure) for figure in figures])


def test_eight_threads_at_once_each_get_the_answer_of_one():
    expected = everything()
    with ThreadPoolExecutor(8) as pool:
        assert all(
            np.array_equal(found, expected) for found in pool.map(lambda _: everything(), range(8))
        )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent_has():
    expected = everything()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(everything).get(200), expected)


def test_joblib_workers_share_the_cores():
    budgets = joblib.Parallel(2)(joblib.delayed(threads.thread_budget)() for _ in range(2))
    assert max(budgets) <= max(joblib.cpu_count() // 2, 1)


def test_one_thread_in_the_environment_starts_no_other():
    everything()
    code = """
import threading, tests.test_environments as here
here.everything()
print(*(thread.name for thread in threading.enumerate()))
"""
    variables = os.environ | {"OMP_NUM_THREADS": "1"}
    assert subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT, env=variables
    ).split() == [b"MainThread"]


def test_read_only_mapped_files_are_enough(tmp_path):
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    mapped = [np.load(tmp_path / name, mmap_mode="r") for name in ("X.npy", "y.npy")]
    assert np.array_equal(everything(*mapped), everything())


def test_a_table_past_the_containers_memory_is_refused(monkeypatch, tmp_path):
    np.savetxt(table := tmp_path / "table.csv", X, delimiter=",")
    assert not needs_cluster(table, FitOptions(model="svm"))
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=10**6))
    with pytest.raises(ValueError, match="this process may use"):
        needs_cluster(table, FitOptions(model="svm"))


def test_importing_loads_only_what_is_needed():
    code = """
import sys, truefit
assert not {"numpy", "numba", "sklearn"} & set(sys.modules)
import truefit.metrics
assert not {"sklearn", "pandas"} & set(sys.modules)
import truefit.cli.score
assert "sklearn" not in sys.modules
import truefit.linear_model, truefit.svm
print(sorted({"dask", "matplotlib", "jinja2"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"[]"


def long_jobs():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(30_000, 30)), rng.integers(0, 12, 30_000)
    wide = sparse.random_array((5000, 5000), density=0.002, random_state=rng)
    twins = rng.normal(size=(2000, 1)) + 1e-7 * rng.normal(size=(2000, 1000))
    return {
        "kernel": (SVR(C=100), noise, labels),
        "pairs": (SVC(C=100), noise, labels),
        "linear": (SVC(kernel="linear"), rng.normal(size=(6000, 700)), labels[:6000] % 2),
        "tuning": (TunedSVC(), noise, labels),
        "iteration": (LinearRegression(), wide, labels[:5000]),
        "doubled": (LinearRegression(), twins, labels[:2000]),
    }


@pytest.mark.parametrize(
    "job", ["kernel", "pairs", "linear", "tuning", "iteration", "doubled", "folds"]
)
def test_ctrl_c_stops_every_long_loop(job, monkeypatch, request):
    """The signal is sent from the loop's own checkpoints, so no clock is involved."""
    model, *data = long_jobs().get(job) or long_jobs()["kernel"]
    model, visits, main = clone(model), itertools.count(), threading.main_thread()
    if threading.current_thread() is not main:
        pytest.skip("signals reach the main thread only")

    class Watched(threads._Job):
        def __getattribute__(self, name):
            if (visit := next(visits)) == 25:
                _thread.interrupt_main()
            assert visit < 5000, "the loop went on after Ctrl-C"
            return super().__getattribute__(name)

    monkeypatch.setattr(threads, "_job", Watched())
    # A process that was started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt):
        evaluate(model, *data) if job == "folds" else model.fit(*data)
    assert not model.__sklearn_is_fitted__()


def test_no_kernel_returns_what_ctrl_c_could_interrupt_the_wrapping_of():
    everything()
    modules = [module for name, module in sys.modules.items() if name.startswith("truefit.")]
    kernels = [v for module in modules for v in vars(module).values() if isinstance(v, Dispatcher)]
    callable_ones = [k for k in kernels if not k.targetoptions.get("no_cpython_wrapper")]
    returned = {str(s.return_type) for k in callable_ones for s in k.nopython_signatures}
    assert returned
    assert not [
        kind for kind in returned if "array" in kind or re.match(r"(?!(Uni)?Tuple)\w+\(", kind)
    ]


def test_compiled_loops_stay_within_their_arrays():
    chosen = (
        "every_form or sparse_input or rational or layouts or wide_sparse or boundary or far_apart"
    )
    chosen += " or proves_its_optimum or grid_search or weight_zero or same_bits or gram_matrix"
    chosen += " or products_are_those or working_sets or exhaustive_search or meet_the_optimality"
    folders = ["tests/compute", "tests/data", "tests/solvers", "tests/linear_model", "tests/svm"]
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", chosen]
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    ran = subprocess.run(
        [*command, *folders], cwd=ROOT, env=checked, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout[-3000:]
