"""A derivation's formulas for b and its like give the model's own values, at every support row."""

import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl.language import tree, unparse

RANDOM = np.random.default_rng(4)
LABELS = np.repeat([1.0, -1.0], [9, 12])
POINTS = RANDOM.normal(size=(21, 2)) + 0.9 * LABELS[:, None] + [1, 2]
DATA = {"X": POINTS, "y": LABELS}
APART = {"X": POINTS + 2 * LABELS[:, None], "y": LABELS}
TARGETS = {"X": POINTS, "y": POINTS @ [1, -0.5] + 2 + 0.4 * RANDOM.normal(size=21)}
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar v[d]\nvar shift\n"
BY_CLASS = """var t[n] >= 0
minimize v @ v / 2 + 3 * sum(t)
subject to
  v @ X[i] - shift >= 1 - t[i]  for i in n if y[i] == 1
  v @ X[i] - shift <= t[i] - 1  for i in n if y[i] == -1"""
WEIGHTED = """data cost[n] >= 0
var t[n] >= 0
minimize v @ v / 2 + cost @ t
subject to y * (X @ v + 2 * shift) + 3 * t >= 1"""
HINGE = "minimize v @ v / 2 + 7 * sum(max(0, 1 - y * (X @ v + shift)){})"
NU_SVR = """data X[n, d]
data y[n]
var w[d]
var b
var tube >= 0
var t[n] >= 0
var s[n] >= 0
minimize w @ w / 2 + 7.3 * tube + sum(t + s)
subject to
  y - X @ w - b <= tube + t
  X @ w + b - y <= tube + s"""
ONE_CLASS = """data X[n, d]
var w[d]
var rho
var t[n] >= 0
minimize w @ w / 2 - rho + sum(t) / 4.5
subject to X @ w >= rho - t"""
CASES = {
    "hard_margin": (APART, "b"),
    "soft_margin": (DATA, "b"),
    "soft_margin rbf": (DATA, "b"),
    "soft_margin_dual": (DATA, "b"),
    "kernel_rbf": (DATA, "b"),
    "class_weighted": (DATA, "b"),
    "squared_hinge": (DATA, "b"),
    "ls_svm": (DATA, "b"),
    "nu_svm rbf": (DATA, "b rho"),
    "svr": (TARGETS, "b"),
    "one_class": ({"X": POINTS}, "rho"),
    "svdd rbf": ({"X": POINTS}, "R2"),
    HEAD + BY_CLASS: (DATA, "shift"),
    HEAD + WEIGHTED: (DATA | {"cost": RANDOM.uniform(1, 9, 21)}, "shift"),
    HEAD + HINGE.format(""): (DATA, "shift"),
    HEAD + HINGE.format("^2"): (DATA, "shift"),
    NU_SVR: (TARGETS, "b tube"),
    ONE_CLASS: ({"X": POINTS}, "rho"),
}


def model_for(text):
    name, _, kernel = text.partition(" ")
    return svmdsl.parse(text) if "\n" in text else svmdsl.load(name).with_kernel(kernel or None)


def formulas(step, names):
    """Yield each number's name, and its value for the rows that are clearly within their bounds."""
    tests, is_told = [], False
    for line in step.lines:
        row, sides = line.relation, [unparse(side) for side in line.relation.sides]
        if line.is_assumed:
            tests, is_told = [] if is_told else tests, False
            tests += [f"{a} + 1e-4 < {b}" for a, b in zip(sides, sides[1:], strict=False)]
            tests += [unparse(row.condition)] if row.condition else []
        elif sides[0] in names:
            loops, is_told = ", ".join(map(unparse, row.loops)), True
            yield sides[0], f"[{sides[1]} if {' and '.join(tests) or '0 < 1'} else 999 for {loops}]"


@pytest.mark.parametrize("text", CASES, ids=lambda text: text.splitlines()[-1].strip()[:40])
def test_each_support_row_gives_the_models_value(text):
    (data, names), model = CASES[text], model_for(text)
    found = model.derivation()
    told = list(formulas(found.steps[-1], names.split()))
    assert {name for name, _ in told} == set(names.split())
    # The zero keeps a formula of known values alone among the results.
    zero = f"0 * norm({found.dual.all(tree.Var)[0].name})"
    lets = [f"let check{k} = {value} + {zero}" for k, (_, value) in enumerate(told)]
    params = {"C": 7} if "C" in model.parameters else {}
    dual = svmdsl.parse("\n".join([found.dual.source.text, *lets])).solve(data, params)
    primal, tried = model.solve(data, params), set()
    for place, (name, _) in enumerate(told):
        values = dual[f"check{place}"][dual[f"check{place}"] != 999]
        assert values == approx(primal[name], abs=1e-5)
        tried |= {name} if values.size else set()
    assert tried == set(names.split())
    if model.program.decision:
        assert dual.decision_function(data["X"]) == approx(
            primal.decision_function(data["X"]), abs=1e-5
        )


def test_the_soft_margin_has_the_textbooks_formula():
    text = " ".join(str(model_for("soft_margin rbf").derivation()).split())
    assert "if 0 < α[i] < C so y[i] * (φ(X[i]) @ w + b) = 1" in text
    assert text.endswith("so b = y[i] - sum(α[j] * y[j] * K(X[i], X[j]) for j in n)")


@pytest.mark.parametrize("name", ["logistic", "crammer_singer"])
def test_a_model_with_no_such_row_ends_with_its_dual(name):
    assert svmdsl.load(name).derivation().steps[-1].title == "The dual"
