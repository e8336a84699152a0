"""`truefit predict`, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa

from truefit.advice import with_flags
from truefit.cli import console
from truefit.cli.outputs import check_outputs
from truefit.model.fitted import Model
from truefit.model.loading import load, model_path
from truefit.phrases import counted, quoted
from truefit.tables import ReadOptions, Table, read_batches, write_batches


@dataclass
class _Tally:
    rows: int = 0
    flagged: int = 0


def run_predict(saved: Path, file: str, out: str, overwrite: bool, reading: ReadOptions) -> None:
    model = load(saved)
    if out != "-":
        check_outputs([Path(out)], [model_path(saved), file], overwrite)
    batches = read_batches(file, model.reader.options(reading))
    table = next(batches)
    tally = _Tally()
    watched = nullcontext(lambda *_: None) if out == "-" else console.progress("Rows predicted")
    with console.working(), watched as progress:
        done = _predicted(model, chain([table], batches), tally, progress)
        first = next(done)  # by now the decimal mark is known
        written = write_batches(
            chain([first], done),
            out,
            overwrite=overwrite,
            delimiter=table.delimiter,
            decimal=table.decimal,
            titles=table.titles,
        )
    for sentence in [table.summary, *table.notes]:
        console.remark(with_flags(sentence))
    prediction, *_, flag = first.column_names[len(table.names) :]
    if prediction != "prediction":
        console.remark(f'"prediction" was taken, so the new column is {quoted(prediction)}.')
    summary = f"Predicted {counted(tally.rows, 'row')}{'' if out == '-' else f' into {out}'}"
    if tally.flagged:
        summary += f"; {tally.flagged:,} unlike the training rows (see {quoted(flag)})"
    if written > tally.rows:
        summary += f"; copied {counted(written - tally.rows, 'other row')} without a prediction"
    console.remark(f"{summary}.")


def _predicted(
    model: Model, batches: Iterable[Table], tally: _Tally, progress: Callable[[int, None], object]
) -> Iterator[pa.Table]:
    for batch in batches:
        added = model.columns_for(batch)
        tally.rows += len(added)
        tally.flagged += int((added["flag"] != "").sum())
        yield batch.with_columns(added)
        progress(tally.rows, None)
