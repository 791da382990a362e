import tracemalloc
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

from linmodlib import (
    Certificate,
    ConvergenceWarning,
    HardMarginSVM,
    LinearSVM,
    datasets,
)
from linmodlib.models._one_vs_one import vote, worst_of
from tests.oracles.linear_svm import (
    POWER,
    gaussian,
    hard_margin,
    objective,
    problems,
    soft_margin,
)

PROBLEMS = problems()
each_loss = pytest.mark.parametrize("loss", POWER)


def objective_of(model, X, y, weights=None):
    w, b = model.coef_[0], model.intercept_[0]
    return objective(X, y, w, b, model.lam, model.loss, weights)


@each_loss
@pytest.mark.parametrize("lam", [1e-6, 1e-2, 1e3])
@pytest.mark.parametrize("name", PROBLEMS)
def test_reaches_the_optimum_of_a_general_solver(name, lam, loss):
    X, y = PROBLEMS[name]
    model = LinearSVM(lam, loss).fit(X, y)
    ours = objective_of(model, X, y)
    assert ours <= soft_margin(X, y, lam, loss) * (1 + 1e-8)
    assert model.certificate_.objective == pytest.approx(ours, rel=1e-8)


@pytest.mark.parametrize("lam", [1e-4, 1e-2, 10])
@pytest.mark.parametrize("name", PROBLEMS)
def test_support_vectors_meet_the_optimality_conditions(name, lam):
    X, y = PROBLEMS[name]
    model, C = LinearSVM(lam).fit(X, y), 1 / (2 * len(y) * lam)
    a = np.zeros(len(y))
    a[model.support_] = model.dual_coef_[0] * y[model.support_]
    margins = y * model.decision_function(X)
    assert a[model.support_].min() > 0 and a.max() <= C * (1 + 1e-14)
    assert abs(a @ y) <= 1e-11 * a.sum()
    assert (margins[a > 0] <= 1 + 1e-9).all()
    assert (margins[a < C * (1 - 1e-14)] >= 1 - 1e-9).all()
    assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_, atol=1e-8)


@each_loss
@pytest.mark.parametrize("lam", [1e-12, 1e-2, 1e6])
@pytest.mark.parametrize("name", ["tall", "wide", "separable"])
def test_columns_sixteen_orders_of_magnitude_apart(name, lam, loss):
    X, y = PROBLEMS[name]
    X = X * np.logspace(-8, 8, X.shape[1])
    model = LinearSVM(lam, loss).fit(X, y)
    # Leaving out the smallest columns can only raise the optimum.
    large = X[:, X.std(axis=0) ** 2 > 1e-6 * lam]
    assert objective_of(model, X, y) <= soft_margin(large, y, lam, loss) + 1e-9


@each_loss
def test_huge_collinear_columns_with_almost_no_penalty(loss):
    X, y = PROBLEMS["collinear"]
    model = LinearSVM(1e-12, loss).fit(1e8 * X, y)
    assert objective_of(model, 1e8 * X, y) <= soft_margin(X[:, :3], y, 0, loss) + 1e-9


@each_loss
@pytest.mark.parametrize("name", ["tall", "wide", "separable"])
def test_the_certificate_is_honest_at_an_offset_of_a_billion(name, loss):
    X, y = PROBLEMS[name]
    X = (X + 1e9) - 1e9
    near, far = (LinearSVM(1e-5, loss).fit(X + shift, y) for shift in (0, 1e9))
    w, b = far.coef_[0], far.intercept_[0]
    exact_b = float(Fraction(b) + 10**9 * sum(map(Fraction, w)))
    reached = objective(X, y, w, exact_b, 1e-5, loss)
    assert far.certificate_.objective == pytest.approx(reached, rel=1e-9)
    assert reached - near.certificate_.objective <= far.certificate_.gap + 1e-14
    assert_allclose(w, near.coef_[0], rtol=1e-6)


def test_four_points_far_from_the_origin():
    X = 1e5 + np.array([[0], [1], [3], [4]])
    model = LinearSVM(lam=1 / 8).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X), [-2, -1, 1, 2], atol=1e-9)
    assert model.margin_width_ == pytest.approx(2, rel=1e-12)


def test_the_intercept_is_the_midpoint_of_its_interval():
    # w = 0.1, and both samples are inside the margin for b from -1 to 0.6.
    model = LinearSVM(lam=10).fit([[0], [4]], [0, 1])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [0.1, -0.2])


def test_useless_features_give_a_zero_normal_and_the_majority():
    model = LinearSVM().fit([[-1], [0.3], [1], [0.1]], [0, 0, 0, 1])
    assert model.coef_[0, 0] == 0 and model.intercept_[0] == -1
    assert model.margin_width_ == np.inf


@each_loss
@pytest.mark.parametrize("seed", range(4))
def test_weights_are_repeats_in_any_order(loss, seed):
    X, y = gaussian(40, 3, seed=seed)
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 4, 40)
    rows = rng.permutation(np.repeat(np.arange(40), counts))
    weighted = LinearSVM(0.03, loss).fit(X, y, counts)
    repeated = LinearSVM(0.03, loss).fit(X[rows], y[rows])
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X))
    assert set(weighted.support_) == set(rows[repeated.support_])


@each_loss
def test_extreme_weights(loss):
    X, y = gaussian(60, 3)
    weights = 10 ** np.random.default_rng(0).uniform(-12, 12, 60)
    ours = objective_of(LinearSVM(1e-3, loss).fit(X, y, weights), X, y, weights)
    assert ours <= soft_margin(X, y, 1e-3, loss, weights) * (1 + 1e-8)


def test_class_weights_multiply_sample_weights():
    X, y = PROBLEMS["imbalanced"]
    by_class = LinearSVM(class_weight={1: 7}).fit(X, y)
    assert_allclose(by_class.coef_, LinearSVM().fit(X, y, 4 + 3 * y).coef_)


@each_loss
@pytest.mark.parametrize("max_iter", [1, 3])
def test_stopping_early_warns_with_a_gap_that_still_bounds(loss, max_iter):
    X, y = PROBLEMS["cancer"]
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LinearSVM(1e-6, loss, max_iter=max_iter).fit(X, y)
    excess = objective_of(model, X, y) - soft_margin(X, y, 1e-6, loss)
    assert 0 < excess <= model.certificate_.gap
    assert model.n_iter_ <= max_iter


@pytest.mark.parametrize("name", ["separable", "wide", "two rows", "cancer", "tecator"])
def test_the_hard_margin_is_the_widest(name):
    X, y = PROBLEMS[name]
    model = HardMarginSVM().fit(X, y)
    widest = 2 / np.linalg.norm(hard_margin(X, y))
    assert model.margin_width_ == pytest.approx(widest, rel=1e-6)
    assert model.hyperplane().margin(X, y) == pytest.approx(widest / 2, rel=1e-6)
    rows = model.support_
    assert_allclose(model.decision_function(X[rows]), y[rows], atol=1e-9)
    assert np.abs(model.dual_coef_).sum() == pytest.approx((model.coef_**2).sum())


@pytest.mark.parametrize("factor", [1e-30, 1e-8, 1e8, 1e30])
def test_the_hard_margin_scales_with_the_data(factor):
    X, y = PROBLEMS["separable"]
    plain, scaled = HardMarginSVM().fit(X, y), HardMarginSVM().fit(factor * X, y)
    assert_allclose(scaled.coef_ * factor, plain.coef_, rtol=1e-9)
    assert_array_equal(scaled.support_, plain.support_)


@pytest.mark.parametrize("X", [[[0], [1], [2]], np.outer([0, 1, 2], np.arange(9))])
def test_the_hard_margin_refuses_inseparable_classes(X):
    with pytest.raises(ValueError, match=r"not separable.*LinearSVM"):
        HardMarginSVM().fit(X, [0, 1, 0])


def test_a_row_of_weight_zero_cannot_block_the_hard_margin():
    model = HardMarginSVM().fit([[9], [0], [1]], [0, 0, 1], sample_weight=[0, 1, 1])
    assert model.support_.tolist() == [1, 2]


def test_many_classes_agree_with_libsvm_pair_by_pair():
    digits = datasets.load_digits()
    X, y = np.asarray(digits.X)[:300] / 16, np.asarray(digits.y)[:300]
    model = LinearSVM(lam=0.002).fit(X, y)
    peer = SVC(kernel="linear", C=1 / (2 * 300 * 0.002), tol=1e-8).fit(X, y)
    assert_allclose(model.coef_, -peer.coef_, atol=1e-5)
    assert_allclose(model.dual_coef_ @ X[model.support_], model.coef_, atol=1e-10)
    assert_array_equal(model.n_support_, peer.n_support_)


def test_predictions_do_not_depend_on_the_classes_names():
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(30, 2)), np.arange(30) % 3, rng.normal(size=(400, 2))
    expected = LinearSVM().fit(X, y).predict(new)
    for names in map(np.array, permutations("abc")):
        assert_array_equal(LinearSVM().fit(X, names[y]).predict(new), names[expected])


def test_a_tied_vote_goes_to_the_larger_score_and_then_the_first_seen():
    cycles = np.array([[5.0, -1, 1], [1, -1, 1]])
    assert vote(cycles, seniority=np.array([1, 2, 0])).argmax(axis=1).tolist() == [1, 2]


@pytest.mark.parametrize(
    "setting", [{"lam": 0}, {"loss": "log"}, {"tol": -1}, {"max_iter": 0}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        LinearSVM(**setting).fit([[0], [1]], [0, 1])


def tall(name, n=3000, d=4):
    X, y = gaussian(n, d, noise=0) if name == "separable" else gaussian(n, d)
    rng = np.random.default_rng(1)
    if name == "useless":  # w = 0, with the whole majority on the margin
        y = np.where(rng.random(n) < 0.1, 1, -1)
    if name == "one positive":
        y = np.where(np.arange(n) == 5, 1, -1)
    if name == "discrete":
        X = np.sign(X)
    return X * (np.logspace(-2, 3, d) if name == "unscaled" else 1), y


@each_loss
@pytest.mark.parametrize("lam", [1e-7, 1e-2, 100])
@pytest.mark.parametrize(
    "name", ["plain", "separable", "useless", "one positive", "discrete", "unscaled"]
)
def test_many_rows_reach_the_optimum_with_exact_support_vectors(name, lam, loss):
    X, y = tall(name)
    model = LinearSVM(lam, loss).fit(X, y)
    assert objective_of(model, X, y) <= soft_margin(X, y, lam, loss) * (1 + 1e-8)
    margins = y * model.decision_function(X)
    assert margins[model.support_].max() <= 1 + 1e-9
    assert np.delete(margins, model.support_).min(initial=1) >= 1 - 1e-9


@each_loss
@pytest.mark.parametrize("name", ["plain", "useless", "unscaled"])
def test_a_fit_allocates_less_than_twice_the_data(name, loss):
    X, y = tall(name, 10_000, 60)
    tracemalloc.start()
    try:
        model = LinearSVM(loss=loss).fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 2 * X.nbytes
    finally:
        tracemalloc.stop()
    assert model.certificate_.gap <= 1e-9 * model.certificate_.objective


def test_rounding_does_not_decide_which_pair_is_the_worst():
    def worst(*gaps):
        pairs = [Certificate(k, gap, 1, True) for k, gap in enumerate(gaps, start=1)]
        return worst_of(pairs).objective

    assert worst(1e-15, 0.0) == worst(0.0, 1e-15) == 2
    assert worst(1e-7, 0.0) == 1


@pytest.mark.filterwarnings("ignore:overflow")
def test_an_interior_point_gets_the_middle_intercept_too():
    X, y = np.array([[2.0], [0], [0], [0], [2], [1]]), np.array([1, 0, 0, 0, 1, 1])
    model = LinearSVM(1e-300, max_iter=10, tol=0).fit(X, y)
    assert model.intercept_ == pytest.approx(-model.coef_[0] / 2)
