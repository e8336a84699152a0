"""Set up .venv if needed, then run the demo, the tests, the linters or the benchmarks in it.

python dev.py demo | test | lint | conformance | bench | lowest  [arguments passed on]

Two commands have an environment of their own. `lowest` runs the tests with each dependency at its
lower bound, and `conformance` those of the scikit-learn release that truefit follows.
"""

import hashlib
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROJECT = (ROOT / "pyproject.toml").read_text(encoding="utf-8")

TESTS = [["pytest", "-n", "auto", "--dist", "worksteal"]]
COMMANDS = {
    "demo": [["truefit", "demo"]],
    "test": TESTS,
    "lowest": TESTS,
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "conformance": [["python", "-m", "tests.conformance", "-n", "auto"]],
    "bench": [["python", "-m", "benchmarks"]],
}


def lower_bounds() -> list[str]:
    """Each requirement, with those of the extras, pinned to the oldest release that it allows."""
    project = tomllib.loads(PROJECT)["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    return [requirement.replace(">=", "==") for group in groups for requirement in group]


CHECKS = ["-e", ".[dask]", "--group", "dev"]
NEEDS = {
    "demo": ["-e", "."],
    "test": CHECKS,
    "lowest": [*CHECKS, *lower_bounds(), "--only-binary", ":all:"],
    "lint": CHECKS,
    "conformance": [*CHECKS, "scikit-learn==1.9.*"],
    "bench": [*CHECKS, "--group", "peers"],
}


def run(folder: Path, program: str, *arguments: str) -> None:
    path = folder / ("Scripts" if os.name == "nt" else "bin") / program
    if status := subprocess.run([path, *arguments], cwd=ROOT, check=False).returncode:
        sys.exit(status)


def install(folder: Path, needs: list[str]) -> None:
    recipe = PROJECT + " ".join(needs)
    done = folder / f"installed-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if done.exists():
        return
    print(f"Installing into {folder.name} ...", file=sys.stderr)
    if not folder.exists():
        venv.create(folder, with_pip=True)
    pip = ["python", "-m", "pip", "install", "--quiet"]
    run(folder, *pip, "pip>=25.1")  # the first with --group
    run(folder, *pip, *needs)
    done.touch()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    name, *arguments = sys.argv[1:]
    folder = ROOT / (f".venv-{name}" if name in ("lowest", "conformance") else ".venv")
    install(folder, NEEDS[name])
    for command in COMMANDS[name]:
        run(folder, *command, *arguments)
