"""Cholesky's factorisation, in pieces that Ctrl-C can stop, and solves with it."""

from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from linmodlib._progress import progress
from linmodlib._types import Array

_ONE_PIECE, _PANEL = 6000, 384


def cholesky_in_place(A: np.ndarray) -> bool:
    """Overwrite the lower triangle with L, where ``A = L L^T``, and leave the rest.

    A is in Fortran order, and may be float32. Return False unless it is definite.
    """
    single = A.dtype == np.float32
    potrf, trsm = (lapack.spotrf, blas.strsm) if single else (lapack.dpotrf, blas.dtrsm)
    if len(A) <= _ONE_PIECE:
        return not potrf(A, lower=True, clean=False, overwrite_a=True)[1]
    for start in progress(range(0, len(A), _PANEL), "factorising"):
        own, stop = slice(start, start + _PANEL), start + _PANEL
        panel = (A[own, :start] @ A[start:, :start].T).T
        np.subtract(A[start:, own], panel, out=panel)
        L, failed = potrf(panel[:_PANEL], lower=True)
        if failed:
            return False
        np.copyto(A[own, own], L, where=np.tri(len(L), dtype=bool))
        panel = trsm(1.0, L, panel, side=1, lower=True, trans_a=1, overwrite_b=True)
        A[stop:, own] = panel[_PANEL:]
    return True


def cholesky_solve(L: np.ndarray, vector: Array) -> Array:
    """Solve ``L L^T x = vector``. Only the lower triangle of L is read."""

    def by(trsv: Any, right: Array) -> Array:
        return trsv(L, trsv(L, right, lower=True), lower=True, trans=True)

    if L.dtype != np.float32:
        return by(blas.dtrsv, vector)
    unit = np.abs(vector).max() or np.float64(1)  # which float32 may not hold
    return unit * by(blas.strsv, vector / unit)
