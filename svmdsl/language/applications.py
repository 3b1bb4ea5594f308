"""Which atom a node applies, whether it is called by name or spelt out as a composition."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from svmdsl.atoms import ATOMS, Atom
from svmdsl.errors import Source
from svmdsl.language import tree as t
from svmdsl.language.parser import parse_statements
from svmdsl.language.walk import children, literal, mapped, walk

_Found = dict[str, Any]
_LOOPS = ""
"""The key for a matched `sum(... for ...)`, which no argument's letter can be."""


@dataclass(frozen=True)
class Application:
    atom: Atom
    arguments: tuple[t.Expr, ...]
    over: t.Reduce | None = None
    """The node whose loops and filter it runs over, if it does."""

    @property
    def root_of(self) -> str | None:
        return self.atom.root_of([literal(each) for each in self.arguments[1:]])

    @property
    def is_norm(self) -> bool:
        """Whether it is the Euclidean norm."""
        return self.atom.reduces and self.root_of == "squares"


def application(node: t.Node) -> Application | None:
    if not isinstance(node, t.Call | t.Binary | t.Reduce):
        return None
    for atom, pattern in _patterns():
        if (found := _matched(pattern, node, {})) is not None:
            over = found.pop(_LOOPS, None)
            return Application(atom, tuple(found[letter] for letter in sorted(found)), over)
    if isinstance(node, t.Call):
        if isinstance(last := node.arguments[-1], t.Word):
            return Application(ATOMS[node.function].variants[last.word], node.arguments[:-1])
        return Application(node.atom or ATOMS[node.function], node.arguments)
    if isinstance(node, t.Reduce):
        return Application(node.atom or ATOMS[node.function], (node.body,), node)
    operator = ATOMS.get(node.operator)
    return Application(operator, (node.left, node.right)) if operator else None


@cache
def template(text: str) -> t.Expr:
    """An expression that an atom gives as text. Every function in it is a built-in."""

    def resolved(node: Any) -> Any:
        node = mapped(node, resolved)
        if isinstance(node, t.Name) and any(node.name in e.variants for e in ATOMS.values()):
            return t.Word(node.name)
        return t.Call(node.function, node.arguments) if isinstance(node, t.Apply) else node

    return resolved(parse_statements(Source("<atom>", f"minimize {text}"))[0]).value


@cache
def _patterns() -> list[tuple[Atom, t.Expr]]:
    return [(atom, template(text)) for atom in ATOMS.values() for text in atom.spellings]


def _matched(pattern: t.Node, node: t.Node, found: _Found) -> _Found | None:
    """What each letter stands for, looking through lets and at both orders of `+` and `*`."""
    if isinstance(pattern, t.Name):
        same = pattern.name not in found or _symbols(found[pattern.name]) == _symbols(node)
        return {**found, pattern.name: node} if same else None
    while isinstance(node, t.Name) and node.symbol.body:
        node = node.symbol.body
    match pattern, node:
        case t.Number(value), t.Expr():
            return found if literal(node) == value else None
        case t.Call(name, (inner,)), t.Reduce(function, body) if name == function and not body.axes:
            return _matched(inner, body, {**found, _LOOPS: node})
        case t.Binary("+" | "*" as operator), t.Binary(other, left, right) if operator == other:
            swapped = replace(node, left=right, right=left)
            return _each_matched(pattern, node, found) or _each_matched(pattern, swapped, found)
    return _each_matched(pattern, node, found) if _head(pattern) == _head(node) else None


def _each_matched(pattern: t.Node, node: t.Node, found: _Found | None) -> _Found | None:
    for wanted, child in zip(children(pattern), children(node), strict=True):
        found = None if found is None else _matched(wanted, child, found)
    return found


def _head(node: t.Node) -> object:
    name = getattr(node, "function", None) or getattr(node, "operator", None)
    return type(node), name, len(list(children(node)))


def _symbols(node: t.Node) -> tuple[t.Node, list[t.Symbol]]:
    """Equal for two nodes that are written alike, if no name in one is hidden in the other."""
    return node, [each.symbol for each in walk(node) if isinstance(each, t.Name)]
