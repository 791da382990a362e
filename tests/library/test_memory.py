"""Linear fits allocate less than twice the data, on shapes that make that hard."""

import tracemalloc

import numpy as np
import pytest
from sklearn.base import is_classifier

from linmodlib import (
    Lasso,
    LassoCV,
    LinearRegression,
    LinearSVM,
    LogisticRegression,
    Ridge,
    RidgeCV,
)

LEAST_SQUARES = [LinearRegression(), Ridge(), RidgeCV()]
THIN = [*LEAST_SQUARES, Lasso(), LassoCV(), LogisticRegression(), LinearSVM()]
CASES = [
    *[(model, (400_000, 4)) for model in THIN],
    *[(model, (1100, 1100)) for model in LEAST_SQUARES],
    *[(model, (1500, 750)) for model in LEAST_SQUARES],
]


@pytest.mark.parametrize(("model", "shape"), CASES, ids=repr)
def test_peak(model, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, :3].sum(axis=1) + rng.normal(size=len(X))
    y = (y > 0).astype(int) if is_classifier(model) else y
    model.fit(X[:20_000], y[:20_000])  # loads the compiled loops
    tracemalloc.start()
    try:
        model.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 2 * X.nbytes
    finally:
        tracemalloc.stop()
