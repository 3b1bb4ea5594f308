"""`with_kernel`, and the text that it gives."""

from math import exp

import pytest

import svmdsl
from svmdsl.errors import SvmError

MINE = """# Mine.
data X[n, d]   # rows
data y[n] in {-1, 1}
param gamma = 2   # taken

var w[d]  # d of them
let f(p[d]) = w · p
minimize gamma * ‖w‖² + sum(max(0, 1 - y * (X @ w))) + f(X[1] - X[2, :])
decision(x[d]) = f(x)"""
MAPPED = """# Mine.
data X[n, d]   # rows
data y[n] in {-1, 1}
param gamma = 2   # taken
param kernel_gamma = 1/d in (0, inf)
kernel φ(u[d]) @ φ(q[d]) = exp(-kernel_gamma * norm(u - q, 1))

var w[φ]  # d of them
let f(p[φ]) = w @ p
minimize gamma * ‖w‖^2 + sum(max(0, 1 - y * (φ(X) @ w))) + f(φ(X[1]) - φ(X[2, :]))
decision(x[d]) = f(φ(x))"""


def test_it_keeps_comments_layout_and_names():
    assert svmdsl.parse(MINE).with_kernel("laplace").source == MAPPED
    assert svmdsl.parse(MINE).with_kernel("linear").source == MINE


@pytest.mark.parametrize(
    ("name", "place", "says"),
    [
        ("l1_norm", "norm(w, 1)", "the 1-norm looks at single features"),
        ("feasibility", "in [-1, 1]", "a domain"),
        ("ramp_loss", "X[:, j]", "an index"),
        ("kernel_rbf", "let    K(", "has a kernel already"),
    ],
)
def test_a_refusal_points_into_the_users_own_text(name, place, says):
    model = svmdsl.load(name)
    with pytest.raises(SvmError, match=says) as caught:
        model.with_kernel("rbf")
    assert caught.value.span.source == model.program.source
    assert caught.value.span.text.startswith(place)


def test_other_refusals():
    with pytest.raises(SvmError, match="rbf"):
        svmdsl.load("svr").with_kernel("rfb")
    with pytest.raises(SvmError, match="no rows of features"):
        svmdsl.parse("var x").with_kernel("rbf")
    with pytest.raises(SvmError, match="`cost` is about single features"):
        svmdsl.parse("data X[n, d]\ndata cost[d]\nvar w[d]\nminimize cost @ w").with_kernel("rbf")
    with pytest.raises(SvmError, match="cannot take the rbf kernel: a filter looks at single"):
        svmdsl.parse("data X[n, d]\nvar w[j in d if j > 1]\nminimize X[1] @ w").with_kernel("rbf")
    with pytest.raises(SvmError, match="has a kernel already"):
        svmdsl.load("svr").with_kernel("rbf").with_kernel("poly")


@pytest.mark.parametrize(
    ("row", "decision"),
    [
        ("y[i] * (X[i]ᵀw + b) ≥ 1 for i in n", "xᵀw + b"),
        ("y[i] * (wᵀX[i] + b) ≥ 1 for i in n", "w^T x + b"),
        ("y * (wᵀXᵀ + b) ≥ 1", "⟨x, w⟩ + b"),
        ("y[i] * ((X[i, :]) · w + b) ≥ 1 ∀ i ∈ n", "(x) @ w + b"),
    ],
)
def test_a_kernel_is_taken_however_the_products_are_spelt(row, decision):
    """With one row of each class, the decision is the difference of two bumps, scaled to ±1."""
    text = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\nminimize ½‖w‖²\n"
    model = svmdsl.parse(f"{text}s.t. {row}\ndecision(x[d]) = {decision}").with_kernel("rbf")
    result = model.solve({"X": [[0.0], [1.0]], "y": [-1, 1]}, {"gamma": 1})
    expected = (exp(-1) - exp(-4)) / (1 - exp(-1))
    assert result.decision_function([[2.0]]) == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize(
    ("unknown", "square"),
    [
        *(("w[d]", each) for each in ("norm(w)^2", "w @ w", "sum(w^2)", "-sum(-w * w)")),
        ("w[d]", "sum(w[j]^2 for j in d)"),
        ("w[d]", "sum(3 * w[j]^2 / 2 - w[j] * w[j] / 2 for j in 1..d)"),
        ("w[d]\nlet u = [w[j] for j in d]\nlet s = u @ w", "s"),
        ("w[d]\nlet square(v[d]) = sum(v^2)", "square(w)"),
        ("w[d]\nlet s = w^2", "sum(s)"),
        ("w[d]\nlet s = [w[j]^2 for j in d]\nlet h = s / 2", "sum(h[j] + h[j] for j in d)"),
        ("w[d]\nlet square(e) = e^2", "sum(square(w[j]) for j in d)"),
        ("w[d]\nlet part(j) = w[j] * w[j]", "sum(part(j) for j in d)"),
        ("w[d]\nlet square(v[d]) = sum(v[j]^2 for j in d)", "square(w)"),
        ("w[d]", "d * mean(w^2)"),
        ("w[d]", "sum(w[j]^2 + 1 for j in d) - d"),
        ("w[d]", "sum(w[j]^2 / n for i in n, j in d)"),
        ("w[d]", "mean(w[j]^2 for j in d, i in n if y[i] > 0) * d"),
        ("w[d]", "norm(w[j] for k in 1..4, j in d)^2 / 4"),
        ("w[d]\nlet V = [k * w[j] for j in d, k in 1..2]", "sum(V^2) / 5"),
        ("w[j in d]", "norm(w[j] for j in d)^2"),
    ],
)
def test_a_kernel_is_taken_however_the_square_is_spelt(unknown, square):
    """The margin is half the distance between two mapped rows, whose square is 2 - 2k."""
    text = f"data X[n, d]\ndata y[n] in {{-1, 1}}\nvar b\nvar {unknown}\nminimize {square}\n"
    model = svmdsl.parse(text + "s.t. y * (X @ w + b) >= 1").with_kernel("rbf")
    result = model.solve({"X": [[0.0, 0.0], [0.6, 0.8]], "y": [-1, 1]}, {"gamma": 1})
    assert result.objective == pytest.approx(4 / (2 - 2 * exp(-1)), rel=1e-6)


@pytest.mark.parametrize(
    "problem",
    [
        "var c[d]\nminimize max(sum((X[i, j] - c[j])^2 for j in d) for i in n)",
        "var c[d]\nminimize max(norm(X[i, j] - c[j] for j in d)^2 for i in n)",
        "var c[d]\nlet e = [(X[i] - c)^2 for i in n]\nminimize max(sum(e[i]) for i in n)",
        "var a[n] >= 0\nlet c = [sum(a[i] * X[i, j] for i in n) for j in d]\n"
        "maximize sum(a[i] * X[i, j]^2 for i in n, j in d) - c @ c\ns.t. sum(a) == 1",
        "var a[n] >= 0\nvar c[d]\nmaximize a @ sum(X[:, j]^2 for j in d) - c @ c\n"
        "s.t. sum(a) == 1\nc[j] == a @ X[:, j] for j in d",
    ],
)
def test_a_kernel_is_taken_however_a_distance_is_spelt(problem):
    """The smallest ball round two mapped rows has a quarter of 2 - 2k for its squared radius."""
    model = svmdsl.parse(f"data X[n, d]\n{problem}").with_kernel("rbf")
    result = model.solve({"X": [[0.0, 0.0], [0.6, 0.8]]}, {"gamma": 1})
    assert result.objective == pytest.approx((2 - 2 * exp(-1)) / 4, rel=1e-5)


@pytest.mark.parametrize(
    "penalty",
    [
        "sum(w)",
        "sum(j * w[j]^2 for j in d)",
        "sum(w[j]^2 for j in d if j > 1)",
        "sum(w[j]^2 for j in 2..d)",
        "sum(w[j] * w[k] for j in d, k in d)",
        "sum((w[j] - 1)^2 for j in d)",
        "sum(w[j]^4 for j in d)",
        "max(w[j]^2 for j in d)",
        "norm(w[j]^2 for j in d)",
        "norm(w[j] for j in d if j > 1)",
        "w @ w\nlet g(j) = w[j]^2\nlet hides(w[d]) = sum(g(j) + w[j]^2 for j in d)",
        "sum(w^2)\nlet importance = w^2",
        "w @ w\ns.t. w[j] >= X[1, j] for j in d",
    ],
)
def test_a_sum_that_is_no_dot_product_is_refused(penalty):
    model = svmdsl.parse(f"data X[n, d]\nvar w[d]\nminimize sum(X @ w) + {penalty}")
    with pytest.raises(SvmError, match="cannot take the rbf kernel") as caught:
        model.with_kernel("rbf")
    assert caught.value.span.source == model.program.source


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("value", [0.0, 2.0])
def test_constant_data_has_a_gamma_of_one(kernel, value):
    # Equal rows have one decision b, and the three hinges add up to 3 - b for b in [-1, 1].
    data = {"X": [[value, value]] * 3, "y": [1, 1, -1]}
    result = svmdsl.load("soft_margin").with_kernel(kernel).solve(data)
    assert (result.status, result.params["gamma"]) == ("optimal", 1)
    assert result.objective == pytest.approx(2)
