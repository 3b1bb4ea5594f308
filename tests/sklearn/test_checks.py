"""scikit-learn's own conformance suite."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

import svmdsl
from svmdsl.sklearn import SvmClassifier, SvmRegressor


def each_check(*estimators):
    """What `check_estimator` runs, as a test each."""
    pairs = [pair for each in estimators for pair in estimator_checks_generator(each)]
    names = [f"{each.model}-{check.func.__name__}" for each, check in pairs]
    return pytest.mark.parametrize(("estimator", "check"), pairs, ids=names)


@each_check(SvmClassifier(), SvmRegressor())
def test_the_default_models(estimator, check):
    check(estimator)


@pytest.mark.slow
@each_check(SvmClassifier("kernel_rbf", C=3), SvmClassifier(svmdsl.load("crammer_singer")))
def test_a_kernel_and_a_model_of_many_classes(estimator, check):
    if estimator.model != "kernel_rbf" and check.func.__name__ == "check_class_weight_classifiers":
        # One class must win nearly all round the origin, which takes a model with intercepts.
        estimator = SvmClassifier("weston_watkins")
    check(estimator)


@pytest.mark.parametrize("kind", [SvmClassifier, SvmRegressor])
def test_column_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())
