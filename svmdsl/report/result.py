"""One result as text, for people to read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.data.reading import IN_MEMORY
from svmdsl.kernels.vectors import other_axes
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.options import SCALES
from svmdsl.report import scores, text
from svmdsl.report.arrays import Labels, Named, Part, by_feature
from svmdsl.report.scores import CLASSES, by_pairs, scheme
from svmdsl.report.text import number, percent
from svmdsl.results import Fit, Overlap, Result
from svmdsl.wording import count, listing

BRIEF = 10
"""Entries shown of an array that stands behind a fit."""
FULL = 100
"""Entries shown where the variables are themselves the result."""
FEATURES = 15
TERM_WIDTH = 10

Entries = Iterator[tuple[str, str]]


def describe(result: Result, width: int = 80) -> str:
    return text.paragraphs(*(part.as_text(width, TERM_WIDTH) for part in parts(result)))


def parts(result: Result) -> list[Part]:
    """What there is to say, for the terminal and for a notebook alike."""
    most = FULL if result.fit is None else BRIEF
    fit, program = result.fit or Fit(), result.program
    of_values = _labels(result, program.shapes)
    of_duals = _labels(result, {k: c.axes or () for k, c in program.constraints.items()})
    blocks = (
        list(_given(result)),
        list(_outcome(result)),
        list(_fit(fit, program, result.data.schema.classes)),
    )
    weights, variables = _weights(result, fit), _variables(result, fit)
    mapped = {name: result.variables[name] for name in result.norms}
    variables = {name: value for name, value in variables.items() if name not in mapped}
    of_norms = _labels(result, {name: other_axes(program.symbols[name]) for name in mapped})
    of_weights = {name: [*of_norms[name], _mapped_rows(result, mapped[name])] for name in mapped}
    title = "other variables" if len(variables) < len(result.variables) else "variables"
    arrays = (
        ("norms in the feature space", result.norms, of_norms),
        ("weights on the mapped rows", mapped, of_weights),
        ("feasible point" if result.ray else title, variables, of_values),
        ("direction that improves the objective for ever", result.ray, of_values),
        ("duals", result.duals, of_duals),
    )
    found = [
        *(Part(entries=block) for block in blocks if block),
        *(_overlap(result, result.overlap) if result.overlap else ()),
        _pairs(result),
        scores.confusion(fit.train, result.data.schema.classes, "training row"),
        scores.confusion(fit.test, result.data.schema.classes, "test row"),
        weights,
        *(Part(title, named=Named(each, most, labels)) for title, each, labels in arrays if each),
    ]
    return [part for part in found if part]


def _labels(result: Result, shapes: Mapping[str, tuple[tree.Axis, ...]]) -> dict[str, list[Labels]]:
    """Give each array's axes their labels: the rows' numbers in the file, and the names of classes
    and categories."""
    data, program = result.data, result.program
    called: dict[tree.Axis | None, Labels] = {}
    if data.rows is not None and not np.array_equal(data.rows, np.arange(len(data.rows)) + 1):
        called[data.row_axis] = data.rows
    called.update((axis, each.names) for axis, each in data.schema.categories.items())
    if program.class_axis:
        called[program.class_axis] = data.schema.classes or None
    return {name: [called.get(axis) for axis in axes] for name, axes in shapes.items()}


def _mapped_rows(result: Result, weights: Any) -> Labels:
    """The numbers of the training rows, if the weights are on those alone."""
    ((rows,),) = _labels(result, {"": (result.data.row_axis or "",)}).values()
    return rows if rows is not None and len(rows) == weights.shape[-1] else None


def _given(result: Result) -> Entries:
    yield "model", result.model
    if result.kernel:
        yield "kernel", result.kernel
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
    if result.reason:
        yield "reason", result.reason
    if result.status in ("infeasible", "unbounded"):
        yield "proof", _proof(result)
    yield "solver", f"{result.solver}, {text.duration(sum(result.seconds.values()))}"
    if result.objective is not None and result.pairs:
        yield "objective", f"{number(result.objective, 8)} (the sum of the fits')"
    elif result.objective is not None:
        yield "objective", number(result.objective, 8) + ("" if result.solved else " (best found)")
    if result.bound is not None:
        source = "checked" if result.bound_source == "checked" else "the solver's word"
        yield "bound", f"{number(result.bound, 8)} ({source})"
    for k, stage in enumerate(result.stages or ()):
        value = "" if stage.objective is None else f", objective {number(stage.objective, 8)}"
        yield "" if k else "stages", f"{k + 1}. {stage.status}{value} ({stage.solver})"
    if result.status == "unsolved" and not result.pairs:
        yield from _shortfall(result)
    noun = "at" if result.data.features is None else "at rows"
    for k, (name, rows) in enumerate((result.conflict or {}).items()):
        yield "" if k else "conflict", f"{name} {noun} {listing(rows, 2 * BRIEF)}" if rows else name


def _proof(result: Result) -> str:
    if result.bound_source != "checked":
        return "none that could be checked: this is the solver's word"
    if result.status == "unbounded" and result.ray:
        return "checked: the feasible point and the direction below"
    return "checked"


def _shortfall(result: Result) -> Entries:
    """Say how far a result that is unsolved got."""
    if result.objective is not None and result.bound is not None:
        gap, size = abs(result.objective - result.bound), abs(result.objective)
        yield (
            "gap",
            number(gap, 3) + (f" ({number(gap / size, 2)} of the objective)" if size else ""),
        )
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
        yield "band", f"{number(fit.half_width)} (from the boundary to the model's margin lines)"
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
    if fit.w is None or fit.original is None or fit.schema is None:
        return None
    schema, title = fit.schema, "weights"
    if fit.w.ndim == 1:
        planes = [(fit.w, fit.b), fit.original][: 2 if schema.scaling else 1]
        heading = ["", SCALES[schema.scaling.kind], "original units"] if schema.scaling else []
    elif len(fit.w) == len(names := _columns(result)) <= CLASSES:
        planes = list(zip(fit.original[0], np.ravel(fit.original[1]), strict=True))
        heading = ["", *names]
        title += " in the original units" if schema.scaling else ""
    else:
        return None
    sizes = np.abs(np.atleast_2d(fit.w)).max(axis=0)
    rows = by_feature(schema.lazy_names, sizes, FEATURES, *(w for w, _ in planes))
    rows.append(["(intercept)", *(number(np.asarray(b).item()) for _, b in planes)])
    return Part(title, rows=rows, heading=heading, abridged=_shortened(len(sizes)))


def _columns(result: Result) -> list[str]:
    """A name for each of several hyperplanes."""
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


def _variables(result: Result, fit: Fit) -> Mapping[str, object]:
    """Give the variables, without those of the decision that the table of weights holds just as
    they are."""
    decision = result.program.decision
    converted = result.program.class_axis and result.data.schema.scaling
    if decision is None or converted or _weights(result, fit) is None:
        return result.variables
    used = uses(result.program, decision)
    return {
        name: value
        for name, value in result.variables.items()
        if name not in used
        or sparse.issparse(value)
        or not any(np.array_equal(value, np.asarray(p)) for p in (fit.w, fit.b))
    }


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
