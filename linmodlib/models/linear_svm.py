"""Linear support vector machines, with a hard margin or a soft one."""

from typing import Any, Self

import numpy as np

from linmodlib._inputs import check_choice, check_count, check_number
from linmodlib.certificate import DEFAULT_TOL, Certificate
from linmodlib.losses import Hinge, SquaredHinge
from linmodlib.models._base import TrainingSet
from linmodlib.models._linear_pairs import LinearPairsClassifier
from linmodlib.models._one_vs_one import Pair
from linmodlib.models._support import PairFit, SupportVectorClassifier
from linmodlib.solvers.pairs.machines import Machines
from linmodlib.solvers.pairs.together import solve_small_pairs
from linmodlib.solvers.svm.fit import MAX_ITER, NotSeparableError, solve_problem
from linmodlib.solvers.svm.problem import LOSSES, Problem

_ADVICE = "Standardise the columns of X, or raise max_iter."


class _MarginClassifier(LinearPairsClassifier, SupportVectorClassifier):
    """Fits each pair's SVM, and gathers the support vectors."""

    tol: float
    max_iter: int

    def _fit_pairs(
        self, data: TrainingSet, lam: float, loss: Hinge | SquaredHinge | None
    ) -> Certificate:
        tol = check_number("tol", self.tol)
        max_iter = check_count("max_iter", self.max_iter)
        origin = np.zeros(data.X.shape[1])

        def fit_pair(pair: Pair) -> PairFit:
            X, weights = data.X[pair.rows], data.weights[pair.rows]
            problem = Problem(X, pair.signs, weights, lam, loss, origin)
            try:
                fit = solve_problem(problem, tol, max_iter)
            except NotSeparableError:
                first, second = self.classes_[list(pair.classes)].tolist()
                raise NotSeparableError(
                    f"The classes {first!r} and {second!r} are not separable by a "
                    "hyperplane, so there is no hard margin. Use LinearSVM, which "
                    "lets samples cross the margin at a cost."
                ) from None
            return pair.signs * fit.a, fit.b, fit.w, fit.certificate

        if isinstance(loss, Hinge):
            machines = solve_small_pairs(data.X, data.y, data.weights, lam, tol)
        else:
            machines = Machines(len(self.classes_), len(origin))
        certificate = self._complete(machines, data, fit_pair)
        self.coef_, self.intercept_ = machines.w, machines.b
        with np.errstate(divide="ignore"):
            widths = 2 / np.sqrt(np.vecdot(self.coef_, self.coef_))
        self.margin_width_ = float(widths[0]) if len(widths) == 1 else widths
        return certificate


class LinearSVM(_MarginClassifier):
    """The soft-margin support vector machine.

    With labels y in {-1, +1}, it minimises::

        mean max(0, 1 - y (w.x + b)) + lam ||w||^2

    This is scikit-learn's ``SVC(kernel="linear", C=1 / (2 n lam))``. Where a whole
    interval of b is optimal, it takes the midpoint. More than two classes are fitted
    one against one, with n the whole sample.

    Parameters
    ----------
    lam : float, default 0.01
        The strength of the penalty, above 0. A larger one widens the margin.
    loss : {"hinge", "squared_hinge"}, default "hinge"
        Whether to square each sample's loss.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's samples.
    tol : float, default 1e-6
        The relative duality gap that counts as converged. The fit ends with a linear
        solve, so the gap is usually at the level of rounding.
    max_iter : int, default 400
        The most Newton steps, or pivots of about their cost, for each pair of classes.

    Attributes
    ----------
    coef_, intercept_ : arrays of shape (pairs, d) and (pairs,)
        One row for each pair of classes (0, 1), (0, 2), ..., (1, 2), ..., positive
        for the second of the pair. Two classes make one pair.
    support_ : array of shape (m,)
        The rows of X whose multiplier a is not zero, in increasing order.
    support_vectors_ : array of shape (m, d)
        Those rows. `n_support_` counts them by class.
    dual_coef_ : array of shape (pairs, m)
        Their ``a y``, so that ``coef_ = dual_coef_ @ support_vectors_``. For the
        hinge, ``0 <= a <= 1 / (2 n lam)``.
    margin_width_ : float, or array of shape (pairs,) for more than two classes
        ``2 / ||w||``.
    certificate_ : Certificate
        Its `gap` is the duality gap, of the worst pair if there are several.

    Examples
    --------
    >>> model = LinearSVM(lam=1 / 8).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.decision_function([[0], [1], [3], [4]]).round(9).tolist()
    [-2.0, -1.0, 1.0, 2.0]
    >>> model.support_.tolist(), round(model.margin_width_, 9)
    ([1, 2], 2.0)
    """

    def __init__(
        self,
        lam: float = 0.01,
        loss: str = "hinge",
        *,
        class_weight: Any = None,
        tol: float = DEFAULT_TOL,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.lam = lam
        self.loss = loss
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and labels y of shape (n,), and return the model."""
        lam = check_number("lam", self.lam, strict=True)
        check_choice("loss", self.loss, list(LOSSES))
        data = self._training_set(X, y, sample_weight, self.class_weight)
        self._keep_certificate(self._fit_pairs(data, lam, LOSSES[self.loss]), _ADVICE)
        return self


class HardMarginSVM(_MarginClassifier):
    """The separating hyperplane with the widest margin.

    With labels y in {-1, +1}, it solves::

        minimise ||w||^2  subject to  y_i (w.x_i + b) >= 1 for every i

    If no hyperplane separates two of the classes, `fit` raises a ValueError. The
    fitted attributes are those of :class:`LinearSVM`. The multipliers are those of
    ``||w||^2 / 2``, so they sum to ``||w||^2``, and the certificate's `gap` is the
    duality gap on the scale of ``||w||^2``.

    Parameters
    ----------
    tol : float, default 1e-6
        The relative duality gap that counts as converged.
    max_iter : int, default 400
        The most Newton steps for each pair of classes.

    Examples
    --------
    >>> model = HardMarginSVM().fit([[0, 0], [3, 4], [6, 6]], ["no", "yes", "yes"])
    >>> round(model.margin_width_, 9), model.support_.tolist()
    (5.0, [0, 1])
    """

    def __init__(self, *, tol: float = DEFAULT_TOL, max_iter: int = MAX_ITER) -> None:
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and labels y of shape (n,), and return the model.

        A row of weight zero is left out; other weights do not move the plane.
        """
        data = self._training_set(X, y, sample_weight)
        self._keep_certificate(self._fit_pairs(data, 1.0, None), _ADVICE)
        return self
