"""The shipped models from the literature: optimum and decisions against CVXPY or scikit-learn."""

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_pinball_loss

import svmdsl
from tests.models import references as r

RANDOM = np.random.default_rng(5)
X, NEW = RANDOM.normal(size=(47, 4)), RANDOM.normal(size=(30, 4))
VALUE = X @ [1, -2, 0.5, 0] + RANDOM.normal(size=47)
SIDE, GRADE = np.sign(VALUE), np.digitize(VALUE, [-1.5, 0.2, 2])
GROUP, QUERY = np.array(["b", "a", "b", "c"]), np.arange(47) % 5
TWO = {"X": X, "y": SIDE}


def ranking():
    value, f = r.pairs(X, r.in_query(GRADE, QUERY), C=0.3)
    return value, lambda P: f(P) + np.mean(GRADE - f(X))


CASES = {
    "logistic": (TWO, {"C": 3}, lambda: r.logistic(X, SIDE, 3)),
    "huber_hinge": (TWO, {"C": 3, "delta": 0.7}, lambda: r.huber_hinge(X, SIDE, 3, 0.7)),
    "elastic_net": (TWO, {"C": 2, "l1_ratio": 0.8}, lambda: r.elastic_net(X, SIDE, 2, 0.8, 0.2)),
    "group_lasso": (
        TWO | {"group": GROUP},
        {"C": 0.4},
        lambda: r.group_lasso(X, SIDE, GROUP, np.sqrt, 0.4),
    ),
    "dwd": (TWO, {"C": 7}, lambda: r.dwd(X, SIDE, 7)),
    "twin": (TWO, {"C": 2, "ridge": 0.3}, lambda: r.twin(X, SIDE, 2, 0.3)),
    "svdd": ({"X": X}, {"nu": 0.2}, lambda: r.svdd(X, 1 / (0.2 * 47))),
    "ordinal": ({"X": X, "y": GRADE}, {"C": 3}, lambda: r.ordinal(X, GRADE, 3)),
    "ranking": ({"X": X, "y": GRADE, "qid": QUERY}, {"C": 0.3}, ranking),
    "quantile": ({"X": X, "y": VALUE}, {"C": 2, "tau": 0.8}, lambda: r.quantile(X, VALUE, 2, 0.8)),
    "weston_watkins": ({"X": X, "y": GRADE}, {"C": 2}, lambda: r.weston_watkins(X, GRADE, 2)),
    "mkl": (TWO, {"C": 2}, lambda: r.mkl(X, SIDE, [0.025, 0.25, 2.5], 2)),
}


@pytest.mark.parametrize("name", CASES)
def test_the_optimum_and_the_decisions(name):
    data, params, reference = CASES[name]
    result, (optimum, decide) = svmdsl.load(name).solve(data, params), reference()
    assert result.status == "optimal"
    assert sum(each.objective for each in result.stages or [result]) == approx(optimum, rel=1e-6)
    assert result.decision_function(NEW) == approx(decide(NEW), abs=1e-3)


def test_logistic_is_scikit_learns():
    theirs = LogisticRegression(C=3, tol=1e-10).fit(X, SIDE).decision_function(NEW)
    ours = svmdsl.load("logistic").solve(TWO, {"C": 3}).decision_function(NEW)
    assert ours == approx(theirs, abs=1e-3)


def test_the_scores():
    result = svmdsl.load("quantile").solve({"X": X, "y": VALUE}, {"tau": 0.8})
    loss = mean_pinball_loss(VALUE, result.predict(X), alpha=0.8)
    assert result.fit.train.metrics == {"neg_pinball": approx(-loss)}
    result = svmdsl.load("ranking").solve({"X": X, "y": GRADE, "qid": QUERY})
    scores, (i, j) = result.predict(X), np.nonzero(r.in_query(GRADE, QUERY))
    assert result.fit.train.metrics == {"concordance": approx(np.mean(scores[i] > scores[j]))}
    assert result.fitted().apply({"X": X, "y": GRADE}).scores.metrics == {"concordance": None}


@pytest.mark.parametrize("seed", range(4))
def test_rows_on_the_ball_are_no_outliers(seed):
    points = np.random.default_rng(seed).normal(size=(95, 5)) * 10.0 ** (seed - 1)
    decisions = r.svdd(points, 1 / 9.5)[1](points)
    outside = decisions < -1e-5 * np.abs(decisions).max()
    assert np.array_equal(svmdsl.load("svdd").solve({"X": points}).predict(points) < 0, outside)


PIECES = """data X[n, d]
data y[n] in {-1, 1}
var w[d]
var b
let loss(m) = 0 if m > 1 else ((1 - m)^2 if m > 0.5 else 0.75 - m)
minimize norm(w)^2 / 2 + sum(loss(y[i] * (w @ X[i] + b)) for i in n)
decision(x[d]) = w @ x + b"""


@pytest.mark.parametrize("model", [svmdsl.load("huber_hinge"), svmdsl.parse(PIECES)])
def test_a_rounded_hinge_rests_on_the_rows_inside_the_margin(model):
    inside = SIDE * r.huber_hinge(X, SIDE)[1](X) < 1
    assert np.array_equal(model.solve(TWO).fit.support, np.flatnonzero(inside) + 1)
