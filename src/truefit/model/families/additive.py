"""The table model: a curve for each column and, if asked, their interactions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import pandas as pd

from truefit.additive.choice import HeldOut, Stage
from truefit.additive.curves import Features
from truefit.additive.fitting import AdditiveFit, fit_additive
from truefit.additive.model import AdditiveModel
from truefit.additive.refit import Refit
from truefit.compute.compile import Array
from truefit.data.design import MemoryDesign
from truefit.data.memory import design_of
from truefit.model.features.preparation import Preparation, Values
from truefit.model.files.family import ClusterFamily
from truefit.model.files.features import Partitioned
from truefit.model.interface.family import Family, Fit, Settings
from truefit.model.interface.predictor import Arrays, ClassPredictor, Link, Predictor, Shapes
from truefit.model.interface.training import Training
from truefit.prose import notes

_PREFIX = "additive_"  # of the arrays in a model file


@dataclass(frozen=True)
class Inputs:
    """`Features`, whose rows can be taken as those of a matrix are."""

    features: Features

    @property
    def shape(self) -> tuple[int, ...]:
        return self.features.dense.shape

    def __getitem__(self, rows: Array | slice) -> "Inputs":
        return Inputs(self.features.take(rows))


class Curves(Predictor):
    """An `AdditiveModel` of a quantity."""

    @cached_property
    def _model(self) -> AdditiveModel:
        own = (name for name in self.arrays if name.startswith(_PREFIX))
        return AdditiveModel.from_arrays({n.removeprefix(_PREFIX): self.arrays[n] for n in own})

    @property
    def link(self) -> Link:
        link: Link = self._model.link.value
        return link

    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        _ = self._model  # which checks its arrays against each other
        return {
            f"{_PREFIX}categorical": (max(len(preparation.axis_owners), 1),),
            f"{_PREFIX}sparse_coef": (preparation.words, classes if classes > 2 else 1),
        }

    def predict(self, X: Inputs) -> Array:
        return self._model.predict(X.features)


class ClassCurves(Curves, ClassPredictor):
    """An `AdditiveModel` of classes."""

    def predict(self, X: Inputs) -> Array:
        return np.asarray(self._model.predict(X.features).argmax(axis=1))

    def probabilities(self, X: Inputs, classes: int) -> Array:
        return self._model.predict(X.features)


class TableModel(Family):
    """Unless a `family` is asked for, it finds its own link."""

    stage: ClassVar[Stage]
    linear = False

    @staticmethod
    def encode(preparation: Preparation, rows: pd.DataFrame | Values) -> Inputs:
        values = preparation.read(rows)
        axes = [axis for column, own in preparation.tabular(values) for axis in column.axes(own)]
        dense = np.array(axes or [np.zeros(values[0].shape[0])], np.float64).T
        return Inputs(Features(dense, preparation.only_words(values)))

    def fit(self, training: Training, settings: Settings) -> Fit:
        return self.kept(self.fit_stages(training, [self.stage]), training)

    def fit_stages(
        self,
        training: Training,
        stages: Sequence[Stage],
        choose: Callable[[HeldOut], Stage] | None = None,
    ) -> AdditiveFit:
        columns = training.preparation.columns
        owners = training.preparation.axis_owners
        roles = np.array([columns[at].role for at in owners] or ["number"])
        is_first = np.diff(owners or [0], prepend=-1) > 0  # a date's other axes are its cycles
        return fit_additive(
            training.X.features,
            training.y,
            training.weights,
            categorical=roles == "category",
            trends=(roles == "date") & is_first,
            groups=training.groups,
            ordered=self.problem.ordered,
            classes=self.problem.classes,
            stages=stages,
            power=self.problem.power if training.y.any() else 0.0,  # a fold may hold only zeros
            choose=choose,
            seed=self.problem.options.seed,
        )

    def kept(self, found: AdditiveFit, training: Training) -> Fit:
        wild = training.y[found.wild].tolist()
        remarks = [notes.wild_targets(wild)] if wild else []
        return replace(self._as_fit(found.model, found.power), notes=remarks)

    def _as_fit(self, model: AdditiveModel, power: float) -> Fit:
        arrays = {_PREFIX + name: array for name, array in model.to_arrays().items()}
        return Fit({"power": power} if power else {}, self.predictor(arrays))

    @staticmethod
    def predictor(arrays: Arrays) -> Predictor:
        of_quantity = Curves(arrays)
        return of_quantity if of_quantity.link in ("identity", "log") else ClassCurves(arrays)


class Additive(TableModel, ClusterFamily):
    """On a cluster, a sample settles the knots, the link and the smoothness."""

    name = "additive"
    title = "additive model"
    stiffer = "linear"
    stage = Stage.CURVES

    def fit_files(self, rows: Partitioned, fold: int, settings: Settings) -> Fit:
        found = self.fit_stages(rows.sample_without(fold), [self.stage])
        refit = Refit.of(found)
        return self._as_fit(refit.solve(rows.design(fold, partial(_design, refit))), found.power)


class Interactions(TableModel):
    """The curves, and a product kernel of all the columns."""

    name = "interactions"
    title = "additive model with interactions"
    stiffer = "additive"
    stage = Stage.INTERACTIONS

    @classmethod
    def full_title(cls, power: float, classes: int) -> str:
        return f"{cls.title} and the log link" if power else cls.title


def _design(refit: Refit, X: Inputs, y: Array, weights: Array | None) -> MemoryDesign:
    return design_of(refit.encode(X.features), y, weights)
