"""Standard errors, tests and intervals for a least-squares fit, computed only when asked for."""

from dataclasses import dataclass
from html import escape
from typing import Any, Self

import numpy as np
from scipy import linalg, special

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import parallel_map
from truefit.solvers.least_squares.batch import Batch
from truefit.solvers.least_squares.factor import Factor

_BLOCK_VALUES = 1 << 17
_NOT_ESTIMABLE = "not estimable"


@dataclass(frozen=True)
class Uncertainty:
    """With weights of 1, a prediction at x has variance sigma² (level + |(x - means) root|²)."""

    means: Array  # (features,)
    root: Array  # (features, rank): the coefficients' covariance is sigma² root root'
    level: float  # 1 / total weight, or 0 without an intercept
    sigma: Array  # (targets,)
    degrees_of_freedom: int

    @classmethod
    def of(cls, factor: Factor) -> Self:
        spare = factor.rows - factor.rank - factor.centred
        if spare < 1:
            raise ValueError(
                f"the {factor.rows} rows are all used up by the coefficients, and none is left "
                "to measure the error; fit more rows or fewer columns"
            )
        root = factor.shorten(linalg.solve_triangular(factor.triangle, np.eye(factor.rank)))
        sigma = factor.residual_norms / np.sqrt(spare)
        return cls(
            factor.means[: factor.features], root, factor.centred / factor.weight, sigma, spare
        )

    def whiten(self, X: Any) -> Array:
        return np.asarray(((X.toarray() if is_sparse(X) else X) - self.means) @ self.root)

    def margins(self, X: Any, level: float = 0.95, *, observation: bool = True) -> Array:
        """Half-widths (rows, targets) for a new observation, or else for the mean, at each row."""
        blocks = row_blocks(X.shape[0], max(_BLOCK_VALUES // X.shape[1], 64))
        squares = parallel_map(lambda rows: np.square(self.whiten(X[rows])).sum(axis=1), blocks)
        spreads = np.sqrt(observation + self.level + np.concatenate(squares))
        return np.outer(spreads, self.sigma * _quantile(level, self.degrees_of_freedom))


def _quantile(level: float, degrees_of_freedom: int) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, but is {level!r}")
    return float(special.stdtrit(degrees_of_freedom, (1 + level) / 2))


@dataclass(frozen=True, repr=False)
class Summary:
    """One entry of each array for each of `names`, the intercept first.

    A coefficient that is not `estimable` could be traded against others without changing the
    fit, and has NaN for its error, test and interval.
    """

    names: list[str]
    coef: Array
    std_err: Array
    t: Array
    p_value: Array
    low: Array
    high: Array
    vif: Array
    estimable: Array
    rows: int
    degrees_of_freedom: int
    sigma: float
    r2: float
    adjusted_r2: float
    f_statistic: float
    f_p_value: float
    level: float
    cov_type: str

    def to_frame(self) -> Any:
        """The coefficients' table as a pandas frame, indexed by name."""
        import pandas as pd

        fields = ("coef", "std_err", "t", "p_value", "low", "high", "vif", "estimable")
        return pd.DataFrame({name: getattr(self, name) for name in fields}, index=self.names)

    def _heading(self) -> list[str]:
        errors = ", HC3 errors" if self.cov_type == "HC3" else ""
        return [
            f"Least squares on {self.rows:,} rows, {self.degrees_of_freedom:,} residual degrees "
            f"of freedom{errors}",
            f"R² {self.r2:.4f}, adjusted R² {self.adjusted_r2:.4f}, residual standard deviation "
            f"{self.sigma:.5g}, F {self.f_statistic:.5g} (p {self.f_p_value:.3g})",
        ]

    def _cells(self) -> Any:
        frame = self.to_frame().drop(columns="estimable")
        digits = {"t": 4, "p_value": 3, "vif": 3}
        for column in frame:
            figures = frame[column]
            frame[column] = [
                "" if np.isnan(v) else f"{v:.{digits.get(column, 6)}g}" for v in figures
            ]
        frame.loc[~self.estimable, "std_err"] = _NOT_ESTIMABLE
        frame.index = [name if name.isprintable() else repr(name) for name in self.names]
        share = f"{self.level * 100:g}%"
        titles = ["coef", "std err", "t", "p", f"{share} low", f"{share} high", "VIF"]
        return frame.set_axis(titles, axis=1)

    def __repr__(self) -> str:
        import pandas as pd

        with pd.option_context("display.unicode.east_asian_width", True):
            return "\n".join([*self._heading(), "", self._cells().to_string()])

    def _repr_html_(self) -> str:
        return f"<p>{'<br>'.join(map(escape, self._heading()))}</p>{self._cells().to_html()}"


def summarise_fit(
    factor: Factor, names: list[str], target: int, level: float, robust_rows: Batch | None
) -> Summary:
    """In the basis Q the fit is `along` and the mean of y, and each coefficient mixes those."""
    known, lead = Uncertainty.of(factor), int(factor.centred)
    spare, along = known.degrees_of_freedom, factor.reduced()[1][:, target]
    mixes = linalg.block_diag(np.sqrt(known.level), known.root)
    mixes[0, 1:] = -known.means @ known.root
    slopes, intercepts = factor.shortest_solution()
    coef = np.append(intercepts[target], slopes[:, target])
    sigma, explained = known.sigma[target], np.hypot.reduce(along, initial=0.0)
    estimable, vif = _estimable(factor, known), np.append(np.nan, _inflation(factor, known))
    with np.errstate(divide="ignore", invalid="ignore"):
        if robust_rows is None:
            errors, wald = sigma * np.hypot.reduce(mixes, axis=1), (explained / sigma) ** 2
        else:
            middle = _sandwich(factor, known, robust_rows, slopes[:, target], target)
            errors = np.sqrt(np.einsum("ij,ij->i", mixes @ middle, mixes))
            wald = along @ np.linalg.pinv(middle[1:, 1:], hermitian=True) @ along
        errors[~estimable], vif[1:][~estimable[1:]] = np.nan, np.inf
        t, f = coef / errors, wald / np.float64(factor.rank)
        residual = factor.residual_norms[target]
        unexplained = (residual / np.hypot(residual, explained)) ** 2
    margin, shown = errors * _quantile(level, spare), slice(1 - lead, None)
    return Summary(
        names=["intercept", *map(str, names)][shown],
        coef=coef[shown],
        std_err=errors[shown],
        t=t[shown],
        p_value=2 * special.stdtr(spare, -np.abs(t[shown])),
        low=(coef - margin)[shown],
        high=(coef + margin)[shown],
        vif=vif[shown],
        estimable=estimable[shown],
        rows=factor.rows,
        degrees_of_freedom=spare,
        sigma=float(sigma),
        r2=float(1 - unexplained),
        adjusted_r2=float(1 - unexplained * (factor.rows - lead) / spare),
        f_statistic=float(f),
        f_p_value=float(special.fdtrc(factor.rank, spare, f)),
        level=level,
        cov_type="nonrobust" if robust_rows is None else "HC3",
    )


def _inflation(factor: Factor, known: Uncertainty) -> Array:
    norms = np.hypot.reduce(factor.reduced()[0], axis=0, initial=0.0)
    return np.asarray(np.square(known.root * norms[:, None]).sum(axis=1))


def _estimable(factor: Factor, known: Uncertainty) -> Array:
    """For the intercept and each column: whether it takes no part in any exact dependence."""
    inverse = linalg.solve_triangular(factor.triangle, np.eye(factor.rank))
    mixes, noise = factor.slopes[:, : len(factor.dependent)], factor.noise[factor.dependent]
    # Each term is compared with how far the columns' rounding could move it.
    noise = noise + factor.noise[factor.basis] @ np.abs(mixes)
    involved = np.abs(mixes) > np.outer(np.hypot.reduce(inverse, axis=1, initial=0.0), noise)
    means = known.means[factor.basis]
    constants = known.means[factor.dependent] - means @ mixes
    play = np.hypot.reduce(means @ inverse, initial=np.sqrt(known.level))
    estimable = np.zeros(factor.features + 1, bool)
    estimable[0] = (np.abs(constants) <= play * noise).all()
    estimable[1 + factor.basis] = ~involved.any(axis=1)
    return estimable


def _sandwich(factor: Factor, known: Uncertainty, batch: Batch, coef: Array, target: int) -> Array:
    """HC3's covariance in the basis Q: each residual is taken as if its row had been left out."""

    def summarise(block: Batch) -> Array:
        X, roots = block.X.toarray() if is_sparse(block.X) else np.asarray(block.X), block.roots
        Q = (
            np.column_stack([np.full(len(X), np.sqrt(known.level)), known.whiten(X)])
            * roots[:, None]
        )
        deviations = block.Y[:, target] - factor.means[factor.features + target]
        residuals = (deviations - (X - known.means) @ coef) * roots
        free = 1 - np.square(Q).sum(axis=1)
        if free.min() < 1e-10:
            raise ValueError(
                "HC3 is undefined here: some row is alone in determining a coefficient"
            )
        Q *= (residuals / free)[:, None]
        return np.asarray(linalg.block_diag(Q.T @ Q, residuals @ residuals))

    if batch.present_rows == factor.rows and batch.Y.shape[1] == len(factor.intercepts):
        sums = batch.reduce(summarise)
        size = np.abs(batch.Y[:, target]).max() * np.sqrt(factor.weight)
        if np.isclose(np.sqrt(sums[-1, -1]), factor.residual_norms[target], 1e-4, 1e-9 * size):
            return np.asarray(sums[:-1, :-1])
    raise ValueError("HC3 needs the X, y and sample_weight of the fit, and these are different")
