"""A dual has its model's optimal value, and gives its solution back."""

import numpy as np
import pytest

import svmdsl
from svmdsl import catalog
from svmdsl.language import tree

SQUARED_FIRST = {"hard_margin", "soft_margin_budget"}
DIVIDED_FIRST = {"max_margin", "max_margin_budget"}
NO_SECOND_DUAL = {"mkl"}  # It divides a quadratic form by an unknown.
UP_TO_A_CONSTANT = {("weston_watkins", "b")}
NEED_A_GAP = {"hard_margin", "max_margin", "nearest_hulls"}
SETTINGS = {"C": 0.7, "budget": 14, "nu": 0.63}


def settings_for(model):
    return {key: value for key, value in SETTINGS.items() if key in model.parameters}


def has_dual(name):
    try:
        svmdsl.load(name).dual()
    except svmdsl.SvmError as error:
        assert error.message.startswith("cannot derive the dual") and error.span
        return False
    return True


SHIPPED = list(filter(has_dual, catalog.names()))


def random_data(model, seed):
    random = np.random.default_rng(seed)
    X, noise = random.normal(size=(31, 3)), random.normal(size=31)
    score = X @ [1, -2, 0.5] + 0.3
    if model.program.target is None:
        return {"X": X}
    if model.program.task == "regression":
        return {"X": X, "y": score + noise}
    if model.program.task == "multiclass":
        return {"X": X, "y": np.digitize(score + noise, [-1, 1])}
    return {"X": X, "y": np.sign(score if model.name in NEED_A_GAP else score + noise)}


def test_which_shipped_models_have_a_dual():
    for name in set(catalog.names()) - set(SHIPPED):
        with pytest.raises(
            svmdsl.SvmError, match=r"continuous|no objective|several problems|convex|pieces"
        ):
            svmdsl.load(name).dual()


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_model_its_dual_and_the_dual_of_that(name):
    model = svmdsl.load(name)
    data, params = random_data(model, 1), settings_for(model)
    primal = model.solve(data, params)
    optimum = primal.objective**2 / 2 if name in SQUARED_FIRST else primal.objective
    optimum = 1 / (2 * optimum**2) if name in DIVIDED_FIRST else optimum
    once = model.dual()
    for derived in (once,) if name in NO_SECOND_DUAL else (once, once.dual()):
        result = derived.solve(data, params)
        assert (primal.status, result.status) == ("optimal", "optimal")
        assert result.objective == pytest.approx(optimum, rel=1e-6)
        scores = primal.decision_function(data["X"])
        assert result.decision_function(data["X"]) == pytest.approx(scores, abs=1e-5)
        for var in model.program.all(tree.Var):
            gap = result[var.name] - primal[var.name]
            gap -= np.mean(gap) if (name, var.name) in UP_TO_A_CONSTANT else 0
            assert gap == pytest.approx(0, abs=1e-5), var.name


@pytest.mark.parametrize(
    "name",
    ["soft_margin", "svr", "svdd", "max_margin", "robust", "dwd", "crammer_singer"],
)
def test_with_a_kernel(name):
    model = svmdsl.load(name).with_kernel("rbf")
    data, params = random_data(model, 0), settings_for(model)
    primal, dual = (each.solve(data, params) for each in (model, model.dual()))
    optimum = 1 / (2 * primal.objective**2) if name in DIVIDED_FIRST else primal.objective
    assert (dual.status, dual.objective) == ("optimal", pytest.approx(optimum, rel=1e-6))
    new = random_data(model, 3)["X"]
    assert dual.decision_function(new) == pytest.approx(primal.decision_function(new), abs=1e-4)


@pytest.mark.parametrize("name", ["soft_margin", "svr", "svdd", "logistic"])
def test_the_double_sum_needs_no_number_for_each_pair(name):
    dual = svmdsl.load(name).dual()
    assert "for i in n, j in n)" in dual.source
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    problem = dual.compile({"X": X} if name == "svdd" else {"X": X, "y": np.sign(X[:, 0])})
    assert not problem.grams and problem.coefficients < 50 * len(X)


def test_multipliers_are_the_models_duals():
    model = svmdsl.load("soft_margin")
    data = random_data(model, 2)
    expected = model.solve(data).duals["margin"]
    assert model.dual().solve(data)["margin"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("objective", ["minimize norm(x)^2", "maximize -x @ x", "minimize norm(x)"])
@pytest.mark.parametrize("row", ["sum(x) >= 3", "3 <= sum(x)", "sum(x) == 3", "3 == sum(x)"])
def test_a_let_that_uses_a_dual_keeps_its_value(objective, row):
    model = svmdsl.parse(f"var x[2]\n{objective}\nsubject to c: {row}\nlet rate = dual(c)")
    size = 0.5**0.5 if objective.endswith("norm(x)") else 3
    sign = (-1 if row[0] == "3" else 1) * (-1 if "max" in objective else 1)
    assert model.dual().solve()["rate"] == pytest.approx(sign * size)


def test_the_dual_of_an_infeasible_model_is_unbounded():
    data = {"X": [[0.0], [1.0], [2.0]], "y": [1, -1, 1]}
    assert svmdsl.load("hard_margin").dual().solve(data).status == "unbounded"
