"""What an evaluation returns. All but its rows goes to JSON and back."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from truefit.advice import with_flags
from truefit.prose import scores as wording
from truefit.prose.findings import message
from truefit.prose.layout import Block, as_html, as_text

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

# An array that the task or the origin of a result may leave None. As with typeshed's MaybeNone, an
# editor knows the array, and a caller who knows that it is there need not prove it.
MaybeArray: TypeAlias = "NDArray[Any] | Any"
Task = Literal["regression", "classification"]

_MOST_CLASSES_SHOWN = 12
PATTERNS = ("curved-residuals", "skewed-residuals", "uneven-variance")
_FIGURES = ("value", "low", "high", "baseline")


@dataclass(frozen=True)
class Score:
    """One metric, its 95% interval, and what a trivial prediction scores.

    Attributes
    ----------
    value : float
        The metric, of all held-out predictions together.
    low, high : float
        The ends of the interval. An end that the rows cannot bound is infinite.
    baseline : float
        The metric of a prediction that ignores X.
    greater_is_better : bool
        False for a loss.
    """

    value: float
    low: float
    high: float
    baseline: float
    greater_is_better: bool = True

    @property
    def beats_baseline(self) -> bool:
        """Whether the whole interval is on the better side of the baseline."""
        return self.low > self.baseline if self.greater_is_better else self.high < self.baseline

    @property
    def interval(self) -> str:
        """Such as "0.41 to 0.56", or "12.3 or more" where it is open."""
        return wording.cells(self)[1]

    def __str__(self) -> str:
        return "{} ({}; baseline {})".format(*wording.score_cells(self))


@dataclass(frozen=True)
class Finding:
    """A reason to doubt the scores.

    Attributes
    ----------
    code : str
        Its kind, such as "leak".
    message : str
        The evidence in words, and then a next step.
    columns : tuple of str
        The columns that it is about.
    evidence : dict
        The figures that the message is made from.
    """

    code: str
    message: str
    columns: tuple[str, ...] = ()
    evidence: dict[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, code: str, columns: Iterable[str] = (), **evidence: object) -> Self:
        """Make a finding, and word its message from the evidence.

        Parameters
        ----------
        code : str
            One that `truefit.prose.findings` words.
        columns : iterable of str
            The columns that it is about.
        **evidence
            What that code's wording takes, in JSON's types.

        Returns
        -------
        Finding
        """
        columns = tuple(columns)
        return cls(code, message(code, columns, evidence), columns, evidence)

    def with_evidence(self, **more: object) -> Self:
        """Word the finding again, with what the caller knows besides.

        Parameters
        ----------
        **more
            Evidence to add or to replace.

        Returns
        -------
        Finding
        """
        return self.of(self.code, self.columns, **self.evidence | more)

    @property
    def harmless(self) -> bool:
        """Whether the scores stand all the same, and say all that they seem to."""
        fair_copies = self.code == "duplicates" and not self.evidence.get("tested_on_a_copy")
        return fair_copies or self.code in ("collinear", *PATTERNS)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Displayed(ABC):
    """A result that shows itself in a terminal, in a notebook and as JSON."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def to_json(self, indent: int | None = None) -> str:
        """Give `to_dict` as strict JSON.

        Parameters
        ----------
        indent : int, optional
            Spaces for each level. By default all is on one line.

        Returns
        -------
        str
        """
        return json.dumps(self.to_dict(), indent=indent, ensure_ascii=False, allow_nan=False)

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


@dataclass(repr=False, eq=False)
class Evaluation(Displayed):
    """Scores with intervals, findings, and the predictions that they come from.

    JSON leaves out the fields from `rows` on, so they are None in an evaluation rebuilt from it.

    Attributes
    ----------
    task : {"regression", "classification"}
        What was predicted.
    scores : dict of str to Score
        The first is the headline.
    findings : list of Finding
        Reasons to doubt the scores.
    n_rows : int
        The distinct rows that were predicted.
    method, baseline : str
        How the rows were held out, and what the baseline predicts, in words.
    labels : list or None
        The classes, in order.
    pos_label : label or None
        Of two classes, the one that precision, recall and F1 are about.
    confusion_matrix : ndarray of shape (n_classes, n_classes) or None
        True labels down, and predicted labels across. Any weights are scaled to average one row.
    report : dict or None
        For each class, its "precision", "recall", "f1-score" and "support".
    importance : dict of str to float or None
        What shuffling each column does, the greatest first.
    importance_of : {"score", "prediction"}
        Whether that is the fall in R² or balanced accuracy, as from `evaluate`, or how far a
        prediction moves on average, as from `fit`.
    cutoffs : list of dict or None
        For two classes with probabilities: each "cutoff", the share of rows "picked" from it up,
        and their "precision", "recall", "false_alarms" and "f1".
    target : str or None
        The name of y.
    weighted : bool
        Whether the scores weight the rows.
    rows, folds : ndarray of shape (n_predictions,) or None
        Each prediction's position in X, rising, and its fold.
    truth, predictions : ndarray of shape (n_predictions,) or None
        The true and the held-out values or labels.
    weights : ndarray of shape (n_predictions,) or None
        Their `sample_weight`.
    decision : ndarray of shape (n_predictions,) or None
        Of two classes, a score that is higher for `pos_label`.
    probabilities : ndarray of shape (n_predictions, n_classes) or None
        A column for each of `labels`.
    times : ndarray of shape (n_predictions,) or None
        From `fit` with `time`, that column.
    extracts : list or None
        What the `extract` function of `evaluate` gave for each fold.
    """

    task: Task
    scores: dict[str, Score]
    findings: list[Finding]
    n_rows: int
    method: str
    baseline: str
    labels: list[Any] | None = None
    pos_label: Any = None
    confusion_matrix: MaybeArray = None
    report: dict[str, dict[str, float]] | None = None
    importance: dict[str, float] | None = None
    importance_of: Literal["score", "prediction"] = "score"
    cutoffs: list[dict[str, float]] | None = None
    target: str | None = None
    weighted: bool = False
    rows: MaybeArray = None
    folds: MaybeArray = None
    truth: MaybeArray = None
    predictions: MaybeArray = None
    weights: MaybeArray = None
    decision: MaybeArray = None
    probabilities: MaybeArray = None
    times: MaybeArray = None
    extracts: list[Any] | None = None

    @property
    def headline(self) -> str:
        """The name of the score to read first."""
        return next(iter(self.scores))

    def to_frame(self) -> "pd.DataFrame":
        """The scores as a pandas frame, indexed by metric."""
        import pandas as pd

        table = [[getattr(score, key) for key in _FIGURES] for score in self.scores.values()]
        return pd.DataFrame(table, pd.Index(list(self.scores), name="metric"), list(_FIGURES))

    def to_dict(self) -> dict[str, Any]:
        """Everything but the rows, in JSON's types. A figure that is not finite becomes None."""
        return {name: jsonable(getattr(self, name)) for name in _STORED}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Rebuild an evaluation, without its rows.

        Parameters
        ----------
        stored : dict
            What `to_dict` gave. Anything else raises ValueError.

        Returns
        -------
        Evaluation
        """
        import numpy as np

        try:
            self = cls(**{name: stored[name] for name in _STORED if name in stored})
            self.scores = {name: _read_score(each) for name, each in stored["scores"].items()}
            self.findings = [
                Finding(each["code"], each["message"], tuple(each["columns"]), each["evidence"])
                for each in stored["findings"]
            ]
            if self.confusion_matrix is not None:
                self.confusion_matrix = np.array(self.confusion_matrix, np.int64)
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise ValueError(f"this is not a saved evaluation: {error!r}") from None
        return self

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Rebuild an evaluation, without its rows.

        Parameters
        ----------
        text : str
            What `to_json` gave.

        Returns
        -------
        Evaluation
        """
        return cls.from_dict(json.loads(text))

    def _heading(self) -> str:
        text = wording.heading(self.task, self.n_rows, self.method, self.baseline, self.pos_label)
        return text + wording.weighting(self.weighted)

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [self._heading(), wording.score_table(self.scores)]
        if self.report is not None and len(self.report) <= _MOST_CLASSES_SHOWN:
            blocks.append(wording.class_table(self.report))
            blocks.append(wording.confusion_table(self.report, self.confusion_matrix))
        findings = [str(each) for each in self.findings]
        return [*blocks, *(findings or ["No findings."])]


_FIELDS = [each.name for each in fields(Evaluation)]
_STORED = _FIELDS[: _FIELDS.index("rows")]


def flagged(evaluation: Evaluation) -> Evaluation:
    """A copy for the command line, whose findings advise flags in place of keywords."""
    findings = [replace(each, message=with_flags(each.message)) for each in evaluation.findings]
    return replace(evaluation, findings=findings)


def jsonable(value: Any) -> Any:
    """The value in JSON's types, with text for any that it lacks."""
    if is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _read_score(stored: dict[str, Any]) -> Score:
    """Beside a value, an end that is null is open."""
    null = dict.fromkeys(_FIGURES, math.nan)
    if stored["value"] is not None:
        null |= {"low": -math.inf, "high": math.inf}
    figures = {key: null[key] if stored[key] is None else float(stored[key]) for key in _FIGURES}
    return Score(**figures, greater_is_better=bool(stored["greater_is_better"]))
