"""Columns with no entries cost a solve nothing, and never change its answer."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.svm import SVC

import svmdsl
from svmdsl.fitting import stage
from tests.samples import DECISION, HEADER, clouds

DATA = clouds(0, 12, 2)
WIDTH, USED = 400, [3, 398]
WIDE = np.zeros((12, WIDTH))
WIDE[:, USED] = DATA["X"]
LOSS = "sum(max(0, 1 - y * (X @ w + b)))"


def solved(text, X):
    model = svmdsl.parse(f"{HEADER}var w[d]\nvar b\nminimize {LOSS} + {text}{DECISION}")
    return model.solve({"X": X, "y": DATA["y"]})


def test_only_the_used_columns_are_solved_for(monkeypatch):
    widths, solve = [], stage._solved

    def watched(own, *rest):
        widths.append(own.inputs.lengths["d"])
        return solve(own, *rest)

    monkeypatch.setattr(stage, "_solved", watched)
    result = solved("w @ w / 2", sparse.csr_array(WIDE))
    peer = SVC(kernel="linear", tol=1e-10).fit(WIDE, DATA["y"])
    assert widths == [len(USED) + 1] and result["w"] == approx(peer.coef_[0], abs=1e-5)
    assert result.fit.support.tolist() == sorted(peer.support_ + 1)


@pytest.mark.parametrize(
    "penalty",
    [
        "norm(w, 1)",
        "mean(w^2)",
        "sum(j * w[j]^2 for j in d) / 100",
        "w @ w + w[4]",
        "sum((w - 0.1)^2)",
        "w @ w + sum(max(1, w))",
        "w @ w + max(w)",
        "w @ w + sum(w)^2",
    ],
)
def test_sparse_columns_give_the_optimum_of_dense_ones(penalty):
    dense, thin = solved(penalty, WIDE), solved(penalty, sparse.csr_array(WIDE))
    assert thin.status == "optimal" and thin.objective == approx(dense.objective, rel=2e-6)


def test_a_local_solve_takes_empty_columns():
    model = svmdsl.load("bounded_hinge")
    thin = model.solve({"X": sparse.csr_array(WIDE), "y": DATA["y"]})
    narrow = model.solve(DATA)
    assert thin.status == "local" and np.flatnonzero(thin["w"]).tolist() == USED
    assert thin.decision_function(WIDE) == approx(narrow.decision_function(DATA["X"]), abs=1e-4)


@pytest.mark.parametrize(
    ("line", "factor"), [("let c = d / 40", "c"), ("let f(v) = v * d", "f(1 / 40)")]
)
def test_a_let_that_counts_the_columns_counts_the_empty_ones(line, factor):
    text = f"{HEADER}{line}\nvar w[d]\nvar b\nminimize {LOSS} + {factor} * norm(w)^2{DECISION}"
    thin = svmdsl.parse(text).solve({"X": sparse.csr_array(WIDE), "y": DATA["y"]})
    assert thin.objective == approx(solved("10 * norm(w)^2", DATA["X"]).objective, rel=2e-6)
