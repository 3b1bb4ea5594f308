"""Further arguments, rows that are matrices, positions, several labels, and scores."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import sparse
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

import svmdsl
from svmdsl import SvmError
from svmdsl.language import parse, unparse
from svmdsl.report import predictions, records
from svmdsl.report.result import describe
from svmdsl.sklearn import SvmClassifier, SvmRegressor

RANDOM = np.random.default_rng(1)
X, NEW = RANDOM.normal(size=(60, 4)), RANDOM.normal(size=(20, 4))
y, NEW_Y = (np.sign(P[:, 0] + RANDOM.normal(size=len(P))) for P in (X, NEW))
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\n"
TASKS = (
    HEAD
    + """data task[n] in T
var W[T, d]
var b[T]
minimize 1/2 * norm(W)^2 + sum(max(0, 1 - y[i] * (W[task[i]] @ X[i] + b[task[i]])) for i in n)
decision(x[d], task) = W[task] @ x + b[task]
score flipped = mean(decision(-X[i], task[i]) for i in n)
"""
)
IMAGES = """data X[n, p, q]
data y[n] in {-1, 1}
var W[p, q]
var b
minimize 1/2 * norm(W)^2 + sum(max(0, 1 - y[i] * (sum(W * X[i]) + b)) for i in n)
decision(x[p, q]) = """
LABELS = """data Y[n, L] in {0, 1}
data X[n, d]
var W[L, d]
var b[L]
minimize norm(W)^2 / 2
  + sum(max(0, 1 - (2 * Y[i, l] - 1) * (W[l] @ X[i] + b[l])) for i in n, l in L)
decision(x[d]) = W @ x + b
"""
POSITION = """data X[n, d]
data y[n] in k
var w[d]
var b
minimize sum((X @ w + b - y)^2)
decision(x[d]) = w @ x + b
"""
AUC = """
score auc = mean(1 if decision(X[i]) > decision(X[j]) else 0
                 for i in n, j in n if y[i] > y[j])
score mean_margin = mean(y * decision(X))
"""


def svc(X, y, **options):
    return SVC(**{"kernel": "linear", "tol": 1e-9} | options).fit(X, y)


def both(result, tmp_path):
    result.save(tmp_path / "fit")
    return result.fitted(), svmdsl.load_fit(tmp_path / "fit")


def test_a_further_argument_is_read_from_new_rows(tmp_path):
    task, new_task = np.array(["b", "a"] * 30), np.array(["a", "b"] * 10)
    fits = {name: svc(X[task == name], y[task == name]) for name in "ab"}

    def expected(P):
        return np.array(
            [fits[t].decision_function([x])[0] for t, x in zip(new_task, P, strict=True)]
        )

    train = pd.DataFrame(X, columns=list("pqrs")).assign(task=task, y=y)
    test = pd.DataFrame(NEW, columns=list("pqrs")).assign(y=NEW_Y, task=new_task)
    result = svmdsl.parse(TASKS).solve(train, test=test)
    assert result.fit.test_accuracy == np.mean(np.sign(expected(NEW)) == NEW_Y)
    assert result.fit.test.metrics["flipped"] == pytest.approx(expected(-NEW).mean(), abs=1e-4)
    for fit in both(result, tmp_path):
        assert fit.decision_function(test) == pytest.approx(expected(NEW), abs=1e-4)
        by_name = {"X": sparse.csr_array(NEW), "task": new_task}
        assert fit.decision_function(by_name) == pytest.approx(expected(NEW), abs=1e-4)
        with pytest.raises(SvmError, match="has no task"):
            fit.predict(NEW)
        with pytest.raises(SvmError, match="not one of the training data's categories"):
            fit.predict(test.assign(task="c"))
    estimator = SvmClassifier(svmdsl.parse(TASKS)).fit(X, y, task=task)
    assert np.array_equal(estimator.predict(NEW, task=new_task), np.sign(expected(NEW)))


@pytest.mark.parametrize("power", [1, 3])
def test_rows_may_be_matrices(power, tmp_path):
    model = svmdsl.parse(IMAGES + f"(sum(W * x) + b)^{power}")
    images, new = X.reshape(-1, 1, 4), NEW.reshape(-1, 1, 4)
    expected = svc(X, y).decision_function(NEW) ** power
    result = model.solve({"X": images, "y": y}, test={"X": new, "y": NEW_Y})
    assert result.fit.test_accuracy == np.mean(np.sign(expected) == NEW_Y)
    for fit in both(result, tmp_path):
        assert fit.decision_function(new) == pytest.approx(expected, abs=1e-3)
        assert fit.decision_function(new[0]) == pytest.approx(expected[:1], abs=1e-3)
        with pytest.raises(SvmError, match="4 × 1"):
            fit.predict(NEW.reshape(-1, 4, 1))
    assert np.array_equal(SvmClassifier(model).fit(images, y).predict(new), np.sign(expected))
    with pytest.raises(SvmError, match="no such shape"):
        model.solve({"X": X, "y": y})


def test_a_number_is_the_position_of_the_nearest_class(tmp_path):
    grades, place = np.array([10, 20, 40]), np.digitize(X[:, 0], [-0.5, 0.5])
    line = np.linalg.lstsq(np.c_[X, np.ones(60)], place, rcond=None)[0]
    expected = grades[np.rint(np.c_[3 * NEW, np.ones(20)] @ line).clip(0, 2).astype(int)]
    model = svmdsl.parse(POSITION)
    for fit in both(model.solve({"X": X, "y": grades[place]}), tmp_path):
        assert np.array_equal(fit.predict(3 * NEW), expected)
    scores = SvmClassifier(model).fit(X, grades[place]).decision_function(3 * NEW)
    assert np.array_equal(grades[scores.argmax(axis=1)], expected)


def test_each_entry_of_a_vector_is_a_label(tmp_path):
    Y, truth = (np.c_[signs > 0, P[:, 1] > 0].astype(int) for P, signs in ((X, y), (NEW, NEW_Y)))
    expected = np.column_stack([svc(X, each).predict(NEW) for each in Y.T])
    model, test = svmdsl.parse(LABELS), {"X": NEW, "Y": truth}
    result = model.solve({"X": X, "Y": Y}, test=test)
    assert result.fit.test_accuracy == accuracy_score(truth, expected)
    for fit in both(result, tmp_path):
        assert np.array_equal(fit.predict(NEW), expected) and fit.apply(NEW).scores is None
        assert fit.apply(test).scores == result.fit.test
        lines = predictions.as_csv(fit, fit.apply(NEW)).splitlines()
        assert lines[0] == "prediction_1,prediction_2,decision_1,decision_2" and len(lines) == 21
    assert np.array_equal(SvmClassifier(model).fit(X, Y).predict(NEW), expected)


@pytest.mark.parametrize("form", ["primal", "dual", "kernel", "dual kernel"])
def test_a_score_follows_the_rows_and_the_decision_does_not(form, tmp_path):
    model = svmdsl.parse(svmdsl.load("soft_margin").source + AUC)
    reference = svc(X, y, kernel="rbf") if "kernel" in form else svc(X, y)
    if form == "dual kernel":
        model = svmdsl.parse(svmdsl.load("kernel_rbf").source + AUC)
        reference = svc(X, y, kernel="rbf", gamma=1 / 4)
    model = (
        model.dual() if form == "dual" else model.with_kernel("rbf" if form == "kernel" else None)
    )
    test = {"X": NEW, "y": NEW_Y}
    result = model.solve({"X": X, "y": y}, test=test)

    def expected(P, labels):
        values = reference.decision_function(P)
        return {"auc": roc_auc_score(labels, values), "mean_margin": np.mean(labels * values)}

    assert result.fit.train.metrics == pytest.approx(expected(X, y), abs=1e-4)
    assert result.fit.test.metrics == pytest.approx(expected(NEW, NEW_Y), abs=1e-4)
    assert f"auc {expected(X, y)['auc']:.3f}"[:-1] in describe(result)
    for fit in both(result, tmp_path):
        assert fit.apply(test).scores.metrics == pytest.approx(expected(NEW, NEW_Y), abs=1e-4)
        assert fit.apply(NEW).scores is None


def test_scores_of_folds():
    model = svmdsl.parse(svmdsl.load("soft_margin").source + AUC)
    study = svmdsl.compare([model], {"X": X, "y": y}, cv=3, seed=0)
    folds = StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)
    each = [roc_auc_score(y[b], svc(X[a], y[a]).decision_function(X[b])) for a, b in folds]
    expected = {"mean": np.mean(each), "std": np.std(each)}
    assert records.of_study(study.study)[0]["cv"]["metrics"]["auc"] == pytest.approx(expected)
    assert study.to_frame()["cv_auc"][0] == pytest.approx(np.mean(each))


def test_lets_defaults_and_groups_follow_the_rows(tmp_path):
    text = """data X[n, d]
    data y[n]
    data weight[n] = 2
    data group[n] in G
    var w[d]
    let loss = sum(weight * (X @ w - y)^2) / n
    minimize loss
    decision(x[d]) = w @ x
    score fit = -loss - norm(w)
    score worst = min(mean(decision(X[i]) for i in n if group[i] == g) for g in G)
    score never = mean(y[i] for i in n if y[i] > 5)"""
    w = cp.Variable(4)
    cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y))).solve()
    values, groups = NEW @ w.value, np.arange(20) % 2
    test = {"X": NEW, "y": NEW_Y, "group": groups + 7}
    result = svmdsl.parse(text).solve({"X": X, "y": y, "group": np.arange(60) % 3}, test=test)
    expected = {
        "fit": -2 * np.mean((values - NEW_Y) ** 2) - np.linalg.norm(w.value),
        "worst": min(values[groups == g].mean() for g in (0, 1)),
        "never": None,
    }
    assert result.fit.test.metrics == pytest.approx(expected) and result.fit.test.r2 is None
    assert any("the score never has no value" in each for each in result.warnings)
    for fit in both(result, tmp_path):
        assert fit.apply(test).scores.metrics == pytest.approx(expected)
    estimator = SvmRegressor(svmdsl.parse(text)).fit(X, y, group=np.arange(60) % 3)
    assert estimator.score(NEW, NEW_Y) == pytest.approx(expected["fit"])


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (TASKS, {"X": X[:, :2], "y": y, "task": np.arange(60) % 2}),
        (IMAGES + "sum(W * x) + b", {"X": X.reshape(-1, 2, 2), "y": y}),
        (LABELS, {"X": X, "Y": (X[:, :3] > 0).astype(int)}),
        (POSITION, {"X": X[:, :2], "y": np.digitize(X[:, 0], [-0.5, 0.5])}),
    ],
)
def test_each_is_printed_validated_and_drawn(text, data):
    model = svmdsl.parse(text)
    assert parse(unparse(model.program)) == model.program and "decision" in model.latex()
    study = svmdsl.compare([model], data, cv=2, standardize=True)
    result = study[0]
    assert result.cv.accuracy.mean > 0.5
    assert "correct" in " ".join(each.get_text() for each in result.plot().findobj(Text))


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("decision(x[d], z) = w @ x", "name of a vector over the rows"),
        ("decision(x[d], y) = w @ x", "what it predicts"),
        ("score s = sum(w)", "needs rows of features and a decision"),
        ("score s = decision(w)\ndecision(x[d]) = w @ x", "before it is declared"),
        ("decision(x[d]) = w @ x\nscore s = decision(X)", "single value"),
        ("decision(x[d]) = w @ x\nscore s = decision(y)", "takes a vector over d"),
        ("decision(x[d]) = w @ x\nscore s = sum(t)", "only the training rows have"),
        ("decision(x[d]) = w @ x\nscore s = 1\nscore s = 2", "already a score"),
    ],
)
def test_mistakes(ending, message):
    with pytest.raises(SvmError, match=message):
        parse(HEAD + "var w[d]\nvar t[n]\n" + ending)


def test_a_further_argument_is_never_taken_for_the_target():
    text = "data X[n, d]\ndata site[n] in S\nvar W[S, d]\ndecision(x[d], site) = W[site] @ x"
    assert parse(text).task == "outlier"
