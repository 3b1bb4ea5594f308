"""Pairwise expressions compile to kernels that are not formed, and have the right entries."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

import svmdsl
from svmdsl.errors import SvmError
from svmdsl.problem import Feature, features, flatten
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import Gram, Kernel

DUAL = """
data X[n, d]
data y[n] in {{-1, 1}}
let k(p[d], q[d]) = {}
var a[n] in [0, 1]
minimize 1/2 * sum(a[i] * a[j] * y[i] * y[j] * k(X[i], X[j]) for i in n, j in n) - sum(a)
decision(x[d]) = sum(a[i] * y[i] * k(X[i], x) for i in n)
"""
CHI2 = "(p[f] - q[f])^2 / (p[f] + q[f])"


def squares(X):
    return cdist(X, X, "sqeuclidean")


def cosine(X):
    return 1 - cdist(X, X, "cosine")


SEMIDEFINITE = {
    "p @ q": lambda X: X @ X.T,
    "(p @ q / 3 + 1)^3": lambda X: (X @ X.T / 3 + 1) ** 3,
    "exp(-0.7 * norm(p - q)^2)": lambda X: np.exp(-0.7 * squares(X)),
    "exp(-(p - q) @ (p - q) / 2) + 1": lambda X: np.exp(-squares(X) / 2) + 1,
    "exp(2 * p @ q - p @ p - q @ q)": lambda X: np.exp(-squares(X)),
    "exp(-sum(f * (p[f] - q[f])^2 for f in d))": lambda X: np.exp(
        -squares(X * np.sqrt(np.arange(1, X.shape[1] + 1)))
    ),
    "exp(-norm(p - q))": lambda X: np.exp(-cdist(X, X)),
    "exp(-norm(p - q, 1))": lambda X: pairwise.laplacian_kernel(X, gamma=1),
    "1 / (1 + norm(p - q)^2)": lambda X: 1 / (1 + squares(X)),
    "(1 + norm(p - q)^2)^(-0.5) * p @ q": lambda X: (1 + squares(X)) ** -0.5 * (X @ X.T),
    "p @ q / (norm(p) * norm(q))": cosine,
    "sum(min(p, q))": lambda X: np.minimum(X[:, None], X).sum(axis=2),
    f"exp(-sum({CHI2} for f in d if p[f] + q[f] > 0))": pairwise.chi2_kernel,
    f"exp(-sum({CHI2} if p[f] + q[f] > 0 else 0 for f in d))": pairwise.chi2_kernel,
}


def histograms(rows, features=5):
    random = np.random.default_rng(0)
    X = random.random((rows, features)) * (random.random((rows, features)) < 0.6)
    X[:, 0] += 0.1
    return {"X": X, "y": random.choice([-1.0, 1.0], rows)}


def hessian(kernel, data):
    return flatten(svmdsl.parse(DUAL.format(kernel)).compile(data)).objective.hessian


@pytest.fixture
def entries(monkeypatch):
    """How many entries of large kernels have been worked out."""
    counts, tiles = [], Gram._tiles

    def counted(self, *arguments):
        for down, across, tile in tiles(self, *arguments):
            counts.append((down.stop - down.start) * (across.stop - across.start))
            yield down, across, tile

    monkeypatch.setattr(Gram, "_tiles", counted)
    return counts


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", SEMIDEFINITE)
def test_a_kernel_is_proved_semidefinite_and_has_the_right_entries(kernel, layout, entries):
    data = histograms(530)
    found = hessian(kernel, {**data, "X": layout(data["X"])})
    assert found.is_semidefinite
    assert isinstance(found.matrix, Kernel)
    assert not entries

    matrix = pickle.loads(pickle.dumps(found.matrix))
    expected = SEMIDEFINITE[kernel](data["X"]) * np.outer(data["y"], data["y"])
    rows, columns, weights = np.arange(0, 530, 7), np.arange(529, 0, -3), np.linspace(-1, 2, 177)
    block = expected[np.ix_(rows, columns)]
    assert matrix.diagonal() == pytest.approx(np.diag(expected), rel=1e-12)
    assert np.allclose(matrix.block(rows, columns), block, rtol=1e-11, atol=1e-13)
    (gram,), K = matrix.grams, SEMIDEFINITE[kernel](data["X"])
    product = K[np.ix_(rows, columns)] @ weights
    assert np.allclose(gram.partial_dot(rows, columns, weights), product, atol=1e-10)
    assert np.allclose(gram.partial_dot(rows, columns, weights, np.float32), product, 1e-4, 1e-3)


@pytest.mark.parametrize("gamma", [0.5, 1e5])
@pytest.mark.parametrize("apart", [0, 1e6], ids=["shifted", "two-clusters"])
def test_distances_keep_their_digits_far_from_zero(gamma, apart):
    data = histograms(600, 2)
    data["X"] = data["X"] + 1e6 + apart * (data["y"][:, None] > 0)
    matrix = hessian(f"exp(-{gamma} * norm(p - q)^2)", data).matrix.dense()
    assert np.allclose(np.abs(matrix), np.exp(-gamma * squares(data["X"])), rtol=0, atol=1e-12)


@pytest.mark.parametrize("kernel", ["exp(-norm(p - q)^2)", "exp(-norm(p - q, 1))", "(p @ q)^2"])
def test_wide_sparse_rows(kernel):
    random = np.random.default_rng(1)
    X = sparse.random_array((520, 900), density=0.004, format="lil", random_state=random)
    X[:, 3] = 1 + random.random((520, 1))
    data, rows = {"X": X.tocsr(), "y": np.resize([1.0, -1.0], 520)}, np.arange(0, 520, 9)
    found = np.abs(hessian(kernel, data).matrix.block(rows, rows))
    part = X.toarray()[rows]
    expected = SEMIDEFINITE.get(kernel, lambda X: np.exp(-squares(X)))(part)
    assert np.allclose(found, (part @ part.T) ** 2 if "@" in kernel else expected, atol=1e-12)


LEAVES = ["p @ q", "norm(p - q)^2", "norm(p - q, 1)", "sum(min(p, q))", "sum(max(p, q))", "2", "-1"]
LEAVES += ["(p[1] + q[1])", "p[1] * q[1]", "p[1] * q[2]", "max(p[1], q[1])", "norm(p - q, inf)"]
SHAPES = ["({} + {})", "({} - {})", "{} * {}", "{} / (3 + {})", "exp(-{})", "exp({} / 9)", "({})^2"]
SHAPES += ["({})^3", "sqrt(abs({}))", "(1 + {})^0.5", "(1 + {})^(-2)", "log(1 + {})", "tanh({})"]
FORMULAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner),
    max_leaves=4,
)


@given(FORMULAS, st.sampled_from([0.0, -0.5]))
@settings(max_examples=100, derandomize=True, deadline=None)
def test_what_is_proved_of_a_formula_is_true(kernel, shift):
    data = histograms(25, 3)
    try:
        problem = svmdsl.parse(DUAL.format(kernel)).compile({**data, "X": data["X"] + shift})
    except SvmError:
        return
    for gram in problem.grams:
        matrix = gram._evaluated(slice(None), slice(None))
        near = 1e-9 * np.abs(matrix).max()
        assert not gram.is_symmetric or np.abs(matrix - matrix.T).max() <= near
        assert not gram.is_proved or np.linalg.eigvalsh(matrix)[0] >= -near


def test_a_kernel_with_no_proof_is_factorised():
    found = hessian("max(0, 1 - abs(sum(p - q)))", histograms(530))  # the triangular kernel
    assert not any(gram.is_proved for gram in found.matrix.grams)
    assert found.is_semidefinite


def test_one_too_large_to_factorise_is_refused_with_the_cause():
    with pytest.raises(SvmError, match="does not show it to be semidefinite.*40,000.*31,622"):
        assert hessian("max(0, 1 - abs(sum(p - q)))", histograms(40_000)).is_semidefinite


@pytest.mark.parametrize("kernel", ["tanh(p @ q - 1)", "sum(min(p - 1, q - 1))", "norm(p - q)"])
def test_an_indefinite_kernel_is_refuted_from_a_sample(kernel, entries):
    problem = svmdsl.parse(DUAL.format(kernel)).compile(histograms(1100))
    entries.clear()
    (gram,) = problem.grams
    assert not gram.is_semidefinite and sum(entries) < 1100**2 / 2
    assert Feature.NONCONVEX in features(problem)


def test_an_indefinite_kernel_gives_no_checked_bound_and_says_why():
    result = svmdsl.parse(DUAL.format("tanh(p @ q - 1)")).solve(histograms(6), time_limit=5)
    assert result.bound_source != "checked"
    assert any("is not semidefinite" in each for each in result.warnings)


@pytest.mark.parametrize(
    ("gamma", "warning"), [(1e4, "nearly the identity"), (1e-6, "nearly the same"), (1, None)]
)
def test_a_gamma_that_makes_the_kernel_useless_is_pointed_out(gamma, warning):
    warnings = svmdsl.load("kernel_rbf").solve(histograms(40), {"gamma": gamma}).warnings
    about = [each for each in warnings if "kernel" in each]
    assert [warning in each for each in about] == ([True] if warning else [])


HEAD = """
data X[n, d]
data y[n] in {-1, 1}
let k(p[d], q[d], g) = exp(-g * norm(p - q)^2)
let K = [k(X[i], X[j], 1) for i in n, j in n]
let class = [1 if y[i] < 0 else 2 for i in n]
var a[n]
var c[n]
var A[2, n]
"""
USES = {
    "(a - c) @ K @ (a - c)": lambda K, y, a, c, A: (a - c) @ K @ (a - c),
    "a @ (X @ X.T) @ a - a @ (X @ X.T) @ a + a @ (K / 2) @ a": lambda K, y, a, c, A: a @ K @ a / 2,
    "norm(y - K @ a)^2 + a @ K @ a": lambda K, y, a, c, A: np.sum((y - K @ a) ** 2) + a @ K @ a,
    "sum(A[m] @ K @ A[m] for m in 1..2)": lambda K, y, a, c, A: np.trace(A @ K @ A.T),
    "a @ K @ a + sum(a^2) - sum(a[i] * K[i, i] for i in n)": lambda K, y, a, c, A: (
        a @ K @ a + a @ a - a.sum()
    ),
    "sum(a[i] * a[j] * (K[i, j] + (1/4 if i == j else 0)) for i in n, j in n)": (
        lambda K, y, a, c, A: a @ K @ a + a @ a / 4
    ),
    "sum(a[i] * a[j] * k(X[i], X[j], g) / g for i in n, j in n, g in 1..2)": (
        lambda K, y, a, c, A: a @ (K + K**2 / 2) @ a
    ),
    "sum(A[class[i], j] * K[i, j] for i in n, j in n)": lambda K, y, a, c, A: np.sum(
        A[(y > 0) * 1] * K
    ),
    "(K @ A[1])[1] + (K @ A[2])[2]": lambda K, y, a, c, A: K[0] @ A[0] + K[1] @ A[1],
    "sum((K[i] @ a)^2 for i in n if y[i] > 0)": lambda K, y, a, c, A: np.sum((K[y > 0] @ a) ** 2),
    "sqrt((a - c) @ K @ (a - c) + 4 * sum(c^2))": lambda K, y, a, c, A: np.sqrt(
        (a - c) @ K @ (a - c) + 4 * c @ c
    ),
}


@pytest.mark.parametrize("rows", [12, 520])
@pytest.mark.parametrize("objective", USES)
def test_a_use_of_a_kernel_is_compiled_and_classed_without_forming_it(objective, rows, entries):
    data, random = histograms(rows), np.random.default_rng(0)
    problem = svmdsl.parse(f"{HEAD}minimize {objective}").compile(data)
    assert Feature.NONCONVEX not in features(problem)
    assert problem.grams
    assert rows == 12 or not entries

    x = {name: random.normal(size=block.size) for name, block in problem.variables.items()}
    K = np.exp(-squares(data["X"]))
    expected = USES[objective](K, data["y"], x["a"], x["c"], x["A"].reshape(2, -1))
    assert problem.cost(problem.completed(x)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("name", ["soft_margin", "max_margin", "svr", "kernel_rbf"])
def test_memory_is_linear_in_the_rows(name, entries):
    model = svmdsl.load(name)
    model, data = model if "kernel" in name else model.with_kernel("rbf"), histograms(50_000)
    tracemalloc.start()
    try:
        assert features(model.compile(data))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1000 * 50_000
    assert not entries


@pytest.mark.parametrize(
    "name", ["kernel_rbf", "one_class", "soft_margin", "svr", "max_margin_budget"]
)
def test_no_stage_of_a_solve_forms_the_kernel(name, monkeypatch):
    monkeypatch.setattr("svmdsl.problem.operators.pairwise.gram.MOST_HELD", 2000**2 - 1)
    sizes, reserve = [], Gram.reserve
    monkeypatch.setattr(Gram, "reserve", lambda *given: (sizes.append(given[1]), reserve(*given)))
    model, data = svmdsl.load(name), histograms(2000, 3)
    data["y"] = np.sign(data["X"][:, 0] - data["X"][:, 1] - 0.3)
    if name not in ("kernel_rbf", "one_class"):
        model = model.with_kernel("rbf")
    result = model.solve({"X": data["X"]} if name == "one_class" else data)
    assert result.status == "optimal"
    assert max(sizes) < 2000**2 / 2


def test_a_product_reads_only_the_columns_that_it_needs_and_is_remembered(entries):
    data = histograms(600)
    matrix = hessian("exp(-norm(p - q)^2)", data).matrix
    expected = np.exp(-squares(data["X"])) * np.outer(data["y"], data["y"])
    x = np.where(np.arange(600) % 10, 0.0, np.arange(600) + 1.0)
    assert np.allclose(matrix.dot(x), expected @ x, atol=1e-10)
    assert np.allclose(matrix.scaled(3.0).tdot(x / 7), 3 / 7 * expected @ x, atol=1e-10)
    assert sum(entries) == 600 * 60
    x[1] = 5
    assert np.allclose(matrix.dot(x), expected @ x, atol=1e-10)
    assert sum(entries) == 600 * 61


def test_a_product_keeps_to_its_deadline():
    (gram,) = hessian("exp(-norm(p - q)^2)", histograms(3000)).matrix.grams
    with pytest.raises(TimeoutError):
        gram.partial_dot(slice(None), np.arange(3000), np.ones(3000), deadline=Deadline.after(0))


def test_a_kernel_with_no_value_is_an_error_at_its_place():
    with pytest.raises(SvmError, match="division by zero") as caught:
        hessian(f"exp(-sum({CHI2} for f in d))", histograms(20))
    assert caught.value.span.text == CHI2


def test_a_decision_that_names_a_kernel_keeps_only_its_support_rows(tmp_path):
    text = """
    data X[n, d]
    let k(p[d], q[d]) = exp(-norm(p - q)^2)
    let K = [k(X[i], X[j]) for i in n, j in n]
    var a[n] in [0, 1]
    minimize a @ K @ a
    subject to
      one: sum(a) == 1
    decision(x[d]) = sum(a[i] * k(X[i], x) for i in n) - a @ K @ a
    """
    X, new = np.split(histograms(2300, 2)["X"], [100])
    result = svmdsl.parse(text.replace("\n    ", "\n")).solve({"X": X})
    result.save(tmp_path / "ball.fit")
    fit, a = svmdsl.load_fit(tmp_path / "ball.fit"), result.variables["a"]
    assert "K" not in fit.decision.inputs.solved
    assert len(fit.decision.inputs.arrays["X"]) < 30
    expected = pairwise.rbf_kernel(new, X, 1) @ a - a @ pairwise.rbf_kernel(X, gamma=1) @ a
    assert np.allclose(fit.decision_function({"X": new}), expected, atol=1e-7)
