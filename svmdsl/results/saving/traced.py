"""Each form of a solved decision as trees of operations on a new row, for every export."""

from svmdsl.compiler.contraction import total
from svmdsl.compiler.known import Known, Leaf, positions
from svmdsl.compiler.labels import Label, Labels
from svmdsl.compiler.operations import apply, times
from svmdsl.compiler.symbolic import Entries
from svmdsl.compiler.tracing import Tracer
from svmdsl.results.decisions import DecisionFunction, Formula, Hyperplane, decision_of
from svmdsl.results.stacking import Separate, Stacked, supply_stacked
from svmdsl.shifted import as_dense


def traced(function: DecisionFunction) -> list[tuple[Known, Labels]]:
    """Return the function's columns in groups. Each is a tree, with the label that runs over its
    columns if it has more than one."""
    if isinstance(function, Separate):
        return [group for each in function.each for group in traced(each)]
    if isinstance(function, Hyperplane):
        *own, along = map(Label, function.weights.shape)
        terms = times(Leaf(function.weights, (*own, along)), Entries(positions((along,))))
        return [(apply("add", total(terms, (along,)), Leaf(function.offset, (*own,))), (*own,))]
    formula, own_arrays, fits = function, {}, tuple[Label, ...]()
    if isinstance(function, Stacked):
        own_arrays = {name: as_dense(function.formula.named[name]) for name in function.own}
        formula = function.formula.changed({name: each[0] for name, each in own_arrays.items()})
        fits = (Label(function.count),)
    assert isinstance(formula, Formula)
    inputs, tracer = formula.inputs, Tracer(formula.inputs.program)
    inputs.supply(tracer, inputs.solved)
    if fits:
        supply_stacked(tracer, inputs.duals, own_arrays, fits[0])
    value = tracer.traced(decision_of(inputs.program))
    return [(value.known, (*fits, *value.axes))]
