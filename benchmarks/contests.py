"""For each model: our fit, the peers' fits of the same problem, and its objective."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

import linmodlib
from benchmarks import objectives
from linmodlib.kernels import RBF
from linmodlib.solvers.lasso.fit import lasso_path

LADDER = tuple(10.0**-k for k in range(1, 13))
LIBRARIES = {
    "sklearn": "scikit-learn",
    "celer": "celer",
    "skglm": "skglm",
    "sklearnex": "intelex",
    "numpy": "NumPy",
}
_HOPELESS_HESSIAN = 1000  # coefficients
Options = dict[str, Any]


@dataclass(frozen=True)
class Peer:
    """A class or function, by its import path, with the ways to run it.

    Each of `solvers` is tried with each `tol` of `ladder`, loosest first. If the
    ladder is empty, the peer is taken as it comes.
    """

    path: str
    settings: Options
    solvers: Sequence[Options] = ({},)
    ladder: Sequence[float] = LADDER
    call: Callable[..., Any] = lambda make, X, y, **options: make(**options).fit(X, y)

    @property
    def library(self) -> str:
        return LIBRARIES[self.path.partition(".")[0]]

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def fitter(self, options: Options) -> Callable[[Any, Any], Any]:
        """Import the peer, and return a function of X and y that fits it."""
        make = getattr(import_module(self.path.rpartition(".")[0]), self.name)
        return partial(self.call, make, **self.settings, **options)


@dataclass(frozen=True)
class Contest:
    """One problem. `ours` takes X and y, and `objective` a model, X and y."""

    ours: Callable[[Any, Any], Any]
    objective: Callable[..., Any]
    peers: list[Peer]


def least_squares(X: Any, y: Any) -> Contest:
    peers = _with_intelex("linear_model.LinearRegression", {}, ladder=())
    objective = partial(objectives.squared, lam=0.0)
    return Contest(linmodlib.LinearRegression().fit, objective, peers)


def ridge(
    X: Any, y: Any, lam: float = 0.01, tol: float | None = None, floor: bool = False
) -> Contest:
    """`floor` adds the product X.T @ X, which a direct solver cannot avoid."""
    settings = {"alpha": len(y) * lam}
    solvers = _each("solver", "cholesky", "lsqr", "sparse_cg")
    peers = [
        Peer("sklearn.linear_model.Ridge", settings, solvers),
        Peer("sklearnex.linear_model.Ridge", settings, ladder=()),
    ]
    if floor:
        peers.append(Peer("numpy.matmul", {}, ladder=(), call=_gram))
    objective = partial(objectives.squared, lam=lam)
    return Contest(linmodlib.Ridge(lam, tol=tol).fit, objective, peers)


def ridge_cv(X: Any, y: Any) -> Contest:
    def objective(model: Any, X: Any, y: Any) -> Any:
        lam = model.lam_ if hasattr(model, "lam_") else model.alpha_ / len(y)
        return objectives.squared(model, X, y, lam)

    lams = np.logspace(-6, 2, 50)
    peer = Peer("sklearn.linear_model.RidgeCV", {"alphas": len(y) * lams}, ladder=())
    return Contest(linmodlib.RidgeCV(lams).fit, objective, [peer])


def lasso(X: Any, y: Any, share: float = 0.05, l1_ratio: float = 1.0) -> Contest:
    """lam is `share` of the smallest lam that gives w = 0."""
    lam = share * _lam_max(X, y) / l1_ratio
    settings = {"alpha": lam * (1 - l1_ratio / 2)}
    name, ours = "Lasso", linmodlib.Lasso(lam)
    if l1_ratio < 1:
        name, ours = "ElasticNet", linmodlib.ElasticNet(lam, l1_ratio)
        settings["l1_ratio"] = l1_ratio / (2 - l1_ratio)
    patient = settings | {"max_iter": 100_000}
    peers = [
        Peer(f"sklearn.linear_model.{name}", patient, _gram_or_not(X)),
        Peer(f"celer.{name}", settings),
        Peer(f"skglm.{name}", settings),
    ]
    if l1_ratio == 1:
        exact = patient | {"fit_path": False}
        peers.insert(1, Peer("sklearn.linear_model.LassoLars", exact, ladder=()))
    objective = partial(objectives.squared, lam=lam, l1_ratio=l1_ratio)
    return Contest(ours.fit, objective, _likeliest_first(peers, X))


def path(X: Any, y: Any, share: float = 0.01) -> Contest:
    """100 values of lam, down to `share` of the smallest that gives w = 0."""

    def ours(X: Any, y: Any) -> Any:
        found = lasso_path(X, y, lams)
        return SimpleNamespace(coef_=found.coefs, intercept_=found.intercepts)

    lams = _lam_max(X, y) * np.geomspace(1, share, 100)
    settings = {"alphas": lams / 2}
    patient = settings | {"max_iter": 100_000}
    peers = [
        Peer("sklearn.linear_model.lasso_path", patient, _gram_or_not(X), call=_path),
        Peer("sklearn.linear_model.lars_path", patient, ladder=(), call=_lars_path),
        Peer("celer.celer_path", settings | {"pb": "lasso"}, call=_path),
        Peer("skglm.Lasso", settings, call=_skglm_path),
    ]
    objective = partial(objectives.squared, lam=lams, l1_ratio=1.0)
    return Contest(ours, objective, _likeliest_first(peers, X))


def lasso_cv(X: Any, y: Any, share: float = 0.01) -> Contest:
    """Five folds on the values of `path`."""

    def objective(model: Any, X: Any, y: Any) -> Any:
        lam = model.lam_ if hasattr(model, "lam_") else 2 * model.alpha_
        return objectives.squared(model, X, y, lam, l1_ratio=1.0)

    lams = _lam_max(X, y) * np.geomspace(1, share, 100)
    settings = {"alphas": lams / 2, "cv": 5}
    peers = [
        Peer("sklearn.linear_model.LassoCV", settings | {"max_iter": 100_000}),
        Peer("celer.LassoCV", settings),
    ]
    return Contest(linmodlib.LassoCV(lams, cv=5).fit, objective, peers)


def logistic(X: Any, y: Any, lam: float = 1e-4) -> Contest:
    alpha, patient = 2 * len(y) * lam, {"max_iter": 10_000}
    solvers = _each("solver", "lbfgs", "newton-cg", "newton-cd")
    n_classes = len(np.unique(y))
    if X.shape[1] * (n_classes if n_classes > 2 else 1) < _HOPELESS_HESSIAN:
        solvers[2:2] = _each("solver", "newton-cholesky", "newton-cd-gram")
    looser = (10.0, 1.0, *LADDER)  # intelex often gets there with tol = 0.1
    name = "linear_model.LogisticRegression"
    peers = [
        Peer(f"sklearn.{name}", patient | {"alpha": alpha}, solvers),
        Peer(f"sklearnex.{name}", patient | {"C": 1 / alpha}, solvers[:2], looser),
    ]
    objective = partial(objectives.logistic, lam=lam)
    return Contest(linmodlib.LogisticRegression(lam).fit, objective, peers)


def linear_svm(X: Any, y: Any, lam: float = 1e-4) -> Contest:
    settings = {"C": 1 / (2 * len(y) * lam)}
    liblinear = settings | {"loss": "hinge", "max_iter": 10**6, "random_state": 0}
    # LinearSVC penalises b / intercept_scaling, so a larger one is nearer our problem.
    scalings = _each("intercept_scaling", 1, 10)
    peers = _with_intelex("svm.SVC", settings | {"kernel": "linear"}, ladder=())
    if len(np.unique(y)) == 2:  # with more, LinearSVC sets one class against the rest
        peers.insert(0, Peer("sklearn.svm.LinearSVC", liblinear, scalings))
    objective = partial(objectives.hinge, lam=lam)
    return Contest(linmodlib.LinearSVM(lam).fit, objective, peers)


def kernel_svm(X: Any, y: Any) -> Contest:
    lam, gamma, settings = _libsvm_defaults(X)
    objective = partial(objectives.kernel_hinge, lam=lam, gamma=gamma)
    peers = _with_intelex("svm.SVC", settings, ladder=())
    return Contest(linmodlib.KernelSVM(lam, RBF(gamma)).fit, objective, peers)


def kernel_svr(X: Any, y: Any, epsilon: float = 0.1) -> Contest:
    lam, gamma, settings = _libsvm_defaults(X)
    objective = partial(objectives.kernel_tube, lam=lam, gamma=gamma, epsilon=epsilon)
    peers = _with_intelex("svm.SVR", settings | {"epsilon": epsilon}, ladder=())
    return Contest(linmodlib.KernelSVR(lam, RBF(gamma), epsilon).fit, objective, peers)


def kernel_ridge(X: Any, y: Any) -> Contest:
    lam, gamma, _ = _libsvm_defaults(X)
    settings = {"alpha": len(y) * lam, "kernel": "rbf", "gamma": gamma}
    peer = Peer("sklearn.kernel_ridge.KernelRidge", settings, ladder=(), call=_on_mean)
    objective = partial(objectives.kernel_squared, lam=lam, gamma=gamma)
    return Contest(linmodlib.KernelRidge(lam, RBF(gamma)).fit, objective, [peer])


def _with_intelex(path: str, settings: Options, **more: Any) -> list[Peer]:
    return [Peer(f"{top}.{path}", settings, **more) for top in ("sklearn", "sklearnex")]


def _likeliest_first(peers: list[Peer], X: Any) -> list[Peer]:
    """Put scikit-learn last on wide data, where a good time to beat cuts it short."""
    return peers if len(X) > X.shape[1] else peers[::-1]


def _each(option: str, *values: Any) -> list[Options]:
    return [{option: value} for value in values]


def _gram_or_not(X: Any) -> list[Options]:
    return _each("precompute", *((True, False) if len(X) > X.shape[1] else (False,)))


def _lam_max(X: Any, y: Any) -> float:
    return 2 * np.abs(np.asarray(y - y.mean()) @ np.asarray(X)).max() / len(y)


def _libsvm_defaults(X: Any) -> tuple[float, float, Options]:
    """Return lam and gamma for C = 1 and gamma = 1/d, with a cache as large as ours."""
    n, d = X.shape
    return 1 / (2 * n), 1 / d, {"C": 1.0, "gamma": 1 / d, "cache_size": 1000}


def _gram(matmul: Any, X: Any, y: Any) -> None:
    matmul(X.T, X)


def _on_mean(make: Any, X: Any, y: Any, **options: Any) -> Any:
    """Fit a model that has no intercept, with the mean of y for one."""
    model = make(**options).fit(X, y - y.mean())
    model.intercept_ = y.mean()
    return model


def _path(function: Any, X: Any, y: Any, **options: Any) -> Any:
    """Centre the data, as the peers' path functions fit no intercept."""
    mean = X.mean(axis=0)
    w = function(np.subtract(X, mean, order="F"), y - y.mean(), **options)[1]
    return SimpleNamespace(coef_=w.T, intercept_=y.mean() - mean @ w)


def _lars_path(lars_path: Any, X: Any, y: Any, alphas: Any, max_iter: int) -> Any:
    """Read the solutions off the straight pieces between the kinks."""

    def on_grid(X: Any, y: Any) -> Any:
        options = {"Gram": "auto", "method": "lasso", "max_iter": max_iter}
        kinks, _, w = lars_path(X, y, alpha_min=alphas[-1], copy_X=False, **options)
        places = np.interp(-alphas, -kinks, np.arange(len(kinks)))
        left = places.astype(int).clip(max=len(kinks) - 2)
        return alphas, w[:, left] + (places - left) * (w[:, left + 1] - w[:, left])

    return _path(on_grid, X, y)


def _skglm_path(make: Any, X: Any, y: Any, alphas: Any, tol: float) -> Any:
    return _path(make(fit_intercept=False, tol=tol).path, X, y, alphas=alphas)
