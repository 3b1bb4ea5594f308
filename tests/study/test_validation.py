"""Folds and baselines, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import svmdsl
from svmdsl.data import DataOptions, folds, read
from svmdsl.data.schema import unscaled
from svmdsl.report import records
from tests.samples import LI_HANG

RANDOM = np.random.default_rng(3)
Y = np.where(RANDOM.random(90) < 0.35, "yes", "no")
X = (RANDOM.normal(size=(90, 3)) + (Y == "yes")[:, None]) * [1, 30, 0.1]


def linear(C=1.0):
    return SVC(kernel="linear", C=C, tol=1e-8)


def expected(estimator, X, y, k=5, seed=0, **more):
    dealer = StratifiedKFold(k, shuffle=True, random_state=seed)
    return cross_val_score(estimator, X, y, cv=dealer, **more).tolist()


def accuracies(cv):
    return [fold.scores.accuracy for fold in cv.folds]


@pytest.mark.parametrize("seed", [0, 7])
def test_each_fold_scores_as_svc_does(seed):
    points, labels = load_breast_cancer(return_X_y=True)
    found = svmdsl.compare(
        "soft_margin", "wdbc", {"C": [0.01, 1]}, cv=5, seed=seed, standardize=True
    )
    for result, record in zip(found, records.of_study(found.study), strict=True):
        pipeline = make_pipeline(StandardScaler(), linear(result.params["C"]))
        scores = expected(pipeline, points, labels, seed=seed)
        assert accuracies(result.cv) == approx(scores)
        assert result.cv.accuracy.std == approx(np.std(scores))
        assert record["fit"]["cv_accuracy"] == approx(np.mean(scores))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_kernel_and_the_baselines(form):
    data = {"X": form(X / X.std(axis=0)), "y": Y}
    found = svmdsl.compare("kernel_rbf", data, cv=3, baselines=["knn", "majority"], test=data)
    points = X / X.std(axis=0)
    assert accuracies(found[0].cv) == approx(expected(SVC(gamma="auto", tol=1e-8), points, Y, 3))
    for name, peer in (("knn", KNeighborsClassifier()), ("majority", DummyClassifier())):
        baseline = found.baselines[name]
        assert accuracies(baseline.cv) == approx(expected(peer, points, Y, 3))
        assert baseline.test.accuracy == approx(peer.fit(points, Y).score(points, Y))
        assert baseline.fit_seconds > 0 and baseline.predict_seconds > 0
    first, *others = records.of_study(found.study)
    assert all(list(record) == list(first) for record in others)


def test_a_baseline_has_only_scores_in_json():
    """Two of Li Hang's three rows are in the commonest class."""
    found = svmdsl.compare("soft_margin", LI_HANG, baselines=["majority", "knn"])
    _, majority, knn = records.of_study(found.study)
    assert (majority["baseline"], majority["status"], majority["objective"]) == (True, None, None)
    assert majority["fit"]["train_accuracy"] == approx(2 / 3) and majority["fit"]["w"] is None
    assert (knn["model"], knn["solver"], knn["params"]) == ("knn", "scikit-learn", {"k": 3})


def test_a_baseline_that_fails_says_why(monkeypatch):
    def refuse(*_):
        raise ValueError("The rows will not do.")

    monkeypatch.setattr(DummyClassifier, "fit", refuse)
    found = svmdsl.compare("soft_margin", "separable", cv=2, baselines="majority")
    said = " ".join(found.table().split())
    assert "majority failed: The rows will not do." in said and "majority has no cv score" in said
    assert found.baselines["majority"].train is None and not found.study.settled


def test_several_classes_are_stratified():
    found = svmdsl.compare("crammer_singer", "iris", cv=3, baselines="knn")
    scores = expected(KNeighborsClassifier(), *load_iris(return_X_y=True), 3)
    assert accuracies(found.baselines["knn"].cv) == approx(scores)
    assert np.sum(found[0].cv.folds[0].scores.confusion, axis=1).tolist() in (
        [17, 17, 16],
        [17, 16, 17],
        [16, 17, 17],
    )


def test_regression_has_plain_folds():
    values = X @ [1, 0.1, 5] + np.sin(np.arange(90))
    found = svmdsl.compare(
        "least_squares", {"X": X, "y": values}, cv=4, seed=2, baselines=["knn", "majority"]
    )
    dealer = KFold(4, shuffle=True, random_state=2)
    peers = (LinearRegression(), KNeighborsRegressor(), DummyRegressor())
    for row, peer in zip((found[0], *found.baselines.values()), peers, strict=True):
        errors = -cross_val_score(peer, X, values, cv=dealer, scoring="neg_root_mean_squared_error")
        assert (row.cv.rmse.mean, row.cv.rmse.std) == approx((errors.mean(), errors.std()))
        assert row.cv.r2.mean == approx(cross_val_score(peer, X, values, cv=dealer).mean())


def test_categories_and_scaling_are_learnt_inside_the_fold():
    colours = np.resize(["red", "green", "blue"], 90).astype(object)
    colours[4] = "amber"
    frame = pd.DataFrame({"size": X[:, 1], "colour": colours, "depth": X[:, 0], "label": Y})
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = [("passthrough", ["size"]), (encoder, ["colour"]), ("passthrough", ["depth"])]
    steps = make_column_transformer(*columns), StandardScaler()
    held = np.arange(90) < 20
    request, options = svmdsl.load("soft_margin").request, DataOptions(standardize=True)
    train, test = folds.prepared(
        *folds.cut_out(unscaled(read(frame), request, options, spare=False), held)
    )
    peer = make_pipeline(*steps).fit(frame[~held])
    assert "colour=amber" not in train.schema.feature_names
    assert train.arrays["X"] == approx(peer.transform(frame[~held]))
    assert test.arrays["X"] == approx(peer.transform(frame[held]))
    # The default of gamma is 1/d, and one fold has a feature fewer.
    found = svmdsl.compare("kernel_rbf", frame, cv=3, standardize=True)
    peer = make_pipeline(*steps, SVC(gamma="auto", tol=1e-8))
    assert accuracies(found[0].cv) == approx(expected(peer, frame, Y, 3))


def test_a_rows_own_data_goes_with_it():
    model = svmdsl.parse(
        "data X[n, d]\ndata y[n] in {-1, 1}\ndata cost[n]\nvar w[d]\nvar b\n"
        "minimize w @ w / 2 + cost @ max(0, 1 - y * (X @ w + b))\ndecision(x[d]) = w @ x + b\n"
    )
    points, costs = X / X.std(axis=0), np.linspace(0.1, 3, 90) ** 3
    found = svmdsl.compare(model, {"X": points, "y": Y, "cost": costs}, cv=3)
    scores = expected(linear(), points, Y, 3, params={"sample_weight": costs})
    assert accuracies(found[0].cv) == approx(scores)


def test_a_given_kernel_is_cut_both_ways():
    model = svmdsl.parse(
        "data K[n, n]\ndata y[n] in {-1, 1}\nvar a[n] in [0, 1]\n"
        "maximize sum(a) - (a * y) @ K @ (a * y) / 2\nsubject to\n  balance: a @ y == 0\n"
        "let b = dual(balance)\ndecision(k[n]) = (a * y) @ k + b\n"
    )
    points = X / X.std(axis=0)
    found = svmdsl.compare(model, {"K": points @ points.T, "y": Y}, cv=3)
    assert accuracies(found[0].cv) == approx(expected(linear(), points, Y, 3))


def test_a_failed_fold_is_never_averaged_away():
    """One stray row makes the classes overlap, so only the fold that holds it out is feasible."""
    points = np.r_[np.arange(10.0), 20 + np.arange(9.0), 4.5][:, None]
    found = svmdsl.compare("hard_margin", {"X": points, "y": [0] * 10 + [1] * 10}, cv=4)
    cv = found[0].cv
    assert sorted(fold.status for fold in cv.folds) == ["infeasible"] * 3 + ["optimal"]
    assert cv.accuracy is None and len(cv.failed) == 3
    assert "3/4 failed" in found.table() and "has no cv score" in found.table()
    assert "cv_accuracy" not in found.to_frame() and found.to_frame()["cv_failed_folds"][0] == 3


def test_a_rare_class_is_noted(recwarn):
    found = svmdsl.compare("soft_margin", {"X": X[:12], "y": ["a"] * 10 + ["b"] * 2}, cv=3)
    assert "class 'b' has only 2 rows" in found.table() and not recwarn


@pytest.mark.parametrize("more", [{"cv": 2}, {"baselines": "knn"}])
def test_a_model_that_predicts_nothing(more):
    with pytest.raises(svmdsl.SvmError, match="none of the models"):
        svmdsl.compare(svmdsl.parse("var u >= 1\nminimize u\n"), **more)


def test_the_folds_with_a_constant_decision_are_named():
    """Only one row is away from 0, so the fold that holds it out has nothing to go by."""
    points, labels = np.eye(12, 1), np.resize([1, -1], 12)
    dealer = StratifiedKFold(3, shuffle=True, random_state=0)
    (fold,) = (k for k, (_, held) in enumerate(dealer.split(points, labels), 1) if 0 in held)
    found = svmdsl.compare("soft_margin", {"X": points, "y": labels}, cv=3)
    # With w = 1, the objective on all the rows is 11.5 for every b from -1 to 0.
    (tie,) = found[0].warnings
    assert "b may be anywhere in [-1, 0]" in tie
    assert f"warning: in fold {fold}, the decision is the same for every row" in found.table(200)
    (record,) = records.of_study(found.study)
    assert [bool(each["warnings"]) for each in record["cv"]["folds"]] == [
        k == fold for k in (1, 2, 3)
    ]
