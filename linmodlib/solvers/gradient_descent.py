"""Gradient descent on the ridge objective, with momentum or with mini-batches.

For centred data the best intercept is known, and what is left to minimise is::

    F(w) = mean (y - X w)^2 + lam ||w||^2
    gradient = -2 X.T (y - X w) / n + 2 lam w

The Hessian is ``2 (X.T X / n + lam I)``. With mu and L its smallest and largest
eigenvalues, plain descent converges for steps below 2 / L and diverges above.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from linmodlib._inputs import as_matrix, check_count, check_number
from linmodlib._memory import require_memory
from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.certificate import DEFAULT_TOL, Certificate, allowed_gap, certify
from linmodlib.losses import Squared
from linmodlib.penalties import SquaredL2
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.spectrum import spectrum

# A run whose objective grows by this factor is stopped, well short of overflow.
_DIVERGED = 1e30


def descent_steps(
    gradient: Callable[[Array], Array], w: Array, step: float, momentum: float = 0.0
) -> Iterator[Array]:
    """Yield the iterates that follow w, without end (the heavy-ball method)."""
    velocity = np.zeros_like(w)
    while True:
        velocity = momentum * velocity - step * gradient(w)
        w = w + velocity
        yield w


def stochastic_steps(
    gradient: Callable[[Array, Any], Array],
    w: Array,
    batches: Iterable[Any],
    step: float,
    decay: float = 0.0,
) -> Iterator[Array]:
    """Yield the iterate after each batch of rows, with steps that may shrink."""
    for k, rows in enumerate(batches):
        w = w - step / (1 + decay * k) * gradient(w, rows)
        yield w


class RidgeObjective:
    """F(w), with the intercept at its best for each w.

    Attributes
    ----------
    X, y : arrays of shape (n, d) and (n,)
        The centred data.
    mu, L : float
        The Hessian's smallest and largest eigenvalues.
    minimum : float
        The least value of F, from the closed form.

    Examples
    --------
    >>> import numpy as np
    >>> F = RidgeObjective([[-1], [1]], [0, 4], lam=1)
    >>> F.value(np.zeros(1)), F.gradient(np.zeros(1)), round(F.L, 6)
    (4.0, array([-4.]), 4.0)
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        lam: float,
        *,
        weights: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        problem = Problem.checked(X, y, lam, weights, fit_intercept)
        self.X, self._x_mean = problem.centred(problem.X)
        self.y, self._y_mean = problem.target
        self.lam, self.weights = problem.lam, problem.shares
        self.baseline = problem.baseline
        svd = spectrum(problem)
        self._axes, self._curvatures = svd.V, 2 * (svd.s**2 + self.lam)
        self._optimum = svd.V @ (2 * svd.s * svd.z / self._curvatures)
        self.minimum = self.value(self._optimum)
        self._has_flat_axes = len(svd.s) < self.X.shape[1]
        self.L = float(self._curvatures.max(initial=2 * self.lam))
        self.mu = 2 * self.lam if self._has_flat_axes else float(self._curvatures.min())

    def value(self, w: Array) -> float:
        """Return F(w)."""
        loss = self.weights @ Squared().value(self.y, self.X @ w)
        return float(loss + self.lam * SquaredL2().value(w))

    def gradient(self, w: Array, rows: Any = slice(None)) -> Array:
        """Return the gradient, or its unbiased estimate from some of the rows."""
        X, y = self.X[rows], self.y[rows]
        weights = self.weights[rows] * (len(self.y) / len(y))
        slopes = Squared().gradient(y, X @ w)
        return X.T @ (weights * slopes) + self.lam * SquaredL2().gradient(w)

    def gap(self, w: Array) -> float:
        """Return F(w) minus the minimum, without the cancellation of subtracting."""
        error = w - self._optimum
        along = error @ self._axes
        gap = self._curvatures @ along**2 / 2
        if self._has_flat_axes:
            gap += self.lam * SquaredL2().value(error - self._axes @ along)
        return float(gap)

    def intercept(self, w: Array) -> float:
        """Return the best b for this w."""
        return float(self._y_mean - self._x_mean @ w)


@dataclass(frozen=True)
class Descent:
    """Where a run ended. A run that falls short says so here, and does not warn.

    Attributes
    ----------
    w : array of shape (d,)
    b : float
    certificate : Certificate
        Its gap is the objective's excess over the minimum.
    step : float
        The step size, or the first one if they shrink.
    diverged : bool
        Whether the run was cut short, its objective having grown 1e30-fold.
    iterates : array of shape (k + 1, d)
        With `history`, the start and the k iterates after it; otherwise the last.
    objectives, gaps : arrays of shape (k + 1,)
        F at each of `iterates`, and its excess over the minimum.
    """

    w: Array
    b: float
    certificate: Certificate
    step: float
    diverged: bool
    iterates: Array
    objectives: Array
    gaps: Array


def gradient_descent(
    X: Any,
    y: Any,
    lam: float,
    *,
    step: float | None = None,
    momentum: float = 0.0,
    start: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    tol: float = DEFAULT_TOL,
    max_iter: int = 10_000,
    history: bool = False,
) -> Descent:
    """Fit ridge by gradient descent, for X of shape (n, d) and y of shape (n,).

    Parameters
    ----------
    step : float, optional
        By default 1 / L. One that is too large is taken as given, and diverges.
    momentum : float
        From 0 to 1: the share of the previous move that is added to each step.
    start : array of shape (d,), optional
        By default zeros.
    tol : float
        Stop once the gap is this share of the objective. 0 takes `max_iter` steps.
    history : bool
        Whether to keep every iterate.

    Examples
    --------
    >>> X, y = [[-1], [1]], [0, 4]
    >>> run = gradient_descent(X, y, lam=1, step=0.125, max_iter=3, history=True)
    >>> run.iterates.ravel()
    array([0.   , 0.5  , 0.75 , 0.875])
    >>> gradient_descent(X, y, lam=1, step=0.6).diverged
    True
    """
    F = RidgeObjective(X, y, lam, weights=weights, fit_intercept=fit_intercept)
    w, step = _check_start(start, F), _check_step(step, F.L)
    momentum = check_number("momentum", momentum, maximum=1.0)
    steps = descent_steps(F.gradient, w, step, momentum)
    return _follow(F, w, steps, check_count("max_iter", max_iter), step, tol, history)


def stochastic_gradient_descent(
    X: Any,
    y: Any,
    lam: float,
    *,
    batch_size: int = 1,
    epochs: int = 20,
    step: float | None = None,
    decay: float | None = None,
    seed: int = 0,
    start: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    history: bool = False,
) -> Descent:
    """Fit ridge by steps on mini-batches, shuffling the rows for each epoch.

    The parameters not listed are those of :func:`gradient_descent`. Every epoch is
    run, and the history has one iterate for each batch.

    Parameters
    ----------
    step : float, optional
        The first step size. By default 1 / (the curvature to expect of a batch).
    decay : float, optional
        Step k has size ``step / (1 + decay * k)``. With 0 the iterates never settle.
        By default ``step * mu / 2``, or more if that would not shrink it tenfold.

    Examples
    --------
    >>> run = stochastic_gradient_descent([[-1], [0], [1]], [0, 3, 4], 1, epochs=200)
    >>> run.w.round(1)
    array([0.8])
    """
    F = RidgeObjective(X, y, lam, weights=weights, fit_intercept=fit_intercept)
    n, w = len(F.y), _check_start(start, F)
    n_batches = -(-n // check_count("batch_size", batch_size))
    n_steps = n_batches * check_count("epochs", epochs)
    steepest_row = 2 * (n * F.weights * (F.X**2).sum(axis=1)).max() + 2 * F.lam
    step = _check_step(step, F.L + (steepest_row - F.L) / (n // n_batches))
    if decay is None:
        decay = max(step * F.mu / 2, 10 / n_steps)
    rng = np.random.default_rng(seed)
    # Batches differ by a row at most: a small last one would add needless noise.
    batches = chain.from_iterable(
        np.array_split(rng.permutation(n), n_batches) for _ in range(epochs)
    )
    steps = stochastic_steps(F.gradient, w, batches, step, check_number("decay", decay))
    return _follow(F, w, steps, n_steps, step, 0.0, history)


def _follow(
    F: RidgeObjective,
    w: Array,
    steps: Iterator[Array],
    n_steps: int,
    step: float,
    tol: float,
    history: bool,
) -> Descent:
    """Take steps until they converge, diverge or run out."""
    tol = check_number("tol", tol)
    if history:
        require_memory(
            16.0 * n_steps * (len(w) + 16), "The history", "Take fewer steps."
        )
    iterates, gaps = [w], [F.gap(w)]
    ceiling = _DIVERGED * (gaps[0] + F.baseline)
    n_iter = 0
    for _, w in zip(progress(range(n_steps), "Descending"), steps, strict=False):
        if not history:
            iterates, gaps = [], []
        iterates.append(w)
        gaps.append(gap := F.gap(w))
        n_iter += 1
        if gap > ceiling or (tol and gap <= allowed_gap(F.minimum, F.baseline, tol)):
            break
    certificate = certify(F.value(w), gaps[-1], F.baseline, n_iter, tol or DEFAULT_TOL)
    excess = np.array(gaps)
    return Descent(
        w=w,
        b=F.intercept(w),
        certificate=certificate,
        step=step,
        diverged=gaps[-1] > ceiling,
        iterates=np.array(iterates),
        objectives=F.minimum + excess,
        gaps=excess,
    )


def _check_start(start: Any, F: RidgeObjective) -> Array:
    d = F.X.shape[1]
    if start is None:
        return np.zeros(d)
    if np.shape(start) != (d,):
        raise ValueError(f"start must have shape ({d},); got {np.shape(start)}.")
    return as_matrix([start], "start")[0]


def _check_step(step: float | None, curvature: float) -> float:
    if step is None:
        return 1 / float(curvature) if curvature > 0 else 1.0
    return check_number("step", step, strict=True)
