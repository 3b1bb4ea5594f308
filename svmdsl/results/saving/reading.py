"""A file of any version of the format to a `Predictor`.

Files of version 1 are in users' hands, so this must read them for ever.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from svmdsl import language
from svmdsl.compiler import Inputs
from svmdsl.data import DataOptions, Request, Schema, Wanted
from svmdsl.data.binding import MatrixColumns, Origin
from svmdsl.data.features import Encoding, Scaler
from svmdsl.data.labels import Classes
from svmdsl.data.roles import Roles
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree, walk
from svmdsl.language.uses import uses
from svmdsl.results import Predictor
from svmdsl.results.decisions import Formula, Hyperplane
from svmdsl.results.saving import archive
from svmdsl.results.saving.archive import WHOLE, Damage, as_damage
from svmdsl.results.saving.entries import Entry

_LABEL_TYPES = [
    *("object", "str", "bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]
_LABELS: dict[str | None, Literal["binary", "classes", "values"]] = {
    "binary": "binary",
    "multiclass": "classes",
    "regression": "values",
}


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
        program = language.parse(source, f"<{name}>")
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
    schema = _schema(top["features"], top["target"], program, width, scores)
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
    return [axis if isinstance(axis, int) else lengths.get(axis) for axis in axes]


def _known(entry: Entry, program: Program, lengths: Mapping[str, int]) -> list[dict[str, Any]]:
    """The data, the solved values and the duals that the decision names."""
    assert program.decision is not None
    lets = {let.name for let in program.all(tree.Let)}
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


def _schema(
    features: Entry, target: Entry, program: Program, width: int, scores: tuple[int, ...]
) -> Schema:
    """`scores` is the shape of one row's decision."""
    declared = {each.name: Wanted(each.name, each.axes) for each in program.all(tree.Data)}
    named = {}
    if features["name"]:
        named[features["name"].among([n for n in declared if len(declared[n].axes) == 2])] = (
            features
        )
    if program.target:
        named[target["name"].among([program.target])] = target
    request = Request(tuple(declared[n] for n in named), program.target, _LABELS.get(program.task))
    keys = {name: entry["key"].of(str) for name, entry in named.items() if entry["key"]}
    origin: Origin = None
    columns: tuple[Encoding, ...] = ()
    found = width
    features.require(not (features["table"] and features["matrix"]), "is of two kinds")
    if features["table"]:
        origin, columns = _table(features["table"])
        found = sum(len(column.names) for column in columns)
    elif features["matrix"]:
        origin = _grid(features["matrix"])
        found = origin.width if origin.kept is None else len(origin.kept)
    features.require(found == width, f"describes {found} features, and the decision takes {width}")
    features.require(origin is None or request.matrix, "has no name")
    scaling = None
    if entry := features["scaling"]:
        scaling = Scaler(entry["mean"].finite([width]), entry["scale"].finite([width]))
        entry["scale"].require((scaling.scale > 0).all(), "is not positive")
    coding, only = None, tuple[str, ...]()
    if request.labels in ("binary", "classes") and (entry := target["classes"]):
        coding, only = _classes(entry, scores), entry["only"].texts()
    options = DataOptions(classes=only, columns=keys)
    return Schema(request, options, origin, columns, None, coding, scaling)


def _table(entry: Entry) -> tuple[Roles, tuple[Encoding, ...]]:
    names, used = entry["columns"].texts(), entry["used"].each()
    places = tuple(each["column"].whole(1, len(names)) - 1 for each in used)
    label = entry["label"].whole(1, len(names)) - 1 if entry["label"] else None
    entry.require(len({*places, label}) == len(places) + 1, "uses a column twice")
    columns = (
        Encoding(names[k], e["categories"].texts()) for k, e in zip(places, used, strict=True)
    )
    return Roles(names, entry["header"].of(bool), places, label), tuple(columns)


def _grid(entry: Entry) -> MatrixColumns:
    width, base = entry["width"].whole(1), entry["first_index"].whole(0, 1)
    if not entry["used"]:
        return MatrixColumns(width, base)
    kept = entry["used"].array([None], WHOLE)
    entry["used"].require(((kept >= 1) & (kept <= width)).all(), "is out of range")
    return MatrixColumns(width, base, tuple((kept - 1).tolist()))


def _classes(entry: Entry, scores: tuple[int, ...]) -> Classes:
    labels, dtype = entry["labels"].of(list), entry["type"].among(_LABEL_TYPES)
    with as_damage("its classes are not of their type"), np.errstate(all="raise"):
        plain = all(type(label) in (str, int, float, bool) for label in labels)
        entry.require(plain and np.array(labels, dtype).tolist() == labels, "is not of its type")
    rest = entry["rest"].of(bool)
    fits = (len(labels),) == (scores or (2,)) and len(set(labels)) == len(labels)
    entry.require(fits and not (rest and scores), "does not fit the decision")
    return Classes(tuple(labels), dtype, binary=not scores, rest=rest)
