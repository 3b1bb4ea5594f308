"""Reading a primal model's objective and constraints as cost forms, with no data."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmdsl.atoms.norm import NORM
from svmdsl.atoms.quadratic import PRODUCT, ROOT, SQUARE
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Piece, Pieces
from svmdsl.normal.problem import Relation, Variable
from svmdsl.normal.terms import Entry, Sum, Term, minus, scaled, single, times
from svmdsl.normal.trees import Ix
from svmdsl.risk.losses import Hinge
from svmdsl.risk.reading.affine import unshifted
from svmdsl.risk.reading.cells import Guards, KnownSum, NotRisk
from svmdsl.risk.reading.costs import CostForm, GroupForm, HingeForm, Scores, SmoothForm
from svmdsl.risk.reading.quadratic import QuadraticForm
from svmdsl.risk.reading.slacks import Elimination, Line, lines_of

ONE: Sum = (Term(),)


@dataclass
class FunctionForm:
    """A `Risk` with no data, which is the model's objective or one of its limits."""

    costs: list[CostForm] = field(default_factory=list)
    absorbed: list[CostForm] = field(default_factory=list)
    """The linear terms that became the tilt of a hinge. Only their constants and shifts still
    count."""
    quadratics: list[QuadraticForm] = field(default_factory=list)
    """The squared norms of a kernel's weights."""


class Reader:
    """A reader that turns a problem's statements into cost forms, one statement at a time.

    A score may have any function of the `held` variables, whose values will be given with the data.
    """

    def __init__(self, model: Elimination, held: frozenset[str] = frozenset()) -> None:
        self.model, self.pieces, self.held = model, model.pieces, held
        self.scores: list[Scores] = []
        """Every line that has been read."""
        self._waiting: dict[str, Sum] = {}
        """The terms of the function being read that are in no cost yet, by their unknown."""
        self.inside: dict[str, tuple[Entry, CostForm, Term]] = {}
        """Each slack that a loss absorbed, with that loss and the slack's factor in its line."""

    def function(self, value: Sum) -> FunctionForm:
        """Read a convex sum as costs and quadratic forms."""
        found, value = FunctionForm(), self.model.resolved(value)
        self._waiting = {}
        for term in sorted(value, key=lambda term: not term.unknown):
            self._waiting[term.unknown] = (*self._waiting.get(term.unknown, ()), term)
        # A square comes last, since a hinge may absorb it as the cost of its slack.
        squares = {name for name, piece in self.pieces.items() if piece.atom is SQUARE}
        for name in sorted(self._waiting, key=lambda name: name in squares):
            if name in self.model.slacks:
                entry = self.model.declared[name].entry
                weight = terms.coefficient(self._waiting.pop(name), entry)
                self._largest(found, entry.indices, (), weight, single(entry))
            elif name in self.pieces and name in self._waiting:
                self._piece(found, self.pieces[name], self._waiting.pop(name))
        found.costs += map(self._linear, sum(self._waiting.values(), ()))
        return found

    def hard(
        self, value: Sum, at: tuple[Ix, ...], guards: Guards, equal: bool = False
    ) -> list[CostForm]:
        """Return the costs for the constraint `value <= 0`, or with `equal` for `value == 0`."""
        lines, hinge = self.model.lines(value), Hinge(-np.inf if equal else 0.0, np.inf)
        if equal and any(map(self.model.choices, value)):
            raise NotRisk("an equation is not affine")
        rows = ((at + line.over, guards + line.guards, ONE, [Line(line.body)]) for line in lines)
        return [HingeForm(**self._fields(*each, rises=not equal), hinge=hinge) for each in rows]

    def bounds(self, variable: Variable) -> list[CostForm]:
        """Return the hard constraints for a variable's bounds."""
        own, costs = single(variable.entry), []
        if variable.lower is not None and variable.entry.name in self.model.variables:
            costs += self.hard(minus(variable.lower, own), variable.at, ())
        if variable.upper is not None:
            costs += self.hard(minus(own, variable.upper), variable.at, variable.guards)
        return costs

    def limit(self, relation: Relation) -> FunctionForm:
        """Read a single constraint as a function that must be at most 0. A bound on a norm becomes
        one on its square. An equation for a norm is relaxed to a bound, so the answer must be
        checked."""
        value = self.model.resolved(scaled(relation.body, -1))
        curved = [term for term in value if term.entry("primal")]
        if relation.operator == "==" and curved[0].scale < 0:
            value, curved = scaled(value, -1), list(scaled(tuple(curved), -1))
        if not curved[1:] and (square := squared_norm(curved[0], self.pieces)):
            factor = curved[0].multiple
            rest = times(minus(value, (curved[0],)), (factor.inverse(),))
            known = scaled(unshifted(rest), -1)
            shifts, radius = terms.collected(rest + known), (terms.bracketed(known),)
            if not (known and all(map(self.model.is_positive, (factor, *radius)))):
                raise NotRisk("a norm is held below a radius that is not positive")
            value = minus(square, times(radius, radius)) + scaled(times(radius, shifts), 2)
        return self.function(value)

    def _linear(self, term: Term) -> CostForm:
        """Return the cost of a linear term. A sum over a whole variable has a score for each
        entry."""
        entry = term.entry("primal")
        if entry and term.summed and terms.runs_over(entry, term.summed):
            line = Line((replace(term, summed=(), guards=()),))
            return CostForm(**self._fields(entry.indices, term.guards, ONE, [line]))
        return CostForm(**self._fields((), (), ONE, [Line((term,))]))

    def _piece(self, found: FunctionForm, piece: Piece, uses: Sum) -> None:
        """Add the loss of a piece to `found`, where `uses` are the terms that have the piece."""
        if piece.atom is PRODUCT:
            found.quadratics += [QuadraticForm.of(term, self.pieces) for term in uses]
            return
        atom, at, weight = piece.atom, piece.entry.indices, terms.coefficient(uses, piece.entry)
        if piece.lines:
            self._largest(found, at, piece.guards, weight, single(piece.entry))
            return
        if piece.over or piece.arguments[1:]:
            found.costs.append(self._group(piece, at, piece.guards, weight))
            return
        lines, conjugate = self.model.lines(piece.body), atom.conjugate
        is_floored = len(lines) > 1 or bool(lines[0].over)
        has_slack = any(map(self.model.choices, self.model.resolved(piece.body)))
        rises = is_floored or atom.trend(-np.inf, np.inf) > 0
        if has_slack and not rises:
            raise NotRisk("a function that does not rise is applied to a slack")
        if is_floored:
            is_size = _is_pair(lines) and not unshifted(_added(lines))
            above = [line for line in lines if unshifted(line.body) or line.guards]
            if atom.way(0) != "with size" or (len(above) == len(lines) and not is_size):
                raise NotRisk("a function of a largest value has a kink")
            lines = above
        fields = self._fields(at, piece.guards, weight, lines, rises, is_floored)
        if conjugate and conjugate.softness is not None:
            lower = -np.inf if conjugate.lower is None else conjugate.lower
            upper = np.inf if conjugate.upper is None else conjugate.upper
            hinge = Hinge(0.0 if is_floored else lower, upper, conjugate.softness)
            found.costs.append(HingeForm(**fields, hinge=hinge))
        elif not atom.is_smooth:
            raise NotRisk(f"{atom.written or atom.name} is neither smooth nor a hinge")
        else:
            cost = SmoothForm(**fields, atom=atom, has_floor=is_floored)
            found.costs.append(cost if is_floored else self._with_slack(cost))

    def _with_slack(self, cost: SmoothForm | HingeForm) -> CostForm:
        """Return the loss minimised over any slack in its one line.

        In a smooth loss the slack has a linear cost, as in DWD, and the loss goes on along a
        tangent. In a hinge it has a squared cost, which rounds the kink as Huber's function does.
        """
        line, is_smooth = cost.lines[0].line, isinstance(cost, SmoothForm)
        is_filtered = cost.guards or line.over or line.guards
        if not cost.at or cost.lines[1:] or cost.inner or is_filtered:
            return cost
        for term in (each for each in line.body if each.is_plain):
            entry, slack = term.entry("primal"), self.model.variables.get(term.unknown)
            if not (entry and slack and terms.runs_over(entry, cost.at)):
                continue
            priced = entry if is_smooth else self._square_of(entry)
            is_capped_or_filtered = slack.upper is not None or slack.guards
            if not (priced and priced.name in self._waiting) or is_capped_or_filtered:
                continue
            factor = term.multiple
            lessens = factor if is_smooth else scaled((factor,), -1)[0]
            may_be_free = slack.lower is None and not is_smooth
            if may_be_free or (slack.lower == () and self.model.is_positive(lessens)):
                cost.lines[0].line = Line(minus(line.body, (term,)))
                unit = (factor,) if is_smooth else times((factor,), (factor,))
                paid = terms.coefficient(self._waiting.pop(priced.name), priced)
                cost = replace(cost, slack_price=KnownSum(terms.divided(paid, unit)))
                self.inside[entry.name] = entry, cost, factor
                break
        return cost

    def _square_of(self, entry: Entry) -> Entry | None:
        """Return the entry of the piece that is this entry's square, if that is in no cost yet."""
        for piece in filter(None, map(self.pieces.get, self._waiting)):
            is_square = piece.atom is SQUARE and not piece.guards
            if is_square and piece.body == single(replace(entry, at=piece.entry.at)):
                return replace(piece.entry, at=entry.at)
        return None

    def _group(
        self, piece: Piece, at: tuple[Ix, ...], guards: Guards, weight: Sum, is_inner: bool = False
    ) -> CostForm:
        """Return the cost of a piece that reduces several scores to one number, as a norm does."""
        if not (piece.atom.is_smooth and piece.atom.reduces) or piece.order:
            raise NotRisk(f"{piece.atom.written or piece.atom.name} is not smooth")
        lines = lines_of(piece, tuple(map(self.model.resolved, piece.arguments)))
        fields = self._fields(at, guards, weight, lines)
        return GroupForm(**fields, atom=piece.atom, is_inner=is_inner)

    def _largest(
        self, found: FunctionForm, at: tuple[Ix, ...], guards: Guards, weight: Sum, value: Sum
    ) -> None:
        """Add `weight * max(lines)` to `found`, as `base + max(0, others - base)` for one line
        `base`.

        If the base is a multiple of the only other line, as in `abs` and the pinball loss, it
        becomes the hinge's tilt.
        """
        lines = self.model.lines(value)
        bases = [line for line in lines if not (line.over or line.guards)]
        if not bases:
            fields = self._fields(at, guards, weight, lines)
            found.costs.append(HingeForm(**fields, hinge=Hinge(1.0, 1.0)))
            return
        base = min(reversed(bases), key=lambda line: len(terms.unknowns(line.body)))
        others = [line for line in lines if line is not base]
        linear = tilt = None
        if base.body:
            linear = CostForm(**self._fields(at, guards, weight, [base]), is_loss=True)
        if terms.unknowns(base.body) and len(bases) == len(lines) == 2:
            ratio = terms.ratio(base.body, others[0].body)
            is_affine = not any(map(self.pieces.of, base.body))
            if ratio and is_affine and (rest := minus(ONE, ratio)):
                tilt = KnownSum(terms.divided(ratio, rest))
        if linear:
            (found.absorbed if tilt else found.costs).append(linear)
        if others:
            above = [replace(line, body=minus(line.body, base.body)) for line in others]
            fields = self._fields(at, guards, weight, above, rises=True, is_floored=True)
            has_slope = bool(linear and linear.lines[0].is_fitted)
            cost = HingeForm(**fields, hinge=Hinge(0.0, 1.0), tilt=tilt, has_slope=has_slope)
            found.costs.append(cost if tilt else self._with_slack(cost))

    def _fields(
        self,
        at: tuple[Ix, ...],
        guards: Guards,
        weight: Sum,
        lines: list[Line],
        rises: bool = False,
        is_floored: bool = False,
    ) -> dict[str, Any]:
        """Return the fields that every `CostForm` has, and record its lines.

        If the loss `rises` with its one line, that line may have a smooth convex term. If the loss
        `is_floored`, it is 0 where it has no line, so the guards that all its lines share become
        its own.
        """
        if is_floored:
            shared = [test for test in lines[0].guards if all(test in e.guards for e in lines)]
            guards += tuple(test for test in shared if {*trees.indices_in(test)} <= {*at})
            lines = [
                replace(e, guards=tuple(g for g in e.guards if g not in guards)) for e in lines
            ]
        is_fitted, inner = [self._is_fitted(line.body) for line in lines], None
        if curved := [term for line in lines for term in line.body if self._is_curved(term)]:
            if curved[1:] or lines[1:] or lines[0].over or lines[0].guards or not rises:
                raise NotRisk("a score is not affine")
            inner = self._inner(curved[0], at, guards)
            lines = [Line(minus(lines[0].body, (curved[0],)))]
        scores = list(map(Scores, lines, is_fitted))
        self.scores += scores
        is_opposed = _is_pair(lines) and not terms.unknowns(_added(lines))
        where = {"at": at, "guards": guards, "weight": KnownSum(weight)}
        return where | {"lines": scores, "is_opposed": is_opposed, "inner": inner}

    def _inner(self, term: Term, at: tuple[Ix, ...], guards: Guards) -> tuple[KnownSum, CostForm]:
        """Return the factor and the smooth function of a term that is not affine, inside a loss."""
        piece = self.pieces.of(term)
        if not (piece and term.is_plain and term.scale > 0 and piece.atom.is_smooth):
            raise NotRisk("a score is not affine")
        where, factor = (at, guards) if piece.entry.at else ((), ()), KnownSum((term.multiple,))
        if piece.over or piece.arguments[1:]:
            return factor, self._group(piece, *where, ONE, is_inner=True)
        fields = self._fields(*where, ONE, [Line(self.model.resolved(piece.body))])
        return factor, SmoothForm(**fields, atom=piece.atom)

    def _is_curved(self, term: Term) -> bool:
        """Whether the term has a piece or a slack that depends on a variable that is not held."""
        is_plain = term.unknown not in {*self.pieces, *self.model.slacks}
        return not (is_plain or self.model.unknowns((term,)) <= self.held)

    def _is_fitted(self, value: Sum) -> bool:
        """Whether the sum depends on the weights, through a sum over an index or through a
        piece."""
        return any(term.unknown and (term.summed or self.pieces.of(term)) for term in value)


def squared_norm(term: Term, pieces: Pieces) -> Sum | None:
    """Return the square of the term's piece if that is a Euclidean norm or a root, or else None."""
    piece = pieces.of(term)
    if not (piece and term.is_plain and not piece.order and piece.atom in (NORM, ROOT)):
        return None
    if piece.atom is ROOT:
        return piece.body
    square = pieces.new(Piece(SQUARE, piece.arguments, piece.guards + piece.among, piece.span))
    return terms.total(square, piece.over, piece.among)


def _is_pair(lines: list[Line]) -> bool:
    """Whether these are two single lines, as the two sides of an absolute value are."""
    return len(lines) == 2 and not any(line.over or line.guards for line in lines)


def _added(lines: list[Line]) -> Sum:
    return terms.collected(term for line in lines for term in line.body)
