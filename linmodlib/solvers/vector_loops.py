"""Vector operations for compiled loops, where NumPy's would take longer to compile."""

from linmodlib._types import Array


def inner(u: Array, v: Array) -> float:
    """Return u @ v."""
    total = 0.0
    for j in range(len(u)):
        total += u[j] * v[j]
    return total


def add_multiple(total: Array, factor: float, v: Array) -> None:
    """Add ``factor * v`` to `total`."""
    for j in range(len(total)):
        total[j] += factor * v[j]
