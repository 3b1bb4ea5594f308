"""A sweep follows paths, and finds what separate solves would."""

import weakref

import numpy as np
import pytest

import svmdsl
from svmdsl import progress
from svmdsl.fitting import FitOptions
from svmdsl.fitting.folds import CrossValidation
from svmdsl.options import DataOptions
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.held import HeldRows
from svmdsl.risk.solving import RiskSolver
from svmdsl.study import Interrupted, design, tasks
from svmdsl.study.splits import read_splits
from tests.samples import clouds

OWN = """
data X[n, d]
data y[n] in {-1, 1}
param price = 1
param width = 1
var w[d]
var b
minimize norm(w)^2 / price + mean(max(0, width - y * (X @ w + b))^2)
decision(x[d]) = w @ x + b
"""


def noisy(rows, features=3):
    random = np.random.default_rng(0)
    y = random.choice([-1.0, 1.0], rows)
    return {"X": random.normal(size=(rows, features)) + y[:, None] / 2, "y": y}


def trials_of(model, params, cv=None):
    (splits,) = read_splits(
        [model.request], (None, "overlapping", None), DataOptions(), cv
    ).values()
    values = design.parameter_values(params, [model])
    plan = design.Design([model], ["auto"], values, {}, None, [], False)
    return plan.trials({model.request: splits}, FitOptions())


@pytest.fixture
def starts(monkeypatch):
    """Whether each fit by a method on the risk form had a start."""
    solve, found = RiskSolver.solve, []

    def recorded(solver, method, start, job):
        found.append(start is not None)
        return solve(solver, method, start, job)

    monkeypatch.setattr(RiskSolver, "solve", recorded)
    return found


@pytest.mark.parametrize(
    "model", [svmdsl.load("kernel_rbf"), svmdsl.load("soft_margin").with_kernel("rbf")]
)
def test_a_path_runs_along_the_parameter_that_leaves_the_kernel_alone(model):
    paths = [e.path for e in tasks.paths_of(trials_of(model, {"gamma": [1, 2, 3], "C": [10, 1]}))]
    found = [[(trial.given["gamma"], trial.given["C"]) for trial in path] for path in paths]
    assert found == [[(gamma, 1), (gamma, 10)] for gamma in (1, 2, 3)]


@pytest.mark.parametrize(
    ("model", "rows", "params"),
    [
        (svmdsl.load("soft_margin"), 4000, {"C": [0.01, 0.02, 1, 1.5, 100]}),
        (svmdsl.load("nu_svm"), 4000, {"nu": [0.5, 0.51, 0.9]}),
        (svmdsl.parse(OWN), 4000, {"price": [1, 10, 100]}),
        (svmdsl.parse(OWN), 4000, {"width": [1, 2]}),
        (svmdsl.load("soft_margin").with_kernel("rbf"), 600, {"C": [0.1, 1, 10]}),
        (svmdsl.load("kernel_rbf"), 600, {"gamma": [0.5, 1]}),
    ],
)
def test_each_fit_is_that_of_a_cold_solve(model, rows, params, starts):
    data = noisy(rows)
    study = svmdsl.compare(model, data, params)
    assert starts == [False] + [True] * (len(study) - 1)
    for warm in study:
        cold = model.solve(data, warm.params)
        assert (warm.status, warm.bound_source) == ("optimal", "checked")
        assert warm.objective == pytest.approx(cold.objective, rel=1e-6)
        assert warm.decision_function(data) == pytest.approx(cold.decision_function(data), abs=1e-3)


def test_a_start_does_not_choose_among_the_optima_of_a_linear_programme(starts):
    svmdsl.compare("l1_norm", "overlapping", {"C": [1, 2]})
    assert starts == [False, False]


def test_a_kernel_is_worked_out_once_for_a_path(monkeypatch):
    whole, evaluated = [], Gram._evaluated

    def counted(gram, *more):
        whole.append(gram.shape == (80, 80))
        return evaluated(gram, *more)

    monkeypatch.setattr(Gram, "_evaluated", counted)
    svmdsl.compare("kernel_rbf", "overlapping", {"C": [1, 2, 3], "gamma": [1, 2]}, jobs=1)
    assert sum(whole) <= 2 * 2


def test_paths_are_cut_to_keep_workers_busy_and_resumed_after_a_turn(monkeypatch):
    monkeypatch.setattr(tasks, "TURN_SECONDS", 1e-9)
    model, params = svmdsl.load("soft_margin"), {"C": "1..8:8"}
    schedule = tasks.Schedule(trials_of(model, params, CrossValidation(2, 0)))
    schedule.share_among(2)
    assert [len(task.path) for task in schedule.waiting()] == [4] * 6
    while waiting := schedule.waiting():
        schedule.enter(waiting[0], *waiting[0].turn(schedule.splits(waiting[0])))
        rest = [task for task in schedule.waiting() if task not in waiting]
        assert [len(task.path) + 1 for task in rest] in ([], [len(waiting[0].path)])
        assert all(task.starts for task in rest)
    alone = svmdsl.compare(model, "overlapping", params, cv=2)
    for row, expected in zip(schedule.rows().values(), alone, strict=True):
        assert row.result.objective == pytest.approx(expected.objective) and row.cv == expected.cv


def test_ctrl_c_keeps_the_start_of_a_path():
    def listener(words, _):
        if words.startswith("2 of"):
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as stop, progress.listening(listener):
        svmdsl.compare("soft_margin", "overlapping", {"C": [3, 1, 2]})
    assert stop.value.comparison.names == ("soft_margin C=1", "soft_margin C=2")


def test_the_rows_that_a_path_held_are_freed_when_it_ends(monkeypatch):
    made, living, most = HeldRows.__init__, weakref.WeakSet(), []

    def counted(self, *fields):
        made(self, *fields)
        living.add(self)
        most.append(len(living))

    monkeypatch.setattr(HeldRows, "__init__", counted)
    grid = {"C": [1, 2, 4], "gamma": [1, 2]}
    study = svmdsl.compare("soft_margin", clouds(0, 600, 2), grid, kernels="rbf")
    assert (len(study), most, len(living)) == (6, [1, 1], 0)
