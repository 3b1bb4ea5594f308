"""Which solver answers, and what happens when it fails or runs out of time."""

import time

import pytest
from pytest import approx

import svmdsl
from svmdsl import backends
from svmdsl.problem import Answer
from tests.samples import LI_HANG, clouds
from tests.solving.solvers import INSTALLED, QP, each_qp_solver, replace, solve


def fail(self, problem, settings, start):
    return Answer("unsolved", reason=f"{self.name} broke down")


def stall(self, problem, settings, start):
    assert settings.time_limit is not None, "a solver that cycles would never return"
    time.sleep(settings.time_limit)
    return Answer("unsolved", reason="it reached the time limit")


def forbidden(self, problem, settings, start):
    pytest.fail(f"{self.name} was called")


def test_auto_chooses_by_class_and_size():
    cone = "var u[2]\nminimize u[1]\nsubject to\n  disc: norm(u) <= 1\n"
    assert solve("soft_margin", LI_HANG, "auto").solver == "highs"
    assert solve("soft_margin", clouds(0, n=600, d=20), "auto").solver == "newton"
    problem = svmdsl.load("soft_margin").compile(clouds(0, n=600, d=20))
    assert svmdsl.solving.plan(problem, "auto").first.candidates[0][0].name == "schur"
    assert solve(cone, None, "auto").solver == "clarabel"
    assert solve("var k integer in [0, 3]\nmaximize k\n", None, "auto").solver == "highs"


@pytest.mark.parametrize(
    ("broken", "next_one"),
    [(["highs"], "schur"), (["highs", "schur"], "piqp"), (["highs", "schur", "piqp"], "clarabel")],
)
def test_auto_moves_on_from_a_failure(broken, next_one, monkeypatch):
    for solver in broken:
        replace(monkeypatch, solver, solve=fail)
    result = solve("soft_margin", LI_HANG, "auto")
    assert (result.solver, result.objective) == (next_one, approx(0.25))


def test_auto_moves_on_from_a_stall(monkeypatch):
    replace(monkeypatch, "highs", solve=stall)
    result = svmdsl.load("soft_margin").solve(LI_HANG)
    assert (result.status, result.solver, result.objective) == ("optimal", "schur", approx(0.25))


def test_when_all_fail_each_reason_is_given(monkeypatch):
    for solver in INSTALLED:
        replace(monkeypatch, solver, solve=fail)
    result = solve("soft_margin", LI_HANG, "auto", "unsolved")
    for solver in ("highs", "piqp", "clarabel"):
        assert f"{solver} broke down" in result.reason


@pytest.mark.parametrize("solver", QP)
def test_a_named_solver_is_never_swapped(solver, monkeypatch):
    for other in INSTALLED:
        replace(monkeypatch, other, solve=forbidden)
    replace(monkeypatch, solver, solve=fail)
    result = solve("soft_margin", LI_HANG, solver, "unsolved")
    assert result.reason == f"{solver} broke down"


@each_qp_solver
def test_no_time_is_unsolved(solver):
    result = svmdsl.load("soft_margin").solve(clouds(0), None, solver, 1e-6)
    assert result.status == "unsolved"
    assert "time limit" in result.reason


@pytest.mark.slow
def test_a_solver_that_crawls_is_stopped():
    """HiGHS needs far more than ten seconds for this."""
    result = svmdsl.load("soft_margin").solve(clouds(0, 4000, 100), None, "highs", 0.1)
    assert result.status == "unsolved"
    assert "time limit" in result.reason


def test_a_search_has_a_time_limit_by_default(monkeypatch):
    limits, real = [], type(backends.find("highs")).solve

    def watched(self, problem, settings, start):
        limits.append(settings.time_limit)
        return real(self, problem, settings, start)

    replace(monkeypatch, "highs", solve=watched)
    assert svmdsl.parse("var k integer in [0, 3]\nmaximize k\n").solve().objective == 3
    assert 0 < limits[0] <= 60


def test_native_options_need_a_named_solver():
    with pytest.raises(svmdsl.SvmError, match="--solver"):
        svmdsl.load("soft_margin").solve(LI_HANG, solver_options={"max_iter": 5})
