"""A file's batches as features, targets and folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.compute.matrices import Columns
from truefit.model.files.source import Files
from truefit.model.preparation import Preparation


class Encoded(NamedTuple):
    features: Columns
    y: Array  # numbers, or positions among the classes
    folds: Array


@dataclass(frozen=True)
class Encoder:
    files: Files
    preparation: Preparation
    classes: list[Any]  # as the files hold them; none in a regression
    folds: int
    by_content: bool  # whether copies of a row share a fold, whichever files they are in

    def encode(self, frame: pd.DataFrame, tickets: Array) -> Encoded:
        target = frame[self.files.target]
        if self.by_content:
            used = frame[[*self.preparation.kinds, self.files.target]]
            hashes = pd.util.hash_pandas_object(used, index=False).to_numpy()
            tickets = pd.util.hash_array(hashes + np.uint64(self.files.seed))
        y = pd.Index(self.classes).get_indexer(target) if self.classes else target.to_numpy(float)
        return Encoded(self.preparation.encode(frame), y, (tickets % self.folds).astype(np.intp))

    def batches(self, number: int) -> Iterator[Encoded]:
        for frame, tickets, _ in self.files.batches(number):
            if len(frame):
                yield self.encode(frame, tickets)
