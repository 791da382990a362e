"""Gram matrices of data that are worked out a block of rows at a time."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import combinations
from operator import iadd

import numpy as np

from linmodlib._progress import progress
from linmodlib._threads import dot, even_parts, in_parallel
from linmodlib._types import Array

BLOCK_ENTRIES = 2**18  # enough work to hand to a thread
SLIM = 512  # up to this size, a Gram matrix is small and poorly shared out by BLAS
PANEL = 256  # rows or columns, enough for a matrix product to run at full speed
_TILE = 320


def map_blocks[R](
    work: Callable[[slice], R], shape: tuple[int, ...], description: str
) -> list[R]:
    """Return work(rows) for blocks of rows that do not depend on the threads."""
    length, width = shape
    count = -(-length // max(BLOCK_ENTRIES // max(width, 8), 4 * width))
    blocks = even_parts(length, count + count % 2 * (count > 1))  # to share evenly
    return in_parallel(work, blocks, description)


def gram_matrix(
    block_of: Callable[[slice], Array],
    shape: tuple[int, ...],
    product: Callable[[Array], Array] | None = None,
    out: Array | None = None,
) -> Array:
    """Return Z.T @ Z, where ``Z[rows] = block_of(rows)`` has the given shape.

    A `product` that is given works out the same for one block.
    """

    def of_block(rows: slice) -> Array:
        Z = block_of(rows)
        return Z.T @ Z if product is None else product(Z)

    length, width = shape
    if width <= SLIM or length > 28 * width:  # threads can take a block of rows each
        total = reduce(iadd, map_blocks(of_block, shape, "Gram matrix"))
        return total if out is None else np.positive(total, out=out)
    # The matrix may be as large as the data, so threads add to its tiles in place.
    panels = even_parts(width, -(-width // _TILE))
    diagonal, above = [(j, j) for j in panels], list(combinations(panels, 2))
    total = np.empty((width, width)) if out is None else out
    total.fill(0.0)

    def add(Z: Array, tile: tuple[slice, slice]) -> None:
        total[tile] += Z[:, tile[0]].T @ Z[:, tile[1]]

    for rows in progress(even_parts(length, 6), "Gram matrix"):
        in_parallel(partial(add, block_of(rows)), above + diagonal, "Gram matrix")
    for j, k in above:
        total[k, j] = total[j, k].T
    return total


def shared_product(A: Array, v: Array) -> Array:
    """Return A @ v, with our threads in place of BLAS's."""
    if A.flags.c_contiguous:
        parts = in_parallel(lambda i: dot(A[i], v), even_parts(len(A), 2), "Product")
        return np.concatenate(parts)
    parts = in_parallel(lambda j: dot(A[:, j], v[j]), even_parts(len(v), 2), "Product")
    return reduce(iadd, parts)
