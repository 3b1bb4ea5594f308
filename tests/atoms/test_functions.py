"""Each function of unknowns, in each spelling, against CVXPY or a closed form."""

import csv

import cvxpy as cp
import numpy as np
import pytest
from scipy import special

import svmdsl
from svmdsl.language import parse, unparse

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy", "ignore:Solution may be")

HEAD = """
data X[n, d]
data y[n] in {-1, 1}
data c[n]
param delta = 0.4 > 0
param q = 1.5
var w[d]
var b
var p[d] >= 0
let f = X @ w + b
let m = y * f
let z = exp(-m)
let soft(t) = exp(t) + 1
let ridge = norm(w)^2 / 2 + norm(p - 1)^2 + b^2
"""
RANDOM = np.random.default_rng(1)
X, C = RANDOM.normal(size=(12, 3)), np.append(0, RANDOM.uniform(0.5, 2, 11))
Y = np.where(X[:, 0] + RANDOM.normal(size=12) > 0, 1, -1)
DATA = {"X": X, "y": Y, "c": C}
w, b, p = cp.Variable(3), cp.Variable(), cp.Variable(3, nonneg=True)
f = X @ w + b
m = cp.multiply(Y, f)
RIDGE = cp.sum_squares(w) / 2 + cp.sum_squares(p - 1) + b**2
LOGISTIC = cp.sum(cp.logistic(-m))
HUBER = cp.sum(cp.huber(f - Y, 0.4)) / 2

TERMS = {
    "sum(log(1 + exp(-m)))": LOGISTIC,
    "sum(log(z[i] + 1) for i in n)": LOGISTIC,
    "sum(log(soft(-m[i])) for i in n)": LOGISTIC,
    "-sum(log(1 / (1 + z)))": LOGISTIC,
    "-sum(log(exp(m) / (1 + exp(m))))": LOGISTIC,
    "c @ z": C @ cp.exp(-m),
    "log(sum(z))": cp.log_sum_exp(-m),
    "log(mean(exp(-m[i]) for i in n))": cp.log_sum_exp(-m) - np.log(12),
    "log(c @ z)": cp.log_sum_exp(np.log(C[1:]) - m[1:]),
    "log(2 + sum(z[i] for i in n if i > 4))": cp.log_sum_exp(cp.hstack([np.log(2), -m[4:]])),
    "sum(log(exp(f) + 3 * exp(-f)))": cp.sum(cp.log_sum_exp(cp.vstack([f, np.log(3) - f]), 0)),
    "-log(3 - exp(b)) - log(w[1] + exp(delta))": -cp.log(3 - cp.exp(b)) - cp.log(w[0] + np.e**0.4),
    "sum(2 * p * log(p))": -2 * cp.sum(cp.entr(p)),
    "log(p) @ p": -cp.sum(cp.entr(p)),
    "sum(p * (log(p / delta) - 1))": cp.sum(cp.rel_entr(p, 0.4) - p),
    "sum(p * log(p / (w + 2)))": cp.sum(cp.rel_entr(p, w + 2)),
    "-sum(sqrt(w + 1)) - sum(p^0.3)": -cp.sum(cp.sqrt(w + 1)) - cp.sum(p**0.3),
    "-sqrt(2 - norm(w - 1)^2)": -cp.sqrt(2 - cp.sum_squares(w - 1)),
    "sum(abs(f - y)^q) + sum(p^3) + (b - 2)^4": cp.sum(cp.abs(f - Y) ** 1.5)
    + cp.sum(p**3)
    + (b - 2) ** 4,
    "sum((w - 1)^2.5) + sum(p^-2)": cp.sum((w - 1) ** 2.5) + cp.sum(p**-2),
    "norm(f - y, q) + norm(w, 3)^3": cp.pnorm(f - Y, 1.5) + cp.sum(cp.abs(w) ** 3),
    "exp((b - 1)^2) + norm((w - 1)^2)": cp.exp((b - 1) ** 2) + cp.pnorm(w - 1, 4) ** 2,
    "sum((w - 1)^2 / p)": sum(cp.quad_over_lin(w[j] - 1, p[j]) for j in range(3)),
    "1 / (2 * p[1]) * norm(f - y)^2": cp.quad_over_lin(f - Y, p[0]) / 2,
    "(sum((f - y)^2) + 1) / min(p)": cp.quad_over_lin(cp.hstack([f - Y, 1]), cp.min(p)),
    "1 / min(p)": cp.inv_pos(cp.min(p)),
    "sum(huber(f - y, delta))": HUBER,
    "sum(huber(f - y, c + 1))": sum(cp.huber(f[i] - Y[i], C[i] + 1) for i in range(12)) / 2,
    "sum((f - y)^2 / 2 if abs(f - y) <= delta else delta * (abs(y - f) - delta / 2))": HUBER,
    "sum(0 if m > 1 else (1 - m)^2)": cp.sum_squares(cp.pos(1 - m)),
    "sum(c[i] * f[i] if f[i] > 0 else -f[i] for i in n) - 2 * sum(m)": C @ cp.pos(f)
    + cp.sum(cp.neg(f) - 2 * m),
    "-sum(1/2 if m >= 1 else (m - m^2 / 2 if m > 0 else m))": cp.sum(cp.huber(cp.pos(1 - m))) / 2
    - 6,
    "norm([w, p, w - 1], nuc)": cp.normNuc(cp.vstack([w, p, w - 1])),
}


@pytest.mark.parametrize("term", TERMS)
def test_the_optimum_and_the_value_are_cvxpys(term):
    result = svmdsl.parse(f"{HEAD}let term = {term}\nminimize ridge + term").solve(DATA)
    best = cp.Problem(cp.Minimize(RIDGE + TERMS[term])).solve("CLARABEL")
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-6))
    assert result["w"] == pytest.approx(w.value, abs=1e-3)
    assert result["term"] + result["ridge"] == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize(
    "term",
    [
        "sum(log(1 + exp(-m)))",
        "sum(z)",
        "log(sum(z))",
        "sum(log(exp(f) + 3 * exp(-f)))",
        "sum(huber(f - y, delta))",
        "sum(huber(f - y, 0.4))",
        "sum(p * log(p)) - sum(log(w + 1))",
    ],
)
def test_the_dual_has_the_same_optimum(term):
    model = svmdsl.parse(f"{HEAD}minimize ridge + {term}")
    dual = svmdsl.parse(unparse(model.dual().program)).solve(DATA)
    assert (dual.status, dual.objective) == ("optimal", pytest.approx(model.solve(DATA).objective))


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        ("log(1 + exp(w @ x))", lambda e: np.logaddexp(0, e.sum(axis=1))),
        ("log(sum(exp(w * x)))", lambda e: special.logsumexp(e, axis=1)),
        (
            "log(sum(exp(x[j]) for j in d) + 2 * exp(x[1]))",
            lambda e: special.logsumexp(e, 1, [3, 1]),
        ),
        ("1 / (1 + exp(-w @ x))", lambda e: special.expit(e.sum(axis=1))),
        ("exp(x[1]) / sum(exp(x))", lambda e: special.softmax(e, axis=1)[:, 0]),
        ("log(3 - 2 * exp(-abs(x[1])))", lambda e: np.log(3 - 2 * np.exp(-abs(e[:, 0])))),
        ("log(3 + y[1] * exp(-abs(x[1])))", lambda e: np.log(3 - np.exp(-abs(e[:, 0])))),
        ("abs(x[1]) * log(abs(x[1]))", lambda e: special.xlogy(abs(e[:, 0]), abs(e[:, 0]))),
        ("norm(x, 400) - log(total)", lambda e: abs(e).max(axis=1) - np.log(2 * np.e)),
    ],
)
def test_decisions_do_not_overflow(decision, expected):
    text = "data X[n, d]\ndata y[n]\nvar w[d]\nminimize norm(w - 1)^2\n"
    text += f"let total = sum(exp(X @ w))\ndecision(x[d]) = {decision}"
    points = np.array([[2000.0, 1000], [-3000, -2000], [0, 1], [-50, 0]])
    result = svmdsl.parse(text).solve({"X": np.eye(2), "y": np.array([-1, 0.5])})
    assert result.predict(points) == pytest.approx(expected(points), rel=1e-9, abs=0)


def test_a_choice_is_solved_far_from_the_origin():
    text = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nlet m = y * (X @ w + b)\n"
    text += "minimize w @ w + sum(0 if m > 1 else ((1 - m)^2 if m > 0 else 1 - 2 * m))"
    result = svmdsl.parse(text).solve({"X": X + [1e8, 0, 0], "y": Y})
    cost = cp.sum_squares(w) + cp.sum(cp.huber(cp.pos(1 - m)))
    best = cp.Problem(cp.Minimize(cost)).solve("CLARABEL")
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-6))


def test_a_choice_takes_a_kernel():
    text = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\n"
    text += "let loss(t) = 0 if t > 1 else ((2 - 2 * t)^2 / 8 if t > 0 else 1/2 - t)\n"
    text += "minimize norm(w)^2 / 2 + sum(loss(y[i] * (w @ X[i] + b)) for i in n)"
    result = svmdsl.parse(text).with_kernel("rbf").solve({"X": X, "y": Y}, {"gamma": 0.5})
    root, v = np.linalg.cholesky(np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 2)), cp.Variable(12)
    losses = cp.huber(cp.pos(1 - cp.multiply(Y, root @ v + b)))
    best = cp.Problem(cp.Minimize(cp.sum_squares(v) + cp.sum(losses))).solve("CLARABEL") / 2
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-6))


def test_the_nearest_semidefinite_matrix_keeps_the_positive_eigenvalues():
    A = RANDOM.normal(size=(4, 4))
    text = "data A[d, d]\nvar M[d, d] psd\nlet psd = norm(M, nuc)\nminimize norm(M - A)^2"
    values, vectors = np.linalg.eigh((A + A.T) / 2)
    result = svmdsl.parse(text).solve({"A": A})
    assert result.status == "optimal"
    assert result["M"] == pytest.approx(vectors * values.clip(0) @ vectors.T, abs=1e-5)
    assert result["psd"] == pytest.approx(values.clip(0).sum(), abs=1e-5)


def test_the_nuclear_norm_shrinks_singular_values():
    A = RANDOM.normal(size=(2, 4, 3))
    text = "data A[k, r, s]\nvar W[k, r, s]\n"
    text += "minimize norm(W - A)^2 / 2 + sum(norm(W[l], nuc) for l in k)"
    left, values, right = np.linalg.svd(A, full_matrices=False)
    expected = left * (values - 1).clip(0)[:, None] @ right
    assert svmdsl.parse(text).solve({"A": A})["W"] == pytest.approx(expected, abs=1e-4)


def test_they_are_printed_and_typeset():
    text = "data A[d, d]\nvar M[d, d] psd\nminimize norm(M, nuc) + sum(huber(M, 2)) + norm(M[1], 3)"
    assert parse(unparse(parse(text))).statements == parse(text).statements
    latex = svmdsl.parse(text).latex()
    for part in (r"\rVert_{*}", r"\operatorname{huber}_{2}", r"\rVert_{3}", r"\mathbb{S}_+^{d}"):
        assert part in latex


@pytest.mark.parametrize(
    "name", ["logistic", "exponential", "huber", "pnorm", "svdd", "lmnn", "s3vm_hat", "mi_svm"]
)
def test_published_formulations_reach_their_optimum(public, name):
    folder = public.parent / "formulations"
    with open(folder / "index.csv", encoding="utf-8") as file:
        row = next(each for each in csv.DictReader(file) if each["model"] == name)
    arrays = {k: folder / "data" / v for k, v in (e.split("=") for e in row["arrays"].split())}
    result = svmdsl.load(folder / f"{name}.svm").solve(folder / "data" / row["data"], arrays=arrays)
    assert (result.status, result.objective) == ("optimal", pytest.approx(float(row["optimum"])))
