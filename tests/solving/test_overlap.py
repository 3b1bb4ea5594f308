"""Classes that no hyperplane separates: the proof of it, and the least bad margin."""

import numpy as np
import pytest
from pytest import approx

import svmdsl
from benchmarks.conditioning import data_set
from tests.samples import overlapping
from tests.solving.solvers import INSTALLED, LP, QP, needs_scip, replace, solve

IRIS = dict(zip("Xy", data_set("iris_versicolor_virginica"), strict=True))
FREE_MARGIN = svmdsl.load("max_margin").source.replace("var    M > 0", "var    M")

RUNS = [("feasibility", solver) for solver in LP]
RUNS += [(model, solver) for model in ("hard_margin", "max_margin") for solver in QP]


@pytest.mark.parametrize(("model", "solver"), RUNS)
@pytest.mark.parametrize(
    "data",
    [IRIS, IRIS | {"X": IRIS["X"] + 1e6}, overlapping(1, n=80, d=6)],
    ids=["iris", "shifted iris", "clouds"],
)
def test_a_few_rows_make_a_point_in_both_hulls(model, solver, data):
    result = solve(model, data, solver, "infeasible")
    overlap, (X, y) = result.overlap, data.values()
    assert result.bound_source == "checked"
    assert 2 <= len(overlap.rows) <= X.shape[1] + 2
    assert sorted(overlap.rows) in result.conflict.values()
    assert overlap.positive.tolist() == (y[overlap.rows - 1] > 0).tolist()
    assert overlap.weights.min() > 0
    for side in (overlap.positive, ~overlap.positive):
        assert overlap.weights[side].sum() == approx(1, rel=1e-12)
        mean = overlap.weights[side] @ X[overlap.rows[side] - 1]
        assert mean == approx(overlap.point, rel=0, abs=1e-8)


@needs_scip
@pytest.mark.slow
def test_a_free_margin_is_negative():
    result = solve(FREE_MARGIN, IRIS, "scip")
    assert result["M"] == approx(-0.0489857, abs=1e-7)
    assert np.linalg.norm(result["w"]) == approx(1)
    assert min(IRIS["y"] * (IRIS["X"] @ result["w"] + result["b"])) == approx(result["M"])
    assert result.bound_source == "solver"


@needs_scip
def test_auto_hands_a_free_margin_to_scip():
    """The threshold halves the overlap from 1 to 2."""
    result = solve(FREE_MARGIN, {"X": [[0], [2], [1], [4]], "y": [-1, -1, 1, 1]}, "auto")
    assert result.solver == "scip"
    assert (result["M"], result["b"]) == approx((-0.5, -1.5))


def test_without_scip_a_free_margin_is_local_or_says_what_to_install(monkeypatch):
    if "scip" in INSTALLED:
        replace(monkeypatch, "scip", version=lambda self: None)
    assert solve(FREE_MARGIN, IRIS, "auto", "local")["M"] <= -0.0489856
    result = solve(FREE_MARGIN, IRIS, "highs", "unsolved")
    assert result.objective is None
    for words in ("the best M is 0 or less", "non-convex", "pip install pyscipopt"):
        assert words in result.reason


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
@pytest.mark.parametrize("rows", [60, 300])
def test_no_kernel_separates_a_row_from_its_copy(rows, solver):
    X = np.random.default_rng(rows).standard_normal((rows, 2))
    y = np.where(X[:, 0] + np.random.default_rng(0).normal(0, 0.5, rows) > 0, 1, -1)
    X[-1], y[-1] = X[0], -y[0]
    result = svmdsl.load("hard_margin").with_kernel("rbf").solve({"X": X, "y": y}, solver=solver)
    assert (result.status, result.bound_source) == ("infeasible", "checked")
