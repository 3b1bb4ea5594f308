"""The dual as the text of a model file."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from svmdsl.duality import notation
from svmdsl.duality.elimination import Dual, eliminate
from svmdsl.duality.lagrangian import Lagrangian, Multiplier, refusal
from svmdsl.duality.pricing import lagrangian
from svmdsl.duality.restating import declarations
from svmdsl.errors import SvmError
from svmdsl.language import Program, parse, unparse, walk
from svmdsl.language import tree as t
from svmdsl.language.lengths import size_of
from svmdsl.language.printing.prose import plain
from svmdsl.language.walk import mapped
from svmdsl.normal import terms, trees

WIDTH = 80


def dual(program: Program, name: str, greek: bool = False) -> Program:
    """Derive the dual of the model that goes by this name."""
    return written(eliminate(lagrangian(program, greek)), name)


def checked(text: str, title: str) -> Program:
    """Parse text that was derived, and say so in any error."""
    try:
        return parse(text, f"<{title}>")
    except SvmError as error:
        message = f"cannot write the {title}: {error.message}"
        raise SvmError(message, error.span, error.label, error.help) from None


def written(dual: Dual, title: str, edit: Callable[[Any], Any] = lambda node: node) -> Program:
    """Write the dual of the model with this title as text, and return the checked program. `edit`
    may respell its objective, its constraints and its decision."""
    found, program = dual.lagrangian, dual.lagrangian.program
    if not dual.multipliers:
        fix = "with no constraint or bound to price, the dual is a constant: solve the model itself"
        raise refusal("it would have no variables", program.all(t.Objective)[0].span, fix)
    later = [each for each in declarations(program)[1] if each.name not in dual.multipliers]
    unknowns = [_declared(found, each) for each in dual.multipliers.values()]
    rows = [replace(edit(each.written()), name=name) for name, each in dual.relations.items()]
    value = edit(objective(dual, dual.squares))
    if found.assumed:
        zero = trees.join("*", trees.number(0), terms.written(found.assumed))
        value = trees.join("+", value, zero)
    sections = [
        _heading(found, title),
        inputs(dual),
        _lines(found, [*unknowns, *dual.early]),
        _lines(found, [t.Objective("maximize" if found.sense == 1 else "minimize", value)]),
        ["subject to", *(f"  {line}" for line in _lines(found, rows))] if rows else [],
        _lines(found, dual.late) + [_reported(found, each) for each in later],
        [_reported(found, edit(e)) for e in (*program.all(t.Decision), *program.all(t.Score))],
    ]
    text = "\n\n".join("\n".join(section) for section in sections if section)
    return checked(text + "\n", f"dual of {title}")


def premises(found: Lagrangian) -> list[str]:
    """Return the sentences that tell how the model was changed first, and what the dual rests
    on."""
    notes = list(dict.fromkeys(found.premises))
    if found.norm is not None:
        norm = unparse(found.norm)
        notes.append(
            f"The objective `{norm}` was squared first, to `1/2 * {norm}^2`. That leaves the"
            " solution as it was, and the dual's optimal value is that of the square."
        )
    for name in found.signs.narrowed:
        notes.append(f"The dual holds only if `{name}` is not negative, so its domain now says so.")
    return notes


def _heading(found: Lagrangian, name: str) -> list[str]:
    notes = [*map(plain, premises(found))]
    if found.norm is None and not found.premises:
        notes.insert(0, "It has the same optimal value.")
    if set(found.multipliers) & set(found.program.constraints):
        notes.append("Each multiplier is named after its constraint.")
    if found.assumed:
        notes.append("The multiple of 0 makes the dual refuse the data that the model refuses.")
    lines = [f"The Lagrangian dual of {' '.join(name.split())}.", ""]
    lines += textwrap.wrap(" ".join(notes + found.notes), WIDTH - 2, break_on_hyphens=False)
    return [f"# {line}".rstrip() for line in lines]


def inputs(dual: Dual) -> list[str]:
    """Return the lines that declare all that is known before the solve."""
    found, program = dual.lagrangian, dual.lagrangian.program
    added = list(found.lets)
    for kernel in program.all(t.Kernel):
        if name := dual.kernels.get(kernel.name):
            points = (t.Mapped(kernel.name, t.Name(each.name)) for each in kernel.parameters)
            added.append(t.Function(name, kernel.parameters, trees.join("@", *points)))
    new = {name: _aligned(unparse(each)) for name, each in found.signs.narrowed.items()}
    return [new.get(e.name, e.span.text) for e in declarations(program)[0]] + _lines(found, added)


def _reported(found: Lagrangian, statement: t.Statement) -> str:
    """Write a let, the decision or a score, with a multiplier in place of each `dual(...)` in
    it."""

    def changed(node: Any) -> Any:
        if not isinstance(node, t.Dual):
            return mapped(node, changed)
        sign, name = found.duals[node.constraint]
        value = t.Name(name) if sign > 0 else trees.negated(t.Name(name))
        if found.norm is None:
            return value
        return trees.join("/", value, found.names.spelled(trees.inlined(found.norm, {})))

    new = changed(statement)
    return statement.span.text if new in found.program.statements else _aligned(unparse(new))


def _declared(found: Lagrangian, multiplier: Multiplier) -> t.Var:
    """Return the declaration of a multiplier."""

    def length(axis: t.Axis) -> t.Axis:
        """Keep the length of a range that may be empty at 0 or more. A declaration also takes
        neither a written 0 nor a param's name."""
        size = size_of(axis)
        is_plain = axis != 0 and not isinstance(size, t.Name) and found.signs.of_node(size)[0] >= 0
        if isinstance(axis, str) or is_plain:
            return axis
        size = trees.call("max", trees.number(0), size)
        return t.Length(size, unparse(size))

    ends = {side: notation.array(e, multiplier.at, True) for side, e in multiplier.bounds.items()}
    domain = t.Domain(ends.get(1), ends.get(-1), psd=multiplier.psd)
    entry, test = multiplier.entry, trees.all_of(multiplier.guards)
    loops = trees.loops(multiplier.at) if test else ()
    return t.Var(entry.name, tuple(map(length, entry.shape)), domain, loops=loops, condition=test)


def objective(dual: Dual, squares: terms.Sum) -> t.Expr:
    """Write the dual's objective with these squares: last if it is maximised, and first if it is
    minimised."""
    sense = dual.lagrangian.sense

    def place(term: terms.Term) -> tuple[bool, bool]:
        is_square = term in squares or (term.entry("dual"), 2) in term.factors
        return is_square == (sense == 1), not term.entry("dual")

    value = terms.collected(tuple(_unfiltered(dual, term) for term in dual.value) + squares)
    return notation.scalar(terms.scaled(tuple(sorted(value, key=place)), sense))


def _unfiltered(dual: Dual, term: terms.Term) -> terms.Term:
    """Drop a multiplier's own filter from its plain sum, since the multiplier is 0 where that
    fails."""
    entry = term.entry("dual")
    if entry is None or any(trees.indices_in(base) for base, _ in term.without(entry).factors):
        return term
    own = dual.multipliers[entry.name]
    return terms.given((term,), terms.at_entry(own.guards, own.entry, entry))[0]


def _lines(found: Lagrangian, statements: Sequence[t.Statement]) -> list[str]:
    """Write new statements, or refuse a model that hides a built-in function which they call."""
    needed = {each.function for each in walk(*statements) if isinstance(each, t.Call | t.Reduce)}
    for name, symbol in found.program.symbols.items():
        if name in needed or name == "dual":
            what = f"it needs the built-in `{name}`, which this hides"
            raise refusal(what, symbol.span, "give it another name")
    return [_aligned(unparse(found.names.spelled(each))) for each in statements]


def _aligned(line: str) -> str:
    """Pad a line's keyword as in the shipped models."""
    keyword, _, rest = line.partition(" ")
    widths = {"minimize": 9, "maximize": 9, "data": 6, "param": 6, "var": 6, "let": 6}
    return f"{keyword.ljust(widths.get(keyword, 0))} {rest}"
