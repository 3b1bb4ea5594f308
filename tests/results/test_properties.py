"""What a user takes away from every shipped model and its dual, live and from a saved fit."""

from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from pytest import approx

import svmdsl
from svmdsl import catalog
from tests.samples import clouds

MODELS = {name: svmdsl.load(name) for name in catalog.names()}
DUALS = {}
for name, model in MODELS.items():
    with suppress(svmdsl.SvmError):
        DUALS[f"dual of {name}"] = model.dual()
MODELS |= DUALS

SEPARATING = ("feasibility", "hard_margin", "max_margin", "nearest_hulls")
TIED_TO_THE_ORIGIN = ("crammer_singer", "kernel_poly")
ROWS, COLUMNS = 18, ["p", "q", "r"]
SPELLINGS = {
    "words": lambda k: np.array(["ash", "birch", "cedar"])[k],
    "huge": lambda k: 10**17 + k,
    "categorical": lambda k: pd.Categorical(10 * k + 5),
}


def primal(name):
    return name.removeprefix("dual of ")


@cache
def frame(name, seed):
    """Training rows, then as many new ones. Being in 1024ths, they take a shift exactly."""
    task = MODELS[name].program.task
    data = clouds(seed, 2 * ROWS, len(COLUMNS), apart=8 if primal(name) in SEPARATING else 2)
    X, y = np.round(1024 * data["X"]) / 1024, (data["y"] > 0).astype(int)
    if task == "multiclass":
        y = np.where(np.arange(len(y)) % 3, y, 2)
    if task == "regression":
        y = X @ [1, -2, 0.5] + np.random.default_rng(seed).normal(size=len(y))
    table = pd.DataFrame(X, columns=COLUMNS)
    return table if task == "outlier" else table.assign(label=y)


def fitted(name, table):
    model, labels = MODELS[name], table.iloc[:, -1]
    order = sorted(set(labels)) if model.request.ordered and isinstance(labels[0], str) else ()
    result = model.solve(table[:ROWS], test=table[ROWS:], classes=order)
    assert result.solved, result.reason
    return result


@cache
def reference(name, seed):
    return fitted(name, frame(name, seed))


def assert_alike(result, table, expected, plain, relabel=lambda labels: labels):
    """`result` on `table` reads as `expected` does on `plain`."""
    decisions, predicted = expected.decision_function(plain), expected.predict(plain)
    assert result.decision_function(table) == approx(decisions, abs=2e-5 * abs(decisions).max())
    if result.program.task != "regression":
        assert list(result.predict(table)) == list(relabel(predicted))
    assert figures(result.fit) == approx(figures(expected.fit), rel=1e-4, abs=1e-6)


def figures(fit):
    found = {name: getattr(fit, name) for name in ("margin", "inverse_norm", "half_width")}
    for name in ("accuracy", "rmse", "r2", "outlier_share"):
        found |= {(part, name): getattr(getattr(fit, part), name) for part in ("train", "test")}
    return {name: value for name, value in found.items() if value is not None}


def assert_consistent(result, table, path):
    """The scores are those of `predict`, and a saved fit gives the same."""
    result.save(path)
    saved = svmdsl.load_fit(path)
    for rows, scores in ((table[:ROWS], result.fit.train), (table[ROWS:], result.fit.test)):
        predicted = result.predict(rows)
        if saved.task == "outlier":
            assert scores.outlier_share == np.mean(predicted < 0)
        elif saved.task == "regression":
            assert scores.rmse == approx(np.mean((predicted - rows.iloc[:, -1]) ** 2) ** 0.5)
        else:
            assert scores.accuracy == np.mean(predicted == np.asarray(rows.iloc[:, -1]))
        found = saved.apply(rows)
        assert list(found.predictions) == list(predicted) and found.scores == scores


@pytest.mark.parametrize(
    "name",
    [pytest.param(e, marks=[pytest.mark.slow] * (e == "truncated_pinball")) for e in MODELS],
)
@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])
@given(
    seed=st.integers(0, 1),
    shift=st.lists(st.integers(-(10**9), 10**9), min_size=3, max_size=3),
    order=st.permutations(COLUMNS),
    spelling=st.sampled_from(list(SPELLINGS)),
)
@example(seed=0, shift=[0, 10**9, 0], order=["r", "p", "q"], spelling="huge")
@example(seed=1, shift=[-997925985, 405443204, -50428], order=["q", "r", "p"], spelling="words")
def test_shifting_renaming_reordering_and_respelling(
    name, seed, shift, order, spelling, tmp_path_factory
):
    plain, expected = frame(name, seed), reference(name, seed)
    table = plain[COLUMNS] + (0 if primal(name) in TIED_TO_THE_ORIGIN else np.array(shift))
    table = table[order].set_axis(["x", "w", "höhe"], axis=1)
    classifies = expected.program.task in ("binary", "multiclass")
    if "label" in plain:
        labels = plain["label"].to_numpy()
        table["target"] = SPELLINGS[spelling](labels) if classifies else labels
    result = fitted(name, table)
    assert_consistent(result, table, tmp_path_factory.mktemp("fits") / "one.fit")
    backwards = table[table.columns[::-1]]
    assert list(result.predict(backwards)) == list(result.predict(table))
    if result.program.objective is None:  # Any separating hyperplane is right.
        assert result.fit.train_accuracy == 1
        return
    if any("twice these are as good" in each for each in expected.warnings):
        assert (result.objective, result.fit.train_accuracy) == (approx(expected.objective), 1)
        return
    assert_alike(result, table, expected, plain, SPELLINGS[spelling] if classifies else list)
    assert np.array_equal(result.fit.support, expected.fit.support)


@pytest.mark.parametrize("name", DUALS)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_model_and_its_dual_predict_alike(name, seed):
    table = frame(name, seed)
    assert_alike(reference(name, seed), table, reference(primal(name), seed), table)


def test_weights_that_cost_nothing_are_reported_as_not_unique():
    hinge = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\n"
    model = svmdsl.parse(hinge + "minimize sum(max(0, 1 - y * (X @ w + b)))")
    for data, is_level in (("separable", True), ("overlapping", False)):
        warnings = model.solve(data, solver="newton").warnings
        assert any("twice these are as good" in each for each in warnings) == is_level
