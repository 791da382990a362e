"""A classifier with one hyperplane for each pair of classes."""

from typing import Any

from linmodlib._types import Array
from linmodlib.geometry import Hyperplane
from linmodlib.models._one_vs_one import OneVsOneClassifier


class LinearPairsClassifier(OneVsOneClassifier):
    """Scores each pair with one row of `coef_` and one entry of `intercept_`."""

    coef_: Array
    intercept_: Array

    def hyperplane(self) -> Hyperplane:
        """Return the boundary between two classes, positive towards `classes_[1]`."""
        self._require_fitted()
        if len(self.classes_) > 2:
            raise ValueError(
                f"With {len(self.classes_)} classes there is a plane for each pair: "
                "use Hyperplane(coef_[k], intercept_[k])."
            )
        return Hyperplane(self.coef_, self.intercept_)

    def _pair_scores(self, X: Any) -> Array:
        return self._linear_scores(X, self.coef_, self.intercept_)
