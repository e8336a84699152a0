"""Each kind of model that the folds tried, with its score and why it was or was not chosen."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from truefit.evaluation import Evaluation
from truefit.model.explanation.learnt import Candidate
from truefit.model.interface.family import Family
from truefit.model.pipeline.choice import Choice
from truefit.prose import candidates as wording


def weigh_candidates(
    families: Sequence[Family], chosen: Family, choices: Sequence[Choice], found: Evaluation
) -> list[Candidate]:
    """`families` has the simplest first. One that had no rival has the evaluation's own score."""
    scores = _mean_scores(choices, chosen.name)
    if not scores:
        score = _finite(found.scores[found.headline].value)
        reason = wording.unopposed(asked=chosen.problem.options.model != "auto")
        folds = int(found.folds.max()) + 1
        return [Candidate(chosen.name, chosen.title, found.headline, score, folds, True, reason)]
    weighed = []
    for family in (each for each in families if each.name in scores or each is chosen):
        wins = sum(choice.family == family.name for choice in choices)
        rank = families.index(family) - families.index(chosen)
        reason = wording.outcome(rank, wins, len(choices))
        score = _finite(scores.get(family.name, np.nan))
        metric = choices[0].metric
        weighed.append(Candidate(family.name, family.title, metric, score, wins, not rank, reason))
    return weighed


def _mean_scores(choices: Sequence[Choice], chosen: str) -> dict[str, float]:
    """Some folds are harder, so a family that only some tried is placed by its gap in those."""
    table = pd.DataFrame([choice.scores for choice in choices if choice.scores])
    if chosen not in table:
        return dict(table.mean().to_dict())
    gaps = table.sub(table[chosen], axis=0).mean()
    return dict((table[chosen].mean() + gaps).to_dict())


def _finite(score: float) -> float | None:
    return score if np.isfinite(score) else None
