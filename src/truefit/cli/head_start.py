"""A second process, which compiles half of the demo's code while the first loads its libraries.

Numba compiles one function at a time in a process. The two share code through the cache, and the
first never waits: what it does not find there, it compiles.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import cpu_count


@contextmanager
def head_start() -> Iterator[None]:
    if cpu_count() == 1:
        yield
        return
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def compile_half() -> None:
    """That of the regression, which comes second. scikit-learn would be slow to load."""
    import numpy as np

    from truefit.data.memory import design_of
    from truefit.metrics import r2_score
    from truefit.solvers.least_squares.passes import Passes

    X = np.eye(3)
    Passes(design_of(X, X[0]), centre=True).factorise(0.0)
    r2_score(X[0], X[1])


if __name__ == "__main__":
    gc.disable()
    compile_half()
