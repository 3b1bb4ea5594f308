"""Coordinate descent, on each kind of loss and with few columns or many, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

import svmdsl
from svmdsl import backends, certify, solving
from svmdsl.backends import Settings, descent
from svmdsl.errors import Refusal
from svmdsl.problem import Answer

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


@pytest.fixture(params=["coordinates", "newton"])
def method(request, monkeypatch):
    if request.param == "coordinates":
        monkeypatch.setattr(descent, "NEWTON_WIDTH", 0)


def twin(data, loss, constraints=lambda w, b: []):
    w, b = cp.Variable(data["X"].shape[1]), cp.Variable()
    f = data["X"] @ w + b
    cost = loss(m=cp.multiply(data["y"], f), f=f, c=data["c"], w=w, b=b)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cost), constraints(w, b))
    return problem.solve("CLARABEL", tol_gap_rel=1e-11, tol_gap_abs=1e-11), w.value


def claimed(text, data):
    """The backend's own answer, which must need no mending."""
    problem = solving.plan(svmdsl.parse(text).compile(data), "descent").first.chain.problem
    claim = backends.find("descent").solve(problem, Settings())
    assert claim.status == "optimal"
    assert certify.prove_as_given(problem, claim)
    return problem, claim


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss(name, method):
    data, (text, loss) = documents(220, 60), LOSSES[name]
    problem, claim = claimed(HEADER + RIDGE + text, data)
    value, w = twin(data, loss)
    assert problem.cost(claim.x) == pytest.approx(value, rel=1e-7)
    assert claim.x["w"] == pytest.approx(w, abs=2e-4)


def test_side_constraints_and_bounds(method):
    data = documents(220, 60)
    text = HEADER.replace("w[d]", "w[d] >= -0.2").replace("var b", "var b >= 0.3")
    text += RIDGE + "sum(max(0, 1 - m))\nsubject to\n  sum(w) == 1\n  w[1] - w[2] >= 1"
    problem, claim = claimed(text, data)
    value, _ = twin(
        data,
        LOSSES["hinge"][1],
        lambda w, b: [w >= -0.2, b >= 0.3, cp.sum(w) == 1, w[0] >= w[1] + 1],
    )
    assert problem.cost(claim.x) == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("name", ["nu_svm", "svr", "class_weighted"])
def test_shipped_models_predict_as_under_another_solver(name, method):
    data = {key: value for key, value in documents(220, 60).items() if key != "c"}
    ours, other = (svmdsl.load(name).solve(data, solver=each) for each in ("descent", "clarabel"))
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


def test_a_start_at_the_answer_needs_no_more_work(monkeypatch):
    monkeypatch.setattr(descent, "NEWTON_WIDTH", 0)
    problem, claim = claimed(HEADER + RIDGE + LOSSES["three slopes"][0], documents(220, 60))
    brief, backend = Settings(options={"max_passes": 1}), backends.find("descent")
    assert backend.solve(problem, brief).status == "unsolved"
    assert backend.solve(problem, brief, claim).status == "optimal"


def test_the_time_limit_leaves_a_feasible_point(monkeypatch):
    problem, _ = claimed(HEADER + RIDGE + LOSSES["hinge"][0], documents(220, 60))
    claim = backends.find("descent").solve(problem, Settings(time_limit=1e-9))
    assert claim.reason == "descent reached the time limit"
    assert not certify.check_point(problem, claim.x).broken


def test_doctored_claims_are_not_proved():
    problem, claim = claimed(HEADER + RIDGE + LOSSES["hinge"][0], documents(220, 60))
    ((rows, alpha),), (slack,) = claim.duals.items(), claim.x.keys() - {"w", "b"}
    unbalanced = alpha.copy()
    unbalanced[np.argmin(np.abs(alpha - 0.5))] += 1e-8
    for x, y in [
        (claim.x | {slack: claim.x[slack] + 1e-3}, alpha),
        (claim.x | {slack: claim.x[slack] * 0.999}, alpha),
        (claim.x, alpha * (1 + 1e-9)),
        (claim.x, unbalanced),
    ]:
        assert certify.prove_as_given(problem, Answer("optimal", x, {rows: y})) is None


@pytest.mark.parametrize("name", ["l1_norm", "soft_margin_budget", "hard_margin"])
def test_another_structure_is_refused(name):
    with pytest.raises(Refusal, match="descent needs"):
        svmdsl.load(name).solve("overlapping", solver="descent")
