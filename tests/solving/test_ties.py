"""Where an interval of intercepts is optimal, every solver gives its middle, as LIBSVM does."""

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC, SVR

import svmdsl
from tests.samples import clouds
from tests.solving.solvers import each_qp_solver

DATA = clouds(0, n=30)
HINGE = svmdsl.parse(
    "data X[n, d]\ndata y[n] in {-1, 1}\nparam C = 1\nvar w[d]\nvar b\n"
    "minimize w @ w / 2 + C * sum(max(0, 1 - y * (X @ w + b)))\ndecision(x[d]) = w @ x + b\n"
)


@each_qp_solver
@pytest.mark.parametrize(
    ("model", "kernel"),
    [
        ("soft_margin", "linear"),
        (HINGE, "linear"),
        ("soft_margin_dual", "linear"),
        ("kernel_rbf", "rbf"),
    ],
)
def test_a_classifier(model, kernel, solver):
    peer = SVC(C=0.001, kernel=kernel, gamma="auto", tol=1e-10).fit(DATA["X"], DATA["y"])
    assert np.abs(peer.dual_coef_) == approx(0.001), "every multiplier is at its cap"
    result = svmdsl.load(model).solve(DATA, {"C": 0.001}, solver)
    assert result.status == "optimal"
    assert result.decision_function(DATA["X"]) == approx(
        peer.decision_function(DATA["X"]), abs=1e-6
    )


@each_qp_solver
def test_regression(solver):
    values = DATA["X"] @ [3, -2, 1] + 4 * DATA["y"]
    peer = SVR(C=0.001, epsilon=0.1, kernel="linear", tol=1e-10).fit(DATA["X"], values)
    result = svmdsl.load("svr").solve({**DATA, "y": values}, {"C": 0.001, "epsilon": 0.1}, solver)
    assert result.fit.b == approx(peer.intercept_[0], abs=1e-6)


def test_on_a_working_set():
    data = clouds(1, n=3000, d=5)
    peer = SVC(C=1e-6, kernel="linear", tol=1e-10).fit(data["X"], data["y"])
    result = svmdsl.load("soft_margin").solve(data, {"C": 1e-6})
    assert result.fit.b == approx(peer.intercept_[0], abs=1e-6)
