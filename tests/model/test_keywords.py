"""What an editor sees of `fit`."""

import inspect
from dataclasses import fields

import pytest

import truefit
from tests.samples import homes
from truefit.model import FitOptions
from truefit.tables import ReadOptions
from truefit.tables.keywords import ReadKeywords


def test_every_flag_is_a_named_keyword_with_the_same_default():
    named = inspect.signature(truefit.fit).parameters
    defaults = {each.name: each.default for each in fields(FitOptions)}
    assert {name: named[name].default for name in defaults} == defaults
    assert named.keys() - defaults.keys() == {"source", "target", "progress", "reading"}
    assert ReadKeywords.__optional_keys__ == {each.name for each in fields(ReadOptions)}


def test_a_misspelt_keyword_is_named():
    with pytest.raises(TypeError, match=r"^got an unexpected keyword argument 'modle'"):
        truefit.fit(homes(), "price", modle="linear")


def test_columns_may_be_given_by_position():
    frame = homes().assign(share=1.0)
    model = truefit.fit(frame, "price", model="linear", drop=1, weight=frame.shape[1])
    assert model.evaluation.weighted
    assert not {frame.columns[0], "share"} & set(model.preparation.kinds)
