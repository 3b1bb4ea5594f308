"""A file of any version of the format to a `Predictor`.

Files of version 1 are in users' hands, so this must read them for ever.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from svmdsl import language
from svmdsl.compiler import Inputs
from svmdsl.errors import SvmError
from svmdsl.kernels import representer_form
from svmdsl.language import Program, tree, walk
from svmdsl.language.uses import uses
from svmdsl.results import Predictor
from svmdsl.results.decisions import Formula, Hyperplane
from svmdsl.results.saving import archive
from svmdsl.results.saving.archive import Damage, as_damage
from svmdsl.results.saving.entries import Entry
from svmdsl.results.saving.schema import from_record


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
    top = Entry(manifest, members)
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
    (width,) = _shape(program.decision.parameter.axes, lengths)
    decision["axes"].require(width, "lacks the number of features")
    assert width is not None
    scores = () if program.class_axis is None else (lengths[program.class_axis],)
    schema = from_record(top, program, width, scores)
    zero = decision["zero"].number()
    decision["zero"].require(0 <= zero < np.inf, "is out of range")
    decision.require(not (decision["affine"] and decision["expression"]), "is of two kinds")
    if plane := decision["affine"]:
        weights, offset = plane["weights"].finite((*scores, width)), plane["offset"].finite(scores)
        return Predictor(name, program, params, lengths, schema, Hyperplane(weights, offset), zero)
    arrays, values, duals = _known(decision["expression"], program, lengths)
    formula = Formula(Inputs(program, arrays, params, lengths), values, duals)
    # Only evaluating shows the lengths of axes that are ranges. It need have no value at 0.
    with as_damage("its arrays do not fit its decision"), suppress(SvmError):
        formula.on(_origin(width, any(not isinstance(a, np.ndarray) for a in arrays.values())))
    return Predictor(name, program, params, lengths, schema, formula, zero)


def _origin(width: int, sparse: bool) -> Any:
    from scipy.sparse import csr_array

    return csr_array((1, width)) if sparse else np.zeros((1, width))


def _shape(axes: tuple[tree.Axis, ...], lengths: Mapping[str, int]) -> list[int | None]:
    return [axis if isinstance(axis, int) else lengths.get(str(axis)) for axis in axes]


def _known(entry: Entry, program: Program, lengths: Mapping[str, int]) -> list[dict[str, Any]]:
    """The data, the solved values and the duals that the decision names."""
    assert program.decision is not None
    lets = {let.name for let in program.all(tree.Let)}
    # A kernel on every pair of rows need not be stored, and is then worked out from them.
    paired = {n for n in lets if (axes := program.shapes[n]) and len(set(axes)) < len(axes)}
    lets -= paired - entry["values"].of(dict).keys()
    needed = uses(program, program.decision, given=lets)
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
