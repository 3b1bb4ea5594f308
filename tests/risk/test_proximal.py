"""The proximal Newton method, against CVXPY and scikit-learn."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.linear_model import ElasticNet, Lasso

import svmdsl
from svmdsl.risk.methods.proximal import model as quadratic
from svmdsl.risk.ties import has_tied_weights
from tests.solving.solvers import staged

HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 1\nvar w[d]\nvar b\n"
HEAD += "let e = 1 - y * (X @ w + b)\n"
FIVES = "sum(norm(w[j] for j in d if group[j] == g) for g in G)"


def fives(w):
    return cp.sum(cp.norm(cp.reshape(w, (-1, 5), order="C"), axis=1))


LOSSES = {
    "hinge": ("C * sum(max(0, e))", lambda e: cp.sum(cp.pos(e))),
    "squared hinge": ("C * sum(max(0, e)^2)", lambda e: cp.sum_squares(cp.pos(e))),
    "logistic": ("C * sum(log(1 + exp(e - 1)))", lambda e: cp.sum(cp.logistic(e - 1))),
    "hard margin": ("0\nsubject to e <= 0", None),
}
PENALTIES = {
    "1-norm": ("norm(w, 1)", cp.norm1),
    "elastic net": ("norm(w, 1) + w @ w", lambda w: cp.norm1(w) + cp.sum_squares(w)),
    "groups": (FIVES, fives),
    "both norms": (FIVES + " + sum(abs(2 * w))", lambda w: fives(w) + 2 * cp.norm1(w)),
}


def wide(kind, rows=40, width=300):
    """Return sparse data like text, or dense data with correlated columns of unlike sizes."""
    random = np.random.default_rng(0)
    y = np.where(np.arange(rows) % 3, -1.0, 1.0)
    if kind == "text":
        held = random.random((rows, width)) < 3 / np.arange(3, width + 3) + 0.02
        return sparse.csr_array(held * random.random((rows, width))), y
    X = np.exp(random.normal(size=(rows, width)) + random.normal(size=(rows, 1)))
    return X * 10 ** random.uniform(-1, 1, width), y


def check(loss, penalty, kind, C, signs=False):
    X, y = wide(kind)
    data, head = {"X": X, "y": y}, HEAD.replace("w[d]", "w[d] >= 0") if signs else HEAD
    if FIVES in PENALTIES[penalty][0]:
        data["group"], head = np.arange(X.shape[1]) // 5, "data group[d] in G\n" + head
    model = svmdsl.parse(f"{head}minimize {PENALTIES[penalty][0]} + {LOSSES[loss][0]}")
    result = model.solve(data, {"C": C}, "proximal")
    w, twin = cp.Variable(X.shape[1], nonneg=signs), LOSSES[loss][1]
    e = 1 - cp.multiply(y, X @ w + cp.Variable())
    cost = PENALTIES[penalty][1](w) + (C * twin(e) if twin else 0)
    right = cp.Problem(cp.Minimize(cost), [] if twin else [e <= 0]).solve("CLARABEL")
    assert result.status == "optimal"
    assert result.objective == approx(right, rel=1e-6)
    assert not result["w"][np.abs(w.value) < 1e-9].any()
    assert 0 < np.count_nonzero(result["w"]) < 0.9 * X.shape[1]


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_with_each_penalty_on_wide_data(loss, penalty):
    turn = list(LOSSES).index(loss) + list(PENALTIES).index(penalty)
    check(loss, penalty, ("text", "dense")[turn % 2], 3.0)


@pytest.mark.parametrize("loss", ["hinge", "squared hinge", "logistic"])
def test_a_penalty_that_is_very_weak(loss):
    check(loss, "1-norm", "dense", 1e4)


def test_signs_beside_a_penalty():
    check("logistic", "1-norm", "text", 10.0, signs=True)


def test_conjugate_gradients_where_a_factorisation_is_too_large(monkeypatch):
    monkeypatch.setattr(quadratic, "MOST_WORK", 0)
    check("logistic", "groups", "dense", 3.0)


def test_the_lasso_has_the_weights_and_zeros_of_scikit_learn():
    X, y = wide("text", 250, 1000)
    result = svmdsl.parse(HEAD + "minimize norm(w, 1) + sum(e^2) / 2").solve({"X": X, "y": y})
    right = Lasso(1 / 250, tol=1e-13, max_iter=10_000).fit(X.toarray(), y).coef_
    assert result.solver == "proximal"
    assert result["w"] == approx(right, abs=1e-8)
    assert np.array_equal(result["w"] != 0, right != 0)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("ratio", [1.0, 0.5])
def test_columns_that_share_a_large_mean_or_are_constant(ratio, store):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 250)) + 30
    X[:, 0] = 7
    y = np.sign(X[:, 1] - X[:, 2] + random.normal(size=400))
    penalty = f"{ratio} * norm(w, 1) + {(1 - ratio) / 2} * w @ w" if ratio < 1 else "norm(w, 1)"
    model = svmdsl.parse(f"{HEAD}minimize {penalty} + sum(e^2) / 20")
    result = model.solve({"X": store(X), "y": y}, solver="proximal")
    right = ElasticNet(10 / 400, l1_ratio=ratio, tol=1e-13).fit(X, y)
    assert result.status == "optimal"
    assert np.array_equal(result["w"] != 0, right.coef_ != 0)
    assert result["w"] == approx(right.coef_, abs=1e-5)
    assert X @ result["w"] + result["b"] == approx(right.predict(X), abs=1e-4)


@pytest.mark.parametrize("kind", ["text", "dense"])
def test_two_losses_with_a_square_on_only_some_variables(kind):
    X, y = wide(kind)
    losses = LOSSES["logistic"][0] + " + " + LOSSES["squared hinge"][0]
    model = svmdsl.parse(f"{HEAD}minimize norm(w, 1) + b^2 + {losses}")
    result = model.solve({"X": X, "y": y}, solver="proximal")
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    e = 1 - cp.multiply(y, X @ w + b)
    cost = cp.norm1(w) + b**2 + LOSSES["logistic"][1](e) + LOSSES["squared hinge"][1](e)
    right = cp.Problem(cp.Minimize(cost)).solve("CLARABEL")
    assert result.status == "optimal"
    assert result.objective == approx(right, rel=1e-6)
    assert X @ result["w"] + result["b"] == approx(X @ w.value + b.value, abs=1e-3)


@pytest.mark.parametrize("kind", ["text", "dense"])
def test_softmax_with_a_group_for_each_feature(kind):
    X, y = wide(kind, 45, 120)[0], np.arange(45) % 3
    model = svmdsl.parse(
        "data X[n, d]\ndata y[n] in K\nvar W[K, d]\nvar b[K]\n"
        "minimize sum(norm(W[k, j] for k in K) for j in d) + sum("
        "log(sum(exp(W[k] @ X[i] + b[k]) for k in K)) - W[y[i]] @ X[i] - b[y[i]] for i in n)"
    )
    result, W = model.solve({"X": X, "y": y}, solver="proximal"), cp.Variable((120, 3))
    scores = X @ W + np.ones((45, 1)) @ cp.Variable((1, 3))
    loss = cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(cp.multiply(np.eye(3)[y], scores))
    right = cp.Problem(cp.Minimize(cp.sum(cp.norm(W, axis=1)) + loss)).solve("CLARABEL")
    assert result.status == "optimal"
    assert result.objective == approx(right, rel=1e-6)


def test_auto_takes_a_hard_margin_with_a_penalty_on_wide_data():
    model = svmdsl.parse(HEAD + "minimize norm(w, 1)\nsubject to e <= 0")
    assert model.explain(dict(zip("Xy", wide("dense", 20, 1000), strict=True))).solver == "proximal"


def test_a_strong_penalty_leaves_only_the_intercept():
    X, y = wide("text")
    model = svmdsl.parse(HEAD + "minimize norm(w, 1) + " + LOSSES["logistic"][0])
    result = model.solve({"X": X, "y": y}, {"C": 1e-9}, "proximal")
    assert not result["w"].any()
    assert result["b"] == approx(np.log(np.sum(y > 0) / np.sum(y < 0)))


def test_a_penalty_on_the_intercept_too():
    X, y = wide("text")
    model = svmdsl.parse(HEAD + "minimize norm(w, 1) + abs(b) + sum(e^2) / 2")
    columns = np.column_stack([X.toarray(), np.ones(len(y))])
    right = Lasso(1 / len(y), fit_intercept=False, tol=1e-13).fit(columns, y).coef_
    assert model.solve({"X": X, "y": y}, solver="proximal")["b"] == approx(right[-1])


def test_a_hard_margin_between_equal_rows_is_infeasible():
    X, y = wide("dense")
    X[1] = X[0]
    model = svmdsl.parse(HEAD + "minimize norm(w, 1)\nsubject to e <= 0")
    assert model.solve({"X": X, "y": y}, solver="proximal").status == "infeasible"


def test_a_free_weight_that_separates_the_classes_has_no_optimum():
    X, y = wide("dense")
    X[:, 0] = y
    text = "minimize sum(abs(w[j]) for j in d if j > 1) + " + LOSSES["logistic"][0]
    result = svmdsl.parse(HEAD + text).solve({"X": X, "y": y}, solver="proximal")
    assert result.status == "unsolved"


@pytest.mark.parametrize("is_repeated", [False, True])
def test_many_rows_with_a_feature_that_a_sample_lacks(is_repeated):
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 8))
    y = np.sign(X[:, 0] - X[:, 1] + random.normal(size=5000))
    X[:, 2] = 100 * y * (np.arange(5000) == 1)
    right = Lasso(10 / 5000, tol=1e-13).fit(X, y)
    X = X[:, [0, *range(8)]] if is_repeated else X
    model = svmdsl.parse(HEAD + "minimize 10 * norm(w, 1) + sum(e^2) / 2")
    solution = staged(model, {"X": X, "y": y}, solver="proximal")
    risk, x = solution.in_risk_form.instance.risk, solution.optimum.x
    errors = y - right.predict(X[:, -8:])
    assert solution.objective == approx(10 * np.abs(right.coef_).sum() + errors @ errors / 2)
    assert has_tied_weights(risk, x) == (is_repeated and np.all(x[risk.weights][:2] != 0))
