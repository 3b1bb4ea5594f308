"""Coordinate descent and Newton's method on sparse data, with each kind of loss, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC, LinearSVC

import svmdsl
from svmdsl.errors import Refusal
from svmdsl.risk.methods import descent_finish
from svmdsl.risk.methods.descent import LEAST_WORK, _Descent
from tests.solving.solvers import staged

HEADER = "data X[n, d]\ndata y[n]\ndata c[n]\nvar w[d]\nvar b\nlet f = X @ w + b\nlet m = y * f\n"
RIDGE = "minimize 1/2 * norm(w)^2 + "


def documents(rows, words, length=12):
    """A few words are in most rows, and one row is empty."""
    random = np.random.default_rng(0)
    columns = (words ** random.random(rows * length)).astype(int) - 1
    places = np.arange(rows * length) // length % (rows - 1), columns
    X = sparse.csr_array((random.random(rows * length) / 2, places), shape=(rows, words))
    score = X @ random.normal(size=words) + random.normal(size=rows) / 2
    y = np.where(score > np.quantile(score, 0.6), 1.0, -1.0)
    return {"X": X, "y": y, "c": random.uniform(0.5, 2, rows)}


def hinge(m):
    return cp.sum(cp.pos(1 - m))


LOSSES = {
    "hinge": ("sum(max(0, 1 - m))", lambda m, **_: hinge(m)),
    "squared": ("c @ max(0, 1 - m)^2", lambda m, c, **_: c @ cp.pos(1 - m) ** 2),
    "weighted": ("c @ max(0, 1 - m)", lambda m, c, **_: c @ cp.pos(1 - m)),
    "pinball": (
        "sum(max(1 - m, -0.3 * (1 - m)))",
        lambda m, **_: cp.sum(cp.maximum(1 - m, -0.3 * (1 - m))),
    ),
    "absolute": ("sum(abs(f - c))", lambda f, c, **_: cp.norm1(f - c)),
    "tube": (
        "sum(max(0, abs(f - c) - 0.2))",
        lambda f, c, **_: cp.sum(cp.pos(cp.abs(f - c) - 0.2)),
    ),
    "squared tube": (
        "sum(max(0, f - c - 0.2, c - f - 0.2)^2)",
        lambda f, c, **_: cp.sum_squares(cp.pos(cp.abs(f - c) - 0.2)),
    ),
    "three slopes": (
        "sum(max(0, 1 - m, 1.5 - 3 * m))",
        lambda m, **_: cp.sum(cp.maximum(0, 1 - m, 1.5 - 3 * m)),
    ),
    "penalised intercept": (
        "3 * b^2 + norm(w)^2 - sum(w) / 10 + sum(max(0, 1 - m))",
        lambda m, w, b, **_: 3 * b**2 + cp.sum_squares(w) - cp.sum(w) / 10 + hinge(m),
    ),
}


each_method = pytest.mark.parametrize("method", ["descent", "newton"])


def twin(data, loss, constraints=lambda w, b: []):
    w, b = cp.Variable(data["X"].shape[1]), cp.Variable()
    f = data["X"] @ w + b
    cost = loss(m=cp.multiply(data["y"], f), f=f, c=data["c"], w=w, b=b)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cost), constraints(w, b))
    return problem.solve("CLARABEL", tol_gap_rel=1e-11, tol_gap_abs=1e-11), w.value


def solved(text, data, method):
    result = svmdsl.parse(text).solve(data, solver=method)
    assert (result.status, result.solver, result.bound_source) == ("optimal", method, "checked")
    return result


@pytest.mark.parametrize("name", LOSSES)
@each_method
def test_each_loss(name, method):
    data, (text, loss) = documents(220, 60), LOSSES[name]
    result = solved(HEADER + RIDGE + text, data, method)
    value, w = twin(data, loss)
    assert result.objective == pytest.approx(value, rel=1e-7)
    assert result["w"] == pytest.approx(w, abs=2e-4)


@each_method
def test_side_constraints_and_bounds(method):
    data = documents(220, 60)
    text = HEADER.replace("w[d]", "w[d] >= -0.2").replace("var b", "var b >= 0.3")
    text += RIDGE + "sum(max(0, 1 - m))\nsubject to\n  sum(w) == 1\n  w[1] - w[2] >= 1"
    result = solved(text, data, method)
    value, _ = twin(
        data,
        LOSSES["hinge"][1],
        lambda w, b: [w >= -0.2, b >= 0.3, cp.sum(w) == 1, w[0] >= w[1] + 1],
    )
    assert result.objective == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("name", ["nu_svm", "svr", "class_weighted"])
@each_method
def test_shipped_models_predict_as_under_another_solver(name, method):
    data = {key: value for key, value in documents(220, 60).items() if key != "c"}
    ours, other = (svmdsl.load(name).solve(data, solver=each) for each in (method, "clarabel"))
    assert ours.objective == pytest.approx(other.objective, rel=1e-6)
    assert ours["w"] == pytest.approx(other["w"], abs=1e-4 * np.abs(other["w"]).max())
    assert ours["b"] == pytest.approx(other["b"], abs=1e-4 * np.abs(other["w"]).max())


def test_auto_takes_it_for_text_and_agrees_with_libsvm():
    data = documents(1000, 5000)
    X, y = data["X"], data["y"]
    result = svmdsl.load("soft_margin").solve({"X": X, "y": y})
    assert (result.status, result.solver, result.bound_source) == ("optimal", "descent", "checked")
    peer = SVC(kernel="precomputed", tol=1e-8).fit((gram := (X @ X.T).toarray()), y)
    assert X @ result["w"] + result["b"] == pytest.approx(peer.decision_function(gram), abs=1e-4)
    assert len(result.fit.support) == len(peer.support_)


def test_a_start_at_the_answer_needs_no_more_work():
    model, data = svmdsl.parse(HEADER + RIDGE + LOSSES["three slopes"][0]), documents(220, 60)
    start, brief = staged(model, data, solver="descent").next_start, {"max_passes": 1}
    assert staged(model, data, solver="descent", options=brief).status == "unsolved"
    assert staged(model, data, solver="descent", start=start, options=brief).status == "optimal"


def test_the_time_limit_leaves_a_feasible_point():
    data = {key: value for key, value in documents(220, 60).items() if key != "c"}
    result = svmdsl.load("soft_margin").solve(data, solver="descent", time_limit=1e-9)
    assert (result.status, result.reason) == ("unsolved", "descent reached the time limit")
    assert np.all(data["y"] * (data["X"] @ result["w"] + result["b"]) >= 1 - result["t"])


@pytest.mark.parametrize("C", [1e-6, 1e-4, 1e-2, 100])
def test_it_closes_its_gap_at_any_C(C):
    data = documents(1000, 5000)
    X, y = data["X"], data["y"]
    result = svmdsl.load("soft_margin").solve({"X": X, "y": y}, {"C": C})
    assert (result.status, result.solver) == ("optimal", "descent")
    peer = SVC(kernel="precomputed", C=C, tol=1e-12).fit((gram := (X @ X.T).toarray()), y)
    right = peer.decision_function(gram)
    assert X @ result["w"] + result["b"] == pytest.approx(right, abs=1e-3 * right.std())


@pytest.mark.parametrize("name", ["l1_norm", "logistic", "group_lasso"])
def test_another_structure_is_refused(name):
    with pytest.raises(Refusal, match="descent (needs|cannot)"):
        svmdsl.load(name).solve("overlapping", solver="descent")


def test_the_nu_svm_stops_long_before_its_last_pass(monkeypatch):
    work, sweep = [], _Descent.sweep
    monkeypatch.setattr(_Descent, "sweep", lambda own: work.append(own.work) or sweep(own))
    data = documents(300, 5000)
    result = svmdsl.load("nu_svm").solve({"X": data["X"], "y": data["y"]}, solver="descent")
    assert result.status == "optimal" and work[-1] < LEAST_WORK / 10


def classes(rows, features, count):
    random = np.random.default_rng(1)
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < 0.6)
    scores = X @ random.normal(size=(features, count)) + 2 * random.gumbel(size=(rows, count))
    return X, scores.argmax(axis=1)


CLASSES = "data X[n, d]\ndata y[n] in k\ndata r[d]\nvar W[k, d]\nvar b[k]\nvar t[n] >= 0\n"
RIVALS = "\nsubject to\n  (W[y[i]] - W[c]) @ X[i] + b[y[i]] - b[c] >= 1 - t[i]"
RIVALS += " for c in k, i in n if c != y[i]"
OF_CLASSES = {
    "largest": ("norm(W)^2 + 3 * sum(t)", lambda W, t, **_: cp.sum_squares(W) + 3 * cp.sum(t)),
    "squared": (
        "norm(W)^2 + norm(b)^2 + sum(t^2)",
        lambda W, t, b, **_: sum(map(cp.sum_squares, (W, b, t))),
    ),
    "a ridge for each feature": (
        "sum(r[j] * W[c, j]^2 for c in k, j in d) + sum(t)",
        lambda W, t, r, **_: cp.sum(cp.square(W) @ r) + cp.sum(t),
    ),
}


@pytest.fixture(params=["sweeps alone", "with the exact finish"])
def either_ending(request, monkeypatch):
    work = np.inf if request.param == "sweeps alone" else 0
    monkeypatch.setattr(descent_finish, "work", lambda *_: work)


@pytest.mark.parametrize("name", OF_CLASSES)
@pytest.mark.parametrize("stored", [np.asfortranarray, sparse.csr_array])
def test_several_classes(name, stored, either_ending):
    (X, y), r, (text, objective) = classes(60, 7, 4), np.arange(1.0, 8), OF_CLASSES[name]
    result = solved(
        f"{CLASSES}minimize {text}{RIVALS}", {"X": stored(X), "y": y, "r": r}, "descent"
    )
    W, b, own = cp.Variable((4, 7)), cp.Variable((1, 4)), np.eye(4)[y]
    scores = X @ W.T + np.ones((60, 1)) @ b
    t = cp.max(scores + 1 - own, axis=1) - cp.sum(cp.multiply(scores, own), axis=1)
    problem = cp.Problem(cp.Minimize(objective(W=W, b=b, t=cp.pos(t), r=r)))
    assert result.objective == pytest.approx(problem.solve("CLARABEL"), rel=1e-7)
    assert result["W"] == pytest.approx(W.value, abs=1e-3)


def test_a_price_for_each_rival_class(either_ending):
    data, model = dict(zip("Xy", classes(80, 6, 5), strict=True)), svmdsl.load("weston_watkins")
    ours, other = (model.solve(data, solver=each) for each in ("descent", "clarabel"))
    assert ours.status == "optimal" and ours.objective == pytest.approx(other.objective, rel=1e-7)


def test_auto_takes_it_for_many_classes_and_agrees_with_liblinear():
    X, y = classes(800, 10, 12)
    result = svmdsl.load("crammer_singer").solve({"X": X, "y": y}, {"C": 0.05})
    assert (result.status, result.solver) == ("optimal", "descent")
    peer = LinearSVC(C=0.05, multi_class="crammer_singer", fit_intercept=False, tol=1e-7).fit(X, y)
    assert result["W"] == pytest.approx(peer.coef_, abs=1e-4)


def test_dense_overlapping_classes_at_a_large_C_take_few_passes():
    X, y = classes(300, 20, 2)
    data, options = {"X": X, "y": 2.0 * y - 1, "c": np.ones(300)}, {"max_passes": 1000}
    model = svmdsl.parse(HEADER + RIDGE + "1000 * sum(max(0, 1 - m))")
    result = staged(model, data, solver="descent", options=options)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(
        twin(data, lambda m, **_: 1000 * hinge(m))[0], rel=1e-7
    )


def test_documents_that_are_alike_but_for_their_labels(either_ending):
    data = documents(600, 5000)
    X, y = data["X"][np.r_[:600, :3]], np.append(data["y"], -data["y"][:3])
    data = {"X": X, "y": y, "c": np.ones(603)}
    result = solved(HEADER + RIDGE + "1000 * sum(max(0, 1 - m))", data, "descent")
    assert result.objective == pytest.approx(
        twin(data, lambda m, **_: 1000 * hinge(m))[0], rel=1e-7
    )


def test_momentum_does_not_run_away_on_features_that_are_not_centred():
    X, y = classes(600, 8, 8)
    data, model = {"X": 2 * X + 7, "y": y}, svmdsl.load("crammer_singer")
    ours, other = (model.solve(data, solver=each) for each in ("descent", "clarabel"))
    assert ours.status == "optimal" and ours.objective == pytest.approx(other.objective, rel=1e-7)


def test_a_hard_margin_on_text(either_ending):
    data = documents(200, 3000)
    result = svmdsl.load("hard_margin").solve({"X": data["X"], "y": data["y"]}, solver="descent")
    signed = lambda w, b: [cp.multiply(data["y"], data["X"] @ w + b) >= 1]  # noqa: E731
    assert result["w"] == pytest.approx(twin(data, lambda **_: 0, signed)[1], abs=1e-4)
