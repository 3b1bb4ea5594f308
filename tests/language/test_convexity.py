"""A model that is not convex is refused at the expression, and with no data if none could help."""

import numpy as np
import pytest

import svmdsl
from svmdsl.language import parse
from svmdsl.language.convexity import check_convexity

HEAD = """
data X[n, d]
data c[n]
param C = 1 > 0
param k = 2
var w[d]
var b
var p[d] >= 0
let e = X @ w + b
let soft(t) = log(1 + exp(t))
let scad(t) = abs(t) if abs(t) <= 1 else ((2 * k * abs(t) - t^2 - 1) / (2 * k - 2) if abs(t) <= k else (k + 1) / 2)
"""  # noqa: E501
DATA = {"X": np.array([[1.0, 2], [3, -1], [0, 1]]), "c": np.array([1.0, -1, 2])}


@pytest.mark.parametrize(
    ("text", "place", "rule"),
    [
        ("minimize b - C * sum(exp(e))", "exp(e)", "exp(e) is convex"),
        ("minimize b - k * sum(exp(e))", "exp(e)", "minimised or bounded above"),
        ("minimize sum(log(p))", "log(p)", "log(e) is concave"),
        ("minimize sum(p^0.5) + b", "p^0.5", "sqrt(e) is concave"),
        ("minimize sum(log(1 + e^2))", "log(1 + e^2)", "concave"),
        ("minimize sum(exp(-e^2))", "exp(-e^2)", "quadratic"),
        ("minimize sum(soft(e[i]) - soft(e[i] - 1) for i in n)", "log(1 + exp(t))", "convex"),
        ("minimize sum(1 / (1 + exp(e)))", "1 / (1 + exp(e))", "convex"),
        ("minimize sum(max(0, 1 - exp(e)))", "exp(e)", "convex"),
        ("minimize sum(abs(log(p)))", "log(p)", "concave"),
        ("minimize p[1] * exp(b)", "exp(b)", "convex"),
        ("minimize p[1] * log(p[2])", "log(p[2])", "concave"),
        ("minimize sum(tanh(e))", "tanh(e)", "only the whole objective"),
        ("minimize b\ns.t. norm(w, 3) >= 1", "norm(w, 3)", "bounded above"),
        ("minimize b\ns.t. exp(b) == 2", "exp(b)", "bounded above"),
        ("minimize sum(w^3)", "w^3", "declare a lower bound"),
        ("minimize b + norm(w)^2 / b", "norm(w)^2 / b", "declare a lower bound"),
        ("minimize -1 / (-p[1] - 1) + b", "-1 / (-p[1] - 1)", "cannot be negative"),
        ("minimize 1 / b", "1 / b", "declare a lower bound"),
        ("maximize b + norm(w)^2 / p[1]", "norm(w)^2 / p[1]", "e^2 / u is convex"),
        ("minimize b / p[1]", "b / p[1]", "multiply through"),
        ("maximize min(e - 1) / norm(w)", "min(e - 1) / norm(w)", "multiply through"),
        ("minimize (w @ w + 1) / sum(e^2)", "(w @ w + 1) / sum(e^2)", "two quadratics"),
        ("minimize sum(1 if e > 0 else 0)", "1 if e > 0 else 0", "jumps by 1"),
        ("minimize sum(scad(w[j]) for j in d)", "abs(t) if", "falls in another"),
        ("minimize sum(e^3 if e > 0 else 0)", "e^3", "degree at most 2"),
        ("maximize sum(e^2 if e > 0 else 0)", "e^2 if", "is convex"),
    ],
)
def test_check_and_solve_refuse_alike(text, place, rule):
    with pytest.raises(svmdsl.SvmError) as checked:
        check_convexity(parse(HEAD + text).statements, at_defaults=True)
    with pytest.raises(svmdsl.SvmError) as solved:
        svmdsl.parse(HEAD + text).compile(DATA)
    for error in (checked.value, solved.value):
        assert error.span.text.startswith(place) and rule in str(error)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("minimize c @ exp(e)", "exp(e)"),
        ("minimize b + log(3 + c @ exp(e))", "log(3 + c @ exp(e))"),
        ("minimize sum(1 / (c + p[1]))", "1 / (c + p[1])"),
        ("minimize sum(c * e if e > 0 else 0)", "c * e if e > 0 else 0"),
        ("minimize b if w[1] > 0 else 0", "b"),
        ("minimize sum(huber(e, c))", "huber(e, c)"),
    ],
)
def test_what_depends_on_the_data_waits_for_it(text, place):
    model = svmdsl.parse(HEAD + text)
    check_convexity(model.program.statements, at_defaults=True)
    with pytest.raises(svmdsl.SvmError) as caught:
        model.compile(DATA)
    assert caught.value.span.text == place


def test_a_default_does_not_bar_other_values_nor_a_term_that_cancels():
    model = svmdsl.parse(HEAD + "minimize 2 * exp(b) - exp(b) - k * exp(-b)")
    assert model.solve(DATA, {"k": -4}).objective == pytest.approx(4)
