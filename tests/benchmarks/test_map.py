import json
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

from benchmarks.cases import gaussian, separable
from benchmarks.cells import DELTA, LOSSES, PENALTIES, Cell
from benchmarks.designs import wide
from benchmarks.map import verdict
from benchmarks.measuring import Run
from benchmarks.racing import loosest, solving
from benchmarks.specialists import PIECEWISE_LINEAR, Peer, general_peers, peers_of
from benchmarks.targets import row

SIGNS = gaussian(40, 7)
DATA = {
    "signs": SIGNS,
    "separable": separable(gaussian, 40, 7),
    "numbers": SIGNS | {"y": SIGNS["y"] + np.sin(np.arange(40))},
    "classes": wide(40, 7, 3),
}


def small(loss, penalty, **more):
    return Cell(loss, penalty, DATA[LOSSES[loss].labels], 0.7, **more)


def by_cvxpy(cell):
    """Return the optimum of the cell, with its w and b."""
    X, y = cell.data["X"], cell.data["y"]
    if cell.has_classes:
        w, b, own = cp.Variable((3, 7)), cp.Variable((1, 3)), np.eye(3)[y]
        scores = X @ w.T + np.ones((len(y), 1)) @ b
        right = cp.sum(cp.multiply(own, scores), axis=1)
    else:
        w, b = cp.Variable(7), cp.Variable()
        scores = X @ w + b
    loss = {
        "hinge": lambda: cp.pos(1 - cp.multiply(y, scores)),
        "squared hinge": lambda: cp.pos(1 - cp.multiply(y, scores)) ** 2,
        "logistic": lambda: cp.logistic(-cp.multiply(y, scores)),
        "Huber": lambda: cp.huber(scores - y, DELTA) / 2,
        "squares": lambda: (scores - y) ** 2 / 2,
        "pinball": lambda: cp.abs(scores - y) / 2,
        "hard margin": lambda: cp.Constant(0),
        "softmax": lambda: cp.log_sum_exp(scores, axis=1) - right,
        "Crammer-Singer": lambda: cp.max(scores + 1 - own, axis=1) - right,
    }[cell.loss]()
    groups = [w[:, j] for j in range(7)] if cell.has_classes else [w[:5], w[5:]]
    penalty = {
        "squares": cp.sum_squares(w) / 2,
        "1-norm": cp.sum(cp.abs(w)),
        "elastic net": cp.sum(cp.abs(w)) / 2 + cp.sum_squares(w) / 4,
        "groups": sum(map(cp.norm, groups)),
    }[cell.penalty]
    rows = [cp.multiply(y, scores) >= 1] if cell.loss == "hard margin" else []
    rows += [b == 0] if cell.loss == "Crammer-Singer" else []
    problem = cp.Problem(cp.Minimize(penalty + cell.C * cp.sum(loss)), rows)
    return problem.solve(solver="CLARABEL"), w.value, b.value


def search(cell, peer, bound):
    return loosest(cell, peer, bound, 1e-3, None, lambda _: None)


@pytest.fixture(autouse=True)
def no_repeats(monkeypatch):
    monkeypatch.setattr("benchmarks.racing.REPEATS", 1)


@pytest.mark.parametrize(("loss", "penalty"), list(product(LOSSES, PENALTIES)))
def test_a_cells_text_objective_and_peers_are_one_problem(loss, penalty):
    cell = small(loss, penalty)
    optimum, w, b = by_cvxpy(cell)
    assert cell.objective(w, b) == pytest.approx(optimum, rel=1e-6)
    assert solving(cell)().bound == pytest.approx(optimum, rel=1e-6)
    peers = peers_of(cell)
    if loss in PIECEWISE_LINEAR and penalty != "groups":
        peers = peers | {"Clarabel": general_peers(cell)["Clarabel"]}
    for name, peer in peers.items():
        if not peer.compiles:
            own = replace(cell, intercept=peer.intercept)
            bound = optimum if peer.intercept == "free" else solving(own)().bound
            assert (name, search(own, peer, bound).status) == (name, "optimal")


@pytest.mark.parametrize("loss", ["hinge", "squares", "pinball"])
def test_a_kernels_peer_solves_the_same_problem(loss):
    (peer,) = peers_of(cell := small(loss, "squares", rbf=True)).values()
    own = replace(cell, intercept=peer.intercept)
    assert search(own, peer, solving(own)().bound).status == "optimal"


def test_a_peer_gets_the_loosest_tolerance_that_reaches_the_optimum():
    cell = small("squares", "squares")
    optimum, w, b = by_cvxpy(cell)
    # Moving b by e adds C n e² / 2, so this peer's relative error is half its tolerance.
    step = np.sqrt(optimum / (0.7 * 40))
    off = search(cell, Peer(lambda _, tolerance: (w, b + step * tolerance**0.5)), optimum)
    assert (off.status, off.tolerance) == ("optimal", pytest.approx(1e-6))
    assert search(cell, Peer(lambda *_: (w, b + 0.1)), optimum).status == "never"
    assert search(cell, Peer(lambda *_: (w, b)), 1.001 * optimum).status == "below the bound"


@pytest.mark.parametrize(
    ("ours", "peers", "expected"),
    [
        (Run("optimal", 1), [Run("optimal", 3), Run("capped", 2.5)], ("1, 3×", "met")),
        (Run("optimal", 1), [Run("optimal", 3), Run("optimal", 1.5)], ("1, 1.5×", "short")),
        (Run("optimal", 1), [Run("optimal", 0.5), Run("never")], ("1, 0.5×†", "missed")),
        (Run("optimal", 1), [Run("capped", 2.5)], ("1, >2.5×", "met")),
        (Run("optimal", 1), [Run("below the bound")], ("wrong bound", "missed")),
        (Run("optimal", 1), [], ("1 (5)", "met")),
        (Run("optimal", 3), [Run("never")], ("3 (15)†", "missed")),
        (Run("capped", 4), [], ("> 4", "missed")),
    ],
)
def test_a_cells_verdict(ours, peers, expected):
    results = {
        "hinge, groups, text": {"svmdsl": ours, **dict(enumerate(peers, 1))},
        "hinge, 1-norm, text": {"svmdsl": Run("optimal", 0.2), "HiGHS": Run("optimal", 9)},
    }
    assert verdict("hinge, groups, text", results) == expected


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        (Run("optimal", 1.5, 10**8), "met"),
        (Run("optimal", 2.5, 10**8), "**missed**"),
        (Run("optimal", 1.5, 2 * 10**9), "**missed**"),
        (Run("unsolved", 1.5, 10**8), "**missed**"),
    ],
)
def test_a_target_needs_its_time_its_memory_and_a_certificate(ours, expected):
    assert row("RBF dwd, 5,000×30", {"svmdsl": ours, "SVC": Run("optimal", 1)})[-1] == expected


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the harness reads /proc")
def test_the_map_runs(tmp_path):
    options = ["--only", "^logistic, squares, (tiny|text)", "--json", str(tmp_path / "runs.json")]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.map", *options, "--cap", "60"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        check=True,
        encoding="utf-8",
    )
    assert "logistic, squares, text: skipped" in done.stderr
    assert "| Loss | tiny |\n| --- | --- |\n| logistic | " in done.stdout
    runs = json.loads((tmp_path / "runs.json").read_text())["runs"]["logistic, squares, tiny"]
    assert runs["svmdsl"]["status"] == "optimal"
    assert {run["status"] for run in runs.values()} <= {"optimal", "capped"}
    assert "lbfgs" in runs
