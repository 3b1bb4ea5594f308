from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.repn import generate_standard_repn
from pytest import approx
from scipy import sparse

from svmdsl.backends.emitter import emit, portable
from svmdsl.problem import Cones, Dense, Expression, Grid, Rows, Sparse
from tests.backends.problems import affine, maximize, minimize, rows, svm, var


def put(emitted, x):
    values = np.concatenate([x[name] for name in emitted.columns])
    for variable, value in zip(emitted.variables, values, strict=True):
        variable.value = value


def test_names_and_indices_are_the_users():
    m = emit(svm([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=2)).model
    assert list(m.w) == [1, 2] and list(m.margin) == [1, 2, 3] and not m.b.is_indexed()
    assert str(m.margin[2].expr) == "1.0  <=  4.0*w[1] + 3.0*w[2] + b + t[2]"
    assert m.t[3].bounds == (0, None) and m.b.bounds == (None, None)
    assert m.objective.sense == pyo.minimize


def test_two_axes_ranges_and_filters():
    ship = var("ship", 2, 3)
    grid = Grid((2, 3), ("p", "m"), (1, 4), kept=np.array([1, 5]))
    some = Rows("some", ship.expression.take(grid.kept), ">=", grid)
    m = emit(minimize(None, ship, some)).model
    assert list(m.ship) == [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2), (2, 3)]
    assert {key: str(row.body) for key, row in m.some.items()} == {
        (1, 5): "ship[1,2]",
        (2, 6): "ship[2,3]",
    }


def test_domains():
    blocks = (
        var("z", 2, lower=0, upper=1, integer=True),
        var("k", 2, lower=0, upper=[1, 2], integer=True),
        var("u", lower=0, upper=1),
    )
    m = emit(minimize(None, *blocks)).model
    assert (m.z[1].domain, m.k[1].domain, m.u.domain) == (pyo.Binary, pyo.Integers, pyo.Reals)
    assert m.k[2].bounds == (0, 2)


def test_sense_and_direction_are_the_users():
    m = emit(maximize(affine(7, x=3), var("x"), rows("cap", affine(-4, x=2), "<="))).model
    assert m.objective.sense == pyo.maximize and str(m.objective.expr) == "3.0*x + 7.0"
    assert str(m.cap.expr) == "2.0*x  <=  4.0"


def test_awkward_names_stay_apart_and_can_be_solved():
    wanted = {
        "w'": "w_prime_",
        "w_prime": "w_prime",
        "w''": "w_prime_prime",
        "ξ": "ξ",
        "ϵ": "ε",
        "constraint 2": "constraint_2",
        "name": "name__",
        "name_": "name_",
        "objective": "objective",
    }
    wanted |= {n: f"{n}_" for n in ("index", "active", "dual", "rc", "write", "lambda", "_data")}
    blocks = [var(name, lower=k) for k, name in enumerate(wanted)]
    emitted = emit(minimize(affine(0, **dict.fromkeys(wanted, 1)), *blocks))
    assert emitted.names == wanted and emitted.objective is emitted.model.objective_
    pyo.SolverFactory("highs").solve(emitted.model)
    values = [getattr(emitted.model, attribute).value for attribute in wanted.values()]
    assert values == list(range(len(wanted)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sense", [minimize, maximize])
def test_quadratics_have_the_problems_values(seed, sense):
    random = np.random.default_rng(seed)

    def line(height):
        thin = sparse.csr_array(
            random.normal(size=(height, 2)) * random.integers(0, 2, (height, 2))
        )
        dense = Dense(random.normal(size=(height, 5)), random.normal(size=height))
        return Expression(random.normal(size=height), {"x": dense, "y": Sparse(thin)})

    def curve(height):
        square, weights = line(4), Dense.of(random.normal(size=(height, 4)))
        mixed = Expression.product(line(4), line(4), weights)
        return line(height) + mixed + Expression.product(square, square, weights)

    objective, bodies = curve(1), {"<=": curve(4), ">=": curve(2), "==": line(5)}
    blocks = [rows(f"c{k}", body, relation) for k, (relation, body) in enumerate(bodies.items())]
    emitted = emit(sense(objective, var("x", 5), var("y", 2), *blocks))
    x = {"x": random.normal(size=5), "y": random.normal(size=2)}
    put(emitted, x)
    assert pyo.value(emitted.objective) == approx(objective.value(x)[0])
    for block, (relation, body) in zip(blocks, bodies.items(), strict=True):
        written = list(emitted.model.component(block.name).values())
        sides = [row.ub if relation == "<=" else row.lb for row in written]
        assert np.array([row() for row in written]) - sides == approx(body.value(x))
        assert all(row.equality == (relation == "==") for row in written)


def test_a_dense_hessian_is_written_once_a_pair():
    a, kernel = var("a", 6), np.ones((6, 6)) + np.eye(6)
    form = Expression.product(a.expression, affine(0, a=kernel), Dense.of(np.ones((1, 6))))
    written = emit(minimize(form, a)).objective.expr
    assert sum(product.arg(1).nargs() for product in written.args) == 21
    assert generate_standard_repn(written).quadratic_coefs == approx([2] * 21)


@pytest.mark.parametrize("exact", [False, True])
def test_cones_are_sums_of_squares_under_a_head(exact):
    tail = affine([1, 0, 2], x=[[1, 0], [0, 1], [1, 1]])
    cones = Cones("ball", affine([3, 4], x=np.eye(2)), tail, np.array([0, 0, 1]), exact)
    emitted = emit(minimize(None, var("x", 2), cones))
    m = emitted.model
    assert str(m.ball[1].body) == "ball_tail[1]**2 + ball_tail[2]**2 - ball_head[1]**2"
    assert str(m.ball[2].body) == "ball_tail[3]**2 - ball_head[2]**2"
    assert (m.ball[1].lb, m.ball[1].ub) == (0 if exact else None, 0) and m.ball_head[2].lb == 0
    put(emitted, {"x": np.array([2.0, 4.0])})
    m.ball_head.set_values({1: 5, 2: 8})
    m.ball_tail.set_values({1: 3, 2: 4, 3: 8})
    assert [row() - row.ub for row in emitted.constraints] == [0] * 5
    assert emitted.rows == {"ball": slice(0, 5)}


def test_scip_finds_the_far_side_of_a_circle():
    pytest.importorskip("pyscipopt")
    x = var("x", 2)
    circle = Cones("circle", affine(5), x.expression, np.zeros(2, int), exact=True)
    emitted = emit(maximize(affine(0, x=[3, 4]), x, circle))
    pyo.SolverFactory("scip_direct").solve(emitted.model, options={"display/verblevel": 0})
    assert emitted.loaded_point() == approx([3, 4], abs=1e-2)


@pytest.mark.parametrize("sense, sign", [(maximize, 1), (minimize, -1)])
@pytest.mark.parametrize("relation, side", [("<=", 1), (">=", -1)])
def test_pyomos_duals_come_back_in_the_answers_signs(sense, sign, relation, side):
    """Hillier and Lieberman's Wyndor Glass problem, whose shadow prices are 0, 3/2 and 1."""
    plants = affine([-4, -12, -18], x=[[1, 0], [0, 2], [3, 2]]).scaled(side)
    profit = affine(0, x=[3, 5]).scaled(sign)
    idle = var("idle", 2, lower=[1.5, -9], upper=[9, -2.5], integer=True)
    problem = sense(profit, var("x", 2, lower=0), idle, rows("plant", plants, relation))
    emitted = emit(replace(portable(problem), maximize=False))
    m = emitted.model
    m.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    pyo.SolverFactory("highs").solve(m)
    assert emitted.loaded_point() == approx([2, 6, 2, -3])
    assert emitted.loaded_duals() == approx([0, 1.5, 1])


def test_empty_blocks_and_constant_rows():
    nothing = rows("nothing", affine(0, x=np.zeros((0, 1))), ">=")
    filtered = replace(nothing, name="filtered", grid=Grid((), (), (), np.zeros(0, int)))
    blocks = var("x"), var("none", 0), nothing, filtered, rows("known", affine([1, -1]), ">=")
    m = emit(minimize(affine(3), *blocks)).model
    assert len(m.none) == len(m.nothing) == len(m.filtered) == 0
    assert [row.slack() for row in m.known.values()] == [1, -1]
    assert pyo.value(m.objective) == 3
