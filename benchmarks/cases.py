"""What is timed, and the targets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks.contests import (
    Contest,
    kernel_ridge,
    kernel_svm,
    kernel_svr,
    lasso,
    lasso_cv,
    least_squares,
    linear_svm,
    logistic,
    path,
    ridge,
    ridge_cv,
)
from benchmarks.data import Real, Synthetic


@dataclass(frozen=True)
class Case:
    """A contest on one table of data.

    Attributes
    ----------
    targets
        The speed-up wanted over a library, a peer by name, or the "fastest" peer.
    train_rows
        If set, fit on this many rows and time `predict` on them all.
    large
        If set, measure memory too, and in the large run multiply the size by this.
    equal_accuracy
        False where our fit finds every digit, and its fastest peer only a few.
    """

    contest: Callable[[Any, Any], Contest]
    data: Synthetic | Real
    targets: dict[str, float] = field(default_factory=dict)
    train_rows: int | None = None
    large: int | None = None
    equal_accuracy: bool = True


_TALL, _SMALL = Synthetic(100_000, 100), Synthetic(200, 10)
_WIDE, _SQUARE = Synthetic(500, 5000), Synthetic(2000, 1000)
_MANY_CLASSES = Synthetic(900, 100, classes=30)
_SPARSE_WIDE = Synthetic(500, 5000, used=50)
_SPARSE_TALL = Synthetic(20_000, 200, used=30)
_TWO, _SMALL_TWO = Synthetic(50_000, 100, classes=2), Synthetic(200, 10, classes=2)
_CURVED_TWO = Synthetic(20_000, 50, classes=2, curved=True)
_CANCER, _DIGITS = Real("breast_cancer"), Real("digits")
_TWICE, _THRICE = {"fastest": 2.0}, {"fastest": 3.0}
_KERNEL = {"scikit-learn": 4.0, "intelex": 2.0}

CASES = {
    "ols": Case(least_squares, _TALL, {"scikit-learn": 8, "intelex": 1.5}, large=10),
    "ols-small": Case(least_squares, _SMALL),
    "ols-few-features": Case(least_squares, Synthetic(500_000, 5)),
    "ols-frame": Case(least_squares, Synthetic(50_000, 50, frame=True)),
    "ols-categories": Case(least_squares, Synthetic(20_000, 50, levels=5)),
    "ols-concrete": Case(least_squares, Real("concrete")),
    "ols-predict": Case(least_squares, _TALL, train_rows=2000),
    "ridge": Case(
        partial(ridge, floor=True),
        _TALL,
        {"scikit-learn": 1, "NumPy matmul": 0.5},
        large=10,
    ),
    "ridge-small": Case(ridge, _SMALL),
    "ridge-wide": Case(ridge, _WIDE, equal_accuracy=False),
    "ridge-wide-tol": Case(partial(ridge, tol=1e-6), _WIDE),
    "ridge-square": Case(ridge, _SQUARE, equal_accuracy=False),
    "ridge-square-tol": Case(partial(ridge, tol=1e-6), _SQUARE),
    "ridge-loo": Case(ridge_cv, Synthetic(20_000, 100), {"fastest": 15}, large=10),
    "ridge-loo-tecator": Case(ridge_cv, Real("tecator")),
    "ridge-loo-wide": Case(ridge_cv, Synthetic(300, 3000)),
    "lasso": Case(lasso, _SPARSE_WIDE, _TWICE, large=10),
    "lasso-weak": Case(partial(lasso, share=0.005), _SPARSE_WIDE),
    "lasso-tall": Case(lasso, _SPARSE_TALL, large=10),
    "lasso-square": Case(partial(lasso, share=0.01), Synthetic(2000, 1000, used=100)),
    "lasso-small": Case(lasso, _SMALL),
    "lasso-tecator": Case(partial(lasso, share=0.001), Real("tecator")),
    "elastic-net": Case(partial(lasso, l1_ratio=0.5), _SPARSE_WIDE),
    "elastic-net-dense": Case(
        partial(lasso, share=0.01, l1_ratio=0.2), Synthetic(700, 1400)
    ),
    "lasso-path": Case(path, _SPARSE_WIDE, _TWICE),
    "lasso-path-tall": Case(path, _SPARSE_TALL, _TWICE),
    "lasso-path-small": Case(path, _SMALL, _TWICE),
    "lasso-cv": Case(lasso_cv, Synthetic(200, 2000, used=20), _TWICE),
    "lasso-cv-tall": Case(lasso_cv, _SPARSE_TALL, _TWICE, large=10),
    "lasso-cv-diabetes": Case(lasso_cv, Real("diabetes"), _TWICE),
    "logistic": Case(logistic, _TWO, _THRICE, large=10),
    "logistic-uncorrelated": Case(
        logistic, Synthetic(50_000, 100, classes=2, correlation=0), _THRICE
    ),
    "logistic-weak": Case(
        partial(logistic, lam=1e-8), Synthetic(20_000, 100, 2, correlation=0.95)
    ),
    "logistic-small": Case(logistic, _SMALL_TWO),
    "logistic-wide": Case(partial(logistic, lam=0.01), Synthetic(500, 5000, classes=2)),
    "logistic-square": Case(partial(logistic, lam=1e-3), Synthetic(2000, 1000, 2)),
    "logistic-few-features": Case(logistic, Synthetic(200_000, 5, classes=2), large=10),
    "logistic-frame": Case(logistic, Synthetic(20_000, 50, classes=2, frame=True)),
    "logistic-rare-class": Case(logistic, Synthetic(20_000, 50, 2, rare=0.02)),
    "logistic-cancer": Case(logistic, _CANCER),
    "logistic-predict": Case(logistic, _TWO, train_rows=2000),
    "softmax": Case(logistic, Synthetic(20_000, 100, classes=10), _THRICE, large=10),
    "softmax-many-classes": Case(logistic, Synthetic(10_000, 50, classes=50), large=10),
    "softmax-digits": Case(logistic, _DIGITS),
    "linear-svm": Case(
        linear_svm,
        Synthetic(10_000, 50, 2),
        {"scikit-learn LinearSVC": 4, "scikit-learn SVC": 50},
        large=10,
    ),
    "linear-svm-small": Case(partial(linear_svm, lam=0.01), _SMALL_TWO),
    "linear-svm-wide": Case(partial(linear_svm, lam=0.01), Synthetic(300, 3000, 2)),
    "linear-svm-few-features": Case(linear_svm, Synthetic(50_000, 3, classes=2)),
    "linear-svm-rare-class": Case(linear_svm, Synthetic(20_000, 50, 2, rare=0.02)),
    "linear-svm-categories": Case(linear_svm, Synthetic(5000, 40, 2, levels=5)),
    "linear-svm-cancer": Case(linear_svm, _CANCER),
    "linear-svm-digits": Case(linear_svm, _DIGITS),
    "linear-svm-many-classes": Case(linear_svm, _MANY_CLASSES),
    "rbf-svm": Case(kernel_svm, _CURVED_TWO, _KERNEL, large=5),
    "rbf-svm-small": Case(kernel_svm, _SMALL_TWO),
    "rbf-svm-rare-class": Case(kernel_svm, Synthetic(1200, 20, 2, rare=0.02)),
    "rbf-svm-digits": Case(kernel_svm, _DIGITS),
    "rbf-svm-many-classes": Case(kernel_svm, _MANY_CLASSES),
    "rbf-svm-predict": Case(kernel_svm, _CURVED_TWO, {"fastest": 5}, train_rows=4000),
    "rbf-svr": Case(kernel_svr, Synthetic(20_000, 50, curved=True), _KERNEL),
    "rbf-svr-small": Case(kernel_svr, Synthetic(40, 2, curved=True)),
    "rbf-svr-concrete": Case(kernel_svr, Real("concrete")),
    "kernel-ridge": Case(
        kernel_ridge, Synthetic(4000, 50, curved=True), {"fastest": 1}, large=3
    ),
}
