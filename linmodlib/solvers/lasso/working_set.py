"""The columns whose coefficients may be non-zero, copied out of the data.

Sweeps can read the columns themselves, at a price of n for each. Their Gram matrix
costs as much as many such sweeps, and is formed only when an exact solve needs it.
"""

from collections.abc import Callable, Iterator

import numpy as np

from linmodlib._memory import require_memory
from linmodlib._packing import packed_block, unpack_block
from linmodlib._submatrix import submatrix
from linmodlib._threads import threads_for
from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.lasso.copies import Copies
from linmodlib.solvers.lasso.long_rows import is_long, over_rows
from linmodlib.solvers.lasso.on_columns import sweeps
from linmodlib.solvers.lasso.on_gram import minimise
from linmodlib.solvers.lasso.problem import LassoProblem, Penalty

FEW_COLUMNS = 128  # so few that choosing among them would cost more than it saves
_FIRST_SIZE = 128
_NEARLY = 0.95  # a column this near the threshold may well cross it soon
_REUSE = 32  # multiplications in a matrix product that take as long as reading an entry
_SMALL_DATA = 2**18  # entries
_MODEST_DATA = 3 * 2**20


class WorkingSet:
    """Some of a problem's columns, or all of them."""

    def __init__(self, problem: LassoProblem, few: int = FEW_COLUMNS) -> None:
        self.problem = problem
        n, d = problem.rows.shape
        self.is_everything = d <= few
        self.indices: Indices = np.arange(d if self.is_everything else 0)
        # The Gram matrix is that of the first columns.
        self._gram: Array = problem.gram if self.is_everything else np.empty((0, 0))
        if self.is_everything:
            self._copies = Copies(problem, np.empty(0))
            return
        # Only the part in use takes memory, and one piece leaves no holes when freed.
        most = min(d, 2 * n + FEW_COLUMNS)
        sizes = np.array([n * most, most * most])
        if n * d > _MODEST_DATA:  # few such sets fill their room, which can grow
            sizes //= 8
        room, self._gram_room = np.split(np.empty(sizes.sum()), sizes[:1])
        self._copies = Copies(problem, room)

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

    def admit(self, w: Array, correlations: Array, penalty: Penalty) -> int:
        """Add the columns that most want to enter, and count all that want to."""
        if self.is_everything:
            return 0
        size, threshold = int(np.count_nonzero(w)), penalty.threshold
        pull = np.where(w == 0, np.abs(correlations), np.inf)
        pull[self.indices] = 0.0
        if not (waiting := int(np.count_nonzero(pull > threshold))):
            return 0
        new = np.flatnonzero(pull > _NEARLY * threshold)
        # As the support nears n, more of the columns that look promising are not.
        n, is_lasso = self.problem.n_rows, penalty.ridge == 0
        nearly_full = is_lasso and 4 * size >= 3 * n
        growth = size if 3 * size < n else size // (4 if nearly_full else 2)
        most = max(_FIRST_SIZE, growth, int(np.isinf(pull).sum()))
        if len(new) > most:
            scores = (pull[new] - threshold) / self.problem.norms[new]
            new = np.sort(new[np.argpartition(scores, -most)[-most:]])
        held = len(self.indices)
        # No lasso uses more than n columns, so the Gram matrix need not grow past that.
        outgrown = is_lasso and held + len(new) > n > size
        if outgrown or held > 2 * size + _FIRST_SIZE:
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
        self._gram = submatrix(
            self._gram, known, known, packed_block(self._gram, len(known))
        )
        self._copies.keep(kept)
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
        units, v = self._copies.of(self.indices, draft=True), w[self.indices]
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
            self._prune(w, correlations, penalty.threshold)
        gram = self.gram()
        v = w[self.indices]
        at_zero = self.problem.correlations_at_zero[self.indices]
        with threads_for(gram.size):
            minimise(gram, at_zero, v, penalty, rough, self.spare)
        w[self.indices] = v

    @property
    def _is_large(self) -> bool:
        """Whether the copies of the columns are too large to keep beside a factor."""
        rows = self.problem.rows
        return rows.size > _SMALL_DATA and 4 * len(self.indices) > rows.shape[1]

    def spare(self, size: int) -> Array:
        """Lend a square matrix, until the set is next used."""
        if self._is_large and (room := self._copies.lend()).size >= size * size:
            return packed_block(room, size)
        return np.empty((size, size))

    def residuals(self, v: Array) -> Array:
        """Return y - X w, for these columns' coefficients v, or for each row of v."""
        if self.is_everything:
            return self.problem.residuals(v)
        if self._is_large:
            w = np.zeros((*v.shape[:-1], self.problem.rows.shape[1]))
            w[..., self.indices] = v
            return self.problem.residuals(w)
        return self.problem.y - v @ self._copies.of(self.indices, draft=False)

    def gram(self, growing: bool = False) -> Array:
        """Return the Gram matrix. Forming it may enlarge the set to every column.

        That happens sooner if the set is going to keep `growing`.
        """
        n, d = self.problem.rows.shape
        old, size = len(self._gram), len(self.indices)
        if old == size:
            return self._gram
        # Past most of a tall X, copies of its columns would only cost memory.
        if 4 * self.problem.n_rows >= 5 * d and 4 * size > (2 if growing else 3) * d:
            self.indices, self.is_everything = np.arange(d), True
            return self.problem.fill_gram(self._enlarge_gram())
        gram = self._enlarge_gram()
        # The old columns are no longer held, and most of X is too much to copy.
        if self._is_large and (old or 3 * size > 2 * d):
            for some in row_blocks(size - old, max(n, d)):
                new = self.indices[old:][some]
                self.problem.copy_columns(new, added := np.empty((len(new), n)), False)
                gram[old:][some] = self.problem.correlate(added)[:, self.indices]
        elif is_long(X := self.problem.stored):
            held = self._copies.of(self.indices, draft=False)
            gram[old:] = sum(over_rows(lambda i: held[old:, i] @ held[:, i].T, X))
        else:
            known, added = np.split(self._copies.of(self.indices, draft=False), [old])
            with threads_for(added.size * size // _REUSE):
                np.matmul(added, added.T, out=gram[old:, old:])
                np.matmul(added, known.T, out=gram[old:, :old])
        for some in row_blocks(old, size):  # or NumPy would copy them all first
            gram[:old, old:][some] = gram[old:, :old].T[some]
        return gram

    def _enlarge_gram(self) -> Array:
        """Give the Gram matrix a row and column for each index, the new ones unset."""
        (n, d), old, size = self.problem.rows.shape, len(self._gram), len(self.indices)
        needed = 16 * size**2
        require_memory(needed, "The Gram matrix of the features in use", "Raise lam.")
        if size * size > len(self._gram_room):
            self._gram_room = np.empty(min(d * d, max(4 * size * size, n * d)))
            packed_block(self._gram_room, old)[:] = self._gram
        self._gram = packed_block(self._gram_room, size)
        unpack_block(self._gram, old)
        return self._gram
