"""One result as text, for people to read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.data import Dataset
from svmdsl.data.reading import IN_MEMORY
from svmdsl.kernels.vectors import other_axes
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.options import SCALES
from svmdsl.problem import Array
from svmdsl.report import homework, scores, text
from svmdsl.report.arrays import NEGLIGIBLE, Labels, Part, by_feature, shown
from svmdsl.report.scores import CLASSES, by_pairs, scheme
from svmdsl.report.text import LOCAL, number, percent
from svmdsl.results import Fit, Overlap, Result
from svmdsl.shifted import column_ends
from svmdsl.wording import count, listing, restricted_to

BRIEF = 10
"""The most entries shown of an array, where the model has a fit to show as well."""
FULL = 100
"""The most entries shown of an array, where the variables are themselves the result."""
FEATURES = 15

Entries = Iterator[tuple[str, str]]


def describe(result: Result, width: int = 80) -> str:
    return text.paragraphs(*(part.as_text(width) for part in parts(result)))


def parts(result: Result) -> list[Part]:
    """List what there is to say, for the terminal and for a notebook alike."""
    fit, classes = result.fit or Fit(result.data.schema), result.classes
    blocks = list(_given(result)), list(_outcome(result)), list(_fit(fit, result.program, classes))
    weights = _weights(result, fit)
    found = [
        *(Part(entries=block) for block in blocks if block),
        *(_overlap(result, result.overlap) if result.overlap else ()),
        _pairs(result),
        scores.confusion(fit.train, classes, "training row"),
        scores.confusion(fit.test, classes, "test row"),
        weights,
        *_values(result, _in_weights(result, fit) if weights else set()),
        *homework.asked_for(result),
    ]
    return [part for part in found if part]


def _values(result: Result, left_out: set[str]) -> Iterator[Part]:
    """Give the paragraphs of named values, without the variables that are `left_out`."""
    program, called = result.program, _labels(result)
    most, rows = FULL if result.fit is None else BRIEF, called.get(result.data.row_axis)

    def part(title: str, values: Mapping[str, Any], axes: Mapping[str, Any]) -> list[Part]:
        labels = {name: [*map(called.get, axes.get(name) or ())] for name in values}
        entries = [(name, shown(value, labels[name], most)) for name, value in values.items()]
        return [Part(title, entries)] if entries else []

    of_norms = {name: other_axes(program.symbols[name]) for name in result.norms}
    yield from part("norms in the feature space", result.norms, of_norms)
    mapped, of_weights = {name: result.variables[name] for name in result.norms}, {}
    for name, weights in mapped.items():
        on_rows = rows is not None and len(rows) == weights.shape[-1]
        of_weights[name] = (*of_norms[name], result.data.row_axis if on_rows else "")
    points = "landmarks" if result.landmarks else "mapped rows"
    yield from part(f"weights on the {points}", mapped, of_weights)
    variables = {k: v for k, v in result.variables.items() if k not in {*left_out, *mapped}}
    title = "other variables" if len(variables) < len(result.variables) else "variables"
    yield from part("feasible point" if result.ray else title, variables, program.shapes)
    title = "direction that improves the objective for ever"
    yield from part(title, result.ray or {}, program.shapes)
    yield from part("duals", result.duals, {k: c.axes for k, c in program.constraints.items()})


def _labels(result: Result) -> dict[str | None, Labels]:
    """Give the labels of each axis that has any: the rows' numbers in the file, and the names of
    classes and categories."""
    data, called = result.data, dict[str | None, Labels]()
    if data.rows is not None and not np.array_equal(data.rows, np.arange(len(data.rows)) + 1):
        called[data.row_axis] = data.rows
    called.update((axis, each.names) for axis, each in data.schema.categories.items())
    if result.program.class_axis:
        called[result.program.class_axis] = result.classes or None
    return called


def _given(result: Result) -> Entries:
    yield "model", result.model
    if result.kernel:
        yield "kernel", result.kernel
    if result.landmarks:
        yield "landmarks", restricted_to(result.landmarks)
    if result.params:
        yield "parameters", text.assignments(result.params)
    if result.data.arrays:
        first, *rest = result.data.summary
        yield "data", first if result.data.name == IN_MEMORY else f"{result.data.name}: {first}"
        yield from (("", phrase) for phrase in rest)
    if result.pairs:
        yield "classes", scheme(result)
    yield from (("note", note) for note in result.notes)
    yield from (("warning", warning) for warning in result.warnings)


def _outcome(result: Result) -> Entries:
    yield "status", result.status
    if result.status == "local":
        yield "", LOCAL
    if result.reason:
        yield "reason", result.reason
    if result.status in ("infeasible", "unbounded") and not result.fixed:
        yield "proof", _proof(result)
    yield "solver", f"{result.solver}, {text.duration(sum(result.seconds.values()))}"
    if result.objective is not None:
        kind = " (the sum of the fits')" if result.pairs else " (best found)" * (not result.solved)
        yield "objective", number(result.objective, 8) + kind
    if local := result.local:
        first, failed = number(local.objectives[0], 8), local.reached.count(None)
        yield "steps", f"{len(local.objectives):,}; the objective after the first was {first}"
        if local.reached[1:]:
            values = count(local.distinct, "distinct value") + f"; {failed} failed" * bool(failed)
            yield "starts", f"{len(local.reached):,}, which reached {values}"
    if result.bound is not None:
        source = (
            "checked" if result.bound_source == "checked" else "claimed by the solver, not checked"
        )
        yield "bound", f"{number(result.bound, 8)} ({source})"
    for k, stage in enumerate(result.stages or ()):
        value = "" if stage.objective is None else f", objective {number(stage.objective, 8)}"
        yield "" if k else "stages", f"{k + 1}. {stage.status}{value} ({stage.solver})"
    if result.status == "unsolved" and not result.pairs:
        yield from _shortfall(result)
    if result.fixed:
        yield from homework.fixed_entries(result, result.fixed)
        return
    noun = "at" if result.data.features is None else "at rows"
    for k, (name, rows) in enumerate((result.conflict or {}).items()):
        yield "" if k else "conflict", f"{name} {noun} {listing(rows, 2 * BRIEF)}" if rows else name


def _proof(result: Result) -> str:
    if result.bound_source != "checked":
        return "none: this is claimed by the solver, not checked"
    if result.status == "unbounded" and result.ray:
        return "checked: the feasible point and the direction below"
    return "checked"


def _shortfall(result: Result) -> Entries:
    """Say how far a result that is unsolved got."""
    if result.objective is not None and result.bound is not None:
        gap, size = abs(result.objective - result.bound), abs(result.objective)
        share = f" ({number(gap / size, 2)} of the objective)" if size else ""
        yield "gap", number(gap, 3) + share
    elif result.objective is not None:
        yield "bound", "none was found"
    if not result.variables:
        yield "point", "none was found that meets the constraints"
    elif result.violation is not None:
        doubt = "it meets the constraints, but may not be optimal"
        yield "point", f"the best one found is below: {doubt}"


def _fit(fit: Fit, program: tree.Program, classes: Sequence[str]) -> Entries:
    scored = scores.scored_classes(program, classes)
    if fit.margin is not None:
        wrong = ": a row is on the wrong side" if fit.margin < 0 else ""
        where = " in the feature space" * bool(program.all(tree.Kernel))
        yield "margin", f"{number(fit.margin)} (the worst signed distance{where}{wrong})"
    if fit.inverse_norm is not None:
        yield "1/‖w‖", number(fit.inverse_norm)
    if fit.has_own_band:
        yield "band", f"{number(fit.half_width)} (from the boundary to each edge of the band)"
    if fit.support is not None:
        rows = f": {listing(fit.support, BRIEF)}" if len(fit.support) else ""
        yield "support", count(len(fit.support), "row") + rows
    if fit.train:
        yield from scores.entries(fit.train, "training row", scored)
    if fit.test:
        unscored = f"no score: there are no labels for the {count(fit.test.rows, 'test row')}"
        yield from list(scores.entries(fit.test, "test row", scored)) or [("test", unscored)]


def _weights(result: Result, fit: Fit) -> Part | None:
    """Tabulate the weights: of one hyperplane in both units, or of several with a column for each
    class in the original units."""
    if fit.w is None or fit.original is None:
        return None
    schema, title, (w, b) = fit.schema, "weights", _without_rounding(fit, result.data)
    original = schema.scaling.undo(w, b) if schema.scaling else (w, b)
    if w.ndim == 1:
        planes = [(w, b), original][: 2 if schema.scaling else 1]
        heading = ["", SCALES[schema.scaling.kind], "original units"] if schema.scaling else []
    elif len(w) == len(names := _columns(result)) <= CLASSES:
        planes = list(zip(*original, strict=True))
        heading = ["", *names]
        title += " in the original units" if schema.scaling else ""
    else:
        return None
    sizes = np.abs(np.atleast_2d(w)).max(axis=0)
    rows = by_feature(schema.lazy_names, sizes, FEATURES, *(each for each, _ in planes))
    rows.append(["(intercept)", *(number(float(each)) for _, each in planes)])
    return Part(title, rows=rows, heading=heading, abridged=_shortened(len(sizes)))


def _without_rounding(fit: Fit, data: Dataset) -> tuple[Array, Array]:
    """Give the weights and intercepts, with 0 for each that is only rounding. Such a weight is
    negligible beside the largest, and so is its term in the decision: a feature in large units may
    have a tiny weight that matters."""
    w, b = np.asarray(fit.w), np.asarray(fit.b)
    ends = column_ends(data.arrays[data.features]) if data.features else [1.0]
    terms = abs(w) * np.abs(ends).max(axis=0)
    least_weight, least_term = (NEGLIGIBLE * each.max(axis=-1) for each in (abs(w), terms))
    is_rounding = (least_weight > abs(w).T) & (least_term >= terms.T)
    return np.where(is_rounding.T, 0, w), np.where(abs(b) < least_term, 0, b)


def _columns(result: Result) -> list[str]:
    """Give a name to each of several hyperplanes."""
    if not result.pairs:
        return list(result.classes)
    return [each.classes[1] + f" vs {each.classes[0]}" * by_pairs(result) for each in result.pairs]


def _pairs(result: Result) -> Part | None:
    """Tabulate the fits of a two-class model on more classes, with any that failed first."""
    if not result.pairs:
        return None
    rows = []
    for each in sorted(result.pairs, key=lambda each: each.solved)[:CLASSES]:
        support = each.fit.support if each.fit else None
        figures = number(each.objective, 8), number(None if support is None else len(support), 15)
        rows.append([" vs ".join(each.classes[::-1]), each.status, *figures])
    abridged = f"{len(rows)} of {len(result.pairs)}" * (len(rows) < len(result.pairs))
    heading = ["", "status", "objective", "support"]
    return Part("two-class fits", rows=rows, heading=heading, abridged=abridged)


def _shortened(features: int) -> str:
    return f"the largest {FEATURES} of {features}" * (features > FEATURES)


def _in_weights(result: Result, fit: Fit) -> set[str]:
    """Name the decision's variables that the table of weights holds just as they are."""
    program = result.program
    if program.decision is None or (program.class_axis and result.data.schema.scaling):
        return set()
    used, planes = uses(program, program.decision), (np.asarray(fit.w), np.asarray(fit.b))
    dense = {k: v for k, v in result.variables.items() if k in used and not sparse.issparse(v)}
    return {k for k, v in dense.items() if any(np.array_equal(v, p) for p in planes)}


def _overlap(result: Result, overlap: Overlap) -> list[Part]:
    schema = result.data.schema
    point = by_feature(schema.lazy_names, overlap.point, FEATURES, overlap.point)
    mixes = []
    for name, side in zip(schema.classes, (False, True), strict=True):
        chosen = overlap.positive == side
        shares = zip(overlap.rows[chosen], overlap.weights[chosen], strict=True)
        rows = (f"{row} ({percent(share)})" for row, share in shares)
        mixes.append((f"class {name}", listing(rows, BRIEF)))
    title = "a point in both classes' convex hulls"
    return [
        Part(title, rows=point, abridged=_shortened(len(overlap.point))),
        Part("it is a weighted mean of these rows of each class", mixes),
    ]
