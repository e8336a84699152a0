from datetime import date, datetime
from decimal import Decimal
from math import nan

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truefit.tables import ReadOptions, TableError, find_column, kind_of, load_table, read_table


@pytest.fixture
def column(save):
    """Read cells as the column x of a file with semicolons."""

    def read(cells, kind=None, **options):
        text = "n;x\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))
        return load_table(save(text), ReadOptions(**options)).typed({"x": kind})["x"]

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-.19", "+3", "1e3", "4."], [-0.19, 3, 1000, 4]),
        (["1,5", "1,234", "1,5E-3"], [1.5, 1.234, 0.0015]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "0.500"], [1.234, 0.5]),
        (["1 234,5", "2\xa0000", "3\u202f000,25"], [1234.5, 2000, 3000.25]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,234", "-$5", "$-6", "($7)", "$ (8)", "$ -", "9"], [1234, -5, -6, -7, -8, 0, 9]),
        (["1.234,50 €", "-3,00 €"], [1234.5, -3]),
        (["12.3%", "-0.7 %", "1e1%"], [0.123, -0.007, 0.1]),
        (["(1.5)", "2.5-", "−3.5", "４２"], [-1.5, -2.5, -3.5, 42]),
        (["1.5 kg", "2kg"], [1.5, 2]),
        (["1.5 m/s^2", "2 m/s^2"], [1.5, 2]),
        (["7 L/100km", "8 L/100km"], [7, 8]),
        (["900 sq ft", "1,200.5 sq ft"], [900, 1200.5]),
        (["3.5 p", "4.25e", "5*", "6 (r)", "7ᵃ", "8 ", ": c"], [3.5, 4.25, 5, 6, 7, 8, nan]),
        (["1.5 €/m²", "2 €/m²*"], [1.5, 2]),
        (["*1.5", "2.5¹", "3 (est.)", "4 i", "5"], [1.5, 2.5, 3, 4, 5]),
        (["1.25D+01", "-2.5d-1", "0.1250-101"], [12.5, -0.25, 0.125e-101]),
        (["<3", "> 50", *map(str, range(11))], [1.5, 50, *range(11)]),
        (["1", "?", "NA", "***", " ", "n/a", "#DIV/0!", "None", "NaN", "-"], [1] + [nan] * 9),
        (["9007199254740993", "1"], [9007199254740993, 1]),
    ],
)
def test_numbers(column, cells, expected):
    np.testing.assert_equal(column(cells).tolist(), expected)


@given(st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=5), st.booleans())
def test_formatted_amounts_are_correctly_rounded(amounts, european):
    marks = str.maketrans(",.", ".," if european else ",.")
    frame = pd.DataFrame({"x": [f"{amount:,}".translate(marks) for amount in amounts]})
    assert load_table(frame).typed()["x"].tolist() == list(map(float, amounts))


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "NA", "Low", "null"],
        ["None", "None"],
        ["01", "02", "10"],
        ["123456789012345678901", "123456789012345678902"],
        ["0x1F", "0x20"],
        ["1.2.3", "1.2.10"],
        ["18:00:00", "19:00:00"],
        ["2010-11", "2011-12", "2012-13"] + ["2009-10"] * 20,
        ["true", "false", "maybe"],
        ["1a", "1b", "2a", "2b", "3a"] * 5,
        ["1 Male", "2 Female", "2 Female"],
        ["1. Low", "2. High"] * 5,
        ["<=50K", ">50K"] * 5,
        ["<5", "5", "6", ">6"] * 5,
        ["2 rooms", "3 rooms"] * 20 + ["Studio"],
        ["1st", "2nd", "3rd", "4th", "5th"] * 5,
        [f"{n} {street} St" for n in range(1, 30) for street in ("Main", "High")],
        [f"{n}{seat}" for n in range(1, 30) for seat in "AB"],
        [f"Jan-{day:02}" for day in range(1, 32)],
        ["2d6", "1d20"],
        ["3-star", "4-star", "5-star"],
        ["2", "3", "4", "5more"] * 5,
        [f"{n}" for n in range(100, 130)] + [f"PC {n}" for n in range(12)],
    ],
    ids=lambda cells: cells[0],
)
def test_text_stays_as_it_is(column, cells):
    assert column(cells).tolist() == cells


def test_text_that_looks_the_same_is_the_same(column):
    read = column([" a b ", "a\xa0b", "é", "e\u0301", "", "?"])
    assert read.fillna("gap").tolist() == ["a b", "a b", "é", "é", "gap", "gap"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cells", [["a", "?"], ["?", "?"]])
def test_text_has_the_type_that_pandas_gives_it_and_nan_in_its_gaps(column, cells):
    read = column(cells, "text")
    assert read.dtype == pd.Series(["a"]).dtype
    assert np.isnan(read[1])


def test_categories_that_differ_in_case_are_pointed_out(save):
    table = load_table(save("x,n\nMale,1\nmale,2\n"))
    assert table.typed()["x"].tolist() == ["Male", "male"]
    assert '"Male" and "male"' in table.notes[0]


def test_booleans(column):
    assert column(["TRUE", "false"]).to_numpy().tolist() == [True, False]
    assert column(["True", "NA"]).tolist() == [True, pd.NA]
    assert column(["1", "no"], "boolean").tolist() == [True, False]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31", "2024-01-31"),
        ("2024/1/31 7:05", "2024-01-31 07:05"),
        ("20240131T070500", "2024-01-31 07:05"),
        ("31/01/2024", "2024-01-31"),
        ("1/31/24 12:05 AM", "2024-01-31 00:05"),
        ("1/31/2024 1:05:06 PM", "2024-01-31 13:05:06"),
        ("01.02.2024", "2024-02-01"),
        ("31-Jan-24", "2024-01-31"),
        ("Wednesday, January 31st, 2024", "2024-01-31"),
        ("2024年1月31日", "2024-01-31"),
        ("2024-01", "2024-01-01"),
        ("2024-01-31T07:05:00.25Z", "2024-01-31 07:05:00.25"),
        ("2024-01-31T00:05:00+05:30", "2024-01-31 00:05"),
        ("2024-01-31 07:00:00 EDT", "2024-01-31 07:00"),
        ("2024-01-31 07:00 GMT+1", "2024-01-31 07:00"),
        ("Mon May 2 07:00:00 CEST 2022", "2022-05-02 07:00"),
        ("Mon May 02 2022 07:00:00 GMT+0200 (Central European Summer Time)", "2022-05-02 07:00"),
        ("2024-01-31\xa07:05\u202fPM", "2024-01-31 19:05"),
        ("2024-01-31 12:30 America/Chicago", "2024-01-31 12:30"),
        ("Jan 31, 2024 at 7.05 p.m.", "2024-01-31 19:05"),
        ("31. März 2024", "2024-03-31"),
        *((month, "2008-07-01") for month in ("07.2008", "juil. 2008", "T3 2008", "2008年第3季度")),
        ("KW 03/2008", date.fromisocalendar(2008, 3, 1)),
        ("02MAY2022:07:00:00", "2022-05-02 07:00"),
        *((quarter, "2008-07-01") for quarter in ("2008-Q3", "2008Q3", "Q3 2008", "3Q08")),
        *((month, "2008-07-01") for month in ("2008M07", "Jul-08", "07/2008", "2008-Jul")),
        ("Feb-29", "2029-02-01"),
        ("2008H2", "2008-07-01"),
        ("2008-W03", date.fromisocalendar(2008, 3, 1)),
        ("2021-W01-7", date.fromisocalendar(2021, 1, 7)),
    ],
)
def test_dates(column, cell, expected):
    assert column([cell, "NA"]).tolist() == [pd.Timestamp(expected), pd.NaT]


@pytest.mark.parametrize(
    ("cell", "message", "override", "expected"),
    [
        ("1.234", "1.234 or 1234; pass decimal=", {"decimal": ","}, 1234),
        ("1,234", "1234 or 1.234; pass decimal=", {"thousands": ","}, 1234),
        ("01/02/2024", "day_first=True", {"day_first": True}, datetime(2024, 2, 1)),
        ("01/02/2024", "2024-02-01 or 2024-01-02", {"day_first": False}, datetime(2024, 1, 2)),
    ],
)
def test_ambiguity_names_the_value_and_the_override(column, cell, message, override, expected):
    with pytest.raises(TableError, match=f'row 2, column "x" .* "{cell}".*{message}'):
        column([cell])
    assert column([cell], **override)[0] == expected


def test_the_rest_of_the_file_settles_an_ambiguity(save):
    table = load_table(save("a;b;c;d\n1.234;2,5;01/02/2024;13/02/2024\n"))
    assert table.typed(["a", "c"]).iloc[0].tolist() == [1234, datetime(2024, 2, 1)]
    assert read_table(save("a,b\n1.234,2\n"))["a"][0] == 1.234
    assert read_table(save('a,b\n"1,234",2.5\n'))["a"][0] == 1234


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (["1", "2", "oops"], "oops"),
        (["1.5", "2.5", "inf"], "inf"),
        (["1.5", "2.5", "3,5"], "3,5"),
        (["$1", "$2", "€3"], "€3"),
        (["5%", "6%", "7"], "7"),
        (["1 kg", "2 kg", "3 g"], "3 g"),
        (["1", "2", "10²"], "10²"),
        (["1.5", "2.5"] + ["ND"] * 40 + [f"{n}.5" for n in range(20)], "ND"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], "2024-02-30"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "01/15/2024"),
    ],
)
def test_a_stray_is_named_by_row_and_column(column, cells, stray):
    with pytest.raises(TableError, match=f'row 4, column "x" of data.csv holds "{stray}"'):
        column(cells)


def test_a_stray_in_the_first_row_does_not_make_it_the_header(save):
    with pytest.raises(TableError, match='row 2, column "y"'):
        read_table(save(",name,y\n0,Ann,oops\n1,Bob,2\n2,Cy,3\n3,Di,4\n"))


def test_a_stored_number_is_not_read_in_the_convention_of_the_text_beside_it():
    with pytest.raises(TableError, match="does not fit"):
        load_table(pd.DataFrame({"x": [1.234, "2,5", "3,5"]})).typed()


def test_a_stray_after_a_blank_row_does_not_start_a_new_table(save):
    with pytest.raises(TableError, match='row 5, column "y"'):
        read_table(save("name,y\nAnn,1\nBob,2\n\nCy,oops\nDi,4\nEd,5\n"))


def test_other_columns_do_not_settle_what_a_column_contradicts(save):
    with pytest.raises(TableError, match=r"1197 or 1\.197"):
        read_table(save("a;b\n2,6;1,197\n1,5;913\n"))


def test_one_stray_among_many_is_found(column):
    with pytest.raises(TableError, match=r"row 2,002, .*oops"):
        column([*range(2000), "oops", *range(2000)])


def test_a_stray_stops_only_a_column_that_matters(save):
    path = save("a,b\n1,1\n2,2\n3,oops\n")
    assert load_table(path).typed(["a"]).to_dict("list") == {"a": [1, 2, 3]}
    assert read_table(path, text="B")["b"].tolist() == ["1", "2", "oops"]
    np.testing.assert_equal(read_table(path, missing="oops")["b"].tolist(), [1, 2, nan])


def test_messages_hold_no_terminal_codes(column):
    with pytest.raises(TableError) as caught:
        column(["1", "2", "\x1b[2J"])
    assert str(caught.value).isprintable()


def test_missing_values_of_ones_own(column):
    np.testing.assert_equal(
        column(["-200", "-200,0", "2,5"], missing=[-200]).values, [nan, nan, 2.5]
    )
    assert column(["a", "unknown"], missing="unknown").isna().tolist() == [False, True]


def test_a_stray_given_as_missing_spares_the_values_that_it_resembles(column):
    assert column(["3 kg", "4 kg", "3 g"], missing="x=3 g").count() == 2
    assert column(["3.5", "4.5", "3,5"], missing="x=3,5").count() == 2


def test_ticked_boxes_beside_decimal_points_are_text(save):
    path = save('boxes,hours\n1,2.5\n"1,2",3.25\n"2,3",4.5\n')
    assert read_table(path)["boxes"].tolist() == ["1", "1,2", "2,3"]
    assert read_table(path, numbers="boxes")["boxes"].tolist() == [1, 1.2, 2.3]


def test_without_decimal_points_only_lists_in_order_are_ticked_boxes(save):
    for last, kind in (("1,3", "text"), ("3,1", "number")):
        path = save("boxes,n\n" + f'1,1\n"1,2",2\n"2,4",3\n"{last}",4\n' * 5)
        assert kind_of(read_table(path)["boxes"]) == kind


def test_kinds_are_imposed_on_one_row(save):
    table = load_table(save("Code,size,when,day,extra\n1.50,?,45322,20240131,oops\n"))
    frame = table.typed({"when": "date", "day": "date", "code": "text", "size": "number"})
    assert list(map(kind_of, (frame[name] for name in frame))) == ["date", "date", "text", "number"]
    np.testing.assert_equal(frame.iloc[0].tolist(), [datetime(2024, 1, 31)] * 2 + ["1.50", nan])
    with pytest.raises(TableError, match='row 2, column "extra"'):
        table.typed({"extra": "number"})
    with pytest.raises(TableError, match='lacks the columns "sise" and "age"'):
        table.typed(["sise", "code", "age"])


def test_a_users_frame_is_typed_alike_and_left_alone():
    frame = pd.DataFrame(
        {
            "marked": [1.234, "?"],
            "code": ["01", "02"],
            "floats": [1.5, 2.5],
            "nullable": pd.array([1, None], "Int64"),
            "category": pd.Categorical([1, 2]),
            "day": [date(2024, 1, 31), None],
            "zoned": pd.to_datetime(["2024-01-31 00:00+01:00", None]),
            "exact": [Decimal("1.234"), Decimal("2.000")],
            "lists": [[1], [2]],
            7: [True, False],
        }
    ).set_axis([10, 5])
    before = frame.copy(deep=True)
    typed = load_table(frame).typed()
    first = [1.234, "01", 1.5, 1, "1", *[datetime(2024, 1, 31)] * 2, 1.234, "[1]", True]
    assert typed.iloc[0].tolist() == first
    assert list(typed.columns[typed.iloc[1].isna()]) == ["marked", "nullable", "day", "zoned"]
    typed.loc[0, "floats"] = 9
    pd.testing.assert_frame_equal(frame, before)


def test_numbers_in_a_frame_become_the_text_that_a_file_would_have():
    table = load_table(pd.DataFrame({"x": [1.0, 2.5, 1e15, nan]}))
    assert table.typed({"x": "text"})["x"].fillna("").tolist() == ["1", "2.5", f"{10**15}", ""]


def test_frames_of_other_libraries():
    typed = load_table(pl.DataFrame({"x": ["1", "NA"], "y": ["a", "b"]})).typed()
    np.testing.assert_equal(typed.to_dict("list"), {"x": [1, nan], "y": ["a", "b"]})


NAMES = ["id", "Body Mass", "quality", "2", "pH", "PH"]


@pytest.mark.parametrize(
    ("wanted", "found"),
    [(" bodymass", "Body Mass"), ("1", "id"), ("2", "2"), (2, "2"), (1, "id"), ("Last", "PH")],
)
def test_a_column_is_found_by_name_or_position(wanted, found):
    assert find_column(NAMES, wanted) == found


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("qualty", 'column "qualty" is not in wine.csv; did you mean "quality"?'),
        ("zzz", 'its columns are "id"'),
        ("ph", "exact name"),
        ("0", "columns 1 to 6"),
    ],
)
def test_an_absent_column_is_explained(wanted, message):
    with pytest.raises(TableError, match=message):
        find_column(NAMES, wanted, "wine.csv")


def test_a_unit_may_be_singular_or_plural(save):
    assert read_table(save("age,b\n1 year,1\n2 years,2\n3 years,3\n"))["age"].tolist() == [1, 2, 3]


def test_eight_digits_are_a_date_where_the_name_and_every_value_agree(save):
    rows = "20240131,20240131,20240131\n,20231201,20231399\n20231201,20231201,20231201\n"
    frame = read_table(save(f"trade_date,revenue,update\n{rows}"))
    assert [kind_of(frame[name]) for name in frame] == ["date", "number", "number"]
    assert frame["trade_date"][0] == pd.Timestamp(2024, 1, 31)


@pytest.mark.parametrize(
    ("usual", "strays"),
    [
        ("0", ["5 kg", "6 kg"]),
        ("1,5", ["2.5", "3.5"]),
        ("13/01/2020", ["01/14/2020", "01/15/2020"]),
    ],
)
def test_the_value_that_most_rows_repeat_is_not_the_stray(column, usual, strays):
    with pytest.raises(TableError, match=f'holds "{strays[0]}"'):
        column([usual] * 50 + strays)
