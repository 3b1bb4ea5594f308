"""The core formulations against published values, scikit-learn, and each other."""

import re

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC

import svmdsl
from tests.samples import LI_HANG, B, clouds, overlapping, separable, unit_plane

SEPARATING = ["feasibility", "max_margin", "hard_margin"]


def solve(name, data, **params):
    return svmdsl.load(name).solve(data, params, solver="highs")


def test_li_hang():
    result = solve("hard_margin", LI_HANG)
    assert (result.status, result.solver) == ("optimal", "highs")
    assert result["w"] == approx([0.5, 0.5])
    assert result["b"] == approx(-2)
    assert result.objective == approx(0.5**0.5)
    assert result.fit.support.tolist() == [1, 3]
    assert solve("soft_margin", LI_HANG).duals["margin"] == approx([0.25, 0, 0.25])


def test_heart_scale(public):
    result = solve("soft_margin", public / "heart_scale")
    assert result.objective == approx(92.473356, rel=1e-6)
    assert result["b"] == approx(1.050690, abs=2e-3)
    assert len(result.fit.support) == 101
    assert result.fit.train_accuracy == 229 / 270


@pytest.mark.parametrize(("C", "error"), [(10000, 0.27), (0.01, 0.26)])
def test_mixture(public, C, error):
    result = solve("soft_margin", public / "mixture.txt", C=C)
    assert result.status == "optimal"
    assert 1 - result.fit.train_accuracy == approx(error)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("C", [0.1, 1, 10])
def test_agrees_with_libsvm(seed, C):
    data = clouds(seed, n=81, d=4)
    peer = SVC(kernel="linear", C=C, tol=1e-8).fit(data["X"], data["y"])
    result = solve("soft_margin", data, C=C)
    assert result["w"] == approx(peer.coef_[0], abs=1e-4)
    alpha = abs(peer.dual_coef_[0])
    assert result.duals["margin"][peer.support_] == approx(alpha, abs=1e-3 * C)
    assert result.objective == approx(alpha.sum() - np.sum(peer.coef_**2) / 2, rel=1e-6)
    if np.any(alpha < C):  # otherwise no row lies on the margin, and b is not unique
        assert result["b"] == approx(peer.intercept_[0], abs=1e-4)
        assert result.fit.support.tolist() == sorted(peer.support_ + 1)
        assert result.predict(data["X"]).tolist() == peer.predict(data["X"]).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_one_hyperplane_on_separable_data(seed):
    data = separable(seed)
    widest, shortest = solve("max_margin", data), solve("hard_margin", data)
    assert widest.objective * shortest.objective == approx(1)
    assert np.linalg.norm(widest["w"]) == approx(1)
    assert widest.fit.margin == approx(widest["M"]) == approx(shortest.fit.inverse_norm)
    for other in (widest, solve("soft_margin", data, C=1e5)):
        assert unit_plane(other.fit) == approx(unit_plane(shortest.fit), abs=1e-6)


@pytest.mark.parametrize("data", [B, separable(0), separable(1, d=10)])
def test_feasibility_is_strict(data):
    result = solve("feasibility", data)
    assert (result.status, result.objective) == ("feasible", None)
    assert np.all(data["y"] * (data["X"] @ result["w"] + result["b"]) > 0)
    assert max(*abs(result["w"]), abs(result["b"])) <= 1


@pytest.mark.parametrize(("data", "budget"), [(separable(2), 3), (clouds(3), 35)])
def test_the_budget_models_agree(data, budget):
    widest = solve("max_margin_budget", data, budget=budget)
    shortest = solve("soft_margin_budget", data, budget=budget)
    assert widest.objective * shortest.objective == approx(1)
    assert unit_plane(widest.fit) == approx(unit_plane(shortest.fit), abs=1e-6)
    assert widest["t"].sum() == approx(budget)


@pytest.mark.parametrize("name", SEPARATING)
@pytest.mark.parametrize("data", ["overlapping", "rings", overlapping(0)])
def test_overlapping_classes_are_infeasible(name, data):
    result = solve(name, data)
    assert result.status == "infeasible"
    assert "not linearly separable" in result.reason
    assert "soft_margin" in result.reason
    with pytest.raises(svmdsl.SvmError, match="infeasible"):
        result["w"]


@pytest.mark.parametrize("name", [*SEPARATING, "soft_margin", "max_margin_budget"])
def test_names_do_not_matter(name):
    # The new names include old ones in other roles.
    new = {"X": "P", "y": "sign", "w": "b", "b": "t", "t": "w", "M": "ρ", "C": "price", "n": "d"}
    new |= {"d": "n", "i": "r", "x": "q", "margin": "side", "unit": "one", "separate": "apart"}
    text = re.sub(r"\w+", lambda word: new.get(word[0], word[0]), svmdsl.load(name).source)
    data = separable(5)
    renamed = svmdsl.parse(text).solve({"P": data["X"], "sign": data["y"]}, solver="highs")
    original = solve(name, data)
    assert renamed.fit.w == approx(original.fit.w)
    assert renamed.fit.b == approx(original.fit.b)
    assert renamed.fit.margin == approx(original.fit.margin)
    assert np.array_equal(renamed.fit.support, original.fit.support)


def test_predictions_are_the_users_labels():
    result = solve("hard_margin", {"X": B["X"], "y": ["no", "no", "yes", "yes"]})
    assert result.predict([[1.9], [2.1]]).tolist() == ["no", "yes"]
    assert result.decision_function([[0], [5]]) == approx([-2, 3])
