"""Writing a file completely or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from truefit.advice import Advice, Option
from truefit.tables.errors import TableError


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error.

    Parameters
    ----------
    path : str or path
        Missing folders are made.
    overwrite : bool
        Without it, an existing file is refused at once.

    Yields
    ------
    BinaryIO
    """
    target = Path(os.path.realpath(os.path.expanduser(path)))
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        check_target(target, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_target(target, overwrite)
        os.replace(draft, target)
    except OSError as error:
        raise TableError(f"{path} cannot be written: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def check_target(target: Path, overwrite: bool) -> None:
    """Refuse what exists and cannot or may not be replaced."""
    if not os.path.exists(target):
        return
    if not target.is_file():
        raise TableError(f"{target} is a folder or a device; give the name of a file.")
    if not overwrite:
        fault = f"{target} already exists; choose another path, or pass "
        raise TableError(Advice(fault, Option("overwrite", True), "."))
    try:
        target.open("r+b").close()
    except PermissionError:
        raise TableError(
            f"{target} is read-only, or open in another program; close it, or choose another path."
        ) from None
