"""Each form of a solved decision as trees of operations on a new row, for every export."""

from svmdsl.compiler.known import Known, Leaf, positions
from svmdsl.compiler.labels import Label, Labels
from svmdsl.compiler.operations import apply, times
from svmdsl.compiler.tracing import Entries, Tracer, summed
from svmdsl.compiler.values import Value
from svmdsl.results.decisions import DecisionFunction, Formula, Hyperplane, decision_of
from svmdsl.results.stacking import Separate, Stacked
from svmdsl.shifted import as_dense


def traced(function: DecisionFunction) -> list[tuple[Known, Labels]]:
    """Return the function's columns in groups. Each is a tree, with the label that runs over its
    columns if it has more than one."""
    if isinstance(function, Separate):
        return [group for each in function.each for group in traced(each)]
    if isinstance(function, Hyperplane):
        *own, along = map(Label, function.weights.shape)
        terms = times(Leaf(function.weights, (*own, along)), Entries(positions((along,))))
        return [(apply("add", summed(terms, (along,)), Leaf(function.offset, (*own,))), (*own,))]
    formula, own_arrays, fits = function, {}, tuple[Label, ...]()
    if isinstance(function, Stacked):
        own_arrays = {name: as_dense(function.formula.named[name]) for name in function.own}
        formula = function.formula.changed({name: each[0] for name, each in own_arrays.items()})
        fits = (Label(function.count),)
    assert isinstance(formula, Formula)
    inputs, tracer = formula.inputs, Tracer(formula.inputs.program)
    inputs.supply(tracer, inputs.solved)
    constraints = {f"dual({name})": name for name in inputs.duals}
    for name, array in own_arrays.items():
        store = tracer.duals if name in constraints else tracer.values
        axes = (store[constraints[name]] if name in constraints else tracer.named(name)).axes
        store[constraints.get(name, name)] = Value.of(Leaf(array, (*fits, *axes)), axes)
    value = tracer.traced(decision_of(inputs.program))
    return [(value.known, (*fits, *value.axes))]
