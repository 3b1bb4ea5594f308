"""Kernels and decisions that are evaluated many times, on small sets of rows.

The evaluator takes longer to find a kernel in an expression than a small fit takes to use it. So it
runs once for each setting of the kernel's parameters, on stand-in rows, and each use puts its own
rows into the formula that it found. `Indirect` leaves anything else to the evaluator, which also
words every error.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial, reduce
from typing import Any

import numpy as np

from svmdsl.compiler.formulas import between, formula_of, is_pairwise
from svmdsl.compiler.inputs import Inputs
from svmdsl.compiler.known import Leaf
from svmdsl.compiler.labels import Label
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.spellings.applications import operands
from svmdsl.language.uses import free_locals, uses
from svmdsl.language.walk import walk
from svmdsl.problem import Array
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.formula import Applied, Constant, Pairwise
from svmdsl.problem.operators.pairwise.metrics import Between, Gaussian

Named = Mapping[str, Any]
"""The lengths, data, parameters and solved values, by name."""


class Indirect(Exception):
    """An expression needs the evaluator."""


def kernel_of(program: t.Program, function: t.Symbol, named: Named, left: Any, right: Any) -> Gram:
    """Return the matrix of a function of two rows, on every pair from these two sets. It must be
    arithmetic on their dot product, their distances and single numbers."""
    is_by_rows = all(e.ndim == 2 and getattr(e, "format", "csr") == "csr" for e in (left, right))
    if is_by_rows and left.shape[1] == right.shape[1] and left.shape[0] * right.shape[0]:
        names, traced = program.once(_tracer, function)
        numbers = {e: float(named[e]) for e in names if e in named and not np.ndim(named[e])}
        if found := traced(left.shape[1], *numbers.items()):
            shape, body = (left.shape[0], right.shape[0]), function.body or function
            return Gram.of(_on_rows(found, left, right), shape, body.span)
    raise Indirect


def _tracer(program: t.Program, function: t.Symbol) -> tuple[set[str], Callable[..., Any]]:
    """Return the names that a function uses, and a `_traced` for it that remembers its results."""
    assert function.body is not None
    return uses(program, function.body), lru_cache(partial(_traced, program, function))


def _traced(program: t.Program, function: t.Symbol, width: int, *numbers: Any) -> Pairwise | None:
    """Return a function of two rows as a formula, given the rows' width and the names and values of
    some numbers. Return None if it needs more than those, a dot product and distances."""
    axes = [axis for each in function.parameters for axis in each.axes]
    lengths = {axis: width for axis in axes if isinstance(axis, str)}
    lengths |= {name: int(value) for name, value in numbers if name not in program.shapes}
    values = {name: value for name, value in numbers if name in program.shapes}
    evaluator = Inputs(program, {}, {}, lengths, solved=values).evaluator()
    pair, features = (Label(2, "rows"), Label(2, "rows")), (Label(width),)
    # Neither set of stand-in rows is a multiple of the other, or they would be taken for one set.
    p, q = (np.broadcast_to([[1.0], [last]], (2, width)) for last in (2.0, 3.0))
    rows = Leaf(p, (pair[0], *features)), Leaf(q, (pair[1], *features))
    with suppress(SvmError, KeyError):
        known = evaluator.applied(function, [Value.of(each, features) for each in rows]).known
        if {*known.labels} == {*pair} and is_pairwise(known, *pair):
            found = formula_of(known, *pair)
            rest = (e for e in found.walk() if not isinstance(e, Applied | Constant | Gaussian))
            if all(isinstance(e, Between) and e.left is p and e.right is q for e in rest):
                return found
    return None


def _on_rows(formula: Any, left: Any, right: Any) -> Pairwise:
    """Return the formula with its dot products and distances taken between these rows."""
    if isinstance(formula, Between):
        return between(type(formula), left, right)
    parts = tuple(_on_rows(each, left, right) for each in formula.operands)
    return replace(formula, operands=parts) if parts else formula


@dataclass(frozen=True)
class Expansion:
    """A decision that is `weights @ x`, or a weighted sum of a kernel's values between x and the
    rows of a matrix, plus or minus some named numbers."""

    factors: tuple[str, ...]
    """The vectors whose product is the weights."""
    offsets: tuple[t.Expr, ...]
    """The names that are added, each perhaps negated."""
    kernel: t.Symbol | None = None
    matrix: str = ""

    @staticmethod
    def of(program: t.Program) -> Expansion | None:
        """Read the program's decision, or return None if it has another form."""
        decision = program.decision
        if decision is None or decision.further or decision.body.axes:
            return None
        x, parts = decision.parameter.symbol, operands(decision.body, "+")
        offsets = tuple(e for e in parts if isinstance(getattr(e, "operand", e), t.Name))
        match [each for each in parts if each not in offsets]:
            case [t.Binary("@", t.Name() as left, t.Name() as right)] if left.axes == right.axes:
                names = tuple(each.name for each in (left, right) if each.symbol is not x)
                return Expansion(names, offsets) if len(names) == 1 else None
            case [t.Reduce("sum", body, (loop,), None, atom=None)]:
                factors = operands(body, "*")
                names = tuple(name for each in factors if (name := matrix_of(each, loop)))
                match [each for each in factors if not matrix_of(each, loop)]:
                    case [t.Apply(_, (t.Name() as own, row) | (row, t.Name() as own)) as call]:
                        if own.symbol is x and names and (matrix := matrix_of(row, loop)):
                            return Expansion(names, offsets, call.symbol, matrix)
        return None

    def coefficients(self, named: Named) -> tuple[Array, Any]:
        """Return the weights and the offset."""
        with suppress(KeyError):
            weights = reduce(np.multiply, (np.asarray(named[e], float) for e in self.factors))
            offset = sum((_signed(each, named) for each in self.offsets), np.zeros(()))
            if np.isfinite(weights.sum() + offset.sum()):
                return weights, offset
        raise Indirect

    @cached_property
    def name(self) -> str:
        """The name of the weights, if they are one vector, the offsets are variables, and any
        kernel depends on nothing but parameters. Otherwise it is empty."""
        nodes = walk(self.kernel.body) if self.kernel and self.kernel.body else ()
        kinds = {each.symbol.kind for each in nodes if isinstance(each, t.Named)}
        offsets = {each.symbol.kind for each in walk(*self.offsets) if isinstance(each, t.Name)}
        is_plain = kinds <= {"param", "parameter", "index"} and offsets <= {"var"}
        return self.factors[0] if is_plain and len(self.factors) == 1 else ""

    @cached_property
    def is_curved(self) -> bool:
        """Whether the kernel is an exponential in x, and so is surely not affine."""
        body = self.kernel and self.kernel.body
        return isinstance(body, t.Call) and body.function == "exp" and len(free_locals(body)) == 2


def _signed(node: Any, named: Named) -> Any:
    """Return the value of a name, or of a negated one."""
    return named[node.name] if isinstance(node, t.Name) else -named[node.operand.name]


def expanded_on(program: t.Program, named: Named, points: Any) -> Array:
    """Return the decision at these points, if it is a kernel's `Expansion`. The solved values may
    have a last axis for several fits."""
    if not ((found := program.once(Expansion.of)) and found.kernel and found.matrix in named):
        raise Indirect
    gram = kernel_of(program, found.kernel, named, points, named[found.matrix])
    with np.errstate(all="ignore"):
        weights, offset = found.coefficients(named)
        return gram.dot(weights.reshape(len(weights), -1)).reshape(-1, *weights.shape[1:]) + offset


def matrix_of(row: t.Expr, loop: t.Loop) -> str:
    """Name the declared array M, if the expression is `M[i]` and the loop's i runs over all its
    rows. M may be a vector."""
    match row:
        case t.Index(t.Name(name, axes=(axis, *_)) as array, (t.Name(symbol=loop.symbol), *rest)):
            return name if axis == loop.over and not (any(rest) or array.symbol.is_local) else ""
    return ""
