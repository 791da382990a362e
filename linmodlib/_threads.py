"""Decide which threads do the work: BLAS's, ours, or only the caller's.

BLAS gains little from threads on small operations. And each call waits for all its
threads, which takes milliseconds when other programs hold the cores, so a fit can take
100 times as long. Independent blocks of work do better with one thread each.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from linmodlib._progress import progress

T = TypeVar("T")
R = TypeVar("R")

_NEVER_SHARED = 2**12  # BLAS does not share out work on so few entries
_WORTH_SHARING = 2**20


def threads_for(n_entries: int) -> AbstractContextManager[None]:
    """Return a context in which to work on matrices with this many entries."""
    small = _NEVER_SHARED < n_entries < _WORTH_SHARING
    return ONE_BLAS_THREAD if small else nullcontext()


def in_parallel(
    work: Callable[[T], R],
    tasks: Sequence[T],
    description: str,
    *,
    threaded: bool = True,
) -> list[R]:
    """Return each work(task), if `threaded` on as many threads as BLAS is allowed.

    BLAS gets one thread meanwhile. Ctrl-C or an error drops the tasks not yet begun.
    """
    if len(tasks) == 1:
        return [work(tasks[0])]
    if threaded:
        with ONE_BLAS_THREAD:
            if (n_helpers := ONE_BLAS_THREAD.allowed - 1) > 0:
                return _with_help(_helpers(n_helpers), work, tasks, description)
    return [work(task) for task in progress(tasks, description)]


def _with_help(
    helpers: ThreadPoolExecutor,
    work: Callable[[T], R],
    tasks: Sequence[T],
    description: str,
) -> list[R]:
    """Offer every task to the helpers, and take back each that none has begun.

    The caller never waits for a task that is queued, so tasks may share out work too.
    """
    futures: list[Future[R]] = []
    own: dict[int, R] = {}
    running: list[Future[R]] = []
    try:
        # The context carries the caller's np.errstate.
        futures.extend(helpers.submit(copy_context().run, work, t) for t in tasks)
        for place, future in enumerate(progress(futures, description)):
            if future.cancel():
                own[place] = work(tasks[place])
            else:
                running.append(future)
            while running and running[0].done():
                running.pop(0).result()  # raises a helper's error without delay
        return [own[k] if k in own else f.result() for k, f in enumerate(futures)]
    except BaseException:
        wait([future for future in futures if not future.cancel()])
        raise


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="linmodlib")


if hasattr(os, "register_at_fork"):  # a forked process has none of the threads
    os.register_at_fork(after_in_child=_helpers.cache_clear)


class _OneThread(AbstractContextManager[None]):
    """The limit holds for the whole process, so the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0
        self._before: list[int] = []

    @property
    def allowed(self) -> int:
        """While the limit holds, the number of threads that BLAS had before."""
        # Another package may have loaded a BLAS that was built without threads.
        return max(self._before, default=1)

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._before = [blas.get_num_threads() or 1 for blas in _libraries()]
                for blas in _libraries():
                    blas.set_num_threads(1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for blas, count in zip(_libraries(), self._before, strict=True):
                    blas.set_num_threads(count)


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


ONE_BLAS_THREAD = _OneThread()
