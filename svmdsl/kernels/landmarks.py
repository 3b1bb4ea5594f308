"""A model with kernels as a linear one, by keeping its unknown vectors in the span of landmarks.

The *landmarks* Z are a few of the points that the model maps, and a vector w holds a weight for
each. Their matrix of dot products K is nearly singular, so the problem is solved for the *whitened*
vector v, where `w = T @ v` and `T' @ K @ T` is the identity:

    w @ φ(X[i])  is  v @ F[i],  where F = k(X, Z) @ T          norm(w)^2  is  v @ v

That is Nyström's method. The decision is written in w as `representer` writes it, so a fit is saved
and exported as any other with a kernel. The dot product of two mapped points stays exact.
"""

from dataclasses import replace
from typing import Any

from svmdsl.errors import Span, SvmError
from svmdsl.kernels.indices import array, indexed, loops_over, place_among
from svmdsl.kernels.representer import Writer, dotted
from svmdsl.language import tree as t
from svmdsl.language.checking.feature_space import space_of
from svmdsl.language.uses import substituted
from svmdsl.language.walk import walk


def landmark_form(program: t.Program) -> t.Program:
    """Write a model in whitened vectors. Its data `points of φ` must be given the landmarks."""
    writer, unknown = _Restricting(program), set(map(space_of, program.all(t.Var)))
    if writer.grams:
        fix = "give the model its features and a kernel's formula"
        raise SvmError("--landmarks is not for a precomputed kernel", help=fix)
    if not (spaces := {each.name for each in program.all(t.Kernel)}) or spaces - unknown:
        why = "--landmarks restricts a variable in a kernel's feature space, and the model has none"
        fix = "give a primal model a kernel, as in soft_margin --kernel rbf; a dual cannot have any"
        raise SvmError(why, help=fix)
    return writer.program()


class _Restricting(Writer):
    """The representer pass, with the problem written in whitened vectors."""

    joins_sums = False

    def __init__(self, written: t.Program) -> None:
        super().__init__(written)
        self.whitened: dict[t.Symbol, t.Name] = {}
        """For each name that holds weights, the name of its whitened vectors."""

    def _statement(self, node: t.Statement) -> list[t.Statement]:
        """Give a variable or a let over a kernel's axis a whitened twin."""
        found = super()._statement(node)
        if isinstance(node, t.Var | t.Let) and f"whitened {node.name}" in self.symbols:
            own, twin = self.symbols[node.name], self.symbols[f"whitened {node.name}"]
            lets = [t.Let(e.name, e.body, span=node.span) for e in (twin, own) if e.body]
            return [*(replace(e, name=twin.name) for e in found if isinstance(e, t.Var)), *lets]
        return found

    def _declare(self, symbol: t.Symbol) -> None:
        """Declare the twin too. A variable's weights become a let, worked out from the twin."""
        name, body = f"whitened {symbol.name}", symbol.body and self._whiten(symbol.body)
        self.symbols[name], axis = replace(symbol, name=name, body=body), symbol.axes[-1]
        if body is None:
            T = self._data("whitening", axis, axis)
            weights = dotted(self._name(name), t.Transpose(T, axes=T.axes), symbol.span)
            symbol = replace(symbol, kind="let", body=weights)
        self.symbols[symbol.name], self.whitened[symbol] = symbol, self._name(name)

    def _whiten(self, weights: t.Expr) -> t.Expr:
        """Write the whitened vector that has these weights."""
        for each in (node for node in walk(weights) if isinstance(node, t.Dual)):
            raise _outside_span(each.span)
        return substituted(weights, self.whitened)

    def _quadratic(self, left: t.Expr, right: t.Expr, axis: str, span: Span) -> t.Expr:
        self._matrix(axis)  # A saved fit names some lets by how many were added before them.
        first = self._whiten(left)
        return dotted(first, first if left is right else self._whiten(right), span)

    def _with_point(self, weights: t.Expr, point: t.Mapped, span: Span) -> t.Expr:
        axis = point.function
        place = place_among(self.blocks[axis], self.plain(point.argument))
        features = self._data("features", axis, f"rows of {axis}")
        return dotted(self._whiten(weights), indexed(features, (place,)), span)

    def _place(self, point: t.Mapped) -> t.Expr:
        raise _outside_span(point.span)

    def _data(self, what: str, axis: t.Axis, down: t.Axis, *across: t.Axis) -> t.Name:
        """Name a matrix of the space. Its columns are the landmarks, unless `across` is given."""
        name, span = f"{what} of {axis}", self.written.symbols[str(axis)].span
        axes = str(down), *(across or [str(axis)])
        self.symbols.setdefault(name, t.Symbol(name, "data", span, axes))
        return self._name(name)

    def _points(self, axis: str) -> list[t.Statement]:
        """Write the statements of the landmarks, the mapped rows, and the matrices T and F."""
        Z, T, rows = self._rows(axis), self._data("whitening", axis, axis), f"rows of {axis}"
        found = [
            _declaration(t.Data, Z),
            _declaration(t.Whitening, T, self._with_landmarks(Z, axis)),
        ]
        if blocks := tuple(self.blocks[axis]):
            self.symbols[rows] = t.Symbol(rows, "axis", Z.span)
            X = self._data("mapped rows", axis, rows, *Z.axes[1:])
            F, kernel = self._data("features", axis, rows), self._with_landmarks(X, axis)
            found += [
                _declaration(t.Points, X, blocks),
                _declaration(t.Whitened, F, kernel, T.name),
            ]
        return found

    def _with_landmarks(self, rows: t.Expr, axis: str) -> t.Expr:
        """Write the kernel between each of these rows and each landmark."""
        loops, (i, j) = loops_over([rows.axes[0], axis])
        p, q = indexed(rows, (i,)), indexed(self._rows(axis), (j,))
        return array(self._kernel(axis, p, q, rows.span), loops)


def _declaration(kind: type[t.Data], name: t.Name, *parts: Any) -> t.Statement:
    """Write the statement that declares a matrix, with the parts that its kind adds."""
    return kind(name.name, name.axes, None, None, *parts, span=name.span)


def _outside_span(span: Span) -> SvmError:
    message = "--landmarks keeps each unknown vector in the landmarks' span, and this is not in it"
    return SvmError(message, span, help="use it only in dot products and squared norms")
