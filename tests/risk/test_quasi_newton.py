"""Each way of standing in for a smooth risk's Hessian, against scikit-learn and plain algebra."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import svmdsl
from svmdsl.atoms.logsumexp import ATOM as LOG_SUM_EXP
from svmdsl.risk import features
from svmdsl.risk.design import Design, Pick, Product
from svmdsl.risk.losses import SmoothGroups
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Cost, Risk

SOFTMAX = """
data X[n, d]
data y[n] in k
var W[k, d]
var b[k]
let S = [W @ X[i] + b for i in n]
minimize 1/2 * norm(W)^2 + sum(log(sum(exp(S[i]))) - S[i, y[i]] for i in n)
decision(x[d]) = W @ x + b
"""


def rows(kind):
    random = np.random.default_rng(0)
    if kind == "text":
        return sparse.random_array((1500, 4000), density=0.005, format="csr", rng=random)
    X = random.normal(size=(9000, 30) if kind == "tall" else (1100, 1100))
    return X * np.logspace(-2, 1, X.shape[1]) + 3 if kind == "unscaled" else X


@pytest.mark.parametrize(
    "kind, C",
    [("tall", 1), ("wide", 1e-5), ("wide", 1), ("unscaled", 1), ("text", 1e-3), ("text", 100)],
)
def test_logistic_regression_has_the_decisions_of_scikit_learn(kind, C):
    X, random = rows(kind), np.random.default_rng(1)
    score = X @ random.normal(size=X.shape[1])
    y = np.sign((score - score.mean()) / score.std() + random.normal(size=len(score)) + 0.3)
    result = svmdsl.load("logistic").solve({"X": X, "y": y}, {"C": C}, "newton")
    solver = "newton-cg" if kind == "text" else "newton-cholesky"
    peer = LogisticRegression(C=C, solver=solver, tol=1e-9).fit(X, y)
    expected = peer.decision_function(X)
    assert result.status == "optimal"
    found = X @ result.variables["w"] + result.variables["b"]
    assert found == approx(expected, abs=1e-3 * expected.std())


@pytest.mark.parametrize("kind", ["tall", "text"])
def test_a_softmax_has_the_probabilities_of_scikit_learn(kind):
    X, random = rows(kind), np.random.default_rng(1)
    y = np.argmax(X @ random.normal(size=(X.shape[1], 4)) + random.gumbel(size=(X.shape[0], 4)), 1)
    result = svmdsl.parse(SOFTMAX).solve({"X": X, "y": y}, solver="newton")
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(X, y)
    assert result.status == "optimal"
    found = softmax(X @ result.variables["W"].T + result.variables["b"], axis=1)
    assert found == approx(peer.predict_proba(X), abs=1e-4)
    # The loss is level along a change in all the intercepts alike, which must not run away.
    assert abs(result.variables["b"].mean()) < 0.1


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_hessian_of_a_softmax_is_the_sum_over_its_rows(store):
    random, n, d, k = np.random.default_rng(2), 40, 3, 4
    X, z, weights = random.normal(size=(n, d)), random.normal(size=(n, k)), random.random(n)
    every, ones = slice(0, n * k), np.ones(n * k)
    product = Product(features.Features.of(store(X)), 0, k, (Pick(ones, every),))
    design = Design((n * k, k * d + k), (Pick(ones, k * d + np.tile(range(k), n)),), (product,))
    loss = SmoothGroups(LOG_SUM_EXP, weights, owners=np.repeat(range(n), k))
    risk = Risk((Cost(loss, design, 0 * ones),), *np.zeros((2, k * d + k)))
    hessian, expected = Hessian(risk, [loss.curvature(z.ravel(), 0.0)]), 0
    for x, p, weight in zip(X, softmax(z, axis=1), weights, strict=True):
        A = np.hstack([np.kron(np.eye(k), x), np.eye(k)])
        expected += weight * A.T @ (np.diag(p) - np.outer(p, p)) @ A
    assert hessian.dense() == approx(expected)
    assert hessian.times(v := random.normal(size=risk.width)) == approx(expected @ v)


@pytest.mark.parametrize("outputs", [(), (3,)])
def test_products_in_blocks_are_those_of_the_whole_matrix(monkeypatch, outputs):
    monkeypatch.setattr(features, "WORTH_BLOCKS", 1)
    X, random = rows("text"), np.random.default_rng(3)
    own = features.Features.of(X)
    W, U = random.normal(size=(X.shape[1], *outputs)), random.normal(size=(*outputs, X.shape[0]))
    assert own.dot(W) == approx(X @ W)
    assert own.transposed_dot(U) == approx(U @ X)
