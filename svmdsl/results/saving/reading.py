"""A file of any version of the format to a `Predictor`.

Files of version 1 are in users' hands, so this must read them for ever.
"""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl import language
from svmdsl.compiler import Inputs
from svmdsl.errors import SvmError
from svmdsl.kernels import KERNELS, representer_form
from svmdsl.language import Program, tree, walk
from svmdsl.language.scores import score_needs
from svmdsl.language.uses import uses
from svmdsl.results import Predictor
from svmdsl.results.decisions import Formula, Hyperplane
from svmdsl.results.saving import archive
from svmdsl.results.saving.archive import Damage, as_damage
from svmdsl.results.saving.entries import Entry
from svmdsl.results.saving.schema import from_record
from svmdsl.results.saving.versions import upgraded
from svmdsl.results.scoring import Scorer


def load_fit(path: str | os.PathLike[str]) -> Predictor:
    """The fit that `svmdsl solve --save` or `Result.save` wrote."""
    if not isinstance(path, str | os.PathLike):
        raise SvmError(f"load_fit takes a file's path, and it was given a {type(path).__name__}")
    name = os.fspath(path)
    try:
        return interpreted(*archive.unpack(name))
    except Damage as damage:
        raise SvmError(
            f"the fit {name} is damaged: {damage}", help="copy it again, or solve and save again"
        ) from None


def interpreted(manifest: dict[str, Any], members: Mapping[str, bytes]) -> Predictor:
    top = Entry(upgraded(manifest), members)
    name = top["model"].of(str)
    with as_damage(f"{archive.SOURCE} cannot be read"):
        source = members[archive.SOURCE].decode()
    try:
        program = representer_form(language.parse(source, f"<{name}>"))
    except SvmError as error:
        raise Damage(f"its model has a fault: {error.message}") from None
    top["task"].require(top["task"].of(str) == program.task, "is not that of the model")
    declared = [param.name for param in program.all(tree.Param)]
    params = {key: entry.number() for key, entry in top["params"].named(declared).items()}
    decision = top["decision"]
    lengths = {axis: e.whole(1) for axis, e in decision["axes"].named(program.axes).items()}
    assert program.decision is not None
    shape = tuple(filter(None, _shape(program.decision.parameter.axes, lengths)))
    whole = len(shape) == len(program.decision.parameter.axes)
    decision["axes"].require(whole, "lacks the number of features")
    classes = () if program.class_axis is None else (lengths[program.class_axis],)
    schema, width = from_record(top, program, shape, classes), math.prod(shape)
    zero = decision["zero"].number()
    decision["zero"].require(0 <= zero < np.inf, "is out of range")
    decision.require(not (decision["affine"] and decision["expression"]), "is of two kinds")
    function: Hyperplane | Formula
    if plane := decision["affine"]:
        own = program.decision.body.axes
        scores = classes if own and classes else _shape(own, lengths)
        weights, offset = plane["weights"].finite((*scores, width)), plane["offset"].finite(scores)
        function = Hyperplane(weights, offset)
    else:
        needed = _needed(decision["expression"], program)
        arrays, values, duals = _known(decision["expression"], program, lengths, needed)
        function = Formula(Inputs(program, arrays, params, lengths), values, duals)
        sparse = any(not isinstance(each, np.ndarray) for each in arrays.values())
        # Only evaluating shows the lengths of axes that are ranges. It need have no value at 0.
        with as_damage("its arrays do not fit its decision"), suppress(SvmError):
            function.on(_origin(width + len(program.decision.further), sparse))
    scorer = None
    if program.all(tree.Score):
        # The decision may have dropped points of a feature space, and the scores have not.
        spaces = {each.name for each in (program.written or program).all(tree.Kernel)}
        sure = {axis: length for axis, length in lengths.items() if axis not in spaces}
        arrays, values, duals = _known(top["scores"], program, sure, score_needs(program)[1])
        fixed = Inputs(program, arrays, params, lengths, solved=values, duals=duals)
        scorer = Scorer(fixed, top["scores"]["read"].texts())
    kernel = top["kernel"].among(KERNELS) if top["kernel"] else None
    found = Predictor(name, program, params, lengths, schema, function, zero, scorer)
    return replace(found, kernel=kernel, metrics=top["metrics"].texts())


def _origin(width: int, sparse: bool) -> Any:
    from scipy.sparse import csr_array

    return csr_array((1, width)) if sparse else np.zeros((1, width))


def _shape(axes: tuple[tree.Axis, ...], lengths: Mapping[str, int]) -> list[int | None]:
    return [axis if isinstance(axis, int) else lengths.get(str(axis)) for axis in axes]


def _needed(entry: Entry, program: Program) -> set[str]:
    """What the decision names, down to the lets that are stored."""
    assert program.decision is not None
    lets = {let.name for let in program.all(tree.Let)}
    # A kernel on every pair of rows need not be stored, and is then worked out from them.
    paired = {n for n in lets if (axes := program.shapes[n]) and len(set(axes)) < len(axes)}
    unstored = paired - entry["values"].of(dict).keys()
    return uses(program, program.decision, given=lets - unstored) - unstored


def _known(
    entry: Entry, program: Program, lengths: Mapping[str, int], needed: set[str]
) -> list[dict[str, Any]]:
    """The data, the solved values and the duals that are needed."""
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
    return [
        {
            name: each.dense_or_sparse(None if (a := shapes[name]) is None else _shape(a, lengths))
            for name, each in entry[part].named(shapes, hidden).items()
        }
        for part, shapes in parts.items()
    ]
