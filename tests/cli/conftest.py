import json
from typing import NamedTuple

import pytest

from tests.samples import homes
from truefit.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds homes.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRUEFIT_DEBUG", raising=False)
    homes().to_csv("homes.csv", index=False)

    def command(line, *more):
        code = main([*line.split(), *more])
        out, err = capsys.readouterr()
        kept = [
            each for each in err.splitlines(True) if not each.startswith(("Compiling", "Fitting"))
        ]
        return Result(code, out, "".join(kept))

    return command
