"""The short ways through a small fit give what the evaluator and scikit-learn give."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.svm import SVC

import svmdsl
from svmdsl.compiler.direct import Indirect, kernel_of
from svmdsl.sklearn import SvmClassifier

X, Y = (each[20:135] for each in load_iris(return_X_y=True))
"""Classes of 30, 50 and 35 rows, of which two rows are equal."""
NEW = X[::5] + 0.1

MODEL = """
data X[n, d]
data y[n] in {{-1, 1}}
param g = 0.3
kernel φ(p[d]) @ φ(q[d]) = {kernel}
var w[φ]
var b
var t[n] >= 0
minimize 1/2 * norm(w)^2 + {loss}
subject to
  y[i] * (w @ φ(X[i]) + b) >= 1 - t[i] for i in n
decision(x[d]) = {decision}
"""


def model(kernel="exp(-g * norm(p - q)^2)", loss="sum(t)", decision="w @ φ(x) + b"):
    return svmdsl.parse(MODEL.format(kernel=kernel, loss=loss, decision=decision))


def gaussian(P, Q, gamma=0.3):
    return np.exp(-gamma * cdist(P, Q, "sqeuclidean"))


def by_pairs(kernel, costs):
    """Give SVC's decisions at the new rows for each pair, with the cost of each of its rows."""
    for pair in combinations(range(3), 2):
        rows, y = X[np.isin(Y, pair)], Y[np.isin(Y, pair)] == pair[1]
        peer = SVC(kernel="precomputed", tol=1e-9).fit(kernel(rows, rows), y, costs(y))
        yield peer.decision_function(kernel(NEW, rows)), len(y)


def decisions(model):
    return model.solve({"X": X, "y": Y}).predictor.vote.parts.on(NEW).T


@pytest.mark.parametrize(
    ("text", "kernel", "is_direct"),
    [
        ("exp(-g * norm(p - q)^2)", gaussian, True),
        ("exp(-sum((q[k] - p[k])^2 for k in d) / (1 / g))", gaussian, True),
        ("exp(-g * (p - q) @ (p - q))", gaussian, True),
        ("exp(-g * mean((p - q)^2))", lambda P, Q: gaussian(P, Q, 0.3 / 4), None),
        ("exp(-g * norm(p - q)^2 * 115 / 115 / d)", lambda P, Q: gaussian(P, Q, 0.3 / 4), True),
        ("exp(-g * norm(p - q, 1))", lambda P, Q: np.exp(-0.3 * cdist(P, Q, "cityblock")), True),
        ("(g * p @ q / 9 + 1)^2", lambda P, Q: (P @ Q.T / 30 + 1) ** 2, True),
        ("min(p, 3) @ min(q, 3)", lambda P, Q: P.clip(0, 3) @ Q.clip(0, 3).T, False),
        ("sum(p[k] * q[k] for k in 2..d)", lambda P, Q: P[:, 1:] @ Q[:, 1:].T, False),
    ],
)
def test_a_kernel_is_right_however_it_is_spelt(text, kernel, is_direct):
    own, expected = model(text), [each for each, _ in by_pairs(kernel, np.ones_like)]
    assert decisions(own) == approx(np.array(expected), abs=2e-3)
    given = own.plain, own.plain.symbols["φ @ φ"], {"g": 0.3, "d": 4}, NEW, X
    if is_direct:
        assert kernel_of(*given).dense() == approx(kernel(NEW, X))
    elif is_direct is False:
        with pytest.raises(Indirect):
            kernel_of(*given)


@pytest.mark.parametrize(
    ("loss", "costs"),
    [
        ("50 * mean(t)", lambda y: np.full(len(y), 50 / len(y))),
        ("n / 100 * sum(t)", lambda y: np.full(len(y), len(y) / 100)),
        (
            "sum(20 * t[i] / sum(1 for j in n if y[j] == y[i]) for i in n)",
            lambda y: 20 / np.where(y, y.sum(), (~y).sum()),
        ),
    ],
)
def test_a_mean_or_a_count_is_that_of_the_pair_s_own_rows(loss, costs):
    expected = [each for each, _ in by_pairs(gaussian, costs)]
    assert decisions(model(loss=loss)) == approx(np.array(expected), abs=1e-4)


def test_a_decision_that_counts_the_rows_counts_those_of_its_pair():
    expected = [each + size for each, size in by_pairs(gaussian, np.ones_like)]
    assert decisions(model(decision="w @ φ(x) + b + n")) == approx(np.array(expected), abs=1e-4)


def test_a_decision_that_takes_a_mean_of_the_rows_takes_that_of_its_pair():
    means = [X[np.isin(Y, pair)].mean() for pair in combinations(range(3), 2)]
    expected = np.array([each for each, _ in by_pairs(gaussian, np.ones_like)]) + np.c_[means]
    assert decisions(model(decision="w @ φ(x) + b + mean(X)")) == approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["soft_margin", "crammer_singer"])
@pytest.mark.parametrize("rows", [slice(None), slice(80)])
def test_plain_arrays_are_fitted_as_lists_are(name, rows):
    labels = np.array(["b", "c", "a"])[Y[rows]]
    plain = SvmClassifier(name).fit(X[rows], labels)
    listed = SvmClassifier(name).fit(X[rows].tolist(), labels.tolist())
    read = svmdsl.load(name).solve({"X": X[rows], "y": labels})
    assert plain.result_.data.describe() == read.data.describe()
    assert plain.result_.data.schema.unbalanced == read.data.schema.unbalanced
    assert plain.result_.objective == approx(read.objective)
    assert plain.decision_function(NEW) == approx(listed.decision_function(NEW.tolist()))
    assert plain.score(X[rows], labels) == listed.score(X[rows].tolist(), labels.tolist())


@pytest.mark.parametrize("most", [0, 10_000])
def test_the_support_vectors_outlast_a_change_to_the_caller_s_rows(most, monkeypatch):
    monkeypatch.setattr("svmdsl.fitting.fitter.MOST_COPIED", most)
    rows, peer = X[:80].copy(), SVC(kernel="linear", tol=1e-9).fit(X[:80], Y[:80])
    ours = SvmClassifier().fit(rows, Y[:80])
    rows[:] = 0
    assert ours.support_vectors_.tolist() == X[np.sort(peer.support_)].tolist()
