import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, svm

import linmodlib as lm

N, LAM = 60, 0.07
C = 1 / (2 * N * LAM)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(N, 4))
    return X, X @ [1, -2, 0, 0.5] + 1 + rng.normal(size=N)


def assert_same_fit(ours, theirs, X, y):
    assert_allclose(ours.fit(X, y).coef_, theirs.fit(X, y).coef_, atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


@pytest.mark.equation("eq-convert-ridge")
def test_ridge_alpha(data):
    assert_same_fit(lm.Ridge(LAM), linear_model.Ridge(alpha=N * LAM), *data)


@pytest.mark.equation("eq-convert-lasso")
def test_lasso_alpha(data):
    assert_same_fit(lm.Lasso(LAM), linear_model.Lasso(alpha=LAM / 2, tol=1e-12), *data)


@pytest.mark.equation("eq-convert-elastic-net")
def test_elastic_net_alpha_and_ratio(data):
    rho = 0.3
    theirs = linear_model.ElasticNet(
        alpha=LAM * (1 - rho / 2), l1_ratio=rho / (2 - rho), tol=1e-12
    )
    assert_same_fit(lm.ElasticNet(LAM, rho), theirs, *data)


@pytest.mark.equation("eq-convert-c")
def test_c_of_svms_and_logistic_regression(data):
    X, y = data
    assert_same_fit(
        lm.LinearSVM(LAM), svm.SVC(kernel="linear", C=C, tol=1e-9), X, y > 1
    )
    assert_same_fit(
        lm.LogisticRegression(LAM, tol=1e-12),
        linear_model.LogisticRegression(alpha=2 * N * LAM, tol=1e-10),
        X,
        y > 1,
    )
    ours = lm.KernelSVR(LAM, lm.kernels.RBF(0.3), 0.2, tol=1e-10).fit(X, y)
    theirs = svm.SVR(C=C, gamma=0.3, epsilon=0.2, tol=1e-9).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


def test_c_counts_the_whole_sample_with_many_classes(data):
    X, labels = data[0], np.digitize(data[1], [0, 2])
    theirs = svm.SVC(kernel="linear", C=C, tol=1e-9).fit(X, labels)
    # SVC's pairs are positive for the earlier class, and ours for the later.
    assert_allclose(lm.LinearSVM(LAM).fit(X, labels).coef_, -theirs.coef_, atol=1e-5)
