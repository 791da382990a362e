"""What a fit costs besides its own time: starting up, and memory."""

import ctypes
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import linmodlib
from benchmarks.cases import CASES
from benchmarks.data import Synthetic
from benchmarks.race import Run, warm_up

# Our estimator, scikit-learn's module and estimator, and the numbers of columns and of
# classes. The last four take the routes that have the most to compile.
STARTS = {
    "Ridge()": ("linear_model", "Ridge()", 10, 2),
    "Lasso()": ("linear_model", "Lasso()", 10, 2),
    "LogisticRegression()": ("linear_model", "LogisticRegression()", 10, 2),
    "LinearSVM()": ("svm", "LinearSVC()", 10, 2),
    "KernelSVM()": ("svm", "SVC()", 10, 2),
    "LinearSVM(1e-5)": ("svm", "LinearSVC(C=250)", 10, 2),
    "LinearSVM(2e-5)": ("svm", "LinearSVC(C=125)", 10, 3),
    "Lasso(0.05)": ("linear_model", "Lasso(0.025)", 2000, 2),
    "LassoCV()": ("linear_model", "LassoCV()", 10, 2),
}
_FIRST_FIT = """
import numpy as np
from {module} import {name}
X = np.random.default_rng(0).normal(size=(200, {d} + 1))
{estimator}.fit(X[:, 1:].copy(), 1.0 * X[:, :{classes}].argmax(axis=1))
"""
# Estimators with their numbers of classes, and shapes of about 16 MB to fit them to.
LINEAR_MODELS = {
    "LinearRegression": 0,
    "Ridge": 0,
    "RidgeCV": 0,
    "Lasso": 0,
    "ElasticNet": 0,
    "LassoCV": 0,
    "LogisticRegression": 2,
    "LinearSVM": 2,
}
SHAPES = [
    (700_000, 3),
    (200_000, 10),
    (20_000, 100),
    (2000, 1000),
    (1400, 1400),
    (200, 10_000),
]
_WARM_UP_ROWS = 20_000  # enough to take the routes, and load the loops, of tall data
_PROCESS = Path("/proc/self")
CAN_MEASURE_MEMORY = sys.platform == "linux" and platform.libc_ver()[0] == "glibc"


@dataclass(frozen=True)
class Start:
    """Seconds for a new process to import an estimator and fit it once."""

    name: str
    cold: float  # with an empty compile cache
    warm: float
    peer: float


@dataclass(frozen=True)
class Footprint:
    """One fit's time, and the most bytes that it held besides the data."""

    case: str
    shape: tuple[int, int]
    seconds: float
    peak: int
    peer_peak: int | None  # measured only where there is a target for it


def cold_start(run: Run, name: str) -> Start:
    """Time new processes, with a compile cache of their own."""
    home, peer, d, classes = STARTS[name]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | run.environment | {"NUMBA_CACHE_DIR": cache}

        def seconds(module: str, estimator: str) -> float:
            kind = estimator.partition("(")[0]
            program = _FIRST_FIT.format(
                module=module, name=kind, estimator=estimator, d=d, classes=classes
            )
            command = [sys.executable, "-c", program]
            start = _child_clock(run)
            subprocess.run(command, env=environment, check=True)
            return _child_clock(run) - start

        cold = seconds("linmodlib", name)
        pairs = [
            (seconds("linmodlib", name), seconds(f"sklearn.{home}", peer))
            for _ in range(5)
        ]
    return Start(name, cold, *np.min(pairs, axis=0))


def _child_clock(run: Run) -> float:
    times = os.times()
    cpu = times.children_user + times.children_system
    return cpu if run.cpu else time.perf_counter()


def footprint(run: Run, case: str, scale: int = 1) -> Footprint:
    """Measure the growth of resident memory during one fit."""
    # In a used process, the peak depends on what earlier fits left in the allocator.
    return run.in_worker(_measure, case, scale, wait=3600, fresh=True)


def _measure(run: Run, case: str, scale: int) -> Footprint:
    X, y = CASES[case].data.load(run.seed, scale)
    contest = CASES[case].contest(X, y)
    fits = [contest.ours]
    if case == "kernel-ridge":
        fits.append(contest.peers[0].fitter({}))
    (seconds, peak), *peer = (_cost(run, fit, X, y) for fit in fits)
    return Footprint(case, X.shape, seconds, peak, peer[0][1] if peer else None)


def peaks_by_shape(run: Run, name: str) -> list[float]:
    """Return a default fit's peak memory over the size of X, for each of `SHAPES`."""
    return [
        run.in_worker(_relative_peak, name, shape, wait=3600, fresh=True)
        for shape in SHAPES
    ]


def _relative_peak(run: Run, name: str, shape: tuple[int, int]) -> float:
    X, y = Synthetic(*shape, classes=LINEAR_MODELS[name]).load(run.seed)
    return _cost(run, getattr(linmodlib, name)().fit, X, y)[1] / X.nbytes


def _cost(run: Run, fit: Callable[..., Any], X: Any, y: Any) -> tuple[float, int]:
    warm_up(fit, X, y, _WARM_UP_ROWS)
    ctypes.CDLL(None).malloc_trim(0)  # or the fit could reuse freed memory unseen
    (_PROCESS / "clear_refs").write_text("5")  # resets the high-water mark
    before, start = _high_water_mark(), run.clock()
    fit(X, y)
    return run.clock() - start, _high_water_mark() - before


def _high_water_mark() -> int:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", (_PROCESS / "status").read_text())
    return 1024 * int(kilobytes)
