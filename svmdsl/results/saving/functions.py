"""A manifest's decision, in each of its forms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from svmdsl.compiler import Inputs
from svmdsl.data.parts import REST
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree, walk
from svmdsl.language.uses import uses
from svmdsl.problem import Array
from svmdsl.results.decisions import DecisionFunction, Formula, Hyperplane
from svmdsl.results.saving.archive import WHOLE, as_damage
from svmdsl.results.saving.entries import Entry
from svmdsl.results.stacking import Separate, Stacked, named_arrays
from svmdsl.results.voting import Vote


def params_of(entry: Entry, program: Program) -> dict[str, float]:
    declared = [param.name for param in program.all(tree.Param)]
    return {name: each.number() for name, each in entry.named(declared).items()}


def lengths_of(entry: Entry, program: Program) -> dict[str, int]:
    return {axis: each.whole(1) for axis, each in entry.named(program.axes).items()}


def function_of(
    entry: Entry, inputs: Inputs, width: int, scores: Sequence[int | None] = ()
) -> Hyperplane | Formula:
    """`scores` is the shape of one row's decision."""
    entry.require(not (entry["affine"] and entry["expression"]), "is of two kinds")
    if entry["affine"]:
        return _hyperplane(entry["affine"], width, scores)
    formula = _formula(entry["expression"], inputs)
    _try(formula, formula.inputs, width)
    return formula


def vote_of(entry: Entry, decision: Entry, inputs: Inputs, width: int, classes: int) -> Vote:
    sides, program = sides_of(entry["sides"], classes), inputs.program
    forms = decision["affine"], entry["stacked"], entry["separate"]
    alone = sum(map(bool, forms)) == 1 and bool(entry["stacked"]) == bool(decision["expression"])
    entry.require(alone and classes > 2, "does not fit the decision")
    if decision["affine"]:
        return Vote(_hyperplane(decision["affine"], width, [len(sides)]), sides, classes)
    if stacked := entry["stacked"]:
        axis = stacked["axis"].among(program.axes) if stacked["axis"] else None
        own = dict.fromkeys(stacked["arrays"].texts(), len(sides))
        formula = _formula(decision["expression"], inputs, own)
        stacked["arrays"].require(own.keys() <= named_arrays(formula).keys(), "names another array")
        _try(parts := Stacked(formula, axis, frozenset(own), len(sides)), formula.inputs, width)
        return Vote(parts, sides, classes)
    found = []
    for each in entry["separate"].each():
        if each["expression"]:
            params, lengths = params_of(each["params"], program), lengths_of(each["axes"], program)
            inputs = replace(inputs, params=params, lengths=lengths)
        found.append(function_of(each, inputs, width))
    entry["separate"].require(len(found) == len(sides), "does not have one for each part")
    return Vote(Separate(tuple(found)), sides, classes)


def sides_of(entry: Entry, classes: int) -> Array:
    """The two classes of each part. They must be every pair of some classes, or each of them
    against the rest, in order."""
    sides = entry.array([None, 2], WHOLE)
    codes = np.intersect1d(sides, np.arange(classes) + 1).tolist()
    pairs = len(codes) * (len(codes) - 1) // 2 == len(sides) and sides.all()
    wanted = [*combinations(codes, 2)] if pairs else [(REST, code) for code in codes]
    entry.require(len(codes) > 1 and np.array_equal(sides, wanted), "does not fit the classes")
    return sides


def _hyperplane(entry: Entry, width: int, scores: Sequence[int | None]) -> Hyperplane:
    return Hyperplane(entry["weights"].finite((*scores, width)), entry["offset"].finite(scores))


def _formula(entry: Entry, inputs: Inputs, stacked: Mapping[str, int] | None = None) -> Formula:
    program, needed = inputs.program, _needed(entry, inputs.program)
    arrays, values, duals = known_arrays(entry, program, inputs.lengths, needed, stacked)
    return Formula(replace(inputs, arrays=arrays), values, duals)


def _try(function: DecisionFunction, inputs: Inputs, width: int) -> None:
    """Evaluate the decision once, since only that shows the lengths of axes that are ranges. It
    need have no value at 0."""
    assert inputs.program.decision is not None
    sparse = any(not isinstance(each, np.ndarray) for each in inputs.arrays.values())
    origin = (csr_array if sparse else np.zeros)((1, width + len(inputs.program.decision.further)))
    with as_damage("its arrays do not fit its decision"), suppress(SvmError):
        function.on(origin)


def shape_of(axes: tuple[tree.Axis, ...], lengths: Mapping[str, int]) -> list[int | None]:
    return [axis if isinstance(axis, int) else lengths.get(str(axis)) for axis in axes]


def _needed(entry: Entry, program: Program) -> set[str]:
    """What the decision names, down to the lets that are stored."""
    assert program.decision is not None
    lets = {let.name for let in program.all(tree.Let)}
    # A kernel on every pair of rows need not be stored, and is then worked out from them.
    paired = {n for n in lets if (axes := program.shapes[n]) and len(set(axes)) < len(axes)}
    unstored = paired - entry["values"].of(dict).keys()
    return uses(program, program.decision, given=lets - unstored) - unstored


def known_arrays(
    entry: Entry,
    program: Program,
    lengths: Mapping[str, int],
    needed: set[str],
    stacked: Mapping[str, int] | None = None,
) -> list[dict[str, Any]]:
    """The data, the solved values and the duals that are needed. Those that are `stacked` have a
    further first axis of that length."""
    lets = {let.name for let in program.all(tree.Let)}
    data = needed & {each.name for each in program.all(tree.Data)}
    values = needed & (lets | {each.name for each in program.all(tree.Var)})
    duals = {name: c.axes for name, c in program.constraints.items() if f"dual({name})" in needed}
    # Version 1 also stored any value whose name an index or a parameter hides.
    nodes = walk(*program.statements)
    hidden = {each.name for each in nodes if isinstance(each, tree.Loop | tree.Parameter)}
    parts: dict[str, Mapping[str, tuple[tree.Axis, ...] | None]] = {
        "data": {name: program.shapes[name] for name in sorted(data)},
        "values": {name: program.shapes[name] for name in sorted(values)},
        "duals": duals,
    }

    def read(each: Entry, name: str, axes: tuple[tree.Axis, ...] | None) -> Any:
        first = [stacked[name]] if stacked and name in stacked else []
        return each.dense_or_sparse(None if axes is None else [*first, *shape_of(axes, lengths)])

    return [
        {
            name: read(each, f"dual({name})" if part == "duals" else name, shapes[name])
            for name, each in entry[part].named(shapes, hidden).items()
        }
        for part, shapes in parts.items()
    ]
