"""Semidefinite constraints, blocks, determinants, ranks and the 0-norm, against CVXPY and NumPy."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import svmdsl
from svmdsl.atoms import ATOMS
from svmdsl.atoms.norm import PNorm
from svmdsl.language import parse, unparse
from svmdsl.language.printing.formatting import formatted
from svmdsl.normal.canonical import canonical

RANDOM = np.random.default_rng(3)
N, D = 14, 3
X = RANDOM.normal(size=(N, D))
y = np.sign(X[:, 0] + RANDOM.normal(size=N))
DATA, S, EYE = {"X": X, "y": y}, X.T @ X / N, np.eye(D)
HEAD = """
data X[n, d]
data y[n] in {-1, 1}
param k = 4
let S = X.T @ X / n
var P[d, d] symmetric
var w[d]
var b
let hinge = max(0, 1 - y * (X @ w + b))
let ridge = norm(w - X[1])^2 + (b - 1)^2 + norm(P - S)^2
"""
P, w, b = cp.Variable((D, D), symmetric=True), cp.Variable(D), cp.Variable()
HINGE = cp.pos(1 - cp.multiply(y, X @ w + b))
RIDGE = cp.sum_squares(w - X[0]) + (b - 1) ** 2 + cp.sum_squares(P - S)
COLUMN, CORNER = cp.reshape(w, (D, 1), "C"), cp.reshape(b, (1, 1), "C")


def model(cost="0", *constraints):
    rows = "".join(f"\n  {each}" for each in constraints)
    return svmdsl.parse(f"{HEAD}minimize ridge + {cost}" + "\nsubject to" * bool(rows) + rows)


def least(cost, constraints=()):
    return cp.Problem(cp.Minimize(cost), list(constraints)).solve("CLARABEL")


def value(text, **data):
    """Work out a known expression, as the value of a variable that is held at it."""
    head = "data X[n, d]\n" + "data y[n]\n" * ("y" in data)
    return svmdsl.parse(f"{head}var b\nminimize b^2\nlet e = b + ({text})").solve({"X": X, **data})[
        "e"
    ]


CONSTRAINTS = {
    "P ⪰ I": [P >> EYE],
    "P << -2 * I": [P << -2 * EYE],
    "0 ⪯ P ⪯ I / 2": [P >> 0, P << EYE / 2],
    "b * I - S >> P": [b * EYE - S >> P],
    "S @ P + P @ S ⪯ diag(w)": [S @ P + P @ S << cp.diag(w)],
    "X @ P @ X.T ⪯ 3 * I": [X @ P @ X.T << 3 * np.eye(N)],
    "I @ P ⪰ inv(S + I) + I": [P >> np.linalg.inv(S + EYE) + EYE],
    "[[P, w], [wᵀ, b - 1]] ⪰ 0": [cp.bmat([[P, COLUMN], [COLUMN.T, CORNER - 1]]) >> 0],
    "[[b, wᵀ], [w, b * I]] ⪰ I": [cp.norm(w) <= b - 1],
    "[[P, I], [I, I / 2]] ⪰ 0": [P >> 2 * EYE],
    "[[P, X.T], [X, 2 * I]] ⪰ 0": [P >> X.T @ X / 2],
    "[[P, 0, w], [0, S, 0], [w, 0, 0.1]] ⪰ 0": [cp.matrix_frac(w, P) <= 0.1],
    "[[b, w[1]], [w[1], w[2]]] ⪰ 2 * I": [cp.bmat([[b - 2, w[0]], [w[0], w[1] - 2]]) >> 0],
    "[[P, X[i] - w], [X[i] - w, 1]] ⪰ 0 for i in n if y[i] > 0": [
        cp.matrix_frac(x - w, P) <= 1 for x in X[y > 0]
    ],
    "P ⪰ 9 * I for i in n if y[i] > 1": [],
    "P ⪰ c * diag(w) + I for c in {-1, 1/2}": [P >> c * cp.diag(w) + EYE for c in (-1, 0.5)],
    "P >= I": [P >= EYE],
    "P[1, 2] >= 1": [P[0, 1] >= 1],
    "log(det(P)) >= 2": [cp.log_det(P) >= 2],
    "sum_largest(hinge, k) <= 5": [cp.sum_largest(HINGE, 4) <= 5],
    "sum(w[j] for j in {3, 1}) == 4": [w[0] + w[2] == 4],
    "mean(X[i] @ w for i in n if y[i] == c) * c >= 2 for c in {1, -1}": [
        c * X[y == c].mean(axis=0) @ w >= 2 for c in (1, -1)
    ],
}
COSTS = {
    "-log(det(P))": -cp.log_det(P),
    "-sum(log(det(P + c * diag(w))) for c in {-1, 1})": -sum(
        cp.log_det(P + c * cp.diag(w)) for c in (-1, 1)
    ),
    "-log(det([[b, w[1]], [w[1], 1]]))": -cp.log(b - w[0] ** 2),
    "sum_largest(hinge, k)": cp.sum_largest(HINGE, 4),
    "sum_largest(hinge, 2.5)": (cp.sum_largest(HINGE, 2) + cp.sum_largest(HINGE, 3)) / 2,
    "sum_largest(hinge, n)": cp.sum(HINGE),
    "sum_largest(X @ w, k)": cp.sum_largest(X @ w, 4),
    "sum_largest((X @ w - y)^2, k)": cp.sum_largest((X @ w - y) ** 2, 4),
    "sum_largest(abs(P), 4)": cp.sum_largest(cp.abs(P), 4),
    "sum(sum_largest(X[i] * w, 2) for i in n)": sum(
        cp.sum_largest(cp.multiply(x, w), 2) for x in X
    ),
    "sum(sum_largest(w, j) for j in d)": sum(cp.sum_largest(w, j) for j in (1, 2)) + cp.sum(w),
    "norm(P - I, 1)": cp.sum(cp.abs(P - EYE)),
    "[c * b for c in {5, -2, 0}] @ [1, 2, 3]": b,
}


@pytest.mark.parametrize("text", [*CONSTRAINTS, *COSTS])
def test_a_model_has_cvxpys_optimum_and_is_printed_as_it_was_read(text):
    own = model(text) if text in COSTS else model("0", text)
    result = own.solve(DATA)
    assert (result.status, result.bound_source) == ("optimal", "checked")
    expected = least(RIDGE + COSTS.get(text, 0), CONSTRAINTS.get(text, []))
    assert result.objective == pytest.approx(expected, rel=2e-6, abs=1e-8)
    assert result["P"] == pytest.approx(P.value, abs=2e-3)
    assert parse(unparse(own.program)) == own.program == parse(formatted(own.source))
    assert own.latex().count("{") == own.latex().count("}")


@pytest.mark.parametrize("text", [*CONSTRAINTS, *COSTS])
def test_a_dual_has_the_models_optimum_or_is_refused(text):
    own = model(text) if text in COSTS else model("0", text)
    if any(word in text for word in ("⪰", "⪯", ">>", "<<", "det")):
        with pytest.raises(svmdsl.SvmError, match="cannot derive the dual"):
            own.dual()
        return
    primal, dual = own.solve(DATA), own.dual().solve(DATA)
    assert dual.objective == pytest.approx(primal.objective, rel=1e-5)
    assert dual["P"] == pytest.approx(primal["P"], abs=2e-3)


@pytest.mark.parametrize("sign, turn", [("⪰", 1), ("⪯", -1)])
def test_the_dual_of_a_semidefinite_constraint_is_a_matrix_of_rates(sign, turn):
    result = model(
        "0", f"rows: 50 * P {sign} 50 * I + j * diag(X[j]) for j in 1..3 if j != 2"
    ).solve(DATA)
    rows = [turn * (50 * P - 50 * EYE - j * np.diag(X[j - 1])) >> 0 for j in (1, 3)]
    least(RIDGE, rows)
    expected = turn * np.array([rows[0].dual_value, 0 * EYE, rows[1].dual_value])
    assert abs(expected).max() > 1e-3
    assert result.duals["rows"] == pytest.approx(expected, abs=2e-5)


def test_the_dual_of_a_semidefinite_constraint_on_the_widest_margin():
    text = """
    var w[2]
    var M
    maximize M
    subject to
      wide: [[w[1] - M, M], [M, 2 * w[2]]] ⪰ 0
      norm(w) == 1
    """
    v, M = cp.Variable(2), cp.Variable()
    wide = cp.bmat([[v[0] - M, M], [M, 2 * v[1]]]) >> 0
    result = svmdsl.parse(text).solve()
    assert result.objective == pytest.approx(-least(-M, [wide, cp.norm(v) <= 1]), rel=1e-6)
    assert result.duals["wide"] == pytest.approx(-wide.dual_value, abs=1e-4)


def test_a_saved_fit_predicts_with_a_matrix_and_a_dual(tmp_path):
    text = """
    data X[n, d]
    data y[n] in {-1, 1}
    var P[d, d] symmetric
    var c[d]
    var b
    let volume = det(P)
    minimize sum(max(0, 1 - y[i] * (b - X[i] @ P @ X[i])) for i in n) - log(volume) + c @ c
    subject to
      inside: [[P, c], [cᵀ, 1]] ⪯ 2 * I
    decision(x[d]) = log(volume) - x @ inv(P + I) @ x + trace(dual(inside)) + largest(x, 2)
    """
    result = svmdsl.parse(text).solve(DATA)
    result.save(tmp_path / "ellipsoid.fit")
    own, rates = result["P"], result.duals["inside"]
    squares = np.vecdot(X @ np.linalg.inv(own + EYE), X)
    expected = np.log(np.linalg.det(own)) - squares + np.trace(rates) + np.median(X, axis=1)
    assert rates.shape == (D + 1, D + 1)
    assert svmdsl.load_fit(tmp_path / "ellipsoid.fit").decision_function(X) == pytest.approx(
        expected
    )


def test_a_semidefinite_constraint_is_not_taken_for_one_on_entries():
    head = "data A[d, d]\nvar P[d, d]{}\nminimize norm(P - A)^2\nsubject to\n  P {} 0"
    order, entries, free = (
        svmdsl.parse(head.format(*each))
        for each in [(" symmetric", "⪰"), (" symmetric", ">="), ("", ">=")]
    )
    assert canonical(order.program) is None
    assert canonical(entries.program) != canonical(free.program)
    assert order.solve({"A": [[1, 2], [2, 1]]})["P"] == pytest.approx(
        np.full((2, 2), 1.5), abs=1e-5
    )
    with pytest.raises(svmdsl.SvmError, match="cannot hold a semidefinite"):
        order.to_pyomo({"A": S})


def test_same_tells_a_semidefinite_constraint_from_one_on_entries():
    head = f"{TOP}minimize w @ w + sum(max(0, 1 - y * (X @ w + b)))\nsubject to\n"
    rows = [f"[[1, b], [b, 1/100]] {sign} 0" for sign in ("⪰", ">=")] + ["abs(b) <= 1/10"]
    order, entries, plain = (svmdsl.parse(f"{head}{e}\ndecision(x[d]) = w @ x + b") for e in rows)
    assert svmdsl.same(order, entries, trials=20)[0].verdict == "differs"
    assert svmdsl.same(order, plain, trials=4)[0].verdict == "same"


@pytest.mark.parametrize(
    "first, second",
    [
        ("sum_largest(hinge, k)", "sum_largest(hinge, 4)"),
        ("sum_largest(hinge, 2)", "sum_largest(hinge, 3)"),
        ("norm(w, 0)", "norm(w, 1)"),
        ("norm(w, 0)", "2 * norm(w / 2, 0)"),
        ("b * smallest(X[1], 1)", "b * largest(X[1], 1)"),
        ("sum(w[j] for j in {1, 3})", "sum(w[j] for j in {1, 2})"),
        ("b * exp(sum(c for c in {1, 3}))", "b * max(exp(c) for c in {1, 2})"),
        ("b * max(c for c in {1, 3})", "b * max(c for c in {1, 2})"),
        ("sum(P * inv(S))", "sum(P / S)"),
    ],
)
def test_models_that_differ_are_not_proved_the_same(first, second):
    ours = canonical(model(first).program)
    assert ours == canonical(model(f"0 + {first}").program) is not None
    assert ours != canonical(model(second).program)


def test_known_matrices_and_ranks():
    assert value("det(X.T @ X + I)") == pytest.approx(np.linalg.det(X.T @ X + EYE))
    assert value("log(det(1e200 * X.T @ X))") == pytest.approx(
        600 * np.log(10) + np.linalg.slogdet(X.T @ X)[1]
    )
    assert value("inv([[1, 2], [3, 4]])") == pytest.approx(np.array([[-2, 1], [1.5, -0.5]]))
    assert value("inv([[1e-9, 0], [0, 1e9]])[1, 1]") == pytest.approx(1e9)
    stack = value("[inv(X.T @ X + c * I) for c in {2, 1}]")
    assert stack == pytest.approx(np.linalg.inv([X.T @ X + c * EYE for c in (2, 1)]))
    assert value("sum(inv(X.T @ X)[1] for i in n if i < 0)") == pytest.approx(np.zeros(D))
    assert value("[[smallest(X[i], j) for j in d] for i in n]") == pytest.approx(np.sort(X))
    assert value("largest([3, 1, 3, 2], 2) + smallest([3, 1, 3, 2], 2) / 10") == pytest.approx(3.2)
    assert value("sum_largest([3, 1, 3, 2], 2.5) + ‖[1e-300, 0, -2]‖₀ / 10") == pytest.approx(7.2)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("first", ["", "j > 0 and abs(i - j) < n and"])
def test_a_row_is_within_the_distance_of_its_kth_neighbour_however_that_is_worked_out(store, first):
    points = np.random.default_rng(0).normal(size=(600, 4)) + 5
    text = "smallest([norm(X[i] - X[l]) for l in n], 5)"
    near = f"[sum(j for j in n if {first} norm(X[j] - X[i]) <= reach[i]) for i in n]"
    source = (
        f"data X[n, d]\nlet reach = [{text} for i in n]\nvar b\nminimize b^2\nlet e = b + {near}"
    )
    expected = (1 + np.argsort(cdist(points, points))[:, :5]).sum(axis=1)
    assert svmdsl.parse(source).solve({"X": store(points)})["e"] == pytest.approx(expected)


TOP = """
data X[n, d]
data y[n] in {-1, 1}
param k = 500
var w[d]
var b
"""
ROWS = RANDOM.normal(size=(900, 4))
MANY = {"X": ROWS, "y": np.sign(ROWS[:, 0] + 0.4 * RANDOM.normal(size=900))}


@pytest.mark.parametrize(
    "loss, text",
    [
        (lambda m: cp.pos(1 - m), "max(0, 1 - y * (X @ w + b))"),
        (lambda m: cp.logistic(-m), "log(1 + exp(-y * (X @ w + b)))"),
        (lambda m: cp.abs(1 - m), "abs(X @ w + b - y)"),
    ],
)
def test_the_largest_losses_are_a_risk(loss, text):
    own = svmdsl.parse(f"{TOP}minimize w @ w + sum_largest({text}, k)")
    result, v = own.solve(MANY), cp.Variable(4)
    expected = least(
        cp.sum_squares(v) + cp.sum_largest(loss(cp.multiply(MANY["y"], ROWS @ v + b)), 500)
    )
    assert (result.status, result.solver) == ("optimal", "newton")
    assert result.objective == pytest.approx(expected, rel=1e-6)
    assert result["w"] == pytest.approx(v.value, abs=1e-3)
    with pytest.raises(svmdsl.SvmError, match="at most 900, the number of entries"):
        own.solve(MANY, params={"k": 901})


@pytest.mark.parametrize("solver", ["newton", "highs"])
def test_the_largest_slacks_have_their_duals_and_support_rows(solver):
    rows = "subject to\n  margin: y * (X @ w + b) >= 1 - t\ndecision(x[d]) = w @ x + b"
    own = svmdsl.parse(f"{TOP}var t[n] >= 0\nminimize 20 * w @ w + sum_largest(t, k)\n{rows}")
    result, t = own.solve(DATA, params={"k": 12}, solver=solver), cp.Variable(N, nonneg=True)
    margin = cp.multiply(y, X @ w + b) >= 1 - t
    assert result.objective == pytest.approx(
        least(20 * cp.sum_squares(w) + cp.sum_largest(t, 12), [margin])
    )
    assert result.duals["margin"] == pytest.approx(margin.dual_value, abs=1e-4)
    assert set(np.flatnonzero(margin.dual_value > 1e-4) + 1) <= set(result.fit.support)
    assert set(result.variables) == {"w", "b", "t"}


def test_a_tie_in_the_threshold_alone_is_no_tie_in_the_model():
    own = svmdsl.parse(f"{TOP}minimize 50 * w @ w + sum_largest(max(0, 1 - y * (X @ w)), 5) + b^2")
    for solver in ("newton", "highs"):
        result = own.solve({"X": (y * np.arange(1, N + 1) / N)[:, None], "y": y}, solver=solver)
        assert not any("not unique" in each for each in result.warnings)


def test_the_largest_losses_with_a_kernel():
    own = svmdsl.parse(
        f"{TOP}minimize w @ w + sum(sum_largest(max(0, 1 - y * (X @ w + b)), c) for c in {{9, 12}})"
        "\ndecision(x[d]) = w @ x + b"
    )
    root, a = np.linalg.cholesky(np.exp(-cdist(X, X, "sqeuclidean") / 2)), cp.Variable(N)
    hinge = cp.pos(1 - cp.multiply(y, root @ a + b))
    expected = least(cp.sum_squares(a) + cp.sum_largest(hinge, 9) + cp.sum_largest(hinge, 12))
    result = own.with_kernel("rbf").solve(DATA, params={"gamma": 0.5})
    assert result.objective == pytest.approx(expected, rel=1e-6)


def test_a_semidefinite_constraint_with_a_named_kernel():
    rows = "subject to\n  [[b, w @ X[1]], [w @ X[1], 1]] ⪰ I / 2\ndecision(x[d]) = w @ x"
    own = svmdsl.parse(f"{TOP}minimize w @ w + b + sum(max(0, 1 - y * (X @ w)))\n{rows}")
    root, a = np.linalg.cholesky(np.exp(-cdist(X, X, "sqeuclidean") / 2)), cp.Variable(N)
    losses = cp.sum(cp.pos(1 - cp.multiply(y, root @ a)))
    expected = least(cp.sum_squares(a) + 0.5 + 2 * (root[0] @ a) ** 2 + losses)
    result = own.with_kernel("rbf").solve(DATA, params={"gamma": 0.5})
    assert result.objective == pytest.approx(expected, rel=1e-6)


def test_a_kernel_maps_points_that_are_made_from_listed_numbers():
    text = """
    data X[n, d]
    data y[n] in {-1, 1}
    kernel φ(p[d]) @ φ(q[d]) = p @ q
    var w[φ]
    var b
    minimize w @ w + sum(max(0, 1 - y[i] * w @ φ(c * X[i] + 1)) for i in n, c in {3, -0.5}) + b
    subject to
      [[b, w @ φ(X[1]) - 1], [w @ φ(X[1]) - 1, 1]] ⪰ 0
    """
    losses = sum(cp.sum(cp.pos(1 - cp.multiply(y, (c * X + 1) @ w))) for c in (3, -0.5))
    expected = least(cp.sum_squares(w) + losses + (X[0] @ w - 1) ** 2)
    assert svmdsl.parse(text).solve(DATA).objective == pytest.approx(expected, rel=1e-6)


WIDE = RANDOM.normal(size=(12, 5)) * [1e-4, 1, 1, 1, 1]
TARGET = WIDE @ [3e4, 0, -2, 0.05, 0] + 0.1 * RANDOM.normal(size=12)


def errors_by_size():
    """The least squared error with each number of columns, from every subset."""

    def error(columns):
        return np.sum(
            (WIDE[:, columns] @ np.linalg.lstsq(WIDE[:, columns], TARGET)[0] - TARGET) ** 2
        )

    return np.array([min(error([*e]) for e in combinations(range(5), size)) for size in range(6)])


@pytest.mark.parametrize("solver", ["auto", "scip"])
@pytest.mark.parametrize("domain", ["", "in [-5e4, 5e4]"])
def test_the_zero_norm_finds_the_best_subset_with_exact_zeros(solver, domain):
    if solver == "scip":
        pytest.importorskip("pyscipopt")
    head, data = f"data X[n, d]\ndata y[n]\nvar w[d] {domain}\n", {"X": WIDE, "y": TARGET}
    errors, fit = errors_by_size(), "minimize norm(X @ w - y)^2"
    priced = svmdsl.parse(f"{head}{fit} + ‖w‖₀ / 2\nlet used = norm(w, 0)").solve(
        data, solver=solver
    )
    totals = errors + np.arange(6) / 2
    assert (priced.status, priced.objective) == ("optimal", pytest.approx(totals.min()))
    assert np.count_nonzero(priced["w"]) == priced["used"] == totals.argmin()
    capped = svmdsl.parse(f"{head}{fit}\nsubject to\n  norm(w, 0) <= 1").solve(data, solver=solver)
    assert (capped.status, capped.objective) == ("optimal", pytest.approx(errors[1]))
    assert np.count_nonzero(capped["w"]) == 1


def test_the_zero_norm_of_residuals_counts_the_outliers():
    target = X @ [1 / 3, -2, 0.7] + 5 * np.isin(np.arange(N), [2, 9])
    result = svmdsl.parse("data X[n, d]\ndata y[n]\nvar w[d]\nminimize norm(X @ w - y, 0)").solve(
        {"X": X, "y": target}
    )
    assert (result.status, result.objective) == ("optimal", 2)
    assert result["w"] == pytest.approx([1 / 3, -2, 0.7])


def test_the_zero_norm_of_hinges_counts_the_rows_that_miss_their_margin():
    own = svmdsl.parse(f"{TOP}minimize w @ w / 10 + norm(max(0, 1 - y * (X @ w + b)), 0)")
    points, labels = np.array([[-0.7], [-0.3], [0.4], [1.1], [-0.9]]), [-1, -1, 1, 1, 1]
    result = own.solve({"X": points, "y": labels})
    assert (result.status, result.objective) == ("optimal", pytest.approx(1 + (2 / 0.7) ** 2 / 10))


def test_the_zero_norm_of_lengths_drops_whole_rows():
    text = "data X[n, d]\nvar W[n, d]\nminimize norm(W - X)^2 + 3 * ‖[‖W[i]‖ for i in n]‖₀"
    result, squares = svmdsl.parse(text).solve({"X": X[:5]}), np.sum(X[:5] ** 2, axis=1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(np.minimum(squares, 3).sum())
    assert list(result["W"].any(axis=1)) == list(squares > 3)


def test_the_zero_norm_is_not_a_length_that_scales():
    head = "var w[2]\nvar M\n"
    result = svmdsl.parse(
        f"{head}maximize M\nsubject to\n  w[1] + w[2] >= M\n  norm(w, 0) <= 1"
    ).solve()
    assert result.status == "unbounded"
    single = svmdsl.parse("var t in [0, 5]\nminimize norm(t, 0)\nsubject to\n  t >= 2").solve()
    assert (single.status, single.objective) == ("optimal", 1)


@pytest.mark.parametrize(
    "atom, point, settings",
    [
        (ATOMS["log_det"], np.append(S, S + EYE), []),
        (ATOMS["sum_largest"], X[:6].ravel(), [(np.array([2.5, 4]), np.arange(2))]),
        (PNorm(1.5), X[:6].ravel(), []),
        (PNorm(4), X[:6].ravel(), []),
    ],
)
def test_a_gradient_is_that_of_the_value(atom, point, settings):
    owners = np.repeat([0, 1], 9)

    def at(entries):
        return atom.helper_value([(entries, owners), *settings], 2).sum()

    rates = [(at(point + step) - at(point - step)) / 2e-6 for step in 1e-6 * np.eye(18)]
    assert atom.derivatives([(point, owners), *settings], 2)[0] == pytest.approx(rates, abs=1e-6)


def test_tied_entries_share_a_slope():
    parts = [(np.array([2.0, 5, 2, 2, 1]), np.zeros(5, int)), (np.array([2.0]), np.zeros(1, int))]
    assert ATOMS["sum_largest"].derivatives(parts, 1)[0] == pytest.approx(
        [1 / 3, 1, 1 / 3, 1 / 3, 0]
    )


def test_a_model_may_have_the_new_words_as_its_own_names():
    text = """
    data I[d] = [1, 2]
    data A[m, d, d] = [[[1, 0], [0, 1]]]
    let symmetric = 2 * I
    let det(p) = p + 1
    var largest >= Iᵀ A[1] symmetric
    var inv[d, d] symmetric
    minimize det(largest) + norm(inv)^2
    """
    assert svmdsl.parse(text).solve().objective == pytest.approx(11)


@pytest.mark.parametrize(
    "text, typeset",
    [
        ("[[P, w], [w, b]] >> 0", r"P & w \\ w^{\top} & b \end{array}\right] \succeq 0"),
        ("P ⪯ inv(S + I)", r"P \preceq (S + I)^{-1}"),
        ("P >= inv(S)", r"(S^{-1})_{"),
        ("log(det(P)) >= ‖w‖₀", r"\log(\det(P)) \ge \lVert w \rVert_{0}"),
        ("c * b <= sum_largest(w, 2) for c in {-1, 1}", r"(w, 2), \quad c \in \{-1, 1\}"),
        ("b >= 0", r"P \in \mathbb{S}^{d}"),
    ],
)
def test_latex(text, typeset):
    assert typeset in svmdsl.Model(parse(f"{HEAD}subject to\n{text}"), "m").latex()


@pytest.mark.parametrize(
    "text, words",
    [
        ("P @ S ⪰ 0", "needs a symmetric matrix"),
        ("[[P, w], [-w, b]] ⪰ 0", "needs a symmetric matrix"),
        ("P ⪰ [X[1, p] * X[2, q] for p in d, q in d]", "needs a symmetric matrix"),
        ("log(det(P @ S)) >= 0", "needs a symmetric matrix"),
        ("abs(P) ⪯ I", "linear in the unknowns"),
        ("P @ P ⪯ I", "linear in the unknowns"),
        ("w ⪰ 0", "entry by entry, write >="),
        ("P ⪰ 1", r"c \* I"),
        ("0 <= P ⪯ I", "one sign"),
        ("b >= 0 if P ⪰ 0", "only a constraint"),
        ("[[P, w], [w]] ⪰ 0", "do not form a square"),
        ("[[P, X], [X.T, I]] ⪰ 0", r"needs a matrix over \[d, d\]"),
        ("[[P, 1], [1, b]] ⪰ 0", "only 0 fills"),
        ("b >= trace(I)", "meets no array"),
        ("w >= I", "meets a vector"),
        ("b >= c for c in {1, 1}", "twice"),
        ("b >= c for c in {1, k}", "only written numbers"),
        ("det(P) >= 1", "only inside a log"),
        ("inv(P) >= 1", "must be known"),
        ("b >= sum(inv(X @ X.T))", "singular"),
        ("b >= log(det(-S))", "above 0"),
        ("b >= det(X)", "takes a square matrix"),
        ("b >= smallest(w, 1)", "must be known"),
        ("b >= smallest(X[1], k)", "from 1 to 3"),
        ("b >= sum_largest(w, k)", "at most 3"),
        ("norm(w, 0) >= 1", "only be minimised"),
        ("norm(w, k - 4) <= 1", r"write norm\(w, 0\)"),
    ],
)
def test_a_mistake_is_refused_at_its_place(text, words):
    with pytest.raises(svmdsl.SvmError, match=words) as caught:
        model("0", text).solve(DATA)
    assert caught.value.span.line == HEAD.count("\n") + 3


def test_a_conflict_names_its_semidefinite_constraint():
    own = model("0", "large: P ⪰ I", "small: trace(P) <= 2")
    result = own.solve(DATA)
    assert result.status == "infeasible"
    assert "large" in result.reason and "small" in result.reason


def test_integers_with_a_semidefinite_constraint_have_no_solver():
    result = svmdsl.parse("var t integer\nminimize t\nsubject to\n  [[t, 1], [1, t]] ⪰ 0").solve()
    assert result.status == "unsolved" and "no solver" in result.reason
