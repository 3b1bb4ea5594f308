"""Reading a model's objective and constraints as charges, with no data."""

from __future__ import annotations

from collections.abc import Iterator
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
from svmdsl.risk.reading.affine import SHIFT
from svmdsl.risk.reading.cells import Guards, Known, NotRisk
from svmdsl.risk.reading.charges import Charge, GroupCharge, HingeCharge, Scores, SmoothCharge
from svmdsl.risk.reading.quadratic import Form
from svmdsl.risk.reading.slacks import Elimination, Line, lines_of

ONE: Sum = (Term(),)


@dataclass
class Function:
    """A convex function of the variables that are left: the objective, or a limit."""

    charges: list[Charge] = field(default_factory=list)
    absorbed: list[Charge] = field(default_factory=list)
    """Linear terms whose slopes a hinge has taken in. Only their constants and shifts are left."""
    forms: list[Form] = field(default_factory=list)


class Reader:
    """Reads a problem's statements one at a time. With `held`, a score may have any function of
    those variables, which will be known when it is evaluated."""

    def __init__(self, model: Elimination, held: frozenset[str] = frozenset()) -> None:
        self.model, self.pieces, self.held = model, model.pieces, held
        self.scores: list[Scores] = []
        self._waiting: dict[str, Sum] = {}
        """The terms of the function being read that no charge has taken yet, by their unknown."""
        self.inside: dict[str, tuple[Entry, Charge, Term]] = {}
        """Each slack that a loss has taken in, with that loss and its factor there."""

    def function(self, value: Sum) -> Function:
        found, value = Function(), self.model.resolved(value)
        names = dict.fromkeys(name for term in value for name in terms.unknowns((term,)))
        self._waiting = {
            name: tuple(e for e in value if terms.unknowns((e,)) == {name}) for name in names
        }
        self._waiting[""] = tuple(term for term in value if not term.entry("primal"))
        for name in sorted(
            names, key=lambda name: name in self.pieces and self.pieces[name].atom is SQUARE
        ):
            if name in self.model.slacks:
                entry, own = self.model.declared[name].entry, self._waiting.pop(name)
                self._largest(
                    found, entry.indices, (), terms.coefficient(own, entry), single(entry)
                )
            elif name in self.pieces and name in self._waiting:
                self._piece(found, self.pieces[name], self._waiting.pop(name))
        found.charges += map(self._linear, sum(self._waiting.values(), ()))
        return found

    def hard(
        self, value: Sum, at: tuple[Ix, ...], guards: Guards, equal: bool = False
    ) -> list[Charge]:
        """The constraint that the value is at most 0, or is 0."""
        lines, hinge = self.model.lines(value), Hinge(-np.inf if equal else 0.0, np.inf)
        if equal and lines[1:]:
            raise NotRisk("an equation is not affine")
        return [
            HingeCharge(
                **self._fields(at + e.over, guards + e.guards, ONE, [Line(e.body)], not equal),
                hinge=hinge,
            )
            for e in lines
        ]

    def bounds(self, variable: Variable) -> list[Charge]:
        own, charges = single(variable.entry), []
        if variable.lower is not None and variable.entry.name in self.model.variables:
            charges += self.hard(minus(variable.lower, own), variable.at, ())
        if variable.upper is not None:
            charges += self.hard(minus(own, variable.upper), variable.at, variable.guards)
        return charges

    def limit(self, relation: Relation) -> Function:
        """A single constraint as a function that must not be above 0. A bound on a norm becomes one
        on its square. An equation for a norm is relaxed, so its answer must be checked."""
        value = self.model.resolved(scaled(relation.body, -1))
        curved = [term for term in value if term.entry("primal")]
        if relation.operator == "==" and curved[0].scale < 0:
            value, curved = scaled(value, -1), list(scaled(tuple(curved), -1))
        if not curved[1:] and (square := squared_norm(curved[0], self.pieces)):
            factor = curved[0].without(curved[0].entry("primal"))  # type: ignore[arg-type]
            rest = times(minus(value, (curved[0],)), (factor.inverse(),))
            shifts = tuple(term for term in rest if term.entry(SHIFT))
            radius = (terms.bracketed(minus(shifts, rest)),)
            if not (
                minus(shifts, rest)
                and self.model.is_positive(factor)
                and self.model.is_positive(radius[0])
            ):
                raise NotRisk("a norm is held below a radius that is not positive")
            value = minus(square, times(radius, radius)) + scaled(times(radius, shifts), 2)
        return self.function(value)

    def _linear(self, term: Term) -> Charge:
        """A term that runs over all its variable's entries has a score for each."""
        entry = term.entry("primal")
        if entry and term.summed and terms.runs_over(entry, term.summed):
            return Charge(
                **self._fields(
                    entry.indices, term.guards, ONE, [Line((replace(term, summed=(), guards=()),))]
                )
            )
        return Charge(**self._fields((), (), ONE, [Line((term,))]))

    def _piece(self, found: Function, piece: Piece, uses: Sum) -> None:
        """Add the loss of a piece, which these terms hold."""
        if piece.atom is PRODUCT:
            found.forms += [Form.of(term, self.pieces) for term in uses]
            return
        atom, at, weight = piece.atom, piece.entry.indices, terms.coefficient(uses, piece.entry)
        if piece.lines:
            self._largest(found, at, piece.guards, weight, single(piece.entry))
            return
        if piece.over or piece.arguments[1:]:
            found.charges.append(self._group(piece, at, piece.guards, weight))
            return
        lines, conjugate = self.model.lines(piece.body), atom.conjugate
        is_floored = len(lines) > 1 or bool(lines[0].over)
        if (
            not is_floored
            and atom.way(0) != "increasing"
            and any(map(self.model.choices, self.model.resolved(piece.body)))
        ):
            raise NotRisk("a function that does not rise is applied to a slack")
        if is_floored:
            is_size = (
                len(lines) == 2
                and not _without_shifts(terms.collected(lines[0].body + lines[1].body))
                and not any(e.over or e.guards for e in lines)
            )
            above = [line for line in lines if _without_shifts(line.body) or line.guards]
            if atom.way(0) != "with size" or (len(above) == len(lines) and not is_size):
                raise NotRisk("a function of a largest value has a kink")
            lines = above
        rises = is_floored or atom.way(0) == "increasing"
        fields = self._fields(at, piece.guards, weight, lines, rises, is_floored)
        if conjugate and conjugate.softness is not None:
            lower = 0.0 if is_floored else -np.inf if conjugate.lower is None else conjugate.lower
            upper = np.inf if conjugate.upper is None else conjugate.upper
            found.charges.append(
                HingeCharge(**fields, hinge=Hinge(lower, upper, conjugate.softness))
            )
        elif not atom.is_smooth:
            raise NotRisk(f"{atom.written or atom.name} is neither smooth nor a hinge")
        else:
            charge = SmoothCharge(**fields, atom=atom, has_floor=is_floored)
            found.charges.append(charge if is_floored else self._with_slack(charge))

    def _with_slack(self, charge: SmoothCharge | HingeCharge) -> Charge:
        """The loss with any slack in its one line taken in. In a smooth loss it has a linear cost,
        as in DWD, and in a hinge a squared one, which rounds the kink as Huber's function does."""
        line, is_smooth = charge.lines[0].line, isinstance(charge, SmoothCharge)
        is_plain = charge.at and not (
            charge.lines[1:] or charge.inner or charge.guards or line.over or line.guards
        )
        for term in line.body if is_plain else ():
            entry = term.entry("primal")
            slack = self.model.variables.get(entry.name) if entry else None
            if (
                not (entry and slack and term.is_plain and terms.runs_over(entry, charge.at))
                or slack.guards
                or slack.upper is not None
            ):
                continue
            factor, name, cost = term.without(entry), entry.name, entry
            if not is_smooth:
                squares = (
                    p
                    for n in self._waiting
                    if (p := self.pieces.get(n)) and p.atom is SQUARE and not p.guards
                )
                square = next(
                    (p for p in squares if p.body == single(replace(entry, at=p.entry.at))), None
                )
                name, cost = (
                    (square.entry.name, replace(square.entry, at=entry.at))
                    if square
                    else ("", entry)
                )
            may_be_free = slack.lower is None and not is_smooth
            helps = may_be_free or (
                slack.lower == ()
                and self.model.is_positive(factor if is_smooth else scaled((factor,), -1)[0])
            )
            if name in self._waiting and helps:
                charge.lines[0].line = Line(minus(line.body, (term,)))
                price = times(terms.coefficient(self._waiting.pop(name), cost), (factor.inverse(),))
                charge = replace(
                    charge,
                    slack_price=Known(price if is_smooth else times(price, (factor.inverse(),))),
                )
                self.inside[entry.name] = entry, charge, factor
                break
        return charge

    def _group(
        self, piece: Piece, at: tuple[Ix, ...], guards: Guards, weight: Sum, is_inner: bool = False
    ) -> Charge:
        if not (piece.atom.is_smooth and piece.atom.reduces) or piece.order:
            raise NotRisk(f"{piece.atom.written or piece.atom.name} is not smooth")
        lines = lines_of(piece, tuple(map(self.model.resolved, piece.arguments)))
        return GroupCharge(
            **self._fields(at, guards, weight, lines), atom=piece.atom, is_inner=is_inner
        )

    def _largest(
        self, found: Function, at: tuple[Ix, ...], guards: Guards, weight: Sum, value: Sum
    ) -> None:
        """Add `max(lines)`, as one of them plus the largest of 0 and the others less that one."""
        lines = self.model.lines(value)
        bases = [line for line in lines if not (line.over or line.guards)]
        if not bases:
            found.charges.append(
                HingeCharge(**self._fields(at, guards, weight, lines), hinge=Hinge(1.0, 1.0))
            )
            return
        base = min(reversed(bases), key=lambda line: len(terms.unknowns(line.body)))
        others = [line for line in lines if line is not base]
        linear = (
            Charge(**self._fields(at, guards, weight, [base]), is_loss=True) if base.body else None
        )
        tilt = None
        if terms.unknowns(base.body) and len(bases) == len(lines) == 2:
            ratio = terms.ratio(base.body, others[0].body)
            if (
                ratio
                and (rest := minus(ONE, ratio))
                and self.pieces.left_out(base.body) == base.body
            ):
                tilt = Known(times(ratio, (terms.bracketed(rest).inverse(),)))
        if linear:
            (found.absorbed if tilt else found.charges).append(linear)
        if others:
            above = [replace(line, body=minus(line.body, base.body)) for line in others]
            fields = self._fields(at, guards, weight, above, rises=True, is_floored=True)
            has_slope = bool(linear and linear.lines[0].is_fitted)
            charge = HingeCharge(**fields, hinge=Hinge(0.0, 1.0), tilt=tilt, has_slope=has_slope)
            found.charges.append(charge if tilt else self._with_slack(charge))

    def _fields(
        self,
        at: tuple[Ix, ...],
        guards: Guards,
        weight: Sum,
        lines: list[Line],
        rises: bool = False,
        is_floored: bool = False,
    ) -> dict[str, Any]:
        """What every charge has. If the loss `rises` with its one line, that may hold a smooth
        function. If it `is_floored`, it is 0 where it has no line, so their shared guards become
        its own."""
        shared = tuple(
            test
            for test in (lines[0].guards if is_floored else ())
            if all(test in line.guards for line in lines) and {*trees.indices_in(test)} <= {*at}
        )
        lines = [replace(e, guards=tuple(g for g in e.guards if g not in shared)) for e in lines]
        guards, inner, is_fitted = (
            guards + shared,
            None,
            [self._is_fitted(line.body) for line in lines],
        )
        for term in (term for line in lines for term in self._curved(line.body)):
            piece, (line, *others) = self.pieces.of(term), lines
            if (
                inner
                or others
                or line.over
                or line.guards
                or not (rises and piece and term.is_plain and term.scale > 0)
            ):
                raise NotRisk("a score is not affine")
            where = (at, guards) if piece.entry.at else ((), ())
            if piece.over or piece.arguments[1:]:
                charge = self._group(piece, *where, ONE, is_inner=True)
            elif piece.atom.is_smooth:
                charge = SmoothCharge(
                    **self._fields(*where, ONE, [Line(self.model.resolved(piece.body))]),
                    atom=piece.atom,
                )
            else:
                raise NotRisk("a score is not affine")
            inner, lines = (
                (Known((term.without(piece.entry),)), charge),
                [Line(minus(line.body, (term,)))],
            )
        is_opposed = len(lines) == 2 and not any(line.over or line.guards for line in lines)
        is_opposed = is_opposed and not terms.unknowns(
            terms.collected(lines[0].body + lines[1].body)
        )
        self.scores += (scores := list(map(Scores, lines, is_fitted)))
        return {
            "at": at,
            "guards": guards,
            "weight": Known(weight),
            "lines": scores,
            "is_opposed": is_opposed,
            "inner": inner,
        }

    def _curved(self, value: Sum) -> Iterator[Term]:
        """The terms that hold a piece or a slack, and will not be known."""
        for term in value:
            names = terms.unknowns((term,))
            is_plain = not names & {*self.pieces, *self.model.slacks}
            if not (is_plain or self.model.unknowns((term,)) <= self.held):
                yield term

    def _is_fitted(self, value: Sum) -> bool:
        return any(term.entry("primal") and (term.summed or self.pieces.of(term)) for term in value)


def squared_norm(term: Term, pieces: Pieces) -> Sum | None:
    """The square of the term's piece, if that is one norm."""
    piece = pieces.of(term)
    if not (piece and term.is_plain and not piece.order and piece.atom in (NORM, ROOT)):
        return None
    if piece.atom is ROOT:
        return piece.body
    square = pieces.new(Piece(SQUARE, piece.arguments, piece.guards + piece.among, piece.span))
    return terms.total(square, piece.over, piece.among)


def _without_shifts(value: Sum) -> Sum:
    return tuple(term for term in value if not term.entry(SHIFT))
