"""The latest steps, and how L-BFGS amends a rough inverse Hessian B to fit them."""

import numpy as np

from linmodlib._compiled import ANY_ORDER, VECTOR_OUT, compiled
from linmodlib._types import Array
from linmodlib.solvers.vector_loops import add_multiple, inner

_MEMORY = 12


class Memory:
    """Holds each step s, the change c that it made in the gradient, and B c.

    B is linear, so B c is a difference of known vectors, and B is applied once a step.
    """

    def __init__(self, size: int) -> None:
        self._triples, self._products = np.empty((_MEMORY, 3, size)), np.empty(_MEMORY)
        self.count = 0

    def add(self, triple: Array) -> None:
        """Keep the rows s, c and B c, if the objective curved upwards along s."""
        if (product := triple[0] @ triple[1]) > 0:
            place, self.count = self.count % _MEMORY, self.count + 1
            self._triples[place], self._products[place] = triple, product

    def amend(self, gradient: Array, rough: Array) -> Array:
        """Return the amended inverse times a gradient, given B times it."""
        result = rough.copy()
        if self.count:
            _two_loops(
                self._triples, self._products, self.count, gradient.copy(), result
            )
        return result


@compiled(
    *("float64[:, :, ::1]", VECTOR_OUT, "intp", VECTOR_OUT, VECTOR_OUT),
    calls=[add_multiple, inner],
    fastmath=ANY_ORDER,
    error_model="numpy",
)
def _two_loops(
    triples: Array, products: Array, count: int, gradient: Array, result: Array
) -> None:
    """Go back through the steps, scale B to fit the latest, and come forward again."""
    oldest, shares = max(count - _MEMORY, 0), np.empty(_MEMORY)
    for step in range(count - 1, oldest - 1, -1):
        k = step % _MEMORY
        shares[k] = share = inner(triples[k, 0], gradient) / products[k]
        add_multiple(gradient, -share, triples[k, 1])
        add_multiple(result, -share, triples[k, 2])
    k = (count - 1) % _MEMORY
    rough_product = inner(triples[k, 1], triples[k, 2])
    if rough_product > 0:
        scale = products[k] / rough_product
        for j in range(len(result)):
            result[j] *= scale
    for step in range(oldest, count):
        k = step % _MEMORY
        share = shares[k] - inner(triples[k, 1], result) / products[k]
        add_multiple(result, share, triples[k, 0])
