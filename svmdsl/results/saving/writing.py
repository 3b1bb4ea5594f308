"""A result to the current version of the format."""

import math
import os
from collections.abc import Mapping
from typing import Any

from svmdsl.compiler import Inputs
from svmdsl.errors import SvmError
from svmdsl.files import replacing
from svmdsl.language import Program
from svmdsl.results.decisions import DecisionFunction, Formula, Hyperplane
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result
from svmdsl.results.saving.archive import SOURCE, Damage, pack, unpack
from svmdsl.results.saving.entries import WHOLE, Entry, Members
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
        message = f"there is no fit to save: the result is {result.status}"
        raise SvmError(message, help=result.reason)
    members = Members({SOURCE: result.program.source.text.encode()})
    manifest = _manifest(result.fitted(), members)
    with replacing(path, result.input_files) as scratch:
        pack(scratch, manifest, members)
        try:  # so that a file is never found unusable after its data has gone
            interpreted(Entry(*unpack(os.fspath(scratch))))
        except Damage as damage:
            raise SvmError(f"cannot save this fit, as it would not open again: {damage}") from None


def _manifest(predictor: Predictor, members: Members) -> dict[str, Any]:
    """Write the manifest, and add to `members` each array that it names."""
    vote, known, scorer = predictor.vote, predictor.calibration, predictor.scorer
    function = vote.parts if vote else predictor.decision
    function = function.formula if isinstance(function, Stacked) else function
    lengths = function.inputs.lengths if isinstance(function, Formula) else predictor.lengths
    record = to_record(predictor.schema, members)
    decision = {"axes": _whole(lengths), "zero": predictor.rounding, **_function(function, members)}
    parts = vote and _parts(vote, members)
    lines = members.add_each({"slopes": known.slopes, "offsets": known.offsets}) if known else {}
    return {
        "model": predictor.model,
        "kernel": predictor.kernel,
        "task": predictor.task,
        "params": _numbers(predictor.params),
        **record,
        "decision": decision,
        "parts": parts,
        "probability": known and {"sides": members.add(known.sides, WHOLE), **lines},
        "scores": scorer and _arrays(scorer.fixed, members) | {"read": list(scorer.read)},
        "metrics": list(predictor.metrics),
    }


def _arrays(inputs: Inputs, members: Members) -> dict[str, Any]:
    parts = {"data": inputs.arrays, "values": inputs.solved, "duals": inputs.duals}
    return {part: members.add_each(arrays) for part, arrays in parts.items()}


def _numbers(params: Mapping[str, float]) -> dict[str, float | str]:
    """Spell out each infinite value, since JSON has none."""
    return {name: each if math.isfinite(each) else str(each) for name, each in params.items()}


def _whole(lengths: Mapping[str, int]) -> dict[str, int]:
    return {name: int(length) for name, length in lengths.items()}


def _function(function: DecisionFunction, members: Members) -> dict[str, Any]:
    """Write a decision's entry. A hyperplane is kept as its weights, however the model writes it,
    so that the file holds no training rows."""
    affine = members.add_each(vars(function)) if isinstance(function, Hyperplane) else None
    expression = _arrays(function.inputs, members) if isinstance(function, Formula) else None
    return {"affine": affine, "expression": expression}


def _parts(vote: Vote, members: Members) -> dict[str, Any]:
    stacked = separate = None
    if isinstance(parts := vote.parts, Stacked):
        stacked = {"axis": parts.axis, "arrays": sorted(parts.own)}
    elif isinstance(parts, Separate):
        separate = [_own_numbers(each) | _function(each, members) for each in parts.each]
    return {"sides": members.add(vote.sides, WHOLE), "stacked": stacked, "separate": separate}


def _own_numbers(function: DecisionFunction) -> dict[str, Any]:
    """Write the parameters and axes of a fit that shares nothing. A hyperplane needs neither."""
    own = function.inputs if isinstance(function, Formula) else None
    return {"params": own and _numbers(own.params), "axes": own and _whole(own.lengths)}
