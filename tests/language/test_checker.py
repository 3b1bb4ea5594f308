"""What the checker accepts, and what it works out."""

import pytest

from svmdsl.language import parse
from svmdsl.language import tree as t

HEAD = "data X[n, d]\ndata y[n] in k\nparam C = 1\nvar w[d]\nvar W[k, d]\nvar b\nvar t[n]\n"


@pytest.mark.parametrize(
    "expression, axes",
    [
        ("X @ w + b", ("n",)),
        ("X @ W.T", ("n", "k")),
        ("X[1]", ("d",)),
        ("X[:, 1]", ("n",)),
        ("sum(t) / n", ()),
        ("sum(t[i] * X[i] for i in n)", ("d",)),
        ("max(W[c] for c in k if c > 1)", ("d",)),
        ("[W[y[i]] for i in n]", ("n", "d")),
        ("[X[i] @ X[j] for i in n, j in n]", ("n", "n")),
        ("[w, w, w]", (3, "d")),
        ("[1, 2] + w", ("d",)),
        ("[w[j] - w[j - 1] for j in 2..d]", ("2..d",)),
        ("[w[j] for j in 2..d] - [w[j] for j in 1..d - 1]", ("2..d",)),
        ("[j for j in 1..d]", ("d",)),
        ("[j for j in 2..4]", (3,)),
        ("max(X)", ()),
        ("max(0, t, 1)", ("n",)),
        ("norm(X, 1)", ()),
        ("exp(X)", ("n", "d")),
        ("1 if t > 0 else 0", ("n",)),
        ("sum(w[i + 0] for i in n)", ()),
        ("sum(t[j] for i in n, j in i + 1..n)", ()),
    ],
)
def test_axes(expression, axes):
    program = parse(f"{HEAD}let r = {expression}")
    assert program.shapes["r"] == program.statements[-1].value.axes == axes


def test_a_dual_has_the_axes_of_its_loops_and_then_of_its_sides():
    program = parse(HEAD + "s.t. c: W[j] >= 0 for j in k if j > 1\nlet r = dual(c)")
    assert program.shapes["r"] == program.constraints["c"].axes == ("k", "d")
    assert isinstance(program.statements[-1].value, t.Dual)


def test_a_users_function_hides_a_builtin_but_not_the_bars():
    program = parse(HEAD + "let a = norm(w)\nlet norm(p[d]) = sum(p)\nlet r = norm(w) + ‖w‖")
    before, after = (each.value for each in program.all(t.Let))
    assert [type(each) for each in (before, after.left, after.right)] == [t.Call, t.Apply, t.Call]


@pytest.mark.parametrize(
    "lines",
    [
        "let r = exp(b)^b / b if b > 0 else w[b]",
        "let f(p) = exp(p)\nminimize f(C) * b\nlet r = f(b)",
        "let f(b) = log(b)\nminimize f(2) * b",
        "minimize sum(exp(b) * t[b] for b in n)",
        "decision(x[d]) = tanh(W @ x)^3",
        "minimize sqrt(w @ w) + sqrt(sum(w^2))^2 + (w @ w)^(1/2)",
        "var u >= 0\nminimize 1 / u + C^3 * b + max(0, b)^2",
        "minimize sum(w^C)",
        "let first = y == 1\ns.t. t[i] >= 0 for i in n if first[i] and not i == 2",
        "s.t. c: b >= 0\nlet r = dual(c)\nlet s = r^3\ndecision(x[d]) = s * W @ x",
        "s.t. C: b <= C",
        "data r = 2\ndata q[d] = 1 > 0\nparam g = 1/d in (0, r)\nminimize b",
        "var u > 0\ns.t. 0 < b < 1\n t > w[1]",
        "var M > C\nmaximize M\ns.t. 0 < M <= 5\n M > X[i, 1] for i in n",
        "var M < 0\nminimize M\ns.t. 1 > M",
        "var u in (-inf, inf)\nminimize u",
        "var u in {0.1, 0.2, 0.3}\nvar v[3] integer in [0, [1, 2, 3]]",
    ],
)
def test_accepted(lines):
    assert len(parse(HEAD + lines).statements) > HEAD.count("\n")


@pytest.mark.parametrize(
    "labels, score, target, task",
    [
        ("data y[n] in {-1, 1}", "w @ x", "y", "binary"),
        ("data v[n]\ndata s[n] in {1, -1}", "w @ x", "s", "binary"),
        ("data s[n] in k", "[w @ x for c in k]", "s", "multiclass"),
        ("data s[n] in {-1, 1}\ndata y[n]", "w @ x", "y", "regression"),
        ("data v[n]", "w @ x", None, "outlier"),
        ("data y[n] in {-1, 1}", None, "y", None),
    ],
)
def test_target_and_task(labels, score, target, task):
    decision = f"decision(x[d]) = {score}" if score else ""
    program = parse(f"data X[n, d]\n{labels}\nvar w[d]\n{decision}")
    assert (program.target, program.task) == (target, task)
