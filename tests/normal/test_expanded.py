"""A model's expanded objective and constraints have the values of its own."""

from random import Random

import numpy as np
import pytest

import svmdsl
from svmdsl import catalog, language
from svmdsl.atoms.max import MAX
from svmdsl.compiler.evaluator import TOP
from svmdsl.compiler.inputs import bind
from svmdsl.compiler.known import evaluate
from svmdsl.diagnostics.convexity import convexity_reports
from svmdsl.diagnostics.sketch import Sketch
from svmdsl.kernels import representer_form, with_kernel
from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of
from svmdsl.normal import as_array, divided_by_margin, expanded, in_squares
from svmdsl.normal.canonical import canonical
from svmdsl.normal.terms import total
from tests.compiler.plain import Plain
from tests.compiler.random_models import Writer, random_values

HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nparam p = 1.5 > 1\nvar w[d]\nvar b\nvar u[n] >= 0\n"
SCORES = "let e = 1 - y * (X @ w + b)\n"


def at_a_random_point(program):
    random = np.random.default_rng(0)
    X = random.normal(size=(7, 3))
    y = np.array([1, 2, 3, 1, 2, 3, 1] if program.class_axis else [1, -1, 1, -1, 1, 1, -1.0])
    given = {"X": X, "y": y, "qid": np.array([1, 1, 1, 2, 2, 2, 2]), "group": np.array([1, 2, 1])}
    inputs = bind(
        program, {e.name: given[e.name] for e in program.all(t.Data) if e.name in given}, {}
    )
    shapes = {var.name: [*map(inputs.evaluator().length, var.axes)] for var in program.all(t.Var)}
    return inputs.evaluator({name: random.uniform(0.1, 1, size) for name, size in shapes.items()})


def numbers(evaluator, node):
    value = evaluator.known(node, TOP)
    return evaluate(value.known, value.axes)


def own_rows(constraint, link):
    """The left side less the right, and 0 where the filter fails."""
    left, right = constraint.sides[link : link + 2]
    body = t.Binary("-", left, right, axes=left.axes or right.axes)
    if constraint.condition:
        body = t.Conditional(body, constraint.condition, t.Number(0), axes=body.axes)
    axes = (*map(axis_of, constraint.loops), *body.axes)
    return t.Comprehension(body, constraint.loops, axes=axes) if constraint.loops else body


def assert_agrees(program):
    evaluator = at_a_random_point(program)
    for place, stage in enumerate(program.stages):
        found = expanded(program, place)
        assert not found.unread
        assert len(found.relations) == sum(len(e.operators) for e in stage.constraints.values())
        value = numbers(evaluator, as_array(found.objective, (), found.pieces))
        expected = numbers(evaluator, stage.objective.value) if stage.objective else 0
        assert found.sense * value == pytest.approx(expected)
        for row in found.relations:
            body = total(row.body, (), row.guards)
            value = numbers(evaluator, as_array(body, row.at, found.pieces))
            expected = numbers(evaluator, own_rows(stage.constraints[row.name], row.link))
            assert value == pytest.approx(-expected if row.flipped else expected)


# The order of scad's pieces depends on the values of its params.
@pytest.mark.parametrize("name", sorted(set(catalog.names()) - {"scad"}))
def test_shipped_model(name):
    assert_agrees(svmdsl.load(name).program)


@pytest.mark.parametrize(
    "name", ["soft_margin", "svr", "svdd", "max_margin", "crammer_singer", "ranking", "twin", "dwd"]
)
def test_in_coefficients(name):
    assert_agrees(representer_form(with_kernel(svmdsl.load(name).program, "rbf")))


@pytest.mark.parametrize(
    "term",
    [
        "sum(max(0, e, 2 * e - 1)) - sum(min(e, 1))",
        "sum(huber(e, 0.4)) + sum(huber(e, p)) + sum(u^1.5) + sum(1 / u)",
        "norm(w, inf) + norm(w, 3) + norm(w, p) + norm(w, 1) + sqrt(w @ w) + sqrt(1 + w @ w)",
        "sum(log(1 + exp(e))) + log(sum(exp(e))) + sum(log(exp(e) + exp(-e))) - sum(log(u))",
        "sum(u * log(u)) + sum(u * log(u / p)) + sum(e^2 / u) - sum(sqrt(u))",
        "max(e[i] for i in n if y[i] > 0) + mean(e[i]^2 for i in n if y[i] < 0)",
        "sum(0 if e < 0 else (e^2 / (2 * p) if e < p else e - p / 2))",
        "norm([w[j] * X[i, j] for i in n, j in d], nuc) + b * sum(w)",
        "tanh(b)",
        "mean(e[i] - e[i - 1]^2 for i in 2..n) + [w[j] for j in 2..d][2] + max(u[i] for i in 3..5)",
    ],
)
def test_pieces_are_written_back(term):
    assert_agrees(language.parse(f"{HEAD}{SCORES}minimize {term}"))


def check_random(seed):
    """Gives whether the objective could be expanded."""
    random = Random(seed)
    text, _ = Writer(random).model(3)
    lengths, data, point = random_values(random)
    program = language.parse(text)
    assert not list(convexity_reports(Sketch(program))), text
    found = expanded(program)
    assert canonical(program) == canonical(language.parse(language.unparse(program))), text
    if found.unread and not found.objective:
        return False
    plain = Plain(program, lengths | {k: v.tolist() for k, v in (data | point).items()})
    evaluator = bind(program, data, {}, lengths["k"]).evaluator(point)
    value = numbers(evaluator, as_array(found.objective, (), found.pieces))
    assert value == pytest.approx(plain.value(program.objective.value, {})), text
    return True


def test_random_models():
    assert sum(map(check_random, range(20))) >= 5


def test_a_max_is_one_piece():
    found = expanded(language.parse(f"{HEAD}{SCORES}minimize sum(max(0, e, 2 * e - 1))"))
    (piece,) = found.pieces.values()
    assert piece.atom is MAX and len(piece.lines) == 3 and piece.lines[-1] == ()


def test_what_cannot_be_expanded_is_listed():
    found = expanded(language.parse(f"{HEAD}minimize b\nsubject to\n sum(w[1..2]) <= b\n u <= 1"))
    (unread,) = found.unread
    assert (unread.span.text, unread.unknowns) == ("w[1..2]", {"w", "b"})
    assert [each.name for each in found.relations] == ["constraint 2"]


MARGINS = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\n"
ROWS = "subject to\n y * (X @ w + b) >= M\n"
WIDEST = {
    f"var M\nmaximize M\n{ROWS} norm(w) == 1": 1,
    f"var M > 0\nmaximize M\n{ROWS} sqrt(w @ w) == 1": 1,
    f"var M\nmaximize M\n{ROWS} w @ w <= 4": 2,
    f"var M\nmaximize M\n{ROWS} 9 == sum(w[j]^2 for j in d)": 3,
    f"var M\nmaximize M / norm(w)\n{ROWS}": 1,
    "var M\nmaximize M\nsubject to y * (X @ w + b) / norm(w) >= M": 1,
    "maximize 1 / norm(w) * min(y[i] * (w @ X[i] + b) for i in n)": 1,
    "maximize min(y * (X @ w + b))\nsubject to norm(w) == 1": 1,
}
TWO_POINTS = {"X": np.array([[0.0, 0], [3, 4]]), "y": np.array([-1.0, 1])}


@pytest.mark.parametrize("text", WIDEST)
def test_the_widest_margin_however_it_is_spelt(text):
    """The two points are 5 apart, so the shortest normal with a margin of 1 is 2/5 long."""
    model = svmdsl.parse(MARGINS + text)
    divided = divided_by_margin(model.program)
    assert divided.variables == {"w": 1, "b": 1}
    evaluator = bind(divided.program, TWO_POINTS, {}).evaluator({"w": [0.24, 0.32], "b": -1})
    assert numbers(evaluator, divided.sphere.root(divided.sphere.size)) == WIDEST[text]
    found = expanded(divided.program)
    length = numbers(evaluator, as_array(found.objective, (), found.pieces))
    (row,) = found.relations
    assert length == pytest.approx(0.4)
    assert numbers(evaluator, as_array(row.body, row.at)) == pytest.approx([0, 0])
    normal = model.dual().solve(TWO_POINTS)["w"]
    assert normal == pytest.approx(WIDEST[text] * np.array([0.6, 0.8]), abs=1e-5)


def test_a_margin_that_does_not_scale_is_left():
    assert divided_by_margin(svmdsl.load("max_margin_additive").program) is None
    assert divided_by_margin(svmdsl.load("max_margin_budget").program).variables["t"] == 0


@pytest.mark.parametrize(("more", "names"), [("", ("R",)), (" + R", ())])
def test_a_variable_that_is_only_squared(more, names):
    text = f"data X[n, d]\nvar c[d]\nvar R\nminimize R^2{more}\n"
    text += "subject to norm(X[i] - c)^2 <= R * R for i in n"
    program, found = in_squares(language.parse(text))
    assert found == names
    assert expanded(program).variables["R"].lower == (() if names else None)
    assert len(expanded(program).pieces) == (1 if names else 3)


def test_the_dual_of_a_ball_with_its_radius_squared():
    text = "data X[n, d]\nvar c[d]\nvar R\nminimize R^2\ns.t. norm(X[i] - c)^2 <= R^2 for i in n"
    result = svmdsl.parse(text).dual().solve({"X": TWO_POINTS["X"]})
    assert (result.objective, result["R"]) == pytest.approx((6.25, 2.5), abs=1e-5)
