"""python -m benchmarks [SUITE ...] [--data FOLDER] [--full] [--memory] [--only TEXT]

A suite is a module in benchmarks/suites with `cases(options)`, or with `show(options)` where it
is not a race. Those that set `SLOW = True` run only when named.
"""

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

from benchmarks import suites
from benchmarks.race import report

names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suite", nargs="*", help=", ".join(names))
parser.add_argument("--data", type=Path, help="the folder of real data sets")
parser.add_argument("--full", action="store_true", help="add the cases that take peers minutes")
parser.add_argument("--memory", action=argparse.BooleanOptionalAction, default=True)
parser.add_argument("--only", default="", help="run the cases whose name holds this text")
options = parser.parse_args()

for name in options.suite or names:
    if name not in names:
        parser.error(f"no suite is called {name}; there are {', '.join(names)}")
    suite = import_module(f"benchmarks.suites.{name}")
    if not options.suite and getattr(suite, "SLOW", False):
        continue
    print(f"\n# {name}")
    if hasattr(suite, "show"):
        suite.show(options)
    else:
        report(suite.cases(options), options.memory, options.only)
