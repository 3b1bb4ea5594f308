"""Which atom a node applies, and to which operands."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from svmdsl.atoms import ATOMS, Atom
from svmdsl.errors import Source
from svmdsl.language import tree as t
from svmdsl.language.syntax.parser import parse_statements
from svmdsl.language.uses import inlined
from svmdsl.language.walk import literal, mapped


@dataclass(frozen=True)
class Application:
    """An atom with the expressions that it is applied to."""

    atom: Atom
    arguments: tuple[t.Expr, ...]
    over: t.Reduce | None = None
    """The node whose loops and filter the atom runs over, if any."""

    @property
    def root_of(self) -> str | None:
        """What the value is the square root of: "argument", "squares" or None."""
        return self.atom.root_of([literal(each) for each in self.arguments[1:]])

    @property
    def is_norm(self) -> bool:
        """Whether the atom is the Euclidean norm."""
        return self.atom.reduces and self.root_of == "squares"


def application(node: t.Node) -> Application | None:
    """Find the atom that a call, a reduction or an operator applies, if it applies one."""
    if isinstance(node, t.Binary) and node.operator in ATOMS:
        return Application(ATOMS[node.operator], (node.left, node.right))
    if isinstance(node, t.Call):
        if isinstance(last := node.arguments[-1], t.Word):
            return Application(ATOMS[node.function].variants[last.word], node.arguments[:-1])
        if node.function == "norm" and node.arguments[1:] and literal(last) == 0:
            return Application(ATOMS["zero_norm"], node.arguments[:1])
        return Application(node.atom or ATOMS[node.function], node.arguments)
    if isinstance(node, t.Reduce):
        return Application(node.atom or ATOMS[node.function], (node.body,), node)
    return None


def operands(node: t.Expr | None, operator: str) -> list[t.Expr]:
    """List the terms of a sum for "+", the factors of a product for "*", or the conditions that
    must all hold for "and". Conditions are also looked for inside the user's functions."""
    match node:
        case t.Binary(own, left, right) | t.Logical(own, left, right) if own == operator:
            return operands(left, operator) + operands(right, operator)
        case t.Binary("-", left, right) if operator == "+":
            return [*operands(left, operator), t.Negate(right, span=right.span, axes=right.axes)]
        case t.Apply() if operator == "and":
            return operands(inlined(node), operator)
    return [node] if node else []


@cache
def template(text: str) -> t.Expr:
    """Parse an expression that an atom gives as text. Every function in it is a built-in."""

    def resolved(node: Any) -> Any:
        node = mapped(node, resolved)
        if isinstance(node, t.Name) and any(node.name in e.variants for e in ATOMS.values()):
            return t.Word(node.name)
        return t.Call(node.function, node.arguments) if isinstance(node, t.Apply) else node

    return resolved(parse_statements(Source("<atom>", f"minimize {text}"))[0]).value
