"""scikit-learn's own conformance suite, with no expected failures."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import svmdsl
from svmdsl.sklearn import SvmClassifier, SvmRegressor


@parametrize_with_checks([SvmClassifier(), SvmRegressor()])
def test_the_default_models(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(
    [SvmClassifier("kernel_rbf", C=3), SvmClassifier(svmdsl.load("crammer_singer"))]
)
def test_a_kernel_and_a_model_of_many_classes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [SvmClassifier, SvmRegressor])
def test_column_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())
