"""Checking on past a mistake, without reporting what only follows from it.

A name is *lost* when the statement that should have declared it has failed, or when it has been
reported as undeclared. A statement that uses a lost name is searched only for names that nothing
declares. Where a declaration fails after its axes, the name is kept with those.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations

from svmdsl.errors import Edit, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.checker import Checker, names_given
from svmdsl.language.checking.guesses import BUILT_IN, name_in, written_out
from svmdsl.language.checking.limits import check_as_written
from svmdsl.language.checking.scope import Undeclared
from svmdsl.language.syntax.layout import STARTS_STATEMENT, Parsed
from svmdsl.language.syntax.parser import parse_tokens
from svmdsl.language.uses import axes_named
from svmdsl.language.walk import walk

MOST_TRIALS = 24
"""How many other axes are tried for declarations. Each trial checks the model again."""


class Recovery:
    """One pass over a model's statements, with what it checked and the errors that it found."""

    def __init__(self, parsed: Sequence[Parsed]) -> None:
        self.written = [each.statement for each in parsed if each.statement]
        self.checked: list[t.Statement] = []
        self.errors: list[SvmError] = []
        self.blamed: dict[str, list[SvmError]] = defaultdict(list)
        """For each name, the errors that it has a part in."""
        self.has_lost_statement = self.has_lost_domain = self._lacks_data = False
        self.checker, self._lost = Checker(self.written), set[str]()
        for each in parsed:
            if each.error:
                self.errors.append(each.error)
                self._lose(each)
            elif each.statement and (each.is_cut_short or not self._check(each.statement)):
                self._lose(each)

    def _check(self, statement: t.Statement) -> bool:
        """Check the statement as far as the lost names allow, and say whether it passed whole."""
        try:
            if not self._lost or self._lost.isdisjoint(_needs(statement)):
                self.checked.append(self.checker.add(statement))
                self._lost -= _gives(statement)
                return True
            check_as_written(statement)
            if not self._lacks_data:
                self._require_declared(statement)
        except Undeclared as error:
            self._lacks_data |= error.name in axes_named(statement)
            self._lost |= set() if _is_index(error.name, statement) else {error.name}
            self.errors.append(error)
        except SvmError as error:
            self._report(error, statement)
        return False

    def _require_declared(self, statement: t.Statement) -> None:
        """Raise the error for the first name in a statement that is neither declared nor lost."""
        scope = self.checker.scope
        known = {*self._lost, *scope.declared, *scope.constraints, *BUILT_IN, "nuc", "decision"}
        known |= {"I"} - scope.all_names.keys()
        missing = _needs(statement) - known
        for node in walk(statement):
            if (name := _name(node)) in missing:
                meant = written_out(node)
                if _is_index(name, statement):
                    meant = f"add `for {name} in ...`, with the axis that it runs over", ()
                raise scope.undeclared(name, name_in(node.span, name), meant)

    def _report(self, error: SvmError, statement: t.Statement) -> None:
        """Blame the names inside the error's place, and the functions that are called round it."""
        start, end = (error.span.start, error.span.end) if error.span else (0, 0)
        nodes = (each for each in walk(statement) if isinstance(each, t.Name | t.Apply))
        names = {_name(each) for each in nodes if start < each.span.end and each.span.start < end}
        for name in sorted(names & _needs(statement)):
            symbol = self.checker.scope.get(name)
            if symbol and symbol.body and self.blamed[name]:
                return  # The definition may be what is wrong, and it has been pointed at.
            self.blamed[name].append(error)
        self.errors.append(error)

    def _lose(self, broken: Parsed) -> None:
        """Lose whatever a statement may have been meant to declare, and keep what is sure of it."""
        kinds, scope = broken.kinds, self.checker.scope
        names = [each.plain for each in broken.names]
        unseen = {name for name in names if not scope.get(name) and name not in BUILT_IN}
        if broken.statement:
            self._lost |= _gives(broken.statement) - set(scope.axes)
        elif kinds[0] == "KIND":
            self._lost |= unseen
        elif kinds[0] == "_DECISION":
            self._lost.add("decision")
        elif kinds[0] in ("_LET", "_KERNEL") or kinds[:2] == ["NAME", "_COLON"]:
            self._lost |= unseen.intersection(names[:1])
        elif kinds[0] not in STARTS_STATEMENT:
            self._lost |= unseen | {"decision"}
            self.has_lost_statement = True
        self.has_lost_domain |= kinds[0] == "KIND"
        with suppress(SvmError):
            if kinds[:2] == ["KIND", "NAME"] and (head := _head(broken)):
                self._lost -= _gives(self.checker.add(head))


def recover(parsed: Sequence[Parsed]) -> Recovery:
    """Check every statement. Errors that would all go if one name had other axes become one."""
    found = Recovery(parsed)
    for written, errors, axes in islice(_trials(found), MOST_TRIALS):
        new = replace(written, axes=axes)
        changed = [replace(e, statement=new) if e.statement is written else e for e in parsed]
        other = Recovery(changed)
        if _places(other.errors) == _places(found.errors) - _places(errors):
            other.errors.append(_misdeclared(written, axes, errors[0]))
            return other
    return found


def _trials(found: Recovery) -> Iterator[tuple[t.Data | t.Var, list[SvmError], tuple[str, ...]]]:
    """Yield each declaration that has a part in several errors, with them and some other axes."""
    named = found.checker.scope.axes
    for each in found.written:
        if isinstance(each, t.Data | t.Var) and len(errors := found.blamed[each.name]) > 1:
            choices = (axes for rank in (1, 0, 2) for axes in permutations(named, rank))
            yield from ((each, errors, axes) for axes in choices if axes != each.axes)


def _places(errors: Sequence[SvmError]) -> set[object]:
    return {(each.span, each.message) for each in errors}


def _misdeclared(written: t.Data | t.Var, axes: tuple[str, ...], first: SvmError) -> SvmError:
    """Make the one error for a declaration whose uses would all fit these other axes."""
    name, span = written.name, written.span
    meant = name + f"[{', '.join(axes)}]" * bool(axes)
    start = span.text.index(name, len("var "))
    end = span.text.index("]") + 1 if written.axes else start + len(name)
    fix = f"every use of `{name}` would fit if line {span.line} declared it as {meant}"
    edit = Edit(span.part(start, end), meant)
    return SvmError(first.message, first.span, first.label, fix, (edit,))


def _head(broken: Parsed) -> t.Statement | None:
    """Read a declaration up to the end of its axes, if that much is beyond doubt."""
    tokens, kinds = broken.tokens, broken.kinds
    if tokens[0] == "param" and kinds[2:3] in ([], ["_EQUALS"], ["_COLON"]):
        return t.Param(tokens[1].plain, t.Number(1), None, span=broken.span)
    if kinds[2:3] == ["_LSQB"] and "_RSQB" in kinds:
        return parse_tokens(tokens[: kinds.index("_RSQB") + 1])
    is_number = kinds[2:3] in (["COMPARE"], ["_IN"]) and {"^", "×"}.isdisjoint(tokens)
    return parse_tokens(tokens[:2]) if is_number else None


def _gives(statement: t.Statement) -> set[str]:
    """Name what a statement declares, for later statements to use."""
    if isinstance(statement, t.Constraint):
        return {statement.name} if statement.name else set()
    return {"decision"} if isinstance(statement, t.Decision) else set(names_given(statement))


def _needs(statement: t.Statement) -> set[str]:
    """Name what an unchecked statement needs from the statements above it."""
    nodes = list(walk(statement))
    bound = {each.name for each in nodes if isinstance(each, t.Loop | t.Parameter)}
    return {*map(_name, nodes), *axes_named(statement)} - {*bound, ""}


def _name(node: t.Node) -> str:
    """Give the name that an unchecked node looks up, or "" if it looks up none."""
    match node:
        case t.Name(name) | t.Apply(name) | t.Reduce(name):
            return name
    return "decision" if isinstance(node, t.Decided) else ""


def _is_index(name: str, statement: t.Statement) -> bool:
    """Say whether the name stands as an index. An undeclared index is not lost, because each
    statement needs a `for` of its own."""
    return any(isinstance(e, t.Index) and t.Name(name) in e.indices for e in walk(statement))
