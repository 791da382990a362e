"""Find where a compiled loop meets its largest value, several entries at a time.

A loop that keeps a value and its place must take the entries one by one. Packed into
a single integer, they need only ``max``.
"""

import numpy as np

_PLACES = 2**20 - 1  # more rows than a matrix in memory can have
_MAGNITUDE = 2**63 - 1
NOTHING = -_MAGNITUDE


def entrant(value: float, place: int) -> int:
    """Return a number that is ordered as the value's first ten digits are.

    Among equal values the earliest place is the largest. All are above `NOTHING`.
    """
    bits = np.float64(value).view(np.int64)
    bits = bits ^ _MAGNITUDE if bits < 0 else bits
    return (bits | _PLACES) - place  # type: ignore[return-value]


def place_of(winner: int) -> int:
    """Return the place that was given to `entrant`."""
    return _PLACES - (winner & _PLACES)
