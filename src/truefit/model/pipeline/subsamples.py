"""Refits on random shares of the training rows, which show how much a model varies.

A fit on a share f of the rows differs from the fit on all with (1 - f) / f times that one's
variance (Shao and Wu 1989).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from truefit.compute.compile import Array
from truefit.compute.threads import parallel_map
from truefit.evaluation.columns import deviation
from truefit.evaluation.resampling import Cuts
from truefit.model.interface.family import Fit
from truefit.model.interface.training import Training
from truefit.model.pipeline.recipe import Refit, Trained
from truefit.prose import notes

_LINE_REFITS = 20
_MODEL_REFITS = 5  # as many as there are folds by default
_LEAST_REFITS = 3
_PART_ROWS = 10_000  # a refit takes half the rows, or about this many, or a twentieth
_STRETCHES = 20  # of time, each of which counts as one independent observation


@dataclass(frozen=True)
class Subsamples:
    """A model and the rows that it was fitted on. Groups and stretches of time stay whole."""

    trained: Trained
    training: Training
    groups: Array | None

    def margins(self) -> tuple[Array, str]:
        """Half the 95% interval of each entry of the model's line, and a note on the method."""
        ordered = self.trained.family.problem.ordered
        method = notes.intervals_from_refits(ordered, self.groups is not None)
        if not self._shares:
            return np.full(self.training.X.shape[1] + 1, np.nan), method

        def line(share: Array) -> Array | None:
            return self._refit(share, calibrate=False).predictor.line()

        lines = np.array(parallel_map(line, self._shares))
        errors = deviation(lines) / math.sqrt(self._cuts.parts - 1)
        return errors * special.stdtrit(self._cuts.freedom, 0.975), method

    def refits(self) -> list[Refit]:
        """A few whole models, from different cuts where there are enough."""
        step = max(len(self._shares) // _MODEL_REFITS, 1)
        return [
            Refit(
                replace(self.trained, fit=self._refit(share, calibrate=True).without_rows()),
                len(share) / self._cuts.rows,
            )
            for share in self._shares[::step][:_MODEL_REFITS]
        ]

    @cached_property
    def _cuts(self) -> Cuts:
        problem = self.trained.family.problem
        rows = len(self.training.y)
        groups = self.groups
        if problem.ordered:
            groups = np.arange(rows) * min(_STRETCHES, rows) // rows
        units = None if groups is None else np.unique(groups, return_inverse=True)[1]
        count = rows if units is None else int(units.max()) + 1
        parts = min(max(2, rows // _PART_ROWS), _LINE_REFITS, count)
        rounds = math.ceil(_LINE_REFITS / max(parts - 1, 1))
        return Cuts(rows, units, count, parts, rounds, problem.options.seed)

    @cached_property
    def _shares(self) -> list[Array]:
        """The rows of each part in which the target varies, unless too few parts are so."""
        y = self.training.y
        shares = [each for cut in self._cuts for each in cut if len(each) and np.ptp(y[each]) > 0]
        return shares if len(shares) >= _LEAST_REFITS and self._cuts.parts > 1 else []

    def _refit(self, share: Array, *, calibrate: bool) -> Fit:
        part = self.training.part(share)
        weights = np.full(len(share), self._cuts.rows / len(share))  # a penalty weighs as before
        if part.weights is not None:
            weights *= part.weights
        part = replace(part, weights=weights, calibrate=calibrate)
        return self.trained.family.fit(part, self.trained.fit.settings)
