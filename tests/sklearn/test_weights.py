"""Weights of rows and classes, against LIBSVM's, alone and inside scikit-learn's tools."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR, OneClassSVM
from sklearn.utils.validation import has_fit_parameter

import svmdsl
from svmdsl.sklearn import SvmClassifier, SvmRegressor

X, CODES = make_blobs([30, 18, 12], 3, cluster_std=1.3, center_box=(-2, 2), random_state=1)
Y = np.array(["pear", "apple", "fig"])[CODES]
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 60) * (np.arange(60) % 7 > 0)
CLOSE = {"atol": 1e-4}
"""LIBSVM keeps its kernel in single precision."""


def both(**given):
    return SvmClassifier(**given), SVC(tol=1e-6, break_ties=True, **given)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("y", [Y, np.where(Y == "fig", Y, "other")], ids=["three", "two"])
@pytest.mark.parametrize(
    ("by_class", "by_row"),
    [(None, WEIGHTS), ("balanced", None), ("balanced", WEIGHTS), ({"fig": 6}, WEIGHTS)],
)
def test_as_svc(kernel, y, by_class, by_row):
    ours, theirs = (each.fit(X, y, by_row) for each in both(kernel=kernel, class_weight=by_class))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), **CLOSE)
    assert_allclose(ours.class_weight_, theirs.class_weight_)


def test_a_precomputed_kernel_as_its_formula():
    gram, given = rbf_kernel(X, gamma=0.3), {"class_weight": {"fig": 3}}
    ours = SvmClassifier(kernel="precomputed", **given).fit(gram, Y, WEIGHTS)
    theirs = SVC(gamma=0.3, tol=1e-6, **given).fit(X, Y, WEIGHTS)
    assert_allclose(ours.decision_function(gram), theirs.decision_function(X), **CLOSE)
    assert WEIGHTS[ours.support_].all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_as_svr(kernel):
    y = np.sin(X[:, 0]) + X[:, 1]
    ours = SvmRegressor(kernel=kernel, C=2).fit(X, y, sample_weight=list(WEIGHTS))
    theirs = SVR(kernel=kernel, C=2, tol=1e-6).fit(X, y, sample_weight=WEIGHTS)
    assert_allclose(ours.predict(X), theirs.predict(X), **CLOSE)


def test_one_weight_for_all_rows_is_a_factor_on_c():
    assert_allclose(SvmClassifier().fit(X, Y, 3).coef_, SvmClassifier(C=3).fit(X, Y).coef_, **CLOSE)


@pytest.mark.parametrize("nu", [0.1, 0.6])
def test_as_one_class_svm(nu):
    ours = svmdsl.load("one_class").solve({"X": X}, {"nu": nu}, weights=WEIGHTS)
    theirs = OneClassSVM(nu=nu, gamma="auto", tol=1e-6).fit(X, sample_weight=WEIGHTS)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), **CLOSE)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_boosting_as_with_svc(kernel):
    ours, theirs = (
        AdaBoostClassifier(each, n_estimators=4, random_state=0).fit(X, Y)
        for each in both(kernel=kernel, C=100)
    )
    assert len(theirs.estimators_) == 4
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.parametrize("routed", [False, True])
def test_calibration_as_with_svc(routed):
    estimators = both(kernel="rbf", class_weight="balanced")
    with config_context(enable_metadata_routing=routed):
        for each in estimators if routed else ():
            each.set_fit_request(sample_weight=True)
        ours, theirs = (
            CalibratedClassifierCV(each, cv=3).fit(X, Y, sample_weight=WEIGHTS).predict_proba(X)
            for each in estimators
        )
    assert_allclose(ours, theirs, **CLOSE)


def test_routed_weights_must_be_requested_as_for_svc():
    with config_context(enable_metadata_routing=True), pytest.raises(ValueError, match="request"):
        CalibratedClassifierCV(SvmClassifier()).fit(X, Y, sample_weight=WEIGHTS)


def test_class_weights_multiply_those_that_a_model_declares():
    text = svmdsl.load("soft_margin").source.replace("sum(t)", "sample_weight @ t")
    model = svmdsl.parse(text.replace("param ", "data sample_weight[n] = 1 >= 0\nparam "))
    ours = SvmClassifier(model, class_weight={"fig": 4}).fit(X, Y, WEIGHTS)
    theirs = SVC(kernel="linear", class_weight={"fig": 4}, tol=1e-6).fit(X, Y, WEIGHTS)
    assert_allclose(ours.coef_, theirs.coef_, **CLOSE)


def test_a_model_that_cannot_take_weights_is_bagged_by_its_rows():
    estimator, y = SvmClassifier("hard_margin"), X[:, 0] > 0
    assert has_fit_parameter(SvmClassifier(), "sample_weight")
    assert not has_fit_parameter(estimator, "sample_weight")
    assert BaggingClassifier(estimator, 3, random_state=0).fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="cannot take weights"):
        estimator.fit(X, y, sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("by_class", "by_row", "message"),
    [
        (None, WEIGHTS[1:], r"sample_weight has the shape \(59,\), and X has 60 rows"),
        (None, -WEIGHTS, "sample_weight has the negative weight"),
        (None, WEIGHTS * np.nan, "sample_weight contains NaN"),
        (None, 0 * WEIGHTS, "weight of zero"),
        (None, Y == "fig", "only one class"),
        ({"fig": -1}, None, "class_weight has the negative weight -1"),
        ({"plum": 2}, None, "not in class_weight"),
    ],
)
def test_bad_weights(by_class, by_row, message):
    with pytest.raises(ValueError, match=message):
        SvmClassifier(class_weight=by_class).fit(X, Y, sample_weight=by_row)
