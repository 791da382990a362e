"""The loss of two classes and its gradient, from one reading of each row.

With one score a row, the products wait for memory, not for arithmetic.
"""

import numpy as np

from linmodlib._compiled import ANY_ORDER, compiled
from linmodlib._log_loss import two_classes
from linmodlib._types import Array, Indices

_RUN = 128  # rows, which stay in the cache for both products


@compiled(calls=[two_classes], fastmath=ANY_ORDER)
def add_loss_gradient(
    X: Array, y: Indices, weights: Array, theta: Array, slopes: Array, gradient: Array
) -> float:
    """Add to `gradient`, fill in the loss's `slopes`, and return the loss.

    `theta` and `gradient` end with an entry for b.
    """
    n, d = X.shape
    signs, scores = np.empty(_RUN + 1, X.dtype), np.empty(_RUN + 1, X.dtype)
    sums, losses, loss = np.empty(d, X.dtype), np.empty(_RUN), 0.0
    for start in range(0, n, _RUN):
        count = min(_RUN, n - start)
        for i in range(0, count, 2):  # two rows at a time halve the loops' overhead
            one, two = np.uint64(start + i), np.uint64(min(start + i + 1, n - 1))
            first = second = theta[d]
            for j in range(d):
                first += X[one, j] * theta[j]
                second += X[two, j] * theta[j]
            scores[i], scores[i + 1] = first, second
            signs[i], signs[i + 1] = 2 * y[one] - 1, 2 * y[two] - 1
        two_classes(signs, scores[:count], losses, slopes[start:])
        pulls, total = scores, 0.0
        for i in range(count):
            row = np.uint64(start + i)
            pulls[i] = pull = weights[row] * slopes[row]
            loss, total = loss + weights[row] * losses[i], total + pull
        pulls[count] = 0.0
        for j in range(d):
            sums[j] = 0.0
        for i in range(0, count, 2):
            one, two = np.uint64(start + i), np.uint64(min(start + i + 1, n - 1))
            first, second = pulls[i], pulls[i + 1]
            for j in range(d):
                sums[j] += first * X[one, j] + second * X[two, j]
        for j in range(d):
            gradient[j] += sums[j]
        gradient[d] += total
    return loss
