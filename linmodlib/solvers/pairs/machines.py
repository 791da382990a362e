"""The answers for the pairs (0, 1), (0, 2), ..., (1, 2), ..., gathered as they come."""

import numpy as np

from linmodlib._memory import require_memory
from linmodlib._types import Array, Indices
from linmodlib.certificate import Certificate


def largest_pair(labels: Indices) -> int:
    """Return the rows of the two largest classes."""
    return int(np.sort(np.bincount(labels))[-2:].sum())


class Machines:
    """Each pair's SVM, positive for the later class, and `w` if there are features."""

    def __init__(self, n_classes: int, n_features: int = 0) -> None:
        n_pairs = n_classes * (n_classes - 1) // 2
        self.w, self.b = np.zeros((n_pairs, n_features)), np.zeros(n_pairs)
        self.certificates: dict[int, Certificate] = {}  # of the pairs solved so far
        self._terms: list[tuple[Indices | int, Indices, Array]] = []

    def add_terms(self, pairs: Indices | int, rows: Indices, beta: Array) -> None:
        """Note the coefficients, none of them zero, that some rows have in pairs."""
        self._terms.append((pairs, rows, beta))

    def unsolved(self) -> list[int]:
        """Return the pairs that have no certificate yet."""
        return [pair for pair in range(len(self.b)) if pair not in self.certificates]

    def expansion(self, n_rows: int) -> tuple[Indices, Array]:
        """Hand over the rows that any pair uses, and each pair's beta on those."""
        used = np.zeros(n_rows, dtype=bool)
        for _, rows, _ in self._terms:
            used[rows] = True
        support, column = np.flatnonzero(used), np.empty(n_rows, np.int32)
        column[support] = np.arange(len(support))
        require_memory(
            8 * len(self.b) * len(support),
            f"dual_coef_ for {len(self.b):,} pairs of classes",
            "Use LogisticRegression for so many classes.",
        )
        coef = np.zeros((len(self.b), len(support)))
        while self._terms:
            pairs, rows, beta = self._terms.pop()
            coef[pairs, column[rows]] = beta
        return support, coef
