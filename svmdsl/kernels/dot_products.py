"""A linear model's sums over the features, restated as dot products from their normal form.

A sum is expanded as if the arrays over the features were the unknowns, and all else were known.
Each product of two vectors is then one piece, however the model spells it, and the sum of that
piece over the features is their dot product. What has no such form is left as it is written.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from svmdsl.atoms.norm import NORM
from svmdsl.atoms.quadratic import PRODUCT, SQUARE
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of
from svmdsl.language.checking.checker import check
from svmdsl.language.entries import sliced
from svmdsl.language.uses import free_locals, substituted
from svmdsl.language.walk import mapped, walk
from svmdsl.normal import terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.names import Names
from svmdsl.normal.pieces import Pieces, Unreadable
from svmdsl.normal.signs import Signs
from svmdsl.normal.terms import Entry, Sum, Term
from svmdsl.normal.trees import Ix


def in_dot_products(program: t.Program, axis: t.Axis) -> t.Program:
    """Restate the model's sums and loops over this axis. Each statement keeps its span, and a let
    or a function is left out if it has been written out wherever it was used."""
    writer, kept = _Writer(program, axis), list[t.Statement]()
    for each in reversed([*map(writer.statement, program.statements)]):
        used = {node.symbol.name for node in walk(*kept) if isinstance(node, t.Named)}
        if not isinstance(each, t.Let | t.Function) or each.name not in writer.written_out - used:
            kept.insert(0, each)
    return check(program.source, "", kept)


class _Writer:
    """One pass over a model's statements, in their order."""

    def __init__(self, program: t.Program, axis: t.Axis) -> None:
        self.axis, self.names, self.pieces = axis, Names(program), Pieces(Signs(program))
        self.expander = Expander(program, self.pieces)
        self.entrywise: set[str] = set()
        """The lets over the features that are not linear in the vectors, such as `w^2`."""
        self.written_out: set[str] = set()

    def statement(self, node: t.Statement) -> t.Statement:
        """Restate one statement. A constraint on each feature becomes one on whole vectors."""
        match node:
            case t.Score():
                return node
            case t.Let(name, value) if self.axis in value.axes and not self._restated(value):
                self.entrywise.add(name)
            case t.Constraint(_, sides, _, (*outer, last), None) if axis_of(last) == self.axis:
                whole = (t.Comprehension(e, (last,), axes=(self.axis, *e.axes)) for e in sides)
                if all(last.symbol in free_locals(each) for each in sides):
                    node = replace(node, sides=tuple(whole), loops=tuple(outer))
        local = (each.name for each in walk(node) if isinstance(each, t.Loop | t.Parameter))
        return self._changed(node, {name: name for name in local})

    def _changed(self, node: Any, taken: dict[str, str]) -> Any:
        """Restate the sums and arrays in a node. `taken` has the statement's own indices and
        parameters. No new index gets their names, and no name that they hide is brought in."""
        over = [*map(axis_of, getattr(node, "loops", ()))] if isinstance(node, t.Expr) else []
        if isinstance(node, t.Call) and node.function in ("sum", "mean"):
            over = list(node.arguments[0].axes)
        if self.axis in over and (new := self._restated(node)):
            names = (each for each in walk(new) if isinstance(each, t.Name))
            if all(each.symbol.is_local or each.name not in taken for each in names):
                return self.names.spelled(new, taken)
        return mapped(node, lambda child: self._changed(child, taken))

    def _restated(self, node: t.Expr) -> t.Expr | None:
        """Write an expression with no index over the features, or return None if it needs one."""
        with suppress(SvmError):
            at = self.expander.across(node.axes, node.span)
            value = self.expander.whole(self._marked(node), at)
            feature, others = self._split(at)
            new = terms.looped(self._written(value, feature), others)
            if feature and feature != at[-1]:
                new = t.Transpose(new)  # The checker refuses this unless it is a matrix.
            if not trees.indices_in(new) and feature in (None, *terms.free_indices(value)):
                return replace(new, span=node.span)
        return None

    def _marked(self, node: Any) -> Any:
        """Make the vectors in a node its only unknowns, with calls and entrywise lets written
        out."""
        if isinstance(node, t.Apply) or (isinstance(node, t.Name) and node.name in self.entrywise):
            self.written_out.add(node.symbol.name)
            given = node.symbol.bound(getattr(node, "arguments", ()))
            return self._marked(substituted(node.symbol.body, given))
        if isinstance(node, t.Name) and node.symbol.kind != "index":
            is_known = self.axis not in node.axes
            return replace(node, symbol=replace(node.symbol, is_known=is_known, body=None))
        return mapped(node, self._marked)

    def _written(self, value: Sum, feature: Ix | None) -> t.Expr:
        """Write a sum as a vector over the index `feature`, or as a number if there is none."""

        def write(entry: Entry) -> t.Expr:
            if entry.name not in self.pieces:
                pairs = zip(entry.at, entry.shape, strict=True)
                at = tuple(None if e == feature and axis == self.axis else e for e, axis in pairs)
                return sliced(terms.named(replace(entry, at=())), at)
            piece = self.pieces[entry.name].at(entry)
            index, others = self._split(piece.over)
            if piece.atom is not NORM or piece.order or not index:
                raise Unreadable("this is not a function of dot products", piece.span)
            norm = trees.call("norm", self._written(piece.body, index))
            test = trees.all_of(piece.among)
            return t.Reduce("norm", norm, trees.loops(others), test) if others or test else norm

        return terms.written(tuple(map(self._dotted, value)), write)

    def _dotted(self, term: Term) -> Term:
        """Return the term with a dot product for a product that it sums over the features."""
        piece, (index, others) = self.pieces.of(term), self._split(term.summed)
        if not (piece and index and piece.atom in (SQUARE, PRODUCT)):
            return term
        vectors = (self._written(each, index) for each in (piece.body, piece.arguments[-1]))
        factors = (*term.multiple.factors, (trees.join("@", *vectors), 1))
        return replace(term, factors=factors, summed=others)

    def _split(self, indices: tuple[Ix, ...]) -> tuple[Ix | None, tuple[Ix, ...]]:
        """Return the first of the indices that runs over the features, and all the others."""
        found = next((each for each in indices if each.axis == self.axis), None)
        return found, tuple(each for each in indices if each != found)
