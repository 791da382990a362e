"""A progress bar for long fits."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from operator import length_hint
from time import monotonic

from linmodlib._reader import Reader, current_reader

QUIET_SECONDS = 3.0


def progress[T](steps: Iterable[T], description: str) -> Iterator[T]:
    """Yield the steps, and show a bar on standard error once they have taken a while.

    The bar appears only on a terminal or in a live notebook, where it is a widget
    that closes itself. Logs and stored notebook output never hold it.
    """
    remaining = iter(steps)
    deadline = monotonic() + QUIET_SECONDS
    for done, step in enumerate(remaining, start=1):
        yield step
        if monotonic() > deadline:
            yield from _with_bar(remaining, description, done)


def _with_bar[T](remaining: Iterator[T], description: str, done: int) -> Iterable[T]:
    reader = current_reader()
    bars = import_module("tqdm.notebook" if reader is Reader.JUPYTER else "tqdm")
    return bars.tqdm(
        remaining,
        desc=description,
        initial=done,
        total=done + left if (left := length_hint(remaining)) else None,
        leave=False,
        # None leaves the choice to tqdm, which then draws only on a terminal.
        disable={Reader.JUPYTER: False, Reader.SCRIPT: None}.get(reader, True),
    )
