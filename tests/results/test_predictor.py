"""A predictor keeps only what it needs to predict."""

import tracemalloc

import numpy as np
import pandas as pd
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
    kept = result.predictor.decision.inputs.arrays["X"]
    assert len(kept) == (len(result.fit.support) if pruned else 200)


def test_a_hyperplane_keeps_no_training_data():
    result = svmdsl.load("soft_margin_dual").solve(DATA)
    assert vars(result.predictor.decision).keys() == {"weights", "offset"}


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


def test_a_boundary_through_every_row_makes_no_outliers(tmp_path):
    """Rows so far apart that the kernel is the identity: each a is nu, and each decision 0."""
    far = 100 * np.arange(37.0)[:, None] ** [1, 0.5]
    result = svmdsl.load("one_class").solve({"X": far}, {"nu": 0.3})
    result.save(tmp_path / "far.fit")
    assert result.fit.train.outlier_share == 0
    for fit in (result, svmdsl.load_fit(tmp_path / "far.fit")):
        assert list(fit.predict(np.vstack([far, far[:1] - 50]))) == [1] * 37 + [-1]


def test_nu_bounds_the_outliers_on_unscaled_data():
    assert svmdsl.load("one_class").solve("wdbc").fit.train.outlier_share <= 0.5


def test_a_new_category_is_warned_of(tmp_path):
    train = pd.DataFrame({"shade": ["red", "red", "blue", "blue"], "y": [1, 1, 0, 0]})
    result = svmdsl.load("soft_margin").solve(train)
    result.save(tmp_path / "shade.fit")
    for fit in (result, svmdsl.load_fit(tmp_path / "shade.fit")):
        with pytest.warns(UserWarning, match="green"):
            fit.predict(pd.DataFrame({"shade": ["green"]}))


def test_rows_of_kernel_values_have_no_distances():
    result = svmdsl.parse("""
        data K[n, n]
        data y[n] in {-1, 1}
        var a[n] in [0, 1]
        maximize sum(a) - 1/2 * (a * y) @ K @ (a * y)
        subject to balance: y @ a == 0
        decision(k[n]) = (a * y) @ k + dual(balance)
    """).solve({"K": rbf_kernel(DATA["X"][::5]), "y": DATA["y"][::5]})
    assert result.fit.train_accuracy > 0.9
    assert (result.fit.inverse_norm, result.fit.margin, result.fit.half_width) == (None,) * 3
