"""Evaluating a model's own expressions in rational arithmetic.

A value is a number, a polynomial in the unknowns, or an array of those. A `max` of unknowns becomes
a helper unknown that is held above each of its arguments. That is a relaxation whatever the model
does with the `max`, so a point that is optimal with the helpers, and has the same objective without
them, is the model's optimum.

Only a model that has been solved in floating point comes here, so its shapes and indices are sound.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.evaluator import COMPARISONS
from svmdsl.compiler.numerals import Ratio
from svmdsl.fitting.exact_polynomials import ONE, ZERO, Norm, Polynomial, total
from svmdsl.fitting.exact_proof import Condition, NotExact, check_time
from svmdsl.language import tree as t
from svmdsl.language.spellings.applications import application
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import as_dense
from svmdsl.results.exact import Number, root

DATA_DIGITS, PARAMETER_DIGITS = 15, 12
"""A float with more significant digits than these is taken to have been rounded."""
MOST_BITS = 10_000

Scope = Mapping[t.Symbol, Any]
_NO_INDICES: Scope = {}


def as_written(number: float, name: str, digits: int = DATA_DIGITS) -> Any:
    """Return the fraction that a number was written as. An infinite number stays a float."""
    if isinstance(number, Ratio) or math.isinf(number):
        return getattr(number, "exact", number)
    written = Decimal(repr(float(number))).normalize()
    if len(written.as_tuple().digits) > digits:
        fix = "round it, or give a parameter as a fraction such as 1/3"
        raise NotExact(f"{name} holds {written}, which has more than {digits} digits: {fix}")
    return Fraction(written)


def elementwise(function: Callable[..., Any], *values: Any) -> Any:
    """Apply a function element by element, to single values and arrays of one shape."""
    if not (shapes := [value.shape for value in values if isinstance(value, np.ndarray)]):
        return function(*values)
    columns = (np.broadcast_to(np.asarray(each, object), shapes[0]).flat for each in values)
    return np.array([*map(function, *columns)], object).reshape(shapes[0])[()]


def entries(value: Any) -> list[Any]:
    """List the entries of an array, or a single value alone."""
    return list(value.flat) if isinstance(value, np.ndarray) else [value]


def power(base: Any, exponent: Fraction) -> Any:
    """Raise a number or a polynomial to a small whole power, or take its square root."""
    if exponent == Fraction(1, 2):
        return _root(base)
    if exponent != (whole := int(exponent)) or abs(whole) > 100:
        raise TypeError("the exponent is not a small whole number")
    if isinstance(base, Fraction) and abs(whole) * bits(base) > MOST_BITS:
        raise TypeError("the power has too many digits")
    found = math.prod([base] * abs(whole), start=ONE)
    return found if whole >= 0 else _quotient(ONE, found)


def _quotient(above: Any, below: Any) -> Any:
    """Divide by a number. The only floats are infinite, and no rounded one may come of them."""
    return above * (ZERO if isinstance(below, float) else ONE / below)


def bits(number: Any) -> int:
    """Count the binary digits in a fraction, or in the square of a root."""
    return max(map(int.bit_length, getattr(number, "square", number).as_integer_ratio()))


def _root(square: Any) -> Any:
    if isinstance(square, Polynomial):
        return Norm(square)
    if not isinstance(square, Fraction) or square < 0:
        raise TypeError("this is not the root of a fraction")
    return root(square)


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": lambda left, right: left + -right,
    "*": operator.mul,
    "/": _quotient,
    "^": power,
}
_REARRANGEMENTS: dict[str, Any] = {"diag": np.diag, "I": np.diag, "trace": np.trace}


@dataclass
class ExactEvaluator:
    """An evaluator of one program. `NotExact` is raised for what has no exact value."""

    program: t.Program
    inputs: Inputs
    deadline: Deadline
    known: dict[Any, Any]
    """The data and parameters that were given, and all that is worked out from them alone."""
    solved: dict[Any, Any] = field(default_factory=dict)
    """The variables and duals, and all that is worked out from them."""
    guess: list[float] = field(default_factory=list)
    """Each unknown's value at the solver's optimum."""
    conditions: list[Condition] = field(default_factory=list)
    """The conditions that hold the helpers up."""

    def unknown(self, guess: float | Fraction) -> Polynomial:
        """Add an unknown that has this value at the solver's optimum."""
        self.guess.append(float(guess))
        return Polynomial({(len(self.guess) - 1,): ONE})

    def named(self, name: str) -> Any:
        """Return the value of a declared name."""
        if name in self.inputs.lengths:
            return Fraction(self.inputs.lengths[name])
        store = self.known if self.program.symbols[name].is_known else self.solved
        if name not in store:
            declared = (e for e in self.program.statements if isinstance(e, t.Declaration))
            store[name] = self._declared(next(e for e in declared if e.name == name))
        return store[name]

    def _declared(self, statement: t.Statement) -> Any:
        match statement:
            case t.Points(blocks=blocks):
                return np.vstack([self.value(block) for block in blocks])
            case t.Identity(name):
                return elementwise(Fraction, as_dense(self.inputs.arrays[name]))
            case t.Data(name, value=t.Expr() as value):
                return np.full(self.inputs.arrays[name].shape, self.value(value), object)[()]
            case t.Param(_, value) | t.Let(_, value):
                return self.value(value)
        raise TypeError("the name has no value")

    def turns(
        self, loops: Sequence[t.Loop], test: t.Expr | None, scope: Scope, at: tuple[int, ...] = ()
    ) -> Iterator[tuple[tuple[int, ...], Scope]]:
        """Yield each iteration of the loops that passes the test: its positions, counted from 0,
        and the scope with its indices."""
        if not loops:
            if test is None or self.value(test, scope):
                yield at, scope
            return
        for k, index in enumerate(self._members(loops[0], scope)):
            check_time(self.deadline)
            yield from self.turns(loops[1:], test, {**scope, loops[0].symbol: index}, (*at, k))

    def _members(self, loop: t.Loop, scope: Scope) -> Iterator[Any]:
        if isinstance(over := loop.over, str):
            return map(Fraction, range(1, self.inputs.lengths[over] + 1))
        if over.members:
            return (self.value(member, scope) for member in over.members)
        first, last = (round(self.value(end, scope)) for end in (over.first, over.last))
        return map(Fraction, range(first, last + 1))

    def value(self, node: t.Expr, scope: Scope = _NO_INDICES) -> Any:
        try:
            return self._value(node, scope)
        except (TypeError, ValueError, IndexError, ArithmeticError):
            text = " ".join(node.span.text.split()) or "a part of the model"
            cause = "is irrational, or is no linear or quadratic function that fractions can take"
            raise NotExact(f"`{text}` {cause}") from None

    def _value(self, node: t.Expr, scope: Scope) -> Any:
        match node:
            case t.Name(name):
                return scope[node.symbol] if node.symbol in scope else self.named(name)
            case t.Index(base, indices):
                numbers = (self.value(index, scope) if index else None for index in indices)
                at = (slice(None) if each is None else round(each) - 1 for each in numbers)
                return self.value(base, scope)[tuple(at)]
            case t.Binary(sign, left, right):
                sides = self.value(left, scope), self.value(right, scope)
                if sign == "@":
                    return np.tensordot(*sides, 1)[()]
                return elementwise(_OPERATORS[sign], *sides)
            case t.Number(number):
                return as_written(number, "the model")
            case t.Negate(operand):
                return -self.value(operand, scope)
            case t.Transpose(operand):
                return self.value(operand, scope).T
            case t.Apply(name, arguments):
                values = [self.value(argument, scope) for argument in arguments]
                store = self.known if node.symbol.is_known else self.solved
                if (key := (name, *(tuple(entries(e)) for e in values))) not in store:
                    assert node.symbol.body
                    store[key] = self.value(node.symbol.body, node.symbol.bound(values))
                return store[key]
            case t.Dual(constraint) if (key := ("dual", constraint)) in self.solved:
                return self.solved[key]
            case t.Compare(sign, left, right):
                sides = self.value(left, scope), self.value(right, scope)
                found = getattr(np, COMPARISONS[sign])(*sides)
                return (np.any if sign == "!=" else np.all)(found) if node.is_whole else found
            case t.Logical(word, left, right):
                first = self.value(left, scope)
                if not node.axes and first == (word == "or"):
                    return first
                return getattr(np, f"logical_{word}")(first, self.value(right, scope))
            case t.Not(operand):
                return np.logical_not(self.value(operand, scope))
            case t.Conditional(then, condition, otherwise):
                test = self.value(condition, scope)
                if condition.axes or bool(then.axes) != bool(otherwise.axes):
                    return np.where(test, self.value(then, scope), self.value(otherwise, scope))
                return self.value(then if test else otherwise, scope)
            case t.ListOf(items):
                return np.array([self.value(item, scope) for item in items], object)
            case t.Comprehension(body, loops):
                turns = list(self.turns(loops, None, scope))
                found = np.array([self.value(body, inner) for _, inner in turns], object)
                return found.reshape(*np.add(turns[-1][0], 1), *found.shape[1:])
            case t.Slice(base, place, over):
                first, last = (round(self.value(end, scope)) for end in (over.first, over.last))
                return self.value(base, scope).take(range(first - 1, last), place)
            case t.Rearranged("concat", parts) if len(node.axes) == 1:
                return np.hstack([self.value(part, scope) for part in parts])
            case t.Rearranged(function, (operand,)) if function in _REARRANGEMENTS:
                return _REARRANGEMENTS[function](self.value(operand, scope)) + ZERO
        return self._call(node, scope)

    def _call(self, node: t.Expr, scope: Scope) -> Any:
        if not (found := application(node)):
            raise TypeError("this has no exact form")
        name, over = found.atom.name, found.over
        turns = self.turns(over.loops, over.condition, scope) if over else [((), scope)]
        values = [self.value(each, inner) for _, inner in turns for each in found.arguments]
        if over and not (node.axes and values):
            return self._reduced(name, [e for value in values for e in entries(value)])
        if not over and found.atom.is_reduction(len(values)):
            return self._reduced(name, entries(values[0]), *values[1:])
        return elementwise(lambda *own: self._reduced(name, list(own)), *values)

    def _reduced(self, name: str, items: list[Any], setting: Any = 2) -> Any:
        """Apply the function of this name to single values."""
        match name, setting:
            case "sum" | "mean", _:
                return total(items) if name == "sum" else total(items) * Fraction(1, len(items))
            case "max", _:
                return self._largest(items)
            case "min", _:
                return -self._largest([-item for item in items])
            case ("abs", _) | ("norm", math.inf):
                return self._largest([*items, *(-item for item in items)])
            case "norm", 1:
                return total(self._reduced("abs", [item]) for item in items)
            case "norm", 2:
                return _root(total(item * item for item in items))
            case "square" | "product", _:
                return items[0] * items[-1]
            case "sqrt" | "root", _:
                return _root(items[0])
            case "sign", _:
                return Fraction((items[0] > 0) - (items[0] < 0))
            case "huber", _:  # It is the least of (e - z)² / 2 + delta * |z| over z.
                e, delta = (*items, ONE)[:2]
                near = e.at(self.guess) if isinstance(e, Polynomial) else e
                z = near - max(-delta, min(delta, near))
                z = self.unknown(z) if isinstance(e, Polynomial) else z
                return power(e + -z, 2 * ONE) * (ONE / 2) + delta * self._reduced("abs", [z])
        raise TypeError("the function has no exact form")

    def _largest(self, items: list[Any]) -> Any:
        """Return the largest of some numbers, or a helper that is held above some lines."""
        if not (lines := [item for item in items if not isinstance(item, Number)]):
            return max(items)
        helper = self.unknown(max(Polynomial.of(item).at(self.guess) for item in items))
        if any(line.degree > 1 for line in lines):
            raise TypeError("the largest of some quadratics is not linear")
        self.conditions += (Condition(helper + -e, is_hinge=[e] == lines) for e in items)
        return helper
