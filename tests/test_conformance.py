"""Every installed backend runs the suite that ships for other packages."""

from dataclasses import replace

import pytest

from svmdsl import conformance
from svmdsl.backends import available
from svmdsl.backends.clarabel import Clarabel

CASES = [case for each in available() if each.version() for case in conformance.cases(each.name)]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_conformance(case):
    case()


def test_the_cases_follow_what_a_solver_declares():
    highs, clarabel = ({c.name for c in conformance.cases(n)} for n in ("highs", "clarabel"))
    assert "a_knapsack" in highs - clarabel
    assert "cones" in clarabel - highs
    assert "the_nearest_whole_point" not in highs | clarabel


@pytest.mark.parametrize(
    "spoil, caught_by",
    [
        (lambda claim: replace(claim, y=[-y for y in claim.y]), "rows_of_each_sense"),
        (lambda claim: replace(claim, y=claim.y[::-1]), "cones"),
        (lambda claim: replace(claim, y=[-y for y in claim.y]), "an_infeasible_lp"),
        (lambda claim: replace(claim, x=claim.x[::-1]), "unbounded"),
        (lambda claim: replace(claim, y=None), "a_textbook_lp"),
        (lambda claim: replace(claim, x=[1.001 * x for x in claim.x]), "a_textbook_svm"),
        (lambda claim: replace(claim, status="optimal"), "an_infeasible_qp"),
    ],
)
def test_a_faulty_solver_fails_it(spoil, caught_by, monkeypatch):
    minimise = Clarabel.minimise
    monkeypatch.setattr(Clarabel, "minimise", lambda *given: spoil(minimise(*given)))
    (case,) = (each for each in conformance.cases("clarabel") if each.name == caught_by)
    with pytest.raises(AssertionError):
        case()
