"""Answers in fractions, against textbooks and against optimality checks that are written here."""

from fractions import Fraction as F

import numpy as np
import pytest

import svmdsl
from svmdsl.fitting.exact_polynomials import Polynomial
from svmdsl.fitting.exact_proof import Condition, NotExact, proved
from svmdsl.problem.deadline import Deadline
from svmdsl.report import records
from svmdsl.report.rows import row_table

# Li Hang, Statistical Learning Methods, examples 7.1 and 7.2.
LI_HANG = {"X": [[3, 3], [4, 3], [1, 1]], "y": [1, 1, -1]}
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 1\nvar w[d]\nvar b\n"
TAIL = "\ndecision(x[d]) = w @ x + b"


def exact(model, data=LI_HANG, params=None, **options):
    model = svmdsl.parse(model) if "\n" in model else svmdsl.load(model)
    return model.solve(data, params, exact=True, **options).exact


def test_the_textbook_example():
    primal, dual = exact("soft_margin"), exact("soft_margin_dual")
    assert primal.objective == dual.objective == F(1, 4)
    assert primal.duals["margin"] == dual.variables["a"] == [F(1, 4), 0, F(1, 4)]
    for found in (primal, dual):
        assert (found.variables["w"], found.variables["b"]) == ([F(1, 2), F(1, 2)], -2)
        assert [row.decision for row in found.rows] == [1, F(3, 2), -1]
        assert (found.w, found.b, str(found.margin)) == ([F(1, 2), F(1, 2)], -2, "sqrt(2)")


def test_a_norm_and_a_margin_are_roots():
    assert exact("hard_margin").text == {
        "objective": "sqrt(1/2)",
        "variables": {"w": ["1/2", "1/2"], "b": "-2"},
        "duals": {"margin": ["sqrt(1/8)", "0", "sqrt(1/8)"]},
    }
    assert exact("max_margin").text == {
        "objective": "sqrt(2)",
        "variables": {"w": ["sqrt(1/2)", "sqrt(1/2)"], "b": "-sqrt(8)", "M": "sqrt(2)"},
        "duals": {"unit": "sqrt(2)", "margin": ["-1/2", "0", "-1/2"]},
    }


def test_xor_with_a_polynomial_kernel():
    # Haykin, Neural Networks and Learning Machines, section 6.6: every multiplier is 1/8.
    data = {"X": [[-1, -1], [-1, 1], [1, -1], [1, 1]], "y": [-1, 1, 1, -1]}
    found = exact("kernel_poly", data, {"degree": 2})
    assert (found.objective, found.variables["a"]) == (F(1, 4), [F(1, 8)] * 4)


@pytest.mark.parametrize("given", ["1/3", F(1, 3), "3^-1"])
@pytest.mark.parametrize(
    "objective",
    [
        "var t[n] >= 0\nminimize w @ w / 2 + C * mean(t)\nsubject to\n  y * (X @ w + b) + t >= 1",
        "minimize sum(w^2) / 2 + C / n * sum(max(0, 1 - y[i] * (w @ X[i] + b)) for i in n)",
        "minimize 0.5 * norm(w)^2 - C * sum(min(y * (X @ w + b) - 1, 0)) / n",
    ],
)
def test_decimals_and_computed_coefficients_are_as_written(objective, given):
    # Both multipliers are at C/n = 1/6, so w is 0.2/6, and the objective is 1/3 - w²/2.
    found = exact(HEAD + objective + TAIL, {"X": [[0.1], [0.3]], "y": [-1, 1]}, {"C": given})
    assert (found.variables["w"], found.objective) == ([F(1, 30)], F(599, 1800))
    assert [row.multiplier for row in found.rows] == [F(1, 6)] * 2


def test_a_linear_programme_with_no_data():
    # Hillier and Lieberman's Wyndor Glass problem, with its shadow prices.
    text = "var x >= 0\nvar z >= 0\nmaximize 3*x + 5*z\nsubject to\n"
    found = exact(text + "  p: x <= 4\n  q: 2*z <= 12\n  r: 3*x + 2*z <= 18", None)
    assert (found.objective, found.variables) == (36, {"x": 2, "z": 6})
    assert found.duals == {"p": 0, "q": F(3, 2), "r": 1}


@pytest.mark.parametrize(
    "squares",
    [
        "x @ diag([1, 2]) @ x",
        "x @ (I + [[0, 0], [0, 1]]) @ x",
        "x @ x + trace([[1, 5], [5, 0]]) * norm(x[2..2])^2",
        "norm(concat(x, x[2]))^2",
        "sum((2 if [1, 2] > 1 else 1) * x^2)",
        "sum((1 if j < 2 and not j == 0 or j > 5 else 2) * x[j]^2 for j in 1..2)",
        "[1, 1] @ sum([x[1]^2, k * x[2]^2] for k in 1..3) / 3",
        "2 * huber(x[1], 9) + 2 * max(abs(x[2]), 0)^2",
    ],
)
def test_every_spelling_of_a_quadratic_has_its_fractions(squares):
    # The least of x₁² + 2x₂² with x₁ + x₂ = 1 is where 2x₁ = 4x₂, and that is the multiplier.
    found = exact(f"var x[2]\nminimize {squares}\nsubject to\none: sum(x) == 1", None)
    assert (found.objective, found.variables["x"]) == (F(2, 3), [F(2, 3), F(1, 3)])
    assert found.duals == {"one": F(4, 3)}


def test_infinite_data_gives_exact_bounds_and_no_fraction_of_its_own():
    text = "data u[2] = [1, inf]\nvar x[2] in [1 / u, 2 * u]\nlet room = u - x\n"
    found = exact(text + "minimize sum((x + 0.00001)^2) + 100", None)
    assert found.variables == {"x": [1, 0]}


def test_regression():
    # The flattest line within 0.1 of (0, 0) and (3, 1) has the slope 0.8/3.
    found = exact("svr", {"X": [[0], [3]], "y": [0, 1]})
    assert (found.variables["w"], found.variables["b"]) == ([F(4, 15)], F(1, 10))
    assert (found.w, found.b, found.margin) == ([F(4, 15)], F(1, 10), None)
    assert [row.multiplier for row in found.rows] == [F(4, 45)] * 2


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("model", ["soft_margin", "soft_margin_dual", "l1_norm", "nu_svm"])
def test_degenerate_data_has_no_duality_gap(model, seed):
    """Points on a small grid repeat, tie and crowd the margin."""
    random = np.random.default_rng(seed)
    size, C = int(random.integers(2, 9)) * 2, F(int(random.integers(1, 9)), 3)
    grid, y = random.integers(0, 4, (size, 2)), np.resize([1, -1], size).astype(object)
    X, params = (grid + (y > 0)[:, None] * (seed % 3)) * F(3, 10), {"C": C}
    data = {"X": X.astype(float), "y": y.astype(float)}
    found = exact(model, data, None if model == "nu_svm" else params)
    assert found.reason is None
    w, b = np.array(found.variables["w"]), found.variables["b"]
    a = np.array(found.variables.get("a") or found.duals["margin"])
    level, C = (found.variables["rho"], F(1, size)) if model == "nu_svm" else (1, C)
    losses, v = np.maximum(level - y * (X @ w + b), 0), (a * y) @ X
    assert a @ y == 0 and min(a) >= 0 and max(a) <= C
    if model == "l1_norm":
        assert max(abs(v)) <= 1 and sum(abs(w)) + C * sum(losses) == sum(a) == found.objective
    elif model == "nu_svm":
        assert level >= 0 and sum(a) >= F(1, 2)
        assert w @ w / 2 - level / 2 + C * sum(losses) == -v @ v / 2 == found.objective
    else:
        assert w @ w / 2 + C * sum(losses) == sum(a) - v @ v / 2 == found.objective
    assert [row.multiplier for row in found.rows] == a.tolist()
    assert all(row.loss in (loss, None) for row, loss in zip(found.rows, losses, strict=True))


@pytest.mark.parametrize("primal", ["l1_norm", "crammer_singer", "svr"])
def test_a_derived_dual_has_the_multipliers_of_its_primal(primal):
    data = {"X": [[0, 1], [1, 3], [2, 0.5], [4, 1], [1.5, 2]], "y": [-1, -1, 1, 1, 1]}
    model = svmdsl.load(primal)
    one, other = (each.solve(data, exact=True).exact for each in (model, model.dual()))
    assert one.objective == other.objective
    assert sum(row.multiplier for row in one.rows) == sum(row.multiplier for row in other.rows)


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        ("kernel_rbf", {}, "irrational"),
        ("logistic", {}, "irrational"),
        ("soft_margin", {"standardize": True}, "standardized"),
        ("soft_margin", {"params": {"C": 1 / 3}}, "as a fraction such as 1/3"),
        ("soft_margin", {"data": {"X": [[2**0.5], [0]], "y": [1, -1]}}, "more than 15 digits"),
        ("soft_margin", {"data": {"X": np.c_[:202], "y": [1, -1] * 101}}, "202 rows"),
        ("soft_margin", {"fix": {"b": 0}}, "leave out --fix"),
        ("soft_margin", {"data": "iris"}, "several problems"),
        ("hard_margin", {"data": {"X": [[0], [0]], "y": [1, -1]}}, "infeasible"),
        ("var x >= sqrt(2)\nminimize x", {"data": None}, "a bound on x is not a fraction"),
        ("var k integer >= 0.5\nminimize k", {"data": None}, "integers"),
        ("var x in [-1, 2]\nmaximize x^2", {"data": None}, "not convex"),
        ("var x in [-1, 2]\nmaximize abs(x)", {"data": None}, "optimality conditions"),
    ],
)
def test_what_is_not_proved_has_a_reason_and_no_fractions(model, options, reason):
    model = svmdsl.parse(model) if "\n" in model else svmdsl.load(model)
    result = model.solve(**{"data": LI_HANG, **options}, exact=True)
    assert reason in result.exact.reason and reason in result.warnings[-1]
    assert result.exact.objective is None and records.of_result(result)["exact"] is None


def test_a_wrong_answer_is_not_proved():
    cost, bound = Polynomial({(0,): F(1)}), Condition(Polynomial({(0,): F(1)}))
    assert proved(cost, [bound], [0.0], Deadline.after(None)) == ([0], [1])
    with pytest.raises(NotExact):
        proved(cost * -1, [bound], [0.0], Deadline.after(None))


def test_a_comparison_and_the_table_of_rows_have_the_fractions():
    found = svmdsl.compare("soft_margin", LI_HANG, {"C": ["1/6", 1]}, exact=True, rows=True)
    assert [each.exact.objective for each in found] == [F(2, 9), F(1, 4)]
    assert row_table(found[1]).cells[0] == ["1", "1", "1", "0", "1/4", "on the margin"]
    assert "2/9" in found.table()
