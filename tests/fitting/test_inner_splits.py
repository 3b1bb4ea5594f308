"""Whatever splits the rows inside a fit keeps groups whole and honours row weights."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_validate
from sklearn.svm import SVC

import svmdsl
from svmdsl import SvmError
from svmdsl.fitting import local
from svmdsl.sklearn import SvmClassifier
from tests.samples import DECISION, HEADER

PLANE = HEADER + "data cost[n] = 1 >= 0\nvar w[d]\nvar b\nlet f = y * (X @ w + b)\n"
LOSSES = ["max(0, 1 - f)", "max(0, 1 - f)^2", "log(1 + exp(-f))"]
SHIPPED = ["soft_margin", "squared_hinge", "class_weighted", "logistic", "ls_svm", "crammer_singer"]
KERNELS = st.sampled_from([None, "rbf"])
SEEDS = st.integers(0, 99)


def weighted(loss=LOSSES[0]):
    return svmdsl.parse(f"{PLANE}param C = 1\nminimize w @ w / 2 + C * cost @ {loss}{DECISION}")


def patients(seed, count=30, visits=3, classes=2):
    """Each patient's rows are nearly equal, and the patients' labels are noise."""
    random, group = np.random.default_rng(seed), np.repeat(np.arange(count), visits)
    X = random.normal(size=(count, 8))[group] + 0.03 * random.normal(size=(len(group), 8))
    return X, random.permutation(np.arange(count) % classes)[group], group


def clouds(seed, rows=40, apart=1.5):
    y = np.resize([-1, 1], rows)
    return np.random.default_rng(seed).normal(size=(rows, 2)) + apart / 2 * y[:, None], y


def with_wrong_copies(X, y, weight=0.0):
    cost = np.repeat([1, weight], len(y))
    return {"X": np.vstack([X, X]), "y": np.concatenate([y, -y]), "cost": cost}


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    st.sampled_from(SHIPPED), KERNELS, st.sampled_from([(2, "ovo"), (3, "ovo"), (3, "ovr")]), SEEDS
)
def test_noise_is_given_little_more_than_the_class_shares(name, kernel, scheme, seed):
    classes, multiclass = scheme
    X, y, group = patients(seed, classes=classes)
    model, options = svmdsl.load(name).with_kernel(kernel), {"multiclass": multiclass, "seed": seed}
    result = model.solve({"X": X, "y": y}, probability=True, groups=group, **options)
    new, labels, _ = patients(seed + 100, 600, 1, classes)
    assert log_loss(labels, result.predict_proba(new)) < np.log(classes) + 0.2


@pytest.mark.parametrize(
    "options",
    [
        {"probability": True},
        {"tune": {"C": [1, 2]}},
        {"cv": 2, "metrics": "neg_log_loss", "standardize": True},
        {"cv": 2, "best": True, "probability": True, "params": {"C": [1, 2]}},
    ],
)
def test_no_fit_in_a_study_sees_part_of_a_group(options, monkeypatch):
    X, y, group = patients(0, 16)
    seen, solve = [], local.solve_stage

    def watched(stage, start):
        data = stage.data
        seen.append(np.bincount(group[data.numbered(np.arange(len(data.arrays["y"]))) - 1]))
        return solve(stage, start)

    monkeypatch.setattr(local, "solve_stage", watched)
    svmdsl.compare("soft_margin", {"X": X, "y": y}, groups=group, **options)
    assert len(seen) > 5 and all(set(counts) <= {0, 3} for counts in seen)


def test_new_patients_are_not_called_with_confidence():
    X, y, group = patients(1, 40)
    frame = pd.DataFrame(X).add_prefix("x").assign(patient=group, label=y)
    options = {"cv": 3, "groups": "patient", "metrics": "neg_log_loss", "baselines": "svc"}
    study = svmdsl.compare("soft_margin", frame, kernels="rbf", **options)
    for row in (study[0], study.baselines["svc"]):
        assert row.cv.metrics["neg_log_loss"].mean > -0.85
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = SvmClassifier(kernel="rbf", probability=True)
        routed = {"params": {"groups": group}, "scoring": "neg_log_loss"}
        assert (
            cross_validate(estimator, X, y, cv=GroupKFold(3), **routed)["test_score"].mean() > -0.85
        )
    alone = svmdsl.load("soft_margin").solve(frame, probability=True, groups="patient")
    fitted = SvmClassifier(probability=True).fit(X, y, groups=group)
    assert alone.predict_proba(frame) == approx(fitted.predict_proba(X), abs=1e-4)


def test_a_class_of_one_group_cannot_be_held_out():
    X, y = clouds(0)
    with pytest.raises(SvmError, match="two groups of each class, to hold one out, and '1' has"):
        weighted().solve({"X": X, "y": y}, probability=True, groups=np.where(y > 0, -1, range(40)))


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.sampled_from(LOSSES), KERNELS, SEEDS)
def test_a_row_of_no_weight_is_as_good_as_left_out(loss, kernel, seed):
    model, (X, y) = weighted(loss).with_kernel(kernel), clouds(seed)
    params = {"gamma": 0.5} if kernel else {}
    both = with_wrong_copies(X, y), {"X": X, "y": y}
    padded, plain = (model.solve(data, params, probability=True) for data in both)
    assert padded.predict_proba(X) == approx(plain.predict_proba(X), abs=1e-3)


def test_the_sigmoid_is_weighted():
    """Weights that add up to the sum of their squares are their own effective number of rows."""
    X, y = clouds(2, 60)
    cost = np.where(y > 0, 4.0, 1.0) * np.resize([1, 1, 2], 60)
    cost *= cost.sum() / (cost @ cost)
    result = weighted().solve({"X": X, "y": y, "cost": cost}, probability=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    peer = CalibratedClassifierCV(SVC(kernel="linear", tol=1e-8), cv=folds, ensemble=False)
    assert result.predict_proba(X) == approx(peer.fit(X, y, cost).predict_proba(X), abs=1e-3)


@pytest.mark.parametrize("metric", ["accuracy", "f1"])
def test_tuning_is_weighted(metric):
    X, y = clouds(3, 45)
    data, grid = with_wrong_copies(X, y, 0), [1e-3, 1]
    (ours,) = svmdsl.compare(weighted(), data, tune={"C": grid}, metrics=metric)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    peer = GridSearchCV(SVC(kernel="linear"), {"C": grid}, scoring=metric, cv=folds).fit(X, y)
    assert ours.params == peer.best_params_ == {"C": 1}
    # Unweighted, the many light rows would prefer the constant decision of the smaller C.
    light = {"X": np.tile(X[y > 0], (4, 1)), "y": -np.ones(88), "cost": np.full(88, 1e-6)}
    heavy = {"X": X, "y": y, "cost": np.ones(45)}
    data = {name: np.concatenate([heavy[name], light[name]]) for name in heavy}
    assert svmdsl.compare(weighted(), data, tune={"C": grid}, metrics=metric)[0].params == {"C": 1}


SLACK = "\nsubject to f >= 1 - t"


@pytest.mark.parametrize(
    ("text", "is_weight"),
    [
        ("minimize w @ w + sum(cost[i] * t[i] for i in n) / sum(cost)" + SLACK, True),
        ("let s = cost * (2 if y > 0 else 1)\nminimize w @ w + 3 * mean(t * s)" + SLACK, True),
        ("let loss = cost @ t^2\nmaximize -(w @ w) - loss" + SLACK, True),
        ("minimize w @ w" + SLACK + "\ncost @ t <= 3", True),
        ("var a[n] in [0, 2 * cost]\nmaximize sum(a) - norm(Xᵀ @ (a * y))^2", True),
        ("maximize sum(t) - norm(Xᵀ @ (t * y))^2\nsubject to t <= 2 * cost", True),
        ("minimize w @ w + sum(t)\nsubject to f >= cost - t", False),
        ("minimize w @ w + sum(t)\nsubject to f >= 1 - t + cost * norm(w)", False),
        ("minimize w @ w + sum((1 + cost) * t)" + SLACK, False),
        ("minimize w @ w + cost @ t + sum(t^2)" + SLACK, False),
        ("minimize w @ w + sum(t / cost)" + SLACK, False),
        ("minimize w @ w + sum(cost) * sum(t)" + SLACK, False),
    ],
)
def test_weights_are_known_by_their_use(text, is_weight):
    model = svmdsl.parse(PLANE + "var t[n] >= 0\n" + text + DECISION)
    data = model.prepare({"X": [[0], [1], [2]], "y": [-1, 1, 1], "cost": [1, 2, 3]})
    weights = model.row_weights(data)
    assert weights.tolist() == [1, 2, 3] if is_weight else weights is None


@pytest.mark.parametrize("C", [1e-3, 1e-2, 1])
def test_probabilities_rank_the_rows_as_the_decision_does(C):
    X, y = clouds(0, 42, 3)
    model = svmdsl.load("soft_margin").with_kernel("rbf")
    result = model.solve({"X": X, "y": y}, {"C": C}, probability=True)
    chances = result.predict_proba(X)[:, 1]
    assert (np.diff(chances[np.argsort(result.decision_function(X))]) >= 0).all()
    assert roc_auc_score(y, chances) > 0.95 and log_loss(y, chances) < 0.4


def test_predictions_that_are_not_the_likeliest_class_are_counted():
    random = np.random.default_rng(0)
    y = np.where(np.arange(100) < 15, 1, -1)
    X = random.normal(size=(100, 2)) + 0.4 * y[:, None]
    result = svmdsl.load("class_weighted").solve({"X": X, "y": y}, probability=True)
    rows = np.sum((result.predict(X) > 0) != (result.predict_proba(X)[:, 1] > 0.5))
    assert rows > 10 and f"class for {rows} of 100 training rows" in result.notes[-1]
    assert f"class for {rows} of 100 rows" in result.predictor.apply(X).notes[-1]


@pytest.mark.parametrize("classes", [("setosa", "virginica"), ()])
def test_a_metric_of_probabilities_has_no_value_if_a_fold_has_no_fit(classes, monkeypatch):
    solve = local.solve_stage

    def failing(stage, start):
        is_fold = len(stage.inputs.arrays["y"]) < 100
        return solve(stage, start).with_parts(status="unsolved" if is_fold else "optimal")

    monkeypatch.setattr(local, "solve_stage", failing)
    result = svmdsl.load("soft_margin").solve("iris", metrics="neg_log_loss", classes=classes)
    assert result.status == "unsolved" and "fold 1 of its probabilities" in result.reason
    assert result.fit.train.metrics == {"neg_log_loss": None}
    assert "neg_log_loss has no value: the fit has no probabilities" in result.warnings
