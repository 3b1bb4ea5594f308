"""Whether a model without one row is the same model less that row's own terms."""

from collections.abc import Collection

from svmdsl.fitting.specification import Specification
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.uses import is_known, uses
from svmdsl.language.walk import children, walk
from svmdsl.risk.reading.form import PrimalForm
from svmdsl.risk.reading.model import RiskForm


def is_separable(model: Specification, given: Collection[str]) -> bool:
    """Whether each row has only terms of its own in the model, with these parameters set."""
    (first, *later), is_coupled = model.risk_forms, model.program.once(_couples_rows, *given)
    return not later and _is_sum_over_rows(first) and not is_coupled


def _is_sum_over_rows(form: RiskForm) -> bool:
    """Whether every sum over the rows in the problem is of their own losses or multipliers. A mean
    margin is not, nor is a model in which each row is a feature of the others."""
    problem, axis, primal = form.as_written, form.written.row_axis, form.form
    if isinstance(primal, PrimalForm):
        weights = primal.variables.keys() - primal.coefficients
        if any(axis in primal.variables[name].entry.shape for name in weights):
            return False
    sums = [problem.objective, *(each.body for each in problem.relations)]
    sums += [argument for piece in problem.pieces.values() for argument in piece.arguments]
    summed = ((index, term) for each in sums for term in each for index in term.summed)
    return all(index in term.primal.indices for index, term in summed if index.axis == axis)


def _couples_rows(program: Program, *given: str) -> bool:
    """Whether the model works anything out from several rows before the solve, or depends on their
    number or their order. The defaults of the `given` parameters do not count."""
    stated = [
        each
        for each in program.statements
        if not isinstance(each, t.Let | t.Function | t.Score)
        and not (isinstance(each, t.Param) and each.name in given)
    ]
    used = {name for each in stated for name in uses(program, each)} & program.symbols.keys()
    bodies = filter(None, (program.symbols[name].body for name in used))
    return any(couples(node, program.row_axis) for node in walk(*stated, *bodies))


def couples(node: t.Node, axis: t.Axis | None) -> bool:
    """Whether the node itself works something out from several rows before the solve, or depends on
    their number or their order."""

    def is_row(part: t.Node) -> bool:
        return isinstance(part, t.Name) and part.symbol.over == axis

    parts = [each for each in children(node) if isinstance(each, t.Expr)]
    most = max((each.axes.count(axis) for each in parts), default=0)
    match node:
        case t.Name(name):
            return name == axis and node.symbol.kind == "axis"
        case t.Index(base, indices):
            pairs = zip(base.axes, indices, strict=False)
            return any(index and (own == axis) != is_row(index) for own, index in pairs)
        case t.Slice() | t.Rearranged() | t.Call("inv") if most:
            return True
        case t.Reduce(loops=loops):
            is_joined = any(each.over == axis for each in loops) or bool(most)
        case t.Binary("@", left):
            is_joined = left.axes[-1:] == (axis,)
        case _:
            is_joined = isinstance(node, t.Expr) and node.axes.count(axis) < most
    is_mean = getattr(node, "function", None) == "mean"
    return any(map(is_row, parts)) or (is_joined and (is_mean or is_known(node)))
