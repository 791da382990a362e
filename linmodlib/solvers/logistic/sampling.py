"""Draw the rows that a rough Hessian is made of."""

import numpy as np

from linmodlib._compiled import compiled
from linmodlib._types import Array, Indices


@compiled()
def draw(importance: Array, marks: Array) -> tuple[Indices, Array]:
    """Draw rows in proportion to their importance, and say how much each stands for.

    `marks` holds one number from each equal share of the way from 0 to 1. `importance`
    is replaced by its running sum.
    """
    total, wanted = 0.0, len(marks)
    for i in range(len(importance)):
        importance[i] = total = total + importance[i]
    rows, stands_for = np.empty(wanted, np.intp), np.empty(wanted)
    count = row = 0
    for k in range(wanted):
        while importance[row] < marks[k] * total and row + 1 < len(importance):
            row += 1
        if count and rows[count - 1] == row:
            stands_for[count - 1] += total / wanted
        else:
            rows[count], stands_for[count], count = row, total / wanted, count + 1
    return rows[:count], stands_for[:count]
