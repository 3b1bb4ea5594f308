"""Every installed backend runs the suite that ships for other packages."""

from dataclasses import replace

import pytest

from svmdsl.backends import available, conformance
from svmdsl.backends.clarabel import Clarabel

CASES = [case for each in available() if each.version() for case in conformance.cases(each.name)]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_conformance(case):
    case()


def test_the_cases_follow_what_a_solver_declares():
    highs, clarabel = (
        {c.check.__name__ for c in conformance.cases(n)} for n in ("highs", "clarabel")
    )
    assert "a_knapsack_against_every_subset" in highs - clarabel
    assert "cones_and_their_duals" in clarabel - highs
    assert "the_nearest_whole_point" not in highs | clarabel


@pytest.mark.parametrize(
    "spoil, caught_by",
    [
        (lambda claim: replace(claim, y=[-y for y in claim.y]), "duals_are_finite_differences"),
        (lambda claim: replace(claim, y=None), "a_textbook_lp"),
        (lambda claim: replace(claim, x=[1.001 * x for x in claim.x]), "a_textbook_svm"),
        (lambda claim: replace(claim, status="optimal"), "infeasible"),
    ],
)
def test_a_faulty_solver_fails_it(spoil, caught_by, monkeypatch):
    minimise = Clarabel.minimise
    monkeypatch.setattr(Clarabel, "minimise", lambda *given: spoil(minimise(*given)))
    (case,) = (each for each in conformance.cases("clarabel") if each.check.__name__ == caught_by)
    with pytest.raises(AssertionError):
        case()
