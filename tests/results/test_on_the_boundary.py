"""A row that lies exactly on a boundary gets one prediction, whichever solver found the fit."""

from itertools import product

import numpy as np
import pytest

import svmdsl

GRID = np.array([*product(range(-6, 7), repeat=2)], float)
SOLVERS = ["auto", "newton", "smo", "clarabel"]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", ["soft_margin", "soft_margin_dual"])
def test_a_score_of_0_predicts_the_positive_class(name, solver, tmp_path):
    # The boundary is the perpendicular bisector of the two nearest rows: 3 x1 + 6 x2 = 9.
    data = {"X": [[-0.5, -2], [2.5, 4], [-3, -4], [5, 6]], "y": [-1, 1, -1, 1]}
    result = svmdsl.load(name).solve(data, {"C": 10}, solver)
    result.save(tmp_path / "a.fit")
    side = GRID @ [3, 6] - 9
    for fit in result, svmdsl.load_fit(tmp_path / "a.fit"):
        assert np.array_equal(np.sign(fit.decision_function(GRID)), np.sign(side))
        assert np.array_equal(fit.predict(GRID), np.where(side >= 0, 1, -1))


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_axes_of_exclusive_or_are_its_boundary(solver):
    data = {"X": [[0.7, 0.7], [-0.7, -0.7], [0.7, -0.7], [-0.7, 0.7]], "y": [1, 1, -1, -1]}
    model = svmdsl.load("soft_margin").with_kernel("poly")
    result = model.solve(data, {"C": 100, "degree": 2, "coef0": 1, "gamma": 1}, solver)
    assert np.array_equal(result.predict(GRID), np.where(GRID.prod(axis=1) >= 0, 1, -1))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_pair_s_score_of_0_votes_for_its_second_class(solver):
    centres = np.array([[-0.5, -2], [2.5, 4], [40, -41]])
    result = svmdsl.load("soft_margin").solve({"X": centres, "y": [1, 2, 3]}, {"C": 10}, solver)
    assert np.array_equal(result.predict(GRID), np.where(GRID @ [3, 6] >= 9, 2, 1))


def test_a_huge_row_does_not_hide_the_others_scores():
    data = {"X": [[-1.0], [1.0], [-2.0], [2.0], [1e9]], "y": [-1, 1, -1, 1, 1]}
    result = svmdsl.load("hard_margin").solve(data)
    assert result.predict([[-1e-3], [1e-3]]).tolist() == [-1, 1]
