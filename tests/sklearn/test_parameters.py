"""A model's parameters are the estimator's."""

import pickle
import re

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, NuSVC

import svmdsl
from svmdsl import SvmError
from svmdsl.sklearn import SvmClassifier, SvmRegressor
from tests.samples import LI_HANG

RINGS = make_circles(48, noise=0.2, factor=0.5, random_state=0)


def constant(name):
    """A regression that predicts its one parameter."""
    return svmdsl.parse(
        f"data X[n, d]\ndata y[n]\nparam {name} = 1\nvar b >= {name}\n"
        "minimize b\ndecision(x[d]) = b"
    )


def predicted(estimator):
    return pickle.loads(pickle.dumps(clone(estimator))).fit(**LI_HANG).predict([[0, 0]])[0]


@pytest.mark.parametrize(
    "name", ["C", "λ", "w'", "lambda_", "fit", "self", "values", "deep", "results_", "a__b"]
)
def test_a_parameter_of_any_name(name):
    assert predicted(SvmRegressor(constant(name), **{name: 5})) == 5
    estimator = SvmRegressor(constant(name))
    assert estimator.get_params()[name] is None
    assert predicted(estimator.set_params(**{name: 7})) == 7
    assert predicted(estimator.set_params(**{name: None})) == 1


def test_a_letter_that_python_rewrites():
    assert predicted(SvmRegressor(constant("\N{MICRO SIGN}"), μ=5)) == 5


@pytest.mark.parametrize("name", ["solver", "model", "params", "time_limit"])
def test_a_parameter_named_like_an_argument(name):
    assert predicted(SvmRegressor(constant(name), params={name: 5})) == 5


def test_the_last_setting_stands():
    params = {"C": 2}
    estimator = SvmRegressor(constant("C"), params=params)
    assert predicted(estimator.set_params(C=3)) == 3
    assert predicted(estimator.set_params(params={"C": 4})) == 4
    estimator.C = 5
    assert (predicted(estimator), estimator.C, params) == (5, 5, {"C": 2})
    assert "C=5" in repr(estimator)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gama": 1}, "kernel_rbf has no parameter gama\nhelp: did you mean gamma?"),
        ({"params": {"c": 1}}, "did you mean C?"),
        ({"timelimit": 1}, "did you mean time_limit?"),
        ({"width": 1}, "its parameters are C, gamma"),
        ({"class_weight": "even"}, 'class_weight must be a dict or "balanced"'),
        ({"decision_function_shape": "all"}, 'must be "ovr" or "ovo"'),
        ({"random_state": 0.5}, "random_state must be a whole number"),
        ({"random_state": -1}, "random_state must be from 0"),
        ({"gamma": "scale"}, "gamma must be a number"),
        ({"C": -1}, "outside its domain"),
        ({"solver": 3}, 'params={"solver": 3}'),
        ({"time_limit": "1"}, "time_limit must be a number of seconds"),
    ],
)
def test_a_bad_setting(settings, message):
    with pytest.raises(SvmError) as caught:
        SvmClassifier("kernel_rbf", **settings).fit(**LI_HANG)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("ours", "theirs"), [(SvmClassifier, SVC), (SvmClassifier, NuSVC), (SvmRegressor, SVR)]
)
def test_each_argument_of_libsvm_is_taken_or_gets_advice(ours, theirs):
    for name in theirs().get_params().keys() - ours().get_params():
        with pytest.raises(ValueError, match=f"has no parameter {name}") as caught:
            ours(**{name: 1}).fit(**LI_HANG)
        assert re.match("leave it out|name a kernel|for NuSVC, use", caught.value.help)


def test_random_state_seeds_the_folds_of_probabilities():
    def chances(state):
        fitted = SvmClassifier(kernel="rbf", probability=True, random_state=state).fit(*RINGS)
        return fitted.predict_proba(RINGS[0])

    model, data = svmdsl.load("soft_margin").with_kernel("rbf"), dict(zip("Xy", RINGS, strict=True))
    expected = model.solve(data, probability=True, seed=7).predict_proba(RINGS[0])
    assert_allclose(chances(7), expected, atol=1e-6)
    assert np.abs(chances(None) - expected).max() > 1e-3
    assert_allclose(chances(None), chances(0))
    assert_allclose(chances(np.random.RandomState(3)), chances(np.random.RandomState(3)))


def test_a_misspelt_grid_stops_the_search():
    with pytest.raises(ValueError, match="did you mean gamma"):
        GridSearchCV(SvmClassifier("kernel_rbf"), [{"C": [1]}, {"gama": [1]}], cv=2).fit(*RINGS)


def test_a_path_and_a_solver_with_its_options(tmp_path):
    path = tmp_path / "mine.svm"
    path.write_text(svmdsl.load("hard_margin").source, encoding="utf-8")
    fitted = SvmClassifier(path, solver="clarabel").fit(**LI_HANG)
    assert (fitted.result_.model, fitted.result_.solver) == ("mine", "clarabel")
    with pytest.raises(SvmError, match="max_itr"):
        clone(fitted).set_params(solver_options={"max_itr": 5}).fit(**LI_HANG)
    path.unlink()
    assert_allclose(fitted.decision_function([[0, 0]]), [-2], rtol=1e-6)


def scores(estimator, grid, **more):
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", estimator)])
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise", **more).fit(*RINGS)
    return search.cv_results_["mean_test_score"]


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_a_grid_in_parallel_as_svc(backend):
    grid = {"svm__C": [0.5, 10], "svm__gamma": [0.02, 1]}
    expected = scores(SVC(tol=1e-9), grid)
    assert np.ptp(expected) > 0.1
    with joblib.parallel_config(backend):
        assert_allclose(scores(SvmClassifier("kernel_rbf"), grid, n_jobs=2), expected)


def test_a_grid_over_models_as_svc():
    grid = {"svm__model": ["soft_margin", svmdsl.load("kernel_rbf")]}
    expected = scores(SVC(C=4, gamma="auto", tol=1e-9), {"svm__kernel": ["linear", "rbf"]})
    assert_allclose(scores(SvmClassifier(C=4), grid), expected)
