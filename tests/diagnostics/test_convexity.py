"""What makes a model not convex is named at the expression, with no data if none could help."""

from math import exp, log

import numpy as np
import pytest

import svmdsl
from svmdsl.diagnostics import analyse
from svmdsl.errors import Source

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


def errors(text):
    found = analyse(Source("<model>", text)).diagnostics
    return [each for each in found if each.severity in ("error", "note")]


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
        ("let f(q) = tanh(2 * q)\nminimize f(C) * b + f(b)", "tanh(2 * q)", "neither convex nor"),
        ("minimize b + b^3", "b^3", "cannot be negative"),
        ("s.t. b / norm(w) >= w[1]", "b / norm(w)", "multiply through"),
        ("minimize sum(w^3)", "w^3", "declare a lower bound"),
        ("minimize b + norm(w)^2 / b", "norm(w)^2 / b", "declare a lower bound"),
        ("minimize -1 / (-p[1] - 1) + b", "-1 / (-p[1] - 1)", "cannot be negative"),
        ("minimize 1 / b", "1 / b", "declare a lower bound"),
        ("maximize b + norm(w)^2 / p[1]", "norm(w)^2 / p[1]", "e^2 / u is convex"),
        ("minimize b / p[1]", "b / p[1]", "multiply through"),
        ("maximize min(e - 1) / norm(w)", "min(e - 1) / norm(w)", "multiply through"),
        ("minimize (w @ w + 1) / sum(e^2)", "(w @ w + 1) / sum(e^2)", "a quadratic such as"),
        ("minimize sum(1 if e > 0 else 0)", "1 if e > 0 else 0", "jumps by 1"),
        ("minimize sum(e^3 if e > 0 else 0)", "e^3", "degree at most 2"),
        ("maximize sum(0 if e < 0 else (e^2 if e < 1 else 2 * e - 1))", "0 if", "is convex"),
        ("minimize sum(1 - exp(-max(0, e))) / (1 - exp(-C))", "exp(-max", "is convex"),
        ("minimize b + (k - 3) * exp(b)", "exp(b)", "makes the model non-convex"),
        ("minimize sum(exp(e)) - exp(b)", "exp(b)", "cannot be shown to be convex"),
        ("maximize sum(exp(e[i]) for i in 2..n)", "exp(e[i])", "makes the model non-convex"),
        ("minimize sum(log(concat(p[1..2], 1)))", "log(concat", "concave"),
        ("minimize sum(0 if e == 0 else 1)", "e == 0", "equality"),
    ],
)
def test_check_and_the_compiler_name_the_same_place(text, place, rule):
    (checked,) = errors(HEAD + text)
    with pytest.raises(svmdsl.SvmError) as compiled:
        svmdsl.parse(HEAD + text).compile(DATA)
    assert checked.span.text.startswith(place) and compiled.value.span.text.startswith(place)
    assert rule in str(compiled.value)
    assert ("convex steps" if checked.severity == "note" else rule) in str(checked)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("minimize c @ exp(e)", "exp(e)"),
        ("minimize b + log(3 + c @ exp(e))", "log(3 + c @ exp(e))"),
        ("minimize sum(1 / (c + p[1]))", "1 / (c + p[1])"),
        ("minimize b if w[1] > 0 else 0", "b"),
        ("minimize sum(huber(e, c))", "huber(e, c)"),
    ],
)
def test_what_depends_on_the_data_waits_for_it(text, place):
    model = svmdsl.parse(HEAD + text)
    assert not errors(HEAD + text)
    with pytest.raises(svmdsl.SvmError) as caught:
        model.compile(DATA)
    assert caught.value.span.text == place


def test_a_default_does_not_bar_other_values_nor_a_term_that_cancels():
    model = svmdsl.parse(HEAD + "minimize 2 * exp(b) - exp(b) - k * exp(-b)")
    assert model.solve(DATA, {"k": -4}).objective == pytest.approx(4)


SIGMOID = "let q = 1 / (1 + exp(-b))\nlet r = exp(b) / (exp(b) + 1)\n"


@pytest.mark.parametrize(
    ("text", "optimum"),
    [
        ("minimize -3 * log(q) - log(1 - q)", -3 * log(3 / 4) - log(1 / 4)),
        ("minimize -log(r) - 3 * log(1 - r)", -3 * log(3 / 4) - log(1 / 4)),
        ("minimize (b + 1/k * log(1 + exp(-k * b)))^2\ns.t. b >= 1", log(1 + exp(2)) ** 2 / 4),
        ("minimize (log(1 + exp(b)) - b)^2\ns.t. b <= 1", log(1 + exp(-1)) ** 2),
        ("minimize sum(sqrt(p + 1)^2)\ns.t. sum(sqrt(p + 1)) >= 4", 8),
        ("minimize sqrt(b - 2)^2", 0),
        ("let s = sum(p[j] for j in d)\nminimize s * log(s)", -exp(-1)),
        ("minimize sum(sqrt(w^2 - 2 * w + 5))", 4),
    ],
)
def test_convex_models_in_other_spellings_are_passed_and_solved(text, optimum):
    assert not errors(HEAD + SIGMOID + text)
    result = svmdsl.parse(HEAD + SIGMOID + text).solve(DATA)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, abs=1e-6))


@pytest.mark.parametrize(
    ("choice", "plain"),
    [
        ("e^2 if e^2 <= 4 else 4 * abs(e) - 4", "2 * huber(e, 2)"),
        ("max(e, 2 * e - k) if e > 0 else 0", "max(0, e, 2 * e - k)"),
        ("0 if not e > c else (e - c)^2", "max(0, e - c)^2"),
        ("(e if c > 0 else 3 * e) if e > 0 else 0", "(1 if c > 0 else 3) * max(0, e)"),
        ("0 if -k < e and e < k else abs(-e) - k", "max(0, abs(e) - k)"),
        ("exp(e) - 1 if exp(e) > 1 else 0", "max(0, exp(e) - 1)"),
        ("sum(w[1..2]) if sum(w[1..2]) > 1 else 1", "max(sum(w[1..2]), 1)"),
    ],
)
def test_a_choice_is_the_function_that_it_spells(choice, plain):
    text = HEAD + "minimize norm(w - 3)^2 + (b + 5)^2 + sum({})"
    assert not errors(text.format(choice))
    own, expected = (svmdsl.parse(text.format(each)).solve(DATA) for each in (choice, plain))
    assert (own.status, own.objective) == ("optimal", pytest.approx(expected.objective, rel=1e-6))
