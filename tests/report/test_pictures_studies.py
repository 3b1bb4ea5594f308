"""Which runs get a panel, and the charts of a sweep."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC, SVR

import svmdsl
from svmdsl.report import pictures
from svmdsl.report.pictures import fonts
from svmdsl.report.result import describe
from svmdsl.study import Run, Study

pytestmark = pytest.mark.filterwarnings("error")

Y = np.array([1, 1, -1] * 12)
X = np.random.default_rng(3).normal(size=(len(Y), 2)) + 0.7 * Y[:, None]
DATA = {"X": X, "y": Y}


def drawn(*models, data=DATA, **options):
    return pictures.of_study(svmdsl.compare(models, data, **options).study)


def titled(figure):
    return {axes.get_title("left"): axes for axes in figure.axes}


def line(axes, name):
    (found,) = (each for each in axes.lines if each.get_gid() == name)
    return found


def words(artist):
    return " ".join(text.get_text() for text in artist.texts)


def test_a_sweep_shows_the_scores_and_margins_of_libsvm():
    values = [10, 0.1, 1]
    figure = drawn("soft_margin", params={"C": values}, cv=3, test=DATA, baselines=["majority"])
    accuracy, margin = (titled(figure)[f"soft_margin: {name}"] for name in ("accuracy", "margin"))
    peers = [SVC(kernel="linear", C=C, tol=1e-10).fit(X, Y) for C in sorted(values)]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    scores = np.array([cross_val_score(peer, X, Y, cv=folds) for peer in peers])
    for name in ("training", "test"):
        assert np.allclose(line(accuracy, name).get_ydata(), [p.score(X, Y) for p in peers])
    assert np.allclose(line(accuracy, "cross-validated ± 1 s.d.").get_ydata(), scores.mean(axis=1))
    (bars,) = (c.get_segments() for c in accuracy.collections if c.get_gid() == "spread")
    assert np.allclose([bar[0, 1] for bar in bars], scores.mean(axis=1) - scores.std(axis=1))
    assert np.allclose(line(accuracy, "majority, cross-validated").get_ydata(), 2 / 3)
    assert accuracy.get_ylim()[0] < 2 / 3
    widths = np.array([1 / np.linalg.norm(peer.coef_) for peer in peers])
    worst = widths * [np.min(Y * peer.decision_function(X)) for peer in peers]
    assert np.allclose([each.get_ydata() for each in margin.lines], [widths, worst], rtol=1e-4)
    assert accuracy.get_xscale() == "log" and len(figure.legends) == 1


def test_a_failed_run_is_a_marked_gap():
    study = svmdsl.compare("soft_margin", DATA, {"C": [1, 2, 3]}).study
    first, middle, last = study.runs
    # It keeps its fit, as a run does that met its time limit.
    middle = replace(middle, result=replace(middle.result, status="unsolved"))
    axes = titled(pictures.of_study(Study((first, middle, last))))
    chart = axes["soft_margin: accuracy"]
    assert np.isnan(line(chart, "training").get_ydata()).tolist() == [False, True, False]
    assert list(line(chart, "failed").get_xdata()) == [2] and chart.get_xscale() == "linear"
    assert "unsolved" in words(axes["soft_margin, C=2"])


def test_two_parameters_give_a_line_for_each_value_of_the_shorter():
    y = X @ [1, 2] + np.sin(np.arange(len(X)))
    sweep = {"C": [0.1, 10], "epsilon": [0, 0.01, 0.1, 0.5, 1]}
    figure = drawn("svr", data={"X": X, "y": y}, params=sweep)
    chart = titled(figure)["training RMSE"]
    peers = [SVR(kernel="linear", C=10, epsilon=e, tol=1e-10).fit(X, y) for e in sweep["epsilon"]]
    errors = [np.sqrt(np.mean((peer.predict(X) - y) ** 2)) for peer in peers]
    assert np.allclose(line(chart, "C=10").get_ydata(), errors, rtol=1e-4)
    assert chart.get_xlabel() == "epsilon" and chart.get_xlim()[0] <= 0
    assert {"svr, C=0.1, epsilon=0", "svr, C=10, epsilon=1"} <= titled(figure).keys()
    assert "5 of 10 runs" in words(figure)


def test_solvers_that_agree_share_a_panel_and_a_refusal_has_its_own():
    figure = drawn("soft_margin", "robust", solvers=["highs", "clarabel"])
    shared, refused, solved = map(words, figure.axes)
    assert "on highs and clarabel" in shared
    assert "refused" in refused and "on highs" in refused and "on clarabel" in solved


def test_solvers_that_disagree_do_not():
    solutions = [svmdsl.load("soft_margin").solve(DATA, {"C": C}) for C in (0.01, 1)]
    runs = (Run(name, each, name, {}) for name, each in zip("ab", solutions, strict=True))
    assert len(pictures.of_study(Study(tuple(runs))).axes) == 2


def test_a_model_that_is_matched_to_several_fits_has_a_panel_for_each():
    figure = drawn("soft_margin", "nu_svm", params={"C": [0.1, 1]}, match=True)
    assert sum(title.startswith("nu_svm, nu=") for title in titled(figure)) == 2


def test_a_model_with_nothing_to_draw():
    plain = svmdsl.parse("var x >= 1\nminimize x", "plain")
    blind = svmdsl.parse("data X[n, d]\nvar c[d]\nminimize sum((X[i, 1] - c[1])^2 for i in n)")
    with pytest.raises(svmdsl.SvmError, match="plain.* has no data matrix"):
        plain.solve().plot()
    with pytest.raises(svmdsl.SvmError, match="has no decision"):
        pictures.check_drawable([blind.program])
    with pytest.raises(svmdsl.SvmError, match="no model was run"):
        pictures.of_study(Study(()))
    solutions = plain.solve(), svmdsl.load("soft_margin").solve(DATA)
    figure = pictures.of_study(Study(tuple(Run(s.model, s, "auto", {}) for s in solutions)))
    assert "nothing to draw" in words(figure.axes[0]) and figure.axes[1].collections


def test_the_band_of_a_negative_metric_is_one_deviation_to_each_side():
    study = svmdsl.compare("ls_svm", DATA, {"C": [0.1, 1]}, cv=3, metrics="neg_log_loss")
    chart = titled(study.plot())["ls_svm: neg_log_loss"]
    folds = np.array([[f.scores.metrics["neg_log_loss"] for f in run.cv.folds] for run in study])
    (bars,) = (c.get_segments() for c in chart.collections if c.get_gid() == "spread")
    band = folds.mean(axis=1)[:, None] + np.outer(folds.std(axis=1), [-1, 1])
    assert np.allclose([bar[:, 1] for bar in bars], band)
    assert chart.get_ylim()[0] < band.min() and band.max() < chart.get_ylim()[1]


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "roc_auc"])
def test_no_axis_of_a_share_goes_past_all(metric):
    figure = drawn("soft_margin", data="separable", params={"C": [10, 100]}, metrics=metric)
    chart = titled(figure)[f"soft_margin: {metric.replace('d_', 'd ')}"]
    assert 0 < chart.get_ylim()[0] < chart.get_ylim()[1] == 1


def test_no_scale_of_colours_goes_past_all():
    sweep = {"C": "10..50:5", "gamma": "0.1..0.5:5"}
    figure = drawn("soft_margin", data="separable", params=sweep, kernels="rbf")
    (image,) = (each for axes in figure.axes for each in axes.images)
    assert image.get_array().min() == 1 and image.get_clim()[1] == 1


@pytest.mark.parametrize("lines", [1, 2])
@pytest.mark.parametrize("width", range(16, 50, 3))
def test_no_text_is_cut_inside_a_number(width, lines):
    text = "nu=0.29234, gamma=0.07433,C=1.5e-05,rho=-12.25 · 88.8% correct · band ±0.6085"
    number = r"-?\d[\d.]*(?:e-\d+)?"
    shown = fonts.fitted(text, width, lines)
    assert max(map(len, shown)) <= width
    assert set(re.findall(number, " ".join(shown))) <= set(re.findall(number, text))


def test_a_ranking_counts_only_the_data_sets_that_it_ranks():
    sets = [(f"set{k}", {"X": X + 9 * k * Y[:, None], "y": Y}) for k in range(5)]
    said = words(drawn("soft_margin", "hard_margin", data=sets, cv=2))
    assert "4 data sets" in said and "5 data sets" not in said and "leave out set0" in said


def test_a_metric_of_one_class_names_that_class():
    data = {"X": X, "y": np.where(Y > 0, "good", "bad")}
    for positive in ("good", "bad"):
        options = {"metrics": "f1", "positive": positive}
        study = svmdsl.compare("soft_margin", data, {"C": [1, 2]}, cv=2, best=True, **options)
        peer = SVC(kernel="linear", tol=1e-10).fit(X, data["y"])
        f1 = f1_score(data["y"], peer.predict(X), pos_label=positive)
        assert study.to_frame().loc[0, ["train_f1", "scored_class"]].tolist() == [
            pytest.approx(f1),
            positive,
        ]
        table, axes = study.table(200), titled(study.plot())
        assert f"cv f1 ({positive})" in table and f"cross-validated f1 ({positive})" in table
        assert f"soft_margin: f1 ({positive})" in axes
        assert f"f1 ({positive}) {f1:.3g}" in words(axes["soft_margin, C=1"])
        assert f"f1 {f1:.6g} on 36 training rows, for class {positive}" in describe(study[0])
