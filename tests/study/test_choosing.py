"""`best` and `tune`, against `GridSearchCV` on the same folds."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import svmdsl
from svmdsl import SvmError

RBF = svmdsl.load("soft_margin").with_kernel("rbf")
GRID = {"C": [0.25, 2.0, 16.0], "gamma": [0.125, 2.0]}
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
OPTIONS = {"cv": 3, "scale": "minmax"}


def ring(rows=60, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    y = np.where(np.hypot(*X.T) + 0.3 * random.normal(size=rows) > 1.3, 1, -1)
    return {"X": X * [1, 40] + [0, 300], "y": y}


def search(scoring="accuracy"):
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), SVC(tol=1e-10))
    grid = {f"svc__{name}": values for name, values in GRID.items()}
    return GridSearchCV(pipeline, grid, cv=FOLDS, scoring=scoring)


def chosen(fitted):
    return {name: fitted.best_params_[f"svc__{name}"] for name in GRID}


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_the_best_run_is_that_of_a_grid_search(metric, tmp_path):
    data, new = ring(), ring(40, seed=1)["X"]
    best = svmdsl.compare(RBF, data, GRID, metrics=[metric], best=True, **OPTIONS).best
    theirs = search(metric).fit(data["X"], data["y"])
    assert dict(best.params) == chosen(theirs)
    assert best.cv.metrics[metric].mean == pytest.approx(theirs.best_score_, abs=1e-9)
    best.save(tmp_path / "best.fit")
    decisions = svmdsl.load_fit(tmp_path / "best.fit").decision_function(new)
    np.testing.assert_allclose(decisions, theirs.decision_function(new), atol=1e-4)


@pytest.mark.parametrize("values", [[10, 100, 1000], [1000, 10, 100]])
def test_a_tie_goes_to_the_earlier_run(values):
    study = svmdsl.compare("soft_margin", "separable", {"C": values}, cv=2, best=True)
    assert len({run.cv.accuracy.mean for run in study}) == 1
    assert study.best.params["C"] == values[0]
    assert "It ties with 2 later runs." in " ".join(study.table().split())


def test_a_regression_is_ranked_by_its_least_error():
    X = np.linspace(-1, 1, 20)[:, None]
    study = svmdsl.compare("svr", {"X": X, "y": 30 * X[:, 0]}, {"C": [0.01, 100]}, cv=2, best=True)
    assert study.best.params["C"] == 100
    assert "C=100 is the largest that was tried" in " ".join(study.table().split())


def test_tuning_is_a_nested_grid_search():
    data = ring()
    (ours,) = svmdsl.compare(RBF, data, tune=GRID, **OPTIONS)
    theirs = cross_validate(search(), data["X"], data["y"], cv=FOLDS, return_estimator=True)
    assert [fold.scores.accuracy for fold in ours.cv.folds] == pytest.approx(theirs["test_score"])
    assert [dict(fold.params) for fold in ours.cv.folds] == list(map(chosen, theirs["estimator"]))
    assert dict(ours.params) == chosen(search().fit(data["X"], data["y"]))


def test_tuning_does_not_lift_shuffled_labels_above_chance():
    """The fit learns its rows by heart, so any that it saw of a fold would lift the score."""
    random = np.random.default_rng(0)
    data = {"X": random.normal(size=(120, 30)), "y": random.permutation(np.arange(120) % 2)}
    (run,) = svmdsl.compare(RBF, data, {"C": 100}, tune={"gamma": [1, 100]}, **OPTIONS)
    assert run.fit.train.accuracy == 1
    assert run.cv.accuracy.mean < 0.5 + 2.5 * np.sqrt(0.25 / 120)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"params": {"C": [1, 2]}, "best": True}, "chosen by cross-validation"),
        ({"tune": {"D": [1, 2]}, "cv": 2}, "D"),
        ({"params": {"C": 1}, "tune": {"C": [1, 2]}}, "C"),
        ({"tune": {"C": "1..2:1000000000"}, "cv": 2}, "the limit of 10,000"),
    ],
)
def test_bad_requests(options, said):
    with pytest.raises(SvmError, match=said):
        svmdsl.compare("soft_margin", "separable", **options)


def test_tuning_on_a_solver_that_refuses_the_model_is_a_refusal():
    with pytest.raises(svmdsl.errors.Refusal):
        svmdsl.compare("robust", "separable", solvers="highs", tune={"C": [1, 2]})


def test_a_tuned_run_that_fails_shows_no_tuned_value():
    found = svmdsl.compare("robust", "separable", solvers=["highs", "auto"], tune={"C": [1, 2]})
    assert found[0].refused and list(found[0].params) == ["radius"] and "C" in found[1].params


def test_a_warning_about_one_side_of_a_grid_is_given_once():
    study = svmdsl.compare(RBF, ring(20), {"C": "1..9:9", "gamma": [1e-9, 1]}, cv=2, scale="minmax")
    (warning,) = [line for line in study.table(500).splitlines() if "nearly the same" in line]
    assert warning.endswith("(for gamma=1e-09)")
