"""`dual_coef_` and `intercept_`, against LIBSVM's and against the decisions that they must give."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

from svmdsl.sklearn import SvmClassifier, SvmRegressor

X, Y = make_blobs(60, 3, centers=4, cluster_std=1.2, center_box=(-2, 2), random_state=1)
TARGET = np.sin(X[:, 0]) + X[:, 1] / 2
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 60)
K = rbf_kernel(X, gamma=0.3)


def assert_same(ours, theirs):
    order = np.argsort(theirs.support_)
    assert_array_equal(ours.support_, theirs.support_[order])
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_[:, order], atol=1e-3, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("kernel", "weights"),
    [*product(["linear", "rbf", "poly"], [None, WEIGHTS]), ("precomputed", None)],
)
def test_as_svc_and_svr(kernel, weights):
    given, rows = {"kernel": kernel, "C": 2}, K if kernel == "precomputed" else X
    for ours, theirs, y in (
        (SvmClassifier, SVC, Y),
        (SvmClassifier, SVC, Y % 2),
        (SvmRegressor, SVR, TARGET),
    ):
        fitted = pickle.loads(pickle.dumps(ours(**given).fit(rows, y, weights)))
        assert_same(fitted, theirs(tol=1e-9, **given).fit(rows, y, weights))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("settings", "kernel"),
    [
        ({"model": "kernel_rbf"}, "rbf"),
        ({"model": "soft_margin_dual"}, "linear"),
        ({"model": "soft_margin_dual", "kernel": "rbf"}, "rbf"),
        ({"solver": "clarabel"}, "linear"),
        ({"solver": "clarabel", "kernel": "rbf"}, "rbf"),
    ],
)
def test_other_models_and_solvers_of_the_same_fit(settings, kernel, weights):
    given = {"gamma": 0.3} if kernel == "rbf" else {}
    ours = SvmClassifier(**settings, **given).fit(X, Y % 3, weights)
    assert_same(ours, SVC(kernel=kernel, tol=1e-9, **given).fit(X, Y % 3, weights))


def test_the_signs_of_rows_that_lie_on_a_regression():
    ours = SvmRegressor(epsilon=0).fit(X, TARGET)
    assert_same(ours, SVR(kernel="linear", epsilon=0, tol=1e-9).fit(X, TARGET))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    ["squared_hinge", "huber_hinge", "nu_svm", "ls_svm", "soft_margin_budget", "max_margin"],
)
def test_the_coefficients_add_up_to_the_weights(model, form):
    y = X[:, 0] > 0 if model in ("max_margin", "soft_margin_budget", "nu_svm") else Y % 2
    fitted = SvmClassifier(model).fit(form(X), y)
    assert_allclose(fitted.dual_coef_ @ fitted.support_vectors_, fitted.coef_, rtol=1e-4)


def test_each_class_against_the_rest_has_a_row():
    fitted = SvmClassifier(kernel="rbf", gamma=0.3, multiclass="ovr").fit(X, Y)
    found = K[:, fitted.support_] @ fitted.dual_coef_.T + fitted.intercept_
    assert_allclose(found, fitted.decision_function(X), atol=1e-8)
    with pytest.raises(ValueError, match="no decision for each pair"):
        fitted.set_params(decision_function_shape="ovo").decision_function(X)


def test_rows_of_weight_zero_keep_their_places():
    weights = WEIGHTS * (np.arange(60) % 3 > 0)
    kept = np.flatnonzero(weights)
    ours = SvmClassifier().fit(X, Y, weights)
    theirs = SVC(kernel="linear", tol=1e-9).fit(X[kept], Y[kept], weights[kept])
    assert_array_equal(ours.support_vectors_, X[ours.support_])
    theirs.support_ = kept[theirs.support_]
    assert_same(ours, theirs)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "l1_norm"}, "not one sum over its rows"),
        ({"model": "crammer_singer"}, "not one sum over its rows"),
        ({"model": "twin", "kernel": "rbf"}, "not one sum over the rows"),
        ({"model": "logistic"}, "no support rows"),
    ],
)
def test_a_fit_that_has_no_such_coefficients(settings, message):
    with pytest.raises(AttributeError, match=message):
        _ = SvmClassifier(**settings).fit(X, Y % 2).dual_coef_
