"""Read a model file, and check it before compiled code trusts its sizes."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from truefit.evaluation import Evaluation
from truefit.model.archive import (
    damaged,
    read_archive,
    require_declared_types,
    require_shapes,
)
from truefit.model.features.preparation import Preparation
from truefit.model.fitted import FILE_NAME, PLAIN, RECORDS, Model
from truefit.model.interface.family import PenaltyPath
from truefit.model.interface.predictor import ClassPredictor
from truefit.model.prediction.dependences import Dependences
from truefit.model.prediction.intervals import interval_shapes
from truefit.model.prediction.new_rows import Reader


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Nothing in it is run.

    Parameters
    ----------
    path : str or path
        The file, or the folder that `truefit fit --out` wrote.

    Returns
    -------
    Model
        It predicts as the saved one did. Its evaluation has the scores, but not the predictions.

    Raises
    ------
    truefit.model.ModelError
        A ValueError, if the file is damaged, foreign, too large or from a newer truefit.
    """
    file = model_path(path)
    header, arrays = read_archive(file)
    try:
        reader = {each.name: header[each.name] for each in fields(Reader) if each.name in header}
        records: dict[str, Any] = {
            name: [kind(**each) for each in header.get(name, [])] for name, kind in RECORDS.items()
        }
        model = Model(
            **{name: header[name] for name in PLAIN},
            **header["machine"],
            preparation=Preparation.from_list(header["preparation"]),
            arrays=arrays,
            reader=Reader(**reader),
            evaluation=Evaluation.from_dict(header["evaluation"]),
            **records,
            path=PenaltyPath(**header["path"]) if header.get("path") else None,
            forecast=header.get("forecast", []),
        )
        _check(model)
    except KeyError as error:
        raise damaged(file, f"it lacks {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise damaged(file, error) from None
    return model


def _check(model: Model) -> None:
    records = [each for name in RECORDS for each in getattr(model, name)]
    for part in (model, model.reader, *model.preparation.columns, *records):
        require_declared_types(part)
    features = model.preparation.width
    if isinstance(model.predictor, ClassPredictor) != bool(model.labels):
        raise ValueError("its labels do not suit its arrays")
    shapes = model.predictor.shapes(model.preparation, len(model.labels))
    if not model.labels:
        shapes |= interval_shapes(model.arrays, features)
    if dependences := Dependences.from_arrays(model.arrays):
        shapes |= dependences.shapes(features)
    require_shapes(model.arrays, shapes)


def model_path(path: str | os.PathLike[str]) -> Path:
    given = Path(path).expanduser()
    return given / FILE_NAME if given.is_dir() else given
