"""`truefit fit`."""

import io
from collections.abc import Callable
from pathlib import Path

from truefit.cli import console
from truefit.cli.outputs import check_outputs, write_together
from truefit.model.dataset import gather
from truefit.model.files.placement import needs_dask
from truefit.model.fitted import FILE_NAME, Model
from truefit.model.fitting import fit_dataset
from truefit.model.options import FitOptions
from truefit.report import render_page
from truefit.report.terminal import describe_fit, lines
from truefit.tables import ReadOptions

REPORT_NAME = "report.html"

Announce = Callable[[list[str]], None]


def run_fit(
    file: str,
    target: str,
    out: Path | None,
    as_json: bool,
    overwrite: bool,
    options: FitOptions,
    reading: ReadOptions,
) -> None:
    if out is not None:
        inputs = filter(None, [file, options.test])
        check_outputs([out / FILE_NAME, out / REPORT_NAME], inputs, overwrite)
    width = console.width()

    def announce(sentences: list[str]) -> None:
        if not as_json:
            print(lines(sentences, width), flush=True)

    with console.working():
        fit = _fit_on_dask if needs_dask(file, options) else _fit_in_memory
        model, said = fit(file, target, options, reading, announce)
        if out is not None:
            write_together(results(model, out), overwrite)
    if as_json:
        console.print_json(model.to_dict())
        return
    if later := model.notes[said:]:
        print(lines(later, width))
    ending = "Nothing was saved; --out DIR writes the model and a report."
    if out is not None:
        ending = f"Wrote {out / FILE_NAME} and {out / REPORT_NAME}"
    print(f"\n{describe_fit(model, width)}\n\n{lines([ending], None)}")


def _fit_in_memory(
    file: str, target: str, options: FitOptions, reading: ReadOptions, announce: Announce
) -> tuple[Model, int]:
    """The model, and how many of its notes have been announced."""
    data = gather(file, target, options, reading)
    announce([*data.reading, *data.notes])  # a wrong guess shows before the wait
    with console.progress("Fitting") as progress:
        return fit_dataset(data, options, reading, progress), len(data.notes)


def _fit_on_dask(
    file: str, target: str, options: FitOptions, reading: ReadOptions, announce: Announce
) -> tuple[Model, int]:
    from truefit.model.files.fitting import fit_files

    with console.progress("Fitting on Dask") as progress:
        model = fit_files(file, target, options, reading, progress, scheduler="local")
    announce(model.reading)
    return model, 0


def results(model: Model, folder: Path) -> dict[Path, bytes]:
    saved = io.BytesIO()
    model.write(saved)
    return {folder / FILE_NAME: saved.getvalue(), folder / REPORT_NAME: render_page(model)}
