"""What every kind of cone must satisfy. A new kind adds a line to KINDS."""

import numpy as np
import pytest
from pytest import approx

from svmdsl.problem.cones import (
    EXPONENTIAL,
    SECOND_ORDER,
    SEMIDEFINITE,
    SOFTPLUS,
    PNorm,
    Power,
)
from svmdsl.problem.cones.base import totals

PAIRS = np.repeat([0, 1, 2], 2)
KINDS = {
    "second order": (SECOND_ORDER, np.array([0, 0, 0, 1, 2, 2])),
    "1.5-norm": (PNorm(1.5), np.array([0, 0, 0, 1, 2, 2])),
    "4-norm": (PNorm(4), np.array([0, 0, 0, 1, 1])),
    "exponential": (EXPONENTIAL, PAIRS),
    "softplus": (SOFTPLUS, PAIRS),
    "power 1.5": (Power(1.5), PAIRS),
    "power 3": (Power(3), PAIRS),
    "semidefinite": (SEMIDEFINITE, np.repeat([0, 1, 2], [6, 1, 3])),
}


@pytest.fixture(params=[(name, seed) for name in KINDS for seed in range(3)], ids=str)
def batch(request):
    """A kind, its owners, a point on the boundary of each cone, and a source of random vectors."""
    kind, owners = KINDS[request.param[0]]
    count, random = owners[-1] + 1, np.random.default_rng(request.param[1])
    inward = kind.interior(count, owners)
    s = random.normal(size=len(inward)) + 4 * inward
    s[:count] += 100
    s[:count] += kind.excess(s, owners)
    return kind, owners, s, lambda: random.normal(size=len(s))


def test_one_factor_a_cone_keeps_it(batch):
    kind, owners, s, _ = batch
    factors = 3.0 ** np.arange(owners[-1] + 1)
    assert kind.excess(s * np.append(factors, factors[owners]), owners) == approx(0, abs=1e-9)


def test_the_dual_cone_prices_no_point_below_zero(batch):
    kind, owners, s, draw = batch
    for _ in range(20):
        y = kind.into_dual(draw(), owners)
        assert np.all(totals(y * s, owners) >= -1e-9)
        assert np.array_equal(kind.into_dual(y, owners), y)


def test_dual_moves_leave_the_dual_cone_only_at_second_order(batch):
    kind, owners, _, draw = batch
    y = kind.into_dual(draw(), owners)
    directions, room = kind.dual_moves(y, owners)
    moved = y + directions @ (1e-7 * room * draw()[: len(room)])
    assert kind.into_dual(moved, owners) == approx(moved, abs=1e-10, rel=0)


def test_tangents_and_curvature_are_the_derivatives_of_the_excess(batch):
    kind, owners, s, draw = batch
    normals, step = kind.tangents(s, owners, 1e-9), 1e-4 * draw()
    ahead, behind = (kind.excess(s + sign * step, owners) for sign in (1, -1))
    assert normals.T @ s == approx(0, abs=1e-9)
    assert normals.T @ step == approx((behind - ahead) / 2, abs=1e-7)
    across, along = kind.curvature(s, normals @ np.ones(len(ahead)), owners)
    bend = step @ across @ step - np.sum((along.T @ step) ** 2)
    assert bend == approx(np.sum(ahead + behind), rel=1e-3)


def test_each_normal_is_in_the_dual_cone(batch):
    kind, owners, s, _ = batch
    count = owners[-1] + 1
    for y in (kind.tangents(s, owners, 1e-9) @ np.ones(count), kind.dual_interior(count, owners)):
        assert kind.into_dual(y, owners) == approx(y, abs=1e-12)
    assert np.all(totals(y * s, owners) >= -1e-12)
