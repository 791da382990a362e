"""Kernels: inner products in a feature space that is never built.

Calling a kernel on X of shape (n, d) and Z of shape (m, d) returns the (n, m) matrix
of its values. Sums, products and positive multiples of kernels are kernels.

A `gamma` left as None is taken from the training rows, by a rule that gives 1/d for
d standardised columns.

Examples
--------
>>> from linmodlib.kernels import RBF, Linear
>>> kernel = 2 * RBF(gamma=0.5) + Linear()
>>> kernel([[0.0], [1.0]]).round(3)
array([[2.   , 1.213],
       [1.213, 3.   ]])
"""

from collections import Counter
from collections.abc import Callable
from copy import copy
from functools import lru_cache
from itertools import combinations_with_replacement
from math import comb, factorial, inf, prod
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from linmodlib._estimator import check_sample_weight
from linmodlib._exp import exp_in_place
from linmodlib._inputs import as_matrix, check_count, check_number
from linmodlib._types import Array, Indices

# A kernel with its second argument fixed: it maps X to a new matrix k(X, Z).
Columns = Callable[[Array], Array]


class Kernel(BaseEstimator):
    """What all kernels share: calling, arithmetic, and searchable parameters."""

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """Return k(x, z) for each row x of X and z of Z, with shape (n, m).

        Z defaults to X. It stands for the training rows, so a `gamma` of None is
        taken from it.
        """
        X = as_matrix(X)
        Z = X if Z is None else as_matrix(Z, "Z")
        if X.shape[1] != Z.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns but Z has {Z.shape[1]}.")
        return self.for_data(Z)._against(Z)(X)

    def for_data(self, X: Any, sample_weight: Any = None) -> Self:
        """Return a checked copy, with every `gamma` of None taken from the rows X."""
        X = as_matrix(X)
        weights = check_sample_weight(sample_weight, len(X))
        return self._settled(X, weights / weights.sum())

    def _settled(self, X: Array, weights: Array) -> Self:
        """Do the work of `for_data`, given weights that sum to 1."""
        return copy(self)

    def _against(self, Z: Array) -> Columns:
        """Do the work that depends on Z alone, once for many blocks of X."""
        raise NotImplementedError

    def _n_features(self, d: int) -> float:
        """Return how many columns `_features` gives for d, or infinity if it cannot."""
        return inf

    def _features(self, X: Array) -> Array:
        """Return rows whose inner products are the kernel's values."""
        raise NotImplementedError

    def _terms(self) -> list[tuple[float, Kernel]]:
        """Return the kernel as a sum of factor * term."""
        return [(1.0, self)]

    def _is_proven(self) -> bool:
        """Say whether the kernel is positive semidefinite by construction."""
        return True

    def __add__(self, other: Any) -> Kernel:
        return Sum(self, _as_kernel(other))

    def __radd__(self, other: Any) -> Kernel:
        return Sum(_as_kernel(other), self)

    def __mul__(self, other: Any) -> Kernel:
        return Product(self, _as_kernel(other))

    def __rmul__(self, other: Any) -> Kernel:
        return Product(_as_kernel(other), self)


class Linear(Kernel):
    """``k(x, z) = x.z``, with which a kernel model is a linear one."""

    def _against(self, Z: Array) -> Columns:
        return lambda X: X @ Z.T


class Polynomial(Kernel):
    """``k(x, z) = (gamma x.z + coef0)^degree``.

    Parameters
    ----------
    degree : int, default 3
    gamma : float, optional
        Positive. By default, 1 over the mean of ``||x||^2``.
    coef0 : float, default 1
        Not negative. With 0 the features are the monomials of exactly that degree.
    """

    def __init__(
        self, degree: int = 3, gamma: float | None = None, coef0: float = 1.0
    ) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def _settled(self, X: Array, weights: Array) -> Self:
        return type(self)(
            check_count("degree", self.degree),
            _gamma(self.gamma, lambda: weights @ _squared_norms(X)),
            check_number("coef0", self.coef0),
        )

    def _against(self, Z: Array) -> Columns:
        scaled = np.multiply(Z, self.gamma or 1.0).T

        def columns(X: Array) -> Array:
            base = X @ scaled + self.coef0
            power = base.copy()
            with np.errstate(over="ignore"):
                for _ in range(self.degree - 1):  # many times faster than pow
                    power *= base
            return self._finite(power)

        return columns

    def _n_features(self, d: int) -> float:
        return min(comb(d + self.degree, d), 1e300)

    def _features(self, X: Array) -> Array:
        """Expand the power by the multinomial theorem."""
        base = np.c_[np.sqrt(self.gamma or 1.0) * X, np.full(len(X), self.coef0**0.5)]
        factors, features = _monomials(base.shape[1], self.degree)
        with np.errstate(over="ignore", invalid="ignore"):
            for columns in factors:
                features = features * base.take(columns, axis=1)
        return self._finite(features)

    def _finite(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise ValueError(f"{self} overflows. Standardise X, or lower gamma.")
        return values

    def _terms(self) -> list[tuple[float, Kernel]]:
        if self.degree > 1 or self.gamma is None:
            return [(1.0, self)]
        return [(self.gamma, Linear()), (self.coef0, Constant())]


class RBF(Kernel):
    """The Gaussian kernel, ``k(x, z) = exp(-gamma ||x - z||^2)``.

    Parameters
    ----------
    gamma : float, optional
        Positive. By default, 1 over the sum of the columns' variances.
    """

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    def _settled(self, X: Array, weights: Array) -> Self:
        return type(self)(_gamma(self.gamma, lambda: _variances(X, weights).sum()))

    def _against(self, Z: Array) -> Columns:
        gamma = self.gamma or 1.0
        if Z.shape[1] <= 3:
            return _decay_with_distance(Z, gamma, "sqeuclidean")
        # One matrix product gives every 2 x.z - ||x||^2 - ||z||^2. But those terms
        # cancel, so rows that lie many bandwidths out are centred, and if that is not
        # enough they need their true differences.
        origin, centred, norms = None, Z, _squared_norms(Z)
        if gamma * norms.max() > 20:
            centred = Z - (origin := Z.mean(axis=0))
            norms = _squared_norms(centred)
        if gamma * norms.max() > 200:
            return _decay_with_distance(Z, gamma, "sqeuclidean")

        def columns(X: Array) -> Array:
            if X is Z:  # NumPy then computes only half of the symmetric product
                X, own = centred, norms
            else:
                X = X if origin is None else X - origin
                own = _squared_norms(X)
            return exp_in_place(X @ centred.T, 2 * gamma, gamma * own, gamma * norms)

        return columns


class Laplacian(Kernel):
    """``k(x, z) = exp(-gamma ||x - z||_1)``, whose fits may have corners.

    Parameters
    ----------
    gamma : float, optional
        Positive. By default, 1 over the sum of the columns' standard deviations.
    """

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    def _settled(self, X: Array, weights: Array) -> Self:
        return type(self)(
            _gamma(self.gamma, lambda: np.sqrt(_variances(X, weights)).sum())
        )

    def _against(self, Z: Array) -> Columns:
        return _decay_with_distance(Z, self.gamma or 1.0, "cityblock")


class Constant(Kernel):
    """``k(x, z) = value``, which is what a number means in ``2 * RBF() + 1``."""

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    def _settled(self, X: Array, weights: Array) -> Self:
        return type(self)(check_number("A kernel's constant", self.value, strict=True))

    def _against(self, Z: Array) -> Columns:
        return lambda X: np.full((len(X), len(Z)), self.value)


class Custom(Kernel):
    """A function ``k(X, Z)`` as a kernel, so that it adds and multiplies.

    The function receives float64 arrays of shapes (n, d) and (m, d), and returns
    shape (n, m). Models check that its matrices are symmetric and semidefinite.
    """

    def __init__(self, function: Callable[[Array, Array], Any]) -> None:
        self.function = function

    def _against(self, Z: Array) -> Columns:
        def columns(X: Array) -> Array:
            # Copies, since the function may change its input or keep its output.
            values = np.array(self.function(X.copy(), Z.copy()))
            if values.shape != (len(X), len(Z)):
                raise ValueError(
                    f"A kernel function must map arrays of {len(X)} and {len(Z)} rows "
                    f"to shape {(len(X), len(Z))}, but it returned {values.shape}."
                )
            return as_matrix(values, "The kernel function's result")

        return columns

    def _is_proven(self) -> bool:
        return False


class _Combination(Kernel):
    """Two kernels joined entry by entry."""

    _join: np.ufunc

    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    def _settled(self, X: Array, weights: Array) -> Self:
        parts = (_as_kernel(self.left), _as_kernel(self.right))
        return type(self)(*(part._settled(X, weights) for part in parts))

    def _against(self, Z: Array) -> Columns:
        left, right = self.left._against(Z), self.right._against(Z)
        return lambda X: self._join(left(X), right(X))

    def _is_proven(self) -> bool:
        return self.left._is_proven() and self.right._is_proven()


class Sum(_Combination):
    """``left + right``. Search its parts as ``kernel__left__gamma``."""

    _join = np.add

    def _terms(self) -> list[tuple[float, Kernel]]:
        return self.left._terms() + self.right._terms()


class Product(_Combination):
    """``left * right``. Search the factor in ``2 * RBF()`` as ``left__value``."""

    _join = np.multiply

    def _terms(self) -> list[tuple[float, Kernel]]:
        for one, other in ((self.left, self.right), (self.right, self.left)):
            if isinstance(one, Constant):
                return [(one.value * factor, term) for factor, term in other._terms()]
        return [(1.0, self)]


def _as_kernel(value: Any) -> Kernel:
    if isinstance(value, Kernel):
        return value
    if isinstance(value, Real):
        return Constant(check_number("A kernel's constant", value, strict=True))
    if callable(value) and not isinstance(value, type):
        return Custom(value)
    raise TypeError(f"Expected a kernel, a function or a number; got {value!r}.")


def _gamma(given: float | None, spread: Callable[[], Any]) -> float:
    """Return the given gamma, or 1 over the spread, or 1 for rows with no spread."""
    if given is None:
        given = 1 / (float(spread()) or 1.0)
    return check_number("gamma", given, strict=True)


@lru_cache(maxsize=4)
def _monomials(d: int, degree: int) -> tuple[Indices, Array]:
    """Return each monomial's variables, as a column, and the root of its count."""
    terms = list(combinations_with_replacement(range(d), degree))
    repeats = [prod(map(factorial, Counter(term).values())) for term in terms]
    return np.transpose(terms), np.sqrt([factorial(degree) / r for r in repeats])


def _squared_norms(X: Array) -> Array:
    return np.vecdot(X, X)


def _variances(X: Array, weights: Array) -> Array:
    shifted = X - X[weights.argmax()]  # so that a constant column has exactly none
    shifted -= weights @ shifted
    return weights @ np.square(shifted, out=shifted)


def _decay_with_distance(Z: Array, gamma: float, metric: Any) -> Columns:
    from scipy.spatial.distance import cdist

    def columns(X: Array) -> Array:
        distances = cdist(X, Z, metric)
        return exp_in_place(distances, -gamma, np.zeros(len(X)), np.zeros(len(Z)))

    return columns
