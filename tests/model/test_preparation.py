import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truefit.model.features.columns import MOST_LEVELS
from truefit.model.features.preparation import Preparation
from truefit.model.features.roles import assign_roles

ROWS = 120
RNG = np.random.default_rng(0)
COUNT = np.arange(ROWS)


@pytest.mark.parametrize(
    ("name", "values", "role", "remark"),
    [
        ("instant", COUNT + 1, None, "identifiers"),
        ("ticket", RNG.permutation(COUNT) + 5001, None, "identifiers"),
        ("PassengerId", COUNT * 7, None, "identifiers"),
        ("IDpol", COUNT * 7, None, "identifiers"),
        ("idle", COUNT * 7, "number", ""),
        ("EmployeeNumber", COUNT * 3, None, "identifiers"),
        ("patient_id", COUNT // 3, None, "group="),
        ("customer", [f"C-{n}" for n in COUNT], None, "identifiers"),
        ("review", [f"it was {n} times as good" for n in COUNT], None, "free text"),
        ("comment", [f"{'good' if n % 3 else 'bad'} for {n}" for n in COUNT], "text", "as words"),
        ("same", np.ones(ROWS), None, "constant"),
        ("blank", np.full(ROWS, np.nan), None, "empty"),
        ("shop_id", COUNT % 4, "category", "codes"),
        ("Block", COUNT % 6, "category", "codes"),
        ("lot size", COUNT % 6, "number", ""),
        ("zipcode", 98000 + COUNT % 40, "category", "codes"),
        ("ticked", ["yes", None] * 60, "category", ""),
        ("country", [f"c{n % 40}" for n in COUNT], "category", ""),
        ("Jahr", 1880 + COUNT, "number", ""),
        ("week", COUNT, "number", ""),
        ("income", RNG.choice(10**6, ROWS, replace=False), "number", ""),
        ("amount_paid", RNG.choice(10**6, ROWS, replace=False), "number", ""),
        ("price index", RNG.choice(10**6, ROWS, replace=False), "number", ""),
        ("covid", RNG.choice(10**6, ROWS, replace=False), "number", ""),
        ("start", [f"{n % 24}:{n % 59:02}" for n in COUNT], "clock", "hours"),
        ("hourly", [f"{n % 24}:00" for n in COUNT], "category", ""),
        ("lap", [f"{'1:' * (n % 2)}{n % 60:02}:{n % 59:02}" for n in COUNT], None, "identifiers"),
        ("number of rooms", COUNT % 5, "number", ""),
        ("when", pd.date_range("2020", periods=ROWS), "date", "trend"),
    ],
)
def test_a_columns_role(name, values, role, remark):
    roles, notes = assign_roles(pd.DataFrame({name: values, "other": RNG.normal(size=ROWS)}), [])
    assert roles.get(name) == role
    assert len(notes) == bool(remark)
    assert not remark or (remark in notes[0] and name in notes[0])


def test_a_kept_or_lone_counter_is_a_number():
    frame = pd.DataFrame({"dose": COUNT, "other": RNG.normal(size=ROWS)})
    assert assign_roles(frame, ["dose"])[0]["dose"] == "number"
    assert assign_roles(frame[["dose"]], [])[0] == {"dose": "number"}


def test_gaps_levels_and_flags():
    known = pd.DataFrame({"x": [1, 2, 9, np.nan], "c": ["b", "b", "a", None], "z": [0.0, 1, 2, 3]})
    learnt = Preparation.learn(known, {"x": "number", "c": "category", "z": "number"})
    assert [f.name for f in learnt.features] == ["x", "x is missing", "c = a", "c is missing", "z"]
    new = pd.DataFrame({"x": [np.nan, 9, 10], "c": ["a", None, "new"], "z": [3, np.nan, 0]})
    assert learnt.encode(new)[:].tolist() == [[2, 1, 1, 0, 3], [9, 0, 0, 1, 1.5], [10, 0, 0, 0, 0]]
    assert learnt.flags(new).tolist() == [
        "",
        "missing: z",
        "outside training range: x; unseen category: c",
    ]


def test_rare_levels_share_one_feature():
    common = [f"c{n}" for n in range(MOST_LEVELS)]
    learnt = Preparation.learn(pd.DataFrame({"c": [*common * 2, "rare"]}), {"c": "category"})
    X = learnt.encode(pd.DataFrame({"c": ["rare", "new", "c0"]})).toarray()
    assert X.shape == (3, MOST_LEVELS)
    assert X[:, -1].tolist() == X.sum(axis=1).tolist() == [1, 1, 0]


def test_dates_give_a_trend_and_the_cycles_they_span():
    when = pd.Series(pd.date_range("2021-01-01", periods=4000, freq="5h"))
    learnt = Preparation.learn(when.to_frame("t"), {"t": "date"})
    X = pd.DataFrame(
        learnt.encode(when.to_frame("t"))[:], columns=[f.term for f in learnt.features]
    )
    np.testing.assert_allclose(X["(per day)"], np.arange(4000) * 5 / 24, atol=1e-9)
    np.testing.assert_array_equal(X["is on a weekend"], when.dt.day_of_week >= 5)
    hours = np.cos(2 * np.pi * when.dt.hour / 24)
    np.testing.assert_allclose(X["(time of day, cosine)"], hours, atol=1e-9)
    seasons = np.cos(2 * np.pi * when.dt.day_of_year / 365)
    np.testing.assert_allclose(X["(season, cosine)"], seasons, atol=0.03)
    assert len(Preparation.learn(when[:50].to_frame("t"), {"t": "date"}).features) == 1
    named = when.to_frame("t").assign(day=when.dt.day_name())
    features = Preparation.learn(named, {"t": "date", "day": "category"}).features
    assert "is on a weekend" not in [f.term for f in features]


ROW = st.tuples(st.none() | st.floats(-1e9, 1e9), st.sampled_from([None, "a", "b", "None", "类"]))


@given(st.lists(ROW, min_size=1, max_size=12), st.lists(ROW, min_size=1, max_size=12))
def test_a_stored_preparation_gives_each_row_the_same_features_in_any_batch(known, new):
    known, new = (
        pd.DataFrame(rows, columns=["x", "c"]).astype({"x": float, "c": "str"})
        for rows in (known, new)
    )
    learnt = Preparation.learn(known.astype({"c": "category"}), {"x": "number", "c": "category"})
    stored = Preparation.from_list(json.loads(json.dumps(learnt.to_list())))
    alone = np.vstack([stored.encode(new.iloc[[at]])[:] for at in range(len(new))])
    np.testing.assert_array_equal(learnt.encode(new)[:], alone)
    assert np.isfinite(alone).all()
    assert not learnt.flags(known).any()


@pytest.mark.parametrize(("rare_rows", "flag"), [(2, "rare or unseen category: part"), (300, "")])
def test_a_rare_value_is_flagged_unless_training_had_many_such_rows(rare_rows, flag):
    parts = [f"p{at}" for at in range(200)] * 3 + [f"r{at}" for at in range(rare_rows)]
    learnt = Preparation.learn(pd.DataFrame({"part": parts}), {"part": "category"})
    assert learnt.flags(pd.DataFrame({"part": ["p0", "r0", "new"]})).tolist() == ["", flag, flag]
