"""The axes along which rows are near or far, each coded as a byte.

A column gives two: its position (or level), and its effect in the fitted curves. Along the second,
values or levels that act alike are neighbours, and a sharp change in the curve is a long way.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from truefit.additive.bases import knot_positions
from truefit.additive.curves import Knots, Places
from truefit.compute.compile import Array

TOP = 255  # the highest code
_MOST_COLUMNS = 64  # that interact: those with the largest effects
_GAP_ROOM = 0.2  # of an axis, between a gap and the least value


@dataclass(frozen=True)
class Axes:
    """The positions of `columns`, and then the effects of `effect_columns`."""

    columns: Array
    effect_columns: Array
    positions: Array  # a code for each slot
    effects: Array  # likewise

    @classmethod
    def learn(cls, knots: Knots, masses: Array, values: Array, trends: Array) -> Self:
        """From each slot's weight of rows, and its centred values in the fitted curves."""
        counts = np.diff(knots.starts) - 1
        owners = np.repeat(np.arange(len(counts)), counts + 1)
        sizes = np.bincount(owners, masses * (values**2).sum(axis=1), len(counts))
        varied = np.flatnonzero(counts)
        columns = np.sort(varied[np.argsort(-sizes[varied], kind="stable")[:_MOST_COLUMNS]])
        positions = np.zeros(len(masses), np.uint8)
        for j in columns:
            own = knots.slots(j)
            if knots.categorical[j]:
                positions[own] = np.minimum(_ranks(-masses[own]), TOP)
            else:
                positions[own] = _coded(_number_positions(knots.points[knots.span(j)], masses[own]))
        # The effect of two values says no more than their position. A number also has two limits.
        # That of a time would make every later row a neighbour of some unrelated day.
        has_effect = (counts > np.where(knots.categorical, 2, 4)) & ~trends
        effect_columns = columns[has_effect[columns]]
        return cls(columns, effect_columns, positions, positions).with_effects(
            knots, masses, values
        )

    def with_effects(self, knots: Knots, masses: Array, values: Array) -> Self:
        effects = np.zeros(len(masses), np.uint8)
        for own in map(knots.slots, self.effect_columns):
            effects[own] = _coded(_effect_positions(values[own], masses[own]))
        return replace(self, effects=effects)

    @cached_property
    def owners(self) -> Array:
        """The column of each axis."""
        return np.concatenate([self.columns, self.effect_columns])

    def unordered(self, knots: Knots) -> Array:
        """Whether each axis holds a category's levels."""
        return np.r_[knots.categorical[self.columns], np.zeros(len(self.effect_columns), bool)]

    def codes(self, places: Places) -> Array:
        """(axes, rows)."""
        positions = places.read(self.positions, self.columns)
        effects = places.read(self.effects, self.effect_columns)
        return np.asarray(np.vstack([positions, effects]) + 0.5, np.uint8)


def _coded(positions: Array) -> Array:
    return np.asarray((TOP * positions).round())


def _ranks(values: Array) -> Array:
    return np.argsort(np.argsort(values, kind="stable"))


def _number_positions(points: Array, masses: Array) -> Array:
    """Gaps lie below all values if training had any, and otherwise at the mean position."""
    along = knot_positions(points)
    if masses[-1] > 0:
        return np.append(_GAP_ROOM + (1 - _GAP_ROOM) * along, 0.0)
    return np.append(along, np.average(along, weights=masses[:-1]))


def _effect_positions(values: Array, masses: Array) -> Array:
    """From 0 to 1. Several outputs' effects are reduced to their first principal component."""
    direction = np.linalg.eigh(values.T @ (masses[:, None] * values))[1][:, -1]
    effect = values @ (direction * np.sign(direction[0] or 1))
    spread = np.sqrt(np.average(effect**2, weights=masses))
    softened = np.tanh(effect / (3 * spread + 1e-300))
    seen = softened[masses > 0]
    return np.asarray(np.clip((softened - seen.min()) / (np.ptp(seen) + 1e-300), 0, 1))
