"""A line that the user has drawn, judged by `--fix`."""

import math
from collections.abc import Sequence
from typing import Any

from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.uses import decision_uses
from svmdsl.language.walk import literal
from svmdsl.report.text import number
from svmdsl.results import Result
from svmdsl.results.fixed import Fixed
from svmdsl.web import commands
from svmdsl.web.fits import TIME_LIMIT
from svmdsl.web.formulations import Formulation
from svmdsl.web.points import Points
from svmdsl.wording import joined, listing

_NO_LINE = "cannot be judged: the decision is not w @ x + b"


def judged(formulation: Formulation, points: Points, line: Sequence[float]) -> dict[str, Any]:
    """Hold a model's weights and intercept at a line's, which come in that order and score ±1 on
    its margin. Some models fix another scale, and any multiple is the same line. So it is shrunk
    into the variables' bounds, and is given length 1 if that meets a constraint on no row."""
    model = formulation.model
    w, b = _variables(model.program)

    def held(scale: float, sign: int) -> tuple[Result, str]:
        *weights, offset = (number(each * scale, 15) for each in (*line[:-1], sign * line[-1]))
        fix = {w.name: f"[{','.join(weights)}]", b.name: offset}
        settings = formulation.values, formulation.solver, TIME_LIMIT
        result = model.solve(points.loaded, *settings, fix=fix, **points.options)
        return result, ",".join(f"{name}={value}" for name, value in fix.items())

    bounds = [literal(each.domain.upper) for each in (w, b) if each.domain]
    scale = min([1, *(bound / max(map(abs, line)) for bound in bounds if bound)])
    result, fix = held(scale, sign := 1)
    if result.fit is None or result.fit.w is None or result.fit.b is None:
        raise SvmError(_NO_LINE)
    if result.fit.b * line[-1] < 0:  # The decision is w @ x - b.
        result, fix = held(scale, sign := -1)
    if _breaks_scale(result):
        unit = held(1 / math.hypot(*line[:-1]), sign)
        result, fix = (result, fix) if _breaks_scale(unit[0]) else unit
    assert result.fixed
    rows = sorted({each.row for each in result.fixed.broken if each.row})
    command = commands.command("solve", [formulation], points, "--fix", fix)
    return {"text": _verdict(result, result.fixed, rows), "rows": rows, "command": command}


def _variables(program: tree.Program) -> tuple[tree.Var, tree.Var]:
    """Find the decision's weights and its intercept."""
    used = [each for each in program.all(tree.Var) if each.name in decision_uses(program)]
    used.sort(key=lambda each: -len(each.axes))
    over_features = program.matrix and program.matrix.axes[1:]
    if program.task != "binary" or [each.axes for each in used] != [over_features, ()]:
        raise SvmError(_NO_LINE)
    return used[0], used[1]


def _breaks_scale(result: Result) -> bool:
    return bool(result.fixed and any(each.row is None for each in result.fixed.broken))


def _verdict(result: Result, fixed: Fixed, rows: list[int]) -> str:
    if fixed.broken:
        where = f" at row{'s' * (len(rows) > 1)} {listing(rows, 6)}" * bool(rows)
        return f"breaks {joined(fixed.conflict)}{where}"
    if fixed.gap is None:
        return "meets every constraint"
    objective, optimum, gap = (number(e, 4) for e in (result.objective, fixed.optimum, fixed.gap))
    if fixed.gap == 0:
        return f"is as good as the optimum, {optimum}"
    return f"has objective {objective}, and the optimum is {optimum}: a gap of {gap}"
