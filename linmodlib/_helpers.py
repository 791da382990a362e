"""Threads that help a caller through a list of tasks.

`concurrent.futures` does not suit: Ctrl-C can leave one of its locks held, it takes no
work once the main thread has ended, and a task that waits for others can block it.
"""

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from linmodlib._progress import progress

# Each process has its own threads and their jobs, since a fork copies no threads.
_pools: dict[int, tuple[list[Thread], SimpleQueue[Callable[[], None]]]] = {}


def with_helpers[T, R](
    n_helpers: int, work: Callable[[T], R], tasks: Sequence[T], description: str
) -> list[R]:
    """Return each work(task). The caller works too, and waits only for begun tasks."""
    waiting, results = deque(enumerate(tasks)), {}
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def take_one() -> bool:
        try:
            place, task = waiting.popleft()
        except IndexError:
            return False
        results[place] = work(task)
        outcomes.put(None)
        return True

    def help_out(busy: Any) -> None:
        with busy:
            try:
                while take_one():
                    pass
            except BaseException as error:
                waiting.clear()
                outcomes.put(error)

    locks, jobs = [Lock() for _ in range(n_helpers)], _jobs_for(n_helpers)
    try:
        for busy in locks:  # the context carries the caller's np.errstate
            jobs.put(partial(copy_context().run, help_out, busy))
        for _ in progress(range(len(tasks)), description):
            if outcomes.empty():
                take_one()
            if (error := outcomes.get()) is not None:
                raise error
    except BaseException:
        waiting.clear()
        for busy in locks:
            with busy:
                pass
        raise
    return [results.pop(place) for place in range(len(tasks))]


def _jobs_for(n_helpers: int) -> SimpleQueue[Callable[[], None]]:
    threads, jobs = _pools.setdefault(os.getpid(), ([], SimpleQueue()))
    while len(threads) < n_helpers:
        thread = Thread(target=_serve, args=[jobs], name="linmodlib", daemon=True)
        thread.start()
        threads.append(thread)
    return jobs


def _serve(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()
