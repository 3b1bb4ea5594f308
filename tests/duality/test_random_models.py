"""Random linear and quadratic programmes, in many spellings, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest

import svmdsl
from svmdsl.language import tree

HEAD = """
data A[m, d]
data r[m]
data c[d]
data q[d] > 0
data p[m] > 0
data G[m, d]
param C = 1.5 in (0, inf)
let score(v[d]) = A @ v
var x[d] {x}
var z {z}
var t[m] {t}
var Z[m, d] {Z}
let miss = A @ x - r
"""
DOMAINS = {
    "": lambda v: [],
    ">= 0": lambda v: [v >= 0],
    ">= -1": lambda v: [v >= -1],
    "<= C": lambda v: [v <= 1.5],
    "in [-2, 1]": lambda v: [v >= -2, v <= 1],
    "in [0, inf)": lambda v: [v >= 0],
}
# Every row holds at 0, and each variable has a cost that grows, so there is always an optimum.
COSTS = {
    "x": {
        "1/2 * x @ x": "cp.sum_squares(x) / 2",
        "C * norm(x)^2": "1.5 * cp.sum_squares(x)",
        "sum(q[j] * x[j]^2 for j in d)": "q @ x**2",
        "mean(x^2) + (q * x) @ x": "cp.sum_squares(x) / 3 + q @ x**2",
        "sum((x / q)^2) / (1 + C)": "cp.sum_squares(x / q) / 2.5",
        "norm(x - c)^2": "cp.sum_squares(x - c)",
        "5 * norm(x, 1)": "5 * cp.norm1(x)",
        "9 * norm(x + c, inf)": "9 * cp.norm_inf(x + c)",
        "sum((q + 4) * abs(x))": "(q + 4) @ cp.abs(x)",
    },
    "z": {"z^2": "z**2", "3 * abs(z - 1)": "3 * cp.abs(z - 1)", "C * z * z": "1.5 * z**2"},
    "t": {
        "p @ t^2": "p @ t**2",
        "sum(t * t) / m": "cp.sum_squares(t) / 4",
        "sum(max(t, -2 * t, 0.1))": "cp.sum(cp.maximum(t, -2 * t, 0.1))",
    },
    "Z": {
        "norm(Z)^2 + sum(G * Z)": "cp.sum_squares(Z) + cp.sum(cp.multiply(G, Z))",
        "sum(p[i] * Z[i] @ Z[i] for i in m)": "p @ cp.sum(Z**2, axis=1)",
        "norm(Z.T - G.T, 1)": "cp.norm1(cp.vec(Z - G, order='C'))",
    },
}
EXTRAS = {
    "c @ x": "c @ x",
    "2 - sum(x[j] * c[j] for j in d if c[j] > 0)": "2 - np.maximum(c, 0) @ x",
    "0.3 * x[2] - z": "0.3 * x[1] - z",
    "C * miss @ miss": "1.5 * cp.sum_squares(A @ x - r)",
    "norm(miss)^2": "cp.sum_squares(A @ x - r)",
    "sum(max(0, 1 - score(x)))": "cp.sum(cp.pos(1 - A @ x))",
    "sum(max(0, abs(miss) - 0.1))": "cp.sum(cp.pos(cp.abs(A @ x - r) - 0.1))",
    "p @ max(0, miss + z)^2": "p @ cp.pos(A @ x - r + z) ** 2",
    "mean(miss[i]^2 for i in m if i > 1)": "cp.sum_squares((A @ x - r)[1:]) / 3",
    "max(miss[i] for i in m if i != 2)": "cp.max((A @ x - r)[[0, 2, 3]])",
    "max(norm(x, 1), abs(z - 1), t[1])": "cp.maximum(cp.norm1(x), cp.abs(z - 1), t[0])",
    "[0.1, -0.2, 0.3] @ x - sum(exp(-p) * t) / 9": "x @ [0.1, -0.2, 0.3] - np.exp(-p) @ t / 9",
    "-min(miss)": "-cp.min(A @ x - r)",
    "sum(miss^2 if r > 0 else abs(t))": "(r > 0) @ (A @ x - r) ** 2 + (r <= 0) @ cp.abs(t)",
    "sum(z for i in m) / 9 + (sum(t) - 1)^2": "4 * z / 9 + (cp.sum(t) - 1) ** 2",
}
ROWS = {
    "A @ x <= p / 9": "[A @ x <= p / 9]",
    "A[i] @ x + z >= -p[i] / 9 - t[i] for i in m": "[A @ x + z >= -p / 9 - t]",
    "-0.1 <= score(x) - t <= p": "[A @ x - t >= -0.1, A @ x - t <= p]",
    "sum(x) == z": "[cp.sum(x) == z]",
    "t == r * (G @ x)": "[t == cp.multiply(r, G @ x)]",
    "sum(Z[i]) <= t[i] for i in m": "[cp.sum(Z, axis=1) <= t]",
    "sum(Z[:, j]) == x[j] for j in 1..d": "[cp.sum(Z, axis=0) == x]",
    "Z.T @ r >= x - 0.1": "[Z.T @ r >= x - 0.1]",
    "Z @ c == t": "[Z @ c == t]",
    "Z[i] >= x * r[i] for i in m if i < 3": "[Z[i] >= x * r[i] for i in range(2)]",
    "x[j] - x[j - 1] >= 0 for j in d if j > 1": "[cp.diff(x) >= 0]",
    "t[i] >= t[k] for i in m, k in m if r[i] > r[k]": "[t[i] >= t[k] for i, k in pairs]",
    "[x[j] / q[j] for j in d] <= z + 0.2": "[x / q <= z + 0.2]",
    "[z, x[1] + t[2]] <= [0.1, 0.2]": "[z <= 0.1, x[0] + t[1] <= 0.2]",
    "norm(x, 1) <= 0.3": "[cp.norm1(x) <= 0.3]",
    "abs(t - z) <= p / 5": "[cp.abs(t - z) <= p / 5]",
    "z <= p / 9": "[z <= p / 9]",
}


def agree(text, data, optimum):
    """Solve the dual, and give the result."""
    model = svmdsl.parse(text)
    dual = model.dual()
    # A result lists only the lets that depend on the solve, so make a copy of each that does.
    zero = f"0 * sum({dual.program.all(tree.Var)[0].name})"
    copies = [f"let got_{var.name} = {var.name} + {zero}" for var in model.program.all(tree.Var)]
    result = svmdsl.parse("\n".join([dual.source, *copies])).solve(data)
    assert result.status == "optimal", dual.source
    assert result.objective == pytest.approx(optimum, rel=1e-6, abs=1e-6), dual.source
    assert model.solve(data).objective == pytest.approx(optimum, rel=1e-6, abs=1e-6)
    return result


def check(seed):
    random = np.random.default_rng(seed)
    shapes = {"A": (4, 3), "r": 4, "c": 3, "G": (4, 3)}
    data = {name: random.normal(size=shape) for name, shape in shapes.items()}
    data |= {"q": random.uniform(0.5, 2, 3), "p": random.uniform(0.5, 2, 4)}
    sizes = {"x": 3, "z": (), "t": 4, "Z": (4, 3)}
    unknowns = {name: cp.Variable(shape) for name, shape in sizes.items()}
    pairs = np.argwhere(data["r"][:, None] > data["r"])
    names = {"cp": cp, "np": np, "pairs": pairs, **data, **unknowns}

    def some(table, count):
        return {str(key): table[key] for key in random.choice(list(table), count, replace=False)}

    domains = {name: str(random.choice(list(DOMAINS))) for name in unknowns}
    costs, rows = some(EXTRAS, 2), some(ROWS, 3)
    for choices in COSTS.values():
        costs |= some(choices, 1)
    cost = sum(eval(each, names) for each in costs.values())
    held = [row for each in rows.values() for row in eval(each, names)]
    held += [row for name, domain in domains.items() for row in DOMAINS[domain](unknowns[name])]
    optimum = cp.Problem(cp.Minimize(cost), held).solve(solver="CLARABEL")

    sign, total = (1, -1)[seed % 2], " + ".join(costs)
    objective = f"minimize {total}" if sign == 1 else f"maximize -({total})"
    text = "\n".join([HEAD.format(**domains), objective, "subject to", *rows])
    result = agree(text, data, sign * optimum)
    for name, unknown in unknowns.items():
        unknown.value = result[f"got_{name}"]
    assert cost.value == pytest.approx(optimum, rel=1e-5, abs=1e-5)
    assert max(np.max(row.violation()) for row in held) < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_random_model(seed):
    check(seed)


@pytest.mark.parametrize("seed", range(16))
def test_random_linear_programme_with_slacks(seed):
    random = np.random.default_rng(seed)
    data = {"A": random.normal(size=(6, 3)), "r": random.normal(size=6)}
    data |= {"p": random.uniform(0.5, 2, 6), "c": random.normal(size=3)}
    A, r, p, c = data.values()
    x, s, t = cp.Variable(3), cp.Variable(6), cp.Variable(6)
    rows = {
        "A @ x - r == 2 * t + s": A @ x - r == 2 * t + s,
        "A[i] @ x + p[i] * t[i] >= r[i] + s[i] for i in m": A @ x + cp.multiply(p, t) >= r + s,
        "A @ x + s <= t - r": A @ x + s <= t - r,
        "r + s + t == A @ x": r + s + t == A @ x,
    }
    row = list(rows)[seed % 4]
    cost, held = c @ x + p @ t - cp.sum(s), [rows[row], x >= -1, x <= 2, t >= 0.1, s <= -p / 9]
    optimum = cp.Problem(cp.Minimize(cost), held).solve(solver="CLARABEL")
    sense, sign = ("minimize", 1) if seed < 8 else ("maximize", -1)
    text = f"""
        data A[m, d]
        data r[m]
        data p[m] > 0
        data c[d]
        var x[d] in [-1, 2]
        var s[m] <= -p / 9
        var t[m] >= 0.1
        {sense} {sign} * (c @ x + p @ t - sum(s))
        subject to {row}
    """
    result = agree(text, data, sign * optimum)
    x.value, s.value, t.value = result["got_x"], result["got_s"], result["got_t"]
    assert cost.value == pytest.approx(optimum, abs=1e-6)
    assert max(np.max(each.violation()) for each in held) < 1e-6
