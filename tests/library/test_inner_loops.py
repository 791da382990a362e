"""The small pieces that compiled solvers are built from, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linmodlib._argmax import NOTHING, entrant, place_of
from linmodlib._submatrix import submatrix
from linmodlib.solvers.cholesky_updates import backward, forward, join, leave
from linmodlib.solvers.lasso.column_loops import column_sums, gather
from linmodlib.solvers.pairs.conjugate_steps import conjugate_steps


@pytest.mark.parametrize("scale", [1e-300, 1.0, 1e300])
@pytest.mark.parametrize("shift", [-9, 0, 9])
def test_the_largest_entrant_is_the_first_maximum(scale, shift):
    values = scale * (np.random.default_rng(0).integers(-4, 5, 200) + shift)
    entrants = [entrant(value, place) for place, value in enumerate(values)]
    assert place_of(max(entrants)) == values.argmax()
    order = [place_of(one) for one in sorted(entrants, reverse=True)]
    assert_array_equal(order, np.argsort(-values, kind="stable"))


def test_every_entrant_beats_nothing():
    assert entrant(-np.inf, 2**20 - 1) > NOTHING


@pytest.mark.parametrize("place", [0, 2, 5])
def test_a_factor_follows_its_columns(place):
    A = np.random.default_rng(0).normal(size=(20, 8))
    gram, R, support = A.T @ A, np.full((7, 7), np.nan), np.array([4, 1, 7, 0, 2, 5])
    for size, j in enumerate(support):
        assert join(R, support[:size], gram[j], gram[j, j])
    rest = np.delete(support, place)
    leave(R, support, place)
    assert_array_equal(support[:5], rest)
    expected = gram[rest][:, rest]
    assert_allclose(np.triu(R[:5, :5]), np.linalg.cholesky(expected).T)
    forward(R, x := np.arange(5.0))
    backward(R, x)
    assert_allclose(expected @ x, np.arange(5.0), atol=1e-13)


def test_a_dependent_column_cannot_join():
    A = np.random.default_rng(0).normal(size=(20, 2)) @ [[1, 0, 2], [0, 1, -3]]
    gram, R = A.T @ A, np.empty((3, 3))
    joined = [join(R, np.arange(j), gram[j], gram[j, j]) for j in range(3)]
    assert joined == [True, True, False]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n", [1, 8, 19])
def test_passes_over_columns(order, n):
    rng = np.random.default_rng(0)
    X, y = np.asarray(rng.normal(size=(n, 5)), order=order), rng.normal(size=n)
    transposed, sums, picked = order == "F", np.zeros((3, 5)), np.array([4, 0, 3])
    column_sums(X.T if transposed else X, transposed, y, sums)
    assert_allclose(sums, [X.sum(axis=0), (X**2).sum(axis=0), y @ X])
    shifts, factors = rng.normal(size=(2, 3))
    gather(X, picked, shifts, factors, columns := np.empty((3, n)), 0)
    assert_allclose(columns.T, (X[:, picked] - shifts) * factors)
    rows = np.array([n - 1, 0, 0])
    assert_array_equal(submatrix(X, rows, picked), X[rows][:, picked])


def small_dual(rank, bound):
    rng = np.random.default_rng(rank)
    X, y = rng.normal(size=(30, rank)), rng.normal(size=30) + 5
    dual = np.array([np.zeros(30), y, np.full(30, -bound), np.full(30, bound)])
    conjugate_steps(X @ X.T, dual, 1e-13, np.empty((3, 30)))
    return X @ X.T, y, dual[0], dual[1]


def test_conjugate_steps_solve_the_free_rows():
    K, y, beta, _ = small_dual(rank=60, bound=100.0)
    bordered = np.block([[K, np.ones((30, 1))], [np.ones(30), 0.0]])
    assert_allclose(beta, np.linalg.solve(bordered, np.append(y, 0))[:-1], atol=1e-13)


@pytest.mark.parametrize("rank", [2, 20, 60])
@pytest.mark.parametrize("bound", [0.02, 100.0])
def test_conjugate_steps_keep_the_dual_feasible(rank, bound):
    K, y, beta, residual = small_dual(rank, bound)
    assert np.abs(beta).max() <= bound
    assert abs(beta.sum()) < 1e-13 * np.abs(beta).sum()
    assert_allclose(residual, y - K @ beta, atol=1e-10)
    assert y @ beta > beta @ K @ beta / 2
