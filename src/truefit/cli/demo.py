"""`truefit demo`: the linear models, which compile soonest, on scikit-learn's bundled tables."""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn import datasets

from truefit.advice import shell_word
from truefit.cli import console
from truefit.cli.fit import REPORT_NAME, for_command_line, results
from truefit.cli.outputs import check_outputs, write_together
from truefit.model.fitted import FILE_NAME
from truefit.model.fitting import fit
from truefit.report.terminal import describe_fit, lines


def _diabetes() -> pd.DataFrame:
    frame = datasets.load_diabetes(as_frame=True, scaled=False).frame
    names = ["age", "sex", "body mass index", "blood pressure", "cholesterol", "LDL", "HDL"]
    names += ["cholesterol / HDL", "log triglycerides", "blood sugar", "progression"]
    return frame.set_axis(names, axis=1)


def _tumours() -> pd.DataFrame:
    bundle = datasets.load_breast_cancer(as_frame=True)
    return bundle.data.assign(diagnosis=bundle.target_names[bundle.target])


_EXAMPLES = {
    "tumours": (_tumours, "Classification: is a breast tumour benign or malignant?"),
    "diabetes": (_diabetes, "Regression: how far does diabetes progress in a year?"),
}


def run_demo(out: Path | None, overwrite: bool) -> None:
    folder = out.expanduser() if out else Path(tempfile.mkdtemp(prefix="truefit-demo-"))
    files = [f"{name}{end}" for name in _EXAMPLES for end in (".csv", f"/{FILE_NAME}")]
    reports = [folder / name / REPORT_NAME for name in _EXAMPLES]
    check_outputs([*(folder / file for file in files), *reports], [], overwrite)
    with console.working():
        for name, (load, question) in _EXAMPLES.items():
            print(f"{question}\n{'=' * len(question)}", flush=True)
            frame = load()
            table = folder / f"{name}.csv"
            write_together({table: frame.to_csv(index=False).encode()}, overwrite)
            model = fit(table, frame.columns[-1], model="linear")
            write_together(results(model, folder / name), overwrite)
            print(f"$ {lines([model.command], None)} --out {shell_word(str(folder / name))}\n")
            text = describe_fit(for_command_line(model), console.width(), brief=True)
            print(text, end="\n\n", flush=True)
    print(lines(["Open the reports in a browser:", *(f"  {report}" for report in reports)], None))
    print("For a table of your own: truefit fit FILE --target COLUMN --out DIR")
