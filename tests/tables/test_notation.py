"""What one table teaches about a column is held for the next, and every refusal has a way out."""

import json
from datetime import date

import pandas as pd
import pytest

from truefit.advice import Option
from truefit.tables import ReadOptions, TableError, kind_of, load_table, read_batches, read_table


def lines(cells):
    return "n,x\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(cells))


@pytest.fixture
def later(save):
    """Read the cells of a second file as those of a first."""

    def read(first, second, **options):
        trained = load_table(save(lines(first), "first.csv"))
        kinds = {"x": kind_of(trained.typed()["x"])}
        table = load_table(save(lines(second), "second.csv"), ReadOptions(**options))
        table.expect(json.loads(json.dumps(trained.notation)))
        return table.typed(kinds)["x"].tolist()

    return read


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["0.2", "0.9"], ["45%"], [0.45]),
        (["20%", "90%"], ["0.45"], [0.45]),
        (["20", "90"], ["$45"], [45]),
        (["20", "90"], ["45 p"], [45]),
        (["20 bhp", "90 bhp"], ["45"], [45]),
        (["20", "90"], ["<4"], [2]),
        (["0", "1"], ["FALSE", "true"], [0, 1]),
        (["1.234,5", "2,5"], ["1.234"], [1234]),
        (["13/01/45", "14/01/99"], ["01/02/50"], [pd.Timestamp("1950-02-01")]),
        (["13/01/1931", "14/01/1999"], ["01/02/35"], [pd.Timestamp("1935-02-01")]),
    ],
)
def test_a_value_spelt_another_way_is_the_same_value(later, first, second, expected):
    assert later(first, second) == expected


@pytest.mark.parametrize("noon", ["12:00", "12:00-08:00", "20:00Z", "15:00 EST", "13:00 PDT"])
def test_the_time_of_day_is_that_of_the_first_tables_clock(later, noon):
    assert later(["2024-01-01 07:00-08:00"], [f"2024-01-06 {noon}"])[0].hour == 12


def test_summer_time_is_local_and_other_zones_are_converted(save):
    cells = ["2024-01-01 12:00+00:00"] * 2 + ["2024-07-01 12:00+01:00", "2024-01-02 07:00-05:00"]
    cells[1] = cells[1].replace("01-01", "01-03")
    path = save(lines(cells))
    assert read_table(path)["x"].dt.hour.tolist() == [12] * 4
    assert read_table(path, utc=True)["x"].dt.hour.tolist() == [12, 12, 11, 12]


def stamps(place, start="2023-01-05", form="%Y-%m-%d %H:%M%z", count=80):
    """Instants 109 hours apart, and the cells that a place would write for them."""
    instants = pd.date_range(start, periods=count, freq="109h", tz="UTC")
    return instants, list(instants.tz_convert(place).strftime(form))


def on_the_wall(instants, place):
    return list(instants.tz_convert(place).tz_localize(None))


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M%z", "%Y-%m-%d %H:%M %Z"])
@pytest.mark.parametrize(
    "place", ["Europe/Dublin", "Europe/Paris", "America/Chicago", "Australia/Sydney", "Asia/Tokyo"]
)
def test_later_times_from_anywhere_follow_the_first_places_summer_time(later, place, form):
    _, first = stamps(place, form=form)
    for source in ("UTC", "America/New_York", "Europe/Lisbon", "Africa/Lagos"):
        instants, cells = stamps(source, "2024-01-05")
        assert later(first, cells) == on_the_wall(instants, place)


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M%z", "%Y-%m-%d %H:%M %Z"])
@pytest.mark.parametrize(
    "place",
    ["Europe/London", "America/Chicago", "America/Phoenix", "Africa/Lagos", "Asia/Shanghai"],
)
def test_a_place_keeps_its_times_after_a_first_table_of_winter_alone(later, place, form):
    instants, cells = stamps(place, form=form)
    assert later(cells[:9], cells) == on_the_wall(instants, place)


def test_a_zone_an_hour_away_is_not_taken_for_summer_time(save):
    instants, east = stamps("America/New_York")
    cells = east + stamps("America/Chicago")[1][::2]
    expected = on_the_wall(instants.append(instants[::2]), "America/New_York")
    assert read_table(save(lines(cells)))["x"].tolist() == expected


def test_a_frames_own_zone_is_its_clock():
    instants, _ = stamps("UTC")
    first = load_table(pd.DataFrame({"x": instants.tz_convert("America/Havana")}))
    second = load_table(pd.DataFrame({"x": instants}))
    expected = first.typed()["x"].tolist()
    second.expect(first.notation)
    assert second.typed()["x"].tolist() == expected == on_the_wall(instants, "America/Havana")


@pytest.mark.parametrize("name", ["CST", "IST", "WAT"])
def test_a_name_with_no_sure_offset_is_refused_only_beside_another_zone(later, name):
    named, other = f"2024-01-06 12:00 {name}", "2024-01-06 12:00Z"
    assert later([named], [named, "2024-01-06 12:00"]) == [pd.Timestamp("2024-01-06 12:00")] * 2
    for first, second in ([[named], [other]], [[other], [named]], [[named, other], [named]]):
        with pytest.raises(TableError, match=f"zone {name}"):
            later(first, second)


def test_other_columns_outweigh_a_columns_own_past_only_if_they_have_changed(save):
    for z, expected in ((".", 12.5), (",", 12500)):
        table = load_table(save("x;z\n12,500;0.25\n"))
        table.expect({"conventions": {"x": ",", "z": z}})
        assert table.typed()["x"][0] == expected


def test_a_version_1_notation_reads_as_it_did(save):
    table = load_table(save("a,b,c\n2024-01-06 12:00-08:00,13/01/50,45%\n"))
    table.expect({"units": {}, "conventions": {}})
    expected = [pd.Timestamp("2024-01-06 20:00"), pd.Timestamp("2050-01-13"), 0.45]
    assert table.typed().iloc[0].tolist() == expected


@pytest.mark.parametrize(
    ("first", "second", "named", "expected"),
    [
        ("45", "50%", "percent", 50),
        ("0.4", "0.5%", "percent", 0.5),
        ("0.4%", "0.5", "percent", 0.005),
        ("45%", "50", "percent", 0.5),
        ("4 kg", "5 kilo", "kilo", 5),
    ],
)
def test_a_changed_unit_is_refused_until_it_is_vouched_for(later, first, second, named, expected):
    with pytest.raises(TableError, match=named) as refusal:
        later([first], [second])
    assert refusal.value.args[0].options == [Option("same_unit", "x")]
    assert later([first], [second], same_unit="x") == [expected]


def test_the_files_of_a_folder_share_a_notation(save, tmp_path):
    save(lines(["12", "15"]), "a.csv")
    save(lines(["12%", "15%"]), "b.csv")
    with pytest.raises(TableError, match=r"b\.csv"):
        read_table(tmp_path)
    with pytest.raises(TableError, match=r"b\.csv"):
        [batch.typed() for batch in read_batches(tmp_path)]


NOW = date.today().year


@pytest.mark.parametrize(
    "years",
    [range(NOW - 90, NOW - 17), range(NOW - 117, NOW - 70), range(NOW - 40, NOW + 9), [NOW + 3]],
)
def test_two_digit_years_run_on_without_a_break(save, years):
    frame = read_table(save(lines(f"13/01/{year % 100:02}" for year in years)))
    assert frame["x"].dt.year.tolist() == list(years)


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("Date of birth", range(NOW - 97, NOW - 83)),
        ("DOB", [NOW - 98]),
        ("maturity", range(NOW + 3, NOW + 31)),
        ("expiry", range(NOW + 3, NOW + 17)),
    ],
)
def test_only_a_name_settles_years_that_could_all_be_past_or_future(save, name, years):
    text = lines(f"13/01/{year % 100:02}" for year in years)
    assert read_table(save(text.replace("x", name)))[name].dt.year.tolist() == list(years)
    if len(years) == 14:
        with pytest.raises(TableError, match="first_year"):
            read_table(save(text))


def test_seasons_are_no_months(save):
    seasons = ["2008/09", "2009/10", "2010/11"]
    assert read_table(save(lines(seasons)))["x"].tolist() == seasons
    assert read_table(save(lines(["2008/09", "2008/10"])))["x"].dt.month.tolist() == [9, 10]


def test_a_missing_code_for_one_column_spares_the_others(save):
    path = save("a=b,score\n99,99\n1,2\n99.0,3\n")
    for missing in ("A=B=99", {"a=b": 99}):
        assert read_table(path, missing=missing).count().tolist() == [1, 3]
    table = load_table(path, ReadOptions(missing=("scor=99",)))
    assert "names no column" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (lines([*range(30), "ND", "-bad value-"]), "x"),
        (lines([*range(200), *"abcdefghijk"]), "x"),
        (lines(["2024-02-28", "2024-02-29", "2024-02-30"]), "x"),
        (lines(["1 kg", "2 kg", "3 g"]), "x"),
        (lines(["1,234"]), "x"),
        (lines(["01/02/2024"]), "x"),
        (lines(f"13/01/{year:02}" for year in range(100)), "x"),
        ("5,y,3,4\n" + "1,2,7,9\n8,1,2,3\n" * 5, "y"),
        ("n,x\n1,kg\n" + "1,2\n3,5\n" * 9, "x"),
        (lines([f"{n}.5 {unit}" for n in range(30) for unit in ("kg", "Kg")]), "x"),
        (lines(range(9)) + "1,2,3\n", "x"),
        ("n x\n" + "1 2\n3 5\n" * 9 + "4\n", "x"),
    ],
)
def test_each_option_that_a_refusal_names_reads_the_file(save, text, column):
    def read(options):
        given = {option.name: option.value for option in options}
        table = load_table(save(text), ReadOptions(**given))
        return table.typed([table.find(column)])

    with pytest.raises(TableError) as refusal:
        read([])
    advice = refusal.value.args[0]
    assert advice.options
    together = " and " in advice.parts
    for options in [advice.options] if together else [[each] for each in advice.options]:
        assert len(read(options))
