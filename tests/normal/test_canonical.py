"""Two models have one description if they differ only in spelling, and never if they differ."""

import re
from itertools import combinations
from random import Random

import numpy as np
import pytest

from svmdsl import catalog, language
from svmdsl.errors import SvmError
from svmdsl.kernels import with_kernel
from svmdsl.normal.canonical import canonical
from tests.compiler.plain import Plain
from tests.compiler.random_models import Writer, random_values
from tests.diagnostics.models import SOFT, changed
from tests.respelling import recipe, respellings

CHANGES = [
    ("w[d]", "w[d] in [-20, 20]"),
    ("var b", "var b <= 100"),
    ("var b", "var b integer"),
    ("t[n] >= 0", "t[n] in [0, 10]"),
    ("t[n] >= 0", "t[n] >= 0.001"),
    ("t[n] >= 0", "t[n] integer >= 0"),
    ("t[n] >= 0", "t[n]"),
    ("t[n] >= 0", "t[i in n if y[i] > 0] >= 0"),
    ("C * sum", "min(C, 100) * sum"),
    ("C * sum", "min(C, 101) * sum"),
    ("C * sum", "max(C, 100) * sum"),
    ("C * sum", "C / n * sum"),
    ("C * sum", "C / d * sum"),
    ("C * sum", "C / (n + d) * sum"),
    ("C * sum(t)", "C * sum(t^2)"),
    ("C * sum(t)", "C * sum(t^3)"),
    ("C * sum(t)", "C * sum(t^4)"),
    ("C * sum(t)", "C * sum(t)^2"),
    ("C * sum(t)", "C * max(t)"),
    ("C * sum(t)", "C * norm(t, 3)"),
    ("C * sum(t)", "C * norm(t, 4)"),
    ("C * sum(t)", "C * sum(huber(t, 1))"),
    ("C * sum(t)", "C * sum(huber(t, 2))"),
    ("C * sum(t)", "C * sum((t - 1)^2)"),
    ("C * sum(t)", "C * y @ t"),
    ("+ C", "- C"),
    ("for i in n", "for i in 1..30"),
    ("for i in n", "for i in 2..31"),
    ("for i in n", "for i in 2..n"),
    ("for i in n", "for i in 1..n - 1"),
    ("for i in n", "for i in n if i > 1"),
    ("for i in n", "for i in n if i >= 1"),
    ("for i in n", "for i in n if i < 1"),
    ("for i in n", "for i in n if y[i] > 0 or i > 1"),
    ("for i in n", "for i in n\n w[j] == 0 for j in d if j > 3"),
    ("for i in n", "for i in n\n sum(t) >= 1"),
    ("for i in n", "for i in n\n sum(t) <= 1"),
    (">= 1 -", "== 1 -"),
    (">= 1 -", ">= 1.000001 -"),
    ("- t[i]", "- 2 * t[i]"),
    ("- t[i]", "- t[1]"),
    ("X[i] + b", "X[i] - b"),
    ("X[i] + b", "X[1] + b"),
    ("w @ X[i]", "w @ abs(X[i])"),
    ("w @ X[i]", "w @ exp(X[i])"),
    ("x + b", "x + b + sum(t)"),
    ("w @ x + b", "-(w @ x + b)"),
    ("w @ x + b", "w[1] * x[1] + b"),
    ("w @ x + b", "w[1] * x[2] + b"),
    ("{-1, 1}", "{-1, 1} or missing"),
]


def described(text, names=None):
    return canonical(language.parse(text), names)


@pytest.mark.parametrize("seed", range(24))
def test_spellings_are_one(seed):
    first, *others = texts = respellings(seed, 4)
    assert {described(each) for each in others} == {described(first)} != {None}, texts
    assert recipe(seed + 1) != recipe(seed)
    assert described(respellings(seed + 1, 1)[0]) != described(first)


@pytest.mark.parametrize(
    "place",
    [
        "for i in n if {}",
        "for i in n\n w @ w <= sum(1 for i in n if {})",
        "for i in n\n t[i] <= (1 if {} else 2) for i in n",
    ],
)
def test_a_condition_may_be_reworded(place):
    alike = [
        ("i > 1", "1 < i", "i - 1 > 0", "late(i)"),
        ("i >= 1", "1 <= i"),
        ("i < 1", "1 > i"),
        ("y[i] == 1", "1 == y[i]"),
        ("y[i] != 1", "1 != y[i]"),
        ("1 < i <= 5 and y[i] > 0", "0 < y[i] and 5 >= i and late(i)"),
        ("i > 1 and (i < 5 or y[i] > 0)", "(5 > i or 0 < y[i]) and 1 < i"),
        ("i > 1 and i < 5 or y[i] > 0",),
    ]
    text = SOFT.replace("for i in n", place).replace("var b", "var b\nlet late(j) = j > 1")
    found = [{described(text.replace("{}", test)) for test in group} for group in alike]
    assert [len(each) for each in found] == [1] * len(alike)
    assert len(set().union(*found) - {None}) == len(alike)


@pytest.mark.parametrize(
    "changes",
    [
        ("t[n]", "xi[n]", "(t)", "(xi)", "t[i]", "xi[i]"),
        ("y[i]", "y[j]", "X[i]", "X[j]", "t[i]", "t[j]", "for i", "for j"),
        ("1/2 * norm(w)^2 + C * sum(t)", "sum(t) * C + w @ w / 2"),
        ("t[n] >= 0", "t[n]", "subject to", "subject to\n t >= 0"),
        ("t[n] >= 0", "t[n]", "for i in n", "for i in n\n 0 <= t[i] for i in n"),
        ("var b", "var b\nlet f = X @ w + b", "(w @ X[i] + b)", "f[i]"),
        ("y[i] * (w @ X[i] + b) >= 1 - t[i]  for i in n", "y * (X @ w + b) + t >= 1"),
        ("norm(w)^2", "sum(w[j]^2 for j in d)"),
        ("var t[n] >= 0", "", "sum(t)", "sum(max(0, 1 - y * (X @ w + b)))", "subject to\n", "#"),
    ],
)
def test_what_the_docs_say_makes_no_difference(changes):
    assert described(changed(*changes)) == described(SOFT) is not None


def test_no_change_of_meaning_is_missed():
    found = {change: described(SOFT.replace(*change)) for change in [("", ""), *CHANGES]}
    assert None not in found.values()
    assert [(a, b) for a, b in combinations(found, 2) if found[a] == found[b]] == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("let s = C + 1\nminimize b / s", "let s = C + 2\nminimize b / s"),
        ("let s = y + 2\nminimize sum(b / s)", "let s = y + 3\nminimize sum(b / s)"),
        ("let f(p) = exp(p)\nminimize b * f(C)", "let f(p) = exp(-p)\nminimize b * f(C)"),
        (
            "var t[n] >= 0\nminimize (y @ t)^2\ns.t. t >= 1 - X @ w",
            "minimize (y @ max(0, 1 - X @ w))^2",
        ),
        ("var t[n]\nminimize sum(t)^2\ns.t. t >= X @ w", "minimize sum(max(0, X @ w))^2"),
        ("var t[n]\nminimize sum(t^2 + t)\ns.t. t >= X @ w", "minimize sum((X @ w)^2 + X @ w)"),
        ("minimize b * sum(X[i, 1] for i in n)", "minimize b * sum(X[1, j] for j in d)"),
        ("minimize b * max(X @ X.T)", "minimize b * max(X.T @ X)"),
        ("minimize b * sum(y[1..2])", "minimize b * sum(y[2..3])"),
    ],
)
def test_models_that_look_alike_differ(first, second):
    head = "data X[n, d]\ndata y[n]\nparam C = 1 > 0\nvar w[d]\nvar b\n"
    assert len({described(head + first), described(head + second), None}) == 3


def test_the_shipped_models_all_differ_and_so_do_kernels():
    # The order of scad's pieces depends on the values of its params.
    programs = [catalog.shipped(name) for name in catalog.names() if name != "scad"]
    programs += [with_kernel(language.parse(SOFT), name) for name in ("rbf", "poly", "laplace")]
    found = set(map(canonical, programs))
    assert len(found) == len(programs) and None not in found


def test_what_differs_is_listed():
    own, other = described(SOFT.replace("var b", "var b in [-5, 5]")), described(SOFT)
    assert [each.span.text for each in own.not_in(other)] == ["in [-5, 5]"] * 2
    assert other.not_in(own) == []


def test_data_and_params_go_by_the_names_that_are_given():
    other = SOFT.replace("X", "A").replace("C", "cost").replace("[n", "[m").replace("in n", "in m")
    assert described(other) != described(SOFT) == described(other, {"A": "X", "cost": "C"})


def test_the_sign_of_a_dual_counts():
    text = catalog.shipped("soft_margin_dual").source.text
    assert described(text) != described(text.replace("y @ a == 0", "0 == y @ a"))


SLIPS = {" + ": " - ", " - ": " + ", "min(": "max(", "max(": "min(", "[1]": "[2]", " > ": " < "}


@pytest.mark.parametrize("seed", range(15))
def test_a_random_slip_that_changes_a_value_changes_the_description(seed):
    random = Random(seed)
    text, _ = Writer(random).model(2)
    lengths, data, point = random_values(random)
    given = lengths | {name: array.tolist() for name, array in (data | point).items()}

    def values(program):
        plain, row = Plain(program, given), {"x": given["X"][0]}
        parts = plain.value(program.objective.value, {}), plain.value(program.decision.body, row)
        return np.concatenate([np.ravel(each) for each in parts])

    program, own = language.parse(text), described(text)
    places = list(re.finditer("|".join(map(re.escape, SLIPS)), text))
    for place in places[-6:] if own else ():
        try:
            other = language.parse(text[: place.start()] + SLIPS[place[0]] + text[place.end() :])
            is_changed = not np.allclose(values(other), values(program))
        except (SvmError, LookupError, AssertionError, ValueError):  # The slip left no value.
            continue
        assert not is_changed or canonical(other) != own, text
