"""A Gram matrix that was rounded solves as the exact one does, and no other matrix is touched."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import svmdsl

MODEL = """
data K[n, n]
data y[n] in {-1, 1}
var a[n] in [0, 1]
maximize sum(a) - 1/2 * (a * y) @ K @ (a * y)
subject to
  balance: y @ a == 0
let b = dual(balance)
decision(k[n]) = (a * y) @ k + b
"""
random = np.random.default_rng(0)
y = np.resize([1, -1], 80)
X = random.normal(size=(80, 3)) + y[:, None] / 2
EXACT = {"linear": X @ X.T, "wide rbf": rbf_kernel(X, gamma=0.01)}
ROUNDINGS = {
    "single precision": lambda K: K.astype(np.float32),
    "6 decimals": lambda K: K.round(6),
    "6 digits": np.vectorize(lambda value: float(f"{value:g}")),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("kernel", EXACT)
def test_a_rounded_matrix_gives_the_fit_of_the_exact_one(kernel, rounding):
    K = EXACT[kernel]
    peer = SVC(kernel="precomputed", tol=1e-9).fit(K, y)
    weights, rows = peer.dual_coef_[0], peer.support_
    optimum = np.abs(weights).sum() - weights @ K[np.ix_(rows, rows)] @ weights / 2
    result = svmdsl.parse(MODEL).solve({"K": ROUNDINGS[rounding](K), "y": y})
    assert (result.status, result.objective) == ("optimal", approx(optimum, rel=1e-5))
    assert result.predict(K).tolist() == peer.predict(K).tolist()
    assert any("rounding" in note for note in result.data.notes)


@pytest.mark.parametrize(
    "K",
    [
        EXACT["linear"],
        np.tanh(EXACT["linear"]).round(6),
        (EXACT["linear"] - 1e-3 * np.eye(80)).round(6),
        EXACT["linear"].round(1),
        (EXACT["linear"] + np.eye(80)).round(6),
        random.normal(size=(80, 80)).round(6),
    ],
    ids=["exact", "indefinite", "indefinite beyond rounding", "typed", "definite", "asymmetric"],
)
def test_any_other_matrix_is_left_alone(K):
    dataset = svmdsl.parse(MODEL).prepare({"K": K, "y": y})
    assert np.array_equal(dataset.arrays["K"], K) and not dataset.notes
