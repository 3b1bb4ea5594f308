"""The estimators' `kernel`, against SVC and SVR."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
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
