"""Cholesky's factorisation, in pieces that Ctrl-C can stop, and solves with it."""

import numpy as np
from scipy.linalg.blas import dtrsm, dtrsv
from scipy.linalg.lapack import dpotrf

from linmodlib._progress import progress
from linmodlib._types import Array

_ONE_PIECE, _PANEL = 6000, 384


def cholesky_in_place(A: Array) -> bool:
    """Overwrite the lower triangle with L, where ``A = L L^T``, and leave the rest.

    A is in Fortran order. Return False if it is not positive definite.
    """
    if len(A) <= _ONE_PIECE:
        return not dpotrf(A, lower=True, clean=False, overwrite_a=True)[1]
    for start in progress(range(0, len(A), _PANEL), "factorising"):
        own, stop = slice(start, start + _PANEL), start + _PANEL
        panel = (A[own, :start] @ A[start:, :start].T).T
        np.subtract(A[start:, own], panel, out=panel)
        L, failed = dpotrf(panel[:_PANEL], lower=True)
        if failed:
            return False
        np.copyto(A[own, own], L, where=np.tri(len(L), dtype=bool))
        panel = dtrsm(1.0, L, panel, side=1, lower=True, trans_a=1, overwrite_b=True)
        A[stop:, own] = panel[_PANEL:]
    return True


def cholesky_solve(L: Array, vector: Array) -> Array:
    """Solve ``L L^T x = vector``. Only the lower triangle of L is read."""
    return dtrsv(L, dtrsv(L, vector, lower=True), lower=True, trans=True)
