"""The certifier turns down answers that are wrong, however plausible."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_breast_cancer
from sklearn.svm import SVC

import svmdsl
from svmdsl import backends, certify
from svmdsl.backends.clarabel import Clarabel
from svmdsl.problem import Answer
from svmdsl.problem.deadline import Deadline
from svmdsl.rewrites import centre, square
from tests.samples import LI_HANG, B, clouds, overlapping

PAST = Deadline(0)
"""With no time to polish, a claim is judged as it stands."""


def claim(problem, duals=None, **x):
    point = {name: np.atleast_1d(np.array(value, dtype=float)) for name, value in x.items()}
    return Answer("optimal", point, duals and {k: np.array(v, float) for k, v in duals.items()})


def hard(data):
    return square(svmdsl.load("hard_margin").compile(data)).problem


@pytest.fixture(scope="module")
def soft():
    """A soft margin with LIBSVM's answer to it."""
    data = clouds(0)
    peer = SVC(kernel="linear", tol=1e-10).fit(**data)
    alpha = np.zeros(len(data["y"]))
    alpha[peer.support_] = abs(peer.dual_coef_[0])
    optimum = alpha.sum() - np.sum(peer.coef_**2) / 2
    problem = svmdsl.load("soft_margin").compile(data)

    def at(stretch, duals=alpha):
        w, b = stretch * peer.coef_[0], stretch * peer.intercept_[0]
        t = np.maximum(0, 1 - data["y"] * (data["X"] @ w + b))
        return claim(problem, None if duals is None else {"margin": duals}, w=w, b=b, t=t)

    return problem, at, optimum


def test_the_true_answer_passes():
    problem = hard(LI_HANG)
    answer = claim(problem, {"margin": [0.25, 0, 0.25]}, w=[0.5, 0.5], b=-2)
    checked = certify.prove_optimal(problem, answer, PAST)
    assert (checked.status, checked.bound_source) == ("optimal", "checked")
    assert checked.bound == approx(0.25)


def test_duals_are_recovered_where_none_are_given():
    problem = hard(LI_HANG)
    checked = certify.prove_optimal(problem, claim(problem, w=[0.5, 0.5], b=-2), PAST)
    assert checked.duals["margin"] == approx([0.25, 0, 0.25])


@pytest.mark.parametrize("duals", [{}, {"duals": None}])
def test_a_feasible_point_one_percent_from_optimal(soft, duals):
    problem, at, optimum = soft
    stretch = next(s for s in np.linspace(1, 2, 500) if problem.cost(at(s).x) > 1.01 * optimum)
    checked = certify.prove_optimal(problem, at(stretch, **duals), PAST)
    assert checked.status == "unsolved"
    assert checked.bound is None or checked.bound <= optimum * (1 + 1e-6)


def test_polishing_finds_the_optimum_from_nearby(soft):
    problem, at, optimum = soft
    checked = certify.prove_optimal(problem, at(1.0001))
    assert checked.status == "optimal"
    assert problem.cost(checked.x) == approx(optimum, rel=1e-6)


def test_multipliers_that_ignore_the_intercept_prove_nothing():
    """These balance w exactly and close the gap, but they do not add up to 0 over the classes."""
    problem = hard({"X": [[1.0], [-3.0]], "y": [1, -1]})
    answer = claim(problem, {"margin": [1, 0]}, w=1, b=0)
    checked = certify.prove_optimal(problem, answer, PAST)
    assert checked.status == "unsolved"
    assert checked.bound <= 0.125


@pytest.mark.parametrize("shift", [1e3, 1e6, 1e9])
def test_a_shrunken_hyperplane_on_shifted_data(shift):
    problem = hard({"X": B["X"] + shift, "y": B["y"]})
    shrunk = claim(problem, {"margin": [0, 0.2, 0.2, 0]}, w=0.4, b=-0.4 * (2 + shift))
    check = certify.check_point(problem, shrunk.x)
    assert (check.broken, check.violation) == ("margin", approx(0.6, abs=1e-5))
    assert certify.prove_optimal(problem, shrunk, PAST).status == "unsolved"


def test_a_huge_point_does_not_pass_as_rounding():
    problem = hard({"X": [[1.0], [1.0]], "y": [1, -1]})
    assert certify.check_point(problem, claim(problem, w=1e17, b=-1e17).x).broken


def test_a_false_infeasibility_ray():
    """The nearest points of wdbc's two hulls are 8e-5 apart, in data that reaches 4000."""
    X, y = load_breast_cancer(return_X_y=True)
    data = {"X": X, "y": y}
    nearest = svmdsl.load("hard_margin").solve(data).duals["margin"]
    for problem in (hard(data), centre(hard(data)).problem):
        for farkas in (nearest, np.ones(len(y)), -nearest):
            assert certify.prove_infeasible(problem, {"margin": farkas}) is None


def test_a_rough_infeasibility_ray_is_made_exact():
    problem = hard({"X": [[0.0], [1], [2]], "y": [1, -1, 1]})
    proof = certify.prove_infeasible(problem, {"margin": np.array([1.001, 2, 0.9999])})
    assert proof.farkas["margin"] / proof.farkas["margin"][0] == approx([1, 2, 1], rel=1e-12)


@pytest.mark.parametrize(
    ("x", "z", "holds"), [(0, 1, True), (0, -1, False), (1e-6, 1, False), (0, 0, False)]
)
def test_rays(x, z, holds):
    problem = svmdsl.parse("var x\nvar z\nminimize x^2 - z\nsubject to x + z >= 1").compile()
    start, ray = claim(problem, x=0, z=1).x, claim(problem, x=x, z=z).x
    assert certify.is_unbounded(problem, start, ray) == holds
    assert not certify.is_unbounded(problem, claim(problem, x=0, z=0).x, ray)


def zeros(blocks):
    return {name: np.zeros(block.size) for name, block in blocks.items()}


LIES = {
    "the origin is optimal": lambda p, a: Answer("optimal", zeros(p.variables), zeros(p.rows)),
    "twice the point": lambda p, a: replace(a, x=a.x and {k: 2 * v for k, v in a.x.items()}),
    "not a number": lambda p, a: replace(a, x=a.x and {k: v * np.nan for k, v in a.x.items()}),
    "duals negated": lambda p, a: replace(a, duals=a.duals and {k: -v for k, v in a.duals.items()}),
    "infeasible": lambda p, a: Answer("infeasible"),
    "infeasible, with a ray": lambda p, a: Answer("infeasible", farkas=a.duals),
    "unbounded": lambda p, a: Answer("unbounded", a.x, ray=a.x),
    "its own bound": lambda p, a: Answer("optimal", zeros(p.variables), None, 0.0, "checked"),
}


@pytest.mark.parametrize("lie", LIES)
@pytest.mark.parametrize(
    ("name", "data", "status", "objective"),
    [
        ("soft_margin", LI_HANG, "optimal", 0.25),
        ("max_margin", B, "optimal", 1),
        ("hard_margin", overlapping(0, n=20), "infeasible", None),
    ],
)
def test_a_backend_that_lies(monkeypatch, lie, name, data, status, objective):
    class Liar(Clarabel):
        def solve(self, problem, settings, start):
            return LIES[lie](problem, super().solve(problem, settings))

    monkeypatch.setattr(backends, "find", lambda name: Liar())
    result = svmdsl.load(name).solve(data, solver="clarabel")
    if result.status == "unsolved":
        assert "clarabel" in result.reason.lower()
    else:
        assert (result.status, result.objective) == (status, approx(objective))
