"""Kernel duals large enough for most variables to be held on their bounds."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, NuSVC, OneClassSVM

import svmdsl
from svmdsl import progress, solving
from svmdsl.backends import Settings
from tests.samples import HEADER, clouds

N = 500
DATA = clouds(0, N, 3, apart=3)
K = rbf_kernel(DATA["X"], gamma=0.5)
OPENING = HEADER + "let K = [exp(-norm(X[i] - X[j])^2 / 2) for i in n, j in n]\n"


def solve(text, solver="auto"):
    stages = []
    with progress.listening(lambda doing, share: stages.append(doing)):
        result = svmdsl.parse(OPENING + text).solve(DATA, solver=solver)
    assert any(stage.startswith("solving for") for stage in stages)
    assert (result.status, result.bound_source) == ("optimal", "checked")
    return result


def signed_weights(peer):
    weights = np.zeros(N)
    weights[peer.support_] = peer.dual_coef_[0]
    return weights


@pytest.mark.parametrize(
    ("C", "solver"), [(0.01, "auto"), (1, "highs"), (1, "piqp"), (100, "auto")]
)
def test_one_equality(C, solver):
    peer = SVC(C=C, gamma=0.5, tol=1e-10).fit(**DATA)
    v = signed_weights(peer)
    text = (
        f"var a[n] in [0, {C}]\nmaximize sum(a) - (a * y) @ K @ (a * y) / 2\nsubject to y @ a == 0"
    )
    assert solve(text, solver).objective == approx(abs(v).sum() - v @ K @ v / 2, rel=1e-6)


def test_an_equality_with_a_constant():
    v = signed_weights(OneClassSVM(nu=0.2, gamma=0.5, tol=1e-10).fit(DATA["X"]))
    text = "var a[n] in [0, 1]\nminimize a @ K @ a\nsubject to sum(a) == 0.2 * n"
    assert solve(text).objective == approx(v @ K @ v, rel=1e-6)


def test_two_equalities():
    v = signed_weights(NuSVC(nu=0.3, gamma=0.5, tol=1e-10).fit(**DATA))
    v /= abs(v).max()
    text = "var a[n] in [0, 1]\nminimize (a * y) @ K @ (a * y)\nsubject to "
    text += "y @ a == 0\nsum(a) == 0.3 * n"
    assert solve(text).objective == approx(v @ K @ v, rel=1e-6)


def test_from_the_answer_at_another_C():
    model = svmdsl.load("kernel_rbf")
    before, problem = (model.compile(DATA, {"C": C, "gamma": 0.5}) for C in (1, 2))
    start = solving.solve(before, "auto", Settings()).answer
    answer = solving.solve(problem, "auto", Settings(), start).answer
    v = signed_weights(SVC(C=2, gamma=0.5, tol=1e-10).fit(**DATA))
    assert -problem.cost(answer.x) == approx(abs(v).sum() - v @ K @ v / 2, rel=1e-6)
