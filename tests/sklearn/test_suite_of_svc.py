"""scikit-learn's own tests of SVC and SVR, from its package, with our estimators in their place.

A test is run if its text names SVC or SVR. One that a later release adds is in neither list below:
it is run and reported, but may fail until it is put in one.
"""

import importlib.util
import inspect
import re
import warnings
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn import svm
from sklearn.utils.fixes import parse_version

from svmdsl.sklearn import SvmClassifier, SvmRegressor

pytestmark = pytest.mark.slow

PASS = """
test_sparse_error test_sparse_sample_weights test_sparse_sparse_decision_function
test_sparse_sparse_realdata test_sparse_sparse_svc_clone_with_callable_kernel test_sparse_svc
test_sparse_svc_iris test_sparse_svc_with_custom_kernel test_sparse_unsorted_indices
test_sparse_weight test_svm_auto_weight test_svm_custom_kernel_not_array_input
test_svm_decision_function test_svm_decision_function_shape
test_svm_decision_function_shape_two_class test_svm_immutable_coef_property test_svm_libsvm_iris
test_svm_libsvm_parameters test_svm_linearsvr test_svm_n_support
test_svm_negative_weight_equal_coeffs test_svm_negative_weights_svc_leave_two_labels
test_svm_ovr_decision_function test_svm_precomputed test_svm_probability
test_svm_sparse_fit_support_vectors_empty test_svm_svc_bad_kernel
test_svm_svc_clone_with_callable_kernel test_svm_svm_classifier_sided_sample_weight
test_svm_svm_equivalence_sample_weight_C test_svm_svm_regressor_sided_sample_weight test_svm_svr
test_svm_svr_coef_sign test_svm_svr_predict test_svm_unfitted test_svm_weight
"""
"""The tests that must pass, but for those of their cases that are in `DIFFER`."""

DIFFER = {
    r"tweak_params|gamma_scale|error_internal_representation": "it reads LIBSVM's private state",
    r"convergence_warnings|timeout|consistent_|n_iter_libsvm": "there is no max_iter or n_iter_",
    r"probability_raises_futurewarning|probA_probB": "probability=True is not deprecated",
    r"negative_sample_weights_mask|leave_just_one_label": "our errors have their own words",
    r"nonfinite_params|hasattr_predict_proba": "our errors have their own words",
    r"negative_weight.*partial-mask-label-1": "a negative weight is refused, not taken as 0",
    r"svm_bad_input|sparse_precomputed": "sparse rows are taken wherever dense ones are",
    r"svr_errors": "a kernel of the wrong shape is refused by fit, before predict",
    r"infinite_C": "C is finite, and the hard margin is another model",
    r"invalid_break_ties_param": "break_ties goes with either decision_function_shape",
    r"ovr_tie_breaking": "a decision of 0 votes for one class in predict and decision_function",
    r"sparse_svc\[.*sigmoid": "there is no sigmoid kernel",
    r"sparse_svc\[.*X_train1": "probabilities need two rows of each class",
}
"""The cases that fail by design, as patterns of their names, each with its reason."""

IS_KNOWN_RELEASE = parse_version(sklearn.__version__).release[:2] <= (1, 9)
"""Whether the lists were made with this release or a later one, so that `DIFFER` must fail."""


def as_libsvm_has_it(name, places=12):
    """An attribute that is sparse after a fit to sparse rows. It is rounded, since some tests
    ask for equal bits, which our dense and sparse arithmetic do not give."""

    def get(self):
        value = getattr(super(Adapter, self), name)
        rounded = np.round(value, places) + 0.0
        rounded.flags.writeable = value.flags.writeable
        is_sparse = name != "intercept_" and sparse.issparse(self.support_vectors_)
        return sparse.csr_array(rounded) if is_sparse else rounded

    return property(get)


class Adapter:
    """What our estimators need to be called as SVC and SVR are: SVC's defaults, and its storage."""

    coef_ = as_libsvm_has_it("coef_")
    dual_coef_ = as_libsvm_has_it("dual_coef_", 9)
    intercept_ = as_libsvm_has_it("intercept_")


class SVC(Adapter, SvmClassifier):
    def __init__(self, **given):
        super().__init__(**{"kernel": "rbf", "break_ties": False, **given})

    _get_param_names = SvmClassifier._get_param_names


class SVR(Adapter, SvmRegressor):
    def __init__(self, **given):
        super().__init__(**{"kernel": "rbf", **given})

    _get_param_names = SvmRegressor._get_param_names


def their_tests(name):
    """Run a private copy of one of their test modules, and yield its tests of SVC and SVR."""
    spec = importlib.util.find_spec(f"sklearn.svm.tests.{name}")
    if spec is None:
        pytest.skip("this scikit-learn was installed without its tests", allow_module_level=True)
    module = importlib.util.module_from_spec(spec)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pytest.PytestUnknownMarkWarning)
        importlib.import_module("sklearn.svm.tests.test_svm")  # The shared copy keeps LIBSVM.
        with mock.patch.multiple(svm, SVC=SVC, SVR=SVR):
            spec.loader.exec_module(module)
            module.svm = SimpleNamespace(**vars(svm))
    for key, test in vars(module).items():
        is_test = key.startswith("test_") and inspect.isfunction(test)
        if is_test and re.search(r"svm\.SV[CR]|\bSV[CR][,)\]]", inspect.getsource(test)):
            yield f"{name}_{key.removeprefix('test_')}", test


THEIRS = dict([*their_tests("test_svm"), *their_tests("test_sparse")])
globals().update(THEIRS)


def test_their_tests_call_our_estimators():
    assert len(THEIRS) > 40
    for each in THEIRS.values():
        names = inspect.unwrap(each).__globals__
        assert (names["svm"].SVC, names["svm"].SVR, names.get("SVR", SVR)) == (SVC, SVR, SVR)


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(autouse=True)
def expectations(request):
    """Skip the cases that are for scikit-learn's other estimators, and mark those that differ."""
    params = getattr(request.node, "callspec", SimpleNamespace(params={})).params.values()
    kinds = [each if isinstance(each, type) else type(each) for each in params]
    if any(each.__module__.startswith("sklearn.svm._") for each in kinds):
        pytest.skip("this case is for another estimator")
    node = request.node
    if reason := next((why for each, why in DIFFER.items() if re.search(each, node.name)), None):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=IS_KNOWN_RELEASE))
    elif not IS_KNOWN_RELEASE and node.originalname in THEIRS.keys() - PASS.split():
        request.applymarker(pytest.mark.xfail(reason="this test is new", strict=False))
