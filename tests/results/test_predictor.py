"""A fitted function keeps only what it needs to predict."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics.pairwise import rbf_kernel

import svmdsl
from tests.samples import HEADER, clouds

DUAL = (
    HEADER
    + """
let centre = mean(X[i] for i in n)
let rbf(p[d], q[d]) = exp(-norm(p - q)^2 / 2)
var a[n] in [0, 1]
maximize sum(a) - sum(a[i] * a[j] * y[i] * y[j] * rbf(X[i], X[j]) for i in n, j in n) / 2
subject to balance: y @ a == 0
"""
)
DATA = clouds(0, n=200, apart=4)


@pytest.mark.parametrize(
    ("decision", "pruned"),
    [
        ("sum(a[i] * y[i] * rbf(X[i], x) for i in n)", True),
        ("sum(a[i] * y[i] * rbf(X[i] - centre, x - centre) for i in n)", True),
        ("200 * mean(a[i] * y[i] * rbf(X[i], x) for i in n)", False),
    ],
)
def test_rows_are_dropped_only_where_that_changes_nothing(decision, pruned):
    result = svmdsl.parse(f"{DUAL}decision(x[d]) = {decision}").solve(DATA)
    new = clouds(1)["X"]
    expected = rbf_kernel(new, DATA["X"], gamma=0.5) @ (result["a"] * DATA["y"])
    assert result.decision_function(new) == approx(expected, abs=1e-8)
    assert len(result.fit.support) < 150
    assert len(result.predictor.inputs.arrays["X"]) == (len(result.fit.support) if pruned else 200)


def test_a_hyperplane_keeps_no_training_data():
    function = svmdsl.load("soft_margin").solve(DATA).predictor
    assert (function.inputs.arrays, set(function.values)) == ({}, {"w", "b"})


def test_many_new_rows_are_taken_in_chunks():
    text = f"{DUAL}decision(x[d]) = sum(a[i] * y[i] * rbf(X[i], x) for i in n)"
    result, new = svmdsl.parse(text).solve(DATA), np.zeros((500_000, 3))
    tracemalloc.start()
    result.decision_function(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(new) * len(result.fit.support) / 3


@pytest.mark.parametrize("nu", [0.1, 0.3, 0.5])
def test_rows_on_the_boundary_are_not_outliers(nu):
    """Schölkopf's ν is an upper bound on the share of outliers."""
    result = svmdsl.load("one_class").solve("rings", {"nu": nu})
    assert result.fit.train.outlier_share <= nu
    assert np.mean(result.predict("rings") < 0) == result.fit.train.outlier_share
