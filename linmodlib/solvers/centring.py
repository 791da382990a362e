"""Subtract the weighted mean, which takes the unpenalised intercept out of a problem.

For squared loss the best intercept is ``b = mean(y) - w.mean(x)``, so w can be fitted
to centred data alone. For other losses, centring is a change of variable that keeps
a large offset from swamping the variation in a column.
"""

import numpy as np

from linmodlib._types import Array


def centre(
    values: Array, weights: Array | None = None, *, in_place: bool = False
) -> tuple[Array, Array]:
    """Return a centred copy of `values`, and the mean that was taken off.

    The centred values are accurate relative to their spread, however large the
    offset, and a constant column becomes exactly zero.

    Parameters
    ----------
    values : array of shape (n, d) or (n,)
        The copy keeps its memory order.
    weights : array of shape (n,), optional
        Weights that sum to 1. By default they are equal.
    in_place : bool
        Whether to overwrite `values` instead.

    Examples
    --------
    >>> import numpy as np
    >>> centred, mean = centre(np.array([[0.1, 1e9], [0.1, 1e9 + 2], [0.1, 1e9 + 4]]))
    >>> centred.tolist(), mean.tolist()
    ([[0.0, -2.0], [0.0, 0.0], [0.0, 2.0]], [0.1, 1000000002.0])
    """
    if weights is None:
        weights = np.full(len(values), 1 / len(values))
    # Nearby numbers subtract exactly, so taking off one row first removes an offset
    # without error. The heaviest row is the one that cannot lie far from the mean.
    anchor = values[weights.argmax()].copy()
    centred = np.subtract(values, anchor, out=values if in_place else None)
    rest = weights @ centred
    centred -= rest
    return centred, anchor + rest
