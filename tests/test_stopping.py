"""SIGTERM, Ctrl-C and the time limit are obeyed at every stage of every route.

A stage begins where a job first enters one of svmdsl's files, and at each report of progress. A
first run counts the stages, and later runs are disturbed at one of them. So the tests know nothing
of what the stages are, and wait for no clock.
"""

import gc
import itertools
import os
import signal
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import svmdsl
from svmdsl import cli, progress
from tests.samples import HEADER, overlapping

PACKAGE = str(Path(svmdsl.__file__).parent)
COMMAND = str(Path(cli.__file__).parent)

RAMP = (
    HEADER
    + "var w[d]\nvar b\n"
    + "minimize w @ w + sum(min(2, max(0, 1 - y[i] * (w @ X[i] + b))) for i in n)"
)

ROUTES = {
    "auto": ("soft_margin", None, 40, "auto"),
    "auto on many rows": ("soft_margin", None, 1000, "auto"),
    "auto on a smooth loss": ("logistic", None, 500, "auto"),
    "highs": ("l1_norm", None, 40, "highs"),
    "schur": ("soft_margin", None, 100, "schur"),
    "smo": ("soft_margin", "rbf", 150, "smo"),
    "descent": ("soft_margin", None, 200, "descent"),
    "clarabel": ("robust", None, 300, "clarabel"),
    "branch": (RAMP, None, 6, "branch"),
}

SIGNALS = [(signal.SIGINT, KeyboardInterrupt, 130), (signal.SIGTERM, SystemExit, 143)]


class Route:
    """One job, which can be run from Python or as a command."""

    def __init__(self, folder, model, kernel, rows, solver):
        if "\n" in model:
            (folder / "model.svm").write_text(model)
            model = str(folder / "model.svm")
        data = overlapping(0, rows)
        if solver == "descent":
            data["X"] = sparse.csr_matrix(data["X"])
        dump_svmlight_file(*data.values(), str(folder / "rows.libsvm"), zero_based=False)
        self.data, self.solver = data, solver
        self.model = svmdsl.load(model).with_kernel(kernel)
        self.words = [model, "--data", str(folder / "rows.libsvm"), "--solver", solver]
        self.words += ["--kernel", kernel] if kernel else []
        self.optimum = self.python().objective

    def python(self):
        return self.model.solve(self.data, solver=self.solver, time_limit=1000)

    def command(self, name="solve", *more):
        """Run the command in this process, and give its exit code."""
        line = ["svmdsl", name, *self.words, "--time-limit", "1000", *more]
        with (
            mock.patch.object(sys, "argv", line),
            mock.patch.object(gc, "set_threshold"),
            pytest.raises(SystemExit) as ended,
        ):
            cli.main()
        return ended.value.code


@pytest.fixture(scope="module", params=ROUTES)
def route(request, tmp_path_factory):
    made = Route(tmp_path_factory.mktemp("route"), *ROUTES[request.param])
    assert made.command() == 0
    return made


@contextmanager
def watched(stage=None, disturb=None):
    """Call `disturb` as that stage begins. Gives the list of the stages, each a file or None."""
    stages, files, process = [], set(), os.getpid()

    def begin(file=None):
        stages.append(file)
        if len(stages) - 1 == stage and os.getpid() == process:
            disturb()

    def trace(frame, *_):
        file = frame.f_code.co_filename
        if file not in files and file.startswith(PACKAGE) and not file.startswith(COMMAND):
            files.add(file)
            begin(file)

    usual = sys.gettrace()
    with progress.listening(lambda *_: begin()):
        sys.settrace(trace)
        try:
            yield stages
        finally:
            sys.settrace(usual)


def some_stages(job, seed, count):
    """Stages of the job at random, one from each of so many equal parts of it."""
    with watched() as stages:
        job()
    shares = (np.arange(count) + np.random.default_rng(seed).random(count)) / count
    return (shares * len(stages)).astype(int).tolist()


@contextmanager
def handlers():
    """Handle the signals as a program might, and check that a job leaves them so."""

    def stop(*_):
        sys.exit(143)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    other = signal.signal(signal.SIGTERM, stop)
    try:
        yield
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert signal.getsignal(signal.SIGTERM) is stop
    finally:
        signal.signal(signal.SIGINT, usual)
        signal.signal(signal.SIGTERM, other)


@contextmanager
def hurried(stage):
    """From that stage on, each look at the clock finds it a day later."""
    clock, days = time.monotonic, itertools.count(1)
    patch = mock.patch.object(time, "monotonic", lambda: clock() + 86400 * next(days))
    try:
        with watched(stage, patch.start) as stages:
            yield stages
    finally:
        patch.stop()


def reports_after(stage, stages):
    return stages[stage + 1 :].count(None)


@pytest.mark.parametrize(("number", "error", "_"), SIGNALS, ids=["SIGINT", "SIGTERM"])
def test_a_signal_ends_a_solve_in_python(route, number, error, _):
    for stage in some_stages(route.python, number, 8):
        send = partial(signal.raise_signal, number)
        with handlers(), pytest.raises(error), watched(stage, send) as stages:
            route.python()
        assert reports_after(stage, stages) <= 1
    assert route.python().objective == approx(route.optimum)


@pytest.mark.slow
@pytest.mark.parametrize(("number", "_", "code"), SIGNALS, ids=["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("words", [["solve"], ["compare", "--cv", "2"]], ids=" ".join)
def test_a_signal_ends_a_command(route, words, number, _, code, capsys):
    if "--cv" in words and route.solver == "branch":
        words = words[:1]  # That model has no decision to test.
    job = partial(route.command, *words)
    assert job() == 0
    for stage in some_stages(job, number, 3):
        with handlers(), watched(stage, partial(signal.raise_signal, number)) as stages:
            assert job() == code
        assert reports_after(stage, stages) <= 1
        assert "Traceback" not in capsys.readouterr().err


def test_the_time_limit_ends_a_solve_in_python(route):
    for stage in [0, *some_stages(route.python, 0, 6)]:
        with hurried(stage) as stages:
            result = route.python()
        assert reports_after(stage, stages) <= 8  # A step may be named before it sees the clock.
        if stage and result.solved:
            assert result.objective == approx(route.optimum)
        else:
            assert result.status == "unsolved" and "time limit" in result.reason


def test_the_time_limit_ends_a_command(route, capsys):
    with hurried(0):
        assert route.command() == 3
    assert "time limit" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "kernel"), [("mkl", None), ("robust", "rbf")])
def test_the_time_limit_stops_the_factorising_of_a_kernel(name, kernel):
    """That takes minutes of this process's time, if it is done here."""
    model, data = svmdsl.load(name).with_kernel(kernel), overlapping(0, 6000, 10)
    started = time.process_time()
    result = model.solve(data, time_limit=0.1)
    assert result.status == "unsolved" and "time limit" in result.reason
    assert time.process_time() - started < 5


def test_a_signal_that_falls_in_a_destructor_is_not_lost(monkeypatch):
    class Litter:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def work(_):
        Litter()
        for _ in range(3000):
            time.sleep(0.01)

    monkeypatch.setattr(sys.modules[cli.main.__module__], "run", work)
    monkeypatch.setattr(gc, "set_threshold", lambda _: None)
    with pytest.raises(SystemExit, match="143"):
        cli.main()
