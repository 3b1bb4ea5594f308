"""Fits to data in blocks, against CVXPY and against the same fits in memory."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics.pairwise import rbf_kernel

import svmdsl
from svmdsl.fitting.blocks import iteration, working_set
from tests.blocks.alike import MEMORY, assert_alike
from tests.risk.test_every_pairing import LOSSES, PENALTIES, SIDES

PAIRINGS = list(product(LOSSES.keys() - {"root of squares"}, PENALTIES.keys() - {"covariance"}))
PAIRINGS.sort()
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 1\nvar w[d]\nvar b\n"
TAIL = "\ndecision(x[d]) = w @ x + b"


def rows(task="binary", size=3000, seed=0):
    """Rows that are sorted by their labels."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(size, 4)) + [0, 1, 0, 3]
    score = X @ [1, -1, 0.5, 0] + 1
    noisy = score + random.normal(size=size)
    if task == "separable":
        X, noisy = X[np.abs(score) > 0.1], score[np.abs(score) > 0.1]
    y = {"regression": noisy, "multiclass": np.digitize(noisy, [-1, 1]) + 1}.get(
        task, np.sign(noisy)
    )
    order = np.argsort(y, kind="stable")
    return {"X": X[order]} if task == "outlier" else {"X": X[order], "y": y[order]}


def check_pairing(loss, penalty, seed, C, is_weighted):
    data = rows(size=2500, seed=seed)
    X, y = data["X"], data["y"]
    text = f"let e = 1 - y * (X @ w + b)\nminimize {PENALTIES[penalty][0]} + C * {LOSSES[loss][0]}"
    text += f"\nsubject to {SIDES[penalty]}" if penalty in SIDES else ""
    # A whole weight is that many copies of its row, which is how CVXPY is given it.
    weights = np.random.default_rng(seed).integers(3, size=len(y)) if is_weighted else None
    found = svmdsl.parse(HEAD + text + TAIL).solve(data, {"C": C}, weights=weights, memory=MEMORY)
    X, y = (np.repeat(each, weights if is_weighted else 1, axis=0) for each in (X, y))
    w, b, twin = cp.Variable(4), cp.Variable(), LOSSES[loss][1]
    e = 1 - cp.multiply(y, X @ w + b)
    cost = PENALTIES[penalty][1](w) + C * (twin(e, y) if loss == "weighted hinge" else twin(e))
    sides = {"bounds": [w >= -0.1, w <= 0.3], "ball": [cp.norm(w) <= 0.2]}.get(penalty, [])
    right = cp.Problem(cp.Minimize(cost), sides).solve("CLARABEL")
    assert found.data.blocks and found.status == "optimal", found.reason
    assert found.objective == approx(right, rel=2e-6) and found.bound <= right * (1 + 1e-6)
    w.value, b.value = found["w"], found["b"]
    assert cost.value == approx(found.objective, rel=1e-9)
    assert all(np.max(each.violation()) < 1e-6 for each in sides)


@settings(max_examples=8)
@given(st.sampled_from(PAIRINGS), st.integers(0, 99), st.sampled_from([0.01, 1, 30]), st.booleans())
def test_any_loss_and_penalty_against_cvxpy(pairing, seed, C, is_weighted):
    check_pairing(*pairing, seed, C, is_weighted)


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "penalty"), PAIRINGS)
def test_each_loss_with_each_penalty_against_cvxpy(loss, penalty):
    check_pairing(loss, penalty, 1, 1, len(loss + penalty) % 2 == 0)


@pytest.mark.parametrize(
    "name",
    [
        "class_weighted",
        "crammer_singer",
        "dwd",
        "hard_margin",
        "least_squares",
        "max_margin",
        "max_margin_budget",
        "nu_svm",
        "ordinal",
        "quantile",
        "robust",
        "soft_margin",
        "soft_margin_budget",
        "svdd",
        "svr",
        "weston_watkins",
    ],
)
def test_a_shipped_model(name):
    model = svmdsl.load(name)
    data = rows("separable" if name in ("hard_margin", "max_margin") else model.program.task)
    assert_alike(model.solve(data, memory=MEMORY), model.solve(data))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"multiclass": "ovr", "class_weight": {2: 3}},
        {"class_weight": "balanced", "weights": np.arange(3000) % 3},
        {"classes": [3, 1], "standardize": True},
        {"positive": 2, "class_weight": "balanced", "scale": "minmax"},
    ],
)
def test_several_classes_and_weights(options):
    model, X = svmdsl.load("soft_margin" if options else "nu_svm"), rows()["X"]
    noise = np.random.default_rng(1).normal(size=(3000, 3))
    y = np.argmax(X[:, :3] - [0, 1, 0.5] + noise / 2, axis=1) + 1
    data = {"X": X[np.argsort(y)], "y": np.sort(y)}
    found, wanted = model.solve(data, memory=MEMORY, **options), model.solve(data, **options)
    assert_alike(found, wanted)
    for ours, theirs in zip(found.pairs or (), wanted.pairs or (), strict=True):
        assert_alike(ours, theirs)


@pytest.mark.parametrize(
    "loss",
    [
        "C * mean(max(0, 1 - y * (X @ w + b)))",
        "n / sum(1 if y == 1 else 0) * sum(max(0, 1 - X[i] @ w - b) for i in n if y[i] == 1)"
        " + sum(max(0, 1 + X[i] @ w + b) * (1 + mean(y)) for i in n if y[i] == -1)",
        "sum(log(1 + exp(X @ w + b))) - ((y + 1) / 2) @ (X @ w + b)",
    ],
)
def test_totals_over_the_rows_are_those_of_all_the_blocks(loss):
    model = svmdsl.parse(f"{HEAD}minimize w @ w / 100 + {loss}{TAIL}")
    assert_alike(model.solve(rows(), memory=MEMORY), model.solve(rows()))


def awkward(kind):
    random, size = np.random.default_rng(1), 12_000
    X, noise = random.normal(size=(size, 4)), random.normal(size=size)
    score = X @ [1, -1, 0.5, 0]
    if kind == "few different rows":
        X = random.integers(4, size=(size, 4)) * 1.0
        score = X @ [1, -1, 0.5, 0] - 0.7
    if kind == "a rare feature":
        X[:, 3] = np.arange(size) % 4000 == 3999
    score += {"an optimum at 0": -0.7 * score - 1.7, "a rare class": -4}.get(kind, 0)
    order = np.argsort(score if kind == "sorted by score" else np.sign(score + noise))
    return {"X": X[order] + 1e5 * (kind == "far from 0"), "y": np.sign(score + noise)[order]}


@pytest.mark.parametrize("name", ["soft_margin", pytest.param("l1_norm", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "kind",
    [
        "few different rows",
        "a rare feature",
        "an optimum at 0",
        "a rare class",
        "sorted by score",
        "far from 0",
    ],
)
def test_awkward_rows_take_few_passes(name, kind):
    """In the first and third, far more rows lie on the kink than a working set holds."""
    model, data = svmdsl.load(name), awkward(kind)
    weights = 1 + np.arange(12_000) % 7 if kind == "an optimum at 0" else None
    found = model.solve(data, weights=weights, memory="500KB")
    assert found.status == "optimal", found.reason
    assert found.objective == approx(model.solve(data, weights=weights).objective, rel=1e-6)
    assert found.data.blocks.source.passes.made <= 12


@pytest.mark.slow
@pytest.mark.parametrize("name", ["soft_margin", "l1_norm", "crammer_singer"])
def test_rows_of_categories_with_many_copies(name):
    """Most features are rare, so a step can go wrong in a direction that few rows show."""
    random = np.random.default_rng(2)
    X = 1.0 * (random.random((30_000, 40)) < 0.4 / np.arange(1, 41) ** 1.3)
    scores = X @ random.normal(size=(40, 3)) * 2 + random.gumbel(size=(30_000, 3))
    y = scores.argmax(axis=1) if name == "crammer_singer" else scores[:, 0] > 2
    model = svmdsl.load(name)
    found = model.solve({"X": X, "y": y}, memory="1MB")
    assert found.status == "optimal", found.reason
    assert found.objective == approx(model.solve({"X": X, "y": y}).objective, rel=1e-6)


def test_a_doctored_answer_is_not_certified(monkeypatch):
    solved = working_set.WorkingSet.solved

    def doctored(*arguments, **keywords):
        found = solved(*arguments, **keywords)
        found.optimum.x[0] *= 1.01
        return found

    monkeypatch.setattr(working_set.WorkingSet, "solved", doctored)
    monkeypatch.setattr(iteration, "PATIENCE", 2)
    found = svmdsl.load("soft_margin").solve(rows(), memory=MEMORY)
    assert (found.status, found.objective, found.fit) == ("unsolved", None, None)


def test_rows_that_conflict_are_named_by_their_numbers_in_the_data():
    data = rows()
    found = svmdsl.load("hard_margin").solve(data, memory=MEMORY)
    assert found.status == "infeasible" and found.data.blocks
    some = np.array(*found.conflict.values()) - 1
    alone = svmdsl.load("hard_margin").solve({name: each[some] for name, each in data.items()})
    assert alone.status == "infeasible"


def test_a_model_with_no_optimum_is_unsolved():
    model = svmdsl.parse(f"{HEAD}minimize sum(log(1 + exp(-y * (X @ w + b)))){TAIL}")
    found = model.solve(rows("separable"), memory=MEMORY)
    assert found.status == "unsolved" and "on the rows that fit in memory" in found.reason


def test_a_time_limit():
    found = svmdsl.load("logistic").solve(rows(), time_limit=1e-4, memory=MEMORY)
    assert found.status == "unsolved" and "time limit" in found.reason


def test_nothing_that_has_a_value_for_each_row_is_shown():
    model = svmdsl.parse(
        svmdsl.load("soft_margin").source + "\nlet errors = sum(t)\nlet size = norm(w)"
    )
    found = model.solve(rows(), memory=MEMORY)
    assert (list(found.variables), found.duals) == (["w", "b", "size"], {})
    assert any("values of t are not kept" in note for note in found.notes)


def test_probabilities():
    data, model = rows(), svmdsl.load("soft_margin")
    found, wanted = (model.solve(data, metrics="neg_log_loss", memory=m) for m in (MEMORY, None))
    assert found.predict_proba(data["X"]) == approx(wanted.predict_proba(data["X"]), abs=0.05)
    chances = found.predict_proba(data["X"])[np.arange(3000), (data["y"] > 0) * 1]
    assert found.fit.train.metrics["neg_log_loss"] == approx(np.log(chances).mean())


def test_landmarks_give_the_optimum_in_their_span_whatever_the_memory():
    data, model = rows(), svmdsl.load("soft_margin").with_kernel("rbf")
    found, other = (
        model.solve(data, {"gamma": 0.2}, landmarks=12, memory=m) for m in (MEMORY, "1MB")
    )
    (points,) = found.data.landmarks.values()
    root = np.linalg.cholesky(rbf_kernel(points, gamma=0.2))
    features = np.linalg.solve(root, rbf_kernel(points, data["X"], gamma=0.2)).T
    w, b = cp.Variable(12), cp.Variable()
    cost = cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - cp.multiply(data["y"], features @ w + b)))
    assert other.data.blocks and found.landmarks == 12
    assert [found.objective, other.objective] == approx(
        [cp.Problem(cp.Minimize(cost)).solve("CLARABEL")] * 2, rel=2e-6
    )
    assert found.decision_function(data["X"]) == approx(features @ w.value + b.value, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        ("soft_margin_dual", {}, "a variable for each row"),
        ("feature_budget", {}, "integers"),
        ("bounded_hinge", {}, "not a convex penalty plus a loss"),
        ("twin", {}, "several problems"),
        ("ranking", {}, "depends on other rows|several rows together"),
        ("minimize w @ w + norm(X @ w + b - y)", {}, "several rows together"),
        ("minimize w @ w + max(abs(X @ w + b - y))", {}, "several rows together"),
        ("minimize w @ w + sum((X @ w + b - y)^2) / sum(X^2)", {}, "all the rows of X"),
        ("minimize w @ w + sum((X @ w + b - y)^2) + X[1] @ w", {}, "all the rows of X"),
        ("minimize w @ w + sum(i * (X[i] @ w + b - y[i])^2 for i in n)", {}, "order of the rows"),
        ("soft_margin", {"solver": "highs"}, "--solver highs needs all the rows"),
        ("soft_margin", {"exact": True}, "--exact needs all the rows"),
        ("soft_margin", {"groups": "y"}, "--groups needs all the rows"),
    ],
)
def test_what_needs_all_the_rows_is_refused_before_any_is_read(model, options, reason):
    model = svmdsl.parse(HEAD + model + TAIL) if " " in model else svmdsl.load(model)
    unreadable = {"X": np.full((3000, 4), np.nan), "y": np.zeros(3000)}
    with pytest.raises(svmdsl.SvmError, match=reason) as caught:
        model.solve(unreadable, memory=MEMORY, **options)
    assert "does not fit in memory" in caught.value.message and "--memory" in caught.value.help


def test_a_kernel_is_refused_with_the_way_round():
    with pytest.raises(svmdsl.SvmError, match="add --landmarks"):
        svmdsl.load("soft_margin").with_kernel("rbf").solve(rows(), memory=MEMORY)
