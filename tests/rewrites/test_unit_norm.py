import pytest
from pytest import approx

import svmdsl
from svmdsl.problem import Feature, features
from svmdsl.rewrites import square, unit_norm
from tests.samples import HEADER, LI_HANG


def widest(unit="norm(w) == 1", right="M", extra=""):
    return svmdsl.parse(
        f"{HEADER}var w[d]\nvar b\nvar M > 0\nvar t[n] >= 0\nmaximize M\nsubject to\n{unit}\n"
        f"margin: y[i] * (w @ X[i] + b) >= {right} for i in n\n{extra}"
    )


@pytest.mark.parametrize("name", ["max_margin", "max_margin_budget"])
def test_a_non_convex_model_becomes_a_quadratic_programme(name):
    before = svmdsl.load(name).compile(LI_HANG)
    assert Feature.NONCONVEX in features(before)
    after = square(unit_norm(before).problem).problem
    assert set(features(after)) == {Feature.QUADRATIC}
    assert "M" not in after.variables


@pytest.mark.parametrize(
    ("unit", "radius"),
    [
        ("‖w‖ = 1", 1),
        ("w @ w == 1", 1),
        ("4 == sum(w[j]^2 for j in d)", 2),
        ("norm(w)^2 <= 9", 3),
        ("norm(2 * w) - 1 == 0", 0.5),
    ],
)
def test_any_spelling_of_the_sphere(unit, radius):
    assert widest(unit).solve(LI_HANG, solver="highs").objective == approx(radius * 2**0.5)


@pytest.mark.parametrize(
    "model",
    [
        widest(right="M - t[i]", extra="sum(t) <= 1"),
        widest(extra="b >= -1"),
        widest(unit="norm(w - 1) == 1"),
    ],
)
def test_it_does_not_apply_where_terms_weigh_differently(model):
    assert unit_norm(model.compile(LI_HANG)) is None
