"""Gram matrices, further arguments and weights reach an estimator through scikit-learn's tools."""

import numpy as np
import pytest
import sklearn
from pytest import approx
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmdsl
from svmdsl.sklearn import SvmClassifier
from tests.samples import DECISION, HEADER, clouds

X, Y = clouds(1, 45, 2).values()
HINGE = "var w[d]\nvar b\nminimize w @ w + sum(max(0, 1 - y * (X @ w + b)))" + DECISION


def test_a_gram_matrix_is_cut_both_ways():
    model = svmdsl.parse("""
data G[n, n]
data y[n] in {-1, 1}
var a[n] in [0, 1]
minimize (a * y) @ G @ (a * y) / 2 - sum(a)
subject to balance: a @ y == 0
decision(g[n]) = (a * y) @ g - dual(balance)
""")
    ours, theirs = (
        cross_val_predict(each, X @ X.T, Y, cv=3, method="decision_function")
        for each in (SvmClassifier(model), SVC(kernel="precomputed", tol=1e-9))
    )
    assert ours == approx(theirs, abs=1e-4)


def test_a_pipeline_routes_a_further_argument_to_probabilities():
    model = svmdsl.parse(
        HEADER
        + """data task[n] in T
var w[d]
var b[T]
minimize w @ w + b @ b + sum(max(0, 1 - y[i] * (w @ X[i] + b[task[i]])) for i in n)
decision(x[d], task) = w @ x + b[task]
"""
    )
    task, scaled = np.arange(45) % 2, StandardScaler().fit_transform(X)
    alone = SvmClassifier(model, probability=True).fit(scaled, Y, task=task)
    expected = alone.predict_proba(scaled, task=task)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), sklearn.clone(alone)).fit(X, Y, task=task)
        assert pipeline.predict_proba(X, task=task) == approx(expected)
        assert pipeline.predict_log_proba(X, task=task) == approx(np.log(expected))


def test_a_score_uses_sample_weights_or_refuses_them():
    weights = np.arange(45.0)
    plain = SvmClassifier(svmdsl.parse(HEADER + HINGE + "score lead = mean(y * decision(X))"))
    with pytest.raises(ValueError, match="takes no sample_weight"):
        plain.fit(X, Y).score(X, Y, sample_weight=weights)
    text = HEADER + "data sample_weight[n] = 1\n" + HINGE
    text += "score lead = sample_weight @ (y * decision(X)) / sum(sample_weight)"
    fitted = SvmClassifier(svmdsl.parse(text)).fit(X, Y)
    expected = np.average(Y * fitted.decision_function(X), weights=weights)
    assert fitted.score(X, Y, sample_weight=weights) == approx(expected)
