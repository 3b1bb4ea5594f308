"""A fit whose predictions would mean nothing is refused, or says so."""

import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl import SvmError
from svmdsl.fitting.class_parameters import class_parameters
from svmdsl.sklearn import SvmClassifier
from tests.samples import DECISION, HEADER

COSTS = HEADER + "param p = 1\nparam q = 1\nparam C = 1\nvar w[d]\nvar b\nvar t[n] >= 0\n"
HULLS = (
    HEADER
    + """
var a[n] in [0, 0.66]
let near = Xᵀ @ (a if y > 0 else 0)
let far = Xᵀ @ (a if y < 0 else 0)
minimize norm(near - far)^2
subject to
  sum(a[i] for i in n if y[i] > 0) == 1
  sum(a[i] for i in n if y[i] < 0) == 1
decision(x[d]) = (near - far) @ (x - (near + far) / 2)
"""
)


@pytest.mark.parametrize(
    "loss",
    [
        "C * sum((p if y > 0 else q) * t)",
        "C * sum((q if y[i] != 1 else p) * t[i] for i in n)",
        "C * (p * sum(t[i] for i in n if y[i] == 1) + sum(q * t[i] for i in n if not y[i] >= 0))",
        "C * (p * (1 + y) / 2 + q * (1 - y) / 2) @ t",
        "C * (p * (1 if y > 0 else 0) @ t + (0 if y > 0 else 1) @ t / q)",
        "C * sum(t[i] * (p if y[i] > 0 and i > 1 else (1 if y[i] > 0 else q)) for i in n)",
    ],
)
def test_a_parameter_for_one_class_is_known_by_its_use(loss):
    model = svmdsl.parse(
        f"{COSTS}minimize w @ w + {loss}\nsubject to y * (X @ w + b) >= 1 - t{DECISION}"
    )
    assert class_parameters(model.program) == {"p": 1, "q": -1}


def test_of_the_shipped_models_only_one_has_such_parameters():
    found = {name: class_parameters(svmdsl.load(name).program) for name in svmdsl.catalog.names()}
    assert {n: each for n, each in found.items() if each} == {
        "class_weighted": {"weight_pos": 1, "weight_neg": -1}
    }


def test_such_a_parameter_names_no_class_among_pairs():
    model = svmdsl.load("class_weighted")
    with pytest.raises(SvmError, match="weight_pos is for the class \\+1.*none of the 3 classes"):
        model.solve("iris", {"weight_pos": 10})
    with pytest.raises(SvmError, match="weight_neg is for the class -1"):
        svmdsl.compare(model, "iris", tune={"weight_neg": [1, 2]})
    assert model.solve("iris", {"weight_pos": 10}, multiclass="ovr").solved
    even = model.solve("iris", {"weight_pos": 2, "weight_neg": 2})
    assert even.objective == approx(svmdsl.load("soft_margin").solve("iris", {"C": 2}).objective)


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_a_collapsed_plane_predicts_nothing(solver):
    """The classes have the same rows, so at a high price both planes are best at u = v = 0."""
    X = np.tile(np.random.default_rng(0).normal(size=(15, 2)), (2, 1))
    data = {"X": X, "y": np.repeat([-1, 1], 15)}
    result = svmdsl.load("twin").solve(data, {"C": 10}, solver)
    assert result.cannot_predict and result.fit is None
    assert "a plane has collapsed (u and v are 0)" in result.warnings[0]
    with pytest.raises(ValueError, match="collapsed.*nothing can be predicted"):
        SvmClassifier("twin", C=10, solver=solver).fit(**data)


def test_two_sets_of_points_have_no_outliers():
    model = svmdsl.parse("""
data P[m, d]
data N[k, d]
var w[d]
var b
minimize w @ w
subject to
  P @ w + b >= 1
  N @ w + b <= -1
decision(x[d]) = w @ x + b
""")
    result = model.solve({"P": [[2, 0], [3, 1]], "N": [[0, 0], [-1, 1], [0, 2]]})
    assert result.fit.train.outlier_share is None
    assert result.predict([[5, 0], [0, 0]]).tolist() == [1, -1]


def assert_constant(result, points):
    assert result.status == "optimal" and result.fit.constant and result.fit.inverse_norm is None
    assert any("the same for every row" in warning for warning in result.warnings)
    assert np.ptp(result.decision_function(points)) == 0


def test_a_kernel_decision_of_noise_is_constant(tmp_path):
    """The rows that have both labels can take all the weight that ν asks for, so w is 0."""
    random = np.random.default_rng(0)
    X = random.normal(size=(369, 4))
    y = np.sign(X[:, 0] + random.normal(size=369))
    data = {"X": np.vstack([X, X[:41]]), "y": np.concatenate([y, -y[:41]])}
    result = svmdsl.load("nu_svm").with_kernel("rbf").solve(data, {"nu": 0.1, "gamma": 0.005})
    assert_constant(result, 2 * X)
    result.save(tmp_path / "zero.fit")
    assert np.ptp(svmdsl.load_fit(tmp_path / "zero.fit").decision_function(X)) == 0


@pytest.mark.parametrize("solver", ["auto", "piqp"])
def test_hulls_that_meet_give_a_constant_decision(solver):
    data, model = (
        {"X": [[1.0], [47], [52], [30], [34]], "y": [-1, -1, -1, 1, 1]},
        svmdsl.parse(HULLS),
    )
    for each in (model, model.dual()):
        assert_constant(each.solve(data, solver=solver), data["X"])


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_a_small_decision_is_not_noise(scale):
    data = {"X": scale * np.array([[1.0], [2], [3], [7], [9]]), "y": [-1, -1, -1, 1, 1]}
    result = svmdsl.parse(HULLS).solve(data)
    assert not result.fit.constant and result.fit.train_accuracy == 1
