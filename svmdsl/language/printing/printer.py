"""A tree back to text, with no more parentheses than it needs."""

import math
from collections.abc import Iterable

from svmdsl.language import tree as t
from svmdsl.language.walk import children

_CONDITIONAL, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(10)
_BINDING = {"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "^": _POWER}


def unparse(node: t.Program | t.Node) -> str:
    """Give text that parses to the same tree. Comments other than the description are not kept."""
    return _program(node) if isinstance(node, t.Program) else _text(node)


def _program(program: t.Program) -> str:
    lines = [f"# {line}".rstrip() for line in program.description.split("\n")]
    lines = [*lines, ""] if program.description else []
    for problem in t.problems(program.statements):
        heading = "subject to\n"
        for each in problem:
            if isinstance(each, t.Constraint):
                lines.append(f"{heading}  {_text(each)}")
                heading = ""
            else:
                lines.append(_text(each))
    return "\n".join(lines) + "\n"


def _text(node: t.Node, at_least: int = _CONDITIONAL) -> str:
    """Give the node's text, in parentheses if it binds more loosely than its place demands."""
    if not isinstance(node, t.Expr):
        return _statement(node)
    text, binding = _expression(node)
    return text if binding >= at_least else f"({text})"


def _statement(node: t.Node) -> str:
    """Write a statement, or a part of one that is no expression."""
    match node:
        case t.Data(name, axes, domain, value):
            given = f"= {_text(value, _SUM)}" if value else None
            return _words("data", _declared(name, axes), given, _domain(domain))
        case t.Param(name, default, domain):
            return _words(f"param {name} =", _text(default, _SUM), _domain(domain))
        case t.Var(name, axes, domain):
            entries = _rows(node.loops, node.condition).removeprefix("for ")
            head = _declared(name, (entries,) if entries else axes)
            return _words("var", head, _domain(domain))
        case t.Let(name, value) | t.Score(name, value):
            return f"{type(node).__name__.lower()} {name} = {_text(value)}"
        case t.Function(name, parameters, body):
            return f"let {name}({_listed(parameters)}) = {_text(body)}"
        case t.Kernel(name, (p, q), body):
            return f"kernel {name}({_text(p)}) @ {name}({_text(q)}) = {_text(body)}"
        case t.Objective(sense, value):
            return f"{sense} {_text(value)}"
        case t.Constraint(name, (first, *rest), operators, loops, condition):
            links = (f"{sign} {_text(e, _SUM)}" for sign, e in zip(operators, rest, strict=True))
            rows = _rows(loops, condition)
            return _words(name and f"{name}:", _text(first, _SUM), *links, rows and f" {rows}")
        case t.Decision():
            return f"decision({_listed(node.parameters)}) = {_text(node.body)}"
        case t.Parameter(name, axes):
            return _declared(name, axes)
        case t.Loop(name, over):
            return f"{name} in {over if isinstance(over, str) else _text(over)}"
        case t.Range(_, _, members) if members:
            return f"{{{_listed(members)}}}"
        case t.Range(first, last):
            return f"{_text(first, _SUM)}..{_text(last, _SUM)}"
    return _domain(node) if isinstance(node, t.Domain) else "then"


def _domain(domain: t.Domain | None) -> str:
    domain = domain or t.Domain()
    if domain.classes:
        return f"in {domain.classes}"
    if domain.members:
        return f"in {{{', '.join(map(_number, domain.members))}}}" + " or missing" * domain.missing
    lower = domain.lower and _text(domain.lower, _SUM)
    upper = domain.upper and _text(domain.upper, _SUM)
    bounds = None
    if lower and upper:
        bounds = f"in {'[('[domain.lower_strict]}{lower}, {upper}{'])'[domain.upper_strict]}"
    elif lower:
        bounds = f"{'>' if domain.lower_strict else '>='} {lower}"
    elif upper:
        bounds = f"{'<' if domain.upper_strict else '<='} {upper}"
    kind = "psd" if domain.psd else "symmetric" if domain.symmetric else None
    return _words(kind, "integer" if domain.integer else None, bounds)


def _expression(node: t.Expr) -> tuple[str, int]:
    """Give an expression's text with no parentheses round it, and how tightly that binds."""
    match node:
        case t.Name(word) | t.Word(word):
            return word, _ATOM
        case t.Number(value):
            return _number(value), _SIGN if value < 0 else _ATOM
        case t.Negate(operand):
            return f"-{_text(operand, _SIGN)}", _SIGN
        case t.Not(operand):
            return f"not {_text(operand, _NOT)}", _NOT
        case t.Binary("^", left, right):
            return f"{_text(left, _ATOM)}^{_text(right, _SIGN)}", _POWER
        case t.Binary(
            "/", t.Number() | t.Negate(t.Number()) as left, t.Number() | t.Name() as right
        ):
            return f"{_text(left)}/{_text(right)}", _PRODUCT
        case t.Binary(operator, left, right) | t.Logical(operator, left, right):
            binding = _BINDING.get(operator, _PRODUCT)
            return f"{_text(left, binding)} {operator} {_text(right, binding + 1)}", binding
        case t.Compare(operator, left, right):
            return f"{_text(left, _SUM)} {operator} {_text(right, _SUM)}", _COMPARE
        case t.Conditional(then, condition, otherwise):
            text = f"{_text(then, _OR)} if {_text(condition, _OR)} else {_text(otherwise)}"
            return text, _CONDITIONAL
    return _closed(node), _ATOM


def _closed(node: t.Expr) -> str:
    """Write an expression that never needs parentheses."""
    match node:
        case t.Transpose(operand):
            return f"{_text(operand, _ATOM)}.T"
        case t.Index(base, indices):
            places = [":" if each is None else _text(each) for each in indices]
            return f"{_text(base, _ATOM)}[{', '.join(places)}]"
        case t.Slice(base, place, over):
            return f"{_text(base, _ATOM)}[{':, ' * place}{unparse(over)}]"
        case t.Call("norm", (inner, *order), bars=True):
            return f"‖{_text(inner)}‖" + "".join(f"_{_text(each)}" for each in order)
        case t.Rearranged("I"):
            return "I"
        case t.Rearranged("blocks", items):
            side = math.isqrt(len(items))
            rows = (t.ListOf(items[at : at + side]) for at in range(0, len(items), side))
            return f"[{_listed(rows)}]"
        case t.Call(function) | t.Apply(function) | t.Rearranged(function) | t.Mapped(function):
            return f"{function}({_listed(children(node))})"
        case t.Decided(arguments):
            return f"decision({_listed(arguments)})"
        case t.Dual(constraint):
            return f"dual({constraint})"
        case t.Reduce(function, body, loops, condition):
            return f"{function}({_text(body)} {_rows(loops, condition)})"
        case t.Comprehension(body, loops):
            return f"[{_text(body)} {_rows(loops, None)}]"
    assert isinstance(node, t.ListOf)
    return f"[{_listed(node.items)}]"


def _rows(loops: tuple[t.Loop, ...], condition: t.Expr | None) -> str:
    test = f"if {_text(condition, _OR)}" if condition else None
    return _words(f"for {_listed(loops)}" if loops else None, test)


def _declared(name: str, axes: tuple[t.Axis, ...]) -> str:
    return f"{name}[{', '.join(map(str, axes))}]" if axes else name


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _listed(nodes: Iterable[t.Node]) -> str:
    return ", ".join([_text(each) for each in nodes])


def _words(*words: str | None) -> str:
    return " ".join(filter(None, words))
