"""The model file's container: an uncompressed zip of model.json and plain NumPy arrays."""

import io
import json
import math
import os
import zipfile
from dataclasses import fields
from pathlib import Path
from types import UnionType
from typing import Any, BinaryIO, Literal, Union, get_args, get_origin

import numpy as np
from numpy.lib import format as npy

from truefit import __version__
from truefit.compute.compile import Array
from truefit.model.interface.predictor import Arrays, Shapes
from truefit.model.options import ModelError

FORMAT = "truefit model"
VERSION = 2
MOST_BYTES = 2 << 30
MOST_JSON_BYTES = 64 << 20

_HEADER = "model.json"
_MOST_MEMBERS = 64
_TYPES = ("<f8", "<i8", "<f4", "<f2", "<u2", "|u1", "|b1")
_DAMAGE = (zipfile.BadZipFile, ValueError, EOFError, RuntimeError, OverflowError)


def write_archive(file: BinaryIO, header: dict[str, Any], arrays: Arrays) -> None:
    """The same model always gives the same bytes."""
    stamp = {"format": FORMAT, "version": VERSION, "written_by": f"truefit {__version__}"}
    text = json.dumps(stamp | header, indent=1, allow_nan=False).encode()
    size = len(text) + sum(array.nbytes + 1024 for array in arrays.values())
    if size > MOST_BYTES or len(text) > MOST_JSON_BYTES:
        raise ModelError(f"the model takes {size:,} bytes, which is too large for a model file.")
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                widest = "<f8" if array.dtype.kind == "f" else "<i8"
                plain = np.asarray(array, None if array.dtype.str in _TYPES else widest, order="C")
                npy.write_array(member, plain, (1, 0), allow_pickle=False)


def read_archive(path: Path) -> tuple[dict[str, Any], Arrays]:
    try:
        with path.open("rb") as file:
            return _read(file, path)
    except FileNotFoundError:
        raise ModelError(f"there is no model file {path}.") from None
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror or error}.") from None


def damaged(path: Path, cause: object) -> ModelError:
    return ModelError(f"{path} is damaged or cut short ({cause}); copy it or fit it again.")


def require_declared_types(part: Any) -> None:
    """JSON holds anything anywhere, so check a dataclass that was filled from it."""
    for field in fields(part):
        if not _is_of(getattr(part, field.name), field.type):
            raise ValueError(f"its {field.name} has an impossible value")


def require_shapes(arrays: Arrays, shapes: Shapes) -> None:
    """Raise ValueError or KeyError unless the arrays are finite and have these shapes."""
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("a number is not finite")
    for name, shape in shapes.items():
        if arrays[name].shape != shape:
            raise ValueError(f"{name} has the shape {arrays[name].shape}, not {shape}")


def _is_of(value: Any, declared: Any) -> bool:
    origin = get_origin(declared)
    arguments = get_args(declared)
    if origin is Literal:
        return value in arguments
    if origin in (Union, UnionType):
        return any(_is_of(value, each) for each in arguments)
    if origin is list:
        return isinstance(value, list) and all(_is_of(each, arguments[0]) for each in value)
    if origin is dict:
        return isinstance(value, dict) and all(_is_of(v, arguments[1]) for v in value.values())
    if declared is float:
        return isinstance(value, int | float) and not math.isnan(value)
    return origin is not None or isinstance(value, declared)


def _read(file: BinaryIO, path: Path) -> tuple[dict[str, Any], Arrays]:
    foreign = ModelError(f"{path} is not a truefit model; `truefit fit --out DIR` writes one.")
    if (size := os.fstat(file.fileno()).st_size) > MOST_BYTES:
        raise ModelError(f"{path} has {size:,} bytes, and a model has at most {MOST_BYTES:,}.")
    start = file.read(30 + len(_HEADER))  # a zip's first member is named from byte 30
    if not (start.startswith(b"PK\3\4") and _HEADER.encode().startswith(start[30:])):
        raise foreign
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            unpacked = sum(member.file_size for member in members)
            if unpacked > size or members[0].file_size > MOST_JSON_BYTES:
                raise ModelError(f"{path} unpacks to {unpacked:,} bytes: too large for a model.")
            header = json.loads(archive.read(members[0]))
            if not isinstance(header, dict) or header.get("format") != FORMAT:
                raise foreign
            _check_version(header, path)
            if len(members) > _MOST_MEMBERS or any(member.compress_type for member in members):
                raise ValueError("it was repacked")
            names = {member.filename.removesuffix(".npy"): member for member in members[1:]}
            return header, {name: _array(archive.read(member)) for name, member in names.items()}
    except ModelError:
        raise
    except (*_DAMAGE, IndexError) as error:
        raise damaged(path, error) from None


def _check_version(header: dict[str, Any], path: Path) -> None:
    version = header.get("version")
    if not isinstance(version, int) or version < 1:
        raise ValueError("it has no version")
    if version > VERSION:
        raise ModelError(
            f"{path} is a version {version} model, from a newer truefit; this one reads up to "
            f"version {VERSION}. Upgrade truefit."
        )


def _array(data: bytes) -> Array:
    """The header is checked against the bytes that are there before any memory is taken."""
    stream = io.BytesIO(data)
    npy.read_magic(stream)
    shape, by_column, dtype = npy.read_array_header_1_0(stream)
    if by_column or dtype.str not in _TYPES:
        raise ValueError("an array is not of plain numbers")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError("an array has the wrong size")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape).copy()
