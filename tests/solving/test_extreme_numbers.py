"""Numbers of very different sizes give the optimum, or the cause in the model's own terms."""

import numpy as np
import pytest
from pytest import approx
from scipy.spatial import ConvexHull

import svmdsl
from svmdsl import solving
from svmdsl.backends import Settings
from svmdsl.rewrites import Chain, centre, scale
from tests.samples import clouds, overlapping, separable
from tests.solving.solvers import each_lp_solver, needs_scip, solve


@each_lp_solver
@pytest.mark.parametrize("constant", [1e-16, -1e-30])
def test_a_tiny_constant_beside_wide_bounds(constant, solver):
    text = f"var x[2] in [0, 1e6]\nminimize x[1] - x[2]\nsubject to x[1] - x[2] == {constant}"
    assert solve(text, None, solver).objective == approx(constant, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("text", "optimum"),
    [
        ("var x in [-1e30, 1e30]\nminimize (x - 1)^2 + 2", 2),
        ("var x[2] in [0, 1e6]\nmaximize x[1]\nsubject to x[1] - x[2] >= 1e-16", 1e6),
        ("var x[2] in [1e6, 1e7]\nminimize x[1]\nsubject to x[1] + x[2] >= 1e-16", 1e6),
    ],
)
def test_a_distant_bound_holds_if_the_optimum_reaches_it(text, optimum):
    assert solve(text, None, "auto").objective == approx(optimum)


@pytest.mark.slow
@needs_scip
@pytest.mark.parametrize("unit", ["norm(w) == 1", "w @ w == 1"])
@pytest.mark.parametrize("size", [1e-6, 1e-3, 1e4])
def test_the_least_bad_hyperplane_in_any_units(unit, size):
    """The classes overlap by the distance from 0 to the edge of the hull of their differences."""
    data = overlapping(0, 16, 2)
    X, y = data["X"], data["y"]
    differences = (X[y > 0, None] - X[y < 0]).reshape(-1, 2)
    margin = ConvexHull(differences).equations[:, -1].max() / 2
    text = svmdsl.load("max_margin").source.replace("M > 0", "M").replace("norm(w) == 1", unit)
    assert solve(text, {"X": X * size, "y": y}, "auto").objective == approx(
        margin * size, rel=1e-5, abs=0
    )


def near_six(data, spread):
    return {"X": (data["X"] - data["X"].mean(axis=0)) * spread + 6, "y": data["y"]}


def test_a_huge_kernel_on_separable_classes():
    data = near_six(separable(0, 40, 2), 0.2)
    result = solve("kernel_poly", data, "auto", degree=7, gamma=4000)
    assert np.array_equal(result.predict(data["X"]), data["y"])


def test_a_huge_kernel_with_enough_monomials_parts_overlapping_classes():
    data = near_six(clouds(0, 40, 2), 1)
    result = solve("kernel_poly", data, "schur", degree=7, gamma=4000)
    assert np.array_equal(result.predict(data["X"]), data["y"])


def test_a_huge_kernel_on_overlapping_classes_names_the_cause():
    data = near_six(clouds(0, 40, 2), 1)
    result = svmdsl.load("kernel_poly").solve(data, {"degree": 3, "gamma": 4000}, "schur")
    assert result.status == "unsolved"
    assert result.reason.startswith("the kernel's values are so large that rounding moves")


def test_a_margin_that_the_widest_feature_sets():
    """With no constant in any row, only the costs say how large the variables are."""
    chain = Chain(svmdsl.load("nu_svm").compile("wdbc")).then(centre, scale)
    x = solving.solve(chain.problem, "auto", Settings()).answer.x
    assert 1e-3 < max(np.abs(values).max() for values in x.values()) < 1e3
