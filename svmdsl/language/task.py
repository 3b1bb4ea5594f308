"""Which data is the target, and what `decision` therefore predicts."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.errors import SvmError
from svmdsl.language.axes import Axes, common, describe, fits, remark
from svmdsl.language.tree import Data, Decision, Length, Task


def find_target(data: Sequence[Data]) -> Data | None:
    vectors = [each for each in data if len(each.axes) == 1]
    found = [each for each in vectors if each.name == "y"] or list(filter(_has_classes, vectors))
    return found[0] if len(found) == 1 else None


def require_labels_if_missing(data: Sequence[Data], target: Data | None) -> None:
    for each in data:
        if each.domain and each.domain.missing and each is not target:
            fix = "name the labels y, or fill the gaps with 0 and write in {-1, 0, 1}"
            raise SvmError("only the target may be missing", each.domain.span, help=fix)


def find_task(decision: Decision, target: Data | None, data: Sequence[Data]) -> Task:
    _check_argument(decision, data)
    task: Task = "regression"
    axes: Axes = ()
    if target is None:
        _require_no_candidates(decision, data)
        task = "outlier"
    elif target.domain and target.domain.classes:
        task, axes = "multiclass", (target.domain.classes,)
    elif _has_classes(target):
        task = "binary"
    if common(axes, decision.body.axes) is None:
        fix = "give one score for each class, as in W @ x" if axes else "give one, as in w @ x + b"
        message = f"`decision` must be {describe(axes)}, not {describe(decision.body.axes)}"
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
    fix = f"write decision({parameter.name}[{columns[0] if columns else 'd'}])"
    raise SvmError("`decision` takes one row of features", parameter.span, help=fix)


def _require_no_candidates(decision: Decision, data: Sequence[Data]) -> None:
    """A model with labels but no target must not pass for one that finds outliers."""
    candidates = [each.name for each in data if each.name == "y" or _has_classes(each)]
    labels = [each for each in data if each.name in candidates and len(each.axes) == 1]
    if labels or "y" in candidates:
        label = f"the candidates are {', '.join(candidates)}"
        fix = "name the target y, and declare it as a vector: data y[n]"
        raise SvmError("cannot tell which data `decision` predicts", decision.span, label, fix)
