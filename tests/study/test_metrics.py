"""Metrics, folds, scaling and filling, against scikit-learn's `cross_validate`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer_names
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.svm import SVC, SVR

import svmdsl
from svmdsl import SvmError
from svmdsl.data import scaling
from svmdsl.results.named_metrics import needs_probabilities

FOLDS = selection.StratifiedKFold(3, shuffle=True, random_state=0)


def clouds(rows=90, shares=(2, 1), seed=0):
    random = np.random.default_rng(seed)
    y = random.permutation(
        np.repeat(np.arange(len(shares)), np.array(shares) * rows // sum(shares))
    )
    X = random.normal(size=(rows, 3)) + 1.2 * np.eye(3)[y]
    return X * [1, 30, 0.1] + [0, 100, 5], y


def linear(*steps):
    return make_pipeline(*steps, MinMaxScaler((-1, 1)), SVC(kernel="linear", C=10, tol=1e-10))


def assert_same(cv, theirs, names, tolerance=1e-9):
    for name in names:
        ours = [fold.scores.metrics[name] for fold in cv.folds]
        np.testing.assert_allclose(ours, theirs[f"test_{name}"], atol=tolerance, err_msg=name)


def applicable(model, data):
    model = svmdsl.load(model)
    prepared = model.prepare(data)
    for name in get_scorer_names():
        try:
            model.check_metric(name, prepared)
        except SvmError:
            continue
        if not needs_probabilities([name]) and "deviance" not in name:
            yield name


@pytest.mark.filterwarnings("ignore")
def test_every_metric_of_two_classes():
    X, y = clouds()
    names = list(applicable("soft_margin", {"X": X, "y": y}))
    assert {"f1", "roc_auc", "average_precision", "matthews_corrcoef"} <= {*names}
    found = svmdsl.compare(
        "soft_margin", {"X": X, "y": y}, {"C": 10}, cv=3, scale="minmax", metrics=names
    )
    assert_same(
        found[0].cv, selection.cross_validate(linear(), X, y, cv=FOLDS, scoring=names), names
    )


def test_every_metric_of_a_regression():
    X, _ = clouds()
    y = 20 + X[:, 0] + np.random.default_rng(1).normal(size=len(X))
    names = list(applicable("svr", {"X": X, "y": y}))
    assert "neg_mean_absolute_error" in names and "f1" not in names
    found = svmdsl.compare("svr", {"X": X, "y": y}, cv=3, scale="minmax", metrics=names)
    svr = make_pipeline(MinMaxScaler((-1, 1)), SVR(kernel="linear", tol=1e-10))
    folds = selection.KFold(3, shuffle=True, random_state=0)
    assert_same(
        found[0].cv, selection.cross_validate(svr, X, y, cv=folds, scoring=names), names, 1e-4
    )


def test_baselines_and_repeats():
    X, y = clouds()
    names = ["roc_auc", "f1", "balanced_accuracy"]
    found = svmdsl.compare(
        "soft_margin", {"X": X, "y": y}, cv=3, repeats=2, seed=4, scale="minmax",
        metrics=names, baselines=["svc", "knn"],
    )  # fmt: skip
    folds = selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=4)
    for name, peer in (("svc", SVC()), ("knn", KNeighborsClassifier())):
        pipeline = make_pipeline(MinMaxScaler((-1, 1)), peer)
        theirs = selection.cross_validate(pipeline, X, y, cv=folds, scoring=names)
        assert_same(found.baselines[name].cv, theirs, names)
    assert {"cv_roc_auc", "cv_f1_std", "train_balanced_accuracy"} <= {*found.to_frame()}
    assert "shuffled 2 times" in found.table() and "cv roc_auc" in found.table(200)


def with_gaps():
    X, y = clouds()
    random = np.random.default_rng(2)
    frame = pd.DataFrame(np.where(random.random(X.shape) < 0.15, np.nan, X), columns=[*"abc"])
    frame["colour"] = random.choice(np.array(["red", "blue", np.nan], dtype=object), len(X))
    return frame, y


def test_gaps_are_filled_inside_each_fold_and_groups_stay_together():
    frame, y = with_gaps()
    patients = np.random.default_rng(3).integers(12, size=len(y))
    (ours,) = svmdsl.compare(
        "soft_margin", frame.assign(y=y, who=patients), {"C": 10}, cv=3, groups="who",
        scale="minmax", fill_missing=True, metrics="roc_auc",
    )  # fmt: skip
    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), [*"abc"]), (OneHotEncoder(), ["colour"])
    )
    folds = selection.StratifiedGroupKFold(3, shuffle=True, random_state=0)
    theirs = selection.cross_validate(
        linear(columns), frame, y, groups=patients, cv=folds, scoring=["roc_auc"]
    )
    assert_same(ours.cv, theirs, ["roc_auc"])
    assert ours.data.schema.feature_names[3:] == ("colour=blue", "colour=red", "colour=(missing)")


def test_a_saved_fit_fills_and_scales_as_training_did(tmp_path):
    frame, y = with_gaps()
    frame.assign(y=y).to_csv(tmp_path / "gaps.csv", index=False)
    result = svmdsl.load("soft_margin").solve(
        tmp_path / "gaps.csv", {"C": 10}, scale="minmax", fill_missing=True, metrics="f1"
    )
    result.save(tmp_path / "a.fit")
    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), [*"abc"]), (OneHotEncoder(), ["colour"])
    )
    new = frame[:6].assign(a=np.nan, colour=np.nan).astype({"colour": object})
    fit = svmdsl.load_fit(tmp_path / "a.fit")
    theirs = linear(columns).fit(frame, y).decision_function(new)
    np.testing.assert_allclose(fit.decision_function(new), theirs, atol=1e-4)
    assert fit.apply(tmp_path / "gaps.csv").scores == result.fit.train


@pytest.mark.parametrize("small", [scaling.SMALL, 0])
def test_sparse_data_gives_the_same_fit(small, monkeypatch):
    monkeypatch.setattr(scaling, "SMALL", small)
    X, y = clouds()
    X = np.hstack([X[:, :1], np.eye(len(y))[:, :20]])
    X[::7, 0] = np.nan
    result = svmdsl.load("soft_margin").solve(
        {"X": sparse.csr_array(X), "y": y}, {"C": 10}, scale="minmax", fill_missing=True
    )
    assert isinstance(result.data.arrays["X"], np.ndarray) == bool(small)
    ready = linear(SimpleImputer(strategy="median"))[:-1].fit_transform(X)
    plain = svmdsl.load("soft_margin").solve({"X": ready, "y": y}, {"C": 10})
    np.testing.assert_allclose(
        result.decision_function(X), plain.decision_function(ready), atol=1e-6
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ({"metrics": "f_1"}, "did you mean f1"),
        ({"metrics": "mean_absolute_error"}, "did you mean neg_mean_absolute_error"),
        ({"metrics": "f1"}, "not defined for 3 classes"),
        ({"metrics": "roc_auc"}, "try roc_auc_ovr"),
        ({"metrics": [len]}, "given by their names"),
        ({"scale": "min-max"}, "did you mean 'minmax'"),
        ({"scale": "minmax", "standardize": True}, "keep one"),
        ({"repeats": 2}, "add --cv"),
        ({"cv": 3, "groups": [1, 2] * 45}, "only 2 groups"),
        ({"cv": 3, "groups": [1, 2, 3]}, "3 entries"),
        ({"cv": 3, "groups": [None] + [1, 2, 3] * 29 + [1, 2]}, "row 1 .* no group"),
        ({"cv": 3, "groups": "who"}, "no column or array 'who'"),
    ],
)
def test_bad_options(options, message):
    X, y = clouds(shares=(1, 1, 1))
    with pytest.raises(SvmError, match=message):
        svmdsl.compare("crammer_singer", {"X": X, "y": y}, **options)


def test_balanced_accuracy_comes_unasked_and_without_scikit_learn(tmp_path):
    X, y = clouds()
    pd.DataFrame(X, columns=[*"abc"]).assign(y=y).to_csv(tmp_path / "a.csv", index=False)
    script = (
        "import sys, svmdsl; from svmdsl.report.result import describe\n"
        "print(describe(svmdsl.load('soft_margin').solve(sys.argv[1], scale='minmax')))\n"
        "assert 'sklearn' not in sys.modules"
    )
    out = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"])
    assert b"balanced accuracy" in out
    assert not svmdsl.load("soft_margin").solve("overlapping").fit.train.metrics
