"""A model with kernels as a plain one in coefficients, by the representer theorem.

Each vector of a feature space is a weighted sum of the points that the model maps. So the kernel's
axis becomes an ordinary one, with a place for each point, and `var w[φ]` holds the weights:

    w @ φ(X[i])  is  w @ K[i]              norm(w)^2      is  w @ K @ w
    φ(p) @ φ(q)  is  k(p, q)               w @ φ(x)       is  sum(w[j] * k(Z[j], x) for j in φ)

where Z holds the points and K their dot products. The names that this adds are none that a model
could write. Saved fits hold some of them, so they must not change.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from svmdsl.errors import Span, SvmError
from svmdsl.kernels.basis import Basis
from svmdsl.kernels.indices import (
    Indices,
    array,
    indexed,
    plus,
    total,
)
from svmdsl.kernels.vectors import has_points, is_kept, linearly, normal, other_axes, vector_at
from svmdsl.language import tree as t
from svmdsl.language.checking.feature_space import feature_axis, space_of, summed_product
from svmdsl.language.entries import entry
from svmdsl.language.uses import alike, free_locals, is_known, uses
from svmdsl.language.walk import literal, mapped, walk

NORMAL = "squared norm of the decision's normal"
"""The let that holds ‖u‖², if the decision is `u @ φ(x) + b`."""


def squared_norm(name: str) -> str:
    """The let that holds the squared norm of each vector of a variable or a let."""
    return f"squared norm of {name}"


def representer_form(program: t.Program) -> t.Program:
    return _Writer(program).program() if program.all(t.Kernel) else program


@dataclass
class _Space:
    """One kernel's feature space."""

    kernel: t.Kernel
    function: t.Symbol
    basis: Basis


class _Writer:
    def __init__(self, written: t.Program) -> None:
        self.written, self.indices = written, Indices(written)
        self.symbols = dict(written.symbols)
        self.spaces: dict[str, _Space] = {}
        self.added: dict[str, t.Statement] = {}
        self.solving = False
        """Whether the problem holds what is being written. Only then do points join a space."""

    def program(self) -> t.Program:
        written, statements = self.written, []
        problem = [*written.all(t.Objective), *written.all(t.Constraint)]
        needed = {name for each in problem for name in uses(written, each)}
        for each in written.statements:
            named = isinstance(each, t.Let | t.Function) and each.name in needed
            self.solving = named or isinstance(each, t.Objective | t.Constraint)
            statements += self._statement(each)
        self.solving = False
        if written.decision and written.task == "binary":
            parts = [
                u for axis in self.spaces if (u := normal(written.decision, axis, self.indices))
            ]
            if parts and not any(map(free_locals, parts)):
                self._let(NORMAL, reduce(plus, (self._total_product(u, u, u.span) for u in parts)))
        statements += [self._points(s) for s in self.spaces.values() if self._is_spanned(s)]
        statements += self.added.values()
        return replace(written, statements=tuple(statements), symbols=self.symbols, written=written)

    # Statements

    def _statement(self, node: t.Statement) -> list[t.Statement]:
        match node:
            case t.Kernel(name, parameters, body):
                body = self.plain(body)
                function = replace(self.symbols[name], name=f"{name} @ {name}", kind="function")
                self.symbols[function.name] = function = replace(function, body=body)
                self.symbols[name] = t.Symbol(name, "axis", node.span)
                self.spaces[name] = _Space(node, function, Basis(self.indices))
                return [t.Function(function.name, parameters, body, span=node.span)]
            case t.Function(name) if _maps(self.symbols[name]):
                del self.symbols[name]
                return []
            case t.Let(name, value) if space_of(value):
                if not is_kept(self.symbols[name], self.indices):
                    del self.symbols[name]
                    return []
                weights = self._each(value, self._weights)
                self._declare_vectors(name, weights)
                return [replace(node, value=weights)]
            case t.Let(name, body) | t.Function(name, _, body):
                body = self.plain(body)
                self.symbols[name] = replace(self.symbols[name], body=body)
                return [mapped(node, lambda part: body if isinstance(part, t.Expr) else part)]
            case t.Var(name) if space_of(node):
                return [replace(node, axes=self._declare_vectors(name, None))]
            case t.Constraint(_, sides) if axis := space_of(node) or _space_among(sides):
                # Two vectors of the span are equal if each point has one dot product with both.
                def products(vector: t.Expr) -> t.Expr:
                    return _at(self._weights(vector), self._matrix(axis), vector.span)

                sides = tuple(self._each(e, products) if space_of(e) else e for e in sides)
                axes = node.axes and (*(each for each in node.axes if each != axis), axis)
                return [replace(self.plain(replace(node, sides=())), sides=sides, axes=axes)]
        return [self.plain(node)]

    def _declare_vectors(self, name: str, weights: t.Expr | None) -> tuple[t.Axis, ...]:
        """The kernel's axis goes last."""
        old = self.symbols[name]
        axis = feature_axis(old.axes)
        assert axis is not None
        self.symbols[name] = replace(old, axes=(*other_axes(old), axis), body=weights)
        loops, at = self.indices.over(other_axes(old))
        vector = indexed(self._name(name), at)
        # Before the solve, the max is one helper variable that many rows can share.
        square = array(self._quadratic(vector, vector, axis, old.span), loops)
        self._let(squared_norm(name), _at_least_zero(square))
        return self.symbols[name].axes

    def _let(self, name: str, value: t.Expr) -> t.Expr:
        self.added[name] = t.Let(name, value, span=value.span)
        about = value.span, value.axes, None, is_known(value), value
        self.symbols[name] = t.Symbol(name, "let", *about)
        return self._name(name)

    def _name(self, name: str) -> t.Expr:
        symbol = self.symbols[name]
        return t.Name(name, symbol=symbol, axes=symbol.axes, span=symbol.span)

    # Numbers

    def plain(self, node: Any) -> Any:
        """A node that is not itself over a kernel's axis, with its dot products written out."""
        if pair := summed_product(node):
            return self._total_product(*pair, node.span)
        match node:
            case t.Name(name) | t.Apply(name) if node.symbol.body and not _maps(node.symbol):
                return replace(mapped(node, self.plain), symbol=self.symbols[name])
            case t.Apply():
                return self.plain(self.indices.inlined(node))
            case t.Binary("@", left, right) if space_of(left):
                (rows, i), (columns, j) = (self.indices.over(other_axes(e)) for e in (left, right))
                u, v = vector_at(left, i, self.indices), vector_at(right, j, self.indices)
                return array(self._dot(u, v, node.span), rows + columns)
            case t.Binary("^", t.Call("norm", (u, *_)), power) if space_of(u):
                if literal(power) == 2:
                    return self._total_product(u, u, node.span)
            case t.Call("norm", (u, *_)) if space_of(u):
                return t.Call("sqrt", (self._under_root(u, node.span),), span=node.span)
        return mapped(node, self.plain)

    def _total_product(self, left: t.Expr, right: t.Expr, span: Span) -> t.Expr:
        loops, at = self.indices.over(other_axes(left))
        u = vector_at(left, at, self.indices)
        v = u if left is right else vector_at(right, at, self.indices)
        return total(self._dot(u, v, span), loops)

    def _under_root(self, node: t.Expr, span: Span) -> t.Expr:
        """The compiler knows a norm by one quadratic form. Numbers may round to below 0."""
        if not self.solving or is_known(node):
            return _at_least_zero(self._total_product(node, node, span))
        loops, at = self.indices.over(other_axes(node))
        weights = self._weights(vector_at(node, at, self.indices))
        return total(self._quadratic(weights, weights, space_of(node), span), loops)

    def _dot(self, u: t.Expr, v: t.Expr, span: Span) -> t.Expr:
        """Multiplied out, down to mapped points and the vectors that have weights."""
        axis = space_of(u)
        assert axis is not None
        joining = self.solving and not (is_known(u) and is_known(v))

        def is_leaf(vector: t.Expr) -> bool:
            return isinstance(vector, t.Mapped) or not has_points(vector, not joining)

        def product(a: t.Expr, b: t.Expr) -> t.Expr:
            if not is_leaf(a):
                b = self.indices.substituted(b, {})
                return linearly(a, lambda part: product(part, b), self.plain)
            if not is_leaf(b):
                return linearly(b, lambda part: product(a, part), self.plain)
            return self._leaf_product(a, b, axis, joining, span)

        def square(a: t.Expr) -> t.Expr:
            match a:
                case t.Binary("+" | "-" as sign, left, right) if not is_leaf(a):
                    twice = t.Binary("*", t.Number(2), product(left, right), span=span)
                    return plus(t.Binary(sign, square(left), twice, span=span), square(right))
                case t.Name(name) | t.Index(t.Name(name)) if a is not u or not self.solving:
                    at = a.indices if isinstance(a, t.Index) else ()
                    shared = replace(self._name(squared_norm(name)), span=span)
                    return indexed(shared, tuple(map(self.plain, at)))
            return product(a, a)

        return square(u) if alike(u, v) else product(u, v)

    def _leaf_product(self, u: t.Expr, v: t.Expr, axis: str, joining: bool, span: Span) -> t.Expr:
        if isinstance(u, t.Mapped) and isinstance(v, t.Mapped):
            return self._kernel(axis, self.plain(u.argument), self.plain(v.argument), span)
        u, v = (v, u) if isinstance(u, t.Mapped) else (u, v)
        weights = self._weights(u)
        if not isinstance(v, t.Mapped):
            form = self._quadratic(weights, weights if u is v else self._weights(v), axis, span)
            return form if joining else self._worked_out(form)
        if joining:
            return _at(weights, indexed(self._matrix(axis), (self._place(v),)), span)
        loops, j = self.indices.over([axis])
        value = self._kernel(axis, indexed(self._rows(axis), j), self.plain(v.argument), span)
        return total(t.Binary("*", entry(weights, j), value, span=span), loops)

    def _worked_out(self, form: t.Expr) -> t.Expr:
        """As a let if it can be one, and in any case without K, which a decision must not hold."""
        if not free_locals(form):
            return self._let(f"dot product {len(self.added)}", form)

        def without_matrix(node: Any) -> Any:
            is_matrix = isinstance(node, t.Name) and node.name in self.added
            return node.symbol.body if is_matrix else mapped(node, without_matrix)

        return without_matrix(form)

    def _quadratic(self, left: t.Expr, right: t.Expr, axis: Any, span: Span) -> t.Expr:
        return _at(_at(left, self._matrix(axis), span), right, span)

    def _kernel(self, axis: str, p: t.Expr, q: t.Expr, span: Span) -> t.Expr:
        function = self.spaces[axis].function
        return t.Apply(function.name, (p, q), symbol=function, span=span)

    # Weights

    def _each(self, node: t.Expr, change: Callable[[t.Expr], t.Expr]) -> t.Expr:
        loops, at = self.indices.over(other_axes(node))
        return array(change(vector_at(node, at, self.indices)), loops)

    def _weights(self, vector: t.Expr) -> t.Expr:
        """Its weight on each point."""
        match vector:
            case t.Mapped(axis):
                return indexed(self._identity(axis), (self._place(vector),))
            case t.Name(name):
                return replace(vector, symbol=self.symbols[name])
            case t.Dual():
                return vector
            case t.Index(base, at):
                return indexed(self._weights(base), tuple(map(self.plain, at)))
        return linearly(vector, self._weights, self.plain)

    def _place(self, point: t.Mapped) -> t.Expr:
        return self.spaces[point.function].basis.place(self.plain(point.argument))

    # The arrays of a space

    def _rows(self, axis: str) -> t.Expr:
        name, kernel = f"points of {axis}", self.spaces[axis].kernel
        axes = (axis, *kernel.parameters[0].axes)
        self.symbols.setdefault(name, t.Symbol(name, "data", kernel.span, axes))
        return self._name(name)

    def _matrix(self, axis: str) -> t.Expr:
        if (name := f"dot products of {axis}") not in self.added:
            loops, at = self.indices.over([axis, axis])
            p, q = (indexed(self._rows(axis), (index,)) for index in at)
            self._let(name, array(self._kernel(axis, p, q, self.spaces[axis].kernel.span), loops))
        return self._name(name)

    def _identity(self, axis: str) -> t.Expr:
        name, span = f"identity of {axis}", self.spaces[axis].kernel.span
        self.symbols.setdefault(name, t.Symbol(name, "data", span, (axis, axis)))
        self.added[name] = t.Identity(name, (axis, axis), None, None, span=span)
        return self._name(name)

    def _is_spanned(self, space: _Space) -> bool:
        return f"points of {space.kernel.name}" in self.symbols

    def _points(self, space: _Space) -> t.Statement:
        axis, span = space.kernel.name, space.kernel.span
        if not space.basis.blocks:
            message = f"the model dots no unknown over {axis} with a point of its data"
            raise SvmError(message, span, help=f"map the rows, as in w @ {axis}(X[i])")
        rows = self._rows(axis)
        assert isinstance(rows, t.Name)
        return t.Points(rows.name, rows.axes, None, None, tuple(space.basis.blocks), span=span)


def _maps(symbol: t.Symbol) -> bool:
    """Whether it is a function whose calls have to be written out, to see what they map."""
    if symbol.kind != "function" or symbol.body is None:
        return False
    nodes = walk(*symbol.parameters, symbol.body)
    return any(space_of(e) or (isinstance(e, t.Apply) and _maps(e.symbol)) for e in nodes)


def _space_among(nodes: tuple[t.Expr, ...]) -> t.FeatureAxis | None:
    return next(filter(None, map(space_of, nodes)), None)


def _at(left: t.Expr, right: t.Expr, span: Span) -> t.Expr:
    return t.Binary("@", left, right, span=span, axes=left.axes[:-1] + right.axes[1:])


def _at_least_zero(node: t.Expr) -> t.Expr:
    return t.Call("max", (t.Number(0), node), span=node.span, axes=node.axes)
