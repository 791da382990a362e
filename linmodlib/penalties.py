"""The penalties, each beside its gradient or its proximal map.

`prox(v, step)` is the w that minimises ||w - v||^2 / 2 + step * penalty(w).

Examples
--------
>>> import numpy as np
>>> from linmodlib.penalties import L1
>>> L1().prox(np.array([3.0, 0.5, -2.0]), step=1.0)
array([ 2.,  0., -1.])
"""

from dataclasses import dataclass

import numpy as np

from linmodlib._types import Array


def soft_threshold[Values: (float, Array)](v: Values, threshold: float) -> Values:
    """Move v towards zero by `threshold`, and stop at zero."""
    return v - np.minimum(np.maximum(v, -threshold), threshold)


class SquaredL2:
    """||w||^2, the penalty of ridge, logistic regression and the SVMs."""

    def value(self, w: Array) -> float:
        """Return the penalty."""
        return float(np.vdot(w, w))

    def gradient(self, w: Array) -> Array:
        """Return its gradient."""
        return 2 * w

    def prox(self, v: Array, step: float) -> Array:
        """Return its proximal map, which shrinks every entry by one factor."""
        return v / (1 + 2 * step)


class L1:
    """||w||_1, the penalty of the lasso."""

    def value(self, w: Array) -> float:
        """Return the penalty."""
        return float(np.abs(w).sum())

    def prox(self, v: Array, step: float) -> Array:
        """Return its proximal map, which sets small entries to zero."""
        return soft_threshold(v, step)


@dataclass(frozen=True)
class L1L2:
    """r ||w||_1 + (1 - r) ||w||^2 with r = `l1_ratio`, the elastic net's penalty."""

    l1_ratio: float

    def value(self, w: Array) -> float:
        """Return the penalty."""
        r = self.l1_ratio
        return r * L1().value(w) + (1 - r) * SquaredL2().value(w)

    def prox(self, v: Array, step: float) -> Array:
        """Return its proximal map: threshold, then shrink."""
        r = self.l1_ratio
        return SquaredL2().prox(L1().prox(v, step * r), step * (1 - r))
