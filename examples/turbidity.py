"""Score water-turbidity forecasts with a percentage error that stays sane near zero.

The readings are generated: mostly clear water, with a few storms.
"""

import numpy as np

from truefit.linear_model import LinearRegression
from truefit.metrics import make_scorer, mean_absolute_percentage_error, thresholded_ape
from truefit.model_selection import cross_val_score, train_test_split

THRESHOLD = 290_000  # below this reading, an error counts as a share of the threshold

rng = np.random.default_rng(0)
rain, flow = rng.exponential(1, (2, 1000))
X = np.column_stack([rain, flow])
turbidity = np.abs(200_000 * rain + 50_000 * flow + rng.normal(0, 30_000, 1000))

X_train, X_test, y_train, y_test = train_test_split(X, turbidity, random_state=0)
forecast = LinearRegression().fit(X_train, y_train).predict(X_test)

print(f"Plain percentage error: {mean_absolute_percentage_error(y_test, forecast):.1%}")
print(f"Thresholded: {thresholded_ape(y_test, forecast, threshold=THRESHOLD):.1%}")

scorer = make_scorer(thresholded_ape, greater_is_better=False, threshold=THRESHOLD)
folds = cross_val_score(LinearRegression(), X, turbidity, scoring=scorer)
print(f"Thresholded, over five folds: {-folds.mean():.1%}")
