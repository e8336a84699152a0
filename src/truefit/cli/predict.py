"""`truefit predict`, a batch at a time."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from truefit.cli import console
from truefit.cli.outputs import check_outputs
from truefit.model.fitted import load, model_path
from truefit.phrases import counted, quoted
from truefit.tables import ReadOptions, read_batches, write_batches


def run_predict(saved: Path, file: str, out: str, overwrite: bool, reading: ReadOptions) -> None:
    model = load(saved)
    if out != "-":
        check_outputs([Path(out)], [model_path(saved), file], overwrite)
    batches = read_batches(file, model.read_options(reading))
    table, rows, flagged, names = next(batches), 0, 0, list[str]()

    def predicted(progress: Any) -> Iterator[Any]:
        nonlocal rows, flagged, names
        for batch in chain([table], batches):
            added = model.columns_for(batch)
            rows, flagged = rows + len(added), flagged + int((added["flag"] != "").sum())
            whole = batch.with_columns(added)
            names = whole.column_names[len(batch.names) :]
            yield whole
            progress(rows, None)

    watched = nullcontext(lambda *_: None) if out == "-" else console.progress("Rows predicted")
    with console.working(), watched as progress:
        done = predicted(progress)
        first = next(done)  # by now the decimal mark is known
        marks = {"delimiter": table.delimiter, "decimal": table.decimal}
        write_batches(chain([first], done), out, overwrite=overwrite, **marks)
    for sentence in [table.summary, *table.notes]:
        console.remark(sentence)
    if names[0] != "prediction":
        console.remark(f'"prediction" was taken, so the new column is {quoted(names[0])}.')
    where = "" if out == "-" else f" into {out}"
    doubt = f"; {flagged:,} unlike the training rows (see {quoted(names[-1])})" if flagged else ""
    console.remark(f"Predicted {counted(rows, 'row')}{where}{doubt}.")
