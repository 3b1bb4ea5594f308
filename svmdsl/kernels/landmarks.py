"""A model with kernels as a linear one, by keeping its unknown vectors in the span of landmarks.

The *landmarks* Z are a few of the points that the model maps, and a vector w holds a weight for
each. Their matrix of dot products K is nearly singular, so the problem is solved for the *whitened*
vector v, where `w = T @ v` and `T' @ K @ T` is the identity:

    w @ φ(X[i])  is  v @ F[i],  where F = k(X, Z) @ T          norm(w)^2  is  v @ v

That is Nyström's method. The decision is written in w as `representer` writes it, so a fit is saved
and exported as any other with a kernel. The dot product of two mapped points stays exact.
"""

from dataclasses import replace

from svmdsl.errors import Span, SvmError
from svmdsl.kernels.indices import array, indexed, loops_over, place_among
from svmdsl.kernels.representer import Writer, dotted
from svmdsl.language import tree as t
from svmdsl.language.checking.feature_space import space_of
from svmdsl.language.uses import substituted
from svmdsl.language.walk import walk

_LEAVE_OUT = "leave out --landmarks"


def landmark_form(program: t.Program) -> t.Program:
    """Write a model in whitened vectors. Its data `points of φ` must be given the landmarks."""
    writer, unknown = _Restricting(program), set(map(space_of, program.all(t.Var)))
    if writer.grams:
        fix = f"give the model its features and a kernel's formula, or {_LEAVE_OUT}"
        raise SvmError("--landmarks is not for a precomputed kernel", help=fix)
    if not (spaces := {each.name for each in program.all(t.Kernel)}) or spaces - unknown:
        raise SvmError(
            "--landmarks restricts a variable in a kernel's feature space, and this model has none",
            help="give a primal model a kernel, as in soft_margin --kernel rbf; a dual cannot "
            "have landmarks",
        )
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
        if not (
            found and isinstance(node, t.Var | t.Let) and space_of(self.written.symbols[node.name])
        ):
            return found
        twin = self.whitened[symbol := self.symbols[node.name]].symbol
        assert symbol.body is not None
        if isinstance(node, t.Let):
            assert twin.body is not None
            return [*found, t.Let(twin.name, twin.body, span=node.span)]
        weights = t.Let(node.name, symbol.body, span=node.span)
        return [replace(node, name=twin.name, axes=twin.axes), weights]

    def _declare(self, symbol: t.Symbol) -> None:
        """Declare the twin too. A variable's weights become a let, worked out from the twin."""
        name, body = f"whitened {symbol.name}", symbol.body and self._whiten(symbol.body)
        self.symbols[name] = replace(symbol, name=name, body=body)
        if body is None:
            whitening = self._data("whitening", symbol.axes[-1], symbol.axes[-1])
            transposed = t.Transpose(whitening, axes=whitening.axes, span=symbol.span)
            symbol = replace(
                symbol, kind="let", body=dotted(self._name(name), transposed, symbol.span)
            )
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
        landmarks, rows, span = self._rows(axis), f"rows of {axis}", self.symbols[axis].span
        whitening = self._data("whitening", axis, axis)
        found: list[t.Statement] = [
            t.Data(landmarks.name, landmarks.axes, None, None, span=span),
            t.Whitening(
                whitening.name, whitening.axes, None, None, self._pairs(landmarks), span=span
            ),
        ]
        if blocks := tuple(self.blocks[axis]):
            self.symbols[rows] = t.Symbol(rows, "axis", span)
            mapped = self._data("mapped rows", axis, rows, *landmarks.axes[1:])
            features, kernel = self._data("features", axis, rows), self._pairs(mapped, landmarks)
            found.append(t.Points(mapped.name, mapped.axes, None, None, blocks, span=span))
            found.append(
                t.Whitened(
                    features.name, features.axes, None, None, kernel, whitening.name, span=span
                )
            )
        return found

    def _pairs(self, *matrices: t.Expr) -> t.Expr:
        """Write the kernel between each row of the first matrix and each of the landmarks, which
        come last."""
        left, right = matrices[0], matrices[-1]
        loops, (i, j) = loops_over([left.axes[0], right.axes[0]])
        p, q = indexed(left, (i,)), indexed(right, (j,))
        return array(self._kernel(str(right.axes[0]), p, q, right.span), loops)


def _outside_span(span: Span) -> SvmError:
    message = "--landmarks keeps each unknown vector in the landmarks' span, and this is not in it"
    return SvmError(
        message, span, help=f"use it only in dot products and squared norms, or {_LEAVE_OUT}"
    )
