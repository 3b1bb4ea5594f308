"""Splitters, baselines, held-out decisions and their charts, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import model_selection as selection
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM

import svmdsl
from svmdsl import SvmError

RANDOM = np.random.default_rng(8)
Y = np.where(RANDOM.random(60) < 0.4, "yes", "no")
X = RANDOM.normal(size=(60, 3)) + (Y == "yes")[:, None]
DATA, GROUPS = {"X": X, "y": Y}, np.arange(60) % 7
FOLDS = selection.StratifiedKFold(3, shuffle=True, random_state=0)
LINEAR = SVC(kernel="linear", tol=1e-9)


def accuracies(run):
    return [fold.scores.accuracy for fold in run.cv.folds]


def decided(estimator, y=Y, **more):
    return selection.cross_val_predict(
        estimator, X, y, cv=FOLDS, method="decision_function", **more
    )


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (selection.TimeSeriesSplit(3, gap=4), None),
        (selection.ShuffleSplit(3, train_size=0.4, test_size=0.3, random_state=1), None),
        (selection.GroupKFold(3), GROUPS),
        (selection.PredefinedSplit(np.arange(60) % 3 - 1), None),
        ([(np.arange(40), np.arange(45, 60))], None),
    ],
)
def test_any_splitter(splitter, groups):
    (run,) = svmdsl.compare("soft_margin", DATA, cv=splitter, groups=groups, standardize=True)
    peer = make_pipeline(StandardScaler(), LINEAR)
    assert accuracies(run) == approx(
        selection.cross_val_score(peer, X, Y, groups=groups, cv=splitter)
    )


def test_a_splitter_with_no_seed_gives_every_model_the_same_folds():
    runs = svmdsl.compare(["soft_margin", "crammer_singer"], DATA, cv=selection.ShuffleSplit(2))
    first, second = ([fold.held_out.rows.tolist() for fold in run.cv.folds] for run in runs)
    assert first == second


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cv": selection.GroupKFold(3)}, "cannot split the 60 rows"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "each just once"),
        ({"cv": [([0, 1, 2], [60])]}, "out of bounds"),
        ({"cv": []}, "gives no folds"),
        ({"cv": "all"}, "a number of folds"),
        ({"cv": selection.KFold}, "a number of folds"),
        ({"cv": "loo", "repeats": 2}, "--repeats shuffles"),
        ({"baselines": [SVC]}, "a name or a scikit-learn estimator"),
        ({"baselines": [SVC(), SVC(C=2)]}, "two baselines are called SVC"),
        ({"baselines": "SVC:gama=1"}, "SVC has no parameter gama"),
        ({"baselines": "SVC:linear"}, "needs a name, = and a value"),
        ({"baselines": "StackingClassifier"}, "made of other estimators"),
        ({"baselines": Ridge()}, "Ridge predicts numbers"),
        ({"baselines": "knn", "class_weight": "balanced"}, "baseline knn cannot take weights"),
        ({"chart": "roc"}, "held-out rows"),
        ({"chart": "weights"}, "follows a sweep"),
        ({"chart": "ranks", "cv": 2}, "several data sets"),
        ({"chart": "pie"}, "no chart pie"),
        ({"predictions": "never.csv"}, "held-out rows"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(SvmError, match=words):
        svmdsl.compare("soft_margin", DATA, **options)


def test_a_tuned_model_meets_a_tuned_svc():
    grid = {"C": [0.1, 10], "gamma": [0.01, 1]}
    search = selection.GridSearchCV(SVC(), grid, cv=FOLDS)
    found = svmdsl.compare("kernel_rbf", DATA, tune=grid, cv=3, baselines=["tuned_svc", search])
    expected = selection.cross_validate(search, X, Y, cv=FOLDS, return_estimator=True)
    for run in (found[0], *found.baselines.values()):
        assert accuracies(run) == approx(expected["test_score"])
        assert [f.params for f in run.cv.folds] == [e.best_params_ for e in expected["estimator"]]


def test_baselines_by_class_name_and_with_the_labels_own_names():
    forest = RandomForestClassifier(5, max_depth=2, random_state=0)
    costly = LogisticRegression(class_weight={"no": 5, "yes": 1})
    given = {"forest": "RandomForestClassifier:n_estimators=5:max_depth=2", "costly": costly}
    found = svmdsl.compare(
        "soft_margin", DATA, cv=3, baselines=given, positive="no", metrics="roc_auc"
    )
    for run, peer in zip(found.baselines.values(), (forest, costly), strict=True):
        expected = selection.cross_validate(peer, X, Y, cv=FOLDS, scoring=["accuracy", "roc_auc"])
        assert accuracies(run) == approx(expected["test_accuracy"])
        assert run.cv.metrics["roc_auc"].mean == approx(expected["test_roc_auc"].mean())
    assert not hasattr(costly, "coef_")


def test_baselines_take_the_weights(tmp_path):
    weights, path = 1 + np.arange(60) % 4.0, tmp_path / "held.csv"
    given = [LINEAR, make_pipeline("passthrough", LINEAR)]
    options = {"weights": weights, "class_weight": {"yes": 3}, "predictions": path}
    svmdsl.compare("soft_margin", DATA, cv=3, baselines=given, **options)
    expected = decided(LINEAR, params={"sample_weight": weights * np.where(Y == "yes", 3, 1)})
    assert pd.read_csv(path)["decision"].to_numpy() == approx(np.tile(expected, 3), abs=1e-4)


def test_what_a_baseline_raises_or_warns_of_is_told():
    names = ["SVC:kernel=square", "LogisticRegression:max_iter=1"]
    table = svmdsl.compare("soft_margin", DATA, baselines=names).table(300)
    assert "svc:kernel=square failed: The 'kernel' parameter" in table
    assert "warning: LogisticRegression:max_iter=1: lbfgs failed to converge" in table


def test_predictions_of_folds_and_test_rows(tmp_path):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=Y)
    gappy = pd.concat([frame[:1].assign(x0=np.nan), frame])
    found = svmdsl.compare("soft_margin", gappy, cv=3, test=frame[:5], drop_missing=True)
    found.to_predictions(tmp_path / "held.csv")
    table = pd.read_csv(tmp_path / "held.csv", dtype={"fold": str})
    assert list(table) == ["run", "fold", "row", "label", "prediction", "decision"]
    assert table["row"].tolist() == [*range(2, 62), *range(1, 6)]
    assert table["label"].tolist() == [*Y, *Y[:5]]
    expected = np.append(decided(LINEAR), LINEAR.fit(X, Y).decision_function(X[:5]))
    assert table["decision"].to_numpy() == approx(expected, abs=1e-5)
    assert table["prediction"].tolist() == np.where(expected > 0, "yes", "no").tolist()
    for number, (_, held) in enumerate(FOLDS.split(X, Y), 1):
        assert set(table["fold"][held]) == {str(number)}
    assert set(table["fold"][60:]) == {"test"}


def test_predictions_among_several_classes(tmp_path):
    y, path = np.array(["=a", "b", "c"])[np.argmax(X, axis=1)], tmp_path / "held.csv"
    svmdsl.compare("soft_margin", {"X": X, "y": y}, cv=3, baselines=LINEAR, predictions=path)
    table = pd.read_csv(path)
    assert table.filter(like="decision").to_numpy() == approx(
        np.tile(decided(LINEAR, y), (2, 1)), abs=1e-4
    )
    assert set(table["label"]) == {"'=a", "b", "c"}


NORMAL = pd.DataFrame(X[Y == "no"]).add_prefix("x")
MIXED = pd.DataFrame(X + 0.1).add_prefix("x")
SIGNS = np.where(Y == "no", 1, -1)


@pytest.mark.parametrize(
    ("train", "test", "options"),
    [
        (NORMAL, MIXED.assign(label=SIGNS), {}),
        (NORMAL, MIXED.assign(is_odd=(Y == "yes") * 1), {"positive": 0}),
        (NORMAL.assign(label="no"), MIXED.assign(label=Y), {}),
        (pd.DataFrame(X).add_prefix("x").assign(label=Y), MIXED.assign(label=Y), {"classes": "no"}),
        ({"X": NORMAL.to_numpy()}, {"X": MIXED.to_numpy(), "y": SIGNS}, {}),
    ],
)
def test_outliers_are_scored_on_labelled_test_rows(train, test, options):
    result = svmdsl.load("one_class").solve(train, test=test, metrics="roc_auc", **options)
    peer = OneClassSVM(gamma="auto", tol=1e-9).fit(NORMAL)
    assert result.fit.test.accuracy == approx(np.mean(peer.predict(MIXED) == SIGNS))
    assert result.fit.test.outlier_share == approx(np.mean(peer.predict(MIXED) < 0))
    area = roc_auc_score(SIGNS, peer.decision_function(MIXED))
    assert result.fit.test.metrics["roc_auc"] == approx(area)
    assert not result.warnings and not any("left out" in each for each in result.test.notes)


def test_labels_that_do_not_say_which_rows_are_normal_are_not_guessed():
    result = svmdsl.load("one_class").solve(NORMAL, test=MIXED.assign(label=(Y == "no") * 1))
    assert result.fit.test.accuracy is None and "--positive" in result.notes[-1]


def test_a_detector_of_outliers_is_a_baseline():
    forest = IsolationForest(n_estimators=5, random_state=0)
    test = MIXED.assign(label=SIGNS)
    found = svmdsl.compare("svdd", NORMAL, test=test, metrics="roc_auc", baselines=forest)
    area = roc_auc_score(SIGNS, forest.fit(NORMAL).decision_function(MIXED))
    assert found.baselines["IsolationForest"].test.metrics["roc_auc"] == approx(area)


def lines(figure):
    return [(line.get_gid(), line.get_xydata()) for line in figure.axes[0].lines]


def test_the_chart_of_weights():
    values = [0.1, 1, 10]
    drawn = dict(lines(svmdsl.compare("soft_margin", DATA, {"C": values}).plot(chart="weights")))
    expected = np.vstack([SVC(kernel="linear", C=C, tol=1e-9).fit(X, Y).coef_ for C in values])
    for k in range(3):
        assert drawn[f"x{k + 1}"] == approx(np.column_stack([values, expected[:, k]]), abs=1e-4)


def test_the_chart_of_roc_curves():
    figure = svmdsl.compare("soft_margin", DATA, cv=3, chart="roc").plot()
    curve = np.column_stack(roc_curve(Y == "yes", decided(LINEAR))[:2])
    assert dict(lines(figure))["soft_margin"] == approx(curve)
    (area,) = figure.axes[0].get_legend().get_texts()
    assert area.get_text() == f"{roc_auc_score(Y, decided(LINEAR)):.3f}"


def test_the_chart_of_ranks():
    sets = [{"X": X + (1 + k / 9) * (Y == "yes")[:, None], "y": Y} for k in range(8)]
    found = svmdsl.compare("soft_margin", sets, cv=2, baselines=["svc", "majority"])
    drawn, ranks = lines(found.plot(chart="ranks")), found.ranking.mean_ranks
    assert {name: points[0, 0] for name, points in drawn if name in ranks} == ranks
    (bar,) = (points[:, 0] for name, points in drawn if "Wilcoxon" in name)
    assert list(bar) == sorted([ranks["soft_margin"], ranks["svc"]])
    # Demšar (2006), table 5a: q is 2.343 for three methods.
    (ruler,) = (np.ptp(points[:, 0]) for name, points in drawn if "Nemenyi" in name)
    assert ruler == approx(2.343 * np.sqrt(3 * 4 / (6 * 8)), abs=1e-3)
