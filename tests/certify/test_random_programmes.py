"""Random LPs, QPs and cone programmes, in awkward units, against CVXPY in friendly ones."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from pytest import approx

import svmdsl

DECLARED = """
data A[m, d]
data a[m]
data E[e, d]
data f[e]
data F[r, d]
data c[d]
data low[d]
data high[d]
data free[d]
var x[d]
minimize c @ x + norm(F @ x)^2
subject to
  A @ x >= a
  E @ x == f
  low[j] <= x[j] <= high[j] for j in d if free[j] == 0
"""
PLAIN = svmdsl.parse(DECLARED)
CONIC = svmdsl.parse(DECLARED + "norm(A @ x) <= 5 * norm(a)")


def programme(seed):
    """Small whole numbers, so that ties and degenerate corners are common."""
    random = np.random.default_rng(seed)
    d, m, r = random.integers(1, 7), random.integers(1, 9), random.integers(1, 4)

    def whole(*shape):
        return random.integers(-3, 4, shape).astype(float)

    low, equal = whole(d), random.integers(2)
    data = {"A": whole(m, d), "a": whole(m) - 1.5, "E": equal * whole(1, d), "f": equal * whole(1)}
    data |= {"F": whole(r, d) * random.integers(2), "c": whole(d), "free": random.integers(0, 2, d)}
    return data | {"low": low, "high": low + random.integers(0, 6, d)}


def reference(data, conic):
    x, boxed = cp.Variable(len(data["c"])), np.flatnonzero(data["free"] == 0)
    rows = [data["A"] @ x >= data["a"], data["E"] @ x == data["f"]]
    rows += [side for j in boxed for side in (x[j] >= data["low"][j], x[j] <= data["high"][j])]
    rows += [cp.norm(data["A"] @ x) <= 5 * np.linalg.norm(data["a"])] * conic
    if cp.Problem(cp.Minimize(0), rows).solve("CLARABEL") == np.inf:
        return "infeasible", None
    value = cp.Problem(cp.Minimize(data["c"] @ x + cp.sum_squares(data["F"] @ x)), rows).solve(
        "CLARABEL"
    )
    return ("unbounded", None) if value == -np.inf else ("optimal", value)


def in_other_units(data, seed, spread):
    """The same programme with each variable, and the objective, in a unit of its own."""
    random = np.random.default_rng(seed)
    unit = 2.0 ** random.integers(-spread, spread + 1, len(data["c"]))
    root = 2.0 ** random.integers(-spread, spread + 1)
    changed = {"A": data["A"] * unit, "E": data["E"] * unit, "F": data["F"] * unit * root}
    changed |= {
        "c": data["c"] * unit * root**2,
        "low": data["low"] / unit,
        "high": data["high"] / unit,
    }
    return data | changed, root**2


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), conic=st.booleans(), spread=st.sampled_from([0, 12]))
def test_never_wrong(solver, seed, conic, spread):
    data = programme(seed)
    try:
        status, value = reference(data, conic)
    except cp.SolverError:
        reject()
    data, worth = in_other_units(data, seed, spread)
    result = (CONIC if conic else PLAIN).solve(data, solver=solver)
    assert result.status in ({status} if solver == "auto" and not conic else {status, "unsolved"})
    if result.status == "optimal":
        assert result.objective / worth == approx(value, rel=1e-5, abs=1e-6)
