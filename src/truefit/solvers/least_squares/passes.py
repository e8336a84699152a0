"""What the routes compute from rows in memory. Each pass is made once, whatever the penalty."""

from dataclasses import replace
from functools import cached_property

from truefit.compute.blocks import row_blocks
from truefit.data.design import MemoryDesign
from truefit.solvers.centred import CentredSystem
from truefit.solvers.least_squares import elimination, gram_factor
from truefit.solvers.least_squares.factor import Factor, join_targets
from truefit.solvers.least_squares.gram import Gram
from truefit.solvers.least_squares.moments import Moments, moments_in_memory
from truefit.solvers.least_squares.row_gram import RowGram

_SMALL_WORK = 1_000_000  # rows x columns² up to which double-double costs no more than float64
_GROUP_TARGETS = 96  # more in a group share a pass, but each has a product with every other


class Passes:
    """`centre` says whether there is an intercept."""

    def __init__(self, design: MemoryDesign, centre: bool) -> None:
        self.design = design
        self.centre = centre
        rows, columns = design.X.shape
        self.targets = int(design.targets.shape[1])
        self.is_large = bool(rows * (columns + self.targets + 4) ** 2 > _SMALL_WORK)
        # Many targets go a group at a time, or their products with each other would dominate.
        self.target_groups: list[tuple[slice, Passes]] = []
        if self.targets > max(_GROUP_TARGETS, columns):
            for span in row_blocks(self.targets, max(_GROUP_TARGETS, columns)):
                group = Passes(replace(design, y=design.y[:, span]), centre)
                self.target_groups.append((span, group))

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.design, centre=self.centre)

    @cached_property
    def moments(self) -> Moments:
        return moments_in_memory(self.design, centre=self.centre)

    @cached_property
    def centred(self) -> CentredSystem:
        return CentredSystem(self.design, centre=self.centre)

    @cached_property
    def row_gram(self) -> RowGram:
        return RowGram(self.centred)

    def factorise(self, alpha: float) -> Factor:
        """In float64 if that is quicker and sound, and otherwise in double-double."""
        factor = None
        if self.target_groups:
            factor = join_targets([group.factorise(alpha) for _, group in self.target_groups])
        if factor is None and self.is_large:
            factor = gram_factor.factorise(self.gram, alpha)
        return factor or elimination.factorise(self.moments, alpha)
