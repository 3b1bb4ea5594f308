"""A solved decision as a tree of operations on a new row, and the shapes that an export looks for
in that tree.

The evaluator keeps whatever depends on a `symbolic` row as a tree, and works out all else as it
always does. It differs here only where it would pick entries by the row's numbers.
"""

import math
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from svmdsl.atoms.divide import DIVIDE
from svmdsl.atoms.log_weight import LogWeight, NotAWeight
from svmdsl.atoms.mean import Mean
from svmdsl.compiler.arithmetic import aligned, computed
from svmdsl.compiler.contraction import total
from svmdsl.compiler.evaluator import Evaluator, Frame
from svmdsl.compiler.known import ONE, Known, Leaf, Operation, positions, same_entries, scalar
from svmdsl.compiler.labels import minus, volume
from svmdsl.compiler.operations import apply, times
from svmdsl.compiler.symbolic import ROWS, Entries, Reduction, varies
from svmdsl.compiler.values import Value
from svmdsl.errors import Span
from svmdsl.language import tree
from svmdsl.language.spellings.applications import Application, operands
from svmdsl.language.uses import free_locals

_NEUTRAL = {"max": -math.inf, "logsumexp": -math.inf, "min": math.inf}
"""The entry that makes no difference to each reduction, where that is not 0."""


class Tracer(Evaluator):
    """An evaluator for which the decision's arguments are `Entries`."""

    def traced(self, decision: tree.Decision) -> Value:
        """Return the decision's value at a new row."""
        axes = self.labels(decision.parameter.axes)
        row = {decision.parameter.symbol: Value.of(Entries(positions(axes)), axes)}
        for place, each in enumerate(decision.further, volume(axes)):
            row[each.symbol] = Value.of(Entries(Leaf(np.array(place))))
        return self.value(decision.body, Frame(row))

    def _varies(self, node: tree.Expr | None, frame: Frame) -> bool:
        """Say whether a node depends on the new row."""
        names = () if node is None or frame.skipped else free_locals(node)
        return varies(*(frame.values[each] for each in names if each in frame.values))

    def _dispatch(self, node: tree.Expr, frame: Frame) -> Value:
        """The row less itself is 0. So a kernel of the row with itself, as in a ball, is seen to be
        constant."""
        value = super()._dispatch(node, frame)
        sides = applied(value.known, "subtract") if varies(value) else ()
        return Value.of(scalar(0), value.axes) if sides and _same(*sides) else value

    def _call(self, found: Application, frame: Frame, span: Span) -> Value:
        """A filter that depends on the row cannot leave entries out, so it makes them neutral."""
        if isinstance(found.atom, LogWeight) and self._varies(found.arguments[0], frame):
            raise NotAWeight("a weight in this sum of exponentials depends on the new row")
        node = found.over
        tests = operands(node and node.condition, "and")
        masks = [each for each in tests if self._varies(each, frame)]
        if not (node and masks):
            return super()._call(found, frame, span)
        if isinstance(found.atom, Mean):
            terms = replace(node, function="sum", atom=None)
            sums = terms, replace(terms, body=tree.Number(1.0), axes=())
            return computed(DIVIDE, *aligned(*(self.value(each, frame) for each in sums)))
        both = partial(tree.Logical, "and")
        neutral = tree.Number(_NEUTRAL.get(found.atom.name, 0.0))
        body = tree.Conditional(node.body, reduce(both, masks), neutral, axes=node.axes)
        fixed = [each for each in tests if not self._varies(each, frame)]
        node = replace(node, body=body, condition=reduce(both, fixed) if fixed else None)
        return super()._call(Application(found.atom, (body,), node), frame, span)

    def _choose(
        self, test: Value, then: tree.Expr, otherwise: tree.Expr, frame: Frame, span: Span
    ) -> Value:
        """A choice that depends on the row works out both branches."""
        if not varies(test):
            return super()._choose(test, then, otherwise, frame, span)
        return computed("where", *aligned(test, *(self.value(e, frame) for e in (then, otherwise))))

    def _index(self, node: tree.Index, frame: Frame) -> Value:
        """An index that depends on the row picks its entry by a sum with weights of 0 and 1. One
        that is out of range gives 0 / 0, which is no decision."""
        fixed = tuple(None if self._varies(each, frame) else each for each in node.indices)
        value = super()._index(replace(node, indices=fixed), frame)
        rest = (each for each, own in zip(node.indices, fixed, strict=True) if own is None)
        for label, index in zip(value.axes, rest, strict=False):
            if index is not None:
                place = apply("subtract", self.value(index, frame).known, ONE)
                hits = apply("equal", positions((label,)), place)
                parts = (total(each, (label,)) for each in (times(hits, value.known), hits))
                value = Value.of(apply("divide", *parts), minus(value.axes, (label,)))
        return value


def applied(node: Known, *names: str) -> tuple[Known, ...]:
    """Return the node's operands if it applies one of these NumPy functions entry by entry."""
    if type(node) is not Operation:
        return ()
    own = node.function
    return node.operands if (own if isinstance(own, str) else own.ufunc) in names else ()


def factored(node: Known) -> tuple[Known, list[Known]]:
    """Write a node as a constant times some factors that depend on the new row."""
    constant: Known = ONE
    factors: list[Known] = []
    for each in node.factors():
        if not varies(each):
            constant = times(constant, each)
        elif (sides := applied(each, "divide")) and not varies(sides[1]):
            above, more = factored(sides[0])
            constant, factors = times(constant, apply("divide", above, sides[1])), factors + more
        else:
            factors.append(each)
    return constant, factors


def _same(a: Known, b: Known) -> bool:
    """Say whether two nodes are plainly one array."""
    if isinstance(a, Entries) and isinstance(b, Entries):
        a, b = a.places, b.places
    return a is b or (isinstance(a, Leaf) and isinstance(b, Leaf) and same_entries(a, b))


def as_distance(node: Known) -> tuple[Known, Known, Known] | None:
    """Return p, q and c, if the node is Σ c·(p - q)² for a vector p of the new row's, constant
    vectors q, and a weight c for each of their entries."""
    if not (isinstance(node, Reduction) and node.function == "add"):
        return None
    weight, factors = factored(node.operands[0])
    if len(factors) == 1 and (base := applied(factors[0], "square")):
        scale, factors = factored(base[0])
        weight, factors = times(weight, scale, scale), factors * 2
    sides = [side for each in factors for side in applied(each, "subtract")]
    if len(factors) != 2 or len(sides) != 4 or not all(map(_same, sides[:2], sides[2:])):
        return None
    q, p = sorted(sides[:2], key=varies)
    is_plain = {*p.labels} == {ROWS, *node.over} and {*weight.labels} <= {*node.over} <= {*q.labels}
    return (p, q, weight) if is_plain and not varies(q) else None
