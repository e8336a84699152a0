"""The backend for files on a cluster. A sample settles the preparation, and all rows are fitted."""

import operator
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from truefit.advice import Option
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.data.cluster import WorkersDiedError
from truefit.data.cluster.connection import connected
from truefit.evaluation import Evaluation, Finding
from truefit.evaluation.findings.data import column_findings
from truefit.evaluation.target import Marginal
from truefit.linear_model.base import MOST_STREAMED_COLUMNS
from truefit.metrics import CATALOGUE
from truefit.model.explanation.coefficients import jackknife_margins
from truefit.model.features.preparation import Preparation
from truefit.model.features.roles import assign_roles
from truefit.model.files.family import ClusterFamily
from truefit.model.files.features import NO_FOLD, Encoder, Partitioned
from truefit.model.files.scoring import HeldOut
from truefit.model.files.source import Files
from truefit.model.files.survey import Survey, survey
from truefit.model.interface.family import Family, Settings
from truefit.model.options import LEAST_ROWS, FitOptions, ModelError
from truefit.model.pipeline.backend import Backend, Final, Progress, Validation, require_features
from truefit.model.pipeline.choice import Choice, choose, usual_link
from truefit.model.pipeline.cutoff import with_cutoff
from truefit.model.pipeline.dataset import Dataset
from truefit.model.pipeline.recipe import Refit, Trained, learn_preparation
from truefit.model.pipeline.selection import Selection
from truefit.model.prediction.new_rows import Reader
from truefit.phrases import counted, quoted
from truefit.prose import notes
from truefit.tables import ReadOptions, Table, find_files, kind_of, read_batches

_COMMON_SHARE = 0.02  # a row that comes up more often is a common case, and not a copy
_LEAST_COUNTED = 20  # distinct values in a column that numbers the rows
_LEAST_FOLD_ROWS = 4


@contextmanager
def on_cluster(
    source: str, target: str | int, options: FitOptions, reading: ReadOptions, scheduler: str | None
) -> Iterator["OnCluster"]:
    """Survey the files, and stay connected meanwhile. A mistake in a name needs no cluster."""
    with closing(read_batches(source, reading)) as batches:
        first = next(batches)
    selection = Selection.of(first, target, options)
    kinds = {str(name): kind_of(column) for name, column in first.typed(selection.columns).items()}
    whole = os.path.abspath(os.path.expanduser(source))
    paths = [Path(os.path.abspath(path)) for path in find_files(source)]
    files = Files(
        whole,
        paths,
        reading,
        kinds,
        first.notation,
        selection.target,
        selection.weight,
        options.seed,
    )
    try:
        with connected(scheduler, len(paths)):
            yield OnCluster.read(source, files, first, selection, options)
    except WorkersDiedError:
        raise ModelError(
            "the workers died again and again, most likely for lack of memory; split the table "
            "into smaller files, or use ",
            Option("scheduler"),
            " with a larger cluster.",
        ) from None


@dataclass(frozen=True)
class OnCluster(Backend):
    """`data` holds the survey's sample."""

    in_memory = False

    files: Files
    found: Survey

    @classmethod
    def read(
        cls, source: str, files: Files, first: Table, selection: Selection, options: FitOptions
    ) -> Self:
        found = survey(files)
        if found.sample.notation != files.notation:  # the first batch left some of it open
            files = replace(files, notation=found.sample.notation)
            found = survey(files)
        if found.rows < max(LEAST_ROWS, _LEAST_FOLD_ROWS * options.folds):
            raise ModelError(
                f"{counted(found.rows, 'row')} with a value of {quoted(files.target)} are too few "
                "to spread over a cluster; leave out ",
                Option("scheduler"),
                ".",
            )
        sample = found.sample
        thinned = len(sample.frame) < found.rows
        counters = _row_numbers(files, first, selection) if thinned else []
        inputs = [name for name in selection.inputs if name not in counters]
        data = Dataset.of(first, sample.frame, replace(selection, inputs=inputs), options)
        metric = data.options.metric
        if metric in CATALOGUE and not CATALOGUE[metric].streams:
            raise ModelError(Option("metric", metric), " needs all rows at once; choose another.")
        if counters:
            data.notes.append(notes.row_numbers(counters))
        if sample.dropped:
            data.notes.append(
                notes.dropped_rows(sample.dropped, source, files.target, files.weight)
            )
        if thinned:
            data.notes.append(notes.sampled(data.rows))
        read = notes.read_on_cluster(source, len(files.paths), found.rows + sample.dropped)
        how_read = [read, first.summary, *first.notes]
        reader = replace(Reader.of(first, files.reading), notation=files.notation)
        return cls(data, source, found.rows, how_read, reader, files, found)

    def place(self, row: int) -> str:
        return self.source  # the sample keeps no positions

    def cross_validate(self, candidates: list[Family], progress: Progress) -> Validation:
        """Each fold chooses on the sample's rows outside it, and then fits all such rows."""
        preparation = learn_preparation(self.problem, self.data.X, self.data.roles)
        require_features(preparation.width - preparation.words, MOST_STREAMED_COLUMNS)
        named = {family.name: family for family in candidates}
        count = self.data.options.folds

        @cache
        def rows_of(family: Family) -> Partitioned:
            encoder = self._encoder(partial(family.encode, preparation))
            return Partitioned(encoder, preparation, encoder.encode(self.found.sample))

        def choose_without(fold: int) -> Choice:
            if len(candidates) == 1:
                return Choice(candidates[0].name, {})
            return choose(candidates, cache(lambda each: rows_of(each).sample_without(fold)))[0]

        def fit_without(fold: int, family: Family, settings: Settings) -> Trained:
            assert isinstance(family, ClusterFamily)
            fit = family.fit_files(rows_of(family), fold, settings)
            sample = rows_of(family).sample_without(fold)
            fit = with_cutoff(self.problem, fit, sample.X, sample.weights)
            return Trained(family, preparation, fit)

        def fit_all(family: Family) -> Final:
            link = usual_link(family, choices)
            trained = fit_without(NO_FOLD, family, link)

            def alike(fold: int) -> Trained:
                own = folds[fold]
                same = own.family is family and own.fit.predictor.link == trained.fit.predictor.link
                return own if same else fit_without(fold, family, link)

            return Final(
                trained,
                lambda: jackknife_margins(list(map(alike, range(count)))),
                lambda: [Refit(each, 1 - 1 / count) for each in folds],
            )

        choices: list[Choice] = []
        folds: list[Trained] = []
        for fold in range(count):
            progress(fold, count)
            choice = choose_without(fold)
            choices.append(choice)
            family = named[choice.family]
            trained = fit_without(fold, family, usual_link(family, [choice]))
            folds.append(replace(trained, fit=trained.fit.without_rows()))
        progress(count, count)
        return Validation(self._evaluate(folds), choices, fit_all)

    def _evaluate(self, folds: list[Trained]) -> Evaluation:
        data = self.data
        encoder = self._encoder(pd.DataFrame)
        sample = encoder.encode(self.found.sample)
        held_out = HeldOut(
            [partial(each.family.encode, each.preparation) for each in folds],
            [each.fit.predictor for each in folds],
            self._marginal(),
            1 if self.problem.positive is None else self.problem.positive,
        )
        evaluation = held_out.evaluate(encoder, sample, data.options)
        on_columns = column_findings(
            data.X, pd.Series(data.y), data.task, data.options.seed, linear=not data.labels
        )
        evaluation.findings = [*on_columns, *evaluation.findings]
        if not all(each.fit.converged for each in folds):
            evaluation.findings.append(Finding.of("not-converged"))
        return evaluation

    def add_up(self, preparation: Preparation, function: Callable[[Matrix], Array]) -> Array:
        encoder = self._encoder(preparation.encode)
        return encoder.map_reduce(lambda rows: function(rows.X), operator.add)

    def _encoder(self, features: Callable[[pd.DataFrame], Matrix]) -> Encoder:
        frame = self.found.sample.frame
        used = [*self.data.roles, self.data.target]
        shares = pd.util.hash_pandas_object(frame[used], index=False).value_counts(normalize=True)
        hashed = used if shares.max() < _COMMON_SHARE else []
        mean_weight = self.found.weight / self.rows
        folds = self.data.options.folds
        return Encoder(self.files, features, self._classes(), folds, hashed, mean_weight)

    def _classes(self) -> pd.Index:
        """What the files hold for each label: 1.0 for the class 1."""
        held = self.found.sample.frame[self.data.target].tolist()
        by_label = dict(zip(self.data.y.tolist(), held, strict=True))
        return pd.Index([by_label[label] for label in self.data.labels])

    def _marginal(self) -> Marginal:
        if not self.data.labels:
            mean = self.found.total / self.found.weight
            return Marginal(self.rows, mean=mean, has_zero=not self.data.y.all())
        counts = np.array([self.found.counts[value] for value in self._classes()])
        totals = np.array([self.found.class_weights[value] for value in self._classes()])
        weights = None if self.files.weight is None else totals * self.rows / self.found.weight
        labels = pd.Index(self.data.labels).to_numpy()
        return Marginal(self.rows, labels, counts, class_weights=weights)


def _row_numbers(files: Files, first: Table, selection: Selection) -> list[str]:
    """A column that counts the rows shows it in consecutive rows, and not in a sample."""
    names = [name for name in selection.inputs if files.kinds[name] == "number"]
    frame = first.typed(names)
    used, _ = assign_roles(frame, selection.kept)
    return [name for name in names if name not in used and frame[name].nunique() >= _LEAST_COUNTED]
