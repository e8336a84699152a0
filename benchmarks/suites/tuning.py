"""A 6 x 4 grid with five folds on 4,000 rows, beside GridSearchCV on all cores."""

from collections.abc import Iterator
from functools import partial

from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split

from benchmarks import data
from benchmarks.peers import versions
from benchmarks.race import Case
from truefit.svm import TunedSVC

SLOW = True
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
CS = [0.1, 0.3, 1, 10, 30, 100]


def cases(options) -> Iterator[Case]:
    yield _case("generated, 20 columns", *data.classes(8000, 20))
    for name in ("spambase", "credit", "letter") if options.data else ():
        yield _case(name, *data.standardised(data.real(options.data, name)))


def _case(name: str, X, y) -> Case:
    X, new, y, truth = train_test_split(X, y, train_size=4000, random_state=0)
    gammas = [factor / X.shape[1] for factor in (0.03, 0.2, 1, 5)]
    searches = {
        label: GridSearchCV(make(), {"C": CS, "gamma": gammas}, cv=FOLDS, n_jobs=-1)
        for label, make in versions("svm", "SVC").items()
    } | {"truefit": TunedSVC(CS, gammas, cv=FOLDS)}
    fits = {label: partial(search.fit, X, y) for label, search in searches.items()}
    return Case(
        name, fits, lambda search: f"held-out accuracy {search.score(new, truth):.4f}", "tuning"
    )
