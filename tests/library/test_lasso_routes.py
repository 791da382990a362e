"""The routes that the lasso takes only on larger data, against other solvers."""

from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet as ReferenceNet
from sklearn.linear_model import Lasso as ReferenceLasso

from linmodlib import ElasticNet, Lasso, LassoCV
from linmodlib.solvers.lasso import descent, working_set
from linmodlib.solvers.lasso.fit import lam_max, lasso_path, solve
from linmodlib.solvers.lasso.homotopy import start_on_path
from linmodlib.solvers.lasso.long_rows import is_long
from linmodlib.solvers.lasso.problem import LassoProblem
from tests.oracles.lasso import convex_solution, objective


def regression(n, d, used):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    signal = X[:, :used] @ rng.normal(size=used)
    return X, 2 + signal / signal.std() + 0.3 * rng.normal(size=n)


def reference(X, y, lam):
    return ReferenceLasso(alpha=lam / 2, tol=1e-13, max_iter=10**5).fit(X, y)


def forbid(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_: pytest.fail(f"{name} was called"))


@pytest.mark.parametrize("unit", [1e-60, 1.0, 1e60])
def test_a_large_support_is_certified_without_a_gram_matrix(monkeypatch, unit):
    X, y = regression(2000, 1000, 100)
    lam = 0.01 * lam_max(X, y)
    best = reference(X, y, lam)
    forbid(monkeypatch, working_set, "minimise")
    model = Lasso(lam * unit).fit(X * unit, y)
    value = objective(X, y, model.coef_ * unit, model.intercept_, lam)
    assert np.count_nonzero(model.coef_) > 400 and model.certificate_.converged
    assert model.certificate_.objective == pytest.approx(value, rel=1e-13)
    least = objective(X, y, best.coef_, best.intercept_, lam)
    assert value - least <= model.certificate_.gap
    assert_allclose(model.coef_ * unit, best.coef_, atol=1e-7)


@pytest.mark.parametrize("max_iter", [1, 2, 3])
def test_a_fit_cut_short_among_sweeps_reports_its_true_objective(max_iter):
    X, y = regression(600, 1000, 100)
    lam = 0.07 * lam_max(X, y)
    with pytest.warns(UserWarning, match="max_iter"):
        model = Lasso(lam, max_iter=max_iter).fit(X, y)
    value = objective(X, y, model.coef_, model.intercept_, lam)
    assert model.certificate_.objective == pytest.approx(value, rel=1e-13)


def test_a_set_that_is_still_growing_has_not_stalled(monkeypatch):
    rng = np.random.default_rng(0)
    X = 1e-3 * rng.normal(size=(300, 1500)) + rng.normal(size=(300, 1))
    y = X[:, 0] + rng.normal(size=300)
    forbid(monkeypatch, descent, "active_set")
    model = ElasticNet(0.2).fit(X, y)
    assert model.certificate_.converged and np.count_nonzero(model.coef_) > 500


@pytest.mark.parametrize("shares", [[3, 2], [2, 0.1], np.geomspace(1, 0.01, 60)])
@pytest.mark.parametrize("shape", [(60, 600), (700, 300)])
def test_a_path_on_a_working_set(shape, shares):
    X, y = regression(*shape, 20)
    lams = lam_max(X, y) * np.array(shares)
    path = lasso_path(X, y, lams)
    for k in range(len(lams) - 1, -1, -15):
        best = reference(X, y, lams[k])
        assert_allclose(path.coefs[k], best.coef_, atol=1e-8)
        assert path.intercepts[k] == pytest.approx(best.intercept_)
        least = objective(X, y, best.coef_, best.intercept_, lams[k])
        assert path.certificates[k].objective == pytest.approx(least, rel=1e-12)


def test_the_path_needs_no_descent_between_close_values(monkeypatch):
    X, y = regression(100, 1000, 20)
    forbid(monkeypatch, descent.Descent, "fit")
    path = lasso_path(X, y, lam_max(X, y) * np.geomspace(1, 0.02, 80))
    assert all(one.gap <= 1e-6 * one.objective for one in path.certificates)


@pytest.mark.parametrize("first_row", [1.0, 1e5])
def test_long_data_are_fitted_from_their_moments(first_row):
    X, y = regression(5000, 12, 5)
    X[0] *= first_row
    weights = np.random.default_rng(1).exponential(size=len(y))
    best = convex_solution(X, y, 0.04, weights=weights)
    model = Lasso(0.04).fit(X, y, weights)
    value = objective(X, y, model.coef_, model.intercept_, 0.04, weights=weights)
    assert model.certificate_.objective == pytest.approx(value, rel=1e-9)
    assert value <= objective(X, y, *best, 0.04, weights=weights) + 1e-12


def test_cross_validation_on_condensed_folds_ends_with_the_fit_to_all_rows():
    X, y = regression(7000, 10, 5)
    model = LassoCV(10).fit(X + 50, y)
    best = reference(X + 50, y, model.lam_)
    assert model.lams_[0] == pytest.approx(lam_max(X, y))
    assert_allclose(model.coef_, best.coef_, atol=1e-10)
    assert model.intercept_ == pytest.approx(best.intercept_)


@pytest.mark.parametrize("model", [Lasso(), Lasso(0), LassoCV(3)], ids=repr)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("shape", [(5000, 20), (301, 400)])
def test_a_bad_cell_in_large_data_is_named(shape, bad, model):
    X, y = regression(*shape, 5)
    X[-1, 7] = bad
    with pytest.raises(ValueError, match=f"'x7', first in row {len(y) - 1} "):
        model.fit(pd.DataFrame(X).add_prefix("x"), y)


def test_cross_validation_can_choose_least_squares_on_dependent_columns():
    X, y = regression(20_000, 6, 6)
    X = np.c_[X, X[:, 0] + X[:, 1]] + 1000
    model = LassoCV([0, 1]).fit(X, y)
    shortest = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-9)[0]
    assert_allclose(model.coef_, shortest, atol=1e-9)


@pytest.mark.parametrize("first_row", [25, 2000])
def test_a_far_first_row_costs_the_path_no_digits(first_row):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 1))
    X[0] = first_row
    y = X[:, 0] + 0.02 * rng.normal(size=len(X))
    path = lasso_path(X, y, [1e-9])
    value = objective(X, y, path.coefs[0], path.intercepts[0], 1e-9)
    assert path.certificates[0].objective == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("convert", [list, np.float32])
def test_a_path_takes_weights_in_any_container(convert):
    X, y = regression(50, 4, 2)
    counts = 1 + np.arange(50) % 3
    repeated = lasso_path(X.repeat(counts, axis=0), y.repeat(counts), [0.1])
    assert_allclose(
        lasso_path(X, y, [0.1], weights=convert(counts)).coefs, repeated.coefs
    )


@pytest.mark.parametrize(
    ("n_y", "n_weights"), [(4000, 4000), (6000, 5000), (5000, 4000)]
)
@pytest.mark.parametrize(
    "call",
    [
        lam_max,
        partial(solve, lam=0.1),
        partial(solve, lam=0),
        partial(lasso_path, lams=3),
    ],
)
def test_solvers_refuse_lengths_that_differ(call, n_y, n_weights):
    X, y = regression(6000, 15, 5)
    with pytest.raises(ValueError, match=r"shape|numbers of samples"):
        call(X[:5000], y[:n_y], weights=np.ones(n_weights))


@pytest.mark.parametrize("shape", [(500, 500), (400, 900), (600, 1200)])
def test_a_dense_elastic_net_is_within_its_gap(shape, monkeypatch):
    if shape == (400, 900):  # or it would end with an exact solve, and not with sweeps
        monkeypatch.setattr(working_set, "_FIRST_SIZE", 64)
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X @ rng.normal(size=shape[1]) / 20 + rng.normal(size=shape[0])
    model = ElasticNet(0.05, l1_ratio=0.2).fit(X, y)
    peer = ReferenceNet(0.05 * 0.9, l1_ratio=0.2 / 1.8, tol=1e-14, max_iter=10**5)

    def objective(fit):
        penalty = 0.2 * np.abs(fit.coef_).sum() + 0.8 * fit.coef_ @ fit.coef_
        return np.mean((y - fit.predict(X)) ** 2) + 0.05 * penalty

    assert np.count_nonzero(model.coef_) > 300
    excess = objective(model) - objective(peer.fit(X, y))
    assert 0 < excess <= model.certificate_.gap <= 1e-6 * objective(model)


def bumps(n=120, d=60):
    """Return overlapping bumps, which are nearly dependent, and a wave to fit."""
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(-1, 1, n))
    X = np.exp(-((t[:, None] - np.linspace(-1, 1, d)) ** 2) / 0.05)
    return X, np.sin(6 * t) + 0.1 * rng.normal(size=n)


@pytest.mark.parametrize("lam", [1e-2, 1e-4])
@pytest.mark.parametrize("n", [40, 120])
def test_nearly_dependent_columns_start_on_the_path(n, lam):
    X, y = bumps(n)
    X[:, 7], X[:, 8] = 3.0, X[:, 30]
    start = start_on_path(working_set.WorkingSet(LassoProblem.of(X, y)), lam, 10_000)
    for w in (start, Lasso(lam).fit(X, y).coef_):
        residuals = y - X @ w
        slopes = 2 * (residuals - residuals.mean()) @ X / n
        assert np.abs(slopes).max() <= lam * (1 + 1e-7)
        assert slopes[w != 0] == pytest.approx(lam * np.sign(w[w != 0]), rel=1e-7)


@pytest.mark.parametrize("error", [0.0, 1e-7, 1e-2])
def test_a_start_is_kept_only_if_it_has_every_digit(error):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 6))
    y = X[:, 0] - X[:, 1] + rng.normal(size=80)
    exact = solve(X, y, 0.1).w
    fit = solve(X, y, 0.1, start=exact * (1 + error))
    assert fit.w == pytest.approx(exact, rel=1e-11)
    assert error or fit.w.tolist() == exact.tolist()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_certificate_counts_the_rounding_of_a_huge_intercept(seed, weighted):
    rng = np.random.default_rng(seed)
    X = 1e5 + 1e-6 * rng.normal(size=(40, 3))
    y = (X - 1e5) @ [1e6, -2e6, 3e6] + 1e-4 * rng.normal(size=40)
    weights, lam = rng.integers(1, 1 + 3**weighted, 40), 1e-16
    exact = np.vectorize(Fraction, [object])
    fit, path = (
        solve(X, y, lam, weights=weights),
        lasso_path(X, y, [1, lam], weights=weights),
    )
    for w, b, certificate in (
        (fit.w, fit.b, fit.certificate),
        (path.coefs[1], path.intercepts[1], path.certificates[1]),
    ):
        misses = exact(y) - exact(X) @ exact(w) - Fraction(b)
        shares = exact(weights.astype(float)) / int(weights.sum())
        objective, error = (
            float(shares @ misses**2) + lam * np.abs(w).sum(),
            float(shares @ misses),
        )
        assert abs(error) <= np.spacing(abs(b)) / 2
        assert certificate.objective == pytest.approx(objective, rel=1e-9, abs=0)
        assert certificate.gap >= 0.999 * error**2 > 1e-6 * objective
        assert certificate.converged == (error**2 < 1e-12 * np.cov(y, fweights=weights))


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize(("used", "lam"), [(10, 0.05), (150, 1e-4)])
def test_a_long_table_is_read_in_blocks(used, lam, offset):
    X, y = regression(7001, 150, used)
    X += offset
    assert is_long(X) and not is_long(np.asfortranarray(X))
    fit = Lasso(lam).fit(X, y)
    expected = ReferenceLasso(lam / 2, tol=1e-12).fit(X, y)
    assert_allclose(fit.coef_, expected.coef_, atol=1e-8)
    X[-1, 3] = np.nan
    with pytest.raises(ValueError, match="column 3, first in row 7000"):
        Lasso(lam).fit(X, y)
