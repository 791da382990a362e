"""A working set's columns, one in each row, copied when they are first needed."""

import numpy as np

from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.lasso.problem import LassoProblem


class Copies:
    """One stretch of memory, which holds exact copies or drafts, or is lent out."""

    def __init__(self, problem: LassoProblem, room: Array) -> None:
        self._problem, self._room = problem, room
        self._held: np.ndarray = room[:0, None]

    def of(self, indices: Indices, draft: bool) -> Array:
        """Return these columns, of which any already held are the first.

        A `draft` is in float32, with each column scaled to length 1.
        """
        n, size = len(self._problem.y), len(indices)
        dtype = "f4" if draft else "f8"
        old = len(self._held) if self._held.dtype == dtype else 0
        if n * size > len(self._room):
            self._room, old = np.empty(min(2 * n * size, self._problem.rows.size)), 0
        self._held = self._room.view(dtype)[: n * size].reshape(size, n)
        if size > old:
            self._problem.copy_columns(indices[old:], self._held[old:], draft)
        return self._held

    def keep(self, kept: np.ndarray) -> None:
        """Drop the columns that are not marked."""
        rows = np.flatnonzero(kept[: len(self._held)])
        for some in row_blocks(len(rows), self._held.shape[1], fewest=1):
            self._held[: len(rows)][some] = self._held[rows[some]]
        self._held = self._held[: len(rows)]

    def lend(self) -> Array:
        """Forget the columns, and return the memory that held them."""
        self._held = self._held[:0]
        return self._room
