"""Leave-one-out from the fit to all the rows, which decides some rows and starts the others' fits.

A row that is no support row has a loss that is flat round the optimum. Without that row the point
is therefore still a local optimum, so in a convex problem a global one, and if it was the only one
it still is. The row's held-out decision is then that of the whole fit.

That holds if the problem without the row is the whole problem less the row's own terms. So nothing
else may be learnt from the row: not the number of rows, a default such as a kernel's width, the
scaling, a category or a class's weight. Wherever any of this is not shown, the row is refitted.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.arrays import not_finite
from svmdsl.data.parts import only_rows
from svmdsl.errors import SvmError
from svmdsl.fitting import Fitter, Starts
from svmdsl.fitting.fitter import Place
from svmdsl.fitting.in_risk_form import RiskSolution
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.uses import is_known, uses
from svmdsl.language.walk import children, walk
from svmdsl.problem import Array
from svmdsl.results import Fold, Result
from svmdsl.results.solution import Solution
from svmdsl.risk.reading.form import PrimalForm
from svmdsl.risk.reading.model import RiskForm
from svmdsl.risk.solving import Start
from svmdsl.risk.ties import is_untied
from svmdsl.study.held_out import held_out, plain_scores
from svmdsl.study.splits import Splits

SAME_FIT = 1e-3
"""Two fits are the same if their decisions differ by at most this share of their spread."""


@dataclass(frozen=True, eq=False)
class WholeFit:
    """What the fit to all the rows gives the folds that each leave out one row."""

    folds: Mapping[int, Fold] = field(default_factory=dict)
    """The folds that need no fit of their own, by the position of their row."""
    starts: Mapping[Place, tuple[Start, Array, int]] = field(default_factory=dict)
    """For each solve, its start, the numbers of its rows, and how many sets of a kernel's
    coefficients lead its variables."""

    @staticmethod
    def of(fitter: Fitter, splits: Splits) -> WholeFit:
        """Fit all the rows. If that fails, each fold is left to meet the failure for itself."""
        solutions, starts, folds = dict[Place, Solution](), {}, {}
        with suppress(SvmError):
            result = replace(fitter, solutions=solutions).fit(splits.train, None, splits.groups)
            for place, each in solutions.items():
                if isinstance(each, RiskSolution) and isinstance(each.next_start, Start):
                    kernel = each.in_risk_form.instance.risk.kernel
                    sets = kernel.outputs if kernel else 0
                    starts[place] = each.next_start, _numbers(each.data), sets
            if all(map(_is_only_optimum, solutions.values())):
                folds = _unchanged(fitter, result, splits)
        return WholeFit(folds, starts)

    def starts_without(self, row: int) -> Starts:
        """Return the starts for the data without the row of this number."""
        return {place: _without(row, *each) for place, each in self.starts.items()}


def _numbers(data: Dataset) -> Array:
    return data.numbered(np.arange(data.arrays[data.features or ""].shape[0]))


def _without(row: int, start: Start, rows: Array, sets: int) -> Start:
    """Take a row's coefficients out of a start, and its multipliers where a loss has a score for
    each row, or one for each of its two sides. A solve ignores multipliers that it cannot match."""
    size, x, kept = len(rows), start.iterate.x, rows != row
    multipliers = [
        u[np.resize(kept, len(u))] if u is not None and len(u) in (size, 2 * size) else u
        for u in start.iterate.multipliers or ()
    ]
    x = np.delete(x, np.flatnonzero(np.tile(~kept, sets)))
    return replace(start, iterate=replace(start.iterate, x=x, multipliers=multipliers))


def _is_only_optimum(solution: Solution) -> bool:
    """Whether the solution is a convex risk's only optimum, with support rows for every loss."""
    if not (isinstance(solution, RiskSolution) and solution.status == "optimal"):
        return False
    instance = solution.in_risk_form.instance
    risk, optimum = instance.risk, solution.optimum
    if optimum is None or instance.limits or (risk.free & risk.weights).any():
        return False
    if risk.free.any() and not is_untied(risk, optimum.multipliers):
        return False
    return all(each.supports is not None for each in solution.read(lambda: solution.margins))


def _unchanged(fitter: Fitter, result: Result, splits: Splits) -> dict[int, Fold]:
    """Score the rows without which the fit would be the same. As a check, all of them are left out
    at once, and if that changes the fit then none is trusted."""
    model, train, predictor, fit = fitter.model, splits.train, result.predictor, result.fit
    if not (predictor and fit) or fit.support is None or fit.constant or predictor.calibration:
        return {}
    forms = model.risk_forms
    if forms[1:] or not _is_sum_over_rows(forms[0]) or _couples_rows(model.program, fitter.params):
        return {}
    assert splits.raw is not None
    needed = np.isin(_numbers(train), fit.support) | _shape_the_data(splits.raw)
    if needed.all():
        return {}
    held, points = held_out(predictor, train), predictor.points(train.arrays)
    fewer = replace(fitter, starts=None).fit(only_rows(train, needed)).fitted()
    again = fewer.on(points[:, needed] if train.schema.request.takes_gram else points)
    if not np.abs(again - held.decisions).max() <= SAME_FIT * held.decisions.std():
        return {}
    rows = {k: held.take(slice(k, k + 1)) for k in np.flatnonzero(~needed).tolist()}
    return {
        k: Fold(result.status, plain_scores(each, result), held_out=each, refitted=False)
        for k, each in rows.items()
    }


def _shape_the_data(raw: Dataset) -> Array | bool:
    """Mark the rows without which the others might be prepared or weighted differently."""
    schema, matrix = raw.schema, raw.arrays[raw.features or ""]
    scaling, is_filled = schema.options.scaling, schema.options.fill_missing
    if scaling == "standard" or raw.class_weight == "balanced" or schema.categories:
        return True
    if is_filled and len(not_finite(matrix)):
        return True
    if not (scaling or any(each.categories for each in schema.columns)):
        return False
    if not isinstance(matrix, np.ndarray):
        return True
    # A row that alone has a column's least or largest value sets its range, or is its category.
    ends = np.hstack([matrix == matrix.min(axis=0), matrix == matrix.max(axis=0)])
    return ends @ (ends.sum(axis=0) == 1)


def _is_sum_over_rows(form: RiskForm) -> bool:
    """Whether every sum over the rows in the problem is of their own losses or multipliers. A mean
    margin is not, nor is a model in which each row is a feature of the others."""
    problem, axis, primal = form.as_written, form.written.row_axis, form.form
    if isinstance(primal, PrimalForm):
        weights = primal.variables.keys() - primal.coefficients
        if any(axis in primal.variables[name].entry.shape for name in weights):
            return False
    sums = [problem.objective, *(each.body for each in problem.relations)]
    sums += [argument for piece in problem.pieces.values() for argument in piece.arguments]
    summed = ((index, term) for each in sums for term in each for index in term.summed)
    return all(index in term.primal.indices for index, term in summed if index.axis == axis)


def _couples_rows(program: Program, given: Collection[str]) -> bool:
    """Whether the model works anything out from several rows before the solve, or depends on their
    number or their order. The defaults of the `given` parameters do not count."""
    stated = [
        each
        for each in program.statements
        if not isinstance(each, t.Let | t.Function | t.Score)
        and not (isinstance(each, t.Param) and each.name in given)
    ]
    used = {name for each in stated for name in uses(program, each)} & program.symbols.keys()
    bodies = filter(None, (program.symbols[name].body for name in used))
    return any(_couples(node, program.row_axis) for node in walk(*stated, *bodies))


def _couples(node: t.Node, axis: t.Axis | None) -> bool:
    def is_row(part: t.Node) -> bool:
        return isinstance(part, t.Name) and part.symbol.over == axis

    parts = [each for each in children(node) if isinstance(each, t.Expr)]
    most = max((each.axes.count(axis) for each in parts), default=0)
    match node:
        case t.Name(name):
            return name == axis and node.symbol.kind == "axis"
        case t.Index(base, indices):
            pairs = zip(base.axes, indices, strict=False)
            return any(index and (own == axis) != is_row(index) for own, index in pairs)
        case t.Slice() | t.Rearranged() | t.Call("inv") if most:
            return True
        case t.Reduce(loops=loops):
            is_joined = any(each.over == axis for each in loops) or bool(most)
        case t.Binary("@", left):
            is_joined = left.axes[-1:] == (axis,)
        case _:
            is_joined = isinstance(node, t.Expr) and node.axes.count(axis) < most
    is_mean = getattr(node, "function", None) == "mean"
    return any(map(is_row, parts)) or (is_joined and (is_mean or is_known(node)))
