"""Slacks that lack a bound or a price, or have the wrong sign."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from svmdsl.diagnostics.finding import ModelWarning, RootCause, title
from svmdsl.diagnostics.influence import Demand, Influence
from svmdsl.errors import Edit, Span
from svmdsl.language import tree as t
from svmdsl.language.uses import uses
from svmdsl.language.walk import literal, unindexed, walk
from svmdsl.normal import terms

_NO_FLOOR = {"norm", "pnorm", "square", "power"}
"""Beside any other curved function, such as a max, a variable may just stand for its value."""


def slack_warnings(
    program: t.Program, var: t.Var, demands: Sequence[Demand], influence: Influence
) -> Iterator[ModelWarning]:
    """A slack has an entry for each row, and stands by itself in constraints on the data."""
    own = [(demand, each) for demand in demands for each in demand.of(var.name)]
    domain = var.domain or t.Domain()
    tables = {e.name for e in program.all(t.Data) if e.axes[1:] and e.axes[0] in var.axes}
    if not tables or domain.members or not all(each.is_plain for _, each in own):
        return
    rows, ways, others = [], set(), []
    for demand, each in own:
        is_alone = not (each.is_summed or each.inside or isinstance(demand.statement, t.Objective))
        if is_alone and not tables.isdisjoint(uses(program, demand.statement)):
            rows.append(demand)
            ways.add(each.way)
        else:
            others.append(each)
    prices = {each.way for each in others}
    if not rows or (program.decision and var.name in uses(program, program.decision)):
        return
    where, name = title(rows[0].statement), var.name
    if domain.lower is None:
        is_linear = not any(each.inside or not each.is_summed for each in others)
        is_held_up = ways == {1} and _has_no_floor(program, var, rows, influence)
        is_balanced = prices == {-1} and _has_surplus(var, rows, influence)
        if others and is_linear and (is_held_up or is_balanced):
            yield _unbounded_below(var)
    elif literal(domain.lower) != 0:
        return
    elif ways == prices == {-1}:
        span = _place(rows[0], name)
        message = f"the slack `{name}` has the wrong sign: it makes {where} harder to meet"
        fix = "give it the other sign, as in >= 1 - t[i]"
        yield RootCause(message, span, None, fix, _other_sign(span))
    elif ways == {1} and prices <= {1} and domain.upper is None:
        what = "is rewarded" if prices else "costs nothing"
        message = f"the slack `{name}` {what}, so {where} holds whatever the other unknowns are"
        fix = f"charge for it in what is minimised, as in + C * sum({name}), or bound that sum"
        if prices and program.objective and program.objective.sense == "maximize":
            fix = f"did you mean `minimize`? Or {fix}"
        yield RootCause(message, var.span, help=fix)


def _has_surplus(var: t.Var, rows: Sequence[Demand], influence: Influence) -> bool:
    """Whether the slack is in one equality, which a bounded variable makes an inequality."""
    if len(rows) != 2 or rows[0].statement is not rows[1].statement:
        return False
    own = rows[0].of(var.name)[0]
    beside = (e for e in rows[0].mentions if e.entry.shape == var.axes and e.is_plain)
    return any(each.way == -own.way and influence.way_of(each.entry) == 1 for each in beside)


def _has_no_floor(
    program: t.Program, var: t.Var, rows: Sequence[Demand], influence: Influence
) -> bool:
    """Whether the rows that hold the slack up let it fall below 0, as far as their form shows."""
    for row in rows:
        others = [each for each in row.mentions if each.entry.name != var.name]
        has_free = any(not (e.inside or (e.is_plain and influence.way_of(e.entry))) for e in others)
        if not has_free or any(not _NO_FLOOR.issuperset(each.inside) for each in others):
            return False
    constraints = [each.statement for each in rows if isinstance(each.statement, t.Constraint)]
    if any(len(e.axes or ()) > len(var.axes) and not _skips_own(program, e) for e in constraints):
        return False  # The largest of several rows may be one that is always 0.
    return len(rows) == 1 or all(each.condition for each in constraints) or _is_tube(rows, var)


def _skips_own(program: t.Program, constraint: t.Constraint) -> bool:
    """Whether the constraint's filter leaves out each row's own class."""
    test = constraint.condition
    if not (isinstance(test, t.Compare) and test.operator == "!="):
        return False
    return t.Name(program.target or "") in map(unindexed, (test.left, test.right))


def _is_tube(rows: Sequence[Demand], var: t.Var) -> bool:
    """Whether the rows add up to `2 * t + 2 * epsilon >= 0`, which lets t fall to -epsilon."""
    places = (dict(zip((e.name for e in row.at), rows[0].at, strict=False)) for row in rows)
    parts = (terms.placed(row.value, at) for row, at in zip(rows, places, strict=True))
    whole = terms.collected(term for part in parts for term in part)
    rest = [term for term in whole if terms.unknowns((term,)) != {var.name}]
    return bool(rest) and all(term.scale > 0 and not term.indices for term in rest)


def _unbounded_below(var: t.Var) -> ModelWarning:
    message = f"the slack `{var.name}` has no lower bound"
    label = "a row with room to spare earns a reward, by a negative slack"
    if var.domain and var.domain.upper:
        return ModelWarning(
            message, var.span, label, "bound it below by 0, as in >= 0 or in [0, 1]"
        )
    edit = Edit(replace(var.span, start=var.span.end), " >= 0")
    fix = f"write {' '.join(var.span.text.split())} >= 0"
    return ModelWarning(message, var.span, label, fix, (edit,))


def _place(row: Demand, name: str) -> Span:
    for node in walk(row.statement):
        if unindexed(node) == t.Name(name):
            return node.span
    return row.statement.span


def _other_sign(term: Span) -> tuple[Edit, ...]:
    before = term.source.text[: term.start].rstrip()
    meant = {"+": "-", "-": "+", "−": "+"}.get(before[-1:])
    return (Edit(replace(term, start=len(before) - 1, end=len(before)), meant),) if meant else ()
