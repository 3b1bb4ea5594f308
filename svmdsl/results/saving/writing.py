"""A result to the current version of the format."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from typing import Any

from svmdsl.compiler import Inputs
from svmdsl.errors import SvmError
from svmdsl.files import replacing
from svmdsl.language import Program
from svmdsl.results import Predictor, Result
from svmdsl.results.decisions import Formula
from svmdsl.results.saving import archive
from svmdsl.results.saving.archive import Damage
from svmdsl.results.saving.entries import Members
from svmdsl.results.saving.reading import interpreted
from svmdsl.results.saving.schema import to_record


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
    members = Members({archive.SOURCE: result.program.source.text.encode()})
    manifest = {
        "model": result.model,
        "kernel": result.kernel,
        "task": predictor.task,
        "params": {n: v if math.isfinite(v) else str(v) for n, v in result.params.items()},
        **to_record(predictor.schema, members),
        "decision": _decision(predictor, members),
        "scores": predictor.scorer
        and _known(predictor.scorer.fixed, members) | {"read": list(predictor.scorer.read)},
        "metrics": list(predictor.metrics),
    }
    with replacing(path, result.input_files) as scratch:
        archive.pack(scratch, manifest, members)
        try:  # so that a file is never found unusable after its data has gone
            interpreted(*archive.unpack(os.fspath(scratch)))
        except Damage as damage:
            raise SvmError(f"cannot save this fit, as it would not open again: {damage}") from None


def _known(inputs: Inputs, members: Members) -> dict[str, Any]:
    return {
        "data": members.add_each(inputs.arrays),
        "values": members.add_each(inputs.solved),
        "duals": members.add_each(inputs.duals),
    }


def _decision(predictor: Predictor, members: Members) -> dict[str, Any]:
    """A hyperplane is kept as that, however the model writes it, so it holds no training rows."""
    affine = expression = None
    if plane := predictor.affine:
        affine = members.add_each({"weights": plane.weights, "offset": plane.offset})
    elif isinstance(formula := predictor.decision, Formula):
        known = replace(formula.inputs, solved=formula.values, duals=formula.duals)
        expression = _known(known, members)
    return {
        "axes": {name: int(length) for name, length in predictor.lengths.items()},
        "zero": predictor.rounding,
        "affine": affine,
        "expression": expression,
    }
