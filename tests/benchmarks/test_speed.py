import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.cases import CASES, MODELS, Faster
from benchmarks.contestants import CONTESTANTS
from benchmarks.formulations import FORMULATIONS
from benchmarks.measuring import Run, judged
from benchmarks.tables import verdict

MADE = [case for case in reversed(CASES.values()) if not case.file]
FIRST = {case.model: replace(case, rbf=False) for case in MADE}
OVERLAPPING = [case for name, case in CASES.items() if name.endswith("gaussian overlapping")]


def test_every_model_has_a_case_and_a_twin():
    assert {path.stem for path in MODELS.glob("*.svm")} <= set(FIRST) == set(FORMULATIONS)


@pytest.mark.parametrize("case", [*FIRST.values(), *OVERLAPPING], ids=lambda case: case.name)
def test_a_model_agrees_with_its_twin_and_its_true_objective(case, tmp_path):
    data = case.data(300 / case.rows)
    ours = case.load().solve(data, case.params)
    twin = CONTESTANTS["CVXPY"].prepare(case, data, tmp_path)()
    assert ours.status == case.status
    assert twin.status == ("optimal" if ours.solved else "infeasible")
    if ours.solved:
        truth = judged(case, data, twin)
        assert truth["excess"] <= 1e-6
        assert (ours.objective or 0) == pytest.approx(truth["objective"], rel=1e-6)


@pytest.mark.parametrize("name", ["gaussian", "svr", "nu_svm", "one_class"])
def test_libsvm_solves_the_same_kernel_problem(name, tmp_path):
    case = CASES[f"rbf {name}"]
    data = case.data(500 / case.rows)
    ours, peer = (CONTESTANTS[each].prepare(case, data, tmp_path)() for each in ("svmdsl", "SVC"))
    assert judged(case, data, ours)["objective"] == pytest.approx(ours.bound, rel=1e-6)
    assert judged(case, data, peer)["objective"] == pytest.approx(ours.bound, rel=1e-2)


@pytest.mark.parametrize(
    ("ours", "peer", "expected"),
    [
        (Run("optimal", 1), Run("optimal", 30), ("30×", "met")),
        (Run("optimal", 1), Run("optimal", 10), ("10×", "missed")),
        (Run("optimal", 1), Run("capped", 30), ("more than 30×", "met")),
        (Run("optimal", 1), Run("capped", 10), ("more than 10×", "not shown")),
        (Run("optimal", 1), Run("crashed"), ("a peer failed", "not shown")),
        (Run("feasible", 1), Run("optimal", 30), ("svmdsl: feasible", "missed")),
    ],
)
def test_a_target_is_met_only_when_that_is_shown(ours, peer, expected):
    results = {"nu": {"svmdsl": ours, "CVXPY": peer}}
    assert verdict(CASES["nu"], Faster(20), results) == expected


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the harness reads /proc")
def test_the_harness_runs():
    options = ["--only", "^pinball|a1a", "--scale", "0.005", "--cap", "60"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.speed", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        check=True,
        encoding="utf-8",
    )
    assert "a1a.t: skipped" in done.stderr
    times, memory, distances, target = (
        line.strip("| ").split(" | ") for line in done.stdout.splitlines() if "| pinball" in line
    )
    assert times[1] == "150×50"
    assert [float(cell) > 0 for cell in times[2:]] == [True] * 3
    assert [float(cell) >= 0 for cell in memory[2:]] == [True] * 2
    assert [float(cell) <= 1e-6 for cell in distances[2:]] == [True] * 2
    assert target[-1] in ("met", "missed")
