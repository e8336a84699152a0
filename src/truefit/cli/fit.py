"""`truefit fit`."""

import io
from pathlib import Path

from truefit.cli import console
from truefit.cli.outputs import check_outputs, write_together
from truefit.model.dataset import gather
from truefit.model.fitted import FILE_NAME, Model
from truefit.model.fitting import fit_dataset
from truefit.model.options import FitOptions
from truefit.report import render_page
from truefit.report.terminal import describe_fit, lines
from truefit.tables import ReadOptions

REPORT_NAME = "report.html"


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
    with console.working():
        data = gather(file, target, options, reading)
        if not as_json:  # a wrong guess shows before the wait
            print(lines([*data.reading, *data.notes], width), flush=True)
        with console.progress("Fitting") as progress:
            model = fit_dataset(data, options, reading, progress)
        if out is not None:
            write_together(results(model, out), overwrite)
    if as_json:
        console.print_json(model.to_dict())
        return
    if later := model.notes[len(data.notes) :]:
        print(lines(later, width))
    ending = "Nothing was saved; --out DIR writes the model and a report."
    if out is not None:
        ending = f"Wrote {out / FILE_NAME} and {out / REPORT_NAME}"
    print(f"\n{describe_fit(model, width)}\n\n{lines([ending], None)}")


def results(model: Model, folder: Path) -> dict[Path, bytes]:
    saved = io.BytesIO()
    model.write(saved)
    return {folder / FILE_NAME: saved.getvalue(), folder / REPORT_NAME: render_page(model)}
