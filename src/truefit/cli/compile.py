"""`truefit compile`: run every rehearsal, on several cores, for the code that it leaves behind."""

import os
import warnings
from pathlib import Path

from joblib import Parallel, delayed

from truefit.cli import console
from truefit.cli.rehearsals import REHEARSALS
from truefit.compute.cache import writes
from truefit.compute.notices import REMEDY
from truefit.compute.threads import thread_budget
from truefit.phrases import counted

_MOST_PROCESSES = 4  # each takes about 0.5 GB, and more would wait for the longest rehearsal


def run_compile() -> None:
    # Numba compiles one function at a time in a process.
    parallel = Parallel(min(thread_budget(), _MOST_PROCESSES), return_as="generator_unordered")
    files = set()
    with console.progress("Compiling") as progress:
        progress(0, len(REHEARSALS))
        for done, written in enumerate(parallel(map(delayed(_rehearse), REHEARSALS)), 1):
            files.update(written)
            progress(done, len(REHEARSALS))
    if files:
        print(f"Compiled {counted(len(files), 'function')} into {os.path.commonpath(files)}")
    else:
        print("Everything was compiled already.")


def _rehearse(name: str) -> list[Path]:
    """The files that this process has written so far."""
    with warnings.catch_warnings(action="ignore"):  # about data that nobody chose
        REHEARSALS[name]()
    if writes.failures:
        raise OSError(f"compiled code cannot be kept ({writes.failures[0]}). {REMEDY}")
    return writes.files
