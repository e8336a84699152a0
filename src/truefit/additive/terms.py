"""The features of the linear model and of the curves, as functions of the slots.

Z = [1, L V, H B]. L holds the standardised numbers, and V turns them to their principal axes. H
holds each row's weights on the slots, and then the sparse features. B has a column for each level,
gap and sparse feature, and then each curve's Demmler-Reinsch basis: orthogonal over the rows, to
each other and to the line, and scaled so that a ridge penalty is a penalty on roughness.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from truefit.additive.bases import curve_basis, line_basis, principal_axes, unskewed
from truefit.additive.curves import Features, Knots, Places
from truefit.additive.subjects import Subjects
from truefit.compute.compile import Array
from truefit.compute.matrices import SparseMatrix
from truefit.solvers.additive.smoothing import Clusters

_CHANCE_SLOPE = 1.5  # a random walk's variance along its fitted line, over that about the line
_LONG = 15  # rows for each column
_SIMPLE_WAVES = 2  # the smoothest of a curve's basis
_SHARED = -1  # the owner of a group that several columns make up
_LARGE_VALUES = 3.0  # in a sparse feature, over those in the usual one


class Kind(IntEnum):
    INTERCEPT = 0
    LINES = 1
    GAPS = 2
    SPARSE = 3
    LEVELS = 4
    SLOPE = 5  # of one leading column
    CURVE = 6
    OTHER_CURVES = 7  # of all but the leading columns


@dataclass(frozen=True)
class SlotTerms:
    knots: Knots
    places: Places
    masses: Array  # each slot's weight of rows
    hats: SparseMatrix  # H
    lines: SparseMatrix  # L is H times this
    rotation: Array  # V
    principal: Array  # L V
    basis: SparseMatrix  # B
    groups: Array
    kinds: Array
    owners: Array  # the column of each group
    subjects: Subjects | None
    weights: Array

    @classmethod
    def of(
        cls, knots: Knots, features: Features, weights: Array, subjects: Subjects | None = None
    ) -> Self:
        places = knots.locate(features.dense)
        hats = slot_matrix(knots, places, features)
        return cls._along(knots.points, knots, places, hats, weights, subjects)

    @cached_property
    def unskewed(self) -> Self:
        """With the lines of skewed numbers in their logarithms: power laws, under the log link."""
        points = self.knots.points.copy()
        for span in map(self.knots.span, self.knots.numbers):
            points[span] = unskewed(points[span], self.masses[span])
        if np.array_equal(points, self.knots.points):
            return self
        return self._along(points, self.knots, self.places, self.hats, self.weights, self.subjects)

    @classmethod
    def _along(
        cls,
        points: Array,
        knots: Knots,
        places: Places,
        hats: SparseMatrix,
        weights: Array,
        subjects: Subjects | None,
    ) -> Self:
        """The lines are straight in `points`, which stand for the knots."""
        slots = len(knots.points)
        width = hats.shape[1]
        masses = hats.T @ weights
        numbers = knots.numbers
        lines = {j: line_basis(points[knots.span(j)], masses[knots.span(j)]) for j in numbers}
        all_lines = _stack([(knots.starts[j], lines[j][:, None]) for j in numbers], width)
        standardised = (hats @ all_lines).toarray()
        rotation = principal_axes(standardised * np.sqrt(weights)[:, None])

        gaps = np.array([knots.span(j).stop for j in numbers], np.intp)
        plain = [(Kind.GAPS, gaps[masses[gaps] > 0]), (Kind.SPARSE, np.arange(slots, width))]
        for j in np.flatnonzero(knots.categorical):
            plain.append((Kind.LEVELS, np.arange(*knots.starts[j : j + 2])))
        units = sparse.diags_array(np.r_[np.ones(slots), _scales(hats[:, slots:])], format="csc")
        indicators = units[:, np.concatenate([chosen for _, chosen in plain])]
        curves = [(knots.starts[j], curve_basis(lines[j], masses[knots.span(j)])) for j in numbers]

        kinds = [Kind.INTERCEPT, Kind.LINES, *(kind for kind, _ in plain)]
        kinds += [Kind.CURVE] * len(curves)
        sizes = [1, rotation.shape[1], *(len(chosen) for _, chosen in plain)]
        sizes += [block.shape[1] for _, block in curves]
        categories = np.flatnonzero(knots.categorical)
        owners = np.array([*[_SHARED] * Kind.LEVELS, *categories, *numbers])
        basis = sparse.hstack([indicators, _stack(curves, width)], format="csc")
        groups = np.repeat(np.arange(len(sizes)), sizes)
        principal = standardised @ rotation
        return cls(
            knots,
            places,
            masses[:slots],
            hats,
            all_lines,
            rotation,
            principal,
            basis,
            groups,
            np.array(kinds),
            owners,
            subjects,
            weights,
        )

    def without_curves(self) -> Self:
        """Its numbers' slots lose their entries in H, which then costs less to apply."""
        kinds = self.kinds[self.kinds < Kind.CURVE]
        groups = self.groups[self.groups < len(kinds)]
        basis = self.basis[:, : len(groups) - self._split]
        hats = self.hats @ sparse.diags_array(np.sign(abs(basis).sum(axis=1)))
        owners = self.owners[: len(kinds)]
        return replace(self, hats=hats, basis=basis, groups=groups, kinds=kinds, owners=owners)

    def simple_shapes(self) -> tuple[SparseMatrix, Array]:
        """Each line and the smoothest of each curve, at the slots, and which number each is of."""
        groups = self.groups[self._split :]
        to_end = np.searchsorted(groups, groups, side="right") - np.arange(len(groups))
        simple = np.flatnonzero((self.kinds[groups] == Kind.CURVE) & (to_end <= _SIMPLE_WAVES))
        first = len(self.kinds) - self.lines.shape[1]
        shapes = sparse.hstack([self.lines, self.basis[:, simple]], format="csc")
        return shapes, np.r_[np.arange(self.lines.shape[1]), groups[simple] - first]

    def led_by(self, sloped: Array, leaders: Array) -> Self:
        """`sloped` numbers get a second slope. All but the leaders' curves share a penalty."""
        first = len(self.kinds) - self.lines.shape[1]  # of the curves' groups
        count = len(sloped)
        renumbered = np.full(self.lines.shape[1], first + count + len(leaders))
        renumbered[leaders] = first + count + np.arange(len(leaders))
        plain, curves = np.split(self.groups, [np.searchsorted(self.groups, first)])
        at = len(plain) - self._split
        blocks = [self.basis[:, :at], self.lines[:, sloped], self.basis[:, at:]]
        kinds = np.repeat([Kind.SLOPE, Kind.CURVE, Kind.OTHER_CURVES], [count, len(leaders), 1])
        columns = self.owners[first + np.r_[sloped, leaders]]
        return replace(
            self,
            basis=sparse.hstack(blocks, format="csc"),
            groups=np.r_[plain, first + np.arange(count), renumbered[curves - first]],
            kinds=np.r_[self.kinds[:first], kinds],
            owners=np.r_[self.owners[:first], columns, _SHARED],
        )

    @cached_property
    def clusters(self) -> Clusters | None:
        if self.subjects is None:
            return None
        is_constant = np.isin(self.owners, self.subjects.columns)
        groups = np.flatnonzero(is_constant | (self.kinds == Kind.OTHER_CURVES))
        return Clusters(self.subjects.of_rows, groups) if len(groups) else None

    @property
    def is_long(self) -> bool:
        """Whether folds can borrow penalties and a kernel from all rows, and not be flattered."""
        return bool(self.hats.shape[0] >= _LONG * len(self.knots.categorical))

    def parts(self, theta: Array) -> tuple[Array, Array, Array]:
        """The intercepts, the slots' values and the sparse features' coefficients.

        Each column's values average zero over the rows, and that is what a slot with no rows gets.
        """
        slopes = self.rotation @ theta[:, 1 : self._split].T
        everything = self.lines @ slopes + self.basis @ theta[:, self._split :].T
        values, sparse_coef = np.split(everything, [len(self.masses)])
        starts = self.knots.starts
        totals = np.add.reduceat(self.masses, starts[:-1])
        means = np.add.reduceat(self.masses[:, None] * values, starts[:-1]) / totals[:, None]
        values -= np.repeat(means, np.diff(starts), axis=0)
        others = starts[1:] - 1
        values[others[self.masses[others] == 0]] = 0.0
        return theta[:, 0] + means.sum(axis=0), values, sparse_coef

    def damped(self, values: Array) -> Array:
        """The slots' values, with less slope beyond the rows where a curve wanders about its line.

        A random walk has a slope by chance, which says nothing of what follows.
        """
        values = values.copy()
        for j in self.knots.numbers:
            span = self.knots.span(j)
            curve = values[span]
            shares = self.masses[span] / self.masses[span].sum()
            line = line_basis(self.knots.points[span], shares)
            explained = ((shares * line) @ curve) ** 2
            wander = np.maximum(shares @ (curve - shares @ curve) ** 2 - explained, 0)
            kept = explained / (explained + _CHANCE_SLOPE * wander + 1e-300)
            for limit, last in ((0, 1), (-1, -2)):
                if shares[limit] == 0:
                    curve[limit] = curve[last] + kept * (curve[limit] - curve[last])
        return values

    def times(self, theta: Array) -> Array:
        eta = theta[:, 1 : self._split] @ self.principal.T + theta[:, :1]
        eta += (self.hats @ (self.basis @ theta[:, self._split :].T)).T
        return np.asarray(eta)

    def transposed_times(self, values: Array) -> Array:
        hats, basis = self._transposes
        sums = values.sum(axis=1, keepdims=True)
        return np.hstack([sums, values @ self.principal, (basis @ (hats @ values.T)).T])

    def squares(self, weights: Array) -> Array:
        """A curve's are those of its values at the knots, which is exact for the rest."""
        principal, hats, basis = self._squared
        sums = weights.sum(axis=1, keepdims=True)
        return np.hstack([sums, weights @ principal, (basis @ (hats @ weights.T)).T])

    @property
    def _split(self) -> int:
        return 1 + int(self.rotation.shape[1])

    @cached_property
    def _transposes(self) -> tuple[SparseMatrix, SparseMatrix]:
        return self.hats.T, self.basis.T

    @cached_property
    def _squared(self) -> tuple[Array, SparseMatrix, SparseMatrix]:
        hats, basis = self._transposes
        return self.principal**2, _squared(hats), _squared(basis)


def slot_matrix(knots: Knots, places: Places, features: Features) -> SparseMatrix:
    """H."""
    hats = places.matrix(len(knots.points))
    return hats if features.sparse is None else sparse.hstack([hats, features.sparse], format="csr")


def _scales(features: SparseMatrix) -> Array:
    """What brings large features, such as counts among words, down to the size of the rest."""
    counts = np.bincount(features.indices, minlength=features.shape[1])
    if not counts.any():
        return np.ones(len(counts))
    sizes = np.bincount(features.indices, np.abs(features.data), len(counts)) / counts.clip(1)
    usual = np.median(sizes[counts > 0])
    return np.asarray(1 / np.maximum(sizes / _LARGE_VALUES, usual or 1.0))


def _squared(matrix: SparseMatrix) -> SparseMatrix:
    """Each entry's square, with no copy of the indices."""
    return type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)


def _stack(blocks: list[tuple[int, Array]], height: int) -> SparseMatrix:
    """Dense blocks side by side, each starting at its own row."""
    data = [block.T.ravel() for _, block in blocks]
    rows = [np.tile(top + np.arange(len(block)), block.shape[1]) for top, block in blocks]
    lengths = [len(block) for _, block in blocks for _ in range(block.shape[1])]
    arrays = np.concatenate([[], *data]), np.concatenate([np.empty(0, int), *rows])
    return sparse.csc_array((*arrays, np.cumsum([0, *lengths])), shape=(height, len(lengths)))
