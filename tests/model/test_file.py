"""files/ holds models of each kind and version, with what they predicted when they were written."""

import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import truefit
from tests.model import examples
from tests.samples import homes
from truefit.model import ModelError, archive
from truefit.model.kinds import FAMILIES

FILES = Path(__file__).parent / "files"
VERSION_1 = ["linear", "ridge", "linear-svr", "svr", "linear-svc", "svc"]
KEPT = [FILES / name for name in VERSION_1] + [FILES / "2" / name for name in examples.EXAMPLES]


@pytest.mark.parametrize("name", examples.EXAMPLES)
def test_a_model_reloads_to_identical_predictions(name, tmp_path):
    model, new = examples.fit(name)
    model.save(tmp_path / "m")
    again = truefit.load(tmp_path / "m")
    pd.testing.assert_frame_equal(
        again.predict_table(new), model.predict_table(new), check_exact=True
    )
    np.testing.assert_array_equal(again.predict(new), model.predict_table(new)["prediction"])
    assert again.to_dict() == model.to_dict()
    again.save(tmp_path / "n")
    assert (tmp_path / "n").read_bytes() == (tmp_path / "m").read_bytes()
    assert ("support_vectors" in np.load(tmp_path / "m")) == (model.kind == "svm")


@pytest.mark.parametrize("stem", KEPT, ids=lambda stem: str(stem.relative_to(FILES)))
def test_kept_files_still_predict_what_they_did(stem):
    saved = pd.read_csv(f"{stem}.csv", keep_default_na=False)
    made = truefit.load(f"{stem}.truefit").predict_table(saved)
    rtol = 1e-4 if "interactions" in stem.name else 1e-9  # which sum in float32
    pd.testing.assert_frame_equal(made, saved[made.columns], rtol=rtol)


def test_every_kind_has_a_kept_file():
    assert {truefit.load(path).kind for path in FILES.glob("2/*.truefit")} == set(FAMILIES)


def test_a_version_2_file_keeps_its_notation_and_its_dependences():
    """crop = water + 5 sin(time of day at +02:00) + 20 on sand, and farm Ash is on clay."""
    model = truefit.load(FILES / "version-2.truefit")
    row = {"farm": "Ash", "soil": "clay", "water": "10 mm", "sown": "2024-03-05T06:00:00+02:00"}
    rows = [row, row | {"soil": "sand"}]
    made = model.predict_table(rows)
    assert made["prediction"][0] == pytest.approx(10 + 5 * np.sin(2 * np.pi * 6 / 24), abs=0.2)
    assert made["flag"].str.contains("unseen combination").tolist() == [False, True]
    with pytest.raises(ValueError, match='"mm"'):
        model.predict(row | {"water": "10 in"})


def test_predict_takes_rows_in_any_form():
    model, row = truefit.load(FILES / "linear.truefit"), {"Town": "birch", "age": "10", "area": 70}
    (expected,) = model.predict(pd.DataFrame([row]))
    assert expected == pytest.approx(50 + 140 - 5 + 30, abs=6)
    assert model.predict(row) == model.predict([row]) == expected
    assert model.predict({name: [value] for name, value in row.items()}) == expected
    assert model.predict_table(pd.DataFrame([row], index=["x"])).index.tolist() == ["x"]


def test_an_earlier_model_is_replaced_only_if_asked(tmp_path):
    model, path = truefit.load(FILES / "ridge.truefit"), tmp_path / "m"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="already exists"):
        model.save(path)
    assert path.read_text() == "earlier"
    model.save(path, overwrite=True)
    assert truefit.load(path).kind == "ridge"


def changed(path, header=None, compression=zipfile.ZIP_STORED, **arrays):
    with zipfile.ZipFile(FILES / "svc.truefit") as source:
        members = {name: source.read(name) for name in source.namelist()}
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | (header or {}))
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array)
        members[f"{name}.npy"] = buffer.getvalue()
    with zipfile.ZipFile(path, "w", compression) as target:
        for name, data in members.items():
            target.writestr(name, data)
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": {"version": 3}}, "version 3 model, from a newer truefit"),
        ({"header": {"format": "other"}}, "not a truefit model"),
        ({"header": {"labels": ["a", "b"]}}, "damaged"),
        ({"header": {"preparation": [{"role": "number"}]}}, "damaged"),
        ({"header": {"evaluation": None}}, "damaged"),
        ({"header": {"missing": 3}}, "its missing has an impossible"),
        ({"header": {"labels": [[1], [2], [3]]}}, "its labels has an impossible"),
        ({"header": {"machine": {"kind": "tree", "settings": {}}}}, "no model called .tree."),
        ({"header": {"machine": {"kind": "ridge", "settings": {}}}}, "labels do not suit"),
        ({"dependences": np.eye(3), "dependence_scaling": np.eye(2)}, "dependences has the shape"),
        ({"dual_coef": np.zeros((2, 1))}, "dual_coef has the shape"),
        ({"scales": np.array([1, np.nan])}, "not finite"),
        ({"scales": np.array([{}, {}])}, "not of plain numbers"),
        ({"scales": np.zeros(10**6), "compression": zipfile.ZIP_DEFLATED}, "too large"),
    ],
)
def test_an_altered_file_is_refused(tmp_path, change, message):
    assert truefit.load(changed(tmp_path / "whole")).kind == "svm"
    with pytest.raises(ModelError, match=message):
        truefit.load(changed(tmp_path / "m", **change))


def test_foreign_absent_and_oversized_files_are_refused(tmp_path, monkeypatch):
    np.savez(other := io.BytesIO(), x=[1])
    for data in (b"", b"a,b\n1,2\n", pickle.dumps({}), other.getvalue()):
        (tmp_path / "m").write_bytes(data)
        with pytest.raises(ModelError, match="not a truefit model"):
            truefit.load(tmp_path / "m")
    with pytest.raises(ModelError, match="there is no model file"):
        truefit.load(tmp_path)
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    with pytest.raises(ModelError, match="at most 1,000"):
        truefit.load(FILES / "svc.truefit")


def test_a_cut_or_a_flipped_bit_never_changes_a_prediction_silently(tmp_path):
    whole, path, rows = (FILES / "svr.truefit").read_bytes(), tmp_path / "m", homes(5)
    expected = truefit.load(FILES / "svr.truefit").predict(rows)
    for at in range(4, len(whole), 397):
        path.write_bytes(whole[:at])
        with pytest.raises(ModelError, match="cut short"):
            truefit.load(path)
    for at in [*range(0, len(whole), 97), *range(len(whole) - 150, len(whole))]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        try:
            model = truefit.load(path)
        except ModelError:
            continue
        np.testing.assert_array_equal(model.predict(rows), expected)


def test_the_table_model_predicts_without_the_wait_for_scikit_learn():
    script = (
        "import sys; from truefit.cli.app import main;"
        "sys.exit(main(['predict', *sys.argv[1:]]) or 'sklearn' in sys.modules)"
    )
    files = [FILES / "2" / f"interactions.{ending}" for ending in ("truefit", "csv")]
    ran = subprocess.run([sys.executable, "-c", script, *files], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
