"""Where results are written: never over an input, and over earlier results only if asked."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from truefit.tables import TableError, atomic_write, find_files
from truefit.tables.atomic import check_target


def check_outputs(outputs: Iterable[Path], inputs: Iterable[str | Path], overwrite: bool) -> None:
    """Refuse before the work starts, rather than after it."""
    read = [file for source in inputs if str(source) != "-" for file in find_files(source)]
    paths = [path.expanduser() for path in outputs]
    if len({path.resolve() for path in paths}) < len(paths):
        raise TableError("two of the results would be written to one file; choose another path.")
    for output in paths:
        if output.exists() and any(output.samefile(file) for file in read):
            raise TableError(f"{output} is an input, and is never replaced; choose another path.")
        check_target(output, overwrite)
        folder = next(parent for parent in output.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise TableError(f"{folder} is a file, so {output} cannot be written in it.")
        if not os.access(folder, os.W_OK):
            raise TableError(f"{output} cannot be written: the folder {folder} is read-only.")


def write_together(contents: Mapping[Path, bytes], overwrite: bool) -> None:
    """No file takes its place until all are written."""
    with ExitStack() as stack:
        for path, data in contents.items():
            file = stack.enter_context(atomic_write(path, overwrite=overwrite))
            file.write(data)
            file.flush()
