"""Checking on past a mistake, without reporting what only follows from it.

A name is *lost* when the statement that should have declared it has failed, or when it has been
reported as undeclared. A statement that uses a lost name is searched only for names that nothing
declares. Where a declaration fails after its axes, the name is kept with those.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations
from typing import TypeGuard

from svmdsl.errors import Edit, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.checker import Checker, axes_given
from svmdsl.language.checking.guesses import BUILT_IN, name_in, written_out
from svmdsl.language.checking.limits import check_as_written
from svmdsl.language.checking.scope import Undeclared
from svmdsl.language.syntax.layout import STARTS_STATEMENT, Parsed
from svmdsl.language.syntax.parser import parse_tokens
from svmdsl.language.walk import walk

MOST_TRIALS = 24
"""Other axes that are tried for declarations. Each trial checks the model again."""

_DECLARATIONS = t.Data | t.Param | t.Var | t.Let | t.Function | t.Kernel


def recover(parsed: Sequence[Parsed]) -> Recovery:
    found = Recovery(parsed)
    trials = (
        (name, errors, declaration, axes)
        for name, errors in found.shared_errors().items()
        for declaration in found.checked
        if isinstance(declaration, t.Data | t.Var) and declaration.name == name
        for axes in _other_axes(declaration, found)
    )
    for name, errors, declaration, axes in islice(trials, MOST_TRIALS):
        changed = [
            replace(each, statement=replace(each.statement, axes=axes))
            if isinstance(each.statement, t.Data | t.Var) and each.statement.name == name
            else each
            for each in parsed
        ]
        other = Recovery(changed)
        if _places(other.errors) == _places(found.errors) - _places(errors):
            other.errors.append(_misdeclared(declaration, axes, errors))
            return other
    return found


def _places(errors: Sequence[SvmError]) -> set[object]:
    return {(each.span, each.message) for each in errors}


def _other_axes(declaration: t.Data | t.Var, found: Recovery) -> Iterator[tuple[str, ...]]:
    named = [name for name in found.scope.declared if found.scope.is_axis(name)]
    choices = (axes for rank in (1, 0, 2) for axes in permutations(named, rank))
    return (each for each in choices if each != declaration.axes)


def _misdeclared(
    declaration: t.Data | t.Var, axes: tuple[str, ...], errors: Sequence[SvmError]
) -> SvmError:
    """The first of several errors that would all go if one name had other axes."""
    first, name, span = errors[0], declaration.name, declaration.span
    meant = name + f"[{', '.join(axes)}]" * bool(axes)
    start = span.text.index(name, len("var "))
    end = span.text.index("]") + 1 if declaration.axes else start + len(name)
    edit = Edit(replace(span, start=span.start + start, end=span.start + end), meant)
    fix = f"every use of `{name}` would fit if line {span.line} declared it as {meant}"
    return SvmError(first.message, first.span, first.label, fix, (edit,))


class Recovery:
    def __init__(self, parsed: Sequence[Parsed]) -> None:
        self.written = [each.statement for each in parsed if each.statement]
        self.checked: list[t.Statement] = []
        self.errors: list[SvmError] = []
        self.has_lost_statement = self.has_lost_domain = False
        self._checker, self._lost = Checker(self.written), set[str]()
        self._lacks_data = False
        self._blamed: dict[str, list[SvmError]] = defaultdict(list)
        for each in parsed:
            if each.error:
                self.errors.append(each.error)
                self._skip(each)
            elif each.statement and each.is_cut_short:
                self._lose(each.statement)
            elif each.statement:
                self._check(each.statement)
        self.scope = self._checker.scope

    def shared_errors(self) -> dict[str, list[SvmError]]:
        """For each name that has a part in several errors, those errors."""
        return {name: errors for name, errors in self._blamed.items() if len(errors) > 1}

    def _check(self, statement: t.Statement) -> None:
        try:
            if not self._lost or self._lost.isdisjoint(_needs(statement)):
                self.checked.append(self._checker.add(statement))
                self._lost -= _gives(statement)
                return
            check_as_written(statement)
            if not self._lacks_data:
                self._require_declared(statement)
        except SvmError as error:
            self._report(error, statement)
        self._lose(statement)

    def _require_declared(self, statement: t.Statement) -> None:
        scope, missing = self._checker.scope, _needs(statement) - self._lost
        for node in walk(statement):
            if isinstance(node, t.Name | t.Apply | t.Reduce):
                name = node.name if isinstance(node, t.Name) else node.function
                is_word = name in (*BUILT_IN, "nuc") or name in scope.constraints
                if name in missing and not (is_word or scope.get(name)):
                    meant = written_out(node) if isinstance(node, t.Apply) else None
                    if _is_index(name, statement):
                        meant = f"add `for {name} in ...`, with the axis that it runs over", ()
                    raise scope.undeclared(name, name_in(node.span, name), meant)

    def _report(self, error: SvmError, statement: t.Statement) -> None:
        if isinstance(error, Undeclared):
            self._lacks_data |= error.name in _axes_named(statement)
            if not _is_index(error.name, statement):
                self._lost.add(error.name)
        elif span := error.span:
            inside = (e for e in walk(statement) if span.start <= e.span.start < span.end)
            names = {e.name for e in inside if isinstance(e, t.Name)}
            names |= {e.function for e in walk(statement) if _holds(e, span.start)}
            for name in sorted(names - _bound(statement)):
                symbol = self._checker.scope.get(name)
                if symbol and symbol.body and self._blamed[name]:
                    return  # The definition may be what is wrong, and it has been pointed at.
                self._blamed[name].append(error)
        self.errors.append(error)

    def _lose(self, statement: t.Statement) -> None:
        """Keep what is sure of a statement that was not checked whole."""
        self._lost |= _gives(statement) - self._axes()
        if isinstance(statement, t.Data | t.Param | t.Var):
            self.has_lost_domain = True
            head = _head(statement)
            if self._lost.isdisjoint(_needs(head)):
                with suppress(SvmError):
                    self._checker.add(head)
                    self._lost -= _gives(head)

    def _axes(self) -> set[str]:
        return set(filter(self._checker.scope.is_axis, self._checker.scope.declared))

    def _skip(self, broken: Parsed) -> None:
        """Lose whatever a statement that does not parse may have been meant to declare."""
        kinds, scope = broken.kinds, self._checker.scope
        names = [each.plain for each in broken.names]
        unseen = {name for name in names if not scope.get(name) and name not in BUILT_IN}
        if kinds[0] == "KIND":
            self._lost |= unseen
            self.has_lost_domain = True
            if head := _written_head(broken):
                self._lose(head)
        elif kinds[0] == "_DECISION":
            self._lost.add("decision")
        elif kinds[0] in ("_LET", "_KERNEL") or kinds[:2] == ["NAME", "_COLON"]:
            self._lost |= unseen.intersection(names[:1])
        elif kinds[0] not in STARTS_STATEMENT:
            self._lost |= unseen | {"decision"}
            self.has_lost_statement = True


def _written_head(broken: Parsed) -> t.Statement | None:
    """A declaration up to the end of its axes, if that much is beyond doubt."""
    tokens, kinds = broken.tokens, broken.kinds
    if kinds[1:2] != ["NAME"]:
        return None
    if tokens[0] == "param" and kinds[2:3] in ([], ["_EQUALS"], ["_COLON"]):
        return t.Param(tokens[1].plain, t.Number(1), None, span=broken.span)
    is_array = kinds[2:3] == ["_LSQB"] and "_RSQB" in kinds
    if is_array or kinds[2:3] in (["COMPARE"], ["_IN"]):
        with suppress(SvmError):
            head = tokens[: kinds.index("_RSQB") + 1 if is_array else 2]
            if is_array or not {"^", "×"}.intersection(tokens):
                return parse_tokens(head)
    return None


def _head(statement: t.Data | t.Param | t.Var) -> t.Statement:
    if isinstance(statement, t.Param):
        return replace(statement, default=t.Number(1), domain=None)
    if isinstance(statement, t.Data):
        return replace(statement, domain=None, value=None)
    return replace(statement, domain=None, loops=(), condition=None)


def _gives(statement: t.Statement) -> set[str]:
    if isinstance(statement, t.Decision):
        return {"decision"}
    name = statement.name if isinstance(statement, _DECLARATIONS | t.Constraint) else None
    axes = axes_given(statement) if isinstance(statement, t.Data) else []
    return {*filter(None, (name, *axes))}


def _needs(statement: t.Statement) -> set[str]:
    names = _axes_named(statement)
    for node in walk(statement):
        match node:
            case t.Name(name) | t.Apply(name) | t.Reduce(name):
                names.add(name)
            case t.Decided():
                names.add("decision")
    return names - _bound(statement)


def _axes_named(statement: t.Statement) -> set[str]:
    axes: list[object] = []
    for node in walk(statement):
        axes += node.axes if isinstance(node, t.Var | t.Parameter) else ()
        axes += [node.over] if isinstance(node, t.Loop) else ()
    return {each for each in axes if isinstance(each, str)}


def _bound(statement: t.Statement) -> set[str]:
    return {each.name for each in walk(statement) if isinstance(each, t.Loop | t.Parameter)}


def _is_index(name: str, statement: t.Statement) -> bool:
    """Each statement needs its own `for`, so each that lacks one is a mistake of its own."""
    return any(isinstance(e, t.Index) and t.Name(name) in e.indices for e in walk(statement))


def _holds(node: t.Node, place: int) -> TypeGuard[t.Apply]:
    return isinstance(node, t.Apply) and node.span.start <= place < node.span.end
