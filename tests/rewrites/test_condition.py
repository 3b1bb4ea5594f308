import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.svm import SVC

import svmdsl
from svmdsl.problem import Answer, Sparse, flatten
from svmdsl.rewrites import Chain, centre, scale
from tests.samples import HEADER, B, clouds, overlapping


def test_it_is_only_a_change_of_variables():
    data = clouds(0)
    before = svmdsl.load("soft_margin").compile(
        {"X": data["X"] * [1e-3, 1, 1e4] + 500, "y": data["y"]}
    )
    route, random = Chain(before).then(centre, scale), np.random.default_rng(0)
    x = {name: random.random(block.size) for name, block in route.problem.variables.items()}
    y = {"margin": random.random(60)}
    inner = Answer("optimal", x, y, bound=route.problem.cost(x))
    outer = route.back(inner)
    factor = outer.bound / inner.bound
    assert before.cost(outer.x) == approx(outer.bound)
    products = [
        a.duals["margin"] * p.rows["margin"].body.value(a.x)
        for a, p in ((inner, route.problem), (outer, before))
    ]
    assert products[1] == approx(factor * products[0], rel=1e-6)


def test_data_in_any_units_ends_up_near_one():
    data = clouds(0)
    before = svmdsl.load("feasibility").compile(
        {"X": data["X"] * [1e-6, 1, 1e6] + 1e3, "y": data["y"]}
    )
    columns = flatten(Chain(before).then(centre, scale).problem).matrix.dense()[:60, :3]
    assert np.all(abs(np.log2(np.sqrt(np.mean(columns**2, axis=0)))) <= 0.5)


def test_only_full_columns_of_sparse_data_are_centred():
    X = sparse.hstack([sparse.eye_array(40), 1e6 + np.arange(40.0)[:, None]], format="csr")
    after = centre(svmdsl.load("soft_margin").compile({"X": X, "y": [1, -1] * 20})).problem
    block = after.rows["margin"].body.linear["w"]
    assert isinstance(block, Sparse)
    assert block.matrix.nnz == 80
    assert abs(block.matrix).max() == 19.5


def test_with_no_intercept_it_only_scales():
    text = HEADER + "var w[d]\nminimize w @ w\nsubject to y * (X @ w) >= 1"
    before = svmdsl.parse(text).compile({"X": [[1e6, 2e6], [2e6, 1e6]], "y": [1, -1]})
    assert centre(before) is None
    assert abs(scale(before).problem.rows["constraint 1"].body.linear["w"].dense()).max() < 2


def test_a_bounded_intercept_keeps_its_bound():
    """At b = -50, the row at 103 needs 103 w >= 51, and the row at 101 then scores above 0."""
    text = (
        HEADER
        + "param least = 0\nvar w[d]\nvar b >= least\n"
        + "minimize norm(w)\nsubject to y * (X @ w + b) >= 1"
    )
    model, data = svmdsl.parse(text), {"X": B["X"] + 100, "y": B["y"]}
    assert model.solve(data, {"least": -200})["b"] == approx(-102)
    assert model.solve(data, {"least": -50}).status == "infeasible"


def test_a_dual_on_shifted_data():
    result = svmdsl.load("soft_margin_dual").solve({"X": B["X"] + 1e4, "y": B["y"]}, {"C": 10})
    assert (result.status, result.objective) == ("optimal", approx(0.5))
    assert [*result["w"], result["b"]] == approx([1, -10_002])


@pytest.mark.parametrize("solver", ["highs", "schur", "clarabel"])
def test_a_dual_far_from_the_origin_on_each_solver(solver):
    X, y = overlapping(0, 80, 4).values()
    dual = svmdsl.parse(
        HEADER + "var a[n] in [0, 1]\nmaximize sum(a) - norm((a * y) @ X)^2 / 2\n"
        "subject to y @ a == 0"
    )
    result = dual.solve({"X": X + 1e6, "y": y}, solver=solver)
    peer = SVC(kernel="linear", tol=1e-9).fit(X, y)
    assert result.status == "optimal"
    assert (result["a"] * y) @ X == approx(peer.coef_[0], abs=1e-4)
