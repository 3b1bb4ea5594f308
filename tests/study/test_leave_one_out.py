"""Leave-one-out, against scikit-learn and against a fresh fit without each row."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import (
    LeaveOneGroupOut,
    LeaveOneOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR

import svmdsl
from svmdsl.report import records

RANDOM = np.random.default_rng(5)
Y = np.where(np.arange(30) % 5 < 2, 1, -1)
X = RANDOM.normal(size=(30, 3)) + 0.7 * Y[:, None]
DATA = {"X": X, "y": Y}
THREE = {"X": X + 2 * np.eye(3)[np.arange(30) % 3], "y": np.arange(30) % 3}
VALUES = {"X": X, "y": X @ [1, -1, 0.5] + RANDOM.normal(size=30) / 2}
WEIGHTS = np.arange(30) % 4.0

HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nlet f = X @ w + b\n"
HINGE, LINEAR = "max(0, 1 - y * f)", "decision(x[d]) = w @ x + b"


def variant(objective, decision=LINEAR):
    return svmdsl.parse(f"{HEAD}minimize w @ w / 2 + {objective}\n{decision}")


def decisions(run):
    return np.concatenate([fold.held_out.decisions for fold in run.cv.folds])


def refits(run):
    return sum(fold.refitted for fold in run.cv.folds)


def svc(**settings):
    return SVC(**{"kernel": "linear", "tol": 1e-9} | settings)


RBF = svmdsl.load("soft_margin").with_kernel("rbf")
MINMAX = make_pipeline(MinMaxScaler((-1, 1)), svc())


@pytest.mark.parametrize(
    ("model", "options", "peer", "saves"),
    [
        ("soft_margin", {}, svc(), True),
        ("soft_margin_dual", {}, svc(), True),
        ("kernel_rbf", {}, svc(kernel="rbf", gamma="auto"), True),
        (RBF, {"params": {"gamma": 0.2}}, svc(kernel="rbf", gamma=0.2), True),
        ("soft_margin", {"scale": "minmax"}, MINMAX, True),
        ("soft_margin", {"class_weight": {1: 3}}, svc(class_weight={1: 3}), True),
        (RBF, {}, svc(kernel="rbf"), False),
        ("soft_margin", {"standardize": True}, make_pipeline(StandardScaler(), svc()), False),
        ("soft_margin", {"class_weight": "balanced"}, svc(class_weight="balanced"), False),
        ("class_weighted", {}, svc(class_weight="balanced"), False),
        ("soft_margin", {"params": {"C": 0.002}}, svc(C=0.002), False),
    ],
)
def test_decisions_are_those_of_svc(model, options, peer, saves):
    (run,) = svmdsl.compare(model, DATA, cv="loo", **options)
    expected = cross_val_predict(peer, X, Y, cv=LeaveOneOut(), method="decision_function")
    assert decisions(run) == approx(expected, abs=1e-4)
    assert [fold.scores.accuracy for fold in run.cv.folds] == list(np.sign(expected) == Y)
    assert run.cv.accuracy.mean == approx(np.mean(np.sign(expected) == Y))
    assert (refits(run) < 30) == saves


def test_only_the_support_rows_are_refitted():
    (run,) = svmdsl.compare("soft_margin", DATA, cv=LeaveOneOut())
    refitted = [k for k, fold in enumerate(run.cv.folds) if fold.refitted]
    assert refitted == sorted(svc().fit(X, Y).support_)


def test_three_classes():
    (run,) = svmdsl.compare("soft_margin", THREE, cv="loo")
    expected = cross_val_predict(
        svc(), *THREE.values(), cv=LeaveOneOut(), method="decision_function"
    )
    assert decisions(run) == approx(expected, abs=1e-4)
    assert refits(run) < 30


GAPS = np.where(np.arange(90).reshape(30, 3) % 11, X, np.nan)
RARE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": "usual", "y": Y})
RARE.loc[np.argmax(Y * X.sum(axis=1)), "kind"] = "rare"
POLY = {"epsilon": 0.5, "gamma": 0.3}
GRAM = svmdsl.parse("""
data K[n, n]
data y[n] in {-1, 1}
var a[n] in [0, 1]
maximize sum(a) - (a * y) @ K @ (a * y) / 2
subject to
  balance: y @ a == 0
decision(k[n]) = (a * y) @ k + dual(balance)
""")
CASES = {
    "a mean loss": (variant(f"30 * mean({HINGE})"), DATA, {}),
    "a loss over n": (variant(f"30 / n * sum({HINGE})"), DATA, {}),
    "a mean margin": (variant(f"sum({HINGE}) - sum(y * f) / 100"), DATA, {}),
    "a sum of constants": (variant(f"sum({HINGE} + b / 20)"), DATA, {}),
    "a price by position": (variant("sum(i / 9 * max(0, 1 - y[i] * f[i]) for i in n)"), DATA, {}),
    "a price from the data": (variant(f"max(X) * sum({HINGE})"), DATA, {}),
    "a decision from all rows": (variant(f"sum({HINGE})", f"{LINEAR} - sum(f) / 30"), DATA, {}),
    "a second loss": (variant(f"sum({HINGE}) + sum(f^2) / 50"), DATA, {}),
    "filled gaps": ("soft_margin", {"X": GAPS, "y": Y}, {"fill_missing": True}),
    "a rare category": ("kernel_rbf", RARE, {}),
    "row weights": ("soft_margin", DATA, {"weights": WEIGHTS}),
    "a weighted kernel": (RBF, DATA, {"weights": WEIGHTS, "params": {"gamma": 0.1, "C": 10}}),
    "a kernel's tube": (svmdsl.load("svr").with_kernel("poly"), VALUES, {"params": POLY}),
    "rows far from 0": ("soft_margin_dual", {"X": X + 1e4, "y": Y}, {}),
    "sparse rows": ("soft_margin", {"X": sparse.csr_array(X), "y": Y}, {}),
    "a Gram matrix": (GRAM, {"K": X @ X.T, "y": Y}, {}),
    **{name: (name, {"X": X + Y[:, None], "y": Y}, {}) for name in ("hard_margin", "max_margin")},
    "a derived dual": (svmdsl.load("soft_margin").dual(), DATA, {}),
    "scores for classes": ("crammer_singer", THREE, {}),
    "one against the rest": ("soft_margin", THREE, {"multiclass": "ovr"}),
    "a tube": ("svr", VALUES, {"params": {"epsilon": 0.5}}),
    **{name: (name, DATA, {}) for name in ("nu_svm", "l1_norm", "squared_hinge", "logistic")},
    "outliers": ("one_class", {"X": X}, {}),
    "a local solve": (variant(f"sum(log(1 + {HINGE}))"), DATA, {}),
}
SAVING = {"a rare category", "row weights", "a derived dual", "scores for classes", "a tube"}
SAVING |= {"one against the rest", "squared_hinge", "a weighted kernel", "a kernel's tube"}
SAVING |= {"rows far from 0", "sparse rows", "a Gram matrix", "hard_margin", "max_margin"}


@pytest.mark.parametrize("name", CASES)
def test_decisions_are_those_of_fresh_fits(name):
    model, data, options = CASES[name]
    (run,) = svmdsl.compare(model, data, cv="loo", **options)
    # Folds of two kinds of size get no help from the fit to all the rows.
    splits = [*LeaveOneOut().split(X), (np.arange(2, 30), [0, 1])]
    (fresh,) = svmdsl.compare(model, data, cv=splits, **options)
    assert refits(fresh) == 31
    assert decisions(run) == approx(decisions(fresh)[:30], abs=1e-4)
    assert (refits(run) < 30) == (name in SAVING)


def test_metrics_are_pooled_and_have_no_deviation():
    metrics = ["roc_auc", "balanced_accuracy"]
    found = svmdsl.compare("soft_margin", DATA, cv="loo", metrics=metrics, baselines=svc())
    scores = cross_val_predict(svc(), X, Y, cv=LeaveOneOut(), method="decision_function")
    for record in records.of_study(found.study):
        assert record["cv"]["metrics"] == {
            "roc_auc": {"mean": approx(roc_auc_score(Y, scores)), "std": None},
            "balanced_accuracy": {
                "mean": approx(balanced_accuracy_score(Y, np.sign(scores))),
                "std": None,
            },
        }
    assert "leave-one-out, with the 30 held-out rows scored together" in found.table(200)
    assert "±" not in found.table() and "warning" not in found.table()


def test_a_regression_has_a_pooled_r2():
    (run,) = svmdsl.compare("svr", VALUES, cv="loo")
    peer = SVR(kernel="linear", tol=1e-9)
    expected = cross_val_predict(peer, *VALUES.values(), cv=LeaveOneOut())
    assert run.cv.r2.mean == approx(r2_score(VALUES["y"], expected), abs=1e-5)
    assert run.cv.rmse.mean == approx(np.sqrt(np.mean((expected - VALUES["y"]) ** 2)), abs=1e-5)


def test_a_score_of_the_model_is_pooled_unless_it_needs_one_fit():
    own = "\nscore right = mean(y * decision(X))"
    (run,) = svmdsl.compare(variant(f"sum({HINGE})", LINEAR + own), DATA, cv="loo")
    expected = cross_val_predict(svc(), X, Y, cv=LeaveOneOut(), method="decision_function")
    assert run.cv.metrics["right"].mean == approx(np.mean(Y * expected), abs=1e-5)
    for body in ("mean(y * f)", "mean(y * decision(2 * X))"):
        model = variant(f"sum({HINGE})", f"{LINEAR}\nscore leak = {body}")
        (run,) = svmdsl.compare(model, DATA, cv="loo")
        assert run.cv.metrics["leak"] is None and "needs one fit" in run.cv.warnings[0]


def test_groups_are_left_out_whole():
    groups = np.arange(30) // 6
    (run,) = svmdsl.compare("soft_margin", DATA, cv="loo", groups=groups)
    expected = cross_val_score(svc(), X, Y, groups=groups, cv=LeaveOneGroupOut())
    assert [fold.scores.accuracy for fold in run.cv.folds] == approx(expected)


def test_a_fold_that_fails_leaves_no_score():
    (run,) = svmdsl.compare("hard_margin", THREE | {"y": np.arange(30) % 2}, cv="loo")
    assert run.cv.accuracy is None and len(run.cv.failed) == 30


@pytest.mark.slow
def test_workers_share_the_rows():
    runs = [svmdsl.compare("soft_margin", DATA, cv="loo", jobs=jobs)[0] for jobs in (1, 2)]
    assert decisions(runs[0]) == approx(decisions(runs[1]))
