"""A loop or a list that covers only part of an axis is never read as the whole axis."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl.normal.canonical import canonical
from tests.risk.test_as_written import DATA, HINGE, margins, parsed, ridge, t, w
from tests.samples import DECISION

SLACKS = "var t[n] >= 0; minimize w @ w + "
ROWS = "; s.t.; t >= 1 - y * f"
CASES = {
    "sum([t[i] for i in 1..5])" + ROWS: (cp.sum(t[:5]), HINGE),
    "sum(t) + sum([w[j] for j in 1..2])" + ROWS: (cp.sum(t) + w[0] + w[1], HINGE),
    "sum(t) + norm([w[j] for j in 1..2], 1)" + ROWS: (cp.sum(t) + cp.norm1(w[:2]), HINGE),
    "sum(t); s.t.; [t[i] for i in 1..5] >= [1 - y[i] * f[i] for i in 1..5]": (
        cp.sum(t),
        [t >= 0, t[:5] >= 1 - margins[:5]],
    ),
}


@pytest.mark.parametrize("text", CASES)
def test_a_list_of_some_entries_has_the_optimum_of_cvxpy_and_so_has_its_dual(text):
    cost, constraints = CASES[text]
    optimum = cp.Problem(cp.Minimize(ridge + cost), constraints).solve(cp.CLARABEL)
    model = parsed(SLACKS + text)
    assert model.solve(DATA).objective == approx(optimum, 1e-5)
    assert model.dual().solve(DATA).objective == approx(optimum, 1e-5)
    try:
        assert model.solve(DATA, solver="newton").objective == approx(optimum, 1e-5)
    except svmdsl.SvmError as error:
        assert "newton needs" in error.message


def test_rows_for_some_slacks_are_not_described_as_rows_for_all():
    some = "sum(t); s.t.; [t[i] for i in 1..5] >= [1 - y[i] * f[i] for i in 1..5]"
    first, second = (parsed(SLACKS + each + DECISION) for each in (some, "sum(t)" + ROWS))
    assert canonical(first.program) != canonical(second.program)


@pytest.mark.parametrize(
    "term",
    ["[1, 2, 3, 4] @ w", "[w[1], w[2]] @ X[1]", "s[1..5] @ w", "sum([w[1], b][j] for j in d)"],
)
def test_newton_does_not_solve_a_model_whose_lengths_do_not_match(term):
    with pytest.raises(svmdsl.SvmError):
        parsed(f"minimize w @ w + sum(max(0, 1 - y * f)) + {term}").solve(DATA, solver="newton")


@pytest.mark.parametrize(
    ("text", "solver"),
    [
        ("minimize w @ w + sum(max(0, 1 - y[i] * f[i]) for i in 5..n)", "newton"),
        ("minimize w @ w + sum(max(0, 1 - y[i] * f[i]) for i in 5..n)", "clarabel"),
        (SLACKS + "sum(t); s.t.; t[i] >= 1 - y[i] * f[i] for i in 5..n", "clarabel"),
    ],
)
def test_a_loss_over_a_range_has_support_rows(text, solver):
    loss = cp.sum(cp.pos(1 - margins[4:]))
    cp.Problem(cp.Minimize(ridge + loss)).solve(cp.CLARABEL)
    expected = np.flatnonzero(margins.value[4:] < 1 + 1e-5) + 5
    assert list(parsed(text + DECISION).solve(DATA, solver=solver).fit.support) == list(expected)


@pytest.mark.parametrize("part", ["h[i] for i in 1..d", "[h[i] for i in 1..d]"])
def test_a_kernel_keeps_a_loop_over_as_many_rows_as_there_are_features(part):
    loss = cp.pos(1 - margins)
    optimum = cp.Problem(cp.Minimize(ridge + cp.sum(loss) + cp.sum(loss[:3]))).solve(cp.CLARABEL)
    model = parsed(f"let h = max(0, 1 - y * f); minimize w @ w + sum(h) + sum({part})" + DECISION)
    result = model.with_kernel("poly").solve(DATA, {"degree": 1, "gamma": 1})
    assert result.objective == approx(optimum, 1e-5)
