"""scikit-learn's mixins, scoring with truefit's metrics."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from truefit.metrics import accuracy_score, r2_score


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions for X."""
        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy of the predictions for X."""
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))
