"""Slices, joined and diagonal arrays, filtered variables and joins, against NumPy and CVXPY."""

import itertools
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import svmdsl
from svmdsl.compiler import bind
from svmdsl.compiler.solved import value_of
from svmdsl.errors import SvmError
from svmdsl.report import records
from svmdsl.report.result import describe

RANDOM = np.random.default_rng(3)
N, D = 14, 4
X = RANDOM.normal(size=(N, D))
Y = np.where(X[:, 0] + RANDOM.normal(size=N) > 0, 1.0, -1.0)
Q = RANDOM.integers(0, 4, N).astype(float)
S = RANDOM.integers(0, 2, (N, D)).astype(float)
DATA = {"X": X, "y": Y, "q": Q, "S": S}
HEAD = "data X[n, d]\ndata y[n]\ndata q[n]\ndata S[n, d]\n"
PAIRS = list(itertools.product(range(N), repeat=2))
ORDERED = [(i, j) for i, j in PAIRS if Q[i] == Q[j] and Y[i] > Y[j]]
SAME = "i in n, j in n if q[i] == q[j] and y[i] > y[j]"


def known(text, lets="", data=DATA):
    program = svmdsl.parse(f"{HEAD}{lets}\nvar b\nlet e = {text}").program
    return value_of(bind(program, data, {}).evaluator(), "e")


def solved(text):
    result = svmdsl.parse(HEAD + text).solve(DATA)
    assert result.status == "optimal"
    return result


def total(test):
    return sum((i + 1) * X[j, 0] for i, j in PAIRS if test(i, j))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sign(X * S)", np.sign(X * S)),
        ("diag(y * q)", np.diag(Y * Q)),
        ("diag(X.T @ S)", np.diag(X.T @ S)),
        ("trace(X.T @ diag(q) @ X)", np.trace(X.T @ np.diag(Q) @ X)),
        ("[concat(1, S[i], i, X[2]) for i in n]", np.c_[Y**2, S, 1 + np.arange(N), X[[1] * N]]),
        ("X[2..4, d - 1..d]", X[1:4, -2:]),
        ("S[:, 2..3]", S[:, 1:3]),
        ("[S[i, 2..d][1..2] for i in n]", S[:, 1:3]),
        ("[X[3, s..s + 1] for s in 1..d - 1]", [X[2, s : s + 2] for s in range(D - 1)]),
        ("sum(X[i, i..i + 1] for i in n if i < 0)", [0, 0]),
        ("norm(X[i, 1] for i in n if y[i] > 0)", np.linalg.norm(X[Y > 0, 0])),
        ("norm(X[i] for i in n)", np.linalg.norm(X, axis=0)),
        (
            "sum(1 if S[i, 1..2] == S[1, 3..4] else 0 for i in n)",
            (S[:, :2] == S[0, 2:]).all(1).sum(),
        ),
        ("1 if S[1] == S[2] else 0", S[0] == S[1]),
        ("⟨X, S⟩ + ⟨y, q⟩", (X * S).sum() + Y @ Q),
        ("1 / yᵀq + y^T X X[1] + ∑(q)", 1 / (Y @ Q) + Y @ X @ X[0] + Q.sum()),
    ],
)
def test_known_arrays(text, expected, form):
    found = known(text, data={**DATA, "X": form(X), "S": form(S)})
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("q[i] == q[j]", lambda i, j: Q[i] == Q[j]),
        ("y[i] > y[j] and q[j] == q[i] + 1", lambda i, j: Y[i] > Y[j] and Q[j] == Q[i] + 1),
        ("q[i] == q[j] and y[j] == -y[i]", lambda i, j: Q[i] == Q[j] and Y[j] == -Y[i]),
        ("q[i] == q[j] + 9", lambda i, j: False),
        ("y[i] == 1 and y[j] == -1", lambda i, j: Y[i] > Y[j]),
        ("i > 1 and q[i - 1] == q[j]", lambda i, j: i > 0 and Q[i - 1] == Q[j]),
        ("q[i] > 0 and 2 / q[i] == q[j]", lambda i, j: Q[i] * Q[j] == 2),
        ("q[i] == q[j] or i < j", lambda i, j: Q[i] == Q[j] or i < j),
        ("S[i] == S[j]", lambda i, j: (S[i] == S[j]).all()),
        ("S[i] != S[j] and d > 1", lambda i, j: (S[i] != S[j]).any()),
        ("not S[i, 1..2] == S[j, 2..3]", lambda i, j: (S[i, :2] != S[j, 1:3]).any()),
        ("paired(j, i)", lambda i, j: Q[i] == Q[j] and j < i),
    ],
)
def test_filters(test, expected):
    lets = "let paired(a, c) = q[a] == q[c] and a < c"
    for text in (
        f"sum(i * X[j, 1] for i in n, j in n if {test})",
        f"sum(i * sum(X[j, 1] for j in n if {test}) for i in n)",
    ):
        assert known(text, lets) == pytest.approx(total(expected), abs=1e-10)


def test_a_chain_of_joins():
    found = known("sum(i * j * m for i in n, j in n, m in j..n if q[i] == q[j] and y[j] == y[m])")
    triples = ((i, j, m) for i, j in PAIRS for m in range(j, N) if Q[i] == Q[j] and Y[j] == Y[m])
    assert found == sum((i + 1) * (j + 1) * (m + 1) for i, j, m in triples)


def test_a_computed_length_holds_the_intercept():
    result = solved(
        "var u[d + 1]\nminimize norm(u[1..d])^2 + sum(max(0, 1 - y[i] * uᵀconcat(X[i], 1)) "
        "for i = 1, ..., n)\ndecision(x[d]) = ⟨u, concat(x, 1)⟩"
    )
    w, b = cp.Variable(D), cp.Variable()
    hinge = cp.sum(cp.pos(1 - cp.multiply(Y, X @ w + b)))
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) + hinge)).solve("CLARABEL")
    assert result.objective == pytest.approx(best, rel=1e-6)
    np.testing.assert_allclose(result.decision_function(X), X @ w.value + b.value, atol=1e-4)


def test_unknowns_are_rearranged():
    result = solved(
        "var W[d, d]\nvar v[d]\nvar b\n"
        "minimize norm(W - diag(v) - X.T @ S)^2 + norm(concat(diag(W), b, 2) - 1)^2 "
        "+ norm(v)^2 + 3 * trace(W) + b"
    )
    W, v, b = cp.Variable((D, D)), cp.Variable(D), cp.Variable()
    cost = cp.sum_squares(W - cp.diag(v) - X.T @ S) + cp.sum_squares(cp.diag(W) - 1)
    cost += (b - 1) ** 2 + 1 + cp.sum_squares(v) + 3 * cp.trace(W) + b
    assert result.objective == pytest.approx(cp.Problem(cp.Minimize(cost)).solve(), rel=1e-6)


def test_a_norm_for_each_group():
    result = solved(
        "var v[n]\nminimize norm(v - X[:, 1])^2 + sum(norm(v[i] for i in n if q[i] == g) "
        "for g in 0..5)"
    )
    shrunk = np.zeros(N)
    for group in (g == Q for g in set(Q)):
        shrunk[group] = X[group, 0] * max(0, 1 - 0.5 / np.linalg.norm(X[group, 0]))
    np.testing.assert_allclose(result["v"], shrunk, atol=1e-4)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("sum(t)", cp.sum),
        (f"sum(t[i, j] for {SAME})", cp.sum),
        ("sum(t[i, j] for i in n, j in n)", cp.sum),
        ("sum(t @ (q + 1))", lambda t: t @ np.array([Q[j] + 1 for _, j in ORDERED])),
        ("sum(t^2)", cp.sum_squares),
        ("norm(t)", cp.norm),
        ("norm(t.T, 1)", cp.sum),
        ("max(t)", cp.max),
    ],
)
def test_a_filtered_variable(loss, peer):
    result = solved(
        f"var w[d]\nvar t[{SAME}] >= 0\nminimize norm(w)^2 + {loss}\n"
        f"subject to pair: w @ (X[i] - X[j]) >= 1 - t[i, j] for {SAME}"
    )
    w, t, (first, second) = cp.Variable(D), cp.Variable(len(ORDERED)), np.array(ORDERED).T
    rows = [(X[first] - X[second]) @ w >= 1 - t, t >= 0]
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) + peer(t)), rows).solve("CLARABEL")
    assert result.objective == pytest.approx(best, rel=1e-6)
    assert result["t"].shape == (N, N) and set(zip(*result["t"].nonzero(), strict=True)) <= {
        *ORDERED
    }


@pytest.mark.parametrize(
    ("entries", "bound", "expected"),
    [
        ("i in n if y[i] > 0", "q + 1", (Y > 0) * (Q + 1)),
        ("i in n if y[i] > 5", "1", np.zeros(N)),
        ("i in 1..n - 1 if i > 2", "2", 2.0 * (np.arange(1, N) > 2)),
        ("i in n, j in d, m in 1..2 if S[i, j] == m", "3", np.dstack([3 * S, 0 * S])),
    ],
)
def test_entries_that_are_filtered_out_are_zero(entries, bound, expected):
    result = solved(f"var b\nvar t[{entries}] <= {bound}\nmaximize sum(t) + sum(t[3]) - b^2")
    np.testing.assert_allclose(result["t"], expected, atol=1e-7)
    assert result.objective == pytest.approx(expected.sum() + expected[2].sum())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("var u[d - 5]", "a length must be 0 or more, and this is -1"),
        ("var u[d / 3]", "a length must be a whole number"),
        ("var u[d]\nminimize sum(u[2..d + 1])", "index 5 is out of range"),
        ("var u[d + 1]\nminimize sum(u * q)", "lengths 5 and 14 do not match"),
    ],
)
def test_lengths_that_the_data_refuses(text, message):
    with pytest.raises(SvmError, match=message):
        solved(text)


def test_pairs_are_never_spread_over_all_rows(tmp_path):
    """With 6,000 rows, one array over all pairs would take 288 MB."""
    size, random = 6000, np.random.default_rng(0)
    points, queries = random.normal(size=(size, 2)), np.arange(size) // 2
    data = {"X": points, "y": np.arange(size) % 2, "q": queries, "S": points}
    model = svmdsl.parse(
        f"{HEAD}var w[d]\nvar t[{SAME}] >= 0\nminimize norm(w)^2 + sum(t)\n"
        f"subject to pair: w @ (X[i] - X[j]) >= 1 - t[i, j] for {SAME}\n"
        "let twice = 2 * t\nlet spent = sum(dual(pair))\n"
        "let wins = sum(1 for i in n, j in i + 1..n if q[i] == q[j] and w @ X[j] > w @ X[i])\n"
        "decision(x[d]) = w @ x"
    )
    model.solve({name: array[:40] for name, array in data.items()})  # All that it imports.
    tracemalloc.start()
    result = model.solve(data)
    record, text = records.of_result(result), describe(result)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    gaps, w = points[1::2] - points[::2], cp.Variable(2)
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.sum(cp.pos(1 - gaps @ w)))).solve()
    assert result.objective == pytest.approx(best, rel=1e-6)
    slacks = np.maximum(0, 1 - gaps @ result["w"])
    np.testing.assert_allclose(result["twice"].diagonal(-1)[::2], 2 * slacks, atol=1e-6)
    assert result["wins"] == np.count_nonzero(gaps @ result["w"] > 0)
    assert result["spent"] == pytest.approx(result.duals["pair"].sum())
    assert record["variables"]["t"]["indices"][:2] == [[2, 1], [4, 3]]
    assert "6000 x 6000 entries" in text
    assert {1, 2} <= {*result.fit.support} or not slacks[0]
