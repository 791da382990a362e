"""Eigenvectors of a symmetric matrix that is nearly as large as the data.

NumPy's `eigh` holds five matrices of that size. Taking LAPACK's three stages one by
one lets each free what the last one needed, so that one and a half will do.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import eig_banded, lapack

from linmodlib._threads import in_parallel
from linmodlib._types import Array
from linmodlib.solvers.doubled import power_of_two_above, row_blocks
from linmodlib.solvers.least_squares.factorisations import invert_triangle
from linmodlib.solvers.least_squares.gram import SLIM

Finish = Callable[[], tuple[Array, Array]]  # gives rising eigenvalues and their vectors

_TOGETHER = 128  # reflections that are applied as one product


def begin_eigh(matrix: Array, data_size: int) -> Finish:
    """Overwrite the matrix, which the caller should drop before it goes on."""
    size = len(matrix)
    if size <= SLIM or 3 * matrix.size <= data_size:
        return partial(np.linalg.eigh, matrix)
    packed, diagonal, beside, taus, _ = lapack.dsytrd(
        matrix.T, lower=True, lwork=32 * size, overwrite_a=True
    )
    # The reflections that leave three diagonals fill only a triangle.
    groups = [slice(j, j + _TOGETHER) for j in range(0, size - 1, _TOGETHER)]
    reflections = [(packed[1:, :-1][j.start :, j].copy("F"), taus[j]) for j in groups]
    return partial(_finish, diagonal, np.append(beside, 0.0), reflections)


def _finish(
    diagonal: Array, beside: Array, reflections: list[tuple[Array, Array]]
) -> tuple[Array, Array]:
    unit = power_of_two_above(np.abs(diagonal).max())  # far from 1, dstemr can fail
    bands = np.array([diagonal, beside]) / unit
    _, values, vectors, failed = lapack.dstemr(
        *bands.copy(), range=0, vl=0, vu=0, il=0, iu=0
    )
    if failed:  # as it does on many equal eigenvalues; this way takes three matrices
        del vectors
        values, vectors = eig_banded(bands, lower=True)
    groups = in_parallel(_as_one, reflections[::-1], "Eigenvectors")

    def reflect_back(some: slice) -> None:
        for V, T in groups:
            ends = vectors.T[some, -len(V) :]
            ends -= ends @ V @ T.T @ V.T

    blocks = list(row_blocks(len(values), len(values), _TOGETHER))
    in_parallel(reflect_back, blocks, "Eigenvectors")
    return unit * values, vectors


def _as_one(reflections: tuple[Array, Array]) -> tuple[Array, Array]:
    """Return V and T, with ``I - V T V.T`` the product of the ``I - tau v v.T``."""
    V, taus = reflections
    count = len(taus)
    V[:count] = np.tril(V[:count], -1) + np.eye(count)
    coupling = np.eye(count) + taus[:, None] * np.triu(V.T @ V, 1)
    return V, invert_triangle(coupling) * taus
