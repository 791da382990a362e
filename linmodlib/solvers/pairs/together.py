"""Fit the SVMs of many small classes together.

For a small pair, calling a solver takes longer than solving. So a compiled loop runs
SMO on many pairs at a call, and they are certified all at once. A pair that this does
not solve to rounding is left for the usual solvers.
"""

import os

import numpy as np

from linmodlib._kernel_matrix import EPS, KernelMatrix
from linmodlib._memory import require_memory
from linmodlib._threads import one_blas_thread
from linmodlib._types import Array, Indices
from linmodlib.certificate import certify
from linmodlib.kernels import Columns
from linmodlib.losses import Hinge
from linmodlib.solvers.centring import centre
from linmodlib.solvers.pairs.machines import Machines, largest_pair
from linmodlib.solvers.pairs.schedule import GROUP, solve_all_pairs
from linmodlib.solvers.pairs.smo_loop import FINE

_LARGEST_PAIR = 512  # rows
_SLIGHT = 1e-2  # a multiplier's share of C
_ROUNDING = 1e-9


def solve_small_pairs(
    space: KernelMatrix | Array,
    labels: Indices,
    weights: Array,
    lam: float,
    tol: float,
    most_values: float = np.inf,
) -> Machines:
    """Return the hinge's machines for any pairs that suit this, and room for the rest.

    `space` holds the kernel values or the features, and `labels` count from 0. No more
    than `most_values` kernel values are held at once.
    """
    count, n = int(labels.max()) + 1, len(labels)
    machines = Machines(count, 0 if isinstance(space, KernelMatrix) else space.shape[1])
    if count < 3 or (largest := largest_pair(labels)) > _LARGEST_PAIR:
        return machines
    span = min(n, largest + 2 * GROUP)
    fits = n * span + 2 * span**2 * (os.cpu_count() or 1) <= most_values
    if fits and (not isinstance(space, KernelMatrix) or space.proven):
        require_memory(
            128.0 * count * n,
            f"Fitting each pair of {count:,} classes",
            "Use LogisticRegression for so many classes.",
        )
        # What overflows fails its certificate.
        with one_blas_thread(), np.errstate(all="ignore"):
            _Tournament(labels, weights, lam).play(space, tol, machines)
    return machines


class _Tournament:
    """The rows sorted by class, and the classes by where they first appear.

    In that order nothing depends on the classes' names. The tables `a` and `margins`
    have an entry for each rival class and each row. `b` has one for each class and
    rival, and belongs to the f that is positive for that class.
    """

    def __init__(self, labels: Indices, weights: Array, lam: float) -> None:
        self.names = np.unique(labels, return_index=True)[1].argsort()
        rank = self.names.argsort()[labels]
        self.order, self.lam = rank.argsort(kind="stable"), lam
        self.rank, self.weights = rank[self.order], weights[self.order]
        self.starts = np.append(0, np.bincount(rank).cumsum())
        count = len(self.names)
        # For a class and a rival: their place in `Machines`, and the class's sign.
        low = np.minimum.outer(self.names, self.names)
        difference = self.names[:, None] - self.names
        self.places = low * (2 * count - low - 1) // 2 + np.abs(difference) - 1
        self.signs = np.sign(difference).astype(np.float64)

    def play(self, space: KernelMatrix | Array, tol: float, machines: Machines) -> None:
        """Add to `machines` the pairs that prove to be solved."""
        if isinstance(space, KernelMatrix):
            largest = self._solve(space.subset(self.order))
            norms = self._pair_sums(self.a * self.margins)
            doubts = EPS * largest * self._pair_sums(self.a)  # the rounding in a score
        else:
            Z, mean = centre(space[self.order], in_place=True)
            self._solve(KernelMatrix(_inner_products, Z, threaded=True))
            norms, doubts = self._find_planes(Z, mean, space, machines.w)
        machines.b[self.places[self.signs > 0]] = self.b[self.signs > 0]
        self._certify(norms, doubts, tol, machines)
        solved = np.zeros(len(machines.b), dtype=bool)
        solved[list(machines.certificates)] = True
        rivals, rows = (solved[self.places][:, self.rank] & (self.a > 0)).nonzero()
        own = self.rank[rows], rivals
        beta = self.signs[own] * self.a[rivals, rows]
        machines.add_terms(self.places[own], self.order[rows], beta)

    def _solve(self, matrix: KernelMatrix) -> float:
        """Find a, the margins and b, and return the largest kernel value."""
        C = self.weights / (2 * self.lam)
        self.a, self.margins, self.b, largest = solve_all_pairs(matrix, self.starts, C)
        # A row left just inside the margin costs C in the gap, and outside it only its
        # multiplier. So where all those are slight, a stretch lifts the rows out.
        lifted = self._in_pair(self.margins < 1 - FINE / 10)
        lifted &= ~self._in_pair(self.a > _SLIGHT * C)
        lifted |= ~self._in_pair(self.a > _SLIGHT**2 * C)  # even rounding would cost
        stretch = 1 + 3 * FINE * lifted
        self.b *= stretch
        self.a *= stretch[:, self.rank]
        self.margins *= stretch[:, self.rank]
        return largest

    def _find_planes(
        self, Z: Array, mean: Array, X: Array, w: Array
    ) -> tuple[Array, Array]:
        """Fill in w, move b to X's origin, and take the margins from those two.

        Return each ||w||^2, and the rounding that X's offset brings to a score.
        """
        classes = [
            (own, slice(*self.starts[own : own + 2]), np.flatnonzero(signs))
            for own, signs in enumerate(self.signs)
        ]
        for own, rows, rivals in classes:
            beta = self.signs[own, rivals, None] * self.a[rivals, rows]
            w[self.places[own, rivals]] += beta @ Z[rows]
        self.b -= self.signs * np.vecdot(w, mean)[self.places]
        for own, rows, rivals in classes:
            scores = w[self.places[own, rivals]] @ X[self.order[rows]].T
            scores *= self.signs[own, rivals, None]
            self.margins[rivals, rows] = scores + self.b[own, rivals, None]
        norms = np.vecdot(w, w)[self.places]
        return norms, 2 * EPS * np.sqrt(norms) * np.linalg.norm(mean)

    def _pair_sums(self, table: Array) -> Array:
        """Sum a table over the rows of each two classes."""
        halves = np.add.reduceat(table, self.starts[:-1], axis=1)
        return halves + halves.T

    def _in_pair(self, marks: np.ndarray) -> np.ndarray:
        """Say for each two classes whether any of their rows is marked."""
        return self._pair_sums(marks.astype(np.float64)) > 0

    def _certify(
        self, norms: Array, doubts: Array, tol: float, machines: Machines
    ) -> None:
        """Take both objectives as `svm_duality` does, given each ||f||^2.

        The gap also counts what the loss would gain if the margins fell by `doubts`.
        """

        def loss(margins: Array) -> Array:
            every_label = np.ones(1)  # a margin is y f
            return self._pair_sums(self.weights * Hinge().value(every_label, margins))

        primal, total = loss(self.margins) + self.lam * norms, self._pair_sums(self.a)
        worst = loss(self.margins - doubts[:, self.rank]) + self.lam * norms
        gap = worst - self.lam * (2 * total - norms)
        shares = np.add.reduceat(self.weights, self.starts[:-1])
        baseline = 2 * np.minimum.outer(shares, shares)
        clear = self._is_clear_cut(norms, total) & (self.signs > 0)
        clear &= (np.abs(gap) <= _ROUNDING * primal) & np.isfinite(self.b + primal)
        found = np.transpose([primal[clear], gap[clear], baseline[clear]]).tolist()
        for place, (value, excess, base) in zip(
            self.places[clear].tolist(), found, strict=True
        ):
            if (certificate := certify(value, excess, base, 1, tol)).converged:
                machines.certificates[place] = certificate

    def _is_clear_cut(self, norms: Array, total: Array) -> np.ndarray:
        """Mark the pairs in which rounding cannot have decided a row's place.

        A multiplier just short of a bound would pin b, or count as a support vector.
        And where f is all but flat, SMO's tolerance cannot tell the rows apart.
        """
        to_bound = np.minimum(self.a, self.weights / (2 * self.lam) - self.a)
        barely = (to_bound > 0) & (to_bound < _ROUNDING * total[:, self.rank])
        return (norms > 10 * _ROUNDING * total) & ~self._in_pair(barely)


def _inner_products(Z: Array) -> Columns:
    return lambda X: X @ Z.T
