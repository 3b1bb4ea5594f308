"""A file of any version of the format to a `Predictor`.

Files of version 1 are in users' hands, so this must read them for ever.
"""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from svmdsl import language
from svmdsl.compiler import Inputs
from svmdsl.data.parts import REST
from svmdsl.errors import SvmError
from svmdsl.kernels import KERNELS, representer_form
from svmdsl.language import Program, tree
from svmdsl.language.checking.scores import score_needs
from svmdsl.problem import Array
from svmdsl.results import decisions
from svmdsl.results.calibration import Calibration
from svmdsl.results.decisions import DecisionFunction, Formula, Hyperplane, decision_of
from svmdsl.results.named_metrics import needs_probabilities
from svmdsl.results.predictor import Predictor
from svmdsl.results.saving.archive import SOURCE, Damage, as_damage, unpack
from svmdsl.results.saving.entries import WHOLE, Entry
from svmdsl.results.saving.schema import from_record
from svmdsl.results.scoring import Scorer
from svmdsl.results.stacking import Separate, Stacked
from svmdsl.results.voting import Vote


def load_fit(path: str | os.PathLike[str]) -> Predictor:
    """Open the fit that `svmdsl solve --save` or `Result.save` wrote."""
    if not isinstance(path, str | os.PathLike):
        raise SvmError(f"load_fit takes a file's path, and it was given a {type(path).__name__}")
    try:
        return interpreted(Entry(*unpack(os.fspath(path))))
    except Damage as damage:
        fix = "copy it again, or solve and save again"
        raise SvmError(f"the fit {os.fspath(path)} is damaged: {damage}", help=fix) from None


def interpreted(top: Entry) -> Predictor:
    """Make the predictor that a whole manifest describes."""
    if top["version"].of(int) == 1:
        _upgrade(top)
    name, parts, decision = top["model"].of(str), top["parts"], top["decision"]
    with as_damage(f"{SOURCE} cannot be read"):
        source = top.members[SOURCE].decode()
    try:
        program = representer_form(language.parse(source, f"<{name}>"))
    except SvmError as error:
        raise Damage(f"its model has a fault: {error.message}") from None
    parts.require(not parts or program.task == "binary", "is only for a model of two classes")
    task = "multiclass" if parts else program.task
    top["task"].require(top["task"].of(str) == task, "is not that of the model")

    inputs, statement = _inputs(program, top["params"], decision["axes"]), decision_of(program)
    shape = tuple(filter(None, _shape(statement.parameter.axes, inputs.lengths)))
    is_whole = len(shape) == len(statement.parameter.axes)
    decision["axes"].require(is_whole, "lacks the number of features")
    classes = () if program.class_axis is None else (inputs.lengths[program.class_axis],)
    if parts:
        classes = (len(top["target"]["classes"]["labels"].of(list)),)
    schema, width = from_record(top, program, shape, classes), math.prod(shape)
    zero = decision["zero"].number()
    decision["zero"].require(0 <= zero < np.inf, "is out of range")
    function: DecisionFunction
    if parts:
        function = replace(
            _vote(parts, decision, inputs, width, len(schema.classes)), rounding=zero
        )
    else:
        own = statement.body.axes
        scores = classes if own and classes else _shape(own, inputs.lengths)
        function = _function(decision, inputs, width, scores)

    metrics, own_scores = top["metrics"].texts(), [s.name for s in program.all(tree.Score)]
    answerable = top["probability"] or not needs_probabilities(metrics, own_scores)
    top["metrics"].require(answerable, "needs probabilities")
    scorer = _scorer(top["scores"], inputs) if own_scores and not parts else None
    kernel = top["kernel"].among(KERNELS) if top["kernel"] else None
    known = name, program, inputs.params, inputs.lengths, schema, function, zero
    found = Predictor(*known, scorer, metrics, kernel=kernel)
    return _calibrated(found, top["probability"]) if top["probability"] else found


def _upgrade(top: Entry) -> None:
    """Give a manifest of version 1 the keys that are new in version 2, with their defaults."""
    top.of(dict).update(kernel=None, scores=None, parts=None, probability=None)
    top.of(dict).update(vectors={}, metrics=[])
    top["features"].of(dict).update(filling=None)
    if scaling := top["features"]["scaling"]:
        scaling.of(dict).update(kind="standard")
    if top["target"] and (classes := top["target"]["classes"]):
        classes.of(dict).update(others=[])


def _inputs(program: Program, params: Entry, axes: Entry) -> Inputs:
    """Read the parameters and the lengths of the axes, with no arrays yet."""
    declared = [param.name for param in program.all(tree.Param)]
    numbers = {name: each.number() for name, each in params.named(declared).items()}
    lengths = {axis: each.whole(1) for axis, each in axes.named(program.axes).items()}
    return Inputs(program, {}, numbers, lengths)


def _shape(axes: tuple[tree.Axis, ...], lengths: Mapping[str, int]) -> list[int | None]:
    """List the lengths of these axes, with None for one that is not known."""
    return [axis if isinstance(axis, int) else lengths.get(str(axis)) for axis in axes]


def _function(
    entry: Entry, inputs: Inputs, width: int, scores: Sequence[int | None] = ()
) -> Hyperplane | Formula:
    """Read a decision that is a hyperplane or a formula. `scores` is the shape of its value."""
    entry.require(not (entry["affine"] and entry["expression"]), "is of two kinds")
    if plane := entry["affine"]:
        return Hyperplane(plane["weights"].finite((*scores, width)), plane["offset"].finite(scores))
    formula = _formula(entry["expression"], inputs, {})
    _try(formula, formula.inputs, width)
    return formula


def _vote(entry: Entry, decision: Entry, inputs: Inputs, width: int, classes: int) -> Vote:
    """Read the parts of a two-class model on more classes, in any of their three forms."""
    sides, program = _sides(entry["sides"], classes), inputs.program
    forms = decision["affine"], entry["stacked"], entry["separate"]
    alone = sum(map(bool, forms)) == 1 and bool(entry["stacked"]) == bool(decision["expression"])
    entry.require(alone and classes > 2, "does not fit the decision")
    if decision["affine"]:
        return Vote(_function(decision, inputs, width, [len(sides)]), sides, classes)
    if stacked := entry["stacked"]:
        axis = stacked["axis"].among(program.axes) if stacked["axis"] else None
        own = dict.fromkeys(stacked["arrays"].texts(), [len(sides)])
        formula = _formula(decision["expression"], inputs, own)
        stacked["arrays"].require(own.keys() <= formula.named.keys(), "names another array")
        parts = Stacked(formula, axis, frozenset(own), len(sides))
        _try(parts, formula.inputs, width)
        return Vote(parts, sides, classes)
    found = []
    for each in entry["separate"].each():
        known = _inputs(program, each["params"], each["axes"]) if each["expression"] else inputs
        found.append(_function(each, known, width))
    entry["separate"].require(len(found) == len(sides), "does not have one for each part")
    return Vote(Separate(tuple(found)), sides, classes)


def _sides(entry: Entry, classes: int) -> Array:
    """Read the two classes of each part. They must be every pair of some classes, or each class
    against the rest, in order."""
    sides = entry.array([None, 2], WHOLE)
    codes = np.intersect1d(sides, np.arange(classes) + 1).tolist()
    pairs = math.comb(len(codes), 2) == len(sides) and sides.all()
    wanted = [*combinations(codes, 2)] if pairs else [(REST, code) for code in codes]
    entry.require(len(codes) > 1 and np.array_equal(sides, wanted), "does not fit the classes")
    return sides


def _formula(entry: Entry, inputs: Inputs, first: Mapping[str, list[int]]) -> Formula:
    """Read a formula. A kernel on every pair of rows need not be stored, if those rows are."""
    lets = (inputs.program.symbols[let.name] for let in inputs.program.all(tree.Let))
    paired = {let.name for let in lets if len(set(let.axes)) < len(let.axes)}
    needed = decisions.decision_needs(inputs.program, paired - entry["values"].of(dict).keys())
    return Formula(_with_arrays(entry, inputs, needed, first))


def _try(function: DecisionFunction, inputs: Inputs, width: int) -> None:
    """Evaluate the decision at 0, which alone checks the lengths of axes that are ranges. A
    decision that has no value at 0 passes."""
    is_dense = all(isinstance(each, np.ndarray) for each in inputs.arrays.values())
    shape = 1, width + len(decision_of(inputs.program).further)
    with as_damage("its arrays do not fit its decision"), suppress(SvmError):
        function.on(np.zeros(shape) if is_dense else csr_array(shape))


def _with_arrays(
    entry: Entry, inputs: Inputs, needed: set[str], first: Mapping[str, list[int]]
) -> Inputs:
    """Add to the inputs the data, solved values and duals that are needed. Their shapes must agree
    with the inputs' lengths, after any axes that `first` puts before an array's own."""
    program, shapes = inputs.program, decisions.shapes_of(inputs.program)

    def read(part: str, keys: Iterable[str], spelling: str = "{}") -> dict[str, Any]:
        """Read the arrays of one part. `spelling` turns a key into its name in `needed`."""
        names = {key: spelling.format(key) for key in keys if spelling.format(key) in needed}
        found = {}
        for key, each in entry[part].named(names).items():
            shape = [*first.get(names[key], ()), *_shape(shapes[names[key]], inputs.lengths)]
            is_known = part != "duals" or program.constraints[key].axes is not None
            found[key] = each.dense_or_sparse(shape if is_known else None)
        return found

    arrays = read("data", [each.name for each in program.all(tree.Data)])
    solved = read("values", sorted(decisions.value_names(program)))
    duals = read("duals", program.constraints, "dual({})")
    return replace(inputs, arrays=arrays, solved=solved, duals=duals)


def _scorer(entry: Entry, inputs: Inputs) -> Scorer:
    """Read what the model's scores need. A feature space's length is not checked, since the
    manifest has the decision's, which lacks the points that have no weight."""
    spaces, needed = decisions.feature_spaces(inputs.program), score_needs(inputs.program)[1]
    sure = {axis: length for axis, length in inputs.lengths.items() if axis not in spaces}
    fixed = _with_arrays(entry, replace(inputs, lengths=sure), needed, {})
    return Scorer(replace(fixed, lengths=inputs.lengths), entry["read"].texts())


def _calibrated(predictor: Predictor, entry: Entry) -> Predictor:
    """Give the predictor the sigmoids that this entry holds."""
    entry.require(predictor.classes, "is only for classes")
    sides, vote = _sides(entry["sides"], len(predictor.classes)), predictor.vote
    fits = np.array_equal(sides, vote.sides) if vote else sides.all()
    entry["sides"].require(fits, "does not fit the decision")
    slopes, offsets = (entry[key].finite([len(sides)]) for key in ("slopes", "offsets"))
    return replace(predictor, calibration=Calibration(sides, slopes, offsets))
