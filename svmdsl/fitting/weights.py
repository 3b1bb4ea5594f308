"""Which of a model's data are row weights, as its normal form shows."""

from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.walk import unindexed
from svmdsl.normal.problem import Expanded
from svmdsl.normal.terms import Entry, Sum


def weight_names(problem: Expanded, program: Program) -> set[str]:
    """Name the vectors over the rows that multiply each row's whole loss: in the objective, in a
    budget on the sum of the losses, or, as in a dual, in the upper bound of each row's variable."""
    axis = program.row_axis

    def common(terms: Sum) -> set[str]:
        """Name the vectors that multiply every one of these terms."""
        found = [
            {name for base, power in term.factors if power > 0 for name in _vectors(base, program)}
            for term in terms
        ]
        return set.intersection(*found) if found else set()

    def losses(terms: Sum) -> Sum:
        return tuple(e for e in terms if e.unknown and any(i.axis == axis for i in e.summed))

    limits = [variable.upper or () for variable in problem.variables.values()]
    for body in (each.body for each in problem.relations if each.operator != "=="):
        unknowns = [term for term in body if term.unknown]
        is_bound = len(unknowns) == 1 and unknowns[0].scale < 0 and not unknowns[0].summed
        limits.append(tuple(e for e in body if not e.unknown) if is_bound else losses(body))
    return common(losses(problem.objective)) or set().union(*map(common, limits))


def _vectors(node: t.Node, program: Program) -> set[str]:
    """Name the vectors of data that are factors of a known expression, other than the labels."""
    match unindexed(node):
        case Entry(array=t.Expr() as inner) | t.Binary("/", inner):
            return _vectors(inner, program)
        case Entry(symbol=symbol) | t.Name(symbol=symbol) if symbol.body:
            return _vectors(symbol.body, program)
        case Entry(symbol=symbol) | t.Name(symbol=symbol) if symbol.kind == "data":
            is_vector = symbol.axes == (program.row_axis,) and not symbol.positions
            return {symbol.name} - {program.target} if is_vector else set()
        case t.Binary("*", left, right):
            return _vectors(left, program) | _vectors(right, program)
        case t.Conditional(then, _, otherwise):
            return _vectors(then, program) & _vectors(otherwise, program)
    return set()
