"""Which data is the target, and what `decision` therefore predicts."""

from collections.abc import Mapping
from dataclasses import replace

from svmdsl.errors import Edit, SvmError
from svmdsl.language.axes import Axes, common, describe, remark
from svmdsl.language.tree import Data, Decision, Length, Parameter, Program, Symbol, Task


def with_task(program: Program) -> Program:
    """Give the program its target, and the task that its decision performs."""
    candidates = _candidates(program)
    vectors = [each for each in candidates if len(each.axes) == 1]
    found = [each for each in vectors if each.name == "y"] or vectors
    target = found[0] if len(found) == 1 else None
    for each in program.all(Data):
        if each.domain and each.domain.missing and each is not target:
            fix = "name the labels y, or fill the gaps with 0 and write in {-1, 0, 1}"
            raise SvmError("only the target may be missing", each.domain.span, help=fix)
    program = replace(program, target=target.name if target else None)
    if (decision := program.decision) is None:
        return program
    _check_parameters(decision, program)
    if program.label_matrix:
        return replace(program, task="multilabel")
    names = [each.name for each in candidates]
    if target is None and (vectors or "y" in names):  # The model must not pass for one of outliers.
        label = f"the candidates are {', '.join(names)}"
        fix = "name the target y, and declare it as a vector: data y[n]"
        raise SvmError("cannot tell which data `decision` predicts", decision.span, label, fix)
    return replace(program, task=_task(decision, target))


def no_row(row: Parameter, symbols: Mapping[str, Symbol]) -> SvmError:
    """Make the error for a decision whose first parameter is no row of the data."""
    columns = next((e.axes[1:] for e in symbols.values() if e.kind == "data" and e.axes[1:]), ())
    meant = f"{row.name}[{', '.join(map(str, columns)) or 'd'}]"
    fix, edits = f"write decision({meant})", (Edit(row.span, meant),) if columns else ()
    if any(isinstance(axis, Length) for axis in row.axes):
        fix, edits = "take the row as it is, and extend it inside, as in u @ concat(x, 1)", ()
    return SvmError("`decision` takes one row of features", row.span, None, fix, edits)


def _candidates(program: Program) -> list[Data]:
    """List the data named y, and any with classes that the decision neither takes nor has as its
    columns."""
    data, decision = program.all(Data), program.decision
    taken = {each.name for each in decision.further} if decision else set()
    rows = {each.axes[:1] for each in data if len(each.axes) > 1}
    if decision and rows and decision.parameter.axes not in rows:
        taken |= {each.name for each in data if each.axes == decision.parameter.axes}
    return [e for e in data if e.name == "y" or (_has_classes(e) and e.name not in taken)]


def _has_classes(data: Data) -> bool:
    domain = data.domain
    return domain is not None and (domain.classes is not None or domain.members == (-1, 1))


def _task(decision: Decision, target: Data | None) -> Task:
    """Name the task, and check that the decision has the axes for it."""
    task: Task = "binary" if target and _has_classes(target) else "regression"
    axes: Axes = ()
    found, fix = decision.body.axes, "give one, as w @ x + b does with var w[d] and var b"
    if target is None:
        task, fix = "outlier", f"{fix}; or for several labels, declare data Y[n, L] in {{0, 1}}"
    elif target.domain and target.domain.classes:
        task, axes = "multiclass", (target.domain.classes,) if found else ()
        fix = "give one score for each class, as in W @ x, or the position of one class"
    if common(axes, found) is None:
        message = f"`decision` must be {describe(axes)}, not {describe(found)}"
        raise SvmError(message, decision.body.span, remark(decision.body), fix)
    return task


def _check_parameters(decision: Decision, program: Program) -> None:
    row, data = decision.parameter, [e for e in program.all(Data) if e.name != program.label_matrix]
    rows = [each.axes[1:] for each in data if len(each.axes) == len(row.axes) + 1]
    is_row = any(common(row.axes, each) for each in rows) if rows else len(row.axes) == 1
    if not is_row or any(isinstance(axis, Length) for axis in row.axes):
        raise no_row(row, {each.name: program.symbols[each.name] for each in data})
    for each in decision.further:
        if each.name == program.target:
            message = f"`decision` cannot take `{each.name}`, which is what it predicts"
            raise SvmError(message, each.span, help="new rows need have no labels")
        if each.axes or each.name not in [e.name for e in data if e.axes == (program.row_axis,)]:
            message = "a further argument of `decision` is the name of a vector over the rows"
            fix = f"declare data {each.name}[{program.row_axis or 'n'}], and write its name alone"
            raise SvmError(message, each.span, help=fix)
