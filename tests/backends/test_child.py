"""Solves in a child process: Ctrl-C, crashes, workers, and platforms that do not fork."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from joblib import Parallel, delayed
from pytest import approx

import svmdsl
from svmdsl import child, progress
from svmdsl.backends import Settings, available, find
from svmdsl.backends.clarabel import Clarabel
from svmdsl.errors import SvmError
from svmdsl.problem import Feature
from svmdsl.problem.deadline import Deadline
from tests.backends.problems import WYNDOR, tangle

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")

ENDLESS = """
import sys
from svmdsl import child
from svmdsl.backends import Settings, find
from tests.backends import problems

child.can_fork = lambda: {forks}
try:
    find({name!r}).solve(problems.{problem}(), Settings(verbose=True))
except KeyboardInterrupt as stop:
    print("stopped", stop.args)
    print("the end", file=sys.stderr)
"""


def family(pid):
    """The living descendants of a process."""
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += map(int, children.read_text().split())
    return [each for first in found for each in (first, *family(first))]


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def stop_a_solve(backend, how, folder, forks=True):
    problem = "market_split" if backend.takes({Feature.INTEGERS}) else "tangle"
    code = ENDLESS.format(name=backend.name, problem=problem, forks=forks)
    with subprocess.Popen(
        [sys.executable, "-c", code],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "TMPDIR": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not family(process.pid) or not any(folder.glob("*/log")):
                assert process.poll() is None
                time.sleep(0.02)
            time.sleep(0.3)
            solvers = family(process.pid)
            process.send_signal(how)
            out, err = process.communicate(timeout=30)
        finally:
            process.kill()
    patience = time.monotonic() + 30
    while any(map(running, solvers)) and time.monotonic() < patience:
        time.sleep(0.02)
    assert solvers and not any(map(running, solvers))
    return process.returncode, out, err


INSTALLED = [b for b in available() if b.version() and b.takes(frozenset()) and not b.speciality]


@linux
@pytest.mark.slow
@pytest.mark.parametrize(
    "backend, forks",
    [pytest.param(each, True, id=each.name) for each in INSTALLED] + [(find("piqp"), False)],
)
def test_ctrl_c_is_a_plain_keyboard_interrupt_and_leaves_nothing(backend, forks, tmp_path):
    code, out, err = stop_a_solve(backend, signal.SIGINT, tmp_path, forks)
    assert (code, out) == (0, "stopped ()\n") and err.endswith("the end\n")
    assert "Traceback" not in err and not any(tmp_path.iterdir())


@linux
@pytest.mark.slow
@pytest.mark.parametrize("forks", [True, False])
@pytest.mark.parametrize("backend", [find("clarabel"), INSTALLED[-1]], ids=lambda each: each.name)
def test_a_solver_dies_with_a_parent_that_is_killed(backend, forks, tmp_path):
    assert stop_a_solve(backend, signal.SIGKILL, tmp_path, forks)[0] == -signal.SIGKILL


@linux
def test_ctrl_c_during_the_fork_is_not_lost():
    code = (
        "import os, signal; from svmdsl.backends import Settings, find;"
        "from tests.backends.problems import WYNDOR;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT));"
        "find('piqp').solve(WYNDOR, Settings(options={'max_iter': 99}))"
    )
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert ended.returncode == -signal.SIGINT and b"ignored" not in ended.stderr


class Crashing(Clarabel):
    def run(self, *_):
        os.abort() if sys.platform == "win32" else os.kill(os.getpid(), signal.SIGKILL)


def test_a_crash_is_unsolved():
    answer = Crashing().solve(tangle(600), Settings())
    assert answer.status == "unsolved" and "crashed" in answer.reason


@pytest.fixture
def no_fork(monkeypatch):
    monkeypatch.setattr(child, "can_fork", lambda: False)


@linux
def test_only_a_process_with_one_thread_is_forked():
    code = """
import os, threading
from concurrent.futures import ThreadPoolExecutor
from svmdsl import child

os.register_at_fork(before=lambda: print("fork with", threading.active_count(), flush=True))
assert child.call(os.getppid) == os.getpid()
with ThreadPoolExecutor(2) as pool:
    assert set(pool.map(child.call, [os.getppid] * 4)) == {child.call(os.getppid), os.getpid()}
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "fork with 1\n"


@pytest.mark.slow
@linux
def test_a_fork_does_not_wait_for_the_threads_of_an_earlier_highs():
    code = """
import highspy
from svmdsl.backends import Settings, find
from tests.backends.problems import knapsack

highs = highspy.Highs()
highs.silent()
highs.setOptionValue("threads", 4)
highs.run()
for options in ({}, {"threads": 2}):
    problem = knapsack(range(20, 60), range(27, 67), 500.5)
    print(find("highs").solve(problem, Settings(30, options)).status)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "optimal\n" * 2


def test_a_jobs_reports_of_progress_are_passed_on():
    heard = []
    with progress.listening(lambda doing, _: heard.append(doing)):
        child.call(partial(progress.report, "half way"))
    assert heard == ["half way"]


def what_the_input_holds():
    return sys.stdin.read(), "scipy.linalg" in sys.modules


def test_without_fork_no_thread_waits_on_standard_input(no_fork):
    """On Windows, that would hang the loading of SciPy's libraries."""
    assert child.call(what_the_input_holds, Deadline.after(60).at) == ("", True)


def on_the_main_thread():
    return threading.current_thread() is threading.main_thread()


def test_a_job_runs_on_the_main_thread():
    """Only there does gurobipy give an error's text."""
    assert child.call(on_the_main_thread)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(child.call, on_the_main_thread).result()


@pytest.mark.slow
def test_without_fork_the_time_limit_leaves_out_starting_python(no_fork, monkeypatch, tmp_path):
    """Python is made to take longer to start than the limit and its grace together."""
    child._end_idle_interpreters()
    (tmp_path / "sitecustomize.py").write_text("import time; time.sleep(3)")
    monkeypatch.syspath_prepend(tmp_path)
    model = svmdsl.parse("var x >= 1\nvar z >= 0\nminimize x + z\nsubject to\n x + 2*z >= 3")
    result = model.solve(solver="piqp", solver_options={"max_iter": 99}, time_limit=2)
    assert result.status == "optimal" and result.objective == approx(2)


def test_without_fork_an_interpreter_is_kept_until_a_job_overruns(no_fork):
    first = child.call(os.getpid)
    assert child.call(os.getpid) == first != os.getpid()
    with pytest.raises(TimeoutError):
        child.call(partial(time.sleep, 600), Deadline.after(0.05).at)
    assert not running(first) and child.call(os.getpid) != first


def test_without_fork(no_fork, capfd):
    clarabel = find("clarabel")
    assert clarabel.solve(WYNDOR, Settings(verbose=True)).x["x"] == approx([2, 6])
    out, err = capfd.readouterr()
    assert not out and "Solved" in err
    with pytest.raises(SvmError, match="did you mean max_iter"):
        clarabel.solve(WYNDOR, Settings(options={"max_itr": 1}))
    assert "time limit" in find("piqp").solve(tangle(), Settings(time_limit=0.01)).reason


@pytest.mark.parametrize("solver", ["branch", "scip", "pyomo:ipopt"])
@pytest.mark.parametrize(
    "text, optimum",
    [
        ("var x in [-3, 2]\nvar z\nminimize z^2 - abs(x)", -3),
        ("var x[2]\nminimize x[1] + x[2]\nsubject to\n norm(x) <= 2", -(8**0.5)),
        ("var x\nminimize exp(x) - x + log(1 + exp(x)) - x / 2", 1 + math.log(2)),
    ],
)
def test_without_fork_each_kind_of_cone_arrives_as_itself(no_fork, solver, text, optimum):
    takes = solver == "scip" or (solver == "branch") == ("abs" in text)
    if not (takes and any(each.name == solver and each.version() for each in available())):
        pytest.skip(f"{solver} is not installed, or does not take this model")
    assert svmdsl.parse(text).solve(solver=solver).objective == approx(optimum)


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["loky", pytest.param("multiprocessing", marks=linux)])
def test_inside_joblibs_workers(workers):
    """Those of `multiprocessing` are daemons, as Dask's are."""
    job = delayed(find("piqp").solve)(WYNDOR, Settings(options={"max_iter": 99}))
    for answer in Parallel(2, backend=workers)([job, job]):
        assert answer.x["x"] == approx([2, 6])


@pytest.mark.slow
def test_from_several_threads_before_any_solver_is_imported():
    code = (
        "import sys; from concurrent.futures import *; from svmdsl.backends import *;"
        "from tests.backends.problems import WYNDOR;"
        "solve = lambda each: each.solve(WYNDOR, Settings(30)).status;"
        "print(*set(ThreadPoolExecutor(8).map(solve, [*map(find, sys.argv[1:])])))"
    )
    line = [sys.executable, "-c", code, *(each.name for each in INSTALLED)]
    assert subprocess.check_output(line, text=True) == "optimal\n"


def test_from_several_threads_at_once(capfd):
    with ThreadPoolExecutor(4) as pool:
        for answer in pool.map(lambda each: each.solve(WYNDOR, Settings()), INSTALLED * 4):
            assert answer.status == "optimal", answer.reason
            assert answer.x["x"] == approx([2, 6])
    os.write(1, b"still here")
    assert capfd.readouterr() == ("still here", "")


FORKED_BY_THE_CALLER = """
import os, threading, time
import highspy
from svmdsl import child

highs = highspy.Highs()
highs.silent()
highs.setOptionValue("threads", 4)
highs.minimize(highs.addVariable(1, 2))
if os.fork() == 0:
    threads = [threading.Thread(target=time.sleep, args=[0.05]) for _ in range(12)]
    [each.start() for each in threads]
    [each.join() for each in threads]
    print(child.call(lambda: 6 * 7), flush=True)
    os._exit(0)
os.wait()
"""


@linux
def test_a_process_that_the_caller_forked_after_using_highs_can_have_a_child():
    command = [sys.executable, "-c", FORKED_BY_THE_CALLER]
    assert subprocess.run(command, capture_output=True, text=True, timeout=60).stdout == "42\n"
