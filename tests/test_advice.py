"""Options as they are typed in each system's shell."""

import shlex
import sys

import pytest

from truefit.advice import Option, shell_word
from truefit.model import FitOptions
from truefit.model.command import describe_run
from truefit.tables import ReadOptions

# By Microsoft's rules for cmd.exe and for parsing a C program's arguments.
FOR_CMD = {
    r"C:\data\größe-1.csv": r"C:\data\größe-1.csv",
    "": '""',
    "sale price": '"sale price"',
    "R&D|a<b>(c)^": '"R&D|a<b>(c)^"',
    "owner's": '"owner\'s"',
    "a,b;c=d": '"a,b;c=d"',
    'size (") & more': '"size ("") & more"',
    "my data\\": r'"my data\\"',
    r"a\"b": r'"a\\""b"',
    "Humidity(%)": '"Humidity(%)"',
    "a%PATH%": '"a"^%"PATH%"',
}


@pytest.mark.parametrize(("text", "typed"), FOR_CMD.items())
def test_a_word_is_quoted_for_the_systems_shell(text, typed, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_word(text) == typed
    monkeypatch.setattr(sys, "platform", "linux")
    assert shlex.split(shell_word(text)) == [text]


def test_the_repeat_command_and_advice_have_no_single_quotes_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    reading = ReadOptions(missing=("-999",))
    command = describe_run(r"C:\My Data\a.csv", "sale price", FitOptions(drop=("R&D",)), reading)
    assert command == (
        r'truefit fit "C:\My Data\a.csv" --target "sale price" --drop "R&D" --missing=-999'
    )
    assert Option("time", "sold on").flag == '--time "sold on"'
