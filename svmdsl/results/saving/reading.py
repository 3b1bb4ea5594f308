"""A file of any version of the format to a `Predictor`.

Files of version 1 are in users' hands, so this must read them for ever.
"""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl import language
from svmdsl.compiler import Inputs
from svmdsl.errors import SvmError
from svmdsl.kernels import KERNELS, representer_form
from svmdsl.language import tree
from svmdsl.language.checking.scores import score_needs
from svmdsl.results import Predictor
from svmdsl.results.calibration import Calibration
from svmdsl.results.decisions import DecisionFunction
from svmdsl.results.named_metrics import needs_probabilities
from svmdsl.results.saving import archive
from svmdsl.results.saving.archive import Damage, as_damage
from svmdsl.results.saving.entries import Entry
from svmdsl.results.saving.functions import (
    function_of,
    known_arrays,
    lengths_of,
    params_of,
    shape_of,
    sides_of,
    vote_of,
)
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
    parts, decision = top["parts"], top["decision"]
    parts.require(not parts or program.task == "binary", "is only for a model of two classes")
    task = "multiclass" if parts else program.task
    top["task"].require(top["task"].of(str) == task, "is not that of the model")
    params, lengths = params_of(top["params"], program), lengths_of(decision["axes"], program)
    assert program.decision is not None
    shape = tuple(filter(None, shape_of(program.decision.parameter.axes, lengths)))
    whole = len(shape) == len(program.decision.parameter.axes)
    decision["axes"].require(whole, "lacks the number of features")
    classes = () if program.class_axis is None else (lengths[program.class_axis],)
    if parts:
        classes = (len(top["target"]["classes"]["labels"].of(list)),)
    schema, width = from_record(top, program, shape, classes), math.prod(shape)
    zero = decision["zero"].number()
    decision["zero"].require(0 <= zero < np.inf, "is out of range")
    inputs = Inputs(program, {}, params, lengths)
    function: DecisionFunction
    if parts:
        function = vote_of(parts, decision, inputs, width, len(schema.classes))
    else:
        own = program.decision.body.axes
        scores = classes if own and classes else shape_of(own, lengths)
        function = function_of(decision, inputs, width, scores)
    found = Predictor(name, program, params, lengths, schema, function, zero)
    metrics, own_scores = top["metrics"].texts(), [s.name for s in program.all(tree.Score)]
    answerable = top["probability"] or not needs_probabilities(metrics, own_scores)
    top["metrics"].require(answerable, "needs probabilities")
    return replace(
        found,
        scorer=_scorer(top["scores"], inputs) if own_scores and not parts else None,
        kernel=top["kernel"].among(KERNELS) if top["kernel"] else None,
        metrics=metrics,
        calibration=_calibration(top["probability"], found) if top["probability"] else None,
    )


def _scorer(entry: Entry, inputs: Inputs) -> Scorer:
    """The decision may have dropped points of a feature space, and the scores have not."""
    program = inputs.program
    spaces = {each.name for each in (program.written or program).all(tree.Kernel)}
    sure = {axis: length for axis, length in inputs.lengths.items() if axis not in spaces}
    arrays, values, duals = known_arrays(entry, program, sure, score_needs(program)[1])
    return Scorer(replace(inputs, arrays=arrays, solved=values, duals=duals), entry["read"].texts())


def _calibration(entry: Entry, predictor: Predictor) -> Calibration:
    entry.require(predictor.classes, "is only for classes")
    sides, vote = sides_of(entry["sides"], len(predictor.classes)), predictor.vote
    fits = np.array_equal(sides, vote.sides) if vote else sides.all()
    entry["sides"].require(fits, "does not fit the decision")
    return Calibration(sides, *(entry[key].finite([len(sides)]) for key in ("slopes", "offsets")))
