"""Each model's objective, recomputed from its coefficients without linmodlib."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics.pairwise import rbf_kernel

from linmodlib._types import Array


def squared(model: Any, X: Array, y: Array, lam: Any, l1_ratio: float = 0.0) -> Any:
    """Return the elastic net's objective: for a path, one for each lam."""
    w = model.coef_.T
    residuals = (X @ w + model.intercept_).T - y
    penalty = l1_ratio * np.abs(w).sum(axis=0) + (1 - l1_ratio) * (w**2).sum(axis=0)
    return (residuals**2).mean(axis=-1) + lam * penalty


def logistic(model: Any, X: Array, y: Array, lam: float) -> float:
    """Return the objective of logistic or softmax regression."""
    scores = X @ model.coef_.T + model.intercept_
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    own = scores[np.arange(len(y)), np.unique(y, return_inverse=True)[1]]
    return (logsumexp(scores, axis=1) - own).mean() + lam * (model.coef_**2).sum()


def hinge(model: Any, X: Array, y: Array, lam: float) -> float:
    """Return the linear SVM's objective, summed over the pairs of classes."""
    scores = X @ model.coef_.T + model.intercept_
    if len(model.classes_) > 2 and not hasattr(model, "certificate_"):
        scores = -scores  # LIBSVM's pairs are positive for the first class
    return _pair_losses(scores, y) + lam * (model.coef_**2).sum()


def _pair_losses(scores: Array, y: Array) -> float:
    total = 0.0
    for pair, (first, second) in enumerate(combinations(np.unique(y), 2)):
        signs = 1.0 * (y == second) - (y == first)
        total += np.maximum(0, 1 - signs * scores[:, pair])[signs != 0].sum()
    return total / len(y)


def kernel_hinge(model: Any, X: Array, y: Array, lam: float, gamma: float) -> float:
    """Return the RBF SVM's objective, summed over the pairs of classes."""
    beta, b = model.dual_coef_, model.intercept_
    if len(model.classes_) > 2 and not hasattr(model, "certificate_"):
        beta, b = -_unpack_libsvm(model), -b
    values, norms = _expansion(X, model.support_, beta, gamma)
    return _pair_losses(values + b, y) + lam * norms


def kernel_tube(
    model: Any, X: Array, y: Array, lam: float, gamma: float, epsilon: float
) -> float:
    """Return the objective of support vector regression with an RBF kernel."""
    values, norm = _expansion(X, model.support_, model.dual_coef_, gamma)
    misses = np.abs(y - values[:, 0] - model.intercept_)
    return np.maximum(0, misses - epsilon).mean() + lam * norm


def kernel_squared(model: Any, X: Array, y: Array, lam: float, gamma: float) -> float:
    """Return the objective of kernel ridge regression with an RBF kernel."""
    values, norm = _expansion(X, np.arange(len(y)), model.dual_coef_, gamma)
    return ((y - values[:, 0] - model.intercept_) ** 2).mean() + lam * norm


def _expansion(X: Array, rows: Any, beta: Array, gamma: float) -> tuple[Array, float]:
    """Return K beta, with a column for each row of beta, and the sum of beta.K.beta."""
    beta, centres = np.atleast_2d(beta).T, X[rows]
    blocks = np.array_split(X, len(X) // 500 + 1)
    values = np.vstack([rbf_kernel(block, centres, gamma) @ beta for block in blocks])
    return values, float((beta * values[rows]).sum())


def _unpack_libsvm(model: Any) -> Array:
    """Return a row of coefficients for each pair, from LIBSVM's K - 1 packed rows."""
    n_classes, packed = len(model.n_support_), model.dual_coef_
    owner = np.repeat(np.arange(n_classes), model.n_support_)
    return np.array(
        [
            packed[second - 1] * (owner == first) + packed[first] * (owner == second)
            for first, second in combinations(range(n_classes), 2)
        ]
    )
