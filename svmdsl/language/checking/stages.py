"""Checking a model of several problems, where each knows what those before it found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from svmdsl.errors import Source, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.scope import Scope
from svmdsl.language.uses import uses
from svmdsl.language.walk import mapped, walk


def require_unknowns(source: Source, statements: Sequence[t.Statement]) -> None:
    """Refuse a model that has a problem with nothing to solve for."""
    thens = [each for each in statements if isinstance(each, t.Then)]
    for place, problem in enumerate(t.problems(statements)):
        if any(isinstance(each, t.Var) for each in problem):
            continue
        if not thens:
            fix = "declare what the solver should find, as in var w[d]"
            raise SvmError(f"the model {source.name} has no unknowns", help=fix)
        message = f"the problem {'after' if place else 'before'} this `then` has no unknowns"
        fix = "declare its variables, or remove the line: a let needs no `then`"
        raise SvmError(message, thens[max(0, place - 1)].span, help=fix)


def after_solve(scope: Scope) -> Scope:
    """Make the scope below a `then`. Each unknown above it, and each let that is made of those,
    gets a second symbol that is known, so no later check need ask which problem it is in."""
    solved = dict(scope.solved)

    def known(node: Any) -> Any:
        node = mapped(node, known)
        if isinstance(node, t.Named) and node.symbol in solved:
            return replace(node, symbol=solved[node.symbol])
        return node

    for symbol in (*(c.symbol for c in scope.constraints.values()), *scope.declared.values()):
        if not symbol.is_known and symbol not in solved:
            solved[symbol] = replace(symbol, is_known=True, body=symbol.body and known(symbol.body))
    return replace(scope, solved=solved)


def require_given(statement: t.Statement, scope: Scope) -> None:
    """Refuse data, a param or a mapped point that uses what an earlier problem solved for."""
    solved = set(scope.solved.values())
    for part in walk(statement) if solved else ():
        for node in walk(part) if isinstance(part, t.Data | t.Param | t.Mapped) else ():
            if isinstance(node, t.Named) and node.symbol in solved:
                message = f"`{node.symbol.name}` is not known until its problem is solved"
                fix = "data, params and mapped points come before any solve: name this with let"
                raise SvmError(message, node.span, help=fix)


def depends_on_earlier(program: t.Program, place: int) -> bool:
    """Say whether a problem, counted from 0, names anything that those before it solve for."""
    *earlier, own = program.stages[: place + 1]
    solved = {var.name for stage in earlier for var in stage.variables}
    solved |= {f"dual({name})" for stage in earlier for name in stage.constraints}
    parts = filter(None, (*own.variables, own.objective, *own.constraints.values()))
    return bool(solved) and any(not solved.isdisjoint(uses(program, each)) for each in parts)
