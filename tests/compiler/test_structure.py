"""Coefficients stay as they came, and nothing larger than the problem is built on the way."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import svmdsl
from svmdsl.compiler import solved
from svmdsl.fitting import fitter
from svmdsl.problem import Dense, Diagonal, Feature, Sparse, features

HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\n"
SLACKS = HEAD + "var t[n] >= 0\nminimize 1/2 * norm(w)^2 + sum(t)\nsubject to\nmargin: "
SPELLINGS = [
    "y[i] * (w @ X[i] + b) >= 1 - t[i] for i in n",
    "y * (X @ w + b) >= 1 - t",
    "y * (w @ X.T + b) + t >= 1",
    "1 - t[i] <= y[i] * (sum(X[i, j] * w[j] for j in d) + b) for i in 1..n",
    "(y[i] * X[i]) @ w + y[i] * b >= 1 - t[i] for i in n",
]
KERNEL = """
data X[n, d]
data y[n] in {-1, 1}
let rbf(p[d], q[d]) = %s
var a[n] in [0, 1]
maximize sum(a) - 1/2 * sum(a[i] * a[j] * y[i] * y[j] * rbf(X[i], X[j]) for i in n, j in n)
subject to y @ a == 0
decision(x[d]) = sum(a[i] * rbf(X[i], x) for i in n)
"""
RBF = "exp(-norm(p - q)^2 / d)"


def dense_data(n, d):
    return {"X": np.random.default_rng(0).normal(size=(n, d)), "y": np.resize([1.0, -1.0], n)}


@pytest.fixture(scope="module")
def wide():
    random = np.random.default_rng(0)
    places = random.integers(5_000, size=50_000), random.integers(50_000, size=50_000)
    X = sparse.csr_array((random.normal(size=50_000), places), shape=(5_000, 50_000))
    return {"X": X, "y": np.resize([1.0, -1.0], 5_000)}


@contextmanager
def within_bytes(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


@pytest.fixture
def as_if_large(monkeypatch):
    """A model keeps its own copy of small data, and of no other."""
    monkeypatch.setattr(fitter, "MOST_COPIED", 0)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("row", SPELLINGS[:4])
def test_dense_data_is_not_copied(row, order, as_if_large):
    data = dense_data(30, 4)
    data["X"] = np.asarray(data["X"], order=order)
    blocks = svmdsl.parse(SLACKS + row).compile(data).rows["margin"].body.linear
    assert isinstance(blocks["w"], Dense) and np.shares_memory(blocks["w"].matrix, data["X"])
    assert isinstance(blocks["t"], Diagonal)
    np.testing.assert_array_equal(blocks["w"].dense(), data["y"][:, None] * data["X"])


@pytest.mark.parametrize("row", SPELLINGS)
def test_sparse_data_is_never_dense(row, wide):
    model = svmdsl.parse(SLACKS + row)
    with within_bytes(20e6):
        problem = model.compile(wide)
        assert set(features(problem)) == {Feature.QUADRATIC}
    block = problem.rows["margin"].body.linear["w"]
    assert isinstance(block, Sparse)
    assert (block.matrix != wide["X"] * wide["y"][:, None]).nnz == 0


@pytest.mark.parametrize(
    "text",
    [
        "subject to X[i] @ w >= norm(X[i]) + sum(abs(X)) for i in n if y[i] > 0",
        "subject to w @ (X[i] - X[i + 1]) >= 1 for i in 1..n - 1 if y[i] > y[i + 1]",
        "subject to (-X / 2) @ (w - 1) >= b",
        "minimize sum(max(0, 1 - y * (X @ w + b))^2) + norm(w, 1)",
        "var a[n]\nminimize norm(sum(a[i] * y[i] * X[i] for i in n))^2",
        "var W[2, d]\nsubject to (W[c] - W[3 - c]) @ X[i] >= 1 for i in n, c in 1..2 if c != y[i]",
    ],
)
def test_other_uses_of_sparse_data_stay_small(text, wide):
    model = svmdsl.parse(HEAD + text)
    with within_bytes(30e6):
        assert Feature.NONCONVEX not in features(model.compile(wide))


def test_domain_of_sparse_data_is_checked_without_a_dense_copy():
    X = sparse.csr_array(([1.0, -2.0], ([0, 999], [3, 4_321])), shape=(1_000, 5_000))
    model = svmdsl.parse("data X[n, d] >= 0\nvar w[d]\nsubject to X @ w >= 1")
    with within_bytes(10e6), pytest.raises(svmdsl.SvmError, match=r"X\[1000, 4322\] is -2,"):
        model.compile({"X": X})


def test_hinge_gives_the_blocks_of_explicit_slacks(as_if_large):
    data = dense_data(30, 4)
    text = "minimize 1/2 * norm(w)^2 + sum(max(0, 1 - y[i] * (w @ X[i] + b)) for i in n)"
    hinge = svmdsl.parse(HEAD + text).compile(data)
    slacks = svmdsl.parse(SLACKS + SPELLINGS[0]).compile(data)
    (rows,), margin = hinge.rows.values(), slacks.rows["margin"]
    np.testing.assert_array_equal(rows.body.constant, margin.body.constant)
    assert rows.grid.axes == ("n",) and np.shares_memory(rows.body.linear["w"].matrix, data["X"])
    for ours, theirs in zip(hinge.variables.values(), slacks.variables.values(), strict=True):
        np.testing.assert_array_equal([ours.lower, ours.upper], [theirs.lower, theirs.upper])
        block, expected = rows.body.linear[ours.name], margin.body.linear[theirs.name]
        assert type(block) is type(expected)
        np.testing.assert_array_equal(block.dense(), expected.dense())


@pytest.mark.parametrize(
    "text",
    [KERNEL % kernel for kernel in (RBF, "(p @ q / d + 1)^2", "exp(-norm(p - q, 1) / d)")]
    + [(KERNEL % RBF).replace("rbf(X[i], X[j])", "X[i] @ X[j]")],
    ids=["rbf", "polynomial", "laplace", "linear"],
)
def test_kernel_double_sum_holds_a_few_square_arrays(text):
    n, model = 1_200, svmdsl.parse(text)
    data = dense_data(n, 8)
    features(model.compile(dense_data(4, 2)))  # Imports are not counted.
    with within_bytes(3.2 * 8 * n * n):
        assert set(features(model.compile(data))) == {Feature.QUADRATIC}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_distances_keep_their_digits_far_from_the_origin(form):
    data = dense_data(40, 3)
    X = data["X"] + [1e8, 0, 0]
    X[5:, 1] = 0
    X[:5, 1] += 1e8
    model, a = svmdsl.parse(KERNEL % RBF), np.linspace(0, 1, 40)
    inputs = model.bind(model.prepare(data | {"X": form(X)}))
    after = inputs.evaluator({"a": a})
    expected = np.exp(-cdist(X, X, "sqeuclidean") / 3) @ a
    for points in (X, sparse.csr_array(X)):
        np.testing.assert_allclose(solved.decide(after, model.program.decision, points), expected)


@pytest.mark.parametrize("kernel", [RBF, "exp(-sum((p - q)^2))", "p @ q"])
def test_asking_for_a_hyperplane_does_not_expand_a_kernel(kernel, wide):
    X, a = wide["X"][:1_000], np.ones(1_000)
    model = svmdsl.parse(KERNEL % kernel)
    inputs = model.bind(model.prepare({"X": X, "y": wide["y"][:1_000]}))
    with within_bytes(10e6):
        after = inputs.evaluator({"a": a})
        form = solved.affine_form(after, model.program.decision)
    if kernel == "p @ q":
        np.testing.assert_allclose(form[0], a @ X)
    else:
        assert form is None


def test_sliding_range_costs_its_width_and_not_the_whole_axis():
    model = svmdsl.parse(
        "data r[n]\nvar s[n]\nsubject to near: sum(s[j] for j in i - 1..i) >= r[i] for i in 2..n"
    )
    with within_bytes(30e6):
        body = model.compile({"r": np.zeros(50_000)}).rows["near"].body
    s = np.arange(50_000.0)
    np.testing.assert_array_equal(body.value({"s": s}), s[1:] + s[:-1])
