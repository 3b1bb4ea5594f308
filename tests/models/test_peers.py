"""The models against scikit-learn and published values."""

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import confusion_matrix, r2_score, root_mean_squared_error
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, OneClassSVM

import svmdsl
from tests.samples import clouds

TIGHT = {"tol": 1e-9}
X, Y = (array[:71] for array in clouds(4, n=100).values())
X, Y = X[(Y < 0) | (np.arange(71) < 50)], Y[(Y < 0) | (np.arange(71) < 50)]
VALUES = X @ [1, -2, 0.5] + np.random.default_rng(0).normal(size=len(X))
NEW = clouds(4, n=20)["X"] + 0.1


def solve(name, data, **params):
    result = svmdsl.load(name).solve(data, params)
    assert result.status == "optimal"
    return result


@pytest.mark.parametrize(
    ("name", "params", "peer"),
    [
        ("soft_margin_dual", {}, SVC(kernel="linear", **TIGHT)),
        ("class_weighted", {}, SVC(kernel="linear", class_weight="balanced", **TIGHT)),
        ("kernel_rbf", {}, SVC(gamma="auto", **TIGHT)),
        ("kernel_rbf", {"C": 5, "gamma": 2}, SVC(C=5, gamma=2, **TIGHT)),
        ("kernel_poly", {"gamma": 0.2}, SVC(kernel="poly", gamma=0.2, coef0=1, **TIGHT)),
        ("ls_svm", {"C": 4}, RidgeClassifier(alpha=1 / 4)),
    ],
)
def test_classifiers(name, params, peer):
    result = solve(name, {"X": X, "y": Y}, **params)
    peer.fit(X, Y)
    assert result.decision_function(NEW) == approx(peer.decision_function(NEW), abs=1e-4)
    assert np.array_equal(result.fit.train.confusion, confusion_matrix(Y, peer.predict(X)))
    if isinstance(peer, SVC):
        assert result.fit.support.tolist() == sorted(peer.support_ + 1)


def test_nu_svm_is_nusvc_up_to_its_scale():
    result, peer = solve("nu_svm", {"X": X, "y": Y}), NuSVC(kernel="linear", **TIGHT).fit(X, Y)
    scaled = result.decision_function(NEW) / result["rho"]
    assert scaled == approx(peer.decision_function(NEW), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "peer"),
    [("svr", SVR(kernel="linear", **TIGHT)), ("least_squares", LinearRegression())],
)
def test_regressions(name, peer):
    result, fitted = solve(name, {"X": X, "y": VALUES}), peer.fit(X, VALUES).predict(X)
    assert result.predict(NEW) == approx(peer.predict(NEW), abs=1e-4)
    assert result.fit.train.rmse == approx(root_mean_squared_error(VALUES, fitted), rel=1e-5)
    assert result.fit.train.r2 == approx(r2_score(VALUES, fitted), rel=1e-5)


@pytest.mark.parametrize("nu", [0.1, 0.5])
def test_one_class(nu):
    result = solve("one_class", {"X": X}, nu=nu)
    peer = OneClassSVM(nu=nu, gamma="auto", **TIGHT).fit(X)
    assert result.decision_function(NEW) == approx(peer.decision_function(NEW), abs=1e-5)
    assert result.predict(NEW).tolist() == peer.predict(NEW).tolist()


def test_crammer_singer():
    y = np.arange(len(X)) % 3
    points = X + 2 * np.eye(3)[y]
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, random_state=0)
    peer.set_params(tol=1e-7, max_iter=10**6)
    result = solve("crammer_singer", {"X": points, "y": y})
    assert result["W"] == approx(peer.fit(points, y).coef_, abs=1e-4)


def test_the_kernel_separates_the_rings():
    assert solve("kernel_rbf", "rings").fit.train_accuracy == 1


def test_the_intercept_is_not_a_mean_over_the_support_rows():
    result = solve("soft_margin_dual", {"X": [[0], [1], [3], [4], [3.5]], "y": [-1, -1, 1, 1, -1]})
    assert (result["w"][0], result["b"]) == approx((2 / 3, -5 / 3))


def test_heart_scale(public):
    result = solve("kernel_rbf", public / "heart_scale")
    assert result.objective == approx(100.877286, rel=1e-6)
    assert result["b"] == approx(-0.424632, abs=2e-3)
    assert len(result.fit.support) == 132


def test_a1a(public):
    result = svmdsl.load("kernel_rbf").solve(public / "a1a", test=public / "a1a.t")
    assert (result.status, result.params["gamma"]) == ("optimal", 1 / 119)
    assert result.objective == approx(673.031415, rel=1e-6)
    assert result["b"] == approx(-0.628337, abs=2e-3)
    assert (np.trace(result.fit.test.confusion), result.fit.test.rows) == (25875, 30956)


@pytest.mark.parametrize(
    ("name", "params", "error"),
    [("kernel_poly", {"degree": 4}, 0.18), ("kernel_rbf", {"gamma": 1}, 0.16)],
)
def test_mixture(public, name, params, error):
    assert 1 - solve(name, public / "mixture.txt", **params).fit.train_accuracy == approx(error)
