"""Decide which threads do the work: BLAS's, ours, or only the caller's.

BLAS gains little from threads on small operations. And each call waits for all its
threads, which takes milliseconds when other programs hold the cores, so a fit can take
100 times as long. Independent blocks of work do better with one thread each.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import RLock
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from linmodlib._helpers import with_helpers
from linmodlib._progress import progress
from linmodlib._types import Array

_NEVER_SHARED = 2**12  # BLAS does not share out work on so few entries
_WORTH_SHARING = 2**20
_LARGE_TRIANGLE = 2500

# The limit holds for the whole process, so the last of its users lifts it.
_lock = RLock()
_users: set[object] = set()
_counts_before: list[int] = []


def threads_for(n_entries: int) -> AbstractContextManager[Any]:
    """Return a context in which to work on matrices with this many entries."""
    small = _NEVER_SHARED < n_entries < _WORTH_SHARING
    return one_blas_thread() if small else nullcontext()


def threads_for_triangle(size: int) -> AbstractContextManager[Any]:
    """Do the same for Cholesky's factorisation, which gains from threads much later."""
    return threads_for(size * size if size > _LARGE_TRIANGLE else min(size, 100) ** 2)


def in_parallel[T, R](
    work: Callable[[T], R],
    tasks: Sequence[T],
    description: str,
    *,
    threaded: bool = True,
) -> list[R]:
    """Return each work(task), if `threaded` on as many threads as BLAS is allowed.

    While tasks share threads, BLAS keeps to one. Ctrl-C or an error drops the tasks
    not yet begun.
    """
    if len(tasks) == 1:
        return [work(tasks[0])]
    with one_blas_thread() if threaded else nullcontext(1) as allowed:
        if (n_helpers := min(allowed, len(tasks)) - 1) > 0:
            return with_helpers(n_helpers, work, tasks, description)
        return [work(task) for task in progress(tasks, description)]


def even_parts(length: int, count: int) -> list[slice]:
    """Cut a range into at most `count` slices, all but the last of one size."""
    size = -(-length // count)
    return [slice(start, start + size) for start in range(0, length, size)]


def dot(A: Array, B: Array) -> Array:
    """Return A @ B, and let other threads run. `matmul` does only for a large result.

    But `numpy.dot` would copy a matrix that is a slice of another.
    """
    return np.dot(A, B) if B.flags.forc and A.flags.forc else A @ B


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Keep BLAS to one thread, and yield the number that it had.

    As a generator, this cleans up even if Ctrl-C strikes just as the context ends.
    """
    user = object()
    try:
        with _lock:
            _users.add(user)
            if not _counts_before:
                # Another package may have loaded a BLAS that was built without threads.
                _counts_before[:] = [blas.get_num_threads() or 1 for blas in _blas()]
                for blas in _blas():
                    blas.set_num_threads(1)
        yield max(_counts_before, default=1)
    finally:
        with _lock:
            _users.discard(user)
            if not _users:
                for blas, count in zip(_blas(), _counts_before, strict=False):
                    blas.set_num_threads(count)
                _counts_before.clear()


@cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
