import codecs
import csv
import errno
import io
import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truefit.tables import (
    TableError,
    atomic_write,
    load_table,
    read_batches,
    read_table,
    write_batches,
)


def rows_of(path, **dialect):
    return list(
        csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline=""), **dialect)
    )


def test_rows_come_back_as_typed_with_the_new_columns(save, tmp_path, tiny_blocks):
    source = save(" id ,x,x,prediction\n" + '007,1.50,"a, ""b""",NA\n' * 200)
    batches = (b.with_columns({"prediction": np.full(len(b), 0.1)}) for b in read_batches(source))
    assert write_batches(batches, tmp_path / "out.csv") == 200
    expected = " id ,x,x,prediction,prediction_2\n" + '007,1.50,"a, ""b""",NA,0.1\n' * 200
    assert (tmp_path / "out.csv").read_bytes() == expected.encode()


def test_the_inputs_dialect_can_be_kept(save, capsysbinary):
    table = load_table(save("a;b\n1,5;x\n"))
    added = {"twice": table.typed()["a"] * 2 + 0.25}
    write_batches([table.with_columns(added)], delimiter=table.delimiter, decimal=table.decimal)
    assert capsysbinary.readouterr().out == b"a;b;twice\n1,5;x;3,25\n"


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    formulas = [
        "=1+1",
        "+A1",
        "-2+3",
        "@SUM(A1)",
        " =1",
        "\t=1",
        "\0=1",
        "\t\0@a",
        "-1e5*A1",
        "-1+cmd",
    ]
    harmless = ["-1.5", "+3", "-1,5", "-1e-5", "-5%", "-$3", "-", "a=b", "-5 kg", "-0.1°C"]
    write_batches([pd.DataFrame({"=name": formulas + harmless})], tmp_path / "out.csv")
    expected = ["'" + cell for cell in ["=name", *formulas]] + harmless
    assert rows_of(tmp_path / "out.csv") == [[cell] for cell in expected]


def test_a_late_accent_still_gets_the_mark_that_excel_needs(tmp_path, monkeypatch):
    monkeypatch.setattr("truefit.tables.writing.BLOCK_BYTES", 4)
    write_batches(
        (pd.DataFrame({"x": [cell]}) for cell in ("plain", "é", "水")), tmp_path / "a.csv"
    )
    assert (tmp_path / "a.csv").read_bytes() == codecs.BOM_UTF8 + "x\nplain\né\n水\n".encode()


@given(st.lists(st.tuples(st.text('aé ,;\t"\r\n'), st.floats(allow_nan=False)), min_size=1))
def test_text_and_floats_survive(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "survive.tsv"
    write_batches([pd.DataFrame(rows, columns=["a", "b"])], path, overwrite=True)
    assert [(a, float(b)) for a, b in rows_of(path, delimiter="\t")[1:]] == rows


def test_parquet_keeps_types_and_formulas(tmp_path):
    frame = pd.DataFrame({"x": [1.5, np.nan], "text": ["=1", "007"]})
    write_batches([frame, frame], tmp_path / "out.parquet")
    expected = pd.concat([frame, frame], ignore_index=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_run_leaves_the_earlier_file_whole(save, tmp_path, name):
    def interrupted():
        yield pd.DataFrame({"x": [1]})
        raise KeyboardInterrupt

    path = save("earlier", name)
    with pytest.raises(KeyboardInterrupt):
        write_batches(interrupted(), path, overwrite=True)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]


def test_nothing_is_overwritten_unasked(tmp_path):
    path = tmp_path / "new" / "model"
    with atomic_write(path) as file:
        file.write(b"first")
        assert not path.exists()
    with pytest.raises(TableError, match="already exists"), atomic_write(path):
        pass
    assert path.read_bytes() == b"first"
    with atomic_write(path, overwrite=True) as file:
        file.write(b"second")
    assert path.read_bytes() == b"second"


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "is a folder"), ("data.csv/out.csv", "cannot be written"), ("a.ods", "use .csv")],
)
def test_a_place_that_cannot_be_written_is_explained(save, tmp_path, name, message):
    save("x")
    with pytest.raises(TableError, match=message):
        write_batches([pd.DataFrame({"x": [1]})], tmp_path / name, overwrite=True)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_what_is_written_is_read_back_unchanged(tmp_path, name):
    cells = ["+ve", "-ve", "=1+1", "'=1", "'tis", "@home", "{=A1}", "http://a.example", "007"]
    frame = pd.DataFrame({"-name": cells, "x": np.linspace(-1, 1, len(cells))})
    write_batches([frame], tmp_path / name)
    assert read_table(tmp_path / name).to_dict("list") == frame.to_dict("list")


def test_a_workbook_gets_numbers_as_numbers_and_text_as_text(save, tmp_path):
    table = load_table(save("zip;size;note\n02134;1,5;=A1\n10001;NA;12\n06520;2;x\n"))
    write_batches([table.with_columns({"y": [0.5, np.nan, 1]})], tmp_path / "a.xlsx", decimal=",")
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active)
    assert [[cell.value for cell in row] for row in rows[1:3]] == [
        ["02134", 1.5, "=A1", 0.5],
        ["10001", "NA", "12", None],
    ]
    assert rows[1][2].data_type == "s"


class WindowsPipe(io.FileIO):
    """It claims to be seekable, and to stand at its start however much has passed."""

    def seekable(self):
        return True

    def tell(self):
        return 0


def print_to(monkeypatch, stream, cells):
    with io.TextIOWrapper(stream, "cp1252", newline="\r\n") as text, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", text)
        write_batches(pd.DataFrame({"x": [cell]}) for cell in cells)


def test_a_pipe_on_windows_gets_plain_utf_8_without_a_mark(monkeypatch):
    reader, writer = os.pipe()
    print_to(monkeypatch, WindowsPipe(writer, "w"), ["é", "plain", "水"])
    with open(reader, "rb") as received:
        assert received.read() == "x\né\nplain\n水\n".encode()


def test_a_closed_pipe_on_windows_is_a_broken_pipe(monkeypatch):
    class Closed(io.BytesIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    with pytest.raises(BrokenPipeError):
        print_to(monkeypatch, Closed(), ["a"])


def test_redirected_output_has_a_mark_only_at_the_start_of_its_file(save, monkeypatch):
    path = save("")
    for _ in range(2):
        appending = os.open(path, os.O_WRONLY | os.O_APPEND)  # as a shell does for >>
        print_to(monkeypatch, io.FileIO(appending, "w"), ["é", "水"])
    assert path.read_bytes() == codecs.BOM_UTF8 + "x\né\n水\n".encode() * 2


def test_a_notebook_is_given_text(monkeypatch):
    monkeypatch.setattr("sys.stdout", shown := io.StringIO())
    write_batches([pd.DataFrame({"x": ["é"]})])
    assert shown.getvalue() == "x\né\n"


def test_a_file_that_a_spreadsheet_holds_open_is_refused_before_the_work(save, monkeypatch):
    def locked(*_):
        raise PermissionError

    path = save("earlier")
    monkeypatch.setattr(Path, "open", locked)
    with pytest.raises(TableError, match="open in another program"):
        atomic_write(path, overwrite=True).__enter__()
