"""Solvers that other packages add: a real one, and broken ones."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

import svmdsl
from svmdsl import backends, child

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "svmdsl-osqp"

# Li Hang, Statistical Learning Methods, example 7.1: w = (1/2, 1/2) and b = -2.
HANG = {"X": [[3, 3], [4, 3], [1, 1]], "y": [1, 1, -1]}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder to install packages in."""
    (folder := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(folder)
    backends._plugins.cache_clear()
    yield folder
    backends._plugins.cache_clear()
    child._end_idle_interpreters()
    for name in ("little", "svmdsl_osqp"):
        sys.modules.pop(name, None)


@pytest.mark.slow
def test_the_osqp_example(site, tmp_path):
    pytest.importorskip("osqp")
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}

    def python(*arguments):
        command = [sys.executable, "-m", *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, cwd=tmp_path
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    python("pip", "install", "--no-deps", "--target", site, source)
    assert " passed" in python("pytest", "-q", "--import-mode=importlib", source / "test_osqp.py")
    listed = {each["name"]: each for each in json.loads(python("svmdsl", "solvers", "--json"))}
    assert listed["osqp"]["solves"] == ["LP", "QP"] and listed["osqp"]["version"]

    model = svmdsl.load("hard_margin")
    result = model.solve(HANG, solver="osqp", solver_options={"max_iter": "5000"})
    assert (result.status, result.solver, result.bound_source) == ("optimal", "osqp", "checked")
    assert result["w"] == approx([0.5, 0.5]) and result.predict([[0, 0], [5, 5]]).tolist() == [
        -1,
        1,
    ]
    assert model.solve(HANG).solver == "highs"
    with pytest.raises(svmdsl.SvmError, match="did you mean max_iter"):
        model.solve(HANG, solver="osqp", solver_options={"max_itr": 1})


EAGER = """
import os, sys, time
from svmdsl.backends import QP, ArraySolver, Claim, Suitability
from svmdsl.backends.piqp import Piqp

class Solver(ArraySolver):
    package, classes = "numpy", (QP,)

    def suitability(self, shape):
        return Suitability(1.0, "it is keen", patience=0.2)

    def minimise(self, form, request):
        print("chatter")
        return Piqp().minimise(form, request)
"""


def install(site, code, name="little"):
    (info := site / "little-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: little\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[svmdsl.backends]\n{name} = little:Solver\n")
    (site / "little.py").write_text(code)


def solved_by(**options):
    result = svmdsl.load("hard_margin").solve(HANG, **options)
    assert result.status == "optimal" and result["w"] == approx([0.5, 0.5])
    return result.solver


@pytest.mark.parametrize("forks", [True, False])
def test_auto_takes_a_plug_in_that_suits_best(site, forks, monkeypatch, capfd):
    if not forks:
        monkeypatch.setattr(child, "can_fork", lambda: False)
    install(site, EAGER.replace("0.2", "60"))
    assert solved_by() == "little" and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "code, cause",
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("def Solver(:", "syntax"),
        ("raise SystemExit('no licence')", "no licence"),
        ("class Solver: pass", "not a subclass"),
        (EAGER.replace("minimise(self", "other(self"), "minimise"),
        (EAGER.replace("(QP,)", "('QP',)"), "classes"),
        (EAGER + "    def version(self): 1 / 0", "division by zero"),
    ],
    ids=range(7),
)
def test_one_that_does_not_load_is_listed_with_the_cause(site, code, cause):
    install(site, code)
    assert solved_by() == "highs"
    (listed,) = (each for each in backends.available() if each.name == "little")
    assert listed.version() is None and cause in listed.install
    with pytest.raises(svmdsl.SvmError, match=f"little:Solver, is broken: .*{cause}"):
        solved_by(solver="little")


@pytest.mark.parametrize(
    "body, reason",
    [
        ("raise RuntimeError('no licence')", "little failed: no licence"),
        ("sys.exit('no licence')", "little failed: no licence"),
        ("os._exit(1)", "little crashed"),
        ("time.sleep(600)", "little reached the time limit"),
        ("return None", "little failed"),
        ("return Claim('optimal', [1.0])", "its x has the shape (1,)"),
        ("return Claim('infeasible')", "little said infeasible, but"),
    ],
)
def test_one_that_fails_to_solve_is_unsolved_and_auto_goes_on(site, body, reason):
    install(site, EAGER.replace('print("chatter")', body))
    assert solved_by() == "highs"
    limit = 0.2 if "sleep" in body else None
    result = svmdsl.load("hard_margin").solve(HANG, solver="little", time_limit=limit)
    assert result.status == "unsolved" and reason in result.reason


@pytest.mark.parametrize(
    "judgement", ["1 / 0", "None", "Suitability('high', '')", "Suitability(1, '', None)"]
)
def test_one_that_cannot_judge_is_used_only_by_name(site, judgement):
    install(site, EAGER.replace('Suitability(1.0, "it is keen", patience=0.2)', judgement))
    assert (solved_by(), solved_by(solver="little")) == ("highs", "little")


def test_a_library_that_does_not_import_is_unsolved(site):
    install(site, EAGER + "    modules = ('no_such_library',)")
    assert solved_by() == "highs"
    assert "no_such_library" in svmdsl.load("hard_margin").solve(HANG, solver="little").reason


@pytest.mark.parametrize("name", ["HiGHS", "auto"])
def test_a_name_of_ours_is_not_taken_over(site, name):
    install(site, EAGER, name)
    assert solved_by(solver=name) == "highs" and "little" not in sys.modules
