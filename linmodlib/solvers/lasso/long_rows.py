"""Share the passes over a long, slim table between threads, by blocks of rows.

BLAS would give each thread some columns of every row, so that each read all of X.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from linmodlib._threads import even_parts, in_parallel, one_blas_thread, threads_for
from linmodlib._types import Array
from linmodlib.solvers.least_squares.gram import SLIM

_WORTH_SHARING = 2**20  # entries, for each thread
_LONG = 16  # rows for each column


def is_long(X: Array) -> bool:
    """Say whether X is large and slim, and stored a row at a time."""
    large = X.size >= _WORTH_SHARING and X.ndim == 2 and X.flags.c_contiguous
    return large and X.shape[1] <= min(SLIM, len(X) // _LONG)


def threads_on(X: Array) -> AbstractContextManager[Any]:
    """Return the context to work in. Once woken, BLAS's threads would hinder ours."""
    return one_blas_thread() if is_long(X) else threads_for(X.size)


def over_rows[R](work: Callable[[slice], R], X: Array) -> list[R]:
    """Return work(rows) for each block of a long X, or else for all its rows."""
    if not is_long(X):
        return [work(slice(0, len(X)))]
    count = 2 * -(-X.size // (2 * _WORTH_SHARING))
    return in_parallel(work, even_parts(len(X), count), "Lasso")
