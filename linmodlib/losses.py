"""The losses, each beside its derivative with respect to the score f.

Every method works sample by sample: `y` and `f` have shape (n,), and so has the
result. The losses for two classes take labels y in {-1, +1}.

Examples
--------
>>> import numpy as np
>>> from linmodlib.losses import Hinge
>>> Hinge().value(y=np.array([1, 1, -1]), f=np.array([2.0, 0.25, 0.5]))
array([0.  , 0.75, 1.5 ])
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from linmodlib._types import Array, Indices


class Squared:
    """(y - f)^2, the loss of least squares, ridge and the lasso."""

    def value(self, y: Array, f: Array) -> Array:
        """Return the loss of each sample."""
        return (y - f) ** 2

    def gradient(self, y: Array, f: Array) -> Array:
        """Return its derivative in f."""
        return 2 * (f - y)


class Logistic:
    """log(1 + exp(-y f)), the log loss for two classes."""

    def value(self, y: Array, f: Array) -> Array:
        """Return the loss of each sample, in a form that cannot overflow."""
        margin = y * f
        return np.maximum(-margin, 0) + np.log1p(np.exp(-np.abs(margin)))

    def gradient(self, y: Array, f: Array) -> Array:
        """Return its derivative in f."""
        return -y * expit(-y * f)

    def value_and_gradient(self, y: Array, f: Array) -> tuple[Array, Array]:
        """Return both from one exponential, reusing arrays to spare the cache."""
        margin = y * f
        odds = -1.0 * np.abs(margin)
        np.exp(odds, out=odds)  # of the less likely class
        slope = np.maximum(odds, margin < 0)
        slope /= -1 - odds
        slope *= y
        value = _log1p(odds)
        value -= np.minimum(margin, 0)
        return value, slope

    def curvature(self, y: Array, f: Array) -> Array:
        """Return its second derivative in f."""
        return expit(f) * expit(-f)


class Softmax:
    """log(sum_k exp(f_k)) - f_y, the log loss for K classes.

    Here `y` holds class numbers from 0 to K - 1, and `f` has shape (n, K).
    """

    def value(self, y: Indices, f: Array) -> Array:
        """Return the loss of each sample, with shape (n,)."""
        return self.value_and_gradient(y, f)[0]

    def gradient(self, y: Indices, f: Array) -> Array:
        """Return its gradient in f, the probabilities minus the one-hot labels."""
        return self.value_and_gradient(y, f)[1]

    def value_and_gradient(self, y: Indices, f: Array) -> tuple[Array, Array]:
        """Return both for the price of one, in a form that cannot overflow."""
        terms = f - 1.0 * f.max(axis=1, keepdims=True)
        flat, true_class = terms.ravel("K"), _places(terms, np.asarray(y))
        lead = flat[true_class]
        np.exp(terms, out=terms)
        own = flat[true_class]
        # Summing the other classes apart keeps the digits of a loss near zero.
        flat[true_class] = 0.0
        others = terms.sum(axis=1)
        flat[true_class] = -others
        terms /= (own + others)[:, None]
        return _log1p(others + (own - 1)) - lead, terms


class Hinge:
    """max(0, 1 - y f), the loss of the support vector machine."""

    def value(self, y: Array, f: Array) -> Array:
        """Return the loss of each sample."""
        return np.maximum(0.0, 1 - y * f)

    def gradient(self, y: Array, f: Array) -> Array:
        """Return a subgradient in f; at the kink it is 0."""
        return np.where(y * f < 1, -y, 0.0)


class SquaredHinge:
    """max(0, 1 - y f)^2, a hinge with no kink."""

    def value(self, y: Array, f: Array) -> Array:
        """Return the loss of each sample."""
        return Hinge().value(y, f) ** 2

    def gradient(self, y: Array, f: Array) -> Array:
        """Return its derivative in f."""
        return -2 * y * Hinge().value(y, f)


@dataclass(frozen=True)
class EpsilonInsensitive:
    """max(0, abs(y - f) - epsilon), the loss of support vector regression."""

    epsilon: float

    def value(self, y: Array, f: Array) -> Array:
        """Return the loss of each sample."""
        return np.maximum(0.0, np.abs(y - f) - self.epsilon)

    def gradient(self, y: Array, f: Array) -> Array:
        """Return a subgradient in f; at the kinks it is 0."""
        return np.where(np.abs(y - f) > self.epsilon, np.sign(f - y), 0.0)


def _places(A: Array, y: Indices) -> Indices:
    """Return where each ``A[i, y[i]]`` lies in memory, which is quicker to look up."""
    if y.shape != (len(A),) or (len(y) and not 0 <= y.min() <= y.max() < A.shape[1]):
        raise ValueError(
            f"y must hold a class number from 0 to {A.shape[1] - 1} for each of the "
            f"{len(A)} rows of f."
        )
    row_step, class_step = (stride // A.itemsize for stride in A.strides)
    return np.arange(len(y)) * row_step + np.multiply(y, class_step, dtype=np.intp)


def _log1p(x: Array) -> Array:
    """Return log(1 + x). In float32, NumPy's log is several times the quicker."""
    if x.dtype != np.float32:
        return np.log1p(x)
    rounded = 1 + x
    return np.log(rounded) + (x - (rounded - 1)) / rounded
