"""Slacks that lack a bound or a price, or have the wrong sign."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from svmdsl.diagnostics.finding import ModelWarning, RootCause, title
from svmdsl.diagnostics.influence import Influence, Mention
from svmdsl.errors import Edit
from svmdsl.language import tree as t
from svmdsl.language.uses import uses
from svmdsl.language.walk import literal
from svmdsl.normal import terms

_NO_FLOOR = {"norm", "pnorm", "square", "power"}
"""Beside any other curved function, such as a max, a variable may just stand for its value."""


def slack_warnings(influence: Influence, var: t.Var) -> Iterator[ModelWarning]:
    """Warn about a variable if it is a slack that cannot do its job. A slack has an entry for each
    row, and stands by itself in constraints on the data."""
    program, own, domain = influence.program, influence.of(var.name), var.domain or t.Domain()
    tables = {e.name for e in program.all(t.Data) if e.axes[1:] and e.axes[0] in var.axes}
    held = (each for each in own if isinstance(each.demand.statement, t.Constraint))
    alone = (each for each in held if not (each.is_summed or each.inside))
    rows = [each for each in alone if tables & uses(program, each.demand.statement)]
    if not rows or domain.members or not all(each.is_plain for each in own):
        return
    if program.decision and var.name in uses(program, program.decision):
        return
    others = [each for each in own if each not in rows]
    ways, prices = {each.way for each in rows}, {each.way for each in others}
    if domain.lower is None:
        is_linear = all(each.is_summed and not each.inside for each in others)
        is_held_up = ways == {1} and _has_no_floor(influence, rows)
        is_balanced = prices == {-1} and _has_surplus(influence, rows)
        if others and is_linear and (is_held_up or is_balanced):
            yield _unbounded_below(var)
    elif literal(domain.lower) == 0 and ways == prices == {-1}:
        yield _wrong_sign(rows[0])
    elif literal(domain.lower) == 0 and ways == {1} and prices <= {1} and domain.upper is None:
        what, where = "is rewarded" if prices else "costs nothing", title(rows[0].demand.statement)
        message = f"the slack `{var.name}` {what}, so {where} holds whatever the other unknowns are"
        fix = f"charge for it in what is minimised, as in + C * sum({var.name}), or bound that sum"
        if prices and program.objective and program.objective.sense == "maximize":
            fix = f"did you mean `minimize`? Or {fix}"
        yield RootCause(message, var.span, help=fix)


def _has_surplus(influence: Influence, rows: Sequence[Mention]) -> bool:
    """Say whether the slack is in one equality, which a bounded variable makes an inequality."""
    own, *rest = rows
    is_equality = len(rest) == 1 and own.demand.statement is rest[0].demand.statement
    beside = (e for e in influence.beside(own) if e.entry.shape == own.entry.shape and e.is_plain)
    return is_equality and any(e.way == -own.way and influence.sign(e.entry) == 1 for e in beside)


def _has_no_floor(influence: Influence, rows: Sequence[Mention]) -> bool:
    """Say whether the rows that hold the slack up let it fall below 0, as their form shows."""
    tests = [getattr(e.demand.statement, "condition", None) for e in rows]
    for row, test in zip(rows, tests, strict=True):
        others = influence.beside(row)
        has_free = any(not (e.inside or (e.is_plain and influence.sign(e.entry))) for e in others)
        # The largest of several rows may be that of the own class, which is always 0.
        skips_own = test is not None and influence.program.target in uses(influence.program, test)
        may_be_zero = len(row.demand.at) > len(row.entry.at) and not skips_own
        if may_be_zero or not has_free or any(each.inside - _NO_FLOOR for each in others):
            return False
    return len(rows) == 1 or all(tests) or _is_tube(rows)


def _is_tube(rows: Sequence[Mention]) -> bool:
    """Say whether the rows add up to `2 * t + 2 * epsilon >= 0`, which lets t fall to -epsilon."""
    first, demands = rows[0], [each.demand for each in rows]
    places = (dict(zip((e.name for e in d.at), first.demand.at, strict=False)) for d in demands)
    parts = (terms.placed(each.value, at) for each, at in zip(demands, places, strict=True))
    whole = terms.collected(term for part in parts for term in part)
    rest = [term for term in whole if term.unknown != first.entry.name]
    return bool(rest) and all(term.scale > 0 and not term.indices for term in rest)


def _unbounded_below(var: t.Var) -> ModelWarning:
    message = f"the slack `{var.name}` has no lower bound"
    label = "a row with room to spare earns a reward, by a negative slack"
    if var.domain and var.domain.upper:
        fix = "bound it below by 0, as in >= 0 or in [0, 1]"
        return ModelWarning(message, var.span, label, fix)
    fix = f"write {' '.join(var.span.text.split())} >= 0"
    return ModelWarning(message, var.span, label, fix, (Edit(var.span.after, " >= 0"),))


def _wrong_sign(row: Mention) -> ModelWarning:
    name, span, statement = row.entry.name, row.entry.span, row.demand.statement
    message = f"the slack `{name}` has the wrong sign: it makes {title(statement)} harder to meet"
    before = span.source.text[: span.start].rstrip()
    sign = replace(span, start=len(before) - 1, end=len(before))
    meant = {"+": "-", "-": "+", "−": "+"}.get(sign.text)
    edits = (Edit(sign, meant),) if meant and sign.start >= statement.span.start else ()
    return RootCause(message, span, None, "give it the other sign, as in >= 1 - t[i]", edits)
