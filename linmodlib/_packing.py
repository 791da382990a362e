"""Shrink and grow a contiguous square matrix within the memory that it has."""

from linmodlib._types import Array
from linmodlib.solvers.doubled import row_blocks


def packed_block(room: Array, size: int) -> Array:
    """Return a contiguous square of this size, in the first entries of `room`."""
    return room.reshape(-1)[: size * size].reshape(size, size)


def pack_block(matrix: Array, size: int) -> Array:
    """Move ``matrix[:size, :size]`` to `packed_block`, and return that."""
    block = packed_block(matrix, size)
    for rows in row_blocks(size, size):
        block[rows] = matrix[:size, :size][rows]
    return block


def unpack_block(matrix: Array, size: int) -> None:
    """Move it back."""
    block = packed_block(matrix, size)
    for rows in reversed(list(row_blocks(size, size))):
        matrix[:size, :size][rows] = block[rows]
