"""A `Schema` to its part of the manifest, and back.

Whatever a schema learns must be written here, and have a default in `reading.py` for older fits.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl.data import DataOptions, Request, Schema, Wanted
from svmdsl.data.cells import spelling
from svmdsl.data.features import Encoding
from svmdsl.data.labels import Classes
from svmdsl.data.roles import MatrixColumns, Origin, Roles
from svmdsl.data.scaling import Scaler
from svmdsl.language import Program
from svmdsl.options import SCALES
from svmdsl.results.request import request_of
from svmdsl.results.saving.archive import as_damage
from svmdsl.results.saving.entries import WHOLE, Entry, Members

_LABEL_TYPES = [
    *("object", "str", "bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]


def to_record(schema: Schema, members: Members) -> dict[str, Any]:
    """Write the manifest's `features`, `target` and `vectors`, and add their arrays."""
    vectors = {each.name: _vector(schema, each) for each in _further(schema.request)}
    return {"features": _features(schema, members), "target": _target(schema), "vectors": vectors}


def _further(request: Request) -> list[Wanted]:
    """List what the decision and the scores read from new rows, beside features and labels."""
    return [each for each in request.others if each.name in (*request.arguments, *request.scored)]


def _vector(schema: Schema, wanted: Wanted) -> dict[str, Any]:
    column = schema.origin.vectors.get(wanted.name) if isinstance(schema.origin, Roles) else None
    categories = schema.categories.get(wanted.categories or "")
    return {
        "key": _key(schema, wanted.name),
        "column": None if column is None else column + 1,
        "categories": categories and _labels(categories),
    }


def _labels(classes: Classes) -> dict[str, Any]:
    dtype = np.dtype(classes.dtype)
    labels = [float(each) if isinstance(each, np.floating) else each for each in classes.values]
    kind = "str" if dtype.kind == "U" else "float64" if dtype.itemsize > 8 else dtype.name
    return {"labels": labels, "type": kind}


def _features(schema: Schema, members: Members) -> dict[str, Any]:
    matrix, origin, scaling = schema.request.matrix, schema.origin, schema.scaling
    table = grid = None
    scales = {"mean": scaling.mean, "scale": scaling.scale} if scaling else {}
    if isinstance(origin, Roles) and origin.features:
        used = zip(origin.features, schema.columns, strict=True)
        table = {
            "header": origin.has_header,
            "columns": list(origin.names),
            "label": None if origin.label is None else origin.label + 1,
            "used": [{"column": k + 1, "categories": list(f.categories)} for k, f in used],
        }
    elif isinstance(origin, MatrixColumns) and matrix:
        kept = None if origin.kept is None else members.add(np.add(origin.kept, 1), WHOLE)
        grid = {"width": int(origin.width), "first_index": origin.base, "used": kept}
    return {
        "name": matrix and matrix.name,
        "key": matrix and _key(schema, matrix.name),
        "table": table,
        "matrix": grid,
        "filling": None if schema.filling is None else members.add(schema.filling),
        "scaling": scaling and {"kind": scaling.kind, **members.add_each(scales)},
    }


def _key(schema: Schema, name: str) -> str | None:
    """Return the column or key that `--column` gave this array, if any."""
    key = schema.options.columns.get(name)
    return None if key is None else str(key)


def _target(schema: Schema) -> dict[str, Any] | None:
    label, coding = schema.request.label, schema.coding
    if label is None:
        return None
    only = [spelling(each) for each in schema.options.classes]
    classes = coding and dict(_labels(coding), rest=coding.rest, only=only, others=coding.others)
    return {"name": label.name, "key": _key(schema, label.name), "classes": classes}


def from_record(
    record: Entry, program: Program, shape: tuple[int, ...], scores: tuple[int, ...]
) -> Schema:
    """Read the schema. `shape` is that of one row's features. `scores` holds the number of classes,
    and is empty for a fit with one decision for two classes."""
    width, row_shape = math.prod(shape), shape if len(shape) > 1 else ()
    features, target = record["features"], record["target"]
    request = request_of(program.written or program)
    further = {each.name: each for each in _further(request)}
    vectors = record["vectors"].named(further)
    named = dict(vectors)
    for wanted, entry in ((request.matrix, features), (request.label, target)):
        if wanted:
            named[entry["name"].among([wanted.name])] = entry
    keys = {name: entry["key"].of(str) for name, entry in named.items() if entry["key"]}
    origin: Origin = None
    columns: tuple[Encoding, ...] = ()
    found = width
    features.require(not (features["table"] and features["matrix"]), "is of two kinds")
    if features["table"]:
        origin, columns = _table(features["table"])
        most = len(origin.names)
        places = {n: e["column"].whole(1, most) - 1 for n, e in vectors.items() if e["column"]}
        origin = replace(origin, vectors=places)
        found = sum(len(column.names) for column in columns)
    elif features["matrix"]:
        origin = _matrix(features["matrix"])
        found = origin.width if origin.kept is None else len(origin.kept)
    features.require(found == width, f"describes {found} features, and the decision takes {width}")
    features.require(origin is None or request.matrix, "has no name")
    scaling = None
    if entry := features["scaling"]:
        mean, scale = (entry[key].finite([width]) for key in ("mean", "scale"))
        scaling = Scaler(mean, scale, entry["kind"].among(SCALES))
        entry["scale"].require((scaling.scale > 0).all(), "is not positive")
    coding, only = None, tuple[str, ...]()
    if request.labels in ("binary", "classes") and (entry := target["classes"]):
        coding, only = _classes(entry, scores), entry["only"].texts()
    filling = features["filling"].finite([width]) if features["filling"] else None
    options = DataOptions(classes=only, columns=keys, fill_missing=filling is not None)
    categories = {
        axis: Classes(*_values(entry["categories"]), binary=False)
        for name, entry in vectors.items()
        if (axis := further[name].categories) and entry["categories"]
    }
    return Schema(
        request, options, origin, columns, None, coding, scaling, categories, row_shape, filling
    )


def _table(entry: Entry) -> tuple[Roles, tuple[Encoding, ...]]:
    names, used = entry["columns"].texts(), entry["used"].each()
    places = tuple(each["column"].whole(1, len(names)) - 1 for each in used)
    label = entry["label"].whole(1, len(names)) - 1 if entry["label"] else None
    entry.require(len({*places, label}) == len(places) + 1, "uses a column twice")
    categories = [each["categories"].texts() for each in used]
    columns = map(Encoding, [names[place] for place in places], categories)
    return Roles(names, entry["header"].of(bool), places, label), tuple(columns)


def _matrix(entry: Entry) -> MatrixColumns:
    width, base = entry["width"].whole(1), entry["first_index"].whole(0, 1)
    if not entry["used"]:
        return MatrixColumns(width, base)
    kept = entry["used"].array([None], WHOLE)
    entry["used"].require(((kept >= 1) & (kept <= width)).all(), "is out of range")
    return MatrixColumns(width, base, tuple((kept - 1).tolist()))


def _values(entry: Entry) -> tuple[tuple[Any, ...], str]:
    """Read some labels, and the name of their NumPy type."""
    labels, dtype = entry["labels"].of(list), entry["type"].among(_LABEL_TYPES)
    with as_damage("its classes are not of their type"), np.errstate(all="raise"):
        plain = all(type(label) in (str, int, float, bool) for label in labels)
        entry.require(plain and np.array(labels, dtype).tolist() == labels, "is not of its type")
    return tuple(labels), dtype


def _classes(entry: Entry, scores: tuple[int, ...]) -> Classes:
    (labels, dtype), rest = _values(entry), entry["rest"].of(bool)
    fits = (len(labels),) == (scores or (2,)) and len(set(labels)) == len(labels)
    entry.require(fits and not (rest and scores), "does not fit the decision")
    return Classes(tuple(labels), dtype, not scores, rest, entry["others"].texts())
