"""Clusters that are set up wrongly. All of them listen on loopback alone."""

import subprocess
import sys

import dask.array as da
import distributed
import joblib
import numpy as np
import pandas as pd
import pytest

import truefit
from truefit.cli import main
from truefit.data.detection import ClusterError
from truefit.linear_model import LinearRegression
from truefit.svm import TunedSVC

X = np.random.default_rng(0).normal(size=(60, 2))
y = X.sum(axis=1) > 0


@pytest.fixture
def table(tmp_path):
    pd.DataFrame(X, columns=["a", "y"]).to_csv(path := tmp_path / "table.csv", index=False)
    return path


@pytest.fixture
def old_worker(shared_client):
    """The address of a worker with another version, which a new client has yet to meet."""

    def set_version(version):
        import truefit

        truefit.__version__ = version

    shared_client.wait_for_workers(2)
    address = max(shared_client.nthreads())
    shared_client.run(set_version, "0.0.1", workers=[address])
    with distributed.Client(shared_client.scheduler.address):
        yield address
    shared_client.run(set_version, truefit.__version__, workers=[address])


@pytest.mark.parametrize(
    "job",
    [
        lambda: LinearRegression().fit(da.from_array(X), y),
        lambda: LinearRegression().fit(X, y).predict(da.from_array(X)),
        lambda: truefit.evaluate(LinearRegression(), X, X[:, 0]),
        lambda: TunedSVC().fit(X, y),
    ],
    ids=["fit", "predict", "folds", "grid"],
)
def test_a_worker_with_another_version_is_named(old_worker, job):
    sentence = f"worker at {old_worker} has truefit 0.0.1. Install truefit=={truefit.__version__}"
    with joblib.parallel_config(backend="dask"), pytest.raises(ClusterError, match=sentence):
        job()


def test_a_scheduler_without_truefit_gets_one_sentence(table, tmp_path, capsys):
    code = """
import asyncio, sys, distributed
sys.modules["truefit"] = None

async def serve():
    loopback = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with distributed.Scheduler(dashboard=False, **loopback) as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(serve())
"""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], text=True, **streams) as scheduler:
        try:
            address = scheduler.stdout.readline().strip()
            assert main(["fit", str(table), "--target", "y", "--scheduler", address]) == 1
        finally:
            scheduler.kill()
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("truefit: the Dask scheduler cannot import truefit")


def test_a_script_without_its_guard_is_told_so_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
from truefit.data.cluster.connection import connected

with connected("local", 1):
    pass
""")
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert ran.stderr.count("Traceback") == 1
    assert 'if __name__ == "__main__":' in ran.stderr.splitlines()[-1]
