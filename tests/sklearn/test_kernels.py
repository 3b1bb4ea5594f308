"""The estimators' `kernel`, against SVC and SVR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.svm import SVC, SVR

from svmdsl.sklearn import SvmClassifier, SvmRegressor

X, y = (each[::3] for each in load_iris(return_X_y=True))


@pytest.mark.parametrize(
    "given",
    [
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": "auto", "degree": 5},
        {"kernel": "poly", "gamma": "scale", "degree": 2, "coef0": 1, "C": 0.1},
        {"kernel": "linear", "gamma": 3},
    ],
)
def test_as_svc_and_svr(given):
    ours, theirs = clone(SvmClassifier(**given)).fit(X, y), SVC(tol=1e-9, **given).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    rows, target = X[:, :3], X[:, 3]
    ours, theirs = SvmRegressor(**given).fit(rows, target), SVR(tol=1e-9, **given).fit(rows, target)
    np.testing.assert_allclose(ours.predict(rows), theirs.predict(rows), atol=1e-3)


def test_a_search_over_kernels():
    grid = {"kernel": ["linear", "rbf"], "gamma": [0.01, 1]}
    ours, theirs = (GridSearchCV(e, grid, cv=2).fit(X, y == 1) for e in (SvmClassifier(), SVC()))
    assert list(ours.cv_results_["mean_test_score"]) == list(theirs.cv_results_["mean_test_score"])


def test_a_kernel_that_is_not_known_is_reported_by_fit():
    estimator = SvmClassifier().set_params(kernel="sigmoid")
    with pytest.raises(ValueError, match="no kernel named sigmoid"):
        estimator.fit(X, y)


K = rbf_kernel(X, gamma=0.4)


@pytest.mark.parametrize("labels", [y, y == 1])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_a_precomputed_kernel_in_cross_validation(labels, shape):
    given = {"kernel": "precomputed", "C": 4, "decision_function_shape": shape}
    ours, theirs = (
        cross_val_predict(each, K, labels, cv=3, method="decision_function")
        for each in (SvmClassifier(**given), SVC(tol=1e-9, **given))
    )
    assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
def test_a_precomputed_kernel_of_low_rank_in_a_regression(form):
    gram, target = X[:, :3] @ X[:, :3].T / 7, X[:, 3]
    ours = SvmRegressor(kernel="precomputed").fit(form(gram), target)
    theirs = SVR(kernel="precomputed", tol=1e-9).fit(gram, target)
    assert_allclose(ours.predict(gram), theirs.predict(gram), atol=1e-3)
    assert not hasattr(ours, "coef_")


def test_probabilities_from_a_precomputed_kernel_are_those_from_its_formula():
    ours = SvmClassifier(kernel="precomputed", probability=True).fit(K, y)
    named = SvmClassifier(kernel="rbf", gamma=0.4, probability=True).fit(X, y)
    assert_allclose(ours.predict_proba(K[:9]), named.predict_proba(X[:9]), atol=1e-5)


def test_a_function_as_the_kernel_in_cross_validation():
    ours, theirs = (
        cross_val_predict(each, X, y, cv=2, method="decision_function")
        for each in (SvmClassifier(kernel=rbf_kernel), SVC(kernel=rbf_kernel, tol=1e-9))
    )
    assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(euclidean_distances(X), "not distances"), (np.triu(K), "not symmetric"), (X, "4 columns")],
)
def test_what_is_no_gram_matrix(matrix, message):
    with pytest.raises(ValueError, match=message):
        SvmClassifier(kernel="precomputed").fit(matrix, y)


def test_features_that_overflow():
    with np.errstate(all="ignore"), pytest.raises(ValueError, match="scale X down"):
        SvmClassifier(kernel="rbf").fit(X * 1e200, y)
