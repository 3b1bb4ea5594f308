"""The charts that `--chart` names: weights along a sweep, ROC curves, and mean ranks."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.report import findings
from svmdsl.report.pictures import style as look
from svmdsl.report.pictures.charts import Series, line_style, lines_of, scale_axis
from svmdsl.report.pictures.fonts import write
from svmdsl.report.pictures.style import BLACK, COLOURS, FAINT, GREY, Legend, Style
from svmdsl.report.tables import quantity
from svmdsl.report.text import number
from svmdsl.results.metrics import places
from svmdsl.results.validation import HeldOut
from svmdsl.study import Run, Study
from svmdsl.study.grouping import grouped
from svmdsl.study.held_out import by_class, parts_of
from svmdsl.study.ranks import LEVEL, MOST_PAIRED, Ranking

MOST_NAMED, MOST_WEIGHTS, MOST_CURVES, LONGEST_NAME = 10, 300, 12, 30
AGAINST_OUTLIERS = "normal rows against outliers"
CHANCE: Style = {"color": FAINT, "lw": 1, "ls": "--"}

Panel = Callable[[Axes], None]


def plan_weights(study: Study, legend: Legend) -> list[Panel]:
    """List a panel for each sweep of a linear model. A feature looks the same in all of them."""
    panels: list[Panel] = []
    styles: dict[str, Style] = {}
    linear = (run for run in study.runs if run.swept and _weights(run) is not None)
    for (dataset, _), runs in grouped(linear, lambda run: (run.dataset, run.result.title)).items():
        parameter = max(runs[0].swept, key=lambda name: len({run.swept[name] for run in runs}))
        values = np.unique([run.swept[parameter] for run in runs])
        for name, series in lines_of(study, runs, parameter, values):
            title = ": ".join(dict.fromkeys(filter(None, (dataset, runs[0].result.title, name))))
            panels.append(partial(_draw_weights, title, parameter, values, series, styles, legend))
    if not panels:
        fix = "a kernel's weights are in its feature space, so leave the kernel out"
        raise SvmError("--chart weights: no swept run has a weight for each feature", help=fix)
    return panels


def _weights(run: Run | None) -> Array | None:
    """Give a run's weight for each feature. Those of several classes are joined by their norm."""
    fit = run.result.fit if run and run.result.solved else None
    if fit is None or fit.w is None or fit.original is None:
        return None
    return fit.w if fit.w.ndim == 1 else np.linalg.norm(fit.w, axis=0)


def _draw_weights(
    title: str,
    parameter: str,
    values: Array,
    series: Series,
    styles: dict[str, Style],
    legend: Legend,
    axes: Axes,
) -> None:
    result = next(run.result for run in series if run)
    names = result.data.schema.lazy_names
    gap = np.full(len(names), np.nan)
    table = np.array([gap if (own := _weights(run)) is None else own for run in series])
    # Each fit counts alike, so that the features that enter first are among those that are named.
    sizes = np.nan_to_num(np.abs(table))
    shares = sizes / np.maximum(sizes.max(axis=1, keepdims=True), np.finfo(float).tiny)
    order = np.argsort(-shares.max(axis=0) - shares.mean(axis=0), kind="stable")
    for place, k in enumerate(order[:MOST_WEIGHTS].tolist()):
        if place < MOST_NAMED:
            style = styles.setdefault(names[k], line_style(len(styles)) | {"ms": 3.5})
            legend.plot(axes, names[k], values, table[:, k], **style)
        else:
            legend.plot(axes, "other features", values, table[:, k], color=FAINT, lw=0.8, zorder=1)
    remarks = [f"the {MOST_WEIGHTS} largest of {len(names):,}"] * (len(names) > MOST_WEIGHTS)
    axes.axhline(0, color=GREY, lw=0.8, zorder=0)
    scale_axis(axes, values)
    kind = "norm of the weights over the classes" if result.task == "multiclass" else "weight"
    look.label_axes(axes, parameter, kind)
    look.set_heading(axes, title, remarks)


def plan_roc(study: Study, legend: Legend) -> list[Panel]:
    """List a panel for each data set, and among several classes for each against the rest. The
    curves are of the folds' rows together, or with no folds of the test rows."""
    panels: dict[str, dict[str, tuple[Array, Array]]] = {}
    for run in study.rows:
        task, classes, parts = run.task, run.result.classes, parts_of(run)
        tested = parts.pop("test", None)
        # An outlier model's folds have no labels, and a run with a failed fold has no score.
        folds = [] if task == "outlier" or (run.cv and run.cv.failed) else list(parts.values())
        held = HeldOut.joined(folds) if folds else None if parts and task != "outlier" else tested
        if not held or held.truth is None or task not in ("binary", "multiclass", "outlier"):
            continue
        kept, scores = held.truth != 0, by_class(held, task, len(classes))
        truth, scores = places(held.truth[kept], task), scores[kept]
        for k in range(len(classes)) if scores.ndim > 1 else [1]:
            other = "the rest" if scores.ndim > 1 or not classes else classes[0]
            own = f"class {classes[k]} against {other}" if classes else AGAINST_OUTLIERS
            title = ": ".join(filter(None, (run.dataset, own, "" if folds else "test rows")))
            if 0 < np.sum(truth == k) < len(truth):
                curve = truth == k, scores[:, k] if scores.ndim > 1 else scores
                panels.setdefault(title, {})[run.label] = curve
    if not panels:
        raise SvmError("--chart roc: no run has decisions for held-out rows of two classes")
    labels = list(dict.fromkeys(label for each in panels.values() for label in each))
    shown = enumerate(legend.at_most(labels, MOST_CURVES, "runs"))
    styles = {label: line_style(k) | {"marker": ""} for k, label in shown}
    if study.cv:
        legend.notes.append("A curve and its area are of all the folds' rows together.")
    return [partial(_draw_roc, *each, styles, legend) for each in panels.items()]


def _draw_roc(
    title: str,
    curves: Mapping[str, tuple[Array, Array]],
    styles: Mapping[str, Style],
    legend: Legend,
    axes: Axes,
) -> None:
    from sklearn.metrics import auc, roc_curve

    areas = {}
    for label in (each for each in curves if each in styles):
        false, true, _ = roc_curve(*curves[label])
        legend.plot(axes, label, false, true, clip_on=False, **styles[label])
        areas[axes.lines[-1]] = f"{auc(false, true):.3f}"
    axes.legend(areas, areas.values(), title="area", loc="lower right", frameon=False, fontsize=9)
    legend.plot(axes, "chance", [0, 1], [0, 1], zorder=1, **CHANCE)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    look.label_axes(axes, "false positive rate", "true positive rate")
    look.set_heading(axes, title, [])


def draw_ranks(axes: Axes, study: Study, legend: Legend) -> tuple[float, float]:
    """Draw Demšar's critical-difference diagram, and give its size in inches. Its bars follow the
    tests that the table reports, so that the two never disagree."""
    ranking = study.ranked
    if not (ranking and ranking.complete and len(ranking.methods) <= MOST_PAIRED):
        wanted = f"from 2 to {MOST_PAIRED} runs, with a score in common on some data set"
        raise SvmError(f"--chart ranks needs {wanted}")
    ranks = dict(sorted(ranking.mean_ranks.items(), key=lambda each: each[1]))
    size, groups, sets = len(ranks), _alike(ranking, list(ranks)), len(ranking.complete)
    style: Style = {"color": COLOURS[0], "lw": 4, "solid_capstyle": "round", "zorder": 3}
    for level, ends in enumerate(groups, 1):
        bar = [ranks[name] for name in ends], [-level / 2] * 2
        legend.plot(axes, "not told apart by Wilcoxon's test", *bar, clip_on=False, **style)
    for place, (name, rank) in enumerate(ranks.items()):
        is_left = place < size / 2
        depth = -len(groups) / 2 - 1 - (place if is_left else size - 1 - place)
        edge = 1 - (size - 1) / 20 if is_left else size + (size - 1) / 20
        axes.plot([rank, rank, edge], [0, depth, depth], color=BLACK, lw=1, clip_on=False, gid=name)
        offset, side = ((-4, 0), "right") if is_left else ((4, 0), "left")
        text = axes.annotate(
            "", (edge, depth), offset, "data", "offset points", annotation_clip=False
        )
        write(text, f"{name} ({rank:.2f})", LONGEST_NAME + 7).set(ha=side, va="center", size=10)
    critical = scipy.stats.studentized_range.ppf(1 - LEVEL, size, np.inf)
    critical *= np.sqrt(size * (size + 1) / (12 * sets))
    name = f"Nemenyi's critical difference, {number(critical, 3)}"
    style = {"color": COLOURS[5], "lw": 1.5, "marker": "|", "ms": 8, "mew": 1.5}
    legend.plot(axes, name, [1, min(1 + critical, size)], [1.2, 1.2], clip_on=False, **style)
    if critical > size - 1:
        legend.notes.append("The critical difference is longer than the axis.")
    legend.notes += findings.left_out(ranking)
    depth = len(groups) / 2 + (size + 1) // 2 + 0.5
    axes.set(xlim=(1, size), ylim=(-depth, 1.7), yticks=[], facecolor="white")
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.spines["top"].set_position(("data", 0))
    axes.xaxis.set(ticks_position="top", major_locator=MaxNLocator(size, integer=True))
    look.set_heading(axes, "mean rank, from 1 for the best", [f"by {quantity(study)}"])
    return 10.0, 1.2 + 0.32 * (depth + 1.7)


def _alike(ranking: Ranking, ordered: list[str]) -> list[tuple[str, str]]:
    """List the longest stretches of these methods in which no pair differs, by their two ends."""
    differing = {frozenset(pair) for pair, p in ranking.wilcoxon.items() if p < LEVEL}
    spans = {
        (first, last): (ordered[first], ordered[last])
        for first, last in combinations(range(len(ordered)), 2)
        if differing.isdisjoint(map(frozenset, combinations(ordered[first : last + 1], 2)))
    }
    return [ends for (a, b), ends in spans.items() if not {(a - 1, b), (a, b + 1)} & spans.keys()]
