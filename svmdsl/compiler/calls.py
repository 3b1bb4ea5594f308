"""Calls of atoms. A call on known values is computed, and one on unknowns gets a helper
variable."""

from dataclasses import dataclass

import numpy as np

from svmdsl.atoms.atom import Atom, non_convex, not_known
from svmdsl.atoms.builders import Parts
from svmdsl.atoms.divide import DIVIDE
from svmdsl.atoms.norm import NORM
from svmdsl.atoms.quadratic import QUADRATIC
from svmdsl.atoms.sqrt import SQRT
from svmdsl.compiler import matrices
from svmdsl.compiler.arithmetic import EVERYTHING, Selection, computed, gathered, multiply, summed
from svmdsl.compiler.contraction import fold
from svmdsl.compiler.helpers import Helpers
from svmdsl.compiler.known import ONE, Operation, evaluate
from svmdsl.compiler.labels import Labels, common_label, minus, union, volume
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.symbolic import reduction, varies
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Diagonal, Expression, Sparse
from svmdsl.problem.kind import is_convex, is_sum_of_squares
from svmdsl.problem.squares import norm_form


@dataclass
class Call:
    """One call of an atom. It implements `atoms.builders.Builder`, which describes its methods.

    A reduction runs over the labels `over` and over the entries of `selection`. `onto` holds the
    labels of enclosing loops that the selection collapsed, which the result gets back.
    """

    helpers: Helpers
    span: Span
    over: Labels = ()
    selection: Selection = EVERYTHING
    onto: Labels = ()

    def each(self, atom: Atom, *arguments: Value) -> Value:
        if not any(each.degree for each in arguments):
            return computed(atom, *arguments, span=self.span)
        self.helpers.allow_curved()
        if not atom.takes_quadratics:
            arguments = tuple(map(self.affine, arguments))
        rows = union(*(each.labels for each in arguments))
        parts = [(lower(each, rows), np.arange(volume(rows))) for each in arguments]
        return self._defined(atom, parts, rows, arguments[0].axes)

    def across(self, atom: Atom, argument: Value, *known: Value) -> Value:
        axes = minus(argument.axes, self.over)
        used = tuple(label for label in self.over if label in argument.labels)
        if argument.degree:
            self.helpers.allow_curved()
            argument = argument if atom.takes_quadratics else self.affine(argument)
        elif atom.root_of(()) == "squares":
            return computed("sqrt", self.total(self.product(argument, argument)), span=self.span)
        elif varies(argument, *known):  # Only a largest entry, or a soft one, has a filter here.
            entries, along = self.selection.padded(argument.known, self.onto, -np.inf)
            parts = entries, *(each.known for each in known)
            return Value.of(reduction(atom, self.over + along, self.span, *parts), axes)
        elif atom.ufunc and (atom.is_piecewise_linear or used == self.over):
            result = Value.of(fold(atom.ufunc, argument.known, used), axes)
            whole = self.selection is EVERYTHING
            return result if whole else gathered(result, self.selection, self.onto, atom.ufunc)
        labels = union(argument.labels, *(each.labels for each in known))
        others = minus(labels, (self.selection.label, *self.over))
        rows, kept = (self.selection.label, *others, *self.over), self.onto + others
        part = lower(argument, rows), self.selection.owners(rows, kept)
        further = [(lower(each, kept), np.arange(volume(kept))) for each in known]
        return self._defined(atom, [part, *further], kept, axes)

    def whole(self, atom: Atom, array: Value, *numbers: Value) -> Value:
        if any(each.degree for each in (array, *numbers)):
            raise not_known(f"the argument of `{atom.name}`", self.span)
        if varies(array, *numbers):
            node = reduction(atom, array.axes, self.span, *(e.known for e in (array, *numbers)))
            return Value.of(node, () if atom.reduces else array.axes)
        return matrices.of_whole(atom, array, *numbers)

    def symmetric(self, matrix: Value, user: str) -> Value:
        self.helpers.allow_curved()
        entries = matrices.symmetric(matrix, matrix.loops, self.helpers, user)
        return Value.stored(entries, matrix.loops + matrix.axes, matrix.axes)

    def root(self, norm: Atom, squares: Value) -> Value:
        self.helpers.allow_curved()
        inner = lower(squares, squares.labels).simplified()
        if not (found := norm_form(inner)):
            raise SvmError(
                "sqrt can be taken of a quadratic only if it is convex and never negative",
                help="in sqrt(w @ S @ w), S must be semidefinite",
            )
        root = self.helpers.define(norm, [found], squares.labels, self.span)
        return Value.stored(root, squares.labels, squares.axes, inner)

    def of_squares(self, atom: Atom, squares: Value, other: Value) -> Value:
        self.helpers.allow_curved()
        rows = union(squares.labels, other.labels)
        form = lower(squares, rows).simplified()
        sign = -1.0 if is_sum_of_squares(-form) else 1.0
        form = form.scaled(sign)
        if not (roots := norm_form(form)):
            message = f"in {atom.written}, the top must be a sum of squares"
            raise SvmError(non_convex(False), help=message)
        if form.linear or form.constant.any() or not (form.products and is_sum_of_squares(form)):
            norm = self._defined(NORM, [roots], rows, squares.axes)
            roots = lower(norm, rows), np.arange(form.size)
        below = lower(self.affine(other), rows), np.arange(form.size)
        value = self._defined(atom, [roots, below], rows, squares.axes)
        return value if sign > 0 else value.negated()

    def affine(self, argument: Value) -> Value:
        if argument.degree < 2:
            return argument
        rows = argument.labels
        form = lower(argument, rows).simplified()
        if form.products:
            tests = is_sum_of_squares, is_convex
            signs = (sign for test in tests for sign in (1, -1) if test(form.scaled(sign)))
            if (sign := next(signs, None)) is None:
                label = "the quadratic in this is neither convex nor concave"
                raise SvmError(non_convex(False), self.span, label)
            parts = [(form.scaled(sign), np.arange(form.size))]
            form = self.helpers.define(QUADRATIC, parts, rows, self.span).scaled(sign)
        return Value.stored(form, rows, argument.axes)

    def positive(self, known: Value, fault: str) -> Value:
        numbers = evaluate(known.known, known.labels)
        if not np.all((numbers > 0) & (numbers < np.inf)):
            raise SvmError(fault)
        return known

    def not_negative(self, argument: Value) -> Value:
        if argument.degree != 1:
            root = SQRT.build(self, [argument])
            return self.product(root, root)
        self.helpers.require(lower(argument, argument.labels).simplified(), self.span)
        return argument

    def total(self, argument: Value) -> Value:
        if self.onto:
            return gathered(summed(argument, self.over), self.selection, self.onto)
        return summed(argument, self.over + self.selection.rows(()), self.helpers.stand_in)

    def mean(self, argument: Value) -> Value:
        return self.quotient(self.total(argument), self.count)

    def product(self, left: Value, right: Value) -> Value:
        if left is right and not left.degree:
            if isinstance(root := left.known, Operation) and root.function == "sqrt":  # a norm
                return Value.of(root.operands[0], left.axes)
            return computed("square", left, span=self.span)
        if left.degree and right.degree:
            self.helpers.allow_curved()
        return multiply(left, right, self.span)

    def contraction(self, left: Value, right: Value) -> Value:
        """Return `left @ right`."""
        inner = common_label((left.axes[-1], right.axes[0]))
        before = tuple(label.fresh() for label in left.axes[:-1])
        after = tuple(label.fresh() for label in right.axes[1:])
        product = self.product(left.over((*before, inner)), right.over((inner, *after)))
        return summed(Value(before + after, product.terms), (inner,), self.helpers.stand_in)

    def quotient(self, above: Value, known: Value) -> Value:
        if above.degree or above.known.is_sparse:
            return self.product(above, computed(DIVIDE, Value.of(ONE), known, span=self.span))
        return computed(DIVIDE, above, known, span=self.span)

    def ones(self, like: Value) -> Value:
        return Value.of(ONE, like.axes)

    @property
    def count(self) -> Value:
        """The number of entries in the reduction, for each value of the enclosing loops."""
        if self.onto:
            return self.total(Value.of(ONE))
        return Value.number(volume(self.over + self.selection.rows(())))

    def _defined(self, atom: Atom, parts: Parts, rows: Labels, axes: Labels) -> Value:
        """Return the value of a helper variable that stands for the atom of these parts."""
        (inner, owners), size, squared = parts[0], volume(rows), None
        if atom.root_of(()) == "squares" and not inner.products:
            adding = Sparse.adding(owners, size) if atom.reduces else Diagonal.identity(size)
            squared = Expression.product(inner, inner, adding)
        value = Value.stored(self.helpers.define(atom, parts, rows, self.span), rows, axes, squared)
        return value.negated() if atom.curvature == "concave" else value
