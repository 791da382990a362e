"""The benchmark's data: synthetic tables drawn from a seed, and the book's own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr

from linmodlib import datasets
from linmodlib._types import Array


@dataclass(frozen=True)
class Synthetic:
    """Gaussian columns, of which neighbours have the given correlation.

    y is a number if `classes` is 0, and otherwise a label. It depends on `used`
    columns (by default all), through a sine if `curved`, and is always noisy. Of two
    classes, a `rare` one has that share of the rows. With `levels`, each column is cut
    into that many categories, which get a column each.
    """

    n: int
    d: int
    classes: int = 0
    correlation: float = 0.5
    used: int | None = None
    curved: bool = False
    frame: bool = False
    rare: float | None = None
    levels: int | None = None

    def load(self, seed: int, scale: int = 1) -> tuple[Any, Any]:
        """Return X and y, with X's longer side `scale` times as long."""
        rng = np.random.default_rng([seed, self.n, self.d, self.classes])
        n, d = self.n, self.d
        n, d = (scale * n, d) if n >= d else (n, scale * d)
        fresh = np.sqrt(1 - self.correlation**2)
        X = lfilter([fresh], [1, -self.correlation], rng.normal(size=(n, d)))
        if self.levels:
            codes = (ndtr(X[:, : d // self.levels]) * self.levels).astype(int)
            X = np.eye(self.levels)[codes].reshape(n, d)
        y = self._target(X, rng)
        if not self.levels:
            X += rng.normal(size=d) / 10
        return (pd.DataFrame(X).add_prefix("x"), pd.Series(y)) if self.frame else (X, y)

    def _target(self, X: Array, rng: np.random.Generator) -> Any:
        d = X.shape[1]
        w = rng.normal(size=(d, self.classes if self.classes > 2 else 1))
        w[rng.permutation(d)[self.used or d :]] = 0.0
        signal = X @ w
        if self.levels:
            signal -= signal.mean()
        signal /= signal.std()
        if self.curved:
            signal = np.sin(2 * signal)
        if self.classes == 0:
            return signal[:, 0] + 1 + 0.3 * rng.normal(size=len(X))
        if self.rare:
            score = 3 * signal[:, 0] - rng.logistic(size=len(X))
            return (score > np.quantile(score, 1 - self.rare)).astype(int)
        if self.classes == 2:
            return (3 * signal[:, 0] + 0.5 > rng.logistic(size=len(X))).astype(int)
        return (2 * signal + rng.gumbel(size=signal.shape)).argmax(axis=1)


@dataclass(frozen=True)
class Real:
    """One of `linmodlib.datasets`, standardised, with its rows shuffled."""

    name: str

    def load(self, seed: int, scale: int = 1) -> tuple[Any, Any]:
        """Return X and y. Real data have one size, whatever the scale."""
        data = getattr(datasets, f"load_{self.name}")()
        rows = np.random.default_rng(seed).permutation(len(data.y))
        X, y = data.X[rows], data.y[rows]
        spread = X.std(axis=0)
        return (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1.0), y
