"""The usual kernels and decisions, worked out without the evaluator.

The evaluator takes any expression, and needs about a millisecond to find a kernel in one. That is
longer than a small fit takes. So the structure of a kernel or a decision is read here once, and
each fit only supplies its numbers. `Indirect` leaves anything else to the evaluator, which also
words every error.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.compiler.evaluator import Evaluator, Frame
from svmdsl.compiler.formulas import between, formula_of, is_pairwise, simplified
from svmdsl.compiler.known import Leaf
from svmdsl.compiler.labels import Label
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.spellings.applications import application
from svmdsl.language.uses import free_locals, uses
from svmdsl.language.walk import children, walk
from svmdsl.problem import Array
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.formula import Applied, Constant, Pairwise
from svmdsl.problem.operators.pairwise.metrics import Between

Named = Mapping[str, Any]
"""The lengths, data, parameters and solved values, by name."""

_Builder = Callable[[Named, Callable[[type[Between]], Pairwise]], Pairwise]
_UFUNCS = {"+": "add", "*": "multiply", "/": "divide", "^": "power", "exp": "exp"}


class Indirect(Exception):
    """An expression needs the evaluator."""


def numbers(node: t.Expr, named: Named, index: t.Symbol | None = None) -> Any:
    """Return the value of a product of numbers, or of vectors that are read at the index."""
    match node:
        case t.Number(value):
            return np.float64(value)
        case t.Name(name) if name in named and not node.symbol.is_local:
            if isinstance(named[name], np.ndarray | float | int):
                return np.asarray(named[name], float)
        case t.Index(t.Name(axes=(axis,)) as vector, (t.Name(symbol=symbol),)) if symbol is index:
            if axis == symbol.over:
                return numbers(vector, named)
        case t.Negate(operand):
            return -numbers(operand, named, index)
        case t.Binary("*" | "/" | "^" as operator, left, right) if not node.axes:
            both = numbers(left, named, index), numbers(right, named, index)
            with suppress(FloatingPointError), np.errstate(all="raise"):
                return getattr(np, _UFUNCS[operator])(*both)
    raise Indirect


def kernel_of(program: t.Program, function: t.Symbol, named: Named, left: Any, right: Any) -> Gram:
    """Return the matrix of a function of two rows, on every pair from these two sets."""
    if left.ndim != 2 or left.shape[1:] != right.shape[1:] or not left.shape[0] * right.shape[0]:
        raise Indirect
    builder = program.once(_kernel_builder, function, left.shape[1])
    is_by_rows = all(getattr(each, "format", "csr") == "csr" for each in (left, right))
    if builder is None or function.body is None or not is_by_rows:
        raise Indirect
    formula = builder(named, lambda kind: between(kind, left, right))
    return Gram.of(formula, (left.shape[0], right.shape[0]), function.body.span)


def _kernel_builder(program: t.Program, function: t.Symbol, width: int) -> _Builder | None:
    """Read a function of two rows as arithmetic on their dot product and their distances."""

    def read(node: t.Expr) -> _Builder:
        if not free_locals(node):
            return lambda named, _: _constant(numbers(node, named))
        if kind := _metric(program, function, node, width):
            return lambda _, metric: metric(kind)
        match node:
            case t.Negate(operand):
                return read(t.Binary("*", t.Number(-1), operand, span=node.span))
            case t.Binary("@", t.Binary("*", factor, left)) if not factor.axes:
                return read(t.Binary("*", factor, replace(node, left=left), span=node.span))
            case t.Binary(name) | t.Call(name, atom=None) if name in _UFUNCS and not node.axes:
                found, parts = application(node), [read(each) for each in children(node)]  # type: ignore[arg-type]
                about = None, node.span, (found.atom if found else Atom).undefined
                return lambda *given: simplified(
                    Applied(_UFUNCS[name], tuple(part(*given) for part in parts), *about)
                )
        raise Indirect

    with suppress(Indirect):
        return read(function.body) if function.body else None
    return None


def _constant(value: Array) -> Constant:
    if value.ndim or not np.isfinite(value):
        raise Indirect
    return Constant(np.asarray(value))


def _metric(
    program: t.Program, function: t.Symbol, node: t.Expr, width: int
) -> type[Between] | None:
    """Return the kind of dot product or distance that the node is, however it is spelt. It is one
    if the compiler makes just that of it, and hands on the very rows that it was given."""
    if [len(each.axes) for each in function.parameters] != [1, 1]:
        raise Indirect
    evaluator, labels = Evaluator(program), (Label(2, "rows"), Label(2, "rows"))
    rows = np.random.default_rng(0).uniform(1, 2, (2, 2, width))
    axes, arguments = {each.axes[0] for each in function.parameters}, {}
    evaluator.lengths.update({axis: width for axis in axes if isinstance(axis, str)})
    if node.axes or uses(program, node) - axes or axes - {width, *evaluator.lengths}:
        return None
    for parameter, label, own in zip(function.parameters, labels, rows, strict=True):
        features = evaluator.labels(parameter.axes)
        arguments[parameter.symbol] = Value.of(Leaf(own, (label, *features)), features)
    with suppress(SvmError, KeyError):
        known = evaluator.known(node, Frame(arguments)).known
        if is_pairwise(known, *labels) and isinstance(found := formula_of(known, *labels), Between):
            pairs = zip((found.left, found.right), rows, strict=True)
            if all(np.shares_memory(a, b) and np.array_equal(a, b) for a, b in pairs):
                return type(found)
    return None


@dataclass(frozen=True)
class Expansion:
    """A decision that is an offset plus `weights @ x`, or plus a weighted sum of a kernel's values
    between x and the rows of a matrix."""

    weights: t.Expr
    offsets: tuple[t.Expr, ...]
    index: t.Symbol | None = None
    kernel: t.Symbol | None = None
    matrix: str = ""

    @staticmethod
    def of(program: t.Program) -> Expansion | None:
        """Read the program's decision, or return None if it has another form."""
        decision = program.decision
        if decision is None or decision.further or decision.body.axes:
            return None
        x, parts = decision.parameter.symbol, _split(decision.body, "+")
        offsets = tuple(each for each in parts if not free_locals(each))
        match [each for each in parts if free_locals(each)]:
            case [t.Binary("@", t.Name() as left, t.Name() as right)] if left.axes == right.axes:
                return Expansion(right if left.symbol is x else left, offsets)
            case [t.Reduce("sum", body, (loop,), None, atom=None)]:
                factors = _split(body, "*")
                rest = [each for each in factors if x not in free_locals(each)]
                match [each for each in factors if x in free_locals(each)]:
                    case [t.Apply(_, (t.Name(), row) | (row, t.Name()), symbol=kernel)]:
                        if (matrix := matrix_of(row, loop)) and rest:
                            product = reduce(partial(t.Binary, "*"), rest)
                            return Expansion(product, offsets, loop.symbol, kernel, matrix)
        return None

    def coefficients(self, named: Named) -> tuple[Array, Any]:
        """Return the weights and the offset."""
        weights = numbers(self.weights, named, self.index)
        offset = sum((numbers(each, named) for each in self.offsets), np.zeros(()))
        if not weights.ndim or not np.isfinite(weights.sum() + offset.sum()):
            raise Indirect
        return weights, offset

    @cached_property
    def name(self) -> str:
        """The name of the weights, if the decision is no more than those, single numbers, and a
        kernel that depends on nothing but parameters. Otherwise it is empty."""
        nodes = walk(self.kernel.body) if self.kernel and self.kernel.body else ()
        kinds = {each.symbol.kind for each in nodes if isinstance(each, t.Named)}
        is_plain = kinds <= {"param", "parameter", "index"}
        for each in walk(*self.offsets):
            is_variable = isinstance(each, t.Name) and each.symbol.kind == "var"
            is_plain &= is_variable or isinstance(each, t.Negate)
        match self.weights:
            case t.Name(name, axes=(_,)) if is_plain:
                return name
            case t.Index(t.Name(name), (t.Name(symbol=self.index),)) if is_plain:
                return name
        return ""

    @cached_property
    def is_curved(self) -> bool:
        """Whether the kernel is an exponential in x, and so is surely not affine."""
        body = self.kernel and self.kernel.body
        return isinstance(body, t.Call) and body.function == "exp" and len(free_locals(body)) == 2


def expanded_on(program: t.Program, named: Named, points: Any) -> Array:
    """Return the decision at these points, if it is a kernel's `Expansion`. The solved values may
    have a last axis for several fits."""
    if not ((found := program.once(Expansion.of)) and found.kernel and found.matrix in named):
        raise Indirect
    weights, offset = found.coefficients(named)
    gram = kernel_of(program, found.kernel, named, points, named[found.matrix])
    with np.errstate(all="ignore"):
        return gram.dot(weights.reshape(len(weights), -1)).reshape(-1, *weights.shape[1:]) + offset


def matrix_of(row: t.Expr, loop: t.Loop) -> str:
    """Name the matrix M if the expression is `M[i]` and the loop's i runs over all its rows."""
    match row:
        case t.Index(t.Name(name, axes=(axis, _)), (t.Name(symbol=symbol), *rest)):
            return name if symbol is loop.symbol and axis == loop.over and not any(rest) else ""
    return ""


def _split(node: t.Expr, operator: str) -> list[t.Expr]:
    """Return the terms of a sum for "+", or the factors of a product for "*"."""
    match node:
        case t.Binary(own, left, right) if own == operator:
            return _split(left, operator) + _split(right, operator)
        case t.Binary("-", left, right) if operator == "+":
            return [*_split(left, operator), t.Negate(right)]
    return [node]
