import numpy as np
import pandas as pd
import pytest

from truefit.tables import TableError, load_table, read_table
from truefit.tables.scanner import OVERRUN, powers_of_five, scan_rows


def scanned(cells):
    data = np.frombuffer("\n".join([*cells, "\0" * OVERRUN]).encode(), np.uint8)[:-OVERRUN]
    bits, slots, rest = np.empty((1, len(cells)), np.uint64), np.array([0]), np.empty(0, np.uint8)
    used = scan_rows(data, ord(","), slots, powers_of_five(), bits, (0, len(cells)), rest)
    return None if used < 0 else bits[0].view(float)


def test_floats_are_rounded_as_python_rounds_them():
    random = np.random.default_rng(0)
    values = random.normal(size=10_000) * 10.0 ** random.integers(-270, 270, 10_000)
    values = values[(abs(values) < 1e15) | (abs(values) >= 1e16)]  # these are written like codes
    cells = [form % value for form in ("%r", "%.18e", "%.5E") for value in values.tolist()]
    cells += [f"{v:.{n % 18}f}" for n, v in enumerate(random.normal(size=20_000))]
    for odd in map(int, random.integers(2**52, 2**53, 3000) * 2 + 1):  # ties, and their neighbours
        for whole, power in ((odd, 0), (odd * 4, 0), (odd * 5, -1), (odd * 125, -3)):
            for digits in map(str, (whole - 1, whole, whole + 1)):
                cells.append(f"{digits[0]}.{digits[1:]}e{len(digits) - 1 + power}")
    cells += ["0", "-0.0", "1.", ".5", "1e23", "0.99999999999999999", "0.00012345678901234567"]
    assert scanned(cells).tobytes() == np.array(list(map(float, cells))).tobytes()


@pytest.mark.parametrize(
    "cell",
    [
        *("-", ".", "e5", "1e", "1e+", "1.2.3", "1 ", "1:", "1é", "007", "nan", "1,2", "1e999"),
        *("1e-999", "9" * 16, "0." + "9" * 20, "1." + "0" * 40, "1e" + "0" * 9, "1\r2"),
    ],
)
def test_the_scanner_gives_up_on_anything_else(cell):
    assert scanned(["1.5", cell]) is None


@pytest.fixture
def shortcut(monkeypatch):
    def turn_on():
        monkeypatch.setattr("truefit.tables.shortcut.SMALLEST_BYTES", 0)
        monkeypatch.setattr("truefit.tables.shortcut._PIECE_BYTES", 500)

    return turn_on


ROWS = "Title\nx,label,n,last\n" + "".join(f'{n}.50,"a,{n % 3}",{n},b\n' for n in range(300))


@pytest.mark.parametrize(
    ("ending", "taken"),
    [
        ("", True),
        ("1,é,2,c", True),
        (',"say ""a""",,\r\n\r\n', True),
        (",,,\n1,a,2,b\n", True),
        ("NA,a,2,b\n", False),
        ("1,a,007,b\n", False),
        ("\n1,a,2,b\n", False),
        ("1,a\n", False),
        ('1,"two\nlines",2,b\n', False),
        ('1,"a" b,2,b\n', False),
        ('1, "a",2,b\n', False),
        ("Total,,5,\n", False),
    ],
)
def test_the_shortcut_gives_what_the_ordinary_reader_gives(save, shortcut, ending, taken):
    path = save(ROWS + ending)
    ordinary = load_table(path)
    shortcut()
    quick = load_table(path)
    assert bool(quick._origin.numbers) == taken
    pd.testing.assert_frame_equal(quick.typed(), ordinary.typed(), check_exact=True)
    assert quick.place(len(quick) - 1) == ordinary.place(len(ordinary) - 1)
    assert quick.typed({"x": "text"})["x"][1] == "1.50"
    assert quick.cells == ordinary.cells


def test_errors_and_frames_are_as_usual(save, shortcut):
    shortcut()
    table = load_table(save(ROWS))
    frame = table.typed()
    frame.loc[0, "x"] = 9
    assert (frame["x"][0], table.typed()["x"][0]) == (9, 0.5)
    with pytest.raises(TableError, match='row 303, column "x"'):
        read_table(save(ROWS + "oops,a,1,b\n"))
    assert read_table(save('x,y\n2.5,"1,234"\n'))["y"][0] == 1234
