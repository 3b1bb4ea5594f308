"""Reading a primal model's objective and constraints as cost forms, with no data."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from svmdsl.atoms.norm import NORM
from svmdsl.atoms.quadratic import PRODUCT, ROOT, SQUARE
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Piece, Pieces
from svmdsl.normal.problem import Relation, Variable
from svmdsl.normal.slacks import Line
from svmdsl.normal.terms import Entry, Sum, Term, minus, scaled, single, times
from svmdsl.normal.trees import Guards, Ix
from svmdsl.risk.losses import Hinge
from svmdsl.risk.reading.affine import unshifted
from svmdsl.risk.reading.cells import KnownSum, NotRisk
from svmdsl.risk.reading.costs import CostForm, GroupForm, HingeForm, Scores, SmoothForm
from svmdsl.risk.reading.quadratic import QuadraticForm
from svmdsl.risk.reading.slacks import Elimination, lines_of

ONE: Sum = (Term(),)
Form = TypeVar("Form", bound=CostForm)
Function = list[CostForm | QuadraticForm]
"""A `Risk` with no data: its costs, and the squared norms of any kernel's weights."""


class Weight(NamedTuple):
    """The weight of a function at each value of the indices `at` that passes the guards."""

    at: tuple[Ix, ...] = ()
    guards: Guards = ()
    value: Sum = ONE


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

    def function(self, value: Sum) -> Function:
        """Read a convex sum as costs and quadratic forms."""
        found, self._waiting = Function(), {}
        for term in sorted(self.model.resolved(value), key=lambda term: not term.unknown):
            self._waiting[term.unknown] = (*self._waiting.get(term.unknown, ()), term)
        # A square comes last, since a hinge may absorb it as the cost of its slack.
        squares = {name for name, piece in self.pieces.items() if piece.atom is SQUARE}
        for name in sorted(self._waiting, key=lambda name: name in squares):
            if name in self.model.slacks:
                entry = self.model.declared[name].entry
                weight = terms.coefficient(self._waiting.pop(name), entry)
                found += self._largest(Weight(entry.indices, (), weight), entry)
            elif name in self.pieces and name in self._waiting:
                found += self._piece(self.pieces[name], self._waiting.pop(name))
        return [*found, *map(self._linear, sum(self._waiting.values(), ()))]

    def hard(self, value: Sum, where: Weight, equal: bool = False) -> Function:
        """Return the costs for the constraint `value <= 0`, or with `equal` for `value == 0`."""
        lines, hinge = self.model.lines(value), Hinge(-np.inf if equal else 0.0, np.inf)
        if equal and any(map(self.model.choices, value)):
            raise NotRisk("an equation is not affine")
        rows = ((Weight(where.at + e.over, where.guards + e.guards), [Line(e.body)]) for e in lines)
        return [self._cost(HingeForm, *row, rises=not equal, hinge=hinge) for row in rows]

    def bounds(self, variable: Variable) -> Function:
        """Return the hard constraints for a variable's bounds. The lower bound of one that was
        eliminated is accounted for already."""
        is_left = variable.entry.name in self.model.variables
        sides = (side for side in variable.bounds if is_left or side < 0)
        where = Weight(variable.at, variable.guards)
        return [e for side in sides for e in self.hard(scaled(variable.room(side), -1), where)]

    def limit(self, relation: Relation) -> Function:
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
        entry, weight = term.primal, Weight()
        if term.summed and terms.runs_over(entry, term.summed):
            weight, term = Weight(entry.indices, term.guards), Term(term.scale, term.factors)
        return self._cost(CostForm, weight, [Line((term,))])

    def _piece(self, piece: Piece, uses: Sum) -> Function:
        """Return the costs of a piece, where `uses` are the terms that have the piece."""
        if (atom := piece.atom) is PRODUCT:
            return [QuadraticForm.of(term, self.pieces) for term in uses]
        weight = Weight(piece.entry.indices, piece.guards, terms.coefficient(uses, piece.entry))
        if piece.lines:
            return self._largest(weight, piece.entry)
        if piece.over or piece.arguments[1:]:
            return [self._group(piece, weight)]
        if atom is ROOT:
            return [self._root(piece, weight)]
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
        scores = weight, lines, rises, is_floored
        if conjugate and conjugate.softness is not None:
            lower = -np.inf if conjugate.lower is None else conjugate.lower
            upper = np.inf if conjugate.upper is None else conjugate.upper
            hinge = Hinge(0.0 if is_floored else lower, upper, conjugate.softness)
            return [self._cost(HingeForm, *scores, hinge=hinge)]
        if not atom.is_smooth:
            raise NotRisk(f"{atom.written or atom.name} is neither smooth nor a hinge")
        cost = self._cost(SmoothForm, *scores, atom=atom, has_floor=is_floored)
        return [cost if is_floored else self._with_slack(cost)]

    def _root(self, piece: Piece, weight: Weight) -> CostForm:
        """Return the cost of the root of a few squares, such as `sqrt(1 + e^2)`, which is the norm
        of what is squared. With a constant among them, that norm is smooth."""
        lines = []
        for term in piece.body:
            square, factor = self.pieces.of(term), term.multiple
            is_square = not term.unknown or self.pieces.atom_of(term) is SQUARE
            if not (is_square and term.is_plain and self.model.is_positive(factor)):
                raise NotRisk("a root is not that of a few squares")
            root = single(trees.call("sqrt", terms.written((factor,))))
            lines.append(Line(times(root, self.model.resolved(square.body) if square else ONE)))
        is_smooth = not all(term.unknown for term in piece.body)
        return self._cost(GroupForm, weight, lines, atom=NORM, is_smooth=is_smooth)

    def _with_slack(self, cost: SmoothForm | HingeForm) -> CostForm:
        """Return the loss minimised over any slack in its one line.

        In a smooth loss the slack has a linear cost, as in DWD, and the loss goes on along a
        tangent. In a hinge it has a squared cost, which rounds the kink as Huber's function does.
        """
        line, is_smooth = cost.lines[0].line, isinstance(cost, SmoothForm)
        if not cost.at or cost.lines[1:] or cost.inner or cost.guards or line.over or line.guards:
            return cost
        for term in (e for e in line.body if e.is_plain and terms.runs_over(e.primal, cost.at)):
            entry, slack = term.primal, self.model.variables.get(term.unknown)
            priced = entry if is_smooth else self._square_of(entry)
            is_priced = priced and priced.name in self._waiting
            if not (slack and priced and is_priced) or slack.upper is not None or slack.guards:
                continue
            factor = term.multiple
            lessens = factor if is_smooth else scaled((factor,), -1)[0]
            may_be_free = slack.lower is None and not is_smooth
            if may_be_free or (slack.lower == () and self.model.is_positive(lessens)):
                cost.lines[0].line = Line(minus(line.body, (term,)))
                unit = (factor,) if is_smooth else times((factor,), (factor,))
                paid = terms.coefficient(self._waiting.pop(priced.name), priced)
                cost.slack_price = KnownSum(terms.divided(paid, unit))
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

    def _group(self, piece: Piece, weight: Weight, is_smooth: bool = False) -> CostForm:
        """Return the cost of a piece that reduces several scores to one number, as a norm does."""
        if not (piece.atom.is_smooth and piece.atom.reduces) or piece.order:
            raise NotRisk(f"{piece.atom.written or piece.atom.name} is not smooth")
        lines = lines_of(piece, tuple(map(self.model.resolved, piece.arguments)))
        return self._cost(GroupForm, weight, lines, atom=piece.atom, is_smooth=is_smooth)

    def _largest(self, weight: Weight, entry: Entry) -> Function:
        """Return the costs of a slack or a piece that is the largest of some lines. With one line
        as the base, that is `base + max(0, others - base)`.

        If the base is a multiple of the only other line but for a constant, as in `abs` and the
        pinball loss, that multiple becomes the hinge's tilt, and only the constant is left.
        """
        lines = self.model.lines(single(entry))
        if not (bases := [line for line in lines if not (line.over or line.guards)]):
            return [self._cost(HingeForm, weight, lines, hinge=Hinge(1.0, 1.0))]
        lines.remove(chosen := min(reversed(bases), key=lambda e: len(terms.unknowns(e.body))))
        base, has_slope, tilt = chosen.body, self._is_fitted(chosen.body), None
        above = [replace(line, body=minus(line.body, base)) for line in lines]
        is_affine_pair = _is_pair([chosen, *lines]) and not any(map(self.pieces.of, base))
        if (ratio := is_affine_pair and terms.ratio(base, lines[0].body)) and minus(ONE, ratio):
            tilt = KnownSum(slope := terms.divided(ratio, minus(ONE, ratio)))
            base = tuple(e for e in minus(base, times(slope, above[0].body)) if not e.unknown)
        found: Function = [self._cost(CostForm, weight, [Line(base)])] if base else []
        if above:
            fields = {"hinge": Hinge(0.0, 1.0), "tilt": tilt, "has_slope": has_slope}
            cost = self._cost(HingeForm, weight, above, rises=True, is_floored=True, **fields)
            found.append(cost if tilt else self._with_slack(cost))
        return found

    def _cost(
        self,
        kind: type[Form],
        weight: Weight,
        lines: list[Line],
        rises: bool = False,
        is_floored: bool = False,
        **fields: Any,
    ) -> Form:
        """Return a cost of this kind, with these fields of its own, and record its lines.

        If the loss `rises` with its one line, that line may have a smooth convex term. If the loss
        `is_floored`, it is 0 where it has no line, so the guards that all its lines share become
        its own.
        """
        at, guards, value = weight
        if is_floored:
            shared = [test for test in lines[0].guards if all(test in e.guards for e in lines)]
            guards += tuple(test for test in shared if {*trees.indices_in(test)} <= {*at})
            lines = [Line(e.body, e.over, terms.others(e.guards, guards)) for e in lines]
        is_fitted, inner = [self._is_fitted(line.body) for line in lines], None
        if curved := [term for line in lines for term in line.body if self._is_curved(term)]:
            if curved[1:] or lines[1:] or lines[0].over or lines[0].guards or not rises:
                raise NotRisk("a score is not affine")
            inner = self._inner(curved[0], Weight(at, guards))
            lines = [Line(minus(lines[0].body, (curved[0],)))]
        scores = list(map(Scores, lines, is_fitted))
        self.scores += scores
        is_opposed = _is_pair(lines) and not terms.unknowns(_added(lines))
        return kind(at, guards, KnownSum(value), scores, is_opposed, inner, **fields)

    def _inner(self, term: Term, where: Weight) -> tuple[KnownSum, CostForm]:
        """Return the factor and the smooth function of a term that is not affine, inside a loss."""
        piece = self.pieces.of(term)
        if not (piece and term.is_plain and term.scale > 0 and piece.atom.is_smooth):
            raise NotRisk("a score is not affine")
        where, factor = where if piece.entry.at else Weight(), KnownSum((term.multiple,))
        if piece.over or piece.arguments[1:]:
            return factor, self._group(piece, where, is_smooth=True)
        line = Line(self.model.resolved(piece.body))
        return factor, self._cost(SmoothForm, where, [line], atom=piece.atom)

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
