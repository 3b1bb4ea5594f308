"""The rewrites of a kernel primal, each way, against Clarabel on the problem as it was written."""

import pytest
from pytest import approx

import svmdsl
from svmdsl import rewrites, solving
from svmdsl.backends import Settings
from svmdsl.problem.form import Form
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.rewrites import Chain
from tests.samples import HEADER, clouds

DATA = clouds(0, 200, 1)
OPENING = HEADER + "let K = [exp(-norm(X[i] - X[j])^2) for i in n, j in n]\nvar a[n]\nvar b\n"
BALL = "var t[n] >= 0\nminimize b + sum(t) / 40\nsubject to\n  1 - 2 * K @ a + a @ K @ a <= b + t"
CASES = {
    "hinge": "minimize a @ K @ a + sum(max(0, 1 - y * (K @ a + b)))",
    "ridge": "minimize a @ K @ a + sum((K @ a + b - y)^2)",
    "pinball": "minimize a @ K @ a + sum(max(K @ a + b - y, 0.3 * (y - K @ a - b)))",
    "overlapping pieces": "minimize a @ K @ a + sum(max(K @ a + b - y + 1, y - K @ a - b))",
    "a sum of scores": "minimize a @ K @ a + mean(K @ a) + sum(max(0, 1 - y * (K @ a + b)))",
    "ball": BALL,
}


@pytest.mark.parametrize("name", CASES)
def test_the_optimum_maps_forward_and_back(name):
    problem = svmdsl.parse(OPENING + CASES[name]).compile(DATA)
    chain = Chain.through(problem, rewrites.ball, *rewrites.FOR_FORM[Form.DUAL])
    assert chain.steps[-1].name == "dual"
    assert ("split" in [step.name for step in chain.steps]) == (name == "pinball")
    before, after = (
        solving.solve(each, "clarabel", Settings()).answer for each in (problem, chain.problem)
    )
    least, back = problem.cost(before.x), chain.back(after)
    assert (problem.cost(back.x), back.bound) == approx((least, least), rel=1e-5)
    assert back.x["b"] == approx(before.x["b"], abs=1e-3)
    for block, costs in reduced_costs(problem, back.x, back.duals).items():
        assert costs[problem.variables[block].lower < 0] == approx(0, abs=1e-4), block
    assert chain.problem.cost(chain.forward(before).x) == approx(-least, rel=1e-4)


def test_a_radius_that_would_pass_its_bound_is_held_there():
    text = OPENING.replace("var b", "var b >= 2") + BALL
    result = svmdsl.parse(text).solve(DATA)
    assert (result.status, result.objective) == ("optimal", approx(2))


@pytest.mark.parametrize("extra", [" + sum(a)", " + a @ a"])
def test_coefficients_that_are_seen_otherwise_are_left_alone(extra):
    assert not rewrites.kernel_dual(svmdsl.parse(OPENING + CASES["hinge"] + extra).compile(DATA))
