"""The two inner loops of a matrix-vector product in doubled precision.

Both add to the pair (high, low) in place, and read a matrix along its rows. They rest
on the fused multiply-add, which rounds a * b + c only once, so that
``fma(a, b, -(a * b))`` is the rounding error of the product.
"""

from typing import Any

from numba import float64, uint64
from numba.extending import intrinsic

from linmodlib._compiled import MATRIX, VECTOR, VECTOR_OUT, compiled
from linmodlib._types import Array
from linmodlib.solvers.doubled import two_sum

# The low part of a sum is moved into the high part after this many terms.
_RUN = 128

# Numba supplies an intrinsic's first argument, which a type checker cannot know.
_instruction: Any = intrinsic


@_instruction
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, rounded once."""
    return float64(float64, float64, float64), lambda _, ir, __, args: ir.fma(*args)


@_instruction
def _plus(typing: Any, a: Any, b: Any) -> Any:
    """Return a + b, and let the compiler take a run of such sums in any order."""
    return float64(float64, float64), (
        lambda _, ir, __, args: ir.fadd(*args, flags=["reassoc"])
    )


_TYPES = MATRIX, "intp", VECTOR, VECTOR, VECTOR_OUT, VECTOR_OUT


@compiled(*_TYPES, calls=[two_sum])
def add_row_products(
    A: Array, first: int, v: Array, v_low: Array, high: Array, low: Array
) -> None:
    """Add ``A[:, first : first + len(v)] @ v``."""
    # Unsigned indices need no test for wrapping round, so the loops vectorise.
    offset = uint64(first)
    for i in range(len(A)):
        for start in range(0, len(v), _RUN):
            run = range(uint64(start), uint64(min(start + _RUN, len(v))))
            large = leading = trailing = 0.0
            for j in run:
                large = _plus(large, abs(A[i, offset + j] * v[j]))
            large *= 4
            for j in run:
                # Rounded to the last place of `large`, the terms add up exactly.
                a = A[i, offset + j]
                term = fma(a, v[j], large) - large
                rest = fma(a, v_low[j], fma(a, v[j], -term))
                leading, trailing = _plus(leading, term), _plus(trailing, rest)
            total, error = two_sum(high[i], leading)
            high[i], low[i] = two_sum(total, error + (low[i] + trailing))


@compiled(*_TYPES, calls=[two_sum])
def add_scaled_rows(
    A: Array, first: int, v: Array, v_low: Array, high: Array, low: Array
) -> None:
    """Add ``v @ A[:, first : first + len(high)]``."""
    offset, columns = uint64(first), range(uint64(len(high)))
    for i in range(len(A)):
        factor, factor_low = v[i], v_low[i]
        for j in columns:
            a = A[i, offset + j]
            term = a * factor
            rest = fma(a, factor_low, fma(a, factor, -term))
            high[j], error = two_sum(high[j], term)
            low[j] += error + rest
        if (i + 1) % _RUN == 0 or i + 1 == len(A):
            for j in columns:
                high[j], low[j] = two_sum(high[j], low[j])
