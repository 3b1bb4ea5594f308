"""A dual, however it is written, gives its primal's fit on data that is far from 0."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.svm import SVC

import svmdsl
from svmdsl.fitting.origin import Origin
from tests.samples import HEADER, B, overlapping

DATA = overlapping(3, n=30)
NEAR, Y = np.round(1024 * DATA["X"]) / 1024, DATA["y"]
SHIFT = np.array([0, 1.7e9, -1e8])
PEER = SVC(kernel="linear", tol=1e-9).fit(NEAR, Y)

W = "let w = sum(a[i] * y[i] * X[i] for i in n)\n"
BALANCE = "subject to balance: y @ a == 0\n"
NORM = W + "maximize sum(a) - 1/2 * norm(w)^2\n" + BALANCE
GRAM = "sum(a[i] * a[j] * y[i] * y[j] * (X[i] @ X[j]) for i in n, j in n)"
PLANE, INLINE = "decision(x[d]) = w @ x + b", "decision(x[d]) = (a * y) @ (X @ x) + b"
FREE = "for i in n if a[i] > 1e-6 and a[i] < 1 - 1e-6)\n"
WAYS = {
    "norm": f"{NORM}let b = dual(balance)\n{PLANE}",
    "gram": f"{W}maximize sum(a) - {GRAM} / 2\n{BALANCE}let b = dual(balance)\n{INLINE}",
    "scaled": f"{W}minimize 3 * {GRAM} - 6 * sum(a)\n{BALANCE}let b = -dual(balance) / 6\n{PLANE}",
    "free rows": f"{NORM}let b = mean(y[i] - w @ X[i] {FREE}{PLANE}",
    "free rows, inline": f"{NORM}let b = mean(y[i] - (a * y) @ (X @ X[i]) {FREE}{INLINE}",
}


def dual(text):
    return svmdsl.parse(f"{HEADER}var a[n] in [0, 1]\n{text}")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("way", WAYS)
def test_a_users_own_dual(way, form):
    X = NEAR + SHIFT
    result = dual(WAYS[way]).solve({"X": form(X), "y": Y})
    assert result.status == "optimal"
    assert result["w"] == approx(PEER.coef_[0], abs=1e-5)
    for decisions in (result.decision_function(X), X @ result["w"] + result["b"]):
        assert decisions == approx(PEER.decision_function(NEAR), abs=1e-4)


@pytest.mark.parametrize("way", WAYS)
def test_a_column_of_times_with_a_small_weight(way):
    near = NEAR * [1, 1, 1000]
    first = svmdsl.load("soft_margin").solve({"X": near, "y": Y})
    X = near + [0, 0, 1.7e9]
    second = dual(WAYS[way]).solve({"X": X, "y": Y})
    assert second.decision_function(X) == approx(first.decision_function(near), abs=1e-4)
    scale = -6 if way == "scaled" else 1
    assert second.duals["balance"] == approx(scale * (first["b"] - 1.7e9 * first["w"][2]))


def test_a_dual_with_a_cone():
    hulls = svmdsl.load("nearest_hulls").source.replace("norm(p - q)^2", "norm(p - q)")
    data = {"X": B["X"] + 1e9, "y": B["y"]}
    result = svmdsl.parse(hulls).solve(data)
    assert result.decision_function(data) == approx([-2, -1, 1, 2])
    assert result.duals == approx({"positive": 1e9 + 3, "negative": -1e9 - 1}, abs=1e-4)


def test_a_value_that_depends_on_the_origin_is_that_of_the_data_as_given():
    lets = "let b = dual(balance)\nlet heart = a @ X / sum(a)\nlet height = w @ X[1]\n"
    X = NEAR + SHIFT
    result = dual(NORM + lets + PLANE).solve({"X": X, "y": Y})
    assert result["heart"] - SHIFT == approx(result["a"] @ NEAR / result["a"].sum(), abs=1e-5)
    assert result["height"] == approx(result["w"] @ X[0], rel=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        NORM.replace("y @ a == 0", "sum(a) == 5"),
        NORM.replace("y @ a == 0", "y @ a == 1"),
        NORM.replace("sum(a) -", "sum(a[i] for i in n if X[i, 2] > 1.7e9) -"),
        NORM + "  late: a[i] <= (0.5 if X[i, 2] > 1e9 else 1) for i in n\n",
    ],
)
def test_a_model_that_depends_on_the_origin_is_not_centred(text):
    model = dual(f"{text}let b = dual(balance)\n{PLANE}")
    data = model.prepare({"X": NEAR + SHIFT, "y": Y})
    assert Origin.of(model.risk_forms[0].problem, model.bind(data), data) is None


def test_a_dual_with_no_intercept():
    model, data = svmdsl.load("crammer_singer"), {"X": NEAR + [0, 1.7e9, 0], "y": Y}
    first, second = (each.solve(data).decision_function(data) for each in (model, model.dual()))
    assert np.diff(second) == approx(np.diff(first), abs=1e-4)
