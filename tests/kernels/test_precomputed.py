"""A model with a precomputed kernel is the model with that kernel's formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import svmdsl
from svmdsl import SvmError

X, NEW = np.random.default_rng(0).normal(size=(2, 24, 2))
Y = np.where(X[:, 0] * X[:, 1] > 0, 1, -1)
K, ACROSS = rbf_kernel(X, gamma=2), rbf_kernel(NEW, X, gamma=2)


@pytest.mark.parametrize(
    "name",
    [
        "soft_margin",
        "soft_margin_dual",
        "hard_margin",
        "max_margin",
        "logistic",
        "nu_svm",
        "svr",
        "weston_watkins",
        "ordinal",
        "twin",
        "nearest_hulls",
        "ranking",
    ],
)
def test_as_with_the_formula(name):
    model = svmdsl.load(name)
    ours = model.with_kernel("precomputed").solve({"X": K, "y": Y})
    named = model.with_kernel("rbf").solve({"X": X, "y": Y}, {"gamma": 2})
    assert ours.status == "optimal"
    assert_allclose(ours.decision_function(ACROSS), named.decision_function(NEW), atol=1e-4)


def test_a_saved_fit_of_a_singular_matrix(tmp_path):
    y, path = np.digitize(X[:, 0] + NEW[:, 0], [-0.5, 0.5]), tmp_path / "gram.fit"
    model = svmdsl.load("soft_margin").with_kernel("precomputed")
    model.solve({"X": X @ X.T, "y": y}).save(path)
    expected = SVC(kernel="linear", tol=1e-9).fit(X, y).decision_function(NEW)
    assert_allclose(svmdsl.load_fit(path).decision_function(NEW @ X.T), expected, atol=1e-4)


def test_a_model_that_takes_a_gram_matrix_is_left_as_it_is():
    model = svmdsl.load("soft_margin").with_kernel("precomputed")
    assert model.with_kernel("precomputed").source == model.source


def test_a_decision_that_needs_a_new_row_with_itself():
    with pytest.raises(SvmError, match="only dot products with training rows"):
        svmdsl.load("svdd").with_kernel("precomputed").solve({"X": K})


def test_a_point_that_is_no_training_row():
    text = svmdsl.load("soft_margin").with_kernel("precomputed").source
    with pytest.raises(SvmError, match="only dot products with training rows"):
        svmdsl.parse(text.replace("φ(X[i])", "φ(2 * X[i])")).solve({"X": K, "y": Y})
