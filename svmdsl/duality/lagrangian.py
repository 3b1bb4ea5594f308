"""The Lagrangian of a model, as a value. `pricing` builds it, and the other passes read it.

For a model that minimises f, it is f - Σ u·g over the rows g >= 0 and g == 0, with each piece
that is not affine replaced by its conjugate. What is left is affine in the model's variables, but
for the square of a whole variable, which is kept since that variable can then be solved for.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from svmdsl.atoms.signs import ANY, NOT_NEGATIVE
from svmdsl.duality import notation
from svmdsl.duality.domains import Domains
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.names import Names
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.terms import Entry, Sum, scaled, single, times, total
from svmdsl.normal.trees import Guards, Ix

_FORMS = "a dual is derived for a convex model, built from functions whose conjugates are known"
ENDS = {1: "lower", -1: "upper"}
"""The name of each side on which a bound may lie."""


def refusal(what: str, span: Span, fix: str | None = None) -> SvmError:
    """Return the error that says why a model has no dual, and what to do about it."""
    return SvmError(f"cannot derive the dual: {what}", span, help=fix or _FORMS)


class Relation(NamedTuple):
    """A relation that holds for each value of `at` that passes the guards."""

    left: Sum
    operator: str
    right: Sum
    at: tuple[Ix, ...]
    guards: Guards = ()

    def written(self, as_arrays: bool = True) -> t.Constraint:
        """Return the relation as a constraint with no name."""
        sides = [self.left, self.right]
        return notation.constraint(sides, [self.operator], self.at, self.guards, as_arrays)


@dataclass
class Unknown:
    """A variable of the model or of its dual. It is 0 wherever one of its guards fails."""

    entry: Entry
    bounds: dict[int, Sum]
    """The bounds that have no multiplier: the lower under 1, and the upper under -1."""
    guards: Guards = ()
    psd: bool = False

    @property
    def at(self) -> tuple[Ix, ...]:
        return self.entry.indices


@dataclass
class Multiplier(Unknown):
    """A variable of the dual."""

    purpose: str = ""
    """The constraint, bound or term that this is the multiplier of, in a sentence's words."""
    row: Sum | None = None
    """The body of the multiplier's row."""
    tight: Sum = ()
    """What is 0 wherever the multiplier lies strictly between its bounds."""
    copies: str = ""
    """The variable whose value the multiplier may take at an optimum, if there is one."""


@dataclass
class Variable(Unknown):
    """A variable of the model."""

    symmetric: bool = False
    square: Sum = ()
    """The weight of the variable's square."""
    origin: Sum = ()
    """The point from which the Lagrangian's terms measure the variable."""
    offset: Sum = ()
    """What must be added to the dual of the variable's equation to give the variable back."""
    limits: dict[int, Sum] = field(default_factory=dict)
    """The bounds as they were declared."""
    prices: list[str] = field(default_factory=list)
    """The multipliers of those that have left `bounds`."""

    def distance(self, role: str) -> Sum:
        """Return the variable less its origin. `role` says whether the model or the dual solves for
        it."""
        own = single(replace(self.entry, role=role))
        return notation.bracketed(own + scaled(self.origin, -1), self.at)


@dataclass
class Lagrangian:
    """A model's Lagrangian, with all that its dual and its derivation are written from."""

    program: t.Program
    names: Names
    signs: Domains
    pieces: Pieces
    sense: int
    """1 if the model minimises. If it maximises, -1, and this is the Lagrangian of its negative."""
    norm: t.Expr | None = None
    """The objective as written, if half its square took its place."""
    premises: list[str] = field(default_factory=list)
    """How the model was changed first, and what the dual rests on, as `prose`."""
    parts: dict[str, list[terms.Term]] = field(default_factory=lambda: defaultdict(list))
    """The terms that hold each unknown, and under "" those that hold none."""
    written: list[terms.Term] = field(default_factory=list)
    """The whole Lagrangian as a lecture writes it, with a bracket beside each multiplier."""
    variables: dict[str, Variable] = field(default_factory=dict)
    multipliers: dict[str, Multiplier] = field(default_factory=dict)
    relations: dict[str, Relation] = field(default_factory=dict)
    """The constraints on the multipliers, by name."""
    slackness: list[Relation] = field(default_factory=list)
    """The products that are 0 at an optimum."""
    lets: list[t.Statement] = field(default_factory=list)
    """The known values that the dual adds to the model's."""
    duals: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each named constraint, the sign and the multiplier that make its `dual`."""
    notes: list[str] = field(default_factory=list)
    assumed: Sum = ()
    """The known terms that the model needs to have a value, and that the dual would not show."""

    def non_convex(self, span: Span, fix: str) -> SvmError:
        """Return the refusal of a term that curves the wrong way. If there are other pieces, they
        may make up for it, so the message is less sure."""
        is_alone = len(self.pieces) == 1
        what = "makes the model non-convex" if is_alone else "cannot be shown to be convex"
        return refusal(f"this term {what}", span, fix)

    def has_piece(self, value: Sum) -> bool:
        return self.pieces.left_out(value) != value

    def add(self, more: Sum, written: Sum | None = None) -> None:
        """Add terms to the Lagrangian. `written` is how a derivation shows them, if that
        differs."""
        for term in more:
            self.parts[term.unknown].append(term)
        self.written += self.pieces.left_out(more) if written is None else written

    def slope(self, variable: Variable) -> Sum:
        """Return the coefficient of each entry of the variable that passes its filter."""
        found = terms.coefficient(self.parts[variable.entry.name], variable.entry)
        return terms.given(found, variable.guards)

    def require(self, name: str, relation: Relation) -> None:
        """Add a constraint on the multipliers, under the first free name that is like this one."""
        self.relations[self.names.new(name)] = relation

    def multiplier(
        self, name: str, purpose: str, at: tuple[Ix, ...], signed: bool, guards: Guards = ()
    ) -> Multiplier:
        """Declare a new multiplier, which is held at 0 or more if it is `signed`."""
        new = Multiplier(Entry(name, at, terms.shape_of(at), "dual"), {1: ()} if signed else {})
        new.guards = guards if at and not any(map(trees.is_feature, at)) else ()
        new.purpose, self.multipliers[name] = purpose, new
        self.signs.declare(name, NOT_NEGATIVE if signed else ANY)
        return new

    def add_product(self, factor: Sum, body: Sum, at: tuple[Ix, ...], guards: Guards = ()) -> None:
        """Add the sum of `factor * body` over `at`. A derivation shows the body in brackets."""
        as_vector = at and (at[-1].whole or trees.is_feature(at[-1]))
        affine = notation.bracketed(self.pieces.left_out(body), at if as_vector else ())
        self.add(total(times(factor, body), at, guards), total(times(factor, affine), at, guards))

    def add_row(self, new: Multiplier, body: Sum, guards: Guards, shown: Sum | None = None) -> None:
        """Subtract a constraint's body times its multiplier. `shown` is the body in the model's own
        words.

        A filtered multiplier is 0 where its filter fails, so the sum drops the filter if the body
        has a value there.
        """
        own, at, kept = single(new.entry), new.at, guards
        new.row = body if guards == new.guards else None
        new.tight = new.row or ()
        if guards != new.guards:
            left_out = (trees.opposite(trees.all_of(guards) or guards[0]),)
            self.require(f"{new.entry.name}_unused", Relation(own, "==", (), at, left_out))
        elif all(map(_picks, guards)) and all(map(_is_safe_anywhere, body)):
            kept = ()
        self.add_product(scaled(own, -1), body, at, kept)
        if 1 in new.bounds:
            product = times(own, shown or notation.bracketed(body, ()))
            self.slackness.append(Relation(product, "==", (), at, guards))


def _picks(test: t.Expr) -> bool:
    """Whether a filter chooses by position, and so is not there to keep out an infinite value."""
    return isinstance(test, t.Compare) and any(isinstance(e, Ix) for e in (test.left, test.right))


def _is_safe_anywhere(term: terms.Term) -> bool:
    """Whether the term has a value even in the rows that a filter leaves out, as a product of
    entries of named arrays has, at indices such as `j` and `y[i]`."""
    entries = [e for e, power in term.factors if isinstance(e, Entry) and power > 0 and not e.array]
    indices = (i for e in entries for index in e.at for i in getattr(index, "indices", [index]))
    is_plain = len(entries) == len(term.factors) and not (term.guards or term.unknown[:1] == "#")
    return is_plain and all(isinstance(each, Ix) for each in indices)
