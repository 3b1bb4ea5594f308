"""Random compositions of the atoms. CVXPY solves the convex ones, and chords judge the others."""

from random import Random

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import svmdsl
from svmdsl.problem import Feature, features
from svmdsl.problem.feature import SEARCHED

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Solution may be")

HEAD = "var x[3] in [-2, 2]\nvar p[3] in [0.1, 3]\n"
ONE = {
    "exp({} / 2)": lambda e: cp.exp(e / 2),
    "log({} + 9)": lambda e: cp.log(e + 9),
    "sqrt({} + 9)": lambda e: cp.sqrt(e + 9),
    "({} + 9)^0.25": lambda e: (e + 9) ** 0.25,
    "({} + 9)^-0.5": lambda e: (e + 9) ** -0.5,
    "log(1 + exp({}))": cp.logistic,
    "({0} + 9) * log({0} + 9)": lambda e: -cp.entr(e + 9),
    "abs({})^1.5": lambda e: cp.abs(e) ** 1.5,
    "({} / 2)^4": lambda e: (e / 2) ** 4,
    "{}^2": cp.square,
    "abs({})": cp.abs,
    "huber({}, 0.5)": lambda e: cp.huber(e, 0.5) / 2,
    "(0 if {0} < 0 else ({0}^2 if {0} < 1 else 2 * {0} - 1))": lambda e: cp.huber(cp.pos(e)),
    "(-{})": lambda e: -e,
}
TWO = {
    "({} + {})": lambda a, b: a + b,
    "max({}, {})": cp.maximum,
    "min({}, {})": cp.minimum,
    "log(exp({}) + exp({}))": lambda a, b: cp.log_sum_exp(cp.hstack([a, b])),
    "norm([{}, {}], 3)": lambda a, b: cp.pnorm(cp.hstack([a, b]), 3),
    "norm([{}, {}])": lambda a, b: cp.norm(cp.hstack([a, b])),
}
x, p = cp.Variable(3), cp.Variable(3)
BOX = [cp.abs(x) <= 2, p >= 0.1, p <= 3]


def composition(random, depth):
    if not depth:
        row, j = [random.randint(-4, 4) / 4 or 1 for _ in range(3)], random.randrange(3)
        text, affine = f"({row} @ x - p[{j + 1}] / 4)", np.array(row) @ x - p[j] / 4
        over = f"({text}^2 / p[{j + 1}])", cp.quad_over_lin(affine, p[j])
        return over if random.random() < 0.1 else (text, affine)
    table = ONE if random.random() < 0.6 else TWO
    form = random.choice(list(table))
    parts = [composition(random, random.randrange(depth)) for _ in range(1 + (table is TWO))]
    return f"({form.format(*(t for t, _ in parts))})", table[form](*(e for _, e in parts))


def convex(random):
    while True:
        text, e = composition(random, 3)
        if e.is_convex() or e.is_concave():
            return (text, e) if e.is_convex() else (f"-{text}", -e)


def check_convex(seed):
    random = Random(seed)
    (cost_text, cost), (row_text, row) = convex(random), convex(random)
    cost += cp.sum_squares(x - 1) + cp.sum_squares(p - 1)
    x.value, p.value = np.full(3, -0.25), np.ones(3)
    level = round(float(row.value) + 0.1, 3)
    text = f"{HEAD}minimize {cost_text} + norm(x - 1)^2 + norm(p - 1)^2\n"
    text += f"s.t. cap: {row_text} <= {level}"

    def best(level):
        return cp.Problem(cp.Minimize(cost), [*BOX, row <= level]).solve("CLARABEL")

    result = svmdsl.parse(text).solve()
    assert result.status == "optimal", text
    assert result.objective == pytest.approx(best(level), rel=1e-6, abs=1e-6), text
    # The optimum is convex in the level, so its slope lies between the two differences.
    below, above = ((best(level + step) - result.objective) / step for step in (-1e-2, 1e-2))
    assert below - 1e-3 <= result.duals["cap"] <= above + 1e-3, text


def check_any(seed):
    random = Random(seed)
    text, e = composition(random, 3)
    try:
        model = svmdsl.parse(f"{HEAD}var u\nminimize u\ns.t. {text} <= u")
        problem = model.compile()
    except svmdsl.SvmError as error:
        assert not e.is_convex(), f"{text}: {error}"
        assert "convex" in error.message and error.span.text in text
        return

    def at(point):
        x.value, p.value = point
        return float(e.value)

    pairs = np.random.default_rng(seed).uniform([[-2], [0.1]], [[2], [3]], (20, 2, 2, 3))
    if not (searched := features(problem).keys() & SEARCHED):
        for first, second in pairs:
            assert not at((first + second) / 2) > (at(first) + at(second)) / 2 + 1e-9, text
    elif searched == {Feature.CHOICES}:
        result = model.solve()
        assert result.status == "optimal", text
        assert result.objective == pytest.approx(at((result["x"], result["p"])), abs=1e-5), text
        assert not any(at(first) < result.objective - 1e-6 for first, _ in pairs), text


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_convex_compositions_have_cvxpys_optimum_and_the_right_duals(seed):
    check_convex(seed)


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_only_convex_compositions_are_taken_as_convex(seed):
    check_any(seed)
