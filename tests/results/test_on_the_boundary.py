"""A row that lies exactly on a boundary gets one prediction, whichever solver found the fit."""

from itertools import product

import numpy as np
import pytest

import svmdsl
from svmdsl.sklearn import SvmClassifier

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


def test_the_pairs_of_an_estimator_vote_alike():
    X, y = np.array([[-0.5, -2], [2.5, 4], [40, -41]]), [1, 2, 3]
    fit = SvmClassifier(C=10, break_ties=False).fit(X, y)
    assert np.array_equal(fit.predict(GRID), np.where(GRID @ [3, 6] >= 9, 2, 1))


def test_a_pair_with_tiny_decisions_keeps_its_vote_beside_large_ones():
    X, y = np.array([[-1.0], [1], [-1], [1], [50]]), [1, 2, 1, 2, 3]
    result = svmdsl.load("soft_margin").solve({"X": X, "y": y}, {"C": 1e-9})
    assert result.predict([[-1], [1]]).tolist() == [1, 2]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rare", [2, 3, 4, 5])
def test_the_middle_of_a_tie_from_minus_1_to_1_is_0(solver, rare):
    data = {"X": np.zeros((12, 1)), "y": np.where(np.arange(12) < rare, 1, -1)}
    result = svmdsl.load("class_weighted").solve(data, {"C": 0.01}, solver)
    assert result.decision_function([[0.0]]).tolist() == [0]


@pytest.mark.parametrize("solver", ["auto", "newton"])
@pytest.mark.parametrize("ones", [11, 17, 23])
def test_two_points_are_both_on_their_ball(solver, ones):
    X = 1.0 * (np.arange(60) < ones)[:, None]
    result = svmdsl.load("svdd").with_kernel("rbf").solve({"X": X}, solver=solver)
    assert result.predict([[0], [1], [5]]).tolist() == [1, 1, -1]


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_first_class_wins_where_all_the_scores_are_0(solver):
    X = np.array([[0.0, 0], [3, 0], [0, 3], [-2, -2], [0, 0], [0, 0], [4, 1], [-1, -3]])
    data = {"X": X, "y": [1, 1, 2, 3, 2, 3, 1, 3]}
    result = svmdsl.load("crammer_singer").solve(data, solver=solver, standardize=True)
    assert result.predict([X.mean(axis=0) * (1 + 1e-15)]).tolist() == [1]
