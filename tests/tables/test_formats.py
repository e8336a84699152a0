import csv
import zipfile
from datetime import datetime
from math import nan

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from truefit.tables import ReadOptions, TableError, load_table, read_batches, read_table


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_cover_a_title_and_margins(tmp_path):
    rows = [
        ["Survey"],
        [],
        [None, "code", "size", "when", "ok", 2024],
        [None, "01", 1.234, datetime(2024, 1, 31), True, 1],
        [],
        [None, 2, "n/a", "2024-02-01", False, "#DIV/0!"],
    ]
    path = workbook(tmp_path / "a.xlsx", Cover=[["Read me"]], Data=rows, Other=[["p", "q"], [1, 2]])
    table = load_table(path)
    expected = {
        "code": ["01", "2"],
        "size": [1.234, nan],
        "when": [datetime(2024, 1, 31), datetime(2024, 2, 1)],
        "ok": [True, False],
        "2024": [1, nan],
    }
    np.testing.assert_equal(table.typed().to_dict("list"), expected)
    assert table.place(1) == "row 6 of a.xlsx"
    assert 'sheet "Data"' in table.summary
    assert list(read_table(path, sheet="other")) == list(read_table(path, sheet=3)) == ["p", "q"]
    with pytest.raises(TableError, match='no sheet "Dta", only "Cover", "Data"'):
        read_table(path, sheet="Dta")


def test_a_late_word_in_a_workbook_is_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["x", "y"], *[[1.5, 2]] * 1200, ["oops", 2]])
    with pytest.raises(TableError, match='row 1,202, column "x"'):
        read_table(path)


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ1000000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(TableError, match="limit is 500,000,000 cells"):
        read_table(tmp_path / "a.xlsx")


def test_ods_with_a_merged_cell(tmp_path):
    cell = '<table:table-cell office:value-type="{}" office:{}="{}"/>'.format
    merged = cell("float", "value", 1.5).replace("/>", ' table:number-rows-spanned="2"/>')
    rows = [
        cell("string", "string-value", "y") + cell("string", "string-value", "x"),
        cell("percentage", "value", 0.25) + merged,
        cell("percentage", "value", 0.75) + "<table:covered-table-cell/>",
    ]
    body = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    body += "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{body}</table:table>')
    assert read_table(tmp_path / "a.ods").to_dict("list") == {"x": [1.5, 1.5], "y": [0.25, 0.75]}


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"])
def test_damaged_binary_files(save, start):
    with pytest.raises(TableError, match="damaged"):
        read_table(save(start + bytes(100)))


def test_parquet_is_known_by_its_content(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.0], "y": ["01", "a"]}, index=[7, 3])
    frame.to_parquet(tmp_path / "data")
    assert read_table(tmp_path / "data").to_dict("list") == frame.to_dict("list")


def test_arff(save):
    text = (
        "% it's a comment\n@RELATION r\n@attribute 'a b' numeric\n@attribute class {0, 1}\n"
        "@attribute note string\n\n@data\n1.5, 0, 'it\\'s, é'\n% it's another\n?,1,?\n  \n"
    )
    table = load_table(save(text, "a.arff"))
    expected = {"a b": [1.5, nan], "class": ["0", "1"], "note": ["it's, é", nan]}
    np.testing.assert_equal(table.typed().to_dict("list"), expected)
    assert table.place(1) == "row 10 of a.arff"


def test_libsvm_features_that_are_never_mentioned_are_zero(save):
    table = load_table(save("+1 1:0.5 3:2 \n-1\n\n-1 2:-1e-3\n", "heart"))
    assert table.typed().to_numpy().tolist() == [[1, 0.5, 0, 2], [-1, 0, 0, 0], [-1, 0, -0.001, 0]]
    assert table.typed({"feature_9": "number"})["feature_9"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 999999999:1\n", "limit is 20,000"),
        ("1 19000:1\n" * 30_000, "limit is 500,000,000"),
        ("1 1:1\n1 2:oops\n1 1:1\n", "row 2 of data.csv is not LIBSVM"),
    ],
    ids=["wide", "large", "word"],
)
def test_libsvm_that_is_refused(save, text, message):
    with pytest.raises(TableError, match=message):
        read_table(save(text))


def test_a_folder_or_glob_is_one_table(save, tmp_path):
    save("a,b\n1,x\n", "part2.csv")
    save("B;a\ny;2\n", "part10.csv")
    save("a,b\n", "part11.csv")
    save("", "_SUCCESS")
    save("Ann", "~$part2.csv")
    for source in (tmp_path, tmp_path / "*part*.csv"):
        table = load_table(source)
        assert table.typed().to_dict("list") == {"a": [1, 2], "b": ["x", "y"]}
        assert table.place(1) == "row 2 of part10.csv"
        assert [batch.names for batch in read_batches(source)] == [["a", "b"]] * 2
    save("a\n1\n", "part12.csv")
    with pytest.raises(TableError, match=r'part12\.csv lacks the column "b"'):
        load_table(tmp_path)
    with pytest.raises(TableError, match="there is no file"):
        load_table(tmp_path / "absent*.csv")


def test_partition_folders_are_columns(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5], "year": [2023, 2024]})
    frame.to_parquet(tmp_path / "set", partition_cols=["year"])
    for source in (tmp_path / "set", tmp_path / "set/*/*.parquet"):
        assert read_table(source).to_dict("list") == frame.to_dict("list")


def test_batches_keep_the_cells_and_agree_on_kinds(save, tiny_blocks):
    rows = [["007", "1,5", "13/01/2024", "a\nb"]] * 100 + [["8", "1.234", "01/02/2024", "1"]] * 300
    text = "Title\n id ;x;day;note\n" + "".join('{};{};{};"{}"\n'.format(*row) for row in rows)
    batches = list(read_batches(save(text + "Total;1;;\n")))
    frames = [batch.typed() for batch in batches]
    assert len(batches) > 5
    assert len({tuple(map(str, frame.dtypes)) for frame in frames}) == 1
    assert frames[-1].iloc[-1].tolist() == ["8", 1234, datetime(2024, 2, 1), "1"]
    assert batches[-1].cells.column_names == [" id ", "x", "day", "note"]
    assert [list(r.values()) for batch in batches for r in batch.cells.to_pylist()] == rows
    assert batches[-1].place(len(batches[-1]) - 1) == "row 402 of data.csv"


def test_a_late_stray_is_named_by_its_row_in_the_file(save, tiny_blocks):
    path = save("x,y\r\n" + "1,2\r\n" * 900 + "oops,2\r\n" * 900)
    with pytest.raises(TableError, match='row 902, column "x"'):
        [batch.typed() for batch in read_batches(path)]


def test_batches_read_only_a_little_ahead(save, tiny_blocks, monkeypatch):
    with save("x,y\n" + "1,2\n" * 50_000).open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        next(read_batches("-"))
        assert stream.buffer.tell() < 6000


def test_parquet_comes_in_batches(tmp_path, tiny_blocks):
    pd.DataFrame({"x": pd.array([*range(250), None], "Int64")}).to_parquet(tmp_path / "a.parquet")
    frames = [batch.typed() for batch in read_batches(tmp_path / "a.parquet", ReadOptions())]
    assert [(len(frame), frame["x"].dtype) for frame in frames] == [(100, float)] * 2 + [
        (51, float)
    ]
    np.testing.assert_equal(pd.concat(frames)["x"].to_numpy(), [*range(250), nan])


def test_every_real_file_has_its_published_shape(real_data):
    with (real_data / "SOURCES.tsv").open(encoding="utf-8") as listing:
        sources = list(csv.DictReader(listing, delimiter="\t"))
    for source in sources:
        name, columns = source["file"], int(source["columns"])
        if "sector" in name:
            with pytest.raises(TableError, match="limit"):
                read_table(real_data / name)
            continue
        columns += "LIBSVM" in source["target"]  # the label
        columns -= 2 * ("AirQuality" in name)  # empty and unnamed
        frame = read_table(real_data / name)
        assert frame.shape == (int(source["rows"]), columns), name
        assert ("column_2" in frame) == ("no header" in source["target"]), name


@pytest.mark.parametrize(
    ("name", "column", "missing", "first"),
    [
        ("AirQualityUCI.csv", "C6H6(GT)", 0, 11.9),
        ("AirQualityUCI.csv", "Date", 0, datetime(2004, 3, 10)),
        ("auto-mpg.data", "column_4", 6, 130),
        ("WA_Fn-UseC_-Telco-Customer-Churn.csv", "TotalCharges", 11, 29.85),
        ("water_colour_moment_gbk.csv", "类别", 0, 1),
        ("student_dropout.csv", "Daytime/evening attendance", 0, 1),
        ("credit-g.arff", "checking_status", 0, "<0"),
    ],
)
def test_real_values(real_data, name, column, missing, first):
    values = read_table(real_data / "as-saved" / name)[column]
    assert (values.isna().sum(), values[0]) == (missing, first)


def test_merged_cells_carry_their_value(tmp_path):
    rows = [["Trial"], ["site", "soil", None, "crop"], [None, "N", "P"]]
    rows += [["North", 1.5, 2, 3], [None, 4.5, 5, 6], ["South", 7.5, 8, 1], [None, 2.5, 3, 5]]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", Data=rows))
    for cells in ("A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A5", "A6:A7"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    frame = read_table(tmp_path / "a.xlsx")
    assert list(frame) == ["site", "N", "P", "crop"]
    assert frame["site"].tolist() == ["North", "North", "South", "South"]


def test_text_in_a_sheet_follows_the_other_text_and_a_stored_number_does_not(tmp_path):
    rows = [["a", "b", "c"], ["2.910", "3.598,01", 1.234], ["1.005", "2,5", "n/a"]]
    frame = read_table(workbook(tmp_path / "a.xlsx", Data=rows))
    assert frame.iloc[0].tolist() == [2910, 3598.01, 1.234]


@pytest.mark.parametrize("program", ["Stata", "old Stata", "SPSS", "SAS"])
def test_files_of_statistical_programs(tmp_path, program):
    frame = pd.DataFrame({"x": [0.0, 2.5, nan], "town": ["Ash", "Elm", "Ash"], "sex": [1, 2, 1]})
    path, labels = tmp_path / "data", {"sex": {1: "m", 2: "f"}}
    if program == "SAS":
        pyreadstat.write_xport(frame.assign(sex=["m", "f", "m"]), path)
    elif program == "SPSS":
        pyreadstat.write_sav(frame, path, variable_value_labels=labels)
    else:
        version = 118 if program == "Stata" else 114
        frame.to_stata(path, write_index=False, value_labels=labels, version=version)
    expected = frame.assign(sex=["m", "f", "m"]).to_dict("list")
    np.testing.assert_equal(read_table(path).to_dict("list"), expected)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(TableError, match="damaged"):
        read_table(path)


def test_stata_codes_that_share_a_label_are_classes_and_other_labels_stay(tmp_path):
    frame = pd.DataFrame({"x": [1, 2], "y": [1, 2], "z": [1, 2]})
    labels = {"x": {1: "a", 2: "a"}, "y": {1: "no", 2: "yes"}}
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    expected = {"x": ["1", "2"], "y": ["no", "yes"], "z": [1, 2]}
    assert read_table(tmp_path / "a.dta").to_dict("list") == expected


def test_a_zip_of_one_table(tmp_path):
    sheet = workbook(tmp_path / "a.xlsx", Data=[["x", "y"], [1, 2]]).read_bytes()
    for content in (sheet, "x,y\n1,2\n"):
        with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data/table", content)
            archive.writestr("__MACOSX/data/._table", "")
            archive.writestr("README.txt", "Hello")
        assert read_table(tmp_path / "a.zip").to_dict("list") == {"x": [1], "y": [2]}
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("other.csv", "x,y\n3,4\n")
    with pytest.raises(TableError, match="holds 2 files"):
        read_table(tmp_path / "a.zip")


def test_sparse_arff_leaves_out_zeros_and_first_classes(save):
    head = "@relation r\n@attribute x real\n@attribute c {'no, never', yes}\n@data\n"
    frame = read_table(save(head + "{0 1.5, 1 yes}\n{}\n{0 ?}\n"))
    expected = {"x": [1.5, 0, nan], "c": ["yes", "no, never", "no, never"]}
    np.testing.assert_equal(frame.to_dict("list"), expected)


def test_libsvm_rows_may_lack_labels_but_times_are_not_libsvm(save):
    frame = read_table(save("1:10 2:1\n2:0.5\n"))
    assert frame.to_dict("list") == {"feature_1": [10, 0], "feature_2": [1, 0.5]}
    assert read_table(save("9:30\n10:45\n11:00\n"))["column_1"][0] == "9:30"


def test_parquet_is_read_as_pandas_dask_and_spark_meant_it(tmp_path):
    path = tmp_path / "a.parquet"
    quarters = pd.period_range("2020Q1", periods=2, freq="Q")
    pd.DataFrame({"q": quarters}, pd.RangeIndex(1990, 1992, name="year")).to_parquet(path)
    assert read_table(path).iloc[1].tolist() == [datetime(2020, 4, 1), 1991]
    pd.DataFrame({"x": [1, 2]}, pd.Index([4, 9], name="__null_dask_index__")).to_parquet(path)
    assert list(read_table(path)) == ["x"]
    end = pa.table({"end": [datetime(9999, 12, 31)]})
    pq.write_table(end, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(path)["end"][0] == datetime(9999, 12, 31)


def test_a_delta_lake_table_is_refused(tmp_path):
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "part.parquet")
    (tmp_path / "_delta_log").mkdir()
    for source in (tmp_path, tmp_path / "*.parquet"):
        with pytest.raises(TableError, match="Delta Lake"):
            read_table(source)
