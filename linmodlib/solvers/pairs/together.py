"""Fit the SVMs of many small classes together, from one kernel matrix.

For a small pair, calling a solver takes longer than solving. So one compiled loop runs
SMO on them all, and they are certified all at once. A pair that this does not solve to
rounding is left for the usual solvers.
"""

import numpy as np

from linmodlib._kernel_matrix import KernelMatrix
from linmodlib._threads import in_parallel, one_blas_thread
from linmodlib._types import Array, Indices
from linmodlib.certificate import certify
from linmodlib.kernels import Columns
from linmodlib.losses import Hinge
from linmodlib.solvers.centring import centre
from linmodlib.solvers.pairs.machines import Machines
from linmodlib.solvers.pairs.smo_loop import solve_each

_LARGEST_PAIR = 512  # rows
_FEW_ROWS = 2048  # whose inner products are worth holding, however few the features
_ENTRIES_PER_TASK = 2**16
_PROBES = 4  # pairs
_ROUNDING = 1e-9


def solve_small_pairs(
    space: KernelMatrix | Array,
    labels: Indices,
    weights: Array,
    lam: float,
    tol: float,
    most_rows: float = np.inf,
) -> Machines:
    """Return the hinge's machines for any pairs that suit this, and room for the rest.

    `space` holds the kernel values or the features, and `labels` count from 0. A kernel
    matrix of more than `most_rows` rows is not formed.
    """
    sizes, d = np.bincount(labels), 0
    if isinstance(space, KernelMatrix):
        most_rows = most_rows if space.proven else 0
    else:
        d = space.shape[1]
        # The inner products may not dwarf both the data and the dual coefficients.
        most_rows = min(most_rows, max(_FEW_ROWS, d, 2 * len(sizes) ** 2))
    machines = Machines(len(sizes), d)
    small = np.sort(sizes)[-2:].sum() <= _LARGEST_PAIR and len(labels) <= most_rows
    if small and len(sizes) > 2:
        # What overflows fails its certificate.
        with one_blas_thread(), np.errstate(all="ignore"):
            _Tournament(labels, weights, lam).play(space, tol, machines)
    return machines


class _Tournament:
    """The rows sorted by class, and the classes by where they first appear.

    In that order nothing depends on the classes' names. The tables `a` and `margins`
    have an entry for each rival class and each row.
    """

    def __init__(self, labels: Indices, weights: Array, lam: float) -> None:
        self.names = np.unique(labels, return_index=True)[1].argsort()
        rank = self.names.argsort()[labels]
        self.order, self.lam = rank.argsort(kind="stable"), lam
        self.rank, self.weights = rank[self.order], weights[self.order]
        self.starts = np.append(0, np.bincount(rank).cumsum())
        count = len(self.names)
        self.pairs = np.transpose(np.triu_indices(count, 1)).copy()
        # For two classes: their pair's place, and the label of the first in it.
        places = np.zeros((count, count), np.intp)
        places[tuple(self.pairs.T)] = np.arange(len(self.pairs))
        self.places = (places + places.T)[self.names][:, self.names]
        self.signs = np.sign(self.names[:, None] - self.names).astype(np.float64)
        self.a, self.margins = np.zeros((2, count, len(labels)))
        self.b = np.full((count, count), np.nan)

    def play(self, space: KernelMatrix | Array, tol: float, machines: Machines) -> None:
        """Add to `machines` the pairs that prove to be solved."""
        if isinstance(space, KernelMatrix):
            self._solve(space.in_order(self.order).to_array())
            norms = self._pair_sums(self.a * self.margins)
        else:
            Z, mean = centre(space[self.order], in_place=True)
            self._solve(KernelMatrix(_inner_products, Z, threaded=True).to_array())
            norms = self._find_planes(Z, mean, space, machines.w)
        machines.b[self.places[self.signs > 0]] = self.b[self.signs > 0]
        self._certify(norms, tol, machines)
        solved = np.zeros(len(self.pairs), dtype=bool)
        solved[list(machines.certificates)] = True
        rivals, rows = (solved[self.places[:, self.rank]] & (self.a > 0)).nonzero()
        own = self.rank[rows], rivals
        beta = self.signs[own] * self.a[rivals, rows]
        machines.add_terms(self.places[own], self.order[rows], beta)

    def _solve(self, K: Array) -> None:
        """Fill in a, margins and b, unless SMO crawls on all of the first few pairs."""
        given = K, self.weights / (2 * self.lam), self.starts
        found = self.a, self.margins, self.b
        step = max(_ENTRIES_PER_TASK * len(self.names) ** 2 // (4 * K.size), 1)

        def solve(pairs: Indices) -> None:
            tasks = [pairs[i : i + step] for i in range(0, len(pairs), step)]
            in_parallel(lambda task: solve_each(*given, task, *found), tasks, "pairs")

        solve(self.pairs[:_PROBES])
        if np.isfinite(self.b).any():
            solve(self.pairs[_PROBES:])

    def _find_planes(self, Z: Array, mean: Array, X: Array, w: Array) -> Array:
        """Fill in w, move b to X's origin, and take the margins from those two."""
        classes = [
            (own, slice(*self.starts[own : own + 2]), np.flatnonzero(signs))
            for own, signs in enumerate(self.signs)
        ]
        for own, rows, rivals in classes:
            beta = self.signs[own, rivals, None] * self.a[rivals, rows]
            w[self.places[own, rivals]] += beta @ Z[rows]
        norms = np.vecdot(w, w)[self.places]
        self.b -= self.signs * np.vecdot(w, mean)[self.places]
        for own, rows, rivals in classes:
            scores = w[self.places[own, rivals]] @ X[self.order[rows]].T
            scores *= self.signs[own, rivals, None]
            self.margins[rivals, rows] = scores + self.b[own, rivals, None]
        return norms

    def _pair_sums(self, table: Array) -> Array:
        """Sum a table over the rows of each two classes."""
        halves = np.add.reduceat(table, self.starts[:-1], axis=1)
        return halves + halves.T

    def _certify(self, norms: Array, tol: float, machines: Machines) -> None:
        """Take both objectives as `svm_duality` defines them, given each ||f||^2."""
        losses = Hinge().value(np.ones(1), self.margins)
        primal = self._pair_sums(self.weights * losses) + self.lam * norms
        total = self._pair_sums(self.a)
        gap = primal - self.lam * (2 * total - norms)
        shares = np.add.reduceat(self.weights, self.starts[:-1])
        baseline = 2 * np.minimum.outer(shares, shares)
        # A multiplier that only rounding keeps from a bound would pin b, or count as a
        # support vector; and a flat f should be exactly flat.
        room = self.weights / (2 * self.lam) - self.a
        barely = (self.a > 0) & (self.a < _ROUNDING * total[:, self.rank])
        barely |= (room > 0) & (room < _ROUNDING * self.a)
        clear = (self._pair_sums(barely.astype(np.float64)) == 0) & (
            norms > 1e-12 * total
        )
        clear &= (np.abs(gap) <= _ROUNDING * primal) & (self.signs > 0)
        clear &= np.isfinite(self.b + primal)
        found = np.transpose([primal[clear], gap[clear], baseline[clear]]).tolist()
        for place, (value, excess, base) in zip(
            self.places[clear].tolist(), found, strict=True
        ):
            if (certificate := certify(value, excess, base, 1, tol)).converged:
                machines.certificates[place] = certificate


def _inner_products(Z: Array) -> Columns:
    return lambda X: X @ Z.T
