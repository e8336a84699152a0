"""The commands' arguments and exit codes. Nothing heavy loads until a command runs."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Group, Parameter, UnusedCliTokensError

from truefit import __version__
from truefit.advice import with_flags
from truefit.data.detection import ClusterError
from truefit.model.options import FitOptions, ScoreOptions
from truefit.phrases import listed
from truefit.tables import ReadOptions

FAILED = 1
MISUSED = 2
SIGNALLED = 128  # plus the signal's number, as a shell reports it
INTERRUPTED = 130
PIPE_CLOSED = 141

Source = Annotated[str, Parameter(allow_leading_hyphen=True)]
Switch = Annotated[bool, Parameter(negative=())]
_READING = Parameter(name="*", group=Group("Reading (each overrides a guess)", sort_key=2))
_OPTIONS = Parameter(name="*", group=Group("Options", sort_key=1))

app = App(
    name="truefit",
    help="From a saved table to a model, a score that can be believed, and a report.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=(), json_list=False, show_default=False),
    group_parameters=Group("Parameters", sort_key=0),
    group_arguments=Group("Arguments", sort_key=-1),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)


@app.command(sort_key=1)
def fit(
    file: Source,
    /,
    *,
    target: str,
    out: Path | None = None,
    predictions: Path | None = None,
    json: Switch = False,
    overwrite: Switch = False,
    options: Annotated[FitOptions | None, _OPTIONS] = None,
    reading: Annotated[ReadOptions | None, _READING] = None,
) -> None:
    """Fit a model that predicts one column from the others, and score it.

    Parameters
    ----------
    file
        A CSV or other text table, a workbook, Parquet, ARFF, LIBSVM, Stata, SAS, SPSS, or a zip
        of one table; a folder or glob of CSV or Parquet files; or - for standard input.
    target
        The column to predict: its name, its position from 1, first or last.
    out
        A folder for model.truefit and report.html.
    predictions
        A .csv, .tsv, .xlsx or .parquet file for the rows, each with the prediction that it got
        while it was held out.
    json
        Print one JSON object in place of the text.
    overwrite
        Replace an earlier model, report or file of predictions.
    """
    from truefit.cli.fit import Outputs, run_fit

    outputs = Outputs(out, predictions, json, overwrite)
    run_fit(file, target, outputs, options or FitOptions(), reading or ReadOptions())


@app.command(sort_key=2)
def predict(
    model: Path,
    file: Source,
    /,
    *,
    out: Source = "-",
    overwrite: Switch = False,
    reading: Annotated[ReadOptions | None, _READING] = None,
) -> None:
    """Add a model's predictions to the rows of a table.

    Parameters
    ----------
    model
        A model file, or the folder that holds it.
    file
        The new rows, with the columns that the model uses; - is standard input.
    out
        A .csv, .tsv, .xlsx or .parquet file; by default, CSV on standard output.
    overwrite
        Replace an earlier output file.
    """
    from truefit.cli.predict import run_predict

    run_predict(model, file, out, overwrite, reading or ReadOptions())


@app.command(sort_key=3)
def score(
    file: Source,
    /,
    *,
    truth: str,
    predicted: str = "prediction",
    probability: str | None = None,
    json: Switch = False,
    options: Annotated[ScoreOptions | None, _OPTIONS] = None,
    reading: Annotated[ReadOptions | None, _READING] = None,
) -> None:
    """Judge anyone's predictions against the truth.

    Parameters
    ----------
    file
        A table with both columns; - is standard input.
    truth
        The column of true values.
    predicted
        The column of predictions; by default, prediction.
    probability
        For two classes, a column with the chance of the positive one. The columns that predict
        writes are found without this.
    json
        Print one JSON object in place of the text.
    """
    from truefit.cli.score import run_score

    options = options or ScoreOptions()
    run_score(file, truth, predicted, probability, json, options, reading or ReadOptions())


@app.command(sort_key=4)
def demo(*, out: Path | None = None, overwrite: Switch = False) -> None:
    """Fit a classification and a regression on bundled data.

    Parameters
    ----------
    out
        A folder for the tables, models and reports; by default, a new temporary one.
    overwrite
        Replace what an earlier demo left there.
    """
    from truefit.cli.head_start import head_start

    with head_start():
        from truefit.cli.demo import run_demo

        run_demo(out, overwrite)


@app.command(name="compile", sort_key=5)
def compile_ahead() -> None:
    """Compile everything now, so that no later fit or prediction has to."""
    from truefit.cli.compile import run_compile

    run_compile()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code. TRUEFIT_DEBUG=1 lets a traceback through."""
    from truefit.cli.console import complain, tolerate_any_text

    tolerate_any_text()
    if arguments is None:  # the process is ours
        _spare_the_collector()
        _unwind_on_signals()
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it at exit
        return PIPE_CLOSED
    except UnusedCliTokensError as error:
        complain(
            f"{listed(error.unused_tokens or [])} is one argument too many; put quotes around a "
            "name with spaces or a glob, and repeat a flag for each of its values."
        )
        return MISUSED
    except CycloptsError as error:
        complain(" ".join(str(error).split()))
        return MISUSED
    except KeyboardInterrupt:
        complain("interrupted.")
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("TRUEFIT_DEBUG"):
            raise
        complain(_sentence(error))
        return FAILED
    return 0


def _spare_the_collector() -> None:
    """Searching the libraries for garbage, as they load and at exit, takes a quarter of a run."""
    gc.disable()  # until `console.working`, by when they have loaded
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)


def _unwind_on_signals() -> None:
    """By default these end the process on the spot, and would leave half-written files behind."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores it
            signal.signal(number, lambda received, _: sys.exit(SIGNALLED + received))


def _sentence(error: Exception) -> str:
    text = " ".join(with_flags(error).splitlines()).rstrip()
    if isinstance(error, MemoryError):
        return (
            "there is not enough memory for this table; use fewer rows or columns, or fit a "
            'linear model in parts: pip install "truefit[dask]", and pass --scheduler local.'
        )
    if isinstance(error, ValueError | OSError | ImportError | ClusterError):
        return text if text.endswith((".", "?")) else f"{text}."
    return (
        f"this is a fault in truefit ({type(error).__name__}: {text}); "
        "set TRUEFIT_DEBUG=1 to see where."
    )
