"""The columns whose coefficients may be non-zero, copied out of the data.

Sweeps can read the columns themselves, at a price of n for each. Their Gram matrix
costs as much as many such sweeps, and is formed only when an exact solve needs it.
"""

from collections.abc import Callable, Iterator

import numpy as np

from linmodlib._memory import require_memory
from linmodlib._submatrix import submatrix
from linmodlib._threads import threads_for
from linmodlib._types import Array, Indices
from linmodlib.solvers.lasso.on_columns import sweeps
from linmodlib.solvers.lasso.on_gram import minimise
from linmodlib.solvers.lasso.problem import LassoProblem, Penalty

FEW_COLUMNS = 128  # so few that choosing among them would cost more than it saves
_FIRST_SIZE = 64
_NEARLY = 0.95  # a column this near the threshold may well cross it soon
_REUSE = 32  # multiplications in a matrix product that take as long as reading an entry
_FIRST_ROOM = 2**21  # entries; memory comes quicker in one large piece


class WorkingSet:
    """Some of a problem's columns, or all of them."""

    def __init__(self, problem: LassoProblem, few: int = FEW_COLUMNS) -> None:
        self.problem = problem
        self.indices: Indices = np.empty(0, dtype=np.intp)
        self._exact, self._draft = _Copies(problem, False), _Copies(problem, True)
        self._gram = np.empty((0, 0))  # of the first columns
        self.is_everything = False
        if problem.rows.shape[1] <= few:
            self._take_all()

    @property
    def price_of_solve(self) -> int:
        """The sweeps that take as long as completing the Gram matrix, and a solve."""
        size, known = len(self.indices), len(self._gram)
        if 4 * known >= 3 * size:
            return 0
        return (size - known**2 // size) // 8 + size**2 // (4 * len(self.problem.y))

    def lacks_any(self, correlations: Array, threshold: float) -> bool:
        """Say whether a column outside the set wants to enter."""
        return bool(
            np.abs(np.delete(correlations, self.indices)).max(initial=0) > threshold
        )

    def admit(self, w: Array, correlations: Array, threshold: float) -> int:
        """Add the columns that most want to enter, and count all that want to."""
        if self.is_everything:
            return 0
        size = int(np.count_nonzero(w))
        pull = np.where(w == 0, np.abs(correlations), np.inf)
        pull[self.indices] = 0.0
        if not (waiting := int(np.count_nonzero(pull > threshold))):
            return 0
        new = np.flatnonzero(pull > _NEARLY * threshold)
        # As the support nears n, more of the columns that look promising are not.
        growth = size if 3 * size < len(self.problem.y) else size // 2
        most = max(_FIRST_SIZE, growth, int(np.isinf(pull).sum()))
        if len(new) > most:
            scores = (pull[new] - threshold) / self.problem.norms[new]
            new = np.sort(new[np.argpartition(scores, -most)[-most:]])
        if len(self.indices) > 2 * size + _FIRST_SIZE:
            self._prune(w, correlations, threshold)
        self.indices = np.append(self.indices, new)
        return waiting

    def _prune(self, w: Array, correlations: Array, threshold: float) -> None:
        """Drop the columns that are unused and far from entering."""
        near = np.abs(correlations[self.indices]) > _NEARLY * threshold
        kept = near | (w[self.indices] != 0)
        if kept.all():
            return
        known = np.flatnonzero(kept[: len(self._gram)])
        self._gram = submatrix(self._gram, known, known)
        self._exact.keep(kept)
        self._draft.keep(kept)
        self.indices = self.indices[kept]

    def sweep(
        self,
        w: Array,
        residuals: Array,
        correlations: Array,
        penalty: Penalty,
        control: Callable[[Iterator[float]], bool],
    ) -> tuple[bool, Array]:
        """Sweep for as long as `control` draws errors, changing w in place.

        Return what it returns, and the residuals to about seven digits.
        """
        units, v = self._draft.of(self.indices), w[self.indices]
        known = self.problem.norms[self.indices], correlations[self.indices]
        moved: np.ndarray = np.zeros(len(residuals), np.float32)
        scale = float(np.linalg.norm(residuals)) or 1.0
        verdict = control(sweeps(units, *known, v, moved, scale, penalty))
        w[self.indices] = v
        return verdict, residuals + np.float64(scale) * moved

    def minimise(
        self, w: Array, correlations: Array, penalty: Penalty, rough: bool
    ) -> None:
        """Minimise over these columns' coefficients, exactly unless `rough`."""
        if self.price_of_solve:
            self._draft = _Copies(self.problem, True)
            self._prune(w, correlations, penalty.threshold)
        gram, v = self.gram(), w[self.indices]
        with threads_for(gram.size):
            minimise(
                gram, self.problem.correlations_at_zero[self.indices], v, penalty, rough
            )
        w[self.indices] = v

    def residuals(self, v: Array) -> Array:
        """Return y - X w, for these columns' coefficients v, or for each row of v."""
        if self.is_everything:
            return self.problem.residuals(v)
        return self.problem.y - v @ self._exact.of(self.indices)

    def gram(self) -> Array:
        """Return the Gram matrix. Forming it may enlarge the set to every column."""
        n, d = self.problem.rows.shape
        old, size = len(self._gram), len(self.indices)
        if old == size:
            return self._gram
        # Past most of a tall X, copies of its columns would only cost memory.
        take_all = size == d or (4 * size > 3 * d and n >= d)
        needed = 24 * (d if take_all else size) ** 2
        require_memory(needed, "The Gram matrix of the features in use", "Raise lam.")
        if take_all:
            self._take_all()
            return self._gram
        gram, columns = np.empty((size, size)), self._exact.of(self.indices)
        known, added = columns[:old], columns[old:]
        gram[:old, :old] = self._gram
        with threads_for(added.size * size // _REUSE):
            gram[old:, old:], gram[old:, :old] = (
                np.dot(added, added.T),
                np.dot(added, known.T),
            )
        gram[:old, old:] = gram[old:, :old].T
        self._gram = gram
        return gram

    def _take_all(self) -> None:
        self.indices, self.is_everything = np.arange(self.problem.rows.shape[1]), True
        self._exact = _Copies(self.problem, False)
        self._gram = self.problem.gram


class _Copies:
    """The set's columns, one in each row, copied when they are first needed.

    A `draft` is in float32, with each column scaled to length 1.
    """

    def __init__(self, problem: LassoProblem, draft: bool) -> None:
        self._problem, self._draft, self._count = problem, draft, 0
        self._room: Array = np.empty((0, len(problem.y)), "f4" if draft else "f8")

    def of(self, indices: Indices) -> Array:
        """Return these columns, of which those already held are the first."""
        (n, d), old, size = self._problem.rows.shape, self._count, len(indices)
        if size > len(self._room):
            rows = min(d, max(2 * size, _FIRST_ROOM // n))
            room = np.empty_like(self._room, shape=(rows, n))
            room[:old], self._room = self._room[:old], room
        if size > old:
            self._problem.copy_columns(indices[old:], self._room[old:size], self._draft)
        self._count = size
        return self._room[:size]

    def keep(self, kept: np.ndarray) -> None:
        """Drop the columns that are not marked."""
        rows = np.flatnonzero(kept[: self._count])
        self._room[: len(rows)], self._count = self._room[rows], len(rows)
