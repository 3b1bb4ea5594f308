"""A result to the current version of the format."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from svmdsl.compiler import Inputs
from svmdsl.errors import SvmError
from svmdsl.files import replacing
from svmdsl.language import Program
from svmdsl.results import Result
from svmdsl.results.calibration import Calibration
from svmdsl.results.decisions import DecisionFunction, Formula, Hyperplane
from svmdsl.results.saving import archive
from svmdsl.results.saving.archive import WHOLE, Damage
from svmdsl.results.saving.entries import Members
from svmdsl.results.saving.reading import interpreted
from svmdsl.results.saving.schema import to_record
from svmdsl.results.stacking import Separate, Stacked
from svmdsl.results.voting import Vote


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
        "params": _numbers(predictor.params),
        **to_record(predictor.schema, members),
        "decision": {
            "axes": _whole(predictor.lengths),
            "zero": predictor.rounding,
            **_function(predictor.vote.parts if predictor.vote else predictor.decision, members),
        },
        "parts": predictor.vote and _parts(predictor.vote, members),
        "probability": predictor.calibration and _probability(predictor.calibration, members),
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


def _numbers(params: Mapping[str, float]) -> dict[str, float | str]:
    return {name: each if math.isfinite(each) else str(each) for name, each in params.items()}


def _whole(lengths: Mapping[str, int]) -> dict[str, int]:
    return {name: int(length) for name, length in lengths.items()}


def _function(function: DecisionFunction, members: Members) -> dict[str, Any]:
    """The manifest's entry for a decision. A hyperplane is kept as its weights, however the model
    writes it, so it holds no training rows."""
    affine = expression = None
    function = function.formula if isinstance(function, Stacked) else function
    if isinstance(function, Hyperplane):
        affine = members.add_each({"weights": function.weights, "offset": function.offset})
    elif isinstance(function, Formula):
        known = replace(function.inputs, solved=function.values, duals=function.duals)
        expression = _known(known, members)
    return {"affine": affine, "expression": expression}


def _parts(vote: Vote, members: Members) -> dict[str, Any]:
    stacked = separate = None
    if isinstance(parts := vote.parts, Stacked):
        stacked = {"axis": parts.axis, "arrays": sorted(parts.own)}
    elif isinstance(parts, Separate):
        separate = [_separate(each, members) for each in parts.each]
    return {"sides": members.add(vote.sides, WHOLE), "stacked": stacked, "separate": separate}


def _separate(function: DecisionFunction, members: Members) -> dict[str, Any]:
    inputs = function.inputs if isinstance(function, Formula) else None
    return {
        "params": inputs and _numbers(inputs.params),
        "axes": inputs and _whole(inputs.lengths),
        **_function(function, members),
    }


def _probability(known: Calibration, members: Members) -> dict[str, Any]:
    lines = members.add_each({"slopes": known.slopes, "offsets": known.offsets})
    return {"sides": members.add(known.sides, WHOLE), **lines}
