"""Convexity is judged on the mathematics, not the spelling."""

import numpy as np
import pytest
from scipy import sparse

import svmdsl
from svmdsl.problem import Feature, Sparse, features, flatten

HEAD = "data X[n, d]\nvar w[d]\nvar a[n]\nvar u\nvar b\nlet Q = X @ X.T\n"
X = np.random.default_rng(0).normal(size=(12, 3))
FORMS = [np.asarray, sparse.csr_array]
SQUARES = [
    "w @ w",
    "norm(w)^2",
    "‖w‖²",
    "sum(w^2)",
    "sum(w * w)",
    "sum(abs(w)^2)",
    "norm(w) * norm(w)",
    "sum(w[j]^2 for j in d)",
    "sum(w[i] * w[j] for i in d, j in d if i == j)",
    "(w + 1) @ (w - 1) + d",
    "3 * w @ w - 2 * norm(w)^2",
]
GRAMS = [
    "a @ Q @ a",
    "a @ (Q @ a)",
    "norm(X.T @ a)^2",
    "sum(a[i] * a[j] * Q[i, j] for i in n, j in n)",
    "sum(a[i] * a[j] * (X[i] @ X[j]) for i in n, j in n)",
    "sum(a[i] * sum(Q[i, j] * a[j] for j in n) for i in n)",
    "sum(Q[i, j] * a[i] * a[j] * (1 if i == j else 2) for i in n, j in 1..i)",
]


def is_convex(text, data=None):
    problem = svmdsl.parse(text).compile(data)
    return Feature.NONCONVEX not in features(problem)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("text", SQUARES + GRAMS)
def test_every_spelling_has_the_same_hessian(text, form):
    problem = svmdsl.parse(f"{HEAD}minimize {text}").compile({"X": form(X)})
    assert set(features(problem)) == {Feature.QUADRATIC}
    name, expected = ("w", np.eye(3)) if text in SQUARES else ("a", X @ X.T)
    flat = flatten(problem)
    place = flat.columns[name]
    hessian = flat.objective.hessian.sparse().toarray()[place, place]
    np.testing.assert_allclose(hessian, 2 * expected, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "convex"),
    [
        ("u^2 + 4 * u * b + b^2", False),
        ("u^2 + 2 * u * b + b^2", True),
        ("u^2 + 2.0001 * u * b + b^2", False),
        ("1e12 * u^2 + 2.1e3 * u * b + 1e-6 * b^2", False),
        ("1e12 * u^2 - 1e-6 * b^2", False),
        ("u * b", False),
        ("u^2 + u * b", False),
        ("(u + b)^2 - 2 * u * b", True),
        ("(u - b) * (2 * u - 2 * b + 1)", True),
        ("w @ w - mean(w)^2 * d", True),
        ("w @ w - mean(w)^2 * (d + 0.01)", False),
        ("a @ Q @ a - 1e-6 * a @ a", False),
    ],
)
def test_objective_and_constraint_are_judged_alike(text, convex):
    assert is_convex(f"{HEAD}minimize {text}", {"X": X}) == convex
    assert is_convex(f"{HEAD}maximize -({text})", {"X": X}) == convex
    assert is_convex(f"{HEAD}subject to {text} <= 1", {"X": X}) == convex
    assert not is_convex(f"{HEAD}subject to {text} == 1", {"X": X})


@pytest.mark.parametrize("form", FORMS)
def test_gram_matrix_that_is_indefinite_only_by_rounding_is_convex(form):
    points = np.random.default_rng(1).normal(size=(150, 4)) * [1, 10, 1e3, 1e-2] + 50
    points[7] = 0
    gram = points @ points.T
    assert np.linalg.eigvalsh(gram)[0] < 0
    text = "data K[n, n]\nvar a[n]\nminimize a @ K @ a"
    assert is_convex(text, {"K": form(gram)})
    assert not is_convex(text, {"K": form(gram - 1e-6 * np.diag(np.diag(gram)))})


@pytest.mark.parametrize("place", [0, 5, 11])
@pytest.mark.parametrize(("weight", "convex"), [(2, True), (0, True), (-2.001, False)])
def test_one_row_among_many_decides(place, weight, convex):
    c = np.linspace(-2, 2, 12)
    c[place] = weight
    row = "a[i]^2 + c[i] * a[i] * b + b^2 <= 1 for i in n"
    assert is_convex(f"data c[n]\nvar a[n]\nvar b\nsubject to {row}", {"c": c}) == convex


@pytest.mark.parametrize(
    "text", ["subject to c[i] >= b * (1 - a[i]) for i in n", "minimize b * sum(a)"]
)
def test_a_scalar_times_a_long_vector_is_judged_without_a_square_array(text):
    assert not is_convex(f"data c[n]\nvar a[n]\nvar b\n{text}", {"c": np.ones(100_000)})


def test_sorting_a_scaled_matrix_leaves_the_first_as_it_was():
    unsorted = Sparse(sparse.csr_array(([1.0, 2.0], [1, 0], [0, 2]), shape=(1, 2)))
    unsorted.scaled(np.array([3.0])).sparse().sum_duplicates()
    assert unsorted.dense().tolist() == [[2, 1]]
