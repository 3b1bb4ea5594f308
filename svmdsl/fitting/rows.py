"""Working out the table by row, from a model's normal form and a result's values."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl.errors import SvmError
from svmdsl.language import Program, tree, unparse
from svmdsl.language.uses import decision_uses
from svmdsl.normal import divided_by_margin, expanded, terms, trees
from svmdsl.normal.terms import Sum, Term
from svmdsl.normal.trees import Ix
from svmdsl.problem import Array
from svmdsl.problem.operators import as_dense
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.results import Result
from svmdsl.results.band import lead
from svmdsl.results.rows import Row, Rows
from svmdsl.results.solution import Solution
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import Bindings, KnownSum, NotRisk
from svmdsl.wording import joined

_CASES = {
    "margin": ("beyond the margin", "on the margin", "inside the margin"),
    "tube": ("inside the tube", "on the tube's edge", "outside the tube"),
    "fit": ("below the fit", "on the fit", "above the fit"),
    "outlier": ("inlier", "on the boundary", "outlier"),
}
"""For each kind of edge, the cases of a row that is short of it, on it, and past it."""


class RowTerms:
    """The parts of a model's first problem that belong to single rows. They need no data."""

    def __init__(self, program: Program) -> None:
        self.problem, self.axis = expanded(program), program.row_axis
        self.index, needed = trees.fresh(self.axis), decision_uses(program)
        relations, variables = self.problem.relations, self.problem.variables
        priced = (each.body for each in relations if f"dual({each.name})" in needed)
        self.needed = needed.union(*map(terms.unknowns, priced))
        """The variables that shape the decision, themselves or through a constraint's dual."""
        self.weights = {
            name: v.entry.shape.index(self.axis)
            for name, v in variables.items()
            if name in self.needed and v.entry.shape.count(self.axis) == 1
        }
        """The variables that weigh the rows in the decision, with the place of the rows' axis."""
        self.constraints = {
            each.name: (axes.index(self.axis), each.operator == "==")
            for each in relations
            if (axes := [index.axis for index in each.at]).count(self.axis) == 1
            and self._has_score(each.body, each.at[axes.index(self.axis)])
        }
        """The constraints on each row's decision: the place of the rows' axis, and whether the
        constraint is an equation."""
        budgets = (terms.scaled(e.body, -1) for e in relations if not e.at and e.operator != "==")
        losses = filter(None, map(self._loss, (self.problem.objective, *budgets)))
        self.loss, self.factor = next(losses, ((), "1"))
        """The loss of the row `index`, and the text of the factor that the model gives it."""

    def _inside(self, value: Sum) -> list[Term]:
        """List the terms of a sum and of its pieces' arguments, each with all the sums round it."""
        found = list(value)
        for term in value:
            if piece := self.problem.pieces.of(term):
                inner, around = self._inside(sum(piece.arguments, ())), piece.over + term.summed
                found += (replace(each, summed=each.summed + around) for each in inner)
        return found

    def _has_score(self, value: Sum, row: Ix) -> bool:
        """Whether a sum adds up the decision's variables, other than the row's own."""
        inside = (term for term in self._inside(value) if not self._is_weight(term, row))
        return any(term.unknown in self.needed and term.summed for term in inside)

    def _loss(self, value: Sum) -> tuple[Sum, str] | None:
        """Return one row's terms of a sum without the factor that they share, and that factor."""
        own = []
        for term in value:
            rows = [each for each in term.summed if each.axis == self.axis]
            if len(rows) == 1 and (rows[0] in term.primal.at or not term.unknown):
                own.append(term.fixed(rows[0], self.index))
        own = [term for term in own if not self._has_weight(term)]
        if not terms.unknowns(tuple(own)) or self.problem.unread:
            return None
        known = (e for e in own[0].multiple.factors if not {*trees.indices_in(e[0])} - {self.index})
        shared = tuple(each for each in known if all(each in term.factors for term in own))
        sizes = {abs(term.scale) for term in own}
        factor = Term(min(sizes), shared) if len(sizes) == 1 else Term(factors=shared)
        text = unparse(terms.written((factor.at({self.index.name: tree.Name("i")}),)))
        return terms.times((factor.inverse(),), tuple(own)), text

    def _is_weight(self, term: Term, row: Ix) -> bool:
        return term.unknown in self.weights and row in term.primal.at

    def _has_weight(self, term: Term) -> bool:
        return any(self._is_weight(each, self.index) for each in self._inside((term,)))

    def multipliers(self, variables: Mapping[str, Any], duals: Mapping[str, Any]) -> Any:
        """Return each row's multiplier from the duals of its constraints, or in a dual model from
        its variables. None if the model has neither."""
        if self.constraints and self.constraints.keys() <= duals.keys():
            parts = [(duals[name], *place) for name, place in self.constraints.items()]
        elif self.is_dual:
            alone = len(self.weights) == 1
            parts = [(variables[name], place, alone) for name, place in self.weights.items()]
        else:
            return None
        rows = [(np.moveaxis(as_dense(e), axis, 0), signed) for e, axis, signed in parts]
        return sum((e if signed else abs(e)).reshape(len(e), -1).sum(axis=1) for e, signed in rows)

    @property
    def is_dual(self) -> bool:
        return bool(self.weights) and not (self.loss or self.constraints)


def rows_of(
    result: Result, solution: Solution | None, refit: Callable[[], Solution] | None = None
) -> Rows:
    """Tabulate a result's training rows. `solution` is that of a model with a single problem.
    `refit` solves it by a method for risks, for multipliers that no constraint of the model has."""
    predictor, fit, data = result.predictor, result.fit, result.data
    if result.program.decision is None:
        return Rows(note="The model has no decision, so it has no table of rows.")
    if predictor is None or fit is None or fit.train is None:
        return Rows(note="There is no table of rows, since the result has no decision for them.")
    if predictor.task == "multilabel":
        return Rows(note="There is no table of rows, since each row has several labels.")
    arrays = solution.inputs.arrays if solution else data.arrays
    decisions = predictor.on(predictor.points(arrays))
    truth = arrays.get(result.program.target or "")
    past, kind = _past_edge(result, decisions, truth)
    cases = _cases(result, decisions, truth, past, kind, solution.margins if solution else ())
    losses = multipliers = None
    note = "The losses and multipliers belong to the single fits or problems, so none are given."
    if solution:
        reading = solution.inputs.program.once(RowTerms)
        losses, of_losses = _losses(reading, solution, None if kind == "fit" else past)
        multipliers, of_multipliers = _multipliers(reading, result, solution, refit)
        note = f"{of_losses} {of_multipliers}"
    labels = None if truth is None else truth.tolist()
    if labels and predictor.classes:
        is_binary = predictor.task == "binary"
        names = [None, *predictor.classes[:: -1 if is_binary else 1]]  # A code of -1 is the last.
        labels = [names[int(code)] for code in labels]
    figures = (None if e is None else (e + 0.0).tolist() for e in (decisions, losses, multipliers))
    columns = data.numbered(np.arange(len(cases))).tolist(), labels, *figures, cases
    return Rows(tuple(map(Row, *(each or [None] * len(cases) for each in columns))), note)


def _past_edge(result: Result, decisions: Array, truth: Any) -> tuple[Array | None, str]:
    """Return how far each row is past the edge at which a loss begins, and the kind of edge."""
    edges = result.fit.edges if result.fit else None
    if truth is None:
        return (-decisions if decisions.ndim == 1 else None), "outlier"
    if result.task == "regression":
        residuals = truth - decisions if truth.shape == decisions.shape else None
        if residuals is not None and edges:
            return np.maximum(residuals - edges.upper, edges.lower - residuals), "tube"
        return residuals, "fit"
    if edges is None:
        return None, "margin"
    if result.task == "multiclass":
        return edges.upper - lead(decisions, truth - 1), "margin"
    return np.where(truth > 0, edges.upper - decisions, decisions - edges.lower), "margin"


def _cases(
    result: Result,
    decisions: Array,
    truth: Any,
    past: Array | None,
    kind: str,
    margins: Sequence[Margin],
) -> list[str]:
    """Name each row's case. A row counts as on an edge to the accuracy of the solve."""
    cases = np.full(len(decisions), "correct" if kind == "margin" else "", dtype=object)
    if past is not None:
        near = RELATIVE * np.median(abs(past)) + ROUNDING * abs(decisions).max()
        near = max([near, RELATIVE * np.std(decisions) / 10, *(e.accuracy for e in margins)])
        cases[:] = np.take(_CASES[kind], 1 + (past > near) - (past < -near))
    if kind == "margin":
        cases[result.fitted().codes(decisions) != truth] = "misclassified"
        cases[truth == 0] = "no label"
    return cases.tolist()


def _losses(reading: RowTerms, solution: Solution, past: Array | None) -> tuple[Array | None, str]:
    """Return each row's loss, and a sentence that says what it is."""
    if reading.loss:
        bindings = Bindings(solution.values.known)
        with suppress(NotRisk, SvmError):
            each = KnownSum(reading.loss, reading.problem.pieces).each
            divided = f", divided by {reading.factor}" * (reading.factor != "1")
            note = f"The loss is what the model charges the row{divided}."
            return each(bindings.cells((reading.index,))), note
    elif past is not None:
        near = RELATIVE * np.median(abs(past))
        note = "The loss is how far the row's decision falls short of what the model asks."
        return np.where(past > near, past, 0), note
    return None, "The model has no loss for single rows."


def _multipliers(
    reading: RowTerms, result: Result, solution: Solution, refit: Callable[[], Solution] | None
) -> tuple[Array | None, str]:
    """Return each row's multiplier, and a sentence that says which multipliers they are."""
    found = reading.multipliers(result.variables, result.duals)
    if found is not None and reading.is_dual:
        names = " + ".join(reading.weights)
        return found, f"The multipliers are the model's own variables {names}."
    if found is not None:
        note = f"The multipliers are those of the constraint {joined(reading.constraints)}."
        if len(reading.constraints) > 1 or np.ndim(result.duals[min(reading.constraints)]) > 1:
            note = f"A row's multiplier is the sum of its own in {joined(reading.constraints)}."
        return found, note + _beside_textbook(reading, solution.inputs.program)
    if result.fixed or result.status != "optimal":
        return None, "There are no multipliers, since no solve proved this point optimal."
    for source in (lambda: solution, refit) if reading.loss and refit else ():
        margins = source().margins
        slopes = [(e.rows, abs(e.multipliers)) for e in margins if e.multipliers is not None]
        if 0 < len(slopes) == len(margins) and all(len(rows) == 1 for rows, _ in slopes):
            size = solution.inputs.lengths.get(str(reading.axis), 0)
            found = np.sum([np.bincount(rows[0], u, size) for rows, u in slopes], axis=0)
            note = "A row's multiplier is the size of the objective's slope in the row's score."
            return found, note
    return None, "The model has no multiplier for single rows."


def _beside_textbook(reading: RowTerms, program: Program) -> str:
    """Warn that the multipliers are not α, if the objective is a norm or a margin."""
    objective, pieces = reading.problem.objective, reading.problem.pieces
    atom = pieces.atom_of(objective[0]) if len(objective) == 1 else None
    if atom and atom.square_is:
        cause = "minimises a norm and not half its square"
    elif program.once(divided_by_margin):
        cause = "maximises a margin, and does not minimise ½‖w‖²"
    else:
        return ""
    return f" The model {cause}, so they are not the textbook's α, which its dual shows."
