"""A result to the current version of the format."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from svmdsl.data import Schema
from svmdsl.data.arrays import is_sparse
from svmdsl.data.binding import MatrixColumns
from svmdsl.data.cells import spelling
from svmdsl.data.roles import Roles
from svmdsl.errors import SvmError
from svmdsl.files import replacing
from svmdsl.language import Program
from svmdsl.results import Predictor, Result
from svmdsl.results.decisions import Formula
from svmdsl.results.saving import archive
from svmdsl.results.saving.archive import REAL, WHOLE, Damage
from svmdsl.results.saving.reading import interpreted


def check_savable(program: Program) -> None:
    """Refuse, before the solve, a model whose result could predict nothing."""
    if program.decision is None:
        raise SvmError(
            f"cannot save a fit of {program.source.name}: it has no decision to predict with",
            help="add a line such as decision(x[d]) = w @ x + b",
        )


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write what predicting needs, whole or not at all."""
    check_savable(result.program)
    if not result.solved:
        raise SvmError(
            f"there is no fit to save: the result is {result.status}", help=result.reason
        )
    predictor = result.fitted()
    further = predictor.schema.options.arrays.values()
    for given in (result.data.name, result.program.source.name, *further):
        with suppress(OSError, ValueError):
            if os.path.samefile(os.path.expanduser(given), path):
                raise SvmError(
                    f"cannot save the fit as {os.fspath(path)}: the solve read that file",
                    help="give the fit a name of its own",
                )
    members = _Members({archive.SOURCE: result.program.source.text.encode()})
    manifest = {
        "model": result.model,
        "task": predictor.task,
        "params": {n: v if math.isfinite(v) else str(v) for n, v in result.params.items()},
        "features": _features(predictor.schema, members),
        "target": _target(predictor.schema),
        "decision": _decision(predictor, members),
    }
    with replacing(path) as scratch:
        archive.pack(scratch, manifest, members)
        try:  # so that a file is never found unusable after its data has gone
            interpreted(*archive.unpack(os.fspath(scratch)))
        except Damage as damage:
            raise SvmError(f"cannot save this fit, as it would not open again: {damage}") from None


class _Members(dict[str, bytes]):
    def add(self, array: Any, dtype: np.dtype = REAL) -> Any:
        """Keep an array, and give what stands for it in the manifest."""
        if is_sparse(array):
            rows = array.tocsr()
            return {
                "shape": list(map(int, rows.shape)),
                "data": self.add(rows.data),
                "indices": self.add(rows.indices, WHOLE),
                "indptr": self.add(rows.indptr, WHOLE),
            }
        name = f"{len(self)}.npy"
        self[name] = archive.to_npy(array, dtype)
        return name

    def add_each(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.add(arrays[name]) for name in sorted(arrays)}


def _features(schema: Schema, members: _Members) -> dict[str, Any]:
    matrix, origin, scaling = schema.request.matrix, schema.origin, schema.scaling
    table = grid = None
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
        "scaling": scaling and members.add_each({"mean": scaling.mean, "scale": scaling.scale}),
    }


def _key(schema: Schema, name: str) -> str | None:
    key = schema.options.columns.get(name)
    return None if key is None else str(key)


def _target(schema: Schema) -> dict[str, Any] | None:
    label, coding = schema.request.label, schema.coding
    if label is None:
        return None
    classes = None
    if coding:
        dtype = np.dtype(coding.dtype)
        classes = {
            "labels": [float(v) if isinstance(v, np.floating) else v for v in coding.values],
            "type": "str" if dtype.kind == "U" else "float64" if dtype.itemsize > 8 else dtype.name,
            "rest": coding.rest,
            "only": [spelling(each) for each in schema.options.classes],
        }
    return {"name": label.name, "key": _key(schema, label.name), "classes": classes}


def _decision(predictor: Predictor, members: _Members) -> dict[str, Any]:
    """A hyperplane is kept as that, however the model writes it, so it holds no training rows."""
    affine = expression = None
    if plane := predictor.affine:
        affine = members.add_each({"weights": plane.weights, "offset": plane.offset})
    elif isinstance(formula := predictor.decision, Formula):
        expression = {
            "data": members.add_each(formula.inputs.arrays),
            "values": members.add_each(formula.values),
            "duals": members.add_each(formula.duals),
        }
    return {
        "axes": {name: int(length) for name, length in predictor.lengths.items()},
        "zero": predictor.rounding,
        "affine": affine,
        "expression": expression,
    }
