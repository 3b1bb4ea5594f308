"""Which declared names a part of a model depends on."""

from __future__ import annotations

from collections.abc import Container

from svmdsl.language.tree import Apply, Dual, Function, Let, Name, Node, Program
from svmdsl.language.walk import walk


def uses(program: Program, node: Node, given: Container[str] = ()) -> set[str]:
    """The names that the node needs, through any lets and functions that are not `given`.

    A dual appears as `dual(name)`.
    """
    bodies: dict[str, Node] = {each.name: each for each in program.all(Let)}
    bodies |= {each.name: each for each in program.all(Function)}
    found: set[str] = set()
    pending = [node]
    while pending:
        for each in walk(pending.pop()):
            match each:
                case Name(name) | Apply(name) if name not in found:
                    found.add(name)
                    if name in bodies and name not in given:
                        pending.append(bodies[name])
                case Dual(constraint):
                    found.add(f"dual({constraint})")
    return found
