"""Support vector machines in a kernel's feature space."""

import os
from typing import Any, Self

import numpy as np

from linmodlib._inputs import check_count, check_number
from linmodlib._kernel_matrix import KernelMatrix
from linmodlib._types import Array, Indices
from linmodlib.certificate import DEFAULT_TOL, Certificate
from linmodlib.losses import EpsilonInsensitive, Hinge
from linmodlib.models._base import Regressor, TrainingSet
from linmodlib.models._kernel import PRECISION_ADVICE, KernelModel
from linmodlib.models._one_vs_one import Pair
from linmodlib.models._support import PairFit, SupportVectorClassifier
from linmodlib.solvers.centring import centre
from linmodlib.solvers.kernel.dual import Solution
from linmodlib.solvers.kernel.primal import svm_on_features
from linmodlib.solvers.kernel.svm import (
    CACHE_SIZE,
    MAX_ITER,
    rows_in_cache,
    solve_kernel_svm,
)
from linmodlib.solvers.pairs.machines import largest_pair
from linmodlib.solvers.pairs.together import solve_small_pairs
from linmodlib.solvers.svm_duality import Loss

# Rows. A smaller pair is mostly Python, and a larger one keeps threads busy by itself.
_THREADED_PAIRS = range(500, 3001)


class _SupportVectorModel(KernelModel):
    """The parameters of the solver that both machines use."""

    lam: float
    tol: float
    max_iter: int
    cache_size: float

    def _space(self, n_given: int, data: TrainingSet) -> KernelMatrix | Array:
        """Check the settings and the kernel, and return what `_solve` works on."""
        lam = check_number("lam", self.lam, strict=True)
        check_number("tol", self.tol)
        check_count("max_iter", self.max_iter)
        cache_size = check_number("cache_size", self.cache_size, strict=True)
        space = self._matrix_or_features(n_given, data, lam)
        if isinstance(space, KernelMatrix):
            return space.checked(rows_in_cache(cache_size))
        return space

    def _solve(
        self,
        space: KernelMatrix | Array,
        y: Array,
        loss: Loss,
        weights: Array,
    ) -> tuple[Solution, Certificate]:
        """Fit the targets y on the rows of `space`."""
        problem = (y, loss, float(self.lam), weights)
        limits: dict[str, Any] = {"tol": self.tol, "max_iter": self.max_iter}
        if isinstance(space, KernelMatrix):
            limits["cache_size"] = self.cache_size
            return solve_kernel_svm(space, *problem, **limits)
        return svm_on_features(space, *problem, **limits)

    def _advice(self, certificate: Certificate) -> str:
        if certificate.n_iter >= self.max_iter:
            return "Raise max_iter or cache_size, standardise X, or raise lam."
        return PRECISION_ADVICE


def _rows_of(
    space: KernelMatrix | Array, rows: Indices | slice
) -> KernelMatrix | Array:
    if isinstance(rows, slice):
        return space
    return space.subset(rows) if isinstance(space, KernelMatrix) else space[rows]


def _pairs_can_share_threads(
    space: KernelMatrix | Array, labels: Indices, most_rows: int
) -> bool:
    if not isinstance(space, KernelMatrix) or not space.threaded:
        return False
    largest = largest_pair(labels)
    fit_together = 2 * largest**2 * (os.cpu_count() or 1) <= most_rows**2
    return fit_together and largest in _THREADED_PAIRS


class KernelSVM(_SupportVectorModel, SupportVectorClassifier):
    """The soft-margin support vector machine with a kernel.

    With ``f(x) = sum_i beta_i k(x_i, x) + b`` and y in {-1, +1}, it minimises::

        mean max(0, 1 - y f(x)) + lam * beta.K.beta

    This is scikit-learn's ``SVC(C=1 / (2 n lam))``. Where a whole interval of b is
    optimal, it takes the midpoint. More than two classes are fitted one against one,
    with n the whole sample.

    Parameters
    ----------
    lam : float, default 1e-3
        The strength of the penalty; positive. The default is C = 1 at 500 rows.
    kernel : Kernel, function or "precomputed", default ``RBF()``
        As for :class:`~linmodlib.KernelRidge`.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's samples.
    tol : float, default 1e-6
        The relative duality gap that counts as converged.
    max_iter : int, default 5000
        The most working sets for each pair of classes, or for a linear kernel the
        most steps as `LinearSVM` counts them.
    cache_size : float, default 1000
        The most megabytes to spend on kernel values, however many rows there are.

    Attributes
    ----------
    support_ : array of shape (m,)
        The rows of X whose beta is not zero, in increasing order.
    support_vectors_ : array of shape (m, d)
        Those rows. `n_support_` counts them by class.
    dual_coef_, intercept_ : arrays of shape (pairs, m) and (pairs,)
        ``beta = a y``, with ``0 <= a <= 1 / (2 n lam)``, and b. There is a row for
        each pair of classes (0, 1), (0, 2), ..., (1, 2), ..., positive for the second
        of the pair. Two classes make one pair.
    coef_ : array of shape (pairs, d)
        w, for a linear kernel only, which is fitted as `LinearSVM` is.
    kernel_ : Kernel or "precomputed"
        The kernel that was used, with its `gamma` filled in.
    certificate_ : Certificate
        Its `gap` is the duality gap, of the worst pair if there are several.

    Examples
    --------
    No line separates these labels, but a quadratic kernel does:

    >>> from linmodlib.kernels import Polynomial
    >>> X, y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], ["same", "mixed", "mixed", "same"]
    >>> model = KernelSVM(kernel=Polynomial(degree=2, gamma=1)).fit(X, y)
    >>> model.dual_coef_.round(6).tolist()
    [[0.125, -0.125, -0.125, 0.125]]
    >>> model.predict([[2, 3], [2, -3]]).tolist()
    ['same', 'mixed']
    """

    def __init__(
        self,
        lam: float = 1e-3,
        kernel: Any = None,
        *,
        class_weight: Any = None,
        tol: float = DEFAULT_TOL,
        max_iter: int = MAX_ITER,
        cache_size: float = CACHE_SIZE,
    ) -> None:
        self.lam = lam
        self.kernel = kernel
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and labels y of shape (n,), and return the model."""
        data = self._training_set(X, y, sample_weight, self.class_weight)
        space = self._space(len(np.asarray(y)), data)

        def fit_pair(pair: Pair) -> PairFit:
            part, weights = _rows_of(space, pair.rows), data.weights[pair.rows]
            fit, certificate = self._solve(part, pair.signs, Hinge(), weights)
            return fit.beta, fit.b, fit.w, certificate

        most_rows = rows_in_cache(self.cache_size)
        settings = float(self.lam), self.tol, most_rows**2
        machines = solve_small_pairs(space, data.y, data.weights, *settings)
        several = len(machines.unsolved()) > 1
        threaded = several and _pairs_can_share_threads(space, data.y, most_rows)
        worst = self._complete(machines, data, fit_pair, threaded=threaded)
        w = None if isinstance(space, KernelMatrix) else machines.w.T
        self.intercept_ = self._keep_expansion(
            self.support_vectors_, self.support_, self.dual_coef_.T, machines.b, w
        )
        self._keep_certificate(worst, self._advice(worst))
        return self

    def _pair_scores(self, X: Any) -> Array:
        return self._scores(X)


class KernelSVR(_SupportVectorModel, Regressor):
    """Support vector regression: errors of up to `epsilon` are free.

    With ``f(x) = sum_i beta_i k(x_i, x) + b``, it minimises::

        mean max(0, abs(y - f(x)) - epsilon) + lam * beta.K.beta

    This is scikit-learn's ``SVR(C=1 / (2 n lam))``. Where a whole interval of b is
    optimal, it takes the midpoint. Both `lam` and `epsilon` depend on the units of
    y, and the defaults suit a y whose standard deviation is about 1.

    Parameters
    ----------
    lam : float, default 1e-3
        The strength of the penalty; positive.
    kernel : Kernel, function or "precomputed", default ``RBF()``
        As for :class:`~linmodlib.KernelRidge`.
    epsilon : float, default 0.1
        Half the width of the tube. Rows strictly inside it are not support vectors.
    tol, max_iter, cache_size
        As for :class:`KernelSVM`.

    Attributes
    ----------
    support_ : array of shape (m,)
        The rows of X whose beta is not zero, in increasing order.
    support_vectors_ : array of shape (m, d)
    dual_coef_ : array of shape (m,)
        Their beta, at most ``1 / (2 n lam)`` in size.
    intercept_ : float
    coef_ : array of shape (d,)
        w, for a linear kernel only.
    kernel_ : Kernel or "precomputed"
        The kernel that was used, with its `gamma` filled in.
    certificate_ : Certificate
        Its `gap` is the duality gap.

    Examples
    --------
    The flattest line within 0.5 of these points rests on the first and the last:

    >>> from linmodlib.kernels import Linear
    >>> model = KernelSVR(kernel=Linear(), epsilon=0.5).fit([[0], [1], [2]], [0, 1, 2])
    >>> model.predict([[0], [2]]).round(6).tolist(), model.support_.tolist()
    ([0.5, 1.5], [0, 2])
    """

    def __init__(
        self,
        lam: float = 1e-3,
        kernel: Any = None,
        epsilon: float = 0.1,
        *,
        tol: float = DEFAULT_TOL,
        max_iter: int = MAX_ITER,
        cache_size: float = CACHE_SIZE,
    ) -> None:
        self.lam = lam
        self.kernel = kernel
        self.epsilon = epsilon
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,), and return the model."""
        loss = EpsilonInsensitive(check_number("epsilon", self.epsilon))
        data = self._training_set(X, y, sample_weight)
        space = self._space(len(np.asarray(y)), data)
        centred, mean = centre(data.y, data.weights)
        fit, certificate = self._solve(space, centred, loss, data.weights)

        support = fit.beta.nonzero()[0]
        self.support_, self.support_vectors_ = data.positions(support), data.X[support]
        self.dual_coef_ = beta = fit.beta[support]
        intercept = self._keep_expansion(
            self.support_vectors_, self.support_, beta, fit.b + mean, fit.w
        )
        self.intercept_ = float(intercept)
        self._keep_certificate(certificate, self._advice(certificate))
        return self

    def predict(self, X: Any) -> Array:
        """Return f(x) for each row of X, with shape (n,)."""
        return self._scores(X)
