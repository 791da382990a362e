"""Paths and cross-validation agree with fits made one at a time."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, cross_val_score

from linmodlib import ConvergenceWarning, ElasticNet, Lasso, LassoCV, datasets
from linmodlib.solvers.lasso.fit import lasso_path
from tests.oracles.lasso import objective

LAMS = [0.01, 1.0, 0.1]


def sample(n=40, d=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return X, X[:, 0] - X[:, 1] + 5 + rng.normal(size=n)


def problem(name):
    if not isinstance(name, str):
        return sample(*name)
    data = getattr(datasets, f"load_{name}")()
    return np.asarray(data.X, float), np.asarray(data.y, float)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("name", ["diabetes", "tecator", "digits", (20, 200), (9, 30)])
def test_path_matches_single_fits(name, l1_ratio):
    X, y = problem(name)
    weights = 1.0 + np.arange(len(y)) % 3
    path = lasso_path(X, y, 60, l1_ratio=l1_ratio, weights=weights)
    assert not path.coefs[0].any() and path.coefs[1].any()
    assert all(certificate.converged for certificate in path.certificates)
    for k in range(0, 60, 7):
        lam, w, b = path.lams[k], path.coefs[k], path.intercepts[k]
        ours = objective(X, y, w, b, lam, l1_ratio, weights)
        single = ElasticNet(lam, l1_ratio).fit(X, y, weights).certificate_
        assert path.certificates[k].objective == pytest.approx(ours, rel=1e-9)
        assert single.objective == pytest.approx(ours, rel=1e-6)


def test_path_on_tall_collinear_data_down_to_a_tiny_lam():
    x = np.linspace(0, 1, 5000)
    X, y = np.vander(x, 12), np.sin(9 * x) + 0.01 * np.cos(999 * x)
    path = lasso_path(X, y, np.logspace(0, -13, 27))
    assert all(certificate.converged for certificate in path.certificates)
    ours = objective(X, y, path.coefs[-1], path.intercepts[-1], 1e-13)
    assert ours == pytest.approx(Lasso(1e-13).fit(X, y).certificate_.objective)


def test_path_keeps_the_order_given_with_repeats_and_zero():
    X, y = sample()
    lams = [0.1, 0.0, 50.0, 0.1, 0.5]
    expected = [Lasso(lam).fit(X, y).coef_ for lam in lams]
    assert_allclose(lasso_path(X, y, lams).coefs, expected, atol=1e-9)


def test_path_without_an_l1_penalty_is_ridge():
    X, y = sample()
    expected = [ElasticNet(lam, 0).fit(X, y).coef_ for lam in LAMS]
    assert_allclose(lasso_path(X, y, LAMS, l1_ratio=0).coefs, expected)


@pytest.mark.parametrize("cv", [4, KFold(4), list(KFold(4).split(range(40)))])
def test_errors_match_refitting_each_fold(cv):
    X, y = sample()
    scoring = "neg_mean_squared_error"
    errors = [-cross_val_score(Lasso(lam), X, y, cv=4, scoring=scoring) for lam in LAMS]
    model = LassoCV(LAMS, cv).fit(X, y)
    assert_allclose(model.fold_errors_, errors)
    assert model.lam_ == LAMS[np.mean(errors, axis=1).argmin()]
    assert_allclose(model.coef_, Lasso(model.lam_).fit(X, y).coef_)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_together(cv):
    X, y = sample()
    groups = np.array(list("abcde") * 8)
    expected = LassoCV(LAMS, GroupKFold(3).split(X, y, groups)).fit(X, y)
    model = LassoCV(LAMS, cv).fit(X, y, groups=groups)
    assert_array_equal(model.fold_errors_, expected.fold_errors_)


@pytest.mark.parametrize("as_list", [True, False])
def test_weights_count_repeats_in_fixed_splits(as_list):
    X, y = sample()
    counts, fold = np.arange(40) % 3, np.arange(40) % 4
    cv = PredefinedSplit(fold)
    weighted = LassoCV(10, list(cv.split()) if as_list else cv).fit(X, y, counts)
    repeated = LassoCV(10, PredefinedSplit(fold.repeat(counts)))
    repeated.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.cv_errors_, repeated.cv_errors_)


def test_rows_of_weight_zero_are_absent_from_the_folds():
    X, y = sample()
    weighted = LassoCV(10).fit(X, y, np.arange(40) >= 13)
    assert_allclose(weighted.fold_errors_, LassoCV(10).fit(X[13:], y[13:]).fold_errors_)


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("split", ["count", "masks", "bootstrap"])
def test_folds_of_large_square_data_match_refitting(split, offset):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(530, 520)), rng.uniform(0.5, 2, 530)
    y, lams = X[:, :150].sum(axis=1) + rng.normal(size=530), [2.0, 1.0, 0.5]
    X += offset
    folds = cv = list(KFold(3).split(X))
    if split == "masks":
        cv = [[np.isin(np.arange(530), rows) for rows in fold] for fold in folds]
    if split == "bootstrap":
        folds = cv = [(rng.choice(train, 400), test) for train, test in folds]
    model = LassoCV(lams, cv=3 if split == "count" else cv, tol=1e-10)
    model.fit(X, y, weights)
    for errors, (train, test) in zip(model.fold_errors_.T, folds, strict=True):
        fits = [Lasso(lam, tol=1e-10) for lam in lams]
        misses = [
            y[test] - fit.fit(X[train], y[train], weights[train]).predict(X[test])
            for fit in fits
        ]
        expected = np.average(np.square(misses), axis=1, weights=weights[test])
        assert_allclose(errors, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "test",
    [np.arange(30, 40, dtype="i4"), np.arange(-10, 0), np.arange(40)[:29:-1]],
    ids=["int32", "negative", "reversed"],
)
def test_a_splitter_may_give_any_kind_of_indices(test):
    X, y = sample()
    splitter = SimpleNamespace(split=lambda *data: [(np.arange(30), test)])
    plain = LassoCV([0.5, 0.1], cv=[(np.arange(30), np.arange(30, 40))]).fit(X, y)
    assert_allclose(
        LassoCV([0.5, 0.1], splitter).fit(X, y).cv_errors_, plain.cv_errors_
    )


def test_a_huge_value_in_a_test_row_does_not_reach_the_fold_s_fit():
    rng = np.random.default_rng(0)
    X, lams = rng.normal(size=(560, 530)), [1, 0.3, 0.1]
    y = X[:, :60].sum(axis=1) / 3 + rng.normal(size=560)
    X[-1, 0] = 1e41
    model = LassoCV(lams, [(np.arange(400), np.arange(400, 500))]).fit(X, y)
    fits = [Lasso(lam).fit(X[:400], y[:400]) for lam in lams]
    expected = [np.mean((y - fit.predict(X))[400:500] ** 2) for fit in fits]
    assert_allclose(model.cv_errors_, expected, rtol=1e-3)


def test_a_tie_goes_to_the_larger_lam():
    assert LassoCV([100, 300, 200]).fit(*sample()).lam_ == 300


def test_folds_that_fall_short_warn():
    with pytest.warns(ConvergenceWarning, match="folds"):
        model = LassoCV([1e-4], max_iter=1).fit(*sample(100, 400))
    assert not model.certificate_.converged


@pytest.mark.parametrize(
    "setting", [{"lams": []}, {"lams": [1, -1]}, {"lams": 0.1}, {"cv": []}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        LassoCV(**setting).fit(*sample())
