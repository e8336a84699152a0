"""Fitted machines, as arrays with an entry for each machine or for each of their betas."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.program import Solution, Status


class Support(NamedTuple):
    """The betas that are not zero, each with its machine's number and its row."""

    machines: Array
    rows: Array
    betas: Array


class Machines(NamedTuple):
    numbers: Array
    intercepts: Array
    gaps: Array
    steps: Array
    weights: Array | None  # of a linear kernel, unless they are too many
    statuses: frozenset[Status]
    support: Support

    @classmethod
    def one(cls, number: int, rows: Array, found: Solution) -> Self:
        used = np.flatnonzero(found.beta)
        return cls(
            np.array([number]),
            np.array([found.intercept]),
            np.array([found.gap]),
            np.array([found.iterations]),
            None if found.weights is None else found.weights[None],
            frozenset([found.status]),
            Support(np.full(len(used), number), rows[used], found.beta[used]),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """In the order of their numbers."""
        if len(parts) == 1:
            return parts[0]
        numbers, intercepts, gaps, steps, weights, statuses, supports = zip(*parts, strict=True)
        order = np.argsort(np.concatenate(numbers))

        def in_order(field: Sequence[Array]) -> Array:
            return np.concatenate(field)[order]

        return cls(
            in_order(numbers),
            in_order(intercepts),
            in_order(gaps),
            in_order(steps),
            None if weights[0] is None else in_order(weights),
            frozenset().union(*statuses),
            Support(*map(np.concatenate, zip(*supports, strict=True))),
        )
