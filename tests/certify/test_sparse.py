"""Degenerate sparse programmes, whose optimum is planted, from answers with a solver's noise."""

import tracemalloc

import numpy as np
import pytest
import scipy.optimize  # Its modules must load before a test takes `lstsq` away.
from pytest import approx
from scipy import sparse

import svmdsl
from svmdsl import certify
from svmdsl.certify import systems
from svmdsl.problem import Answer
from svmdsl.problem.deadline import Deadline

MODEL = svmdsl.parse("""
data P[n, n]
data A[m, n]
data a[m]
data c[n]
var x[n] >= 0
minimize 1/2 * x @ P @ x + c @ x
subject to
  rows: A @ x == a
""")


def planted(seed, curved, size=600):
    """Many constants and costs are 0, so that their rows and columns must hold exactly."""
    random = np.random.default_rng(seed)

    def band(height):
        rows = np.repeat(np.arange(height), 4)
        columns = (rows * size // height + random.integers(0, 12, len(rows))) % size
        return sparse.csr_array((random.normal(size=len(rows)), (rows, columns)), (height, size))

    A, root = band(size // 2), band(size // 4) * curved
    x, y, z = (random.random(n) * (random.random(n) < 0.4) for n in (size, size // 2, size))
    P = root.T @ root
    c = A.T @ y + z * (x == 0) - P @ x
    problem = MODEL.compile({"P": P, "A": A, "a": A @ x, "c": c})
    noisy_x, noisy_y = (v + 1e-9 * random.normal(size=len(v)) for v in (x, y))
    return problem, Answer("optimal", {"x": noisy_x}, {"rows": noisy_y}), x @ P @ x / 2 + c @ x


@pytest.mark.parametrize("curved", [0, 1])
@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_answer_is_mended_with_no_dense_least_squares(monkeypatch, seed, curved):
    problem, claim, optimum = planted(seed, curved)
    assert certify.check_point(problem, claim.x).broken
    monkeypatch.delattr(scipy.linalg, "lstsq")
    checked = certify.prove_optimal(problem, claim)
    assert checked.status == "optimal"
    assert (problem.cost(checked.x), checked.bound) == approx((optimum, optimum), rel=1e-6)


@pytest.mark.parametrize("curved", [0, 1])
def test_mending_gives_no_bound_above_the_optimum(curved):
    problem, claim, optimum = planted(0, curved)
    worse = Answer("optimal", {"x": claim.x["x"] + 1e-4}, {"rows": claim.duals["rows"] * 1.001})
    checked = certify.prove_optimal(problem, worse)
    assert checked.bound is None or checked.bound <= optimum + 1e-9 * abs(optimum)
    assert checked.status == "unsolved" or problem.cost(checked.x) == approx(optimum, rel=1e-6)


def test_no_large_system_is_started_once_the_time_is_up(monkeypatch):
    """All the systems together must be far less than the 0.8 s by which a solve may overrun."""
    problem, claim, _ = planted(0, 1, size=6000)
    factorise, entries = systems.factorise, []

    def only_small(system, *rest):
        assert system.nnz <= 3 * systems.CHEAP / systems.ENTRY  # a millisecond's work
        entries.append(system.nnz)
        return factorise(system, *rest)

    monkeypatch.setattr(systems, "factorise", only_small)
    monkeypatch.setattr("scipy.optimize.nnls", None)
    monkeypatch.delattr(scipy.linalg, "lstsq")
    assert certify.prove_optimal(problem, claim, Deadline(0)).status == "unsolved"
    assert not entries
    assert certify.prove_infeasible(problem, claim.duals, Deadline(0)) is None
    assert sum(entries) * systems.ENTRY / systems.RATE < 0.01


def test_a_large_sparse_hessian_is_never_made_dense():
    """Half of Σ x² is least, with Σ x = n, where every x is 1."""
    n = 6000
    data = {"P": sparse.eye_array(n, format="csr"), "A": np.ones((1, n)), "a": [n], "c": [0] * n}
    tracemalloc.start()
    try:
        result = MODEL.solve(data, solver="schur")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.objective == approx(n / 2)
    assert peak < 8 * n * n / 4
