"""Rounding residue in a constant proves no infeasibility; a small number that is meant does."""

import pytest
from pytest import approx

import svmdsl

RESIDUE = 0.3 - 0.1 - 0.2


def solved(relation, c):
    text = f"data c[n]\nvar x[n] >= 0\nminimize sum(x)\nsubject to\n  x {relation} c"
    return svmdsl.parse(text).solve({"c": c})


@pytest.mark.parametrize(
    ("relation", "c", "objective"),
    [("==", [RESIDUE], 0), ("==", [1e4 * 0.3 - 3000 - 2**-40, 500], 500), ("<=", [RESIDUE, 1], 0)],
)
def test_residue_in_the_data_is_zero(relation, c, objective):
    result = solved(relation, c)
    assert (result.status, result.objective) == ("optimal", approx(objective))


@pytest.mark.parametrize(
    ("relation", "c"),
    [("==", [-1e-17, 1]), ("==", [-(2**-40), 2**-39]), ("<=", [-(2**-52)] * 2), ("==", [-1, 1e15])],
    ids=["every digit", "not dwarfed", "a shared margin", "not small"],
)
def test_a_small_constant_that_is_meant_stands(relation, c):
    assert solved(relation, c).status != "optimal"


def test_rows_that_differ_by_rounding_are_no_contradiction():
    text = (
        "var x\nvar z\nminimize x - z\nsubject to\n  x + z >= 0.1 + 0.2\n  x + z <= 0.3\n  x >= z"
    )
    result = svmdsl.parse(text).solve()
    assert (result.status, result.objective) == ("optimal", approx(0, abs=1e-12))
