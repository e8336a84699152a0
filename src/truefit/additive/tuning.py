"""Fit the interactions to what the curves leave, with their penalties chosen on held-out rows.

Each list of fits here holds that of all the rows, and then each fold's.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from truefit.additive.axes import TOP, Axes
from truefit.additive.choice import held_out_part
from truefit.additive.grids import Grids
from truefit.additive.interactions import CellValues, Interactions
from truefit.additive.link import Target
from truefit.additive.smooths import CurveFit
from truefit.additive.terms import SlotTerms
from truefit.additive.waves import Waves, draw_frequencies
from truefit.compute.compile import Array
from truefit.compute.threads import parallel_map
from truefit.solvers.additive.backfitting import Backfit, backfit
from truefit.solvers.additive.blending import blend
from truefit.solvers.additive.kernel import Kernel, learn_kernel
from truefit.solvers.additive.response import Response

_GRIDS = (250, 800)  # the fewest and the most; more draw the kernel more exactly
_ENTRIES = 30_000_000  # rows times grids times outputs, over all the fits: about half a second
_LADDER = 16 * 0.4 ** np.arange(9)  # penalties, over those that the likelihood gives
_MOST_VARIANCE = 16.0  # of log odds; the normal likelihood overstates it where classes lie apart
_LEAST_GAIN = 1e-3  # the share of the held-out loss that a rung must save
_PATIENCE = 2  # rungs

_NO_ROWS = np.empty(0, np.intp)


class _Draw(NamedTuple):
    axes: Axes
    grids: Grids
    l2: Array  # of each grid
    waves: Waves


class _Path(NamedTuple):
    keys: Array
    starts: Array
    fits: Iterator[Backfit]


class _Blend(NamedTuple):
    weights: Array  # of the curves, the grids and the waves
    eta: Array  # of the held-out rows


def fit_interactions(
    terms: SlotTerms,
    trends: Array,
    target: Target,
    curves: list[CurveFit],
    folds: list[Array],
    rng: np.random.Generator,
) -> tuple[Interactions | None, Array]:
    """The interactions of all rows, and the eta of the held-out rows."""
    response = target.response
    held_out = response.take(np.concatenate(folds))
    of_curves = held_out_part([fit.eta for fit in curves[1:]], folds)
    if not (np.diff(terms.knots.starts) > 1).any():
        return None, of_curves

    count = int(np.clip(_ENTRIES // (len(curves) * curves[0].eta.size), *_GRIDS))
    draw = partial(_draw, terms, trends, response, count, rng)
    draws = [draw(curves[0], _NO_ROWS)] * len(curves)
    if not terms.is_long:
        draws[1:] = map(draw, curves[1:], folds)
    cells, with_grids = _fit_grids(terms, draws, response, curves, folds)

    axes, grids, _, waves = draws[0]
    starts = [_wave_start(response, fit) for fit in curves]
    by_fold = map(Waves.predict_fold, (each.waves for each in draws[1:]), starts[1:], folds)
    of_waves = np.concatenate(list(by_fold), axis=-1)
    null = response.null_intercepts()[:, None]
    blends = [_blend(held_out, null, of_curves, with_grids - of_curves, part) for part in of_waves]
    best = int(np.argmin([held_out.deviance(each.eta) for each in blends]))
    curve_weight, grid_weight, wave_weight = blends[best].weights
    fitted = Interactions(
        axes,
        grids,
        cells.scaled(grid_weight * target.scale),
        waves.frequencies,
        waves.fit(starts[0], _NO_ROWS)[best].astype(float) * wave_weight * target.scale,
        np.array(curve_weight),
        (1 - curve_weight) * null[:, 0],
    )
    return fitted, blends[best].eta


def _draw(
    terms: SlotTerms,
    trends: Array,
    response: Response,
    count: int,
    rng: np.random.Generator,
    fit: CurveFit,
    fold: Array,
) -> _Draw:
    """The random features of a kernel that is learnt without the fold's rows."""
    axes = Axes.learn(terms.knots, terms.masses, fit.values, trends)
    codes = axes.codes(terms.places)
    unordered = axes.unordered(terms.knots)
    rows = np.delete(np.arange(len(response.y)), fold)
    kernel = _learn_kernel(codes[:, rows], unordered, response.take(rows), fit.eta[:, rows], rng)
    grids, l2 = Grids.draw(kernel, codes, unordered, count, rng)

    # Effects hold their rows' targets, so the waves, which fits may share, take only positions.
    positions = slice(len(axes.columns))
    by_axis = kernel.amplitudes @ kernel.rates * np.where(unordered, 0.5, codes.std(axis=1) / TOP)
    importance = np.bincount(axes.owners, by_axis + 1e-30)[axes.columns]
    outputs = len(fit.eta)
    frequencies = draw_frequencies(codes[positions], unordered[positions], importance, outputs, rng)
    waves = Waves(codes[positions], frequencies, response, _wave_start(response, fit))
    return _Draw(axes, grids, l2, waves)


def _wave_start(response: Response, fit: CurveFit) -> Array:
    """Waves that fit classes afresh add more to the blend than those that follow the curves."""
    if response.has_dispersion:
        return fit.eta
    return np.broadcast_to(response.null_intercepts()[:, None], fit.eta.shape)


def _learn_kernel(
    codes: Array, unordered: Array, response: Response, eta: Array, rng: np.random.Generator
) -> Kernel:
    here = response.expand(eta)
    coordinates = np.ascontiguousarray(codes / np.where(unordered, 1, TOP)[:, None], np.float32)
    kernel = learn_kernel(coordinates, here.slopes, response.loss.diagonal(here.curvature), rng)
    least_noise = 0.0 if response.has_dispersion else kernel.amplitudes.sum() / _MOST_VARIANCE
    return kernel._replace(noise=max(kernel.noise, least_noise))


def _fit_grids(
    terms: SlotTerms,
    draws: list[_Draw],
    response: Response,
    curves: list[CurveFit],
    folds: list[Array],
) -> tuple[CellValues, Array]:
    """All fits go down the ladder together, and stop at the least held-out loss."""

    def start(draw: _Draw, fit: CurveFit, own: Response) -> _Path:
        axes, grids, l2, _ = draw
        own_axes = axes.with_effects(terms.knots, terms.masses, fit.values)
        cells, keys = grids.cells(own_axes.codes(terms.places), len(fit.eta))
        return _Path(keys, cells.starts, backfit(cells, own, fit.eta, np.outer(_LADDER, l2)))

    responses = [response, *map(response.without, folds)]
    paths = parallel_map(lambda each: start(*each), zip(draws, curves, responses, strict=True))
    held_out = response.take(np.concatenate(folds))
    least = np.inf
    idle = 0
    for rung in _LADDER:
        whole, *fits = parallel_map(lambda path: next(path.fits), paths)
        eta = held_out_part([fit.eta for fit in fits], folds)
        loss = held_out.deviance(eta)
        idle = 0 if loss < least * (1 - _LEAST_GAIN if rung < 1 else 1) else idle + 1
        if loss < least or rung == _LADDER[0]:
            least = loss
            best_coef = whole.coef
            best_eta = eta
        if idle == _PATIENCE:
            break
    return CellValues.of(paths[0].keys, paths[0].starts, best_coef.T), best_eta


def _blend(held_out: Response, null: Array, curves: Array, grids: Array, waves: Array) -> _Blend:
    """A quantity's curves keep their weight of 1, and with it their trends.

    Each half of the rows is predicted by the other's weights, so that these earn no credit by luck.
    """
    parts = np.array([curves - null, grids, waves])
    weights = np.array([1.0, 1.0, 0.0])
    free = slice(1 if held_out.has_dispersion else 0, None)
    offset = curves if held_out.has_dispersion else null + np.zeros_like(curves)
    eta = np.empty(curves.shape)
    halves = slice(0, None, 2), slice(1, None, 2)
    found = []
    for own, other in (halves, halves[::-1]):
        found.append(blend(held_out.take(own), offset[:, own], parts[free, :, own], weights[free]))
        eta[:, other] = offset[:, other] + np.tensordot(found[-1], parts[free, :, other], 1)
    weights[free] = np.mean(found, axis=0)
    return _Blend(weights, eta)
