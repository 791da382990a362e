"""What regressors and classifiers share: their training set and their certificate."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from linmodlib._estimator import Estimator, check_sample_weight
from linmodlib._inputs import as_vector, check_number, require_finite
from linmodlib._types import Array, Indices
from linmodlib.certificate import Certificate, ConvergenceWarning
from linmodlib.models._labels import encode_labels


@dataclass(frozen=True)
class TrainingSet:
    """The rows of positive weight. `X` and `y` may be the caller's own arrays."""

    X: Array
    y: np.ndarray  # targets, or positions in `classes_`
    weights: Array  # they sum to 1, so `weights @ losses` is the mean loss
    total_weight: float  # n, when a weight counts the repeats of a row
    kept: Indices | None  # None if no row was dropped

    @cached_property
    def rows(self) -> Indices:
        """Where each row stands in the caller's X."""
        return np.arange(len(self.y)) if self.kept is None else self.kept

    def positions(self, some: Indices) -> Indices:
        """Return ``rows[some]``, without listing every row."""
        return some if self.kept is None else self.kept[some]

    @classmethod
    def of(cls, X: Array, y: np.ndarray, weights: Array) -> TrainingSet:
        """Drop the rows of weight zero, and normalise the other weights."""
        rows = None
        if np.count_nonzero(weights) < len(X):
            rows = np.flatnonzero(weights)
            X, y, weights = X[rows], y[rows], weights[rows]
        total = float(weights.sum())
        return cls(X, y, weights / total, total, rows)


class Model(Estimator):
    """An estimator whose fit ends with a certificate."""

    def _keep_certificate(self, certificate: Certificate, advice: str) -> None:
        """Store the certificate, and warn with the advice if the fit fell short."""
        self.certificate_ = certificate
        self.n_iter_ = certificate.n_iter
        if not certificate.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge: after {certificate.n_iter} "
                f"steps its objective is {certificate.objective:.6g}, with a gap of "
                f"{certificate.gap:.2g}. {advice}",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _require_target(self, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y "
                "is None."
            )

    def _linear_scores(self, X: Any, coef: Array, intercept: Any) -> Array:
        """Return X @ coef.T + intercept, reading X once."""
        matrix = self._match_columns(X, check_finite=False)
        with np.errstate(invalid="ignore", over="ignore"):
            scores = matrix @ coef.T
        # NaN and infinity reach the scores, unless BLAS skips a zero coefficient.
        if not (np.isfinite(np.vdot(scores, scores)) and coef.all()):
            require_finite(matrix, "X", self._columns)
        scores += intercept
        return scores


class Regressor(RegressorMixin, Model):
    """A model of a number."""

    def _training_set(
        self, X: Any, y: Any, sample_weight: Any, *, check_finite: bool = True
    ) -> TrainingSet:
        self._require_target(y)
        # Weights may drop rows, after which an error could not name the right one.
        check_finite = check_finite or sample_weight is not None
        matrix = self._learn_columns(X, check_finite=check_finite)
        n = len(matrix)
        y, weights = as_vector(y, "y", n), check_sample_weight(sample_weight, n)
        return TrainingSet.of(matrix, y, weights)


class LinearRegressor(Regressor):
    """A regressor that predicts with `coef_` and `intercept_`."""

    coef_: Array
    intercept_: float

    def predict(self, X: Any) -> Array:
        """Return w.x + b for each row of X, with shape (n,)."""
        self._require_fitted()
        return self._linear_scores(X, self.coef_, self.intercept_)


class Classifier(ClassifierMixin, Model):
    """A model of a label, which predicts the class with the highest score."""

    def _training_set(
        self, X: Any, y: Any, sample_weight: Any, class_weight: Any = None
    ) -> TrainingSet:
        """Check the input and set `classes_`, which omits classes of weight zero."""
        self._require_target(y)
        matrix = self._learn_columns(X)
        classes, codes = encode_labels(y, len(matrix))
        weights = check_sample_weight(sample_weight, len(matrix))
        if class_weight is not None:
            totals = np.bincount(codes, weights).astype(np.float64)
            weights = weights * _class_factors(class_weight, classes, totals)[codes]
        if sample_weight is not None or class_weight is not None:
            present = np.bincount(codes, weights) > 0
            classes, codes = classes[present], (present.cumsum() - 1)[codes]
        if len(classes) < 2:
            raise ValueError(
                f"{type(self).__name__} needs at least 2 classes of positive weight, "
                f"but y has {len(classes)} class: {classes.tolist()}."
            )
        self.classes_ = classes
        return TrainingSet.of(matrix, codes, weights)

    def decision_function(self, X: Any) -> Array:
        """Return scores: (n, K), or for two classes (n,), positive for the second."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """Return the label of each row of X, with shape (n,)."""
        scores = self.decision_function(X)
        best = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)
        return self.classes_[best]


def _class_factors(class_weight: Any, classes: np.ndarray, totals: Array) -> Array:
    """Return the factor on each class's weights, given the classes' total weights."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros_like(totals), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            "class_weight must be None, 'balanced' or a dict from label to weight; "
            f"got {class_weight!r}."
        )
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so an extra key is a mistake only beside a missing one.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but y holds only {labels}.")
    return np.array(
        [
            check_number(f"class_weight[{label!r}]", class_weight.get(label, 1.0))
            for label in labels
        ]
    )
