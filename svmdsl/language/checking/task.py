"""Which data is the target, and what `decision` therefore predicts."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.errors import SvmError
from svmdsl.language.axes import Axes, common, describe, fits, remark
from svmdsl.language.tree import Data, Decision, Length, Program, Task


def find_target(data: Sequence[Data], decision: Decision | None) -> Data | None:
    found = [each for each in _candidates(data, decision) if len(each.axes) == 1]
    found = [each for each in found if each.name == "y"] or found
    return found[0] if len(found) == 1 else None


def _candidates(data: Sequence[Data], decision: Decision | None) -> list[Data]:
    """The data named y, and any with classes that the decision neither takes nor has as columns."""
    taken = {each.name for each in decision.further} if decision else set()
    features = decision.parameter.axes if decision else None
    rows = {each.axes[:1] for each in data if len(each.axes) > 1}
    return [
        each
        for each in data
        if each.name == "y"
        or (
            _has_classes(each)
            and each.name not in taken
            and (each.axes != features or each.axes in rows or not rows)
        )
    ]


def require_labels_if_missing(data: Sequence[Data], target: Data | None) -> None:
    for each in data:
        if each.domain and each.domain.missing and each is not target:
            fix = "name the labels y, or fill the gaps with 0 and write in {-1, 0, 1}"
            raise SvmError("only the target may be missing", each.domain.span, help=fix)


def find_task(program: Program, target: Data | None) -> Task | None:
    if (decision := program.decision) is None:
        return None
    data, found = program.all(Data), decision.body.axes
    _check_argument(decision, [each for each in data if each.name != program.label_matrix])
    _check_further(decision, program)
    if program.label_matrix:
        return "multilabel"
    task: Task = "regression"
    axes: Axes = ()
    fix = "give one, as w @ x + b does with var w[d] and var b"
    if target is None:
        _require_no_candidates(decision, data)
        task, fix = "outlier", f"{fix}; or for several labels, declare data Y[n, L] in {{0, 1}}"
    elif target.domain and target.domain.classes:
        task, axes = "multiclass", (target.domain.classes,) if found else ()
        fix = "give one score for each class, as in W @ x, or the position of one class"
    elif _has_classes(target):
        task = "binary"
    if common(axes, found) is None:
        message = f"`decision` must be {describe(axes)}, not {describe(found)}"
        raise SvmError(message, decision.body.span, remark(decision.body), fix)
    return task


def _has_classes(data: Data) -> bool:
    domain = data.domain
    return domain is not None and (domain.classes is not None or domain.members == (-1, 1))


def _check_argument(decision: Decision, data: Sequence[Data]) -> None:
    parameter = decision.parameter
    columns = [each.axes[1] for each in data if len(each.axes) == 2]
    if any(isinstance(axis, Length) for axis in parameter.axes):
        fix = "take the row as it is, and extend it inside, as in u @ concat(x, 1)"
        raise SvmError("`decision` takes one row of features", parameter.span, help=fix)
    if len(parameter.axes) == 1 and (
        not columns or any(fits(parameter.axes[0], axis) for axis in columns)
    ):
        return
    if len(parameter.axes) > 1 and any(common(parameter.axes, e.axes[1:]) for e in data):
        return
    rows = [str(each) for each in columns] or [
        ", ".join(map(str, each.axes[1:])) for each in data if len(each.axes) > 2
    ]
    fix = f"write decision({parameter.name}[{rows[0] if rows else 'd'}])"
    raise SvmError("`decision` takes one row of features", parameter.span, help=fix)


def _check_further(decision: Decision, program: Program) -> None:
    vectors = [each.name for each in program.all(Data) if each.axes == (program.row_axis,)]
    for each in decision.further:
        if each.name == program.target:
            message = f"`decision` cannot take `{each.name}`, which is what it predicts"
            raise SvmError(message, each.span, help="new rows need have no labels")
        if each.axes or each.name not in vectors:
            message = "a further argument of `decision` is the name of a vector over the rows"
            fix = f"declare data {each.name}[{program.row_axis or 'n'}], and write its name alone"
            raise SvmError(message, each.span, help=fix)


def _require_no_candidates(decision: Decision, data: Sequence[Data]) -> None:
    """A model with labels but no target must not pass for one that finds outliers."""
    candidates = [each.name for each in _candidates(data, decision)]
    labels = [each for each in data if each.name in candidates and len(each.axes) == 1]
    if labels or "y" in candidates:
        label = f"the candidates are {', '.join(candidates)}"
        fix = "name the target y, and declare it as a vector: data y[n]"
        raise SvmError("cannot tell which data `decision` predicts", decision.span, label, fix)
