"""The perceptron."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from linmodlib._inputs import check_count
from linmodlib._types import Array, Indices
from linmodlib.certificate import Certificate
from linmodlib.models._linear_pairs import LinearPairsClassifier
from linmodlib.models._one_vs_one import Pair
from linmodlib.solvers.centring import centre
from linmodlib.solvers.perceptron import (
    MAX_EPOCHS,
    PerceptronFit,
    perceptron,
    rescaled_perceptron,
)


class Perceptron(LinearPairsClassifier):
    """Some hyperplane that separates the classes, found by correcting mistakes.

    It runs :func:`linmodlib.solvers.perceptron.perceptron` on the distinct rows,
    standardised and in a fixed shuffled order, so neither units, repeats nor the
    order of the rows affect the plane. More than two classes are fitted one against
    one.

    A pair that has not finished after 1,000 epochs is tested for separability. If it
    is separable, the other epochs run in coordinates that widen its margin. If it is
    not, or at `max_iter`, the fit stops with a ConvergenceWarning and keeps the best
    plane that it found.

    Parameters
    ----------
    max_iter : int, default 2000
        The most epochs, or passes over the data.

    Attributes
    ----------
    coef_, intercept_ : arrays of shape (pairs, d) and (pairs,)
        In the units of X, with one row for each pair of classes, as in `LinearSVM`.
    n_updates_ : int
        The corrections made, over all pairs.
    certificate_ : Certificate
        Its `objective` and `gap` both count the training samples that the worst
        pair's plane gets wrong or passes through.

    Examples
    --------
    >>> x = np.arange(1, 11).reshape(-1, 1)
    >>> model = Perceptron().fit(x, x.ravel() > 7)
    >>> model.score(x, x.ravel() > 7), model.certificate_.converged
    (1.0, True)
    """

    def __init__(self, *, max_iter: int = 2 * MAX_EPOCHS) -> None:
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and labels y of shape (n,), and return the model.

        A row of weight zero is left out. Other weights, like repeats, do not move
        the plane; they only multiply that row's mistake in the certificate.
        """
        max_iter = check_count("max_iter", self.max_iter)
        data = self._training_set(X, y, sample_weight)

        def fit_pair(pair: Pair) -> tuple[Array, float, PerceptronFit, float]:
            points = data.X[pair.rows]
            order = _visiting_order(points, pair.signs)
            Z, mean = centre(points[order], in_place=True)
            scale = np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
            scale[scale == 0] = np.inf
            Z /= scale
            fit = _fit_pair(Z, pair.signs[order], max_iter)
            w = fit.w / scale
            b = fit.b - mean @ w
            wrong = pair.signs * (points @ w + b) <= 0
            count = float(data.weights[pair.rows] @ wrong * data.total_weight)
            return pair.orientation * w, pair.orientation * b, fit, count

        ws, bs, fits, mistakes = zip(*self._fit_each_pair(data, fit_pair), strict=True)
        # Adding zero turns -0.0 into 0.0, which prints better.
        self.coef_, self.intercept_ = np.array(ws) + 0.0, np.array(bs) + 0.0
        self.n_updates_ = sum(fit.n_updates for fit in fits)
        worst = float(f"{max(mistakes):.12g}")  # whole counts stay whole
        epochs = max(fit.n_epochs for fit in fits)
        self._keep_certificate(
            Certificate(worst, worst, epochs, converged=not worst),
            "The classes may not be separable: use LinearSVM, or raise max_iter."
            if epochs == max_iter
            else "No hyperplane separates the classes in float64: use LinearSVM.",
        )
        return self


def _fit_pair(Z: Array, signs: Array, max_iter: int) -> PerceptronFit:
    plain = perceptron(Z, signs, max_iter=min(max_iter, MAX_EPOCHS))
    if not plain.n_mistakes or plain.n_epochs == max_iter:
        return plain
    # Only a fit that gets this far pays for importing scipy.optimize.
    from linmodlib.solvers.separability import separability

    if not separability(Z, signs):
        return plain
    rescaled = rescaled_perceptron(Z, signs, max_iter=max_iter - plain.n_epochs)
    return replace(
        min(plain, rescaled, key=lambda fit: fit.n_mistakes),
        n_updates=plain.n_updates + rescaled.n_updates,
        n_epochs=plain.n_epochs + rescaled.n_epochs,
    )


def _visiting_order(X: Array, signs: Array) -> Indices:
    """Shuffle the distinct samples in a way that depends only on their values."""
    # Sorting first removes the caller's order. Most rows differ in an early column.
    for width in (1, 8, X.shape[1]):
        order = np.lexsort((signs, *X[:, :width].T[::-1]))
        leading = X[order, :width]
        new = (leading[1:] != leading[:-1]).any(axis=1)
        if new.all():
            break
    order = order[np.append(True, new | (np.diff(signs[order]) != 0))]
    return order[np.random.default_rng(0).permutation(len(order))]
