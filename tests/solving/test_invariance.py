"""Moving the data moves the answer as the mathematics says, on every solver."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tests.samples import overlapping, separable
from tests.solving.solvers import LP, QP, solve

N, D = 15, 3
few = settings(max_examples=3)
seeds = st.integers(0, 2)
shifts = st.lists(st.floats(-1e5, 1e5), min_size=D, max_size=D).map(np.array)
scales = st.integers(-6, 6).map(lambda power: 3 * 10.0**power)
turns = st.integers(0, 1000).map(
    lambda seed: np.linalg.qr(np.random.default_rng(seed).standard_normal((D, D)))[0]
)
each_model = pytest.mark.parametrize(
    "model", ["hard_margin", pytest.param("max_margin", marks=pytest.mark.slow), "soft_margin"]
)


@cache
def start(model, seed, solver):
    data = (overlapping if model == "soft_margin" else separable)(seed, N, D)
    return data["X"], data["y"], solve(model, data, solver)


def check(result, X, objective, w, before, sign=1):
    """The plane has this normal, and gives the moved rows X the scores that they had."""
    assert result.objective == approx(objective, rel=2e-6, abs=0)
    assert result["w"] == approx(w, abs=1e-5 * np.linalg.norm(w))
    assert result.decision_function(X) == approx(sign * before, abs=1e-5 * abs(before).max())


@pytest.mark.parametrize("solver", QP)
@each_model
class TestOptimum:
    @pytest.mark.slow
    @few
    @given(seed=seeds, shift=shifts)
    def test_translating(self, model, solver, seed, shift):
        X, y, old = start(model, seed, solver)
        new = solve(model, {"X": X + shift, "y": y}, solver)
        check(new, X + shift, old.objective, old["w"], old.decision_function(X))

    @pytest.mark.slow
    @few
    @given(seed=seeds, turn=turns)
    def test_rotating(self, model, solver, seed, turn):
        X, y, old = start(model, seed, solver)
        new = solve(model, {"X": X @ turn, "y": y}, solver)
        check(new, X @ turn, old.objective, old["w"] @ turn, old.decision_function(X))

    @few
    @given(seed=seeds, s=scales)
    def test_scaling(self, model, solver, seed, s):
        X, y, old = start(model, seed, solver)
        price = {"C": s**-2} if model == "soft_margin" else {}
        new = solve(model, {"X": X * s, "y": y}, solver, **price)
        gain, stretch = {
            "hard_margin": (1 / s, 1 / s),
            "max_margin": (s, 1),
            "soft_margin": (s**-2, 1 / s),
        }[model]
        scores = old.decision_function(X) * s * stretch
        check(new, X * s, old.objective * gain, old["w"] * stretch, scores)

    @few
    @given(seed=seeds, order=st.permutations(range(N)))
    def test_permuting(self, model, solver, seed, order):
        X, y, old = start(model, seed, solver)
        new = solve(model, {"X": X[order], "y": y[order]}, solver)
        check(new, X, old.objective, old["w"], old.decision_function(X))
        assert sorted(order[row - 1] + 1 for row in new.fit.support) == old.fit.support.tolist()

    @pytest.mark.slow
    @few
    @given(seed=seeds, copies=st.integers(2, 4))
    def test_duplicating(self, model, solver, seed, copies):
        X, y, old = start(model, seed, solver)
        price = {"C": 1 / copies} if model == "soft_margin" else {}
        new = solve(model, {"X": np.tile(X, (copies, 1)), "y": np.tile(y, copies)}, solver, **price)
        check(new, X, old.objective, old["w"], old.decision_function(X))

    @pytest.mark.slow
    @few
    @given(seed=seeds)
    def test_swapping_the_classes(self, model, solver, seed):
        X, y, old = start(model, seed, solver)
        new = solve(model, {"X": X, "y": -y}, solver)
        check(new, X, old.objective, -old["w"], old.decision_function(X), sign=-1)


@pytest.mark.parametrize("solver", LP)
@pytest.mark.parametrize(("make", "status"), [(separable, "feasible"), (overlapping, "infeasible")])
@few
@given(
    seed=seeds,
    shift=shifts,
    turn=turns,
    s=scales,
    order=st.permutations(range(60)),
    sign=st.sampled_from([1, -1]),
)
def test_no_move_changes_separability(solver, make, status, seed, shift, turn, s, order, sign):
    X, y = make(seed, 40, D).values()
    rows = np.array(order) % 40
    X, y = (X[rows] @ turn + shift) * s, sign * y[rows]
    result = solve("feasibility", {"X": X, "y": y}, solver, status)
    if status == "feasible":
        assert np.all(y * (X @ result["w"] + result["b"]) > 0)
