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

from linmodlib._log_loss import many_classes, two_classes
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
        """Return both from one exponential."""
        f = _floats(f)
        y = np.ascontiguousarray(y, f.dtype)
        if f.ndim != 1 or y.shape != f.shape:
            raise ValueError(
                f"y and f must both have shape (n,); got {y.shape} and {f.shape}."
            )
        value, slope = np.empty(len(f)), np.empty_like(f)
        two_classes(y, f, value, slope)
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
        by_class, y = _floats(f.T), _class_numbers(y, *f.shape)
        value, slopes = np.empty(len(y)), np.empty_like(by_class)
        many_classes(y, by_class, value, slopes)
        return value, slopes.T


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


def _class_numbers(y: Indices, n_rows: int, n_classes: int) -> Indices:
    y = np.asarray(y).astype(np.intp, order="C", casting="same_kind", copy=False)
    # Read as unsigned, a negative number is too large.
    if y.shape != (n_rows,) or y.view(np.uintp).max(initial=0) >= n_classes:
        raise ValueError(
            f"y must hold a class number from 0 to {n_classes - 1} for each of the "
            f"{n_rows} rows of f."
        )
    return y


def _floats(f: Array) -> Array:
    """Return the scores in C order, and in float64 unless they are in float32."""
    f = np.asarray(f)
    return np.ascontiguousarray(f, None if f.dtype == np.float32 else np.float64)
