"""The fits against LIBSVM's and LIBLINEAR's, and what is refused."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import svmdsl
from svmdsl import SvmError
from svmdsl.sklearn import FitError, SvmClassifier, SvmRegressor
from tests.samples import HEADER, LI_HANG

NAMES = np.array(["pear", "apple", "fig", "lime"])
CLOSE = {"atol": 1e-4}
"""LIBSVM keeps its kernel in single precision."""

WEIGHTED = svmdsl.parse(
    svmdsl.load("soft_margin")
    .source.replace("param ", "data cost[n] >= 0\ndata unit[d] = 1\nparam ")
    .replace("sum(t)", "cost @ t")
    .replace("norm(w)", "norm(w / unit)"),
    "weighted",
)


def blobs(classes, n=48):
    X, y = make_blobs(n, 3, centers=classes, cluster_std=1.2, center_box=(-2, 2), random_state=1)
    return X, NAMES[y]


def svc(**more):
    return SVC(**{"kernel": "linear", "tol": 1e-9, "break_ties": True, **more})


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix, pd.DataFrame])
def test_linear_as_svc(classes, form):
    X, y = blobs(classes)
    ours, theirs = SvmClassifier(C=3).fit(form(X), y), svc(C=3).fit(X, y)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), strict=True, **CLOSE)
    assert_allclose(ours.decision_function(form(X)), theirs.decision_function(X), **CLOSE)
    assert_array_equal(ours.predict(form(X)), theirs.predict(X), strict=True)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.support_, np.sort(theirs.support_))
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_array_equal(sparse.csr_array(ours.support_vectors_).toarray(), X[ours.support_])


@pytest.mark.parametrize("classes", [2, 3])
def test_kernel_as_svc(classes):
    X, y = blobs(classes)
    ours = SvmClassifier("kernel_rbf", C=5, gamma=0.3).fit(X, y)
    theirs = svc(kernel="rbf", C=5, gamma=0.3).fit(X, y)
    copy = pickle.loads(pickle.dumps(ours))
    assert_allclose(copy.decision_function(X + 0.3), theirs.decision_function(X + 0.3), **CLOSE)
    assert_array_equal(ours.support_, np.sort(theirs.support_))
    assert_allclose(copy.intercept_, theirs.intercept_, strict=True, **CLOSE)
    with pytest.raises(AttributeError, match="kernel_rbf is not linear"):
        _ = ours.coef_


@pytest.mark.parametrize("classes", [2, 3])
def test_crammer_singer_as_liblinear(classes):
    X, y = blobs(classes)
    ours = SvmClassifier("crammer_singer").fit(X, y)
    theirs = LinearSVC(
        multi_class="crammer_singer", fit_intercept=False, tol=1e-9, max_iter=10**5, random_state=0
    ).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, strict=True, **CLOSE)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), **CLOSE)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_regression_as_svr():
    X, _ = blobs(2)
    y = X @ [1, -2, 0.5] + np.random.default_rng(0).standard_normal(len(X))
    ours = SvmRegressor(C=2, epsilon=0.4).fit(X, y)
    theirs = SVR(kernel="linear", C=2, epsilon=0.4, tol=1e-9).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, strict=True, **CLOSE)
    assert_allclose(ours.intercept_, theirs.intercept_, strict=True, **CLOSE)
    assert_allclose(ours.predict(X), theirs.predict(X), **CLOSE)
    assert_array_equal(ours.support_, theirs.support_)


@pytest.mark.parametrize(
    "labels", [("A", "a"), ("10", "9"), ("", "NA"), (False, True), (-7.0, 2.0), (0, 2**60 + 1)]
)
def test_labels_are_classes_in_scikit_learns_order(labels):
    y = np.array(labels)[[1, 1, 0]]
    fitted = SvmClassifier().fit(LI_HANG["X"], y)
    assert_array_equal(fitted.predict(LI_HANG["X"]), y, strict=True)
    assert_allclose(fitted.coef_, [[0.5, 0.5]])


def test_the_result_speaks_of_the_users_columns_and_classes():
    frame = pd.DataFrame(LI_HANG["X"] * [1, 2], columns=["id", "y"])
    result = SvmClassifier().fit(frame, ["yes", "yes", "no"]).result_
    assert result.fit.weights == pytest.approx({"id": 0.2, "y": 0.4})
    assert list(result.predict(frame[["y", "id"]])) == ["yes", "yes", "no"]


def test_each_pair_has_its_result():
    X, y = blobs(3)
    fitted = SvmClassifier().fit(X, y)
    pairs = [result.data.schema.classes for result in fitted.results_]
    assert pairs == [("apple", "fig"), ("apple", "pear"), ("fig", "pear")]
    assert set(y[fitted.results_[2].fit.support - 1]) == {"fig", "pear"}
    assert fitted.result_.pairs == fitted.results_


@pytest.mark.parametrize("classes", [2, 3])
def test_further_data_as_svcs_sample_weight(classes):
    X, y = blobs(classes)
    cost, unit = np.random.default_rng(0).uniform(0.1, 5, len(y)), np.array([1, 2, 0.5])
    ours = SvmClassifier(WEIGHTED).fit(X, y, cost=list(cost), unit=unit)
    theirs = svc().fit(X * unit, y, sample_weight=cost)
    assert_allclose(ours.coef_, theirs.coef_ * unit, **CLOSE)


def test_further_data_reaches_each_fold_of_a_pipeline():
    X, y = blobs(2)
    cost = np.where(y == "pear", 0.01, 3)
    ours, theirs = (
        Pipeline([("scale", StandardScaler()), ("svm", each)])
        for each in (SvmClassifier(WEIGHTED), svc())
    )
    expected = cross_val_score(theirs, X, y, cv=3, params={"svm__sample_weight": cost})
    assert_allclose(cross_val_score(ours, X, y, cv=3, params={"svm__cost": cost}), expected)
    with config_context(enable_metadata_routing=True):
        assert_allclose(cross_val_score(ours, X, y, cv=3, params={"cost": cost}), expected)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (WEIGHTED, {}, r"needs data for cost\nhelp: give it as in fit\(X, y, cost="),
        (WEIGHTED, {"costs": 1}, "did you mean cost"),
        (WEIGHTED, {"cost": np.ones(49)}, "X has 48 rows, but cost has 49"),
        (WEIGHTED, {"cost": -np.ones(48)}, "outside its domain"),
        ("soft_margin", {"cost": np.ones(48)}, r"data cost\[n\]"),
        ("soft_margin", {"C": 1}, "give it to the estimator"),
    ],
)
def test_bad_further_data(model, data, message):
    with pytest.raises(SvmError, match=message):
        SvmClassifier(model).fit(*blobs(3), **data)


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"model": "hard_margin"}, "infeasible"),
        ({"model": "max_margin_budget", "budget": 100}, "unbounded"),
        ({"time_limit": 1e-9}, "unsolved"),
    ],
)
def test_a_failed_fit_never_predicts(settings, status):
    X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
    estimator = SvmClassifier().fit(X, y).set_params(**settings)
    with pytest.raises(FitError, match=f"is {status} on this data") as caught:
        estimator.fit(X, y)
    assert pickle.loads(pickle.dumps(caught.value)).result.status == status
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    assert not hasattr(estimator, "coef_") and not hasattr(estimator, "support_")


def test_a_failed_pair_is_named_with_its_rows():
    with pytest.raises(FitError, match="on the classes 'b' and 'c'") as caught:
        SvmClassifier("hard_margin").fit([[-9], [0], [1], [2]], list("abcb"))
    assert caught.value.result.conflict == {"margin": [2, 3, 4]}


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SvmClassifier("svr"), "use SvmRegressor"),
        (SvmRegressor("soft_margin"), "use SvmClassifier"),
        (SvmClassifier("one_class"), "finds outliers"),
        (SvmClassifier(svmdsl.parse(HEADER + "var b\nminimize b^2")), "has no decision"),
        (SvmRegressor(svmdsl.parse("data y[n]\nvar b\ndecision(x[2]) = b")), "no matrix"),
        (SvmClassifier("soft_margn"), "did you mean soft_margin"),
        (SvmClassifier(SVC()), "model must be a shipped model's name"),
    ],
)
def test_a_model_of_the_wrong_kind(estimator, message):
    with pytest.raises(SvmError, match=message):
        estimator.fit(**LI_HANG)


SAMPLE_WEIGHTED = svmdsl.parse(
    svmdsl.load("soft_margin")
    .source.replace("param ", "data sample_weight[n] = 1 >= 0\nparam ")
    .replace("sum(t)", "sample_weight @ t")
)


@pytest.mark.parametrize("routed", [False, True])
def test_a_calibration_is_weighted_as_with_svc(routed):
    X, y = blobs(2)
    weights = np.where(y == "pear", 0.05, 2)
    ours, theirs = SvmClassifier(SAMPLE_WEIGHTED), svc()
    with config_context(enable_metadata_routing=routed):
        if routed:
            theirs.set_fit_request(sample_weight=True)
        found, expected = (
            CalibratedClassifierCV(each, cv=2).fit(X, y, sample_weight=weights).predict_proba(X)
            for each in (ours, theirs)
        )
    assert_allclose(found, expected, **CLOSE)


def test_boosting_reweights_the_rows_as_with_svc():
    X, y = blobs(2)
    ours, theirs = (
        AdaBoostClassifier(each, n_estimators=3).fit(X, y)
        for each in (SvmClassifier(SAMPLE_WEIGHTED, C=20), svc(C=20))
    )
    assert len(theirs.estimators_) == 3
    for found, expected in zip(ours.estimators_, theirs.estimators_, strict=True):
        assert_allclose(found.coef_, expected.coef_, **CLOSE)


def test_further_data_is_requested_under_another_name():
    X, y = blobs(2)
    cost = np.where(y == "pear", 0.01, 3)
    expected = cross_val_score(svc(), X, y, cv=3, params={"sample_weight": cost})
    with config_context(enable_metadata_routing=True):
        ours = SvmClassifier(WEIGHTED).set_fit_request(cost="price")
        assert_allclose(cross_val_score(ours, X, y, cv=3, params={"price": cost}), expected)
        with pytest.raises(TypeError, match="no further data named price"):
            ours.set_fit_request(price=True)


@pytest.mark.parametrize(
    ("settings", "data"),
    [
        ({"model": "absent"}, {}),
        ({"solver": "absent"}, {}),
        ({"solver_options": {"presolve": "off"}}, {}),
        ({"solver": "highs", "solver_options": {"absent": 1}}, {}),
        ({"model": "robust", "solver": "highs"}, {}),
        ({"model": "hard_margin"}, {}),
        ({"C": -1}, {}),
        ({"time_limit": 1e-9}, {}),
        ({"model": WEIGHTED}, {"cost": [1, np.nan, 1, 1]}),
        ({"model": WEIGHTED}, {"cost": list("abcd")}),
    ],
)
def test_an_error_is_a_value_error_with_no_advice_for_the_command_line(settings, data):
    with pytest.raises(ValueError) as caught:
        SvmClassifier(**settings).fit([[0], [1], [2], [3]], [0, 1, 0, 1], **data)
    assert not re.search(r"--\w|svmdsl (solve|model|compare|explain)", str(caught.value))
