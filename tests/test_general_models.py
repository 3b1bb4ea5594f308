"""Models with no classifier in them, and the Pyomo model that a user can take away."""

import itertools

import numpy as np
import pyomo.environ as pyo
import pytest
from pytest import approx

import svmdsl
from tests.samples import LI_HANG

TRANSPORT = """
data supply[plants] = [350, 600]
data demand[markets] = [325, 300, 275]
data miles[plants, markets] = [[2.5, 1.7, 1.8], [2.5, 1.8, 1.4]]
var ship[plants, markets] >= 0
minimize 0.09 * sum(miles * ship)
subject to
  sum(ship[p]) <= supply[p]  for p in plants
  market: sum(ship[:, m]) >= demand[m]  for m in markets
"""


def test_transport():
    result = svmdsl.parse(TRANSPORT).solve()
    assert result.objective == approx(153.675)
    assert result.duals["market"] == approx([0.225, 0.153, 0.126])
    assert result["ship"].shape == (2, 3)
    assert result.fit is None
    with pytest.raises(svmdsl.SvmError, match="no decision"):
        result.predict([[1.0]])


def test_given_data_replaces_written_data():
    result = svmdsl.parse(TRANSPORT).solve({"demand": [100, 0, 0]})
    assert result.objective == approx(0.09 * 250)


def test_knapsack_against_enumeration():
    random = np.random.default_rng(0)
    worth, weight = random.uniform(1, 10, (2, 10))
    model = svmdsl.parse("""
        data worth[items]
        data weight[items]
        var take[items] in {0, 1}
        maximize worth @ take
        subject to weight @ take <= 20
    """)
    choices = np.array(list(itertools.product([0, 1], repeat=10)))
    result = model.solve({"worth": worth, "weight": weight})
    assert result.objective == approx((choices @ worth)[choices @ weight <= 20].max())
    assert result.bound_source == "solver"
    assert set(result["take"]) == {0, 1}


@pytest.mark.parametrize(
    ("loss", "power"), [("norm(r)^2", 2), ("r @ r", 2), ("sum(r^2)", 2), ("norm(r)", 1)]
)
def test_least_squares(loss, power):
    random = np.random.default_rng(1)
    X, y = random.standard_normal((30, 3)), random.standard_normal(30)
    model = svmdsl.parse(f"""
        data X[n, d]
        data y[n]
        var w[d]
        var b
        let r = X @ w + b - y
        minimize {loss}
        decision(x[d]) = w @ x + b
    """)
    solution, (squares,), *_ = np.linalg.lstsq(np.c_[X, np.ones(30)], y)
    result = model.solve({"X": X, "y": y})
    assert [*result["w"], result["b"]] == approx(solution, abs=1e-7)
    assert result.objective == approx(squares ** (power / 2))
    assert result["r"] == approx(result.predict(X) - y)
    assert result.fit.train.rmse == approx(np.sqrt(squares / 30))


def test_to_pyomo_has_the_users_names():
    m = svmdsl.load("soft_margin").to_pyomo(LI_HANG, {"C": 10})
    assert list(m.w) == [1, 2]
    assert list(m.margin) == [1, 2, 3]
    m.mine = pyo.Constraint(expr=m.w[2] == 0)
    pyo.SolverFactory("highs").solve(m)
    assert [m.w[1].value, m.b.value] == approx([1, -2], abs=1e-5)


def test_to_pyomo_is_before_the_rewrites():
    m = svmdsl.load("max_margin").to_pyomo(LI_HANG)
    (objective,) = m.component_objects(pyo.Objective)
    assert objective.sense == pyo.maximize
    assert m.M.lb == 0
    assert m.unit.equality
