"""Rows that are no records are skipped wherever they stand, and no record is."""

import numpy as np
import pandas as pd
import pytest

from truefit.tables import ReadOptions, load_table, read_batches, read_table, write_batches

HEADER = "shop,sold,price"


def shops(sizes=(4, 7, 1, 5), seed=0):
    """A list of groups, each a list of records."""
    rng = np.random.default_rng(seed)
    return [
        [(f"s{at}", int(rng.integers(5, 90)), round(rng.uniform(1, 50), 2)) for _ in range(size)]
        for at, size in enumerate(sizes)
    ]


def line(row):
    return ",".join(map(str, row))


def total(label, rows, summary=np.sum):
    return line([label, *(round(summary([row[at] for row in rows]), 2) for at in (1, 2))])


GROUPS = shops()
RECORDS = [row for group in GROUPS for row in group]
LINES = list(map(line, RECORDS))


def grouped(below=None, above=None, groups=GROUPS, summary=np.sum):
    lines = []
    for group in groups:
        lines += [] if above is None else [total(above.format(group[0][0]), group, summary)]
        lines += map(line, group)
        lines += [] if below is None else [total(below.format(group[0][0]), group, summary)]
    return lines


EXTRAS = {
    "subtotals": grouped("Subtotal"),
    "subtotals and a total": [*grouped("{} Total"), total("Grand Total", RECORDS)],
    "in a language that is not listed": [*grouped("{} yhteensä"), total("Kaikki", RECORDS)],
    "without labels": grouped(""),
    "above their groups": [*grouped(above="{}"), total("Grand Total", RECORDS)],
    "labelled, above their groups": grouped(above="Total for {}"),
    "a total at the top": [total("World", RECORDS), *LINES],
    "means of groups": grouped("{} Average", summary=np.mean),
    "counts of groups": [*grouped("{} Count", summary=len), total("Grand Count", RECORDS, len)],
    "counts and totals": [
        each
        for group in GROUPS
        for each in [*map(line, group), total("Count", group, len), total("Total", group)]
    ],
    "sections": [
        each for at, group in enumerate(GROUPS) for each in ["NESW"[at] + "x,,", *map(line, group)]
    ],
    "wording": ["Which shop?,How many were sold?,At what price?", *LINES],
    "types": ["string,float,float", *LINES],
    "types as R prints them": ["<chr>,<int>,<dbl>", *LINES],
    "widths": ["12s,4n,8n", *LINES],
    "three rows of headings": ["Name,pieces,EUR", ",Sum,Avg", "text,int,real", *LINES],
    "a unit for every number": [",mm,mm", *LINES],
    "a repeated header": [*LINES[:6], HEADER, *LINES[6:]],
    "repeated units": [",pieces,EUR", *LINES[:6], HEADER, ",pieces,EUR", *LINES[6:]],
    "comments": ["# opened", *LINES[:6], "# closed, swept, aired, and opened", *LINES[6:]],
    "a line of prose": [*LINES[:6], "Continued on next page", *LINES[6:]],
    "a long remark": [*LINES, "Source: Ann, Bob, Cy, Di and Ed"],
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_other_rows_are_skipped_with_a_note_and_put_back_in_place(save, extra):
    path = save("\n".join([HEADER, *EXTRAS[extra]]))
    table = load_table(path)
    assert list(table.typed().itertuples(index=False, name=None)) == RECORDS
    assert "Skipped" in table.notes[0]
    (batch,) = read_batches(path)
    back = batch.with_columns({"n": np.arange(len(RECORDS))}).to_pylist()
    assert [line(filter(None, list(row.values())[:3])) for row in back] == [
        each.strip(",") for each in EXTRAS[extra]
    ]
    assert [row["n"] for row in back if row["n"] is not None] == list(range(len(RECORDS)))


@pytest.mark.parametrize("label", ["Subtotal", ""])
def test_subtotals_are_found_across_batches(save, tiny_blocks, label):
    groups = shops([6, 9, 4] * 20)
    path = save("\n".join([HEADER, *grouped(label, groups=groups)]))
    batches = [batch.typed() for batch in read_batches(path)]
    assert len(batches) > 3
    assert pd.concat(batches)["price"].tolist() == [row[2] for group in groups for row in group]


def test_a_long_table_is_searched_if_its_start_or_its_end_gives_cause(save):
    groups = shops([50] * 120)
    records = [row for group in groups for row in group]
    for lines in (grouped("", groups=groups), [*map(line, records), total("", records)]):
        assert len(read_table(save("\n".join([HEADER, *lines])))) == len(records)


def test_a_count_may_stand_in_a_column_of_text(save):
    rows = []
    for at, group in enumerate(shops([5] * 4)):
        rows += [*(f"{line(row)},ok" for row in group), f"s{at} Count,,,5"]
    assert read_table(save("\n".join([f"{HEADER},state", *rows])))["state"].tolist() == ["ok"] * 20


def test_a_measurement_called_a_count_is_a_record(save):
    tests = ["Sodium", "Iron", "Cell count"] * 12
    rows = [f"{test},2,{7 * at % 31 + 40}" for at, test in enumerate(tests)]
    assert len(read_table(save("\n".join(["test,visit,value", *rows])))) == len(rows)


@pytest.mark.parametrize("size", [8, 300])
def test_sections_head_records_that_have_names_of_their_own(save, size):
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefgh"), 9)) for _ in range(3 * size)]
    names = np.sort(np.reshape(names, (3, size))).ravel().tolist()
    rows = [f"{name},{rng.integers(99)},{rng.uniform():.2f}" for name in names]
    for at, heading in ((2 * size, "Asia"), (size, "Europe"), (0, "Africa")):
        rows.insert(at, f"{heading},,")
    assert read_table(save("\n".join([HEADER, *rows])))["shop"].tolist() == names


def test_records_of_gaps_in_a_list_of_names_are_no_sections(save):
    names = [f"{first}{second}land" for first in "ABCDE" for second in "aeiou"]
    rows = [
        f"{name},{at * at % 17},2.5" if at % 7 else f"{name},," for at, name in enumerate(names)
    ]
    assert read_table(save("\n".join([HEADER, *rows])))["shop"].tolist() == names


def test_every_row_can_be_kept(save):
    assert len(read_table(save("\n".join([HEADER, *grouped("Subtotal")])), all_rows=True)) == 21


def test_a_record_with_a_label_for_its_name_stays_among_subtotals(save):
    groups = shops((4, 7, 3, 5))
    groups[1][3] = ("Total Wine", *groups[1][3][1:])
    frame = read_table(save("\n".join([HEADER, *grouped("Subtotal", groups=groups)])))
    assert frame["shop"].tolist() == [row[0] for group in groups for row in group]


def clean_tables(rng):
    n = int(rng.choice([3, 8, 12, 20, 40, 150]))
    yield {f"x{at}": rng.integers(1, 6, n) for at in range(6)}
    yield {f"x{at}": rng.poisson(0.6, n) for at in range(3)}
    yield {f"x{at}": rng.normal(size=n).round(1) for at in range(8)}
    yield {"x": np.sort(rng.pareto(1, n).round(2))[::-1], "y": rng.pareto(1, n).round(1)}
    dose = np.resize([10, 20, 30], n)
    yield {"rep": dose // 10, "dose": dose, "y": rng.normal(size=n).round(3)}
    yield {"test": np.resize(["HDL", "LDL", "Total cholesterol"], n), "id": np.arange(n) // 3}
    yield {"grade": rng.choice(["poor", "average", "good"], n), "x": rng.uniform(size=n).round(2)}
    yield {"colour": [f"#{c:06x}" for c in rng.integers(1 << 24, size=n)], "x": np.arange(n)}
    yield {"a": rng.choice(["yes", "no", "not at all sure"], n), "b": rng.choice(["x", "yy"], n)}
    price = rng.choice([9.99, 10, 25, 35], n)
    yield {"net": price, "tax": (price / 5).round(2), "gross": (price * 1.2).round(2)}


@pytest.mark.parametrize("seed", range(12))
def test_a_clean_table_loses_no_row(save, seed):
    for columns in clean_tables(np.random.default_rng(seed)):
        frame = pd.DataFrame(columns)
        assert len(load_table(save(frame.to_csv(index=False)))) == len(frame), frame
        if all(dtype.kind in "if" for dtype in frame.dtypes):
            table = load_table(save(frame.to_csv(index=False, header=False)))
            assert len(table) == len(frame), frame


def test_truths_and_guesses_in_words_are_records(save):
    assert len(read_table(save("t,p\n" + "yes,Yes\nno,no\n" * 30))) == 60
    assert len(read_table(save("t,p\nhorse,horse\n" + "cat,cat\ndog,cat\n" * 30))) == 61


def test_a_gap_does_not_make_the_first_record_a_header(save):
    rows = ["Ann,NaN,13.4,2.79", *(f"{each},1" for each in LINES)]
    assert len(read_table(save("\n".join(["firm,2023,2022,2021", *rows])))) == len(rows)


def test_headings_may_share_a_cell_with_every_record(save):
    rows = ["Day,pieces,EUR,ok", "Date,,,ok", *(f"{n} Jan 2024,{n},1.5,ok" for n in range(1, 9))]
    assert len(read_table(save("\n".join(["a,b,c,d", *rows])))) == 8


def test_records_that_end_early_are_no_remarks(save):
    baskets = "a,b,c\nwhole milk,eggs,tea\nwhole milk\nrye bread,tea\nrye bread\ntea,eggs,jam\n"
    assert len(read_table(save(baskets))) == 5
    assert len(read_table(save("\n".join([HEADER, *LINES[:6], "Ann Lee,,", *LINES[6:]])))) == 18


def test_questions_above_answers_in_words_are_headings(save):
    answers = [f"{a},{b}" for a in ("Tea", "Water") for b in ("Never", "Daily")] * 5
    path = save("\n".join(["Q1,Q2", "What do you drink?,How often is that?", *answers]))
    assert len(load_table(path)) == 20
    assert len(load_table(path, ReadOptions(unit_rows=0))) == 21


@pytest.mark.parametrize(
    "names",
    [
        "firm,2021,2023,2022",
        "firm,900.5,850.25,612",
        "4000,3996.1,3992.3,3988.4",
        "y,1,5,10",
        "firm,1 Mo,6 Mo,2 Yr",
        "firm,1/22/20,1/23/20,1/24/20",
    ],
)
def test_names_may_be_numbers_in_any_order(save, names):
    rows = np.random.default_rng(0).uniform(1, 9, (20, 4)).round(2).tolist()
    body = [["Ann" if names.startswith("firm") else row[0], *row[1:]] for row in rows]
    frame = read_table(save("\n".join([names, *map(line, body)])))
    assert (",".join(frame), len(frame)) == (names, 20)


def test_years_may_name_columns_of_formatted_amounts_or_a_single_column(save):
    assert len(read_table(save('firm,2023,2022\nAnn,"$1,200",5%\nBob,$900,7%\n'))) == 2
    assert len(read_table(save("firm,2023\nAnn,5\nBob,7\nCy,6\n"))) == 3
    assert len(read_table(save("Di,2000\nAnn,1500\nBob,2700\nCy,1600\n"))) == 4


@pytest.mark.parametrize(
    "preamble",
    [
        "LOG2,site 4,model X,1234,v1.2,hourly",
        "LOG2,model X,4711",
        "Serial,4711,rev B\nLatitude,47.1,north\n",
        "# made by Ann, in Bern, today",
    ],
)
def test_a_preamble_is_no_header(save, preamble):
    assert list(read_table(save("\n".join([preamble, HEADER, *LINES])))) == HEADER.split(",")


@pytest.mark.parametrize(
    "preamble",
    [
        "lat,lon,height,zone\n52.5,13.4,38,GMT\n",
        "lat,lon\n52.5,13.4",
        "\n".join(f"# setting {n}: on, or off" for n in range(400)),
    ],
    ids=["a wide table", "a narrow table", "many comments"],
)
def test_a_preamble_may_be_long_or_a_table_of_its_own(save, preamble):
    frame = read_table(save("\n".join([preamble, HEADER, *LINES])))
    assert list(frame.itertuples(index=False, name=None)) == RECORDS


def test_the_totals_of_groups_may_all_stand_at_the_end(save):
    totals = [total(f"Total {group[0][0]}", group) for group in GROUPS]
    assert len(read_table(save("\n".join([HEADER, *LINES, *totals])))) == len(RECORDS)


def test_two_rows_of_names_are_joined_where_neither_tells_the_columns_apart(save):
    frame = read_table(save("Before,Before,After,After\nN,P,N,P\n" + "1,2,3,4\n5,6,7,9\n" * 3))
    assert list(frame) == ["Before N", "Before P", "After N", "After P"]


def test_a_rare_answer_in_the_first_record_is_no_question(save):
    rows = "Strongly agree,Strongly agree,Never ever\n" + "Agree,Agree,No\nUnsure,Unsure,Yes\n" * 15
    assert len(read_table(save(f"a,b,c\n{rows}"))) == 31


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(
    "lines",
    [
        ["Sales, 2024", "", HEADER, *LINES[:6], HEADER, *LINES[6:]],
        ["Q1,Q2", "What do you drink?,How often is that?", *["Tea,Never", "Milk,Daily"] * 9],
    ],
)
def test_rows_that_were_put_back_are_skipped_again(save, tmp_path, lines, name):
    (batch,) = read_batches(save("\n".join(lines)))
    added = batch.with_columns({"a long new name": np.arange(len(batch)) / 7})
    write_batches([added], tmp_path / name, titles=batch.titles)
    assert read_table(tmp_path / name)[batch.names].to_dict("list") == batch.typed().to_dict("list")


@pytest.mark.parametrize(("groups", "mean"), [(2, 900), (2, 0), (5, 0)])
def test_one_column_proves_subtotals_of_two_groups_or_of_gains_and_losses(save, groups, mean):
    values = np.random.default_rng(0).normal(mean, 300, (groups, 15)).round(2)
    rows = np.column_stack([values, values.sum(axis=1)]).ravel()
    text = "n,x\n" + "".join(f"{at},{value:.2f}\n" for at, value in enumerate(rows))
    assert read_table(save(text))["x"].tolist() == values.ravel().tolist()
