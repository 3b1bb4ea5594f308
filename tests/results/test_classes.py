"""A two-class model on more classes, and probabilities, against scikit-learn."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, sparse
from sklearn import model_selection as selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import confusion_matrix
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import svmdsl
from svmdsl import SvmError
from svmdsl.fitting import local
from svmdsl.report import records
from svmdsl.report.result import describe
from svmdsl.results import stacking
from svmdsl.results.calibration import Calibration
from svmdsl.results.decisions import Hyperplane
from svmdsl.results.stacking import Separate, Stacked
from svmdsl.results.voting import Vote
from svmdsl.sklearn import SvmClassifier

RANDOM = np.random.default_rng(0)
PLACES = RANDOM.permutation(np.arange(64) % 4)
Y = np.array([*"abcd"])[PLACES]
X = RANDOM.normal(size=(64, 3)) + 1.3 * np.eye(4, 3)[PLACES]
X[1], X[3] = X[0], X[2]  # A row may come twice, in one class or in two.
NEW = RANDOM.normal(size=(400, 3))
DATA = {"X": X, "y": Y}
FOLDS = selection.StratifiedKFold(5, shuffle=True, random_state=0)
LINEAR = svmdsl.load("soft_margin")
RBF = LINEAR.with_kernel("rbf")


def reopened(result, folder):
    result.save(folder / "a.fit")
    return svmdsl.load_fit(folder / "a.fit")


@pytest.mark.parametrize(
    "model, peer, form",
    [
        (LINEAR, {"kernel": "linear"}, np.array),
        (RBF, {}, np.array),
        (RBF, {}, sparse.csr_array),
        (svmdsl.load("kernel_rbf"), {"gamma": "auto"}, np.array),
    ],
)
def test_pairs_vote_as_in_svc(model, peer, form, tmp_path):
    result, svc = (
        model.solve({"X": form(X), "y": Y}),
        SVC(tol=1e-6, **peer).fit(X, Y),
    )
    fit = reopened(result, tmp_path)
    assert fit.decision_function(form(NEW)) == approx(svc.decision_function(NEW), abs=1e-4)
    assert fit.predict(NEW).tolist() == result.predict(NEW).tolist() == svc.predict(NEW).tolist()
    assert result.fit.train.accuracy == svc.score(X, Y)
    assert [each.classes for each in result.pairs][:4] == [*zip("aaab", "bcdc", strict=True)]
    assert result.objective == approx(sum(each.objective for each in result.pairs))
    assert (fit.surface(NEW).argmax(axis=1) == np.searchsorted([*"abcd"], svc.predict(NEW))).all()
    if isinstance(parts := fit.vote.parts, Stacked):
        (rows,) = (each for n, each in parts.formula.inputs.arrays.items() if n not in parts.own)
        assert rows.shape[0] <= len(result.fit.support)
    else:
        assert model is LINEAR and result.fit.w == approx(-svc.coef_, abs=1e-4)


def test_many_pairs_are_evaluated_in_turns(monkeypatch):
    result = RBF.solve(DATA)
    whole = result.decision_function(NEW)
    monkeypatch.setattr(stacking, "WEIGHTS", 130)
    assert result.decision_function(NEW) == approx(whole, abs=1e-12)


@pytest.mark.parametrize("model, kernel", [(LINEAR, "linear"), (RBF, "rbf")])
def test_one_against_the_rest(model, kernel, tmp_path):
    fit = reopened(model.solve(DATA, multiclass="ovr"), tmp_path)
    peer = OneVsRestClassifier(SVC(kernel=kernel, tol=1e-6)).fit(X, Y)
    assert fit.decision_function(NEW) == approx(peer.decision_function(NEW), abs=1e-4)
    assert fit.predict(NEW).tolist() == peer.predict(NEW).tolist()


def test_a_gram_matrix_is_cut_both_ways(tmp_path):
    model = svmdsl.parse("""
        data K[n, n]
        data y[n] in {-1, 1}
        var a[n] in [0, 1]
        maximize sum(a) - 1/2 * (a * y) @ K @ (a * y)
        subject to
          balance: y @ a == 0
        decision(x[n]) = (a * y) @ x + dual(balance)
    """)
    fit = reopened(model.solve({"K": X @ X.T, "y": Y}), tmp_path)
    peer = SVC(kernel="linear", tol=1e-6).fit(X, Y)
    assert fit.decision_function(NEW @ X.T) == approx(peer.decision_function(NEW), abs=1e-4)


def test_a_decision_that_counts_its_rows_shares_none(tmp_path):
    model = svmdsl.parse("""
        data X[n, d]
        data y[n] in {-1, 1}
        var b
        minimize (b - mean(y))^2
        decision(x[d]) = mean(y[i] * exp(-norm(X[i] - x)^2) for i in n) - b
    """)
    fit = reopened(model.solve(DATA), tmp_path)
    assert isinstance(fit.vote.parts, Separate)
    rows = PLACES < 2
    kernel = np.exp(-((NEW[:, None] - X[rows]) ** 2).sum(axis=2))
    signs = 2 * PLACES[rows] - 1
    assert fit.vote.parts.on(NEW)[:, 0] == approx(kernel @ signs / 32 - signs.mean(), abs=1e-6)


def test_a_pair_with_no_fit_is_named():
    result = svmdsl.load("hard_margin").solve("iris")
    assert [each["status"] for each in records.of_result(result)["pairs"]] == [
        "optimal", "optimal", "infeasible",
    ]  # fmt: skip
    assert result.status == "infeasible" and result.fit is None
    assert "the classes 'versicolor' and 'virginica'" in result.reason
    assert min(result.conflict["margin"]) > 50 and "two-class fits" in describe(result)


def test_all_the_pairs_share_one_time_limit(monkeypatch):
    limits, solve = [], local.solve_stage

    def slow(stage, start):
        limits.append(stage.settings.time_limit)
        time.sleep(0.02)
        return solve(stage, start)

    monkeypatch.setattr(local, "solve_stage", slow)
    LINEAR.solve(DATA, time_limit=100)
    assert len(limits) == 6 and limits[0] == 100 and (np.diff(limits)[1:] <= -0.02).all()


def test_a_stray_label_beside_two_classes_is_no_class():
    labels = ["yes"] * 30 + ["no"] * 33 + ["yse"]
    with pytest.raises(SvmError, match="just one row of 'yse'"):
        LINEAR.solve({"X": X, "y": labels})
    (result,) = svmdsl.compare(LINEAR, {"X": X, "y": labels}, cv=2, classes=["no", "yes", "yse"])
    assert len(result.pairs) == 3 and not result.cv.failed


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_training_scores_are_those_of_the_predictions(scheme):
    """Few rows are put to every fit, and a row that is left out shifts the others' numbers."""
    x = np.vstack([[np.nan, 0, 0], X])
    result = LINEAR.solve({"X": x, "y": [*"a", *Y]}, multiclass=scheme, drop_missing=True)
    assert np.array_equal(result.fit.train.confusion, confusion_matrix(Y, result.predict(X)))


def test_the_winner_is_drawn_where_a_pair_decides_nothing():
    planes = Hyperplane(np.array([[1.0], [1], [0]]), np.zeros(3))
    vote, points = Vote(planes, np.array([[1, 2], [1, 3], [2, 3]]), 3), np.array([[-1.0], [1]])
    assert vote.leads(points).argmax(axis=1).tolist() == [0, 2]


def test_measurements_are_no_classes():
    with pytest.raises(SvmError, match="40 different values in 64 rows"):
        LINEAR.solve({"X": X, "y": np.arange(64) % 40})


def test_rows_with_no_label_are_in_every_pair_and_in_no_score():
    model = svmdsl.parse(LINEAR.source.replace("{-1, 1}", "{-1, 1} or missing").replace(
        "for i in n", "for i in n if y[i] != 0"
    ))  # fmt: skip
    known = np.arange(64) % 5 > 0
    result = model.solve({"X": X, "y": np.where(known, Y, None)}, metrics="f1_macro")
    peer = SVC(kernel="linear", tol=1e-6).fit(X[known], Y[known])
    assert result.fit.train.rows == known.sum()
    assert result.fit.train.accuracy == peer.score(X[known], Y[known])
    assert len(result.pairs[0].data.rows) == np.sum(~known | (PLACES < 2))
    assert "lead of the row's own class" in result.plot().axes[0].get_ylabel()


def test_folds_and_metrics_of_several_classes():
    names = ["accuracy", "f1_macro", "balanced_accuracy", "top_k_accuracy", "matthews_corrcoef"]
    found = svmdsl.compare(RBF, DATA, cv=3, metrics=names, baselines="svc")
    folds = selection.StratifiedKFold(3, shuffle=True, random_state=0)
    theirs = selection.cross_validate(SVC(tol=1e-6), X, Y, cv=folds, scoring=names)
    for cv in (found[0].cv, found.baselines["svc"].cv):
        for name in names:
            assert cv.metrics[name].mean == approx(theirs[f"test_{name}"].mean()), name
    assert len(found[0].pairs[0].data.arrays["y"]) == 32 and "one against one" in found.table()


@pytest.mark.parametrize("scheme, classes", [("ovo", 2), ("ovr", 3)])
def test_probabilities_are_those_of_a_calibrated_svc(scheme, classes, tmp_path):
    y = PLACES % classes
    result = LINEAR.solve({"X": X, "y": y}, multiclass=scheme, probability=True)
    svc = OneVsRestClassifier(SVC(kernel="linear", tol=1e-6))
    peer = CalibratedClassifierCV(svc, cv=FOLDS, ensemble=False).fit(X, y)
    assert reopened(result, tmp_path).predict_proba(NEW) == approx(
        peer.predict_proba(NEW), abs=1e-4
    )


def test_a_constant_decision_gets_its_class_share():
    """Though its rounding errors happen to follow the labels."""
    codes = np.repeat([1, 2], [3000, 1000])
    found = Calibration.fit(np.array([[1, 2]]), (1e-10 * codes - 1)[:, None], codes)
    assert found.on(np.array([[-1 + 1e-9]]), 2)[0] == approx([0.75, 0.25], abs=1e-3)


def test_metrics_of_probabilities():
    y, names = X[:, 0] + PLACES % 2 > 1, ["neg_log_loss", "neg_brier_score"]
    (ours,) = svmdsl.compare(LINEAR, {"X": X, "y": y}, cv=2, metrics=names)
    peer = CalibratedClassifierCV(SVC(kernel="linear", tol=1e-6), cv=FOLDS, ensemble=False)
    folds = selection.StratifiedKFold(2, shuffle=True, random_state=0)
    theirs = selection.cross_validate(peer, X, y.astype(int), cv=folds, scoring=names)
    for name in names:
        assert ours.cv.metrics[name].mean == approx(theirs[f"test_{name}"].mean(), abs=1e-4)


def test_coupling_minimises_its_sum_of_squares():
    sides = np.array([[1, 2], [1, 3], [2, 3]])
    known, (i, j) = Calibration(sides, np.ones(3), np.zeros(3)), sides.T - 1
    truth = np.array([0.2, 0.5, 0.3])
    assert known.on(np.log(truth[j] / truth[i])[None], 3)[0] == approx(truth)
    odds = np.array([1.0, -2, 0.5])
    r = 1 / (1 + np.exp(-odds))
    best = optimize.minimize(
        lambda p: np.sum((r * p[i] - (1 - r) * p[j]) ** 2),
        truth,
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    assert known.on(odds[None], 3)[0] == approx(best.x, abs=1e-6)


@pytest.mark.parametrize("model", ["soft_margin", "crammer_singer"])
def test_the_estimator_has_probabilities_on_request(model):
    assert not hasattr(SvmClassifier(model), "predict_proba")
    x, y = X[PLACES < 3], Y[PLACES < 3]
    fitted = pickle.loads(pickle.dumps(SvmClassifier(model, probability=True).fit(x, y)))
    chances = fitted.predict_proba(3 * np.eye(3))
    assert chances.sum(axis=1) == approx(1) and (chances.diagonal() > 0.5).all()


def test_an_estimator_takes_the_order_of_its_classes():
    words = np.array(["low", "medium", "high"])[np.digitize(X[:, 0], [-0.3, 0.8])]
    with pytest.raises(ValueError, match="needs their order(.|\n)*give an ordered Categorical"):
        SvmClassifier("ordinal").fit(X, words)
    y = pd.Series(pd.Categorical(words, ["low", "medium", "high"], ordered=True))
    fitted = SvmClassifier("ordinal", C=100).fit(X, y)
    assert fitted.classes_.tolist() == ["high", "low", "medium"] and fitted.score(X, y) > 0.95
    assert (fitted.classes_[fitted.decision_function(X).argmax(axis=1)] == fitted.predict(X)).all()


@pytest.mark.parametrize(
    "options",
    [
        {"scale": "minmax", "fill_missing": True, "repeats": 2},
        {"standardize": True, "fill_missing": True, "multiclass": "ovr", "groups": range(60)},
        {"drop_missing": True, "metrics": "neg_log_loss", "classes": [0, 1]},
    ],
)
def test_no_option_learns_shuffled_labels(options):
    """The fit has features enough to learn its own rows by heart, so any leak would show. One
    shuffle can be lucky, so it takes the mean of several."""
    random, scores = np.random.default_rng(1), []
    for _ in range(4):
        x, y = random.normal(size=(60, 70)), random.permutation(np.arange(60) % 3)
        x[random.random(x.shape) < 0.001] = np.nan
        (found,) = svmdsl.compare(LINEAR, {"X": x, "y": y}, cv=2, **options)
        assert found.fit.train.accuracy > 0.95
        scores.append(found.cv)
    chance, rows = 1 / len(found.classes), 4 * found.fit.train.rows
    error = (chance * (1 - chance) / rows) ** 0.5
    assert np.mean([cv.accuracy.mean for cv in scores]) < chance + 2.5 * error
    if "metrics" in options:
        assert np.mean([cv.metrics["neg_log_loss"].mean for cv in scores]) < np.log(chance)
