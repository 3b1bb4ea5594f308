"""A whole weight k gives the fit of that row repeated k times."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.datasets import load_iris
from sklearn.svm import SVC, SVR, OneClassSVM

import svmdsl
from svmdsl import catalog
from svmdsl.report import records

NO_LOSS = {"feasibility", "hard_margin", "max_margin"}
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nlet e = 1 - y * (X @ w + b)\n"
TAIL = "\ndecision(x[d]) = w @ x + b"


def rows_for(model, number, size=18):
    random = np.random.default_rng(number)
    X, task = random.normal(size=(size, 3)), model.program.task
    codes = np.arange(size) % (3 if task == "multiclass" else 2)
    X[:, 0] += codes * (8 if model.name == "nearest_hulls" else 1.5)
    y = X @ [1, -1, 0.5] + random.normal(size=size) if task == "regression" else codes
    weights = np.append([1, 2, 3], random.integers(0, 4, size - 3))
    return {"X": X, "y": y} if model.program.target else {"X": X}, weights


def assert_as_repeated(model, data, weights, params=None):
    weighted = model.solve(data, params, weights=weights)
    repeated = {name: np.repeat(each, weights, axis=0) for name, each in data.items()}
    fixed = {name: value for name, value in weighted.params.items() if name == "gamma"}
    expected = model.solve(repeated, {**fixed, **(params or {})})
    if expected.status == weighted.status == "infeasible":  # A budget may be too small.
        return
    assert weighted.solved and expected.solved
    assert weighted.params == approx(expected.params)
    assert weighted.objective == approx(expected.objective, rel=2e-6, abs=1e-9)
    if not any("not unique" in each for each in expected.warnings):
        right = expected.decision_function(data["X"])
        assert weighted.decision_function(data["X"]) == approx(right, abs=2e-4 * abs(right).max())
        band, right = (each.fit.half_width or 0 for each in (weighted, expected))
        assert band == approx(right, rel=1e-3)


@pytest.mark.parametrize("name", sorted(set(catalog.names()) - NO_LOSS))
@seed(0)
@settings(max_examples=2, deadline=None, database=None, phases=[Phase.generate])
@given(st.integers(0, 1000))
def test_weights_are_repeated_rows(name, number):
    model = svmdsl.load(name)
    assert_as_repeated(model, *rows_for(model, number))


@pytest.mark.parametrize("name", ["soft_margin", "logistic", "svr", "svdd", "bounded_hinge"])
def test_with_a_kernel(name):
    model = svmdsl.load(name).with_kernel("rbf")
    assert_as_repeated(model, *rows_for(model, 1))


@pytest.mark.parametrize(
    "objective",
    [
        "w @ w + mean(max(0, e))",
        "w @ w + norm(max(0, e)) + norm(e, 1) / n + norm(e, 3) + norm(e, inf)",
        "w @ w + e @ e + norm(X.T @ e)^2 / 100",
        "w @ w + log(sum(exp(e))) + max(e)",
        "w @ w + mean(max(0, e[i]) for i in n if y[i] > 0) + norm(e[i] for i in n if y[i] < 0)",
        "w @ w + sum([max(0, e[i] + X[i, j]) for j in d, i in n])",
        "w @ w + sum((e - mean(e))^2) + b^2 + sum(e)",
    ],
)
def test_in_any_spelling(objective):
    model = svmdsl.parse(f"{HEAD}minimize {objective}{TAIL}")
    assert_as_repeated(model, *rows_for(model, 2))


def test_a_derived_dual_takes_them_too():
    model = svmdsl.load("svr").dual()
    assert_as_repeated(model, *rows_for(model, 3))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *((svmdsl.load(name).source, "no row has a loss") for name in sorted(NO_LOSS)),
        (f"{HEAD}minimize w @ w + sum_largest(e, 3)", "not a sum over the rows"),
        (f"{HEAD}minimize w @ w + sum(e[i]^2 for i in 2..n)", "order of the rows"),
        (f"{HEAD}minimize w @ w + sum(e[i]^2 / i for i in n)", "order of the rows"),
        (f"{HEAD}minimize w @ w + sum(e[1..3]^2)", "order of the rows"),
    ],
    ids=lambda each: each[-25:],
)
def test_a_model_in_which_a_weight_has_no_meaning_is_refused(text, reason):
    with pytest.raises(svmdsl.SvmError, match=reason):
        svmdsl.parse(text).solve("separable", class_weight="balanced")


X, Y = load_iris(return_X_y=True)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(Y))


@pytest.mark.parametrize("class_weight", [None, {0: 0.1, 2: 5}])
def test_against_scikit_learn(class_weight):
    model = svmdsl.load("soft_margin").with_kernel("rbf")
    ours = model.solve({"X": X, "y": Y}, weights=WEIGHTS, class_weight=class_weight)
    peer = SVC(class_weight=class_weight, tol=1e-9, decision_function_shape="ovo")
    pairs = np.column_stack([each.decision_function(X) for each in ours.pairs])
    assert pairs == approx(-peer.fit(X, Y, WEIGHTS).decision_function(X), abs=1e-4)


def test_regression_and_one_class_against_scikit_learn():
    ours = svmdsl.load("svr").with_kernel("rbf").solve({"X": X, "y": Y}, weights=WEIGHTS)
    assert ours.predict(X) == approx(SVR(tol=1e-9).fit(X, Y, WEIGHTS).predict(X), abs=1e-4)
    ours = svmdsl.load("one_class").solve({"X": X}, weights=WEIGHTS)
    right = OneClassSVM(gamma="auto", tol=1e-9).fit(X, sample_weight=WEIGHTS).decision_function(X)
    assert ours.decision_function(X) == approx(right, abs=1e-4 * abs(right).max())


def test_balanced_classes_weigh_the_same_in_each_fold():
    data = {"X": X[50:120], "y": Y[50:120]}
    ours = svmdsl.compare("soft_margin", data, cv=3, class_weight="balanced")[0]
    right = svmdsl.compare("class_weighted", data, cv=3)[0]
    assert ours.objective == approx(right.objective, rel=1e-6)
    assert [e.scores.accuracy for e in ours.cv.folds] == [e.scores.accuracy for e in right.cv.folds]


def test_a_column_of_weights_is_no_feature_and_a_saved_fit_needs_none(tmp_path):
    plain = pd.DataFrame({"p": X[:, 0], "q": X[:, 3], "label": Y})
    table = plain.assign(cost=np.arange(150) % 3)[["p", "cost", "q", "label"]]
    for name in ("soft_margin", "kernel_rbf"):
        result = svmdsl.load(name).solve(table, weights="cost", test=plain, standardize=True)
        scaled = (X[:, [0, 3]] - X[:, [0, 3]].mean(0)) / X[:, [0, 3]].std(0)
        peer = SVC(kernel="rbf" if name == "kernel_rbf" else "linear", gamma="auto", tol=1e-9)
        right = peer.fit(scaled, Y, table["cost"].to_numpy(float)).predict(scaled)
        result.save(tmp_path / "one.fit")
        assert list(svmdsl.load_fit(tmp_path / "one.fit").predict(plain)) == list(right)
        assert result.fit.test.accuracy == np.mean(right == Y)
        assert "left out 50 rows with a weight of 0" in result.notes
        assert json.dumps(records.of_result(result))


def test_wrong_copies_of_weight_0_do_not_move_the_probabilities():
    model, params = svmdsl.load("soft_margin"), {"probability": True}
    both = {"X": np.vstack([X, X]), "y": np.append(Y, 2 - Y)}
    ours = model.solve(both, weights=np.repeat([1, 0], 150), groups=np.arange(300), **params)
    right = model.solve({"X": X, "y": Y}, groups=np.arange(150), **params)
    assert ours.predict_proba(X) == approx(right.predict_proba(X), abs=1e-5)


def test_a_model_that_declares_sample_weight_keeps_its_meaning():
    model = svmdsl.parse(
        f"data sample_weight[n]\n{HEAD}minimize w @ w / 2 + sample_weight^2 @ max(0, e){TAIL}"
    )
    ours = model.solve({"X": X[50:], "y": Y[50:]}, weights=WEIGHTS[50:])
    peer = SVC(kernel="linear", tol=1e-9).fit(X[50:], Y[50:], WEIGHTS[50:] ** 2)
    assert ours["w"] == approx(peer.coef_[0], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": -WEIGHTS}, "row 1 of .* has the weight"),
        ({"weights": WEIGHTS[:9]}, "has 9 entries"),
        ({"weights": WEIGHTS * np.nan}, "row 1 of .* has no weight"),
        ({"weights": 0 * WEIGHTS}, "every row"),
        ({"weights": 1.0 * (Y == 1)}, "only one class"),
        ({"weights": "cost"}, "no column"),
        ({"class_weight": "setoza=2"}, "no class"),
        ({"class_weight": "setosa=much"}, "has the weight"),
        ({"class_weight": "even"}, "setosa=10, or balanced"),
    ],
)
def test_bad_weights_are_named(options, message):
    with pytest.raises(svmdsl.SvmError, match=message):
        svmdsl.load("soft_margin").solve("iris", **options)


@pytest.mark.parametrize("name", ["soft_margin_budget", "soft_margin", "dwd", "huber_hinge"])
def test_the_slacks_are_still_taken_out(name):
    model, data = svmdsl.load(name), {"X": np.tile(X[50:], (9, 1)), "y": np.tile(Y[50:], 9)}
    plain, weighted = (model.explain(data, weights=each) for each in (None, np.arange(900) + 1))
    assert weighted.solved.variables == plain.solved.variables == 5


def test_fractions_and_held_variables_follow_the_weights():
    model, data = svmdsl.load("soft_margin"), {"X": [[-1], [1]], "y": [-1, 1]}
    for weight, optimum in ((0.1, "9/50"), (0.2, "8/25")):  # w = 2k, at a cost of 2k - 2k^2.
        weights = [weight, weight]
        assert model.solve(data, weights=weights, exact=True).exact.text["objective"] == optimum
        held = model.solve(data, weights=weights, fix={"w": [0], "b": 0})
        assert held.fixed.gap == approx(2 * weight**2)
