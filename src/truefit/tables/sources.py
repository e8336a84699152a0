"""From a path to bytes: folders and patterns, standard input, compression and encoding."""

import codecs
import glob
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from itertools import filterfalse, islice, takewhile
from pathlib import Path
from typing import IO

from truefit.advice import Advice, Option
from truefit.phrases import counted
from truefit.tables.errors import TableError, check_expansion

PathLike = str | os.PathLike[str]

BLOCK_BYTES = 8 << 20  # larger blocks parse no faster, and a batch is one block

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8)": "bz2", rb"\xfd7zXZ": "lzma"}
_TABLE_FILE = re.compile(r"[^._~].*\.(parquet|pq|(csv|tsv)(\.(gz|bz2|xz))?)", re.IGNORECASE)
_LOCK = "~$"  # starts the name of the hidden file that Excel keeps beside an open workbook
_NO_TABLE = re.compile(r"(?i)(^|/)(\.|__MACOSX|readme|licen[cs]e)|\.(md|pdf|names)$")
_FOREIGN_WORD = re.compile(rb"(?<![A-Za-z/])[A-Za-z/]*+[\x80-\xff][/0-9\x40-\xff]*")
_TELLING_LINES = 2000
_FEW_BYTES = 12  # so few fit almost any encoding, so only the commonest are considered
_COMMONEST = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "gb18030", "big5")


def find_files(path: PathLike) -> list[Path]:
    """The files that a path stands for.

    Parameters
    ----------
    path : str or path
        A file, a folder of CSV and Parquet files, or a glob.

    Returns
    -------
    list of Path
        In natural order, so that part.2 comes before part.10.
    """
    given = Path(os.path.expanduser(path))
    if os.path.isdir(given):
        inside = (file for file in given.rglob("*") if _TABLE_FILE.fullmatch(file.name))
        files = [
            file
            for file in inside
            if not any(part.startswith((".", "_")) for part in file.relative_to(given).parts)
        ]
        if not files:
            raise TableError(f"the folder {given} holds no CSV or Parquet files.")
    elif str(path) == "-" or os.path.exists(given):
        return [given]
    else:
        matched = map(Path, glob.glob(str(given), recursive=True))
        files = [file for file in matched if file.is_file() and not file.name.startswith(_LOCK)]
        if not files:
            raise TableError(f"there is no file {path}.")
    for folder in {folder for file in files for folder in file.absolute().parents}:
        if (folder / "_delta_log").is_dir():
            raise TableError(
                f"{folder} is a Delta Lake table, whose files keep the rows that its log removed; "
                "export it as plain Parquet."
            )
    return sorted(files, key=_natural_order)


def folder_of(path: PathLike) -> Path:
    """The folder itself, or the one in which a glob starts."""
    given = Path(os.path.expanduser(path))
    if given.exists():
        return given
    return Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))


def _natural_order(file: Path) -> list[int | str]:
    parts = re.split(r"([0-9]+)", str(file))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


class _Peeked(io.BufferedIOBase):
    """A stream that may be a pipe, with a look at its first bytes."""

    def __init__(self, rest: IO[bytes]) -> None:
        self.head = rest.read(16)  # enough to tell the format
        self.unread = io.BytesIO(self.head)
        self.rest = rest
        self.given = 0  # bytes so far

    def read(self, size: int | None = -1) -> bytes:
        size = -1 if size is None else size
        data = self.unread.read(size)
        if len(data) != size:
            data += self.rest.read(size - len(data) if size > 0 else -1)
        self.given += len(data)
        return data


@dataclass
class Source:
    """An open file, unpacked."""

    name: str
    path: Path | None  # where a library can open it by itself
    stream: _Peeked
    packed: _Peeked
    encoding: str | None  # None until a byte is met that ASCII lacks

    def blocks(self) -> Iterator[bytes]:
        while block := self.stream.read(BLOCK_BYTES):
            check_expansion(self.packed.given, self.stream.given, self.name)
            yield block

    def in_memory(self) -> io.BytesIO:
        return io.BytesIO(b"".join(self.blocks()))

    def text(self) -> Iterator[bytes]:
        """The blocks as UTF-8, with no byte-order mark."""
        decoder = None
        try:
            for index, block in enumerate(self.blocks()):
                if self.encoding is None and block.isascii() and b"\0" not in block[:64]:
                    yield block
                    continue
                self.encoding = self.encoding or self._detect(block)
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                text = decoder.decode(block)
                yield (text if index else text.removeprefix("\ufeff")).encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError:
            fault = f"{self.name} is not all {self.encoding} text; give its own with "
            raise TableError(Advice(fault, Option("encoding"), ".")) from None

    def _detect(self, block: bytes) -> str:
        import chardet

        wide = b"\0" in block[:64] or block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        words = block if wide else _foreign_words(block)
        found = chardet.detect(
            words,
            max_bytes=len(words),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            include_encodings=_COMMONEST if len(words) < _FEW_BYTES else None,
            compat_names=False,
        )["encoding"]
        if found is None:
            fault = f"{self.name} is not text, or any format of table that is read; if text, give "
            raise TableError(Advice(fault, Option("encoding"), "."))
        return found


def _foreign_words(block: bytes) -> bytes:
    """In a table, a few words tell the encoding. Digits would drown them, and repeats mislead."""
    lines = islice(filterfalse(bytes.isascii, block.splitlines()), _TELLING_LINES)
    words = b" ".join(dict.fromkeys(_FOREIGN_WORD.findall(b" ".join(lines))))
    return words + b" " * (len(block) < BLOCK_BYTES)  # says that the last character is whole


def _only_member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo | None:
    """The one table in a zip, or None if the zip is a workbook."""
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return None
    files = (member for member in archive.infolist() if not member.is_dir())
    tables = [member for member in files if not _NO_TABLE.search(member.filename)]
    if len(tables) != 1:
        raise TableError(f"{name} holds {counted(len(tables), 'file')}, not one table; unpack it.")
    if tables[0].flag_bits & 1:
        raise TableError(f"{name} has a password; unpack it.")
    return tables[0]


@contextmanager
def open_source(path: Path, encoding: str | None) -> Iterator[Source]:
    """Open a file, or standard input for "-". A failure to read it becomes a `TableError`."""
    from lzma import LZMAError

    piped = str(path) == "-"
    name = "standard input" if piped else path.name
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
            stream = packed = _Peeked(file)
            own = None if piped or not path.is_file() else path
            for magic, module in _COMPRESSIONS.items():
                if re.match(magic, packed.head):
                    stream = _Peeked(stack.enter_context(import_module(module).open(packed)))
                    own = None
            if packed.head.startswith(b"PK\x03\x04"):
                whole = file if own else io.BytesIO(packed.read())
                archive = stack.enter_context(zipfile.ZipFile(whole))
                if member := _only_member(archive, name):
                    stream = _Peeked(stack.enter_context(archive.open(member)))
                    packed.given = member.compress_size
                    own = None
                else:
                    whole.seek(0)
                    stream = packed = _Peeked(whole)
            yield Source(name, own, stream, packed, encoding)
    except (EOFError, zlib.error, LZMAError, zipfile.BadZipFile, NotImplementedError):
        raise TableError(f"{name} is damaged or cut short: it does not unpack.") from None
    except OSError as error:
        raise TableError(f"{name} cannot be read: {error.strerror or error}.") from None
