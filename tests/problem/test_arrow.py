"""The split that `schur` works on is read from the coefficients."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.svm import SVC, LinearSVC

import svmdsl
from svmdsl.problem import flatten
from svmdsl.problem.arrow import arrow
from svmdsl.solving import plan
from tests.samples import HEADER, clouds

PLANE = HEADER + "var w[d]\nvar b\nlet m = y * (X @ w + b)\n"


def sizes(model, data):
    """Return the shared variables, the coupling rows, and the most other rows in one group."""
    flat = flatten(plan(model.compile(data), "schur").first.lifted.problem)
    found = arrow(flat)
    B = abs(flat.matrix.sparse()[~found.coupling][:, ~found.shared])
    groups = connected_components(B @ B.T)[1]
    return found.shared.sum(), found.coupling.sum(), np.bincount(groups, minlength=1).max()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("var t[n] >= 0\nminimize w @ w + sum(t)\nsubject to m >= 1 - t", (21, 0, 1)),
        ("minimize w @ w + sum(max(0, 1 - m))", (21, 0, 1)),
        ("minimize w @ w + norm(m - 1)^2", (21, 0, 1)),
        ("minimize norm(w, 1) + sum(max(0, abs(m - 1) - 0.1))", (21, 0, 3)),
        ("minimize w @ w\nsubject to sum(max(0, 1 - m)) <= 100", (21, 1, 1)),
    ],
)
def test_tall_data_has_a_core_of_the_weights(text, expected):
    assert sizes(svmdsl.parse(PLANE + text), clouds(0, 300, 20)) == expected


def test_wide_data_has_a_core_of_the_rows():
    random, y = np.random.default_rng(0), np.resize([1, -1], 100)
    entries = np.ones(5000), (np.arange(5000) // 50, random.integers(0, 20_000, 5000))
    for X in (random.random((100, 3000)), sparse.csr_array(entries, shape=(100, 20_000))):
        shared, coupling, _ = sizes(svmdsl.load("soft_margin"), {"X": X, "y": y})
        assert shared + coupling <= 101


def test_wide_sparse_data():
    random, y = np.random.default_rng(0), np.resize([1, -1], 200)
    entries = random.random(6000), (np.arange(6000) // 30, random.integers(0, 3000, 6000))
    X = sparse.csr_array(entries, shape=(200, 3000))
    result = svmdsl.load("soft_margin").solve({"X": X, "y": y}, {"C": 0.1}, "schur")
    peer = SVC(kernel="linear", C=0.1, tol=1e-9).fit(X.toarray(), y)
    assert result["w"] == pytest.approx(peer.coef_[0], abs=1e-6)


@pytest.mark.parametrize(("n", "d", "k"), [(30, 1500, 2), (120, 3, 40)], ids=["wide", "classes"])
def test_a_slack_for_several_classes(n, d, k):
    random, y = np.random.default_rng(0), np.arange(n) % k
    data = {"X": random.normal(size=(k, d))[y] + random.normal(size=(n, d)), "y": y}
    model = svmdsl.load("crammer_singer")
    assert sizes(model, data) == ((0, n, 0) if d > n else (k * d, 0, k - 1))
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, tol=1e-6).fit(**data)
    result = model.solve(data, solver="schur")
    found = result["W"] if k > 2 else np.diff(result["W"], axis=0)
    assert result.status == "optimal"
    assert found == pytest.approx(peer.coef_, abs=1e-4)
