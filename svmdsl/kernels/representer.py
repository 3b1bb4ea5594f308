"""A model with kernels as a plain one in coefficients, by the representer theorem.

Each vector of a feature space is a weighted sum of the points that the model maps. So the kernel's
axis becomes an ordinary one, with a place for each point, and `var w[φ]` holds the weights:

    w @ φ(X[i])  is  w @ K[i]              norm(w)^2      is  w @ K @ w
    φ(p) @ φ(q)  is  k(p, q)               w @ φ(x)       is  sum(w[j] * k(Z[j], x) for j in φ)

where Z holds the points and K their dot products. The names that this adds are none that a model
could write. Saved fits hold some of them, so they must not change.

A precomputed kernel is `p @ inv(X) @ q`, where a point is given by its dot products with the rows
of the Gram matrix X. For p = X[i] that is q[i], so K is X, and no inverse is ever taken.
"""

from collections import defaultdict
from dataclasses import replace
from functools import reduce
from typing import Any

from svmdsl.errors import Span, SvmError
from svmdsl.kernels.indices import array, indexed, loops_over, place_among, plus, total
from svmdsl.kernels.vectors import has_points, is_kept, linearly, normal, other_axes, vector_at
from svmdsl.language import tree as t
from svmdsl.language.checking.feature_space import as_inner_products, space_of
from svmdsl.language.entries import entry
from svmdsl.language.uses import alike, free_locals, inlined, is_known, substituted, uses
from svmdsl.language.walk import literal, mapped, walk

NORMAL = "squared norm of the decision's normal"
"""The name of the let that holds ‖u‖², if the decision is `u @ φ(x) + b`."""


def squared_norm(name: str) -> str:
    """Name the let that holds the squared norm of each vector of a variable or a let."""
    return f"squared norm of {name}"


def representer_form(program: t.Program) -> t.Program:
    """Write a model in coefficients. A model with no kernel is returned as it is."""
    return Writer(program).program() if program.all(t.Kernel) else program


class Writer:
    """One pass over a model with kernels. A feature space goes by its axis, the name of its map."""

    joins_sums = True
    """Whether a sum of mapped points meets an unknown as one vector, and not term by term."""

    def __init__(self, written: t.Program) -> None:
        self.written, self.symbols = written, dict(written.symbols)
        self.blocks: dict[str, list[t.Expr]] = defaultdict(list)
        """For each space, the arrays whose rows are its points."""
        self.added: dict[str, t.Statement] = {}
        self.grams = {e.name: name for e in written.all(t.Kernel) if (name := _gram_of(e))}
        """For each space whose kernel is precomputed, the name of its Gram matrix."""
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
        axes = [each.name for each in written.all(t.Kernel)]
        if written.decision and written.task == "binary":
            parts = [u for axis in axes if (u := normal(written.decision, axis))]
            if parts and not any(map(free_locals, parts)):
                self._let(NORMAL, reduce(plus, (self._inner(u, u, u.span) for u in parts)))
        for axis in (each for each in axes if f"points of {each}" in self.symbols):
            statements += self._points(axis)
        statements += self.added.values()
        return replace(written, statements=tuple(statements), symbols=self.symbols, written=written)

    # Statements

    def _statement(self, node: t.Statement) -> list[t.Statement]:
        """Write one statement in coefficients. A definition that is written out gives none."""
        match node:
            case t.Kernel(name, parameters, body):
                kernel, dot, body = self.symbols[name], f"{name} @ {name}", self.plain(body)
                self.symbols[dot] = replace(kernel, name=dot, kind="function", body=body)
                self.symbols[name] = t.Symbol(name, "axis", node.span)
                function = t.Function(dot, parameters, body, span=node.span)
                return [] if name in self.grams else [function]
            case t.Let(name) | t.Function(name) if _is_written_out(self.symbols[name]):
                del self.symbols[name]
                return []
            case t.Let(name, value) if axis := space_of(value):
                loops, at = loops_over(other_axes(value))
                weights = array(self._weights(vector_at(value, at)), loops)
                self._declare_vectors(name, axis, weights)
                return [replace(node, value=weights)]
            case t.Let(name, body) | t.Function(name, _, body):
                body = self.plain(body)
                self.symbols[name] = replace(self.symbols[name], body=body)
                return [mapped(node, lambda part: body if isinstance(part, t.Expr) else part)]
            case t.Var(name) if axis := space_of(node):
                self._declare_vectors(name, axis, None)
                return [replace(node, axes=self.symbols[name].axes)]
            case t.Constraint(_, sides) if axis := space_of(*sides):
                # Two vectors of the span are equal if each point has one dot product with both.
                sides = tuple(self._with_points(e, axis) if space_of(e) else e for e in sides)
                axes = node.axes and (*(each for each in node.axes if each != axis), axis)
                return [replace(self.plain(replace(node, sides=())), sides=sides, axes=axes)]
        return [self.plain(node)]

    def _declare_vectors(self, name: str, axis: str, weights: t.Expr | None) -> None:
        """Make a name hold weights, with the kernel's axis last, and add the let of its norms."""
        old = self.symbols[name]
        self._declare(replace(old, axes=(*other_axes(old), axis), body=weights))
        loops, at = loops_over(other_axes(old))
        vector = indexed(self._name(name), at)
        # Before the solve, the max is one helper variable that many rows can share.
        square = array(self._quadratic(vector, vector, axis, old.span), loops)
        self._let(squared_norm(name), _at_least_zero(square))

    def _declare(self, symbol: t.Symbol) -> None:
        self.symbols[symbol.name] = symbol

    def _let(self, name: str, value: t.Expr) -> t.Expr:
        """Add a let to the program, and return its name as an expression."""
        self.added[name] = t.Let(name, value, span=value.span)
        about = value.span, value.axes, None, is_known(value), value
        self.symbols[name] = t.Symbol(name, "let", *about)
        return self._name(name)

    def _name(self, name: str) -> t.Name:
        symbol = self.symbols[name]
        return t.Name(name, symbol=symbol, axes=symbol.axes, span=symbol.span)

    # Numbers

    def plain(self, node: Any) -> Any:
        """Write out the dot products in a node that is not itself over a kernel's axis."""
        match node := as_inner_products(node) or node:
            case t.Apply() if _is_written_out(node.symbol):
                return self.plain(inlined(node))
            case t.Name(name) | t.Apply(name) if node.symbol.body:
                return replace(mapped(node, self.plain), symbol=self.symbols[name])
            case t.Binary("⟨", left, right):
                return self._inner(left, right, node.span)
            case t.Binary("@", left, right) if space_of(left):
                (rows, i), (columns, j) = (loops_over(other_axes(e)) for e in (left, right))
                product = self._dot(vector_at(left, i), vector_at(right, j), node.span)
                return array(product, rows + columns)
            case t.Binary("^", t.Call("norm", (u, *_)), p) if space_of(u) and literal(p) == 2:
                return self._inner(u, u, node.span)
            case t.Call("norm", (u, *_)) if axis := space_of(u):
                return t.Call("sqrt", (self._under_root(u, axis, node.span),), span=node.span)
        return mapped(node, self.plain)

    def _inner(self, left: t.Expr, right: t.Expr, span: Span) -> t.Expr:
        """Write the sum of the dot products of two arrays' vectors, each with its counterpart."""
        loops, at = loops_over(other_axes(left))
        u = vector_at(left, at)
        return total(self._dot(u, u if left is right else vector_at(right, at), span), loops)

    def _under_root(self, node: t.Expr, axis: str, span: Span) -> t.Expr:
        """Write the squared norm that goes under a root. In the problem it is one quadratic form,
        whose root the compiler knows as a norm. Elsewhere it is kept from rounding to below 0."""
        if not self.solving or is_known(node):
            return _at_least_zero(self._inner(node, node, span))
        loops, at = loops_over(other_axes(node))
        weights = self._weights(vector_at(node, at))
        return total(self._quadratic(weights, weights, axis, span), loops)

    def _dot(self, u: t.Expr, v: t.Expr, span: Span) -> t.Expr:
        """Multiply a dot product out, down to mapped points and vectors that have weights."""
        axis = space_of(u)
        assert axis is not None
        joining = self.solving and not (is_known(u) and is_known(v))

        def is_leaf(vector: t.Expr) -> bool:
            in_sums = not (joining and self.joins_sums)
            return isinstance(vector, t.Mapped) or not has_points(vector, in_sums)

        def product(a: t.Expr, b: t.Expr) -> t.Expr:
            if not is_leaf(a):
                b = substituted(b, {})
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
        """Write the dot product of two vectors, each a mapped point or one that has weights. With
        `joining`, a point that meets weights becomes one of the space's own."""
        if isinstance(u, t.Mapped) and isinstance(v, t.Mapped):
            return self._kernel(axis, self.plain(u.argument), self.plain(v.argument), span)
        u, v = (v, u) if isinstance(u, t.Mapped) else (u, v)
        weights = self._weights(u)
        if not isinstance(v, t.Mapped):
            other = weights if u is v else self._weights(v)
            if joining:
                return self._quadratic(weights, other, axis, span)
            return self._without_matrix(Writer._quadratic(self, weights, other, axis, span))
        if joining:
            return self._with_point(weights, v, span)
        loops, j = loops_over([axis])
        value = self._kernel(axis, indexed(self._rows(axis), j), self.plain(v.argument), span)
        return total(t.Binary("*", entry(weights, j), value, span=span), loops)

    def _with_point(self, weights: t.Expr, point: t.Mapped, span: Span) -> t.Expr:
        """Write the dot product of a vector of weights with a point, which joins the space."""
        return dotted(weights, indexed(self._matrix(point.function), (self._place(point),)), span)

    def _without_matrix(self, form: t.Expr) -> t.Expr:
        """Keep the matrix K out of a quadratic form, since a decision must not hold it. A form with
        no free index becomes a let, and any other has K's formula in place of its name."""
        if not free_locals(form):
            return self._let(f"dot product {len(self.added)}", form)
        lets = (self.symbols[name] for name in self.added)
        return substituted(form, {each: each.body for each in lets if each.body})

    def _quadratic(self, left: t.Expr, right: t.Expr, axis: str, span: Span) -> t.Expr:
        """Write `left @ K @ right`, for two vectors of weights."""
        return dotted(dotted(left, self._matrix(axis), span), right, span)

    def _kernel(self, axis: str, p: t.Expr, q: t.Expr, span: Span) -> t.Expr:
        """Write `k(p, q)`, for two points."""
        if axis in self.grams:
            for row, other in ((p, q), (q, p)):
                match row:
                    case t.Index(t.Name(name), (t.Expr() as at, *_)) if name in (
                        self.grams[axis],
                        f"points of {axis}",
                    ):
                        return entry(other, (at,))
            raise _not_precomputed(span)
        function = self.symbols[f"{axis} @ {axis}"]
        return t.Apply(function.name, (p, q), symbol=function, span=span)

    # Weights

    def _with_points(self, vectors: t.Expr, axis: str) -> t.Expr:
        """Write the dot product of each vector of an array with each point of its space."""
        loops, at = loops_over(other_axes(vectors))
        weights = self._weights(vector_at(vectors, at))
        return array(dotted(weights, self._matrix(axis), vectors.span), loops)

    def _weights(self, vector: t.Expr) -> t.Expr:
        """Write a vector's weight on each point of its space."""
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
        return place_among(self.blocks[point.function], self.plain(point.argument))

    # The arrays of a space, each declared when it is first used

    def _rows(self, axis: str) -> t.Name:
        """Name Z, the matrix of the space's points."""
        name, kernel = f"points of {axis}", self.written.symbols[axis]
        axes = (axis, axis) if axis in self.grams else (axis, *kernel.parameters[0].axes)
        self.symbols.setdefault(name, t.Symbol(name, "data", kernel.span, axes))
        return self._name(name)

    def _matrix(self, axis: str) -> t.Expr:
        """Name K, the matrix of the points' dot products."""
        if axis in self.grams:
            return self._rows(axis)
        if (name := f"dot products of {axis}") not in self.added:
            loops, at = loops_over([axis, axis])
            p, q = (indexed(self._rows(axis), (index,)) for index in at)
            self._let(name, array(self._kernel(axis, p, q, self.symbols[axis].span), loops))
        return self._name(name)

    def _identity(self, axis: str) -> t.Expr:
        """Name the identity matrix, whose rows are the weights of the points themselves."""
        name, span = f"identity of {axis}", self.symbols[axis].span
        self.symbols.setdefault(name, t.Symbol(name, "data", span, (axis, axis)))
        self.added[name] = t.Identity(name, (axis, axis), None, None, span=span)
        return self._name(name)

    def _points(self, axis: str) -> list[t.Statement]:
        """Write the statement that gives Z its rows."""
        rows, blocks = self.symbols[f"points of {axis}"], tuple(self.blocks[axis])
        if not blocks:
            message = f"the model dots no unknown over {axis} with a point of its data"
            raise SvmError(message, rows.span, help=f"map the rows, as in w @ {axis}(X[i])")
        if axis in self.grams and [getattr(e, "name", "") for e in blocks] != [self.grams[axis]]:
            raise _not_precomputed(blocks[-1].span)
        return [t.Points(rows.name, rows.axes, None, None, blocks, span=rows.span)]


def _gram_of(kernel: t.Kernel) -> str | None:
    """Name the data X, if the kernel is `p @ inv(X) @ q`."""
    match kernel.body:
        case t.Binary("@", t.Binary("@", t.Name(p), t.Call("inv", (t.Name() as X,))), t.Name(q)):
            if X.symbol.kind == "data" and [p, q] == [each.name for each in kernel.parameters]:
                return X.name
    return None


def _not_precomputed(span: Span) -> SvmError:
    message = "a precomputed kernel has only dot products with training rows, and this needs others"
    return SvmError(message, span, help="give the model its features, and a kernel's formula")


def _is_written_out(symbol: t.Symbol) -> bool:
    """Say whether each use of a let or a function is replaced by its body. That is so for a let of
    vectors that is not kept, and for a function of vectors, to see which points its calls map."""
    if symbol.kind == "let" or symbol.body is None:
        return bool(symbol.body and space_of(symbol)) and not is_kept(symbol)
    nodes = list(walk(*symbol.parameters, symbol.body))
    calls = (each.symbol for each in nodes if isinstance(each, t.Apply))
    return bool(space_of(*nodes)) or any(map(_is_written_out, calls))


def dotted(left: t.Expr, right: t.Expr, span: Span) -> t.Expr:
    """Write `left @ right`."""
    return t.Binary("@", left, right, span=span, axes=left.axes[:-1] + right.axes[1:])


def _at_least_zero(node: t.Expr) -> t.Expr:
    return t.Call("max", (t.Number(0), node), span=node.span, axes=node.axes)
