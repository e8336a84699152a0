import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truefit
from truefit.tables import ReadOptions, TableError, load_table, read_table
from truefit.tables.cells import Origin
from truefit.tables.delimited import parse_rows
from truefit.tables.dialect import Dialect
from truefit.tables.rows import whole_rows

CLEAN = "name,price,count\nAnn,1234.5,3\nBob,-0.25,40\nCy,7,5\nDi,8.75,6\n"
EXPECTED = {
    "name": ["Ann", "Bob", "Cy", "Di"],
    "price": [1234.5, -0.25, 7, 8.75],
    "count": [3, 40, 5, 6],
}
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "single spaces": CLEAN.replace(",", " "),
    "spaces below a title of one word": "Sales\n\n" + CLEAN.replace(",", " "),
    "aligned spaces": "  " + CLEAN.replace(",", "   "),
    "commented header": "# " + CLEAN.replace(",", " "),
    "decimal commas": EUROPEAN,
    "decimal commas between spaces": EUROPEAN.replace(";", " "),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,4\n" + CLEAN,
    "hint for excel": "sep=;\n" + EUROPEAN,
    "group names": "Who,Sales,\n" + CLEAN,
    "units": f"{HEADER}\n,EUR,pieces\n{BODY}",
    "one unit": f"{HEADER}\n,$,-\n{BODY}",
    "blank rows": CLEAN.replace("Bob", "\n  \n,,\nBob") + ",,\n\n",
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "rows that end with the delimiter": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",3", ', "3" '),
    "totals": CLEAN + "Total,1250,54\n",
    "remark": CLEAN + "\nSource: the shop\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(save, variant):
    assert truefit.read_table(save(SAME[variant])).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ["größe", "名称"]),
        ("cp1252", ["año", "Größe"]),
        ("cp1252", ["Temp °C", "µg/m³"]),
        ("cp1252", ["price €", "qualité"]),
        ("cp1252", ["José", "b"]),
        ("cp1250", ["množství", "příjem domácnosti"]),
        ("gbk", ["类别", "浊度"]),
        ("gbk", ["温度", "价格"]),
        ("big5", ["類別", "濁度"]),
        ("big5", ["溫度", "價格"]),
        ("cp932", ["温度", "カテゴリ"]),
        ("cp949", ["나이", "성별", "소득", "구매여부"]),
        ("cp1251", ["цена", "количество"]),
    ],
)
def test_encodings(save, encoding, names):
    path = save(",".join(names) + "\n" + "1.5,2\n" * 50, encoding=encoding)
    assert list(read_table(path)) == names


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1252", ["año", "Cádiz", "Málaga"]), ("cp1250", ["výška", "Plzeň", "Třebíč"])],
)
def test_repeated_words_do_not_mislead_the_detector(save, encoding, words):
    text = "x,{}\n".format(*words) + "1,{1}\n2,{2}\n".format(*words) * 200
    assert read_table(save(text, encoding=encoding))[words[0]][:2].tolist() == words[1:]


@given(
    st.lists(
        st.lists(st.text('a ,"\n', min_size=1, max_size=4), min_size=1, max_size=3), min_size=1
    )
)
def test_cells_that_a_row_lacks_are_null(rows):
    written = io.StringIO()
    csv.writer(written).writerows(rows)
    (cells,) = parse_rows([written.getvalue().encode()], Dialect(","), list("abc"), 0, Origin("x"))
    assert [list(row.values()) for row in cells.table.to_pylist()] == [
        [*row, None, None][:3] for row in rows
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(save, encoding):
    path = save("town,x\n" + "Paris,1\n" * 40_000 + "Besançon,2\n", encoding=encoding)
    assert read_table(path)["town"].iloc[-1] == "Besançon"


def test_a_wrong_encoding_is_named(save):
    with pytest.raises(TableError, match="not all utf-8 text"):
        read_table(save("año,b\n1,2\n", encoding="cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1.5,2,a\n2.5,3,b\n", ["column_1", "column_2", "column_3"], 2),
        ("1.5,2,3\n", ["column_1", "column_2", "column_3"], 1),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("?,?,3\n1,2,4\n5,6,7\n", ["column_1", "column_2", "column_3"], 3),
        ("ham\tHi there\nspam\tWin\nham\tOk\nham\tNo\n", ["column_1", "column_2"], 4),
        ("truth,guess\ncat,dog\ndog,dog\n", ["truth", "guess"], 2),
        ("a,b\n?,x\n", ["a", "b"], 1),
        ("0,1,2\n0.5,0.25,0.75\n1.5,2.5,3.5\n", ["0", "1", "2"], 2),
        ("land,2019,2020\nPeru,5,6\nChad,7,8\n", ["land", "2019", "2020"], 2),
        ("land,2010,2015,2017\nPeru,5,6,1\nChad,7,8,2\n", ["land", "2010", "2015", "2017"], 2),
        ("0,1,2,y\n0.5,1.5,2.5,1\n1.5,2.5,3.5,0\n", ["0", "1", "2", "y"], 2),
        (",x\n0,1.5\n1,2.5\n", ["column_1", "x"], 2),
        ('"x" "y"\n"1" 2.5 3\n"2" 3.5 4\n"3" 1.5 2\n', ["column_1", "x", "y"], 3),
        (" x ,x,x_2,\tx\n1,2,3,4\n", ["x", "x_3", "x_2", "x_4"], 1),
        ("a b\n1 2\n", ["a", "b"], 1),
        ("place\nroom 1\nroom 2\nroom 3\n", ["place"], 3),
        ("g;x\n1;1,5\n2;2,5\n3;3,5\n\nSumme;7,5\n", ["g", "x"], 3),
        ("Exported,2024-01-31\n\nx,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("x,y,z\n,-,-\n1,2,3\n", ["x", "y", "z"], 1),
        ("price\n1,5\n2,25\n3\n", ["price"], 3),
        ("full name\nAnn Lee\nBob Ray\n", ["full name"], 2),
        ("when\n2024-01-01 10:00\n2024-01-02 11:00\n2024-01-03 12:00\n", ["when"], 3),
        ("a,b,c\nx,1,2\nTotal,3,4\ny,5,6\nTotal,7,8\n", ["a", "b", "c"], 4),
        ("a,b,c\nx,1,2\ny,3,4\nz,,\n", ["a", "b", "c"], 3),
        ("a,b,c\n" + "1,,\n" * 4, ["a", "b", "c"], 4),
        ("name,town,x\nAnn,Rome,\nBob,Oslo,\nCy,Bern,1\nDi,Pisa,2\n", ["name", "town", "x"], 4),
        ("x,x,y\n1,2,3\n4,5,6\n", ["x", "x_2", "y"], 2),
    ],
)
def test_headers(save, text, names, rows):
    frame = read_table(save(text))
    assert (list(frame), len(frame)) == (names, rows)


def test_each_guess_about_the_layout_has_an_override(save):
    path = save("junk\n1:2\n3:4\n5:6\n7:8\n9:10\n")
    options = {"delimiter": ":", "skip_rows": 1, "header": True, "unit_rows": 1, "footer_rows": 1}
    assert read_table(path, **options).to_dict("list") == {"1": [5, 7], "2": [6, 8]}
    assert len(read_table(save("a,b\nc,d\n"), header=False)) == 2
    assert len(read_table(save(SAME["totals"]), footer_rows=0)) == 5


def test_the_summary_and_the_notes_tell_every_guess(save):
    table = load_table(save("Größen\n" + EUROPEAN + "Ed;NA;1\nTotal;1;2\n"))
    table.typed()
    assert table.summary == (
        "Read data.csv (semicolon-separated text, utf-8, decimal commas): 5 rows, 3 columns."
    )
    above, below, missing = table.notes
    assert "Größen" in above
    assert '"Total" in row 8' in below
    assert '"NA" as missing in "price"' in missing


def test_rows_are_numbered_as_a_spreadsheet_shows_them(save):
    table = load_table(save('Title\n\na,b,c\n"two\nlines",1,2\n\nx,3,4\n'))
    assert table.place(1, "b") == 'row 6, column "b" of data.csv'


@pytest.mark.parametrize("mark", ";\t|")
@pytest.mark.parametrize("cell", ["{} {}00,5", "{}.{}00,5 €", "{}{}00,5 €"])
@pytest.mark.parametrize("above", ["", "a{}b\n", "Prix, 2024\na, net{}b\n"])
def test_a_table_of_formatted_numbers_is_not_parted_at_its_decimal_commas(save, mark, cell, above):
    digits = np.random.default_rng(0).integers(1, 10, (20, 2, 2))
    rows = (mark.join(cell.format(*pair) for pair in row) for row in digits)
    frame = read_table(save(above.format(mark) + "\n".join(rows)))
    np.testing.assert_array_equal(frame, digits @ [1000, 100] + 0.5)


def test_a_header_shows_that_commas_part_cells_which_hold_lists(save):
    frame = read_table(save("a,b,c\n" + "1,2;3,4\n5,6;7,9\n" * 9))
    assert frame["b"][0] == "2;3"


def test_a_stray_quote_swallows_no_rows(save):
    text = 'n\ttext\n1\t"Hi" she said\n2\t"never closed\n3\t5" nail\n4\t"a\tb"\n5\t"again\n'
    expected = ['"Hi" she said', '"never closed', '5" nail', "a\tb", '"again']
    assert read_table(save(text))["text"].tolist() == expected


def test_backslashes_and_apostrophes_are_text_unless_they_quote(save):
    assert read_table(save("p,n\nC:\\new,1\n'tis,2\nboys',3\n"))["p"].tolist() == [
        *("C:\\new", "'tis", "boys'")
    ]
    assert read_table(save('p,n\n"say \\"a, b\\"",1\n"c",2\n'))["p"][0] == 'say "a, b"'


@given(
    st.lists(st.lists(st.text('a ,"\n\r', max_size=5), min_size=2, max_size=2), max_size=8),
    st.integers(1, 20),
)
def test_blocks_cut_anywhere_give_the_same_rows(rows, size):
    written = io.StringIO()
    csv.writer(written).writerows(rows)
    data = written.getvalue().encode()
    blocks = [data[at : at + size] for at in range(0, len(data), size)]
    dialect = Dialect(",")
    assert [row for b in whole_rows(blocks, dialect, "x") for row in dialect.rows(b)] == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        (CLEAN + "Ed,1,5,2\n", "row 6 of data.csv has more cells"),
        ("x y z\n1 2 3\n4 5\n6 7 8\n9 1 2\n3 4 5\n", "row 3 of data.csv has fewer"),
        ("1 2 3\n4 5\n6 7 8\n9 1 2\n3 4 5\n", "row 2 of data.csv has fewer"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        ("<!DOCTYPE html><p>Not found", "HTML"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        (",".join("x" * 20_001) + "\n" + ",".join("1" * 20_001), "limit is 20,000"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_is_explained(save, content, message):
    with pytest.raises(TableError, match=message):
        read_table(save(content))


def test_a_lone_comment_mark_is_no_table(save):
    with pytest.raises(TableError, match="no rows"):
        read_table(save("#"), delimiter="space")


def test_limits_on_unpacking_and_on_one_row(save, monkeypatch):
    monkeypatch.setattr("truefit.tables.errors.FREE_EXPANSION_BYTES", 1000)
    with pytest.raises(TableError, match="unpacks to more than 500 times"):
        read_table(save(bz2.compress(b"0,0\n" * 100_000)))
    monkeypatch.setattr("truefit.tables.rows.MAX_ROW_BYTES", 10)
    with pytest.raises(TableError, match="never closed"):
        list(whole_rows([b'a,"b\n'] + [b"1,2\n"] * 9, Dialect(","), "x"))


@pytest.mark.parametrize(
    "options",
    [{"decimal": ";"}, {"delimiter": "ab"}, {"encoding": "utf-99"}, {"skip_rows": -1}],
    ids=str,
)
def test_impossible_options_are_refused(options):
    with pytest.raises(TableError, match=str(*options.values())):
        ReadOptions(**options)


def test_standard_input_is_read_without_loading_other_formats():
    script = (
        "import sys, truefit.tables as t; assert 'pandas' not in sys.modules;"
        "print(t.read_table('-').to_dict('list'));"
        "assert not {'numba', 'sklearn', 'python_calamine', 'chardet'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=SAME["gzip"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode().strip() == str(EXPECTED | {"price": [1234.5, -0.25, 7.0, 8.75]})


RECORDS = "shop,sold,price\n" + "".join(f"s{n},{n * n},{n + 0.5}\n" for n in range(1, 9))


@pytest.mark.parametrize(
    "footer",
    [
        ",204,40",
        "All 8 shops,204,40",
        ",,40",
        "Average,25.5,5",
        "Total,204,40\nMean,25.5,5\nMax,64,8.5",
        "Mean,25.5,5\nTotal,204,40",
    ],
)
def test_sums_and_means_below_the_table_are_no_records(save, footer):
    table = load_table(save(f"{RECORDS}{footer}\n"))
    assert len(table) == 8
    assert "below the table" in table.notes[0]


@pytest.mark.parametrize("last", ["average,3,7", "Max,64,8.5", "giant,900,700", "s9,204,3"])
def test_a_last_record_that_only_resembles_a_summary_is_kept(save, last):
    assert len(read_table(save(f"{RECORDS}{last}\n"))) == 9


def test_a_first_record_with_words_for_its_numbers_is_no_row_of_units(save):
    with pytest.raises(TableError, match=r'row 2, column "sold" .* "failed"'):
        read_table(save(RECORDS.replace("s1,1,1.5", "s1,failed,failed")))


@given(st.text('a ,"\n', max_size=30), st.integers(1, 9))
def test_stray_quotes_are_mended_alike_wherever_blocks_are_cut(text, size):
    data, dialect = f"{text}a\n".encode(), Dialect(",")
    blocks = [data[at : at + size] for at in range(0, len(data), size)]
    whole, cut = (
        [row for block in whole_rows(each, dialect, "x") for row in dialect.rows(block)]
        for each in ([data], blocks)
    )
    assert cut == whole


def test_a_remark_beyond_the_first_column_does_not_hide_the_total(save):
    records = "".join(f",item {n},{n},{2 * n}\n" for n in range(1, 9))
    text = f",name,a,b\n{records},Total,36,72\n,,,\n,Source: the office,,\n"
    assert read_table(save(text))["a"].tolist() == list(range(1, 9))
