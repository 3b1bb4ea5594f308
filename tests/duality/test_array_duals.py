"""Duals of models with computed lengths, joins, group norms and rows with no label."""

import numpy as np
import pytest

import svmdsl
from svmdsl.errors import SvmError

RANDOM = np.random.default_rng(2)
X = RANDOM.normal(size=(24, 3))
Y = np.where(X[:, 0] + RANDOM.normal(size=24) > 0, 1, -1) * (np.arange(24) % 5 > 0)
DATA = {"X": X, "y": Y, "q": [*"abcd"] * 6}
HEAD = "data X[n, d]\ndata y[n] in {-1, 1} or missing\ndata q[n] in Q\n"
HINGE = "sum(max(0, 1 - y[i] * wᵀX[i]) for i in n)"


@pytest.mark.parametrize(
    "text",
    [
        f"var w[j in d if j > 1] >= -0.1\nminimize wᵀw + {HINGE}\ndecision(x[d]) = wᵀx",
        "var w[d]\nvar t[i in n if y[i] != 0] >= 0\nminimize wᵀw + sum(t)\n"
        "s.t. y[i] * wᵀX[i] >= 1 - t[i] for i in n if y[i] != 0\ndecision(x[d]) = wᵀx",
        "var w[d]\nvar t[i in n if y[i] > 0] >= 0.1\nminimize wᵀw + sum(t)\n"
        "s.t. y[i] * wᵀX[i] >= -0.2 - t[i] for i in n\ndecision(x[d]) = wᵀx",
        "var w[d + 1]\nminimize ½‖w‖² + ∑(max(0, 1 - y[i] * wᵀconcat(X[i], 1)) for i = 1..n)\n"
        "decision(x[d]) = ⟨w, concat(x, 1)⟩",
        f"var w[d]\nminimize wᵀw + norm(2 * w[j] for j in d if j > 1)^2 + {HINGE}\n"
        "decision(x[d]) = wᵀx",
        "var w[d]\nminimize wᵀw + sum(max(0, 1 - wᵀ(X[i] - X[j])) for i in n, j in n "
        "if q[i] == q[j] and y[i] > y[j])\ndecision(x[d]) = wᵀx",
    ],
)
def test_the_dual_has_the_same_optimum_and_decision(text, tmp_path):
    model = svmdsl.parse(HEAD + text)
    primal = model.solve(DATA)
    dual = model.dual().solve(DATA)
    assert dual.objective == pytest.approx(primal.objective, rel=1e-6)
    dual.save(tmp_path / "dual.fit")
    found = svmdsl.load_fit(tmp_path / "dual.fit").decision_function(X)
    np.testing.assert_allclose(found, primal.decision_function(X), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("var w[d]\nminimize sum(w[1..2]^2)", "picks or places the entries of unknowns"),
        ("var w[n]\nminimize sum(w[i]^2 for i in n if X[i] == X[1])", "compares whole arrays"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(SvmError, match=message):
        svmdsl.parse(HEAD + text).dual()


@pytest.mark.parametrize(
    "rows", ["x[j - 1] <= x[j] for j in 2..d", "x[j] <= x[j + 1] for j in 1..d - 1"]
)
def test_a_range_that_is_part_of_an_axis(rows):
    """The nearest rising sequence takes the mean of each run that falls."""
    text = "data c[d] = [1, 3, 2, 5]\nvar x[d]\nminimize x[1]^2 - 2 * x[1] + 1"
    text += f" + sum((x[j] - c[j])^2 for j in 2..d)\nsubject to {rows}"
    result = svmdsl.parse(text).dual().solve()
    assert result.objective == pytest.approx(0.5, abs=1e-6)
    assert result["x"] == pytest.approx([1, 2.5, 2.5, 5], abs=1e-5)
