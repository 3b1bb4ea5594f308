"""The dual as the text of a model file."""

from __future__ import annotations

import textwrap
from typing import Any

from svmdsl.duality import notation, terms, trees
from svmdsl.duality.elimination import Recovery, eliminate
from svmdsl.duality.lagrangian import Lagrangian, Multiplier, Relation, lagrangian
from svmdsl.duality.pieces import refusal
from svmdsl.errors import SvmError
from svmdsl.language import Program, parse, unparse, walk
from svmdsl.language import tree as t
from svmdsl.language.walk import mapped

_WIDTH = 80


def dual(program: Program, name: str) -> Program:
    """The checked dual of the model that goes by this name."""
    found = lagrangian(program)
    text = _text(found, name)
    try:
        return parse(text, f"<dual of {name}>")
    except SvmError as error:
        message = f"cannot write the dual of {name}: {error.message}"
        raise SvmError(message, error.span, error.label, error.help) from None


def _text(found: Lagrangian, name: str) -> str:
    program, recoveries = found.program, eliminate(found)
    assert program.objective is not None
    if not found.multipliers:
        fix = "with no constraint or bound to price, the dual is a constant: solve the model itself"
        raise refusal("it would have no variables", program.objective.span, fix)
    late = {name for name, symbol in program.symbols.items() if not symbol.is_known}
    inputs = [
        _input(found, each)
        for each in program.statements
        if isinstance(each, t.Data | t.Param | t.Let | t.Function) and each.name not in late
    ]
    reported = [
        _reported(found, each)
        for each in program.statements
        if isinstance(each, t.Let | t.Function) and each.name in late - set(found.multipliers)
    ]
    unknowns = [*map(_declared, found.multipliers.values()), *map(_recovered, recoveries.early)]
    rows = [*map(_constraint, found.relations)]
    sections = [
        _heading(found, name),
        inputs,
        _lines(found, unknowns),
        _lines(found, [_objective(found)]),
        ["subject to", *_lines(found, rows)] if rows else [],
        _lines(found, [*map(_recovered, recoveries.late)]) + reported,
        [_reported(found, each) for each in (*program.all(t.Decision), *program.all(t.Score))],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def _heading(found: Lagrangian, name: str) -> list[str]:
    notes = ["It has the same optimal value."]
    if found.norm is not None:
        norm = unparse(found.norm)
        notes = [
            f"The objective {norm} was squared first, to 1/2 * {norm}^2. That leaves the solution"
            " as it was, and this model's optimal value is that of the square."
        ]
    if set(found.multipliers) & set(found.program.constraints):
        notes.append("Each multiplier is named after its constraint.")
    notes += found.notes
    notes += [
        f"The dual holds only if {name} is not negative, so its domain now says so."
        for name in found.signs.narrowed
    ]
    lines = [f"The Lagrangian dual of {' '.join(name.split())}.", ""]
    lines += textwrap.wrap(" ".join(notes), _WIDTH - 2, break_on_hyphens=False)
    return [f"# {line}".rstrip() for line in lines]


def _input(found: Lagrangian, statement: t.Data | t.Param | t.Let | t.Function) -> str:
    narrowed = found.signs.narrowed.get(statement.name)
    return _aligned(unparse(narrowed)) if narrowed else statement.span.text


def _reported(found: Lagrangian, statement: t.Statement) -> str:
    """A let or the decision, with a multiplier in place of each of the model's own duals."""

    def changed(node: Any) -> Any:
        if not isinstance(node, t.Dual):
            return mapped(node, changed)
        sign, name = found.duals[node.constraint]
        value = t.Name(name) if sign > 0 else trees.negated(t.Name(name))
        if found.norm is None:
            return value
        return trees.join("/", value, found.names.spelled(found.expander.inlined(found.norm, {})))

    if any(isinstance(node, t.Dual) for node in walk(statement)):
        return _aligned(unparse(changed(statement)))
    return statement.span.text


def _declared(multiplier: Multiplier) -> t.Statement:
    def bound(value: terms.Sum | None) -> t.Expr | None:
        if value is None:
            return None
        (body,), over = notation.together([value], multiplier.at, spread=True)
        return notation.looped(body, over)

    domain = t.Domain(bound(multiplier.lower), bound(multiplier.upper))
    return t.Var(multiplier.entry.name, multiplier.entry.shape, domain)


def _recovered(recovery: Recovery) -> t.Statement:
    function, bound = recovery.clip or ("", ())
    constant_first = tuple(sorted(recovery.value, key=lambda term: bool(term.entry("primal"))))
    (value, limit), over = notation.together([constant_first, bound], recovery.at)
    body = trees.call(function, limit, value) if function else value
    return t.Let(recovery.name, notation.looped(body, over))


def _objective(found: Lagrangian) -> t.Statement:
    def is_square(term: terms.Term) -> bool:
        return (term.entry("dual"), 2) in term.factors

    value = terms.scaled(terms.collected(found.parts[None]), found.sense)
    ordered = sorted(
        value, key=lambda term: (is_square(term) == (found.sense == 1), not term.entry("dual"))
    )
    sense: Any = "maximize" if found.sense == 1 else "minimize"
    return t.Objective(sense, notation.scalar(tuple(ordered)))


def _constraint(relation: Relation) -> t.Statement:
    values = [relation.left, relation.right]
    if relation.guards:
        sides, over = [notation.scalar(each) for each in values], relation.at
    else:
        sides, over = notation.together(values, relation.at)
    loops, test = trees.loops(over), trees.all_of(relation.guards)
    operators = (relation.operator,)
    return t.Constraint(relation.name, tuple(sides), operators, loops, test)


def _lines(found: Lagrangian, statements: list[t.Statement]) -> list[str]:
    _require_builtins(found.program, statements)
    return [
        "  " * isinstance(each, t.Constraint) + _aligned(unparse(found.names.spelled(each)))
        for each in statements
    ]


def _require_builtins(program: Program, statements: list[t.Statement]) -> None:
    needed = {each.function for each in walk(*statements) if isinstance(each, t.Call | t.Reduce)}
    for name, symbol in program.symbols.items():
        if name in needed or name == "dual":
            what = f"it needs the built-in `{name}`, which this hides"
            raise refusal(what, symbol.span, "give it another name")


def _aligned(line: str) -> str:
    """The line with its keyword padded as in the shipped models."""
    keyword, _, rest = line.partition(" ")
    if keyword in ("minimize", "maximize"):
        return f"{keyword}  {rest}"
    return f"{keyword:<6} {rest}" if keyword in ("data", "param", "var", "let") else line
