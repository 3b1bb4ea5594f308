"""A two-class model on more classes: a solve for each part, and one result for them all."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from svmdsl import progress
from svmdsl.data import Dataset
from svmdsl.data.parts import as_view, in_part, part, sides_of
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting.shared_design import SharedDesign
from svmdsl.problem import Array
from svmdsl.results.decisions import DecisionFunction, Hyperplane, sample
from svmdsl.results.fit import Fit
from svmdsl.results.named_metrics import COUNTED, with_unasked
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result
from svmdsl.results.solution import total_seconds
from svmdsl.results.stacking import side_by_side
from svmdsl.results.voting import Vote, membership
from svmdsl.wording import listing, quoted

SolvePart = Callable[[Dataset, tuple[int, int]], Result]
"""Fits one part's data, given the codes of its negative and its positive class."""

Parts = Callable[[], Sequence[Result]]
"""Gives the result of each part, which may not have been made yet."""

Resume = Callable[[dict[Any, Any]], Result]
"""Fits the parts one by one, from a start for each."""

_WORST_FIRST = "infeasible", "unbounded", "unsolved", "feasible", "local", "optimal"


def solve_in_parts(
    solve: SolvePart, data: Dataset, test: Dataset | None, scheme: str, metrics: tuple[str, ...]
) -> Result:
    """Fit every part. The objective and the bound are the parts' sums, as if of one problem."""
    sides = sides_of(data, scheme)
    parts = tuple(_solved(solve, data, sides))
    worst = min(parts, key=lambda each: _WORST_FIRST.index(each.status))

    @cache
    def predictor() -> Predictor | None:
        if not (worst.solved and all(each.predictor for each in parts)):
            return None
        return _predictor(parts, sides, data, with_unasked(metrics, data.schema))

    sources = {each.bound_source for each in (parts if worst.solved else [worst])}
    first = parts[0].params
    return Result(
        model=worst.model,
        kernel=worst.kernel,
        program=worst.program,
        solver=", ".join(dict.fromkeys(each.solver for each in parts)),
        params={n: v for n, v in first.items() if all(each.params[n] == v for each in parts)},
        data=data,
        status=worst.status,
        reason=None if worst.solved else f"on {title(worst.data)}: {worst.reason or worst.status}",
        test=test,
        fit_warnings=lambda: _warnings(parts, "fit_warnings"),
        let_warnings=lambda: _warnings(parts, "let_warnings"),
        objective=_combined(sum, parts, "objective") if worst.solved else None,
        bound=_combined(sum, parts, "bound") if worst.solved else None,
        bound_source=min(sources, key=lambda source: (source is not None, source == "checked")),
        violation=_combined(max, parts, "violation"),
        conflict=worst.conflict,
        fit=lambda: _fit(lambda: parts, found, data, test) if (found := predictor()) else None,
        predictor=predictor,
        seconds=total_seconds(parts),
        metrics=metrics,
        pairs=parts,
    )


def solve_together(
    design: SharedDesign, resume: Resume, test: Dataset | None, metrics: tuple[str, ...]
) -> Result:
    """Fit every part on one design, or raise `NotRisk`. No part has a result of its own until one
    is needed. `resume` then makes them all, each from the optimum that was found here."""
    model, data, inputs, solved = design.model, design.data, design.inputs, [*design.solved()]
    parts, rounding = design.decision([e.x for e in solved]), design.rounding(solved)
    vote = Vote(parts, design.sides, len(data.schema.classes), rounding)
    known = model.name, model.plain, inputs.params, design.lengths, data.schema, vote, rounding
    predictor = Predictor(*known, metrics=with_unasked(metrics, data.schema), kernel=model.kernel)
    again, sense = cache(partial(resume, design.starts(solved))), model.risk_forms[0].problem.sense
    return Result(
        *(model.name, model.program, inputs.params, model.kernel),
        test=test,
        data=data,
        status="optimal",
        solver="smo",
        fit_warnings=lambda: again().fit_warnings,
        let_warnings=lambda: again().let_warnings,
        objective=sense * sum(each.objective for each in solved),
        bound=sense * sum(each.objective - each.gap for each in solved),
        bound_source="checked",
        violation=0.0,
        fit=_fit(lambda: again().pairs or (), predictor, data, test),
        predictor=predictor,
        seconds={"compile": 0.0, "solve": time.perf_counter() - design.started, "certify": 0.0},
        metrics=metrics,
        pairs=lambda: again().pairs,
    )


def title(data: Dataset) -> str:
    """Name the two classes of a part's data."""
    negative, positive = map(quoted, data.schema.classes)
    if data.schema.coding and data.schema.coding.rest:
        return f"the class {positive} and the rest"
    return f"the classes {negative} and {positive}"


def _solved(solve: SolvePart, data: Dataset, sides: Array) -> Iterator[Result]:
    """Yield each part's result. Stop after an unsolved one, which may have taken all the time."""
    for done, (negative, positive) in enumerate(sides.tolist()):
        progress.report(f"solving part {done + 1} of {len(sides)}", done / len(sides))
        own = part(data, negative, positive)
        try:
            with progress.listening(None):
                result = solve(own, (negative, positive))
        except SvmError as error:
            if not done or isinstance(error, Refusal):
                raise
            message = f"on {title(own)}: {error.message}"
            raise SvmError(message, error.span, help=error.help) from None
        yield result.with_parts(data=as_view(own, data))
        if result.status == "unsolved":
            return


def _combined(combine: Callable[..., float], parts: Sequence[Result], name: str) -> float | None:
    """Combine the parts' values of one field. None unless every part has a value."""
    values = [getattr(each, name) for each in parts]
    return None if None in values else combine(values)


def _warnings(parts: Sequence[Result], kind: str) -> tuple[str, ...]:
    """List each warning of this kind once, and name the parts that have it unless all do."""
    found: dict[str, list[str]] = {}
    for each in parts:
        for warning in getattr(each, kind):
            found.setdefault(warning, []).append(title(each.data))
    return tuple(
        warning if len(where) == len(parts) else f"on {listing(where, 2)}: {warning}"
        for warning, where in found.items()
    )


def _predictor(
    parts: Sequence[Result], sides: Array, data: Dataset, metrics: tuple[str, ...]
) -> Predictor:
    """Make the predictor in which the parts vote."""
    first, classes = parts[0].fitted(), len(data.schema.classes)
    decisions, lengths = [each.fitted().decision for each in parts], dict(first.lengths)
    if data.schema.request.takes_gram:
        codes = data.arrays[data.schema.request.target or ""]
        decisions = [*map(partial(_on_all_columns, codes), decisions, sides)]
        lengths[data.row_axis or ""] = len(codes)
    kinds, probes = np.abs(membership(sides, classes)), sample(first.points(data.arrays))
    rounding = min(filter(None, (each.fitted().rounding for each in parts)), default=0.0)
    vote = Vote(side_by_side(decisions, kinds, probes), sides, classes, rounding)
    first = replace(first, lengths=lengths, schema=data.schema, decision=vote, rounding=rounding)
    return replace(first, scorer=None, metrics=metrics)


def _on_all_columns(codes: Array, decision: DecisionFunction, sides: Array) -> DecisionFunction:
    """Widen a part's decision to the whole Gram matrix, from the columns of its own rows."""
    if (own := in_part(codes, *sides)).all():
        return decision
    if not isinstance(decision, Hyperplane):
        message = "pairs of classes need a decision that is linear in the Gram matrix's row"
        raise SvmError(message, help="use --multiclass ovr")
    weights = np.zeros(len(own))
    weights[own] = decision.weights
    return Hyperplane(weights, decision.offset)


def _fit(parts: Parts, predictor: Predictor, data: Dataset, test: Dataset | None) -> Fit:
    """Make the vote's fit. A row is support if it supports any part."""
    fits = cache(lambda: [each.fit for each in parts() if each.fit])
    fit = Fit.of(predictor).with_parts(support=lambda: _union([each.support for each in fits()]))
    fit = fit.with_parts(constant=lambda: all(each.constant for each in fits()))
    return fit.scored(predictor, data.arrays, test, lambda: _winners(fits(), predictor, data))


def _union(numbers: Sequence[Array | None]) -> Array | None:
    """Return the row numbers that are in any of these arrays. None if there is no array."""
    found = [each for each in numbers if each is not None]
    return np.unique(np.concatenate(found)) if found else None


def _winners(fits: Sequence[Fit], predictor: Predictor, data: Dataset) -> Array | None:
    """Return scores for the training rows that are right only in which class wins. None if a metric
    needs more than that.

    A row that all its own class's fits get right wins whatever the others say. So only the
    remaining rows are put to every fit.
    """
    doubtful = [fit.doubtful for fit in fits if fit.doubtful is not None]
    if len(doubtful) < len(fits) or not set(predictor.metrics) <= set(COUNTED):
        return None
    codes = data.arrays[data.schema.request.target or ""]
    scores = (codes[:, None] == np.arange(len(predictor.classes)) + 1).astype(float)
    rows = np.flatnonzero(np.isin(data.numbered(np.arange(len(codes))), np.concatenate(doubtful)))
    if len(rows):
        scores[rows] = predictor.on(predictor.points(data.arrays)[rows])
    return scores
