"""Smooth functions of many rows, by Newton's method, against CVXPY and scikit-learn."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import svmdsl
from tests.solving.solvers import staged

HEADER = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\ndecision(x[d]) = w @ x + b\n"
HEADER += "let m = y * (X @ w + b)\n"
LOGISTIC, RIDGE = "sum(log(1 + exp(-m)))", "minimize 1/2 * norm(w)^2 + "
HUBERISED = "let f(t) = 0 if t > 1 else ((1 - t)^2 if t > 0.5 else 0.75 - t)\n"
HUBERISED += RIDGE + "sum(f(m[i]) for i in n)"
DWD = "var r[n] >= 0\nvar t[n] >= 0\nminimize sum(1 / r) + 2 * sum(t)\n"
DWD += "subject to\nresid: r == m + t\nside: norm(w) <= 1"


def clouds(rows=420, features=4):
    random = np.random.default_rng(0)
    y = random.choice([-1.0, 1.0], rows, p=[0.6, 0.4])
    return {
        "X": random.normal(size=(rows, features)) + y[:, None] * 0.8 ** np.arange(features) / 2,
        "y": y,
    }


def solved(text, data):
    """By Newton's method, since falling back on the cones would hide a failure."""
    result = svmdsl.parse(text if text.startswith("data") else HEADER + text).solve(data)
    assert (result.status, result.solver) == ("optimal", "newton"), result.reason
    return result


def ridge(w):
    return cp.sum_squares(w) / 2


def logistic(m):
    return cp.sum(cp.logistic(-m))


def dwd(w, m):
    t = cp.Variable(m.size, nonneg=True)
    return cp.sum(cp.inv_pos(m + t)) + 2 * cp.sum(t), [cp.norm(w) <= 1]


MODELS = {
    "logistic": (RIDGE + LOGISTIC, lambda w, m: (ridge(w) + logistic(m), [])),
    "no regulariser": ("minimize " + LOGISTIC, lambda w, m: (logistic(m), [])),
    "exponential": (RIDGE + "sum(exp(-m))", lambda w, m: (ridge(w) + cp.sum(cp.exp(-m)), [])),
    "huber": (
        RIDGE + "sum(huber(1 - m, 0.3))",
        lambda w, m: (ridge(w) + cp.sum(cp.huber(1 - m, 0.3)) / 2, []),
    ),
    "huberised hinge": (
        HUBERISED,
        lambda w, m: (ridge(w) + cp.sum(cp.huber(cp.pos(1 - m), 0.5)), []),
    ),
    "huber of a slack": (
        f"var t[n] >= 0\n{RIDGE}sum(huber(t, 0.5))\nsubject to m >= 1 - t",
        lambda w, m: (ridge(w) + cp.sum(cp.huber(cp.pos(1 - m), 0.5)) / 2, []),
    ),
    "cubed hinge": (
        RIDGE + "sum(max(0, 1 - m)^3)",
        lambda w, m: (ridge(w) + cp.sum(cp.pos(1 - m) ** 3), []),
    ),
    "a slack with two costs": (
        f"var t[n] >= 0\n{RIDGE}sum(t + t^3)\nsubject to m >= 1 - t",
        lambda w, m: (ridge(w) + cp.sum(cp.pos(1 - m) + cp.pos(1 - m) ** 3), []),
    ),
    "dwd": (DWD, dwd),
    "named margins": (
        "var r[n]\n" + RIDGE + "sum(log(1 + exp(-r)))\nsubject to r == m",
        lambda w, m: (ridge(w) + logistic(m), []),
    ),
    "lasso": (
        "minimize 45 * norm(w, 1) + " + LOGISTIC,
        lambda w, m: (45 * cp.norm1(w) + logistic(m), []),
    ),
    "an equation": (
        f"minimize {LOGISTIC}\nsubject to\nside: w[1] <= 0.2\nsum(w) == 1",
        lambda w, m: (logistic(m), [w[0] <= 0.2, cp.sum(w) == 1]),
    ),
    "a ball": (
        f"minimize {LOGISTIC}\nsubject to side: w @ w <= 0.5",
        lambda w, m: (logistic(m), [cp.sum_squares(w) <= 0.5]),
    ),
    "a loose ball": (
        f"minimize {LOGISTIC}\nsubject to norm(w) <= 50",
        lambda w, m: (logistic(m), []),
    ),
    "a budget": (
        f"minimize 1/2 * norm(w)^2\nsubject to side: {LOGISTIC} <= 240",
        lambda w, m: (ridge(w), [logistic(m) <= 240]),
    ),
    "with a hinge": (
        RIDGE + LOGISTIC + " + sum(max(0, 1 - m))",
        lambda w, m: (ridge(w) + logistic(m) + cp.sum(cp.pos(1 - m)), []),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_against_cvxpy(name):
    data, (text, twin) = clouds(), MODELS[name]
    result, w, b = solved(text, data), cp.Variable(4), cp.Variable()
    cost, constraints = twin(w, cp.multiply(data["y"], data["X"] @ w + b))
    value = cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL")
    assert result.bound <= result.objective == approx(value, rel=1e-6)
    assert [*result["w"], result["b"]] == approx(np.append(w.value, b.value), abs=1e-3)
    if "side" in result.duals:
        assert abs(result.duals["side"]) == approx(constraints[0].dual_value, rel=1e-3)


def test_a_slack_in_a_function_keeps_its_value_and_its_rows_dual():
    data = clouds()
    result = solved(f"var t[n] >= 0\n{RIDGE}sum((3*t)^1.5)\nsubject to g: m >= 1 - 2*t", data)
    margins = data["y"] * (data["X"] @ result["w"] + result["b"])
    assert result["t"] == approx(np.maximum(1 - margins, 0) / 2)
    assert result.duals["g"] == approx(1.5 * 3**1.5 * result["t"] ** 0.5 / 2, abs=1e-4)
    assert len(result.fit.support) == np.sum(margins < 1)


def test_an_inlined_equation_keeps_its_dual_and_its_variables():
    data = clouds()
    result = solved(DWD, data)
    margins = data["y"] * (data["X"] @ result["w"] + result["b"])
    assert result["r"] == approx(np.maximum(margins, 0.5**0.5))
    assert result["t"] == approx(result["r"] - margins, abs=1e-12)
    assert np.abs(result.duals["resid"]) == approx(result["r"] ** -2)


def test_a_norm_on_each_row():
    data = clouds() | {"S": np.random.default_rng(1).uniform(0, 0.3, (420, 4))}
    text = "data S[n, d]\nvar t[n] >= 0\n" + RIDGE + "sum(t)\n"
    result = solved(HEADER + text + "subject to m[i] >= 1 - t[i] + norm(S[i] * w) for i in n", data)
    w, b = cp.Variable(4), cp.Variable()
    spread = cp.norm(data["S"] @ cp.diag(w), axis=1)
    loss = cp.sum(cp.pos(1 + spread - cp.multiply(data["y"], data["X"] @ w + b)))
    assert result.objective == approx(cp.Problem(cp.Minimize(ridge(w) + loss)).solve(), rel=1e-6)
    assert result["w"] == approx(w.value, abs=1e-3)


def sparse_rows(features):
    X = sparse.random_array((420, features), density=8 / features, format="csr", random_state=0)
    return {"X": X, "y": clouds()["y"]}


def rare_feature():
    data = clouds(3000)
    return data | {"X": np.c_[data["X"], 30.0 * (np.arange(3000) % 1000 == 7)]}


@pytest.mark.parametrize("data", [sparse_rows(200), sparse_rows(3000), rare_feature()], ids=len)
def test_logistic_regression_predicts_as_scikit_learn_does(data):
    result = solved(RIDGE + LOGISTIC, data)
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(**data)
    assert data["X"] @ result["w"] + result["b"] == approx(
        peer.decision_function(data["X"]), abs=1e-4
    )
    assert result.fit.support is None


@pytest.mark.parametrize("text", [RIDGE + LOGISTIC, DWD], ids=["logistic", "dwd"])
def test_data_far_from_the_origin(text):
    near, far = (solved(text, clouds() | {"X": clouds()["X"] + shift}) for shift in (0, 1e6))
    assert far["w"] == approx(near["w"], abs=1e-5)


def test_softmax():
    X, y = clouds(450)["X"], np.arange(450) % 3
    X = X + np.eye(3, 4)[y]
    text = "data X[n, d]\ndata y[n] in k\nvar W[k, d]\nvar b[k]\n"
    text += "let loss(i) = log(sum(exp(W @ X[i] + b))) - W[y[i]] @ X[i] - b[y[i]]\n"
    text += "minimize 1/2 * norm(W)^2 + sum(loss(i) for i in n)"
    result = solved(text, {"X": X, "y": y})
    assert result["W"] == approx(LogisticRegression(tol=1e-10).fit(X, y).coef_, abs=1e-4)


def test_a_kernel():
    data = clouds()
    model = svmdsl.parse(HEADER + RIDGE + LOGISTIC).with_kernel("rbf")
    values, vectors = np.linalg.eigh(rbf_kernel(data["X"], gamma=0.2))
    rows = vectors * np.sqrt(values.clip(0))
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(rows, data["y"])
    result = model.solve(data, {"gamma": 0.2})
    assert (result.status, result.solver) == ("optimal", "newton")
    assert result.decision_function(data["X"]) == approx(peer.decision_function(rows), abs=1e-4)


def test_the_support_of_a_loss_that_is_level_beyond_the_margin():
    data = clouds()
    result = solved(HUBERISED, data)
    inside = data["y"] * (data["X"] @ result["w"] + result["b"]) < 1
    assert list(result.fit.support) == list(np.flatnonzero(inside) + 1)


def separated(rows, share):
    """A last feature that has the class's sign in this share of the rows, and is 0 in the rest."""
    data = clouds(rows)
    X = np.c_[data["X"], data["y"] * (np.arange(rows) < share * rows) * np.linspace(0.1, 1, rows)]
    return data | {"X": X @ np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]}


@pytest.mark.parametrize("rows", [420, 5000])
@pytest.mark.parametrize("share", [1, 0.3, 0.005, 0.0005])
@pytest.mark.parametrize(
    "loss", [LOGISTIC, "sum(exp(-m))", "sum(log(1 + exp(X @ w + b)) - (y + 1) / 2 * (X @ w + b))"]
)
def test_separable_classes_have_no_optimum(loss, share, rows):
    result = svmdsl.parse(f"{HEADER}minimize {loss}").solve(separated(rows, share))
    assert result.status == "unsolved"
    assert "there is no optimum" in result.reason


@pytest.mark.parametrize(
    "objective", [f"1e-6 * norm(w)^2 + {LOGISTIC}", f"norm(w, 1) / 100 + {LOGISTIC}"]
)
def test_but_they_have_with_a_regulariser(objective):
    assert solved("minimize " + objective, separated(420, 1)).fit.margin > 0


def test_and_so_they_have_in_a_wide_ball():
    data = clouds()
    data["X"][:, 0] = data["y"] * (0.5 + np.abs(data["X"][:, 0]))
    result = solved(f"minimize {LOGISTIC}\nsubject to norm(w) <= 20", data)
    assert np.linalg.norm(result["w"]) == approx(20)


def test_a_start_at_the_answer_needs_one_step(monkeypatch):
    model = svmdsl.parse(HEADER + RIDGE + LOGISTIC)
    start = staged(model, clouds()).next_start
    monkeypatch.setattr("svmdsl.risk.methods.rows.MOST_ROUNDS", 1)
    assert staged(model, clouds(), solver="newton").status == "unsolved"
    assert staged(model, clouds(), solver="newton", start=start).status == "optimal"


def test_the_cones_take_over_where_newton_cannot_start():
    text = "data X[n, d]\nvar w[d]\nminimize n * sum(w) - sum(log(X @ w))"
    result = svmdsl.parse(text).solve({"X": np.linspace(1, 2, 400)[:, None]})
    assert (result.solver, result["w"]) == ("clarabel", approx([1], abs=1e-5))


@pytest.mark.parametrize("shape", [(62, 2000), (300, 600)])
def test_least_squares_that_fits_every_row(shape):
    """Newton's steps shrink towards an optimum of 0 until they underflow."""
    random = np.random.default_rng(0)
    for _ in range(4):
        X, y = random.standard_normal(shape), np.sign(random.standard_normal(shape[0]))
        result = svmdsl.load("least_squares").solve({"X": X, "y": y})
        assert result.status == "optimal"
        assert result.predict(X) == approx(y, abs=1e-8)
