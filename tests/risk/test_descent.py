"""Coordinate descent and Newton's method on sparse data, with each kind of loss, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

import svmdsl
from svmdsl.errors import Refusal
from svmdsl.risk.methods.descent import BATCH, _Descent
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
    work, run = [], _Descent.run
    monkeypatch.setattr(_Descent, "run", lambda *given: work.append(run(*given)) or work[-1])
    data = documents(300, 5000)
    result = svmdsl.load("nu_svm").solve({"X": data["X"], "y": data["y"]}, solver="descent")
    assert result.status == "optimal" and sum(work) < BATCH
