"""Lay out the duals of all pairs of classes, and deal them out to the compiled loop.

The rows are sorted by class. Neighbouring classes form a group, and one call of the
loop takes the pairs within a group, or between two, on those rows' kernel matrix.
"""

from itertools import pairwise

import numpy as np

from linmodlib._kernel_matrix import GroupedMatrix, KernelMatrix
from linmodlib._threads import in_parallel
from linmodlib._types import Array, Indices
from linmodlib.losses import Hinge
from linmodlib.solvers.kernel.dual import Dual
from linmodlib.solvers.pairs.smo_loop import solve_each

GROUP = 160  # rows: the classes that start within so many form a group
_PROBES = 4  # calls of the loop, after which it is clear if SMO crawls


def solve_all_pairs(
    matrix: KernelMatrix, starts: Indices, C: Array
) -> tuple[Array, Array, Array, float]:
    """Return a and the margins, by rival class and row, and b for each two classes.

    Class c has the rows from ``starts[c]`` to ``starts[c + 1]``. ``b[c, j]`` belongs to
    the f that is positive for c, and is NaN if that pair was not solved. Last comes
    the largest kernel value.
    """
    count = len(starts) - 1
    _, leaders, group = np.unique(starts[:-1] // GROUP, True, True)
    bounds = starts[np.append(leaders, count)]
    grouped = GroupedMatrix(matrix, [slice(*ends) for ends in pairwise(bounds)])
    pairs = np.transpose(np.triu_indices(count, 1))
    pairs = pairs[np.lexsort(group[pairs].T[::-1])]
    cuts = np.unique(group[pairs] @ [count, 1], return_index=True)[1]

    # Each pair's rows in turn, those of its first class labelled +1.
    sizes = np.diff(starts)[pairs].ravel()
    offsets = np.append(0, sizes.cumsum())
    rows = np.arange(offsets[-1]) + (starts[pairs].ravel() - offsets[:-1]).repeat(sizes)
    y = np.tile([1.0, -1.0], len(pairs)).repeat(sizes)
    start = Dual.at_zero(Hinge(), y, C[rows])
    duals = np.array([start.beta, start.residual, start.lower, start.upper])
    del start
    # In a call's matrix, a second group's rows follow the first's.
    own = group[pairs]
    shifts = bounds[own]
    shifts[:, 1] -= np.diff(bounds)[own[:, 0]] * (own[:, 0] != own[:, 1])
    in_matrix, ends = rows - shifts.ravel().repeat(sizes), offsets[::2].copy()
    found = np.full(len(pairs), np.nan)

    def solve(call: tuple[int, int]) -> None:
        first, last = call
        K = grouped.of(*own[first])
        solve_each(K, in_matrix, ends[first : last + 1], duals, found[first:last])

    calls = list(pairwise([*cuts, len(pairs)]))
    in_parallel(solve, calls[:_PROBES], "pairs", threaded=matrix.threaded)
    if np.isfinite(found).any():
        in_parallel(solve, calls[_PROBES:], "pairs", threaded=matrix.threaded)

    (a, margins), b = np.zeros((2, count, len(C))), np.full((count, count), np.nan)
    rivals = pairs[:, ::-1].ravel().repeat(sizes)
    a[rivals, rows] = y * duals[0]
    margins[rivals, rows] = 1 - y * (duals[1] - found.repeat(np.diff(ends)))
    b[tuple(pairs.T)], b[tuple(pairs.T[::-1])] = found, -found
    return a, margins, b, grouped.largest()
