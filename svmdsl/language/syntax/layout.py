"""What the grammar leaves to context: where statements end, and which way brackets face."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from svmdsl.errors import Span, SvmError
from svmdsl.language.checking.limits import MAX_DEPTH
from svmdsl.language.syntax.tokens import Token, with_transposes
from svmdsl.language.tree import Statement

STARTS_STATEMENT = {"KIND", "SENSE", "_LET", "_KERNEL", "_SCORE", "_DECISION", "_SUBJECT_TO"}
STARTS_VALUE = {"NAME", "NUMBER", "INF", "FRACTION", "_LPAR", "_LSQB", "_LANGLE", "_OPENING_BARS"}
ENDS_VALUE = {
    *("NAME", "NUMBER", "INF", "FRACTION", "SUPERSCRIPT", "_TRANSPOSE", "_PASTED_TRANSPOSE"),
    *("_RPAR", "_RSQB", "_RBRACE", "_RANGLE", "BARS"),
}
_INFIX = {
    *("ADD", "MULTIPLY", "_POWER", "COMPARE", "_EQUALS", "_DOTS"),
    *("AND", "OR", "_FOR", "_IN", "_IF", "_ELSE"),
}
_WANTS_MORE = _INFIX | {"_COMMA", "_COLON", "_NOT", "SENSE"}
CLOSER = {
    "_LPAR": "_RPAR",
    "_LSQB": "_RSQB",
    "_LBRACE": "_RBRACE",
    "_LANGLE": "_RANGLE",
    "_OPENING_BARS": "BARS",
}
_CLOSING_TEXT = {"(": ")", "[": "]", "{": "}", "⟨": "⟩", "\u3008": "⟩"}


@dataclass
class Parsed:
    """One statement's tokens, with its tree or the first error in it. `subject to` has neither."""

    span: Span
    tokens: list[Token]
    error: SvmError | None = None
    statement: Statement | None = None
    is_cut_short: bool = False
    """Whether the statement's end is on the next line, which failed as a statement of its own."""

    @property
    def kinds(self) -> list[str]:
        return [each.type for each in self.tokens]

    @property
    def names(self) -> list[Token]:
        return [each for each in self.tokens if each.type == "NAME"]


def lay_out(tokens: Iterable[Token]) -> list[Parsed]:
    """Split the tokens into statements, with no trees yet. A fault in the brackets of one does not
    carry over to the next."""
    layout = _Layout()
    for is_end, group in groupby(with_transposes(tokens), lambda each: each.type == "_NEWLINE"):
        if not is_end:
            layout.add_line(list(group))
    layout.end_statement()
    return layout.statements


class _Layout:
    """The statements so far, and the tokens and open brackets of the one that is being read."""

    def __init__(self) -> None:
        self.statements: list[Parsed] = []
        self.tokens: list[Token] = []
        self.open: list[int] = []
        """The places in `tokens` of the brackets that are not yet closed."""
        self.error: SvmError | None = None
        self.in_constraints = False

    @property
    def last(self) -> str:
        return self.tokens[-1].type if self.tokens else "_NEWLINE"

    def add_line(self, line: list[Token]) -> None:
        if not self._continues(line):
            self.end_statement()
        for token in line:
            self._add(token)

    def _add(self, token: Token) -> None:
        if token.type == "_DECISION" and self._in_score:
            token.type = "_DECIDED"
        if token.type == "BARS" and self._bars_open():
            token.type = "_OPENING_BARS"
            if token.strip("|‖∥"):
                message = f"`{token}` closes a norm, but there is no value between bars before it"
                self._refuse(token, message, "write a norm as ‖w‖₁, ||w||_1 or norm(w, 1)")
        if token.type == "NAME" and self.tokens in (["kernel"], ["score"]):
            self.tokens[0].type = f"_{self.tokens[0].upper()}"
        if self.last == "FRACTION" and token.type in STARTS_VALUE:
            self.tokens[-1].type = "COEFFICIENT"
        if token.type in CLOSER and len(self.open) == MAX_DEPTH:
            message = f"brackets are nested more than {MAX_DEPTH} levels deep"
            self._refuse(token, message, "remove the brackets that are not needed")
        elif token.type in CLOSER:
            self.open.append(len(self.tokens))
        elif token.type in CLOSER.values():
            self._close(token)
        if token.type == "_SUBJECT_TO":
            self.end_statement()
            self.statements.append(Parsed(token.span, [token]))
            self.in_constraints = True
        else:
            self.tokens.append(token)

    def end_statement(self) -> None:
        if self.open and not self.error:
            self.error = self._unclosed()
        if self.tokens == ["then"]:
            self.tokens[0].type, self.in_constraints = "_THEN", False
        if self.tokens:
            span = replace(self.tokens[0].span, end=self.tokens[-1].span.end)
            self.statements.append(Parsed(span, self.tokens, self.error))
        self.tokens, self.open, self.error = [], [], None

    @property
    def _in_score(self) -> bool:
        return bool(self.tokens) and self.tokens[0].type == "_SCORE"

    def _continues(self, line: list[Token]) -> bool:
        """Say whether a line carries on the statement above it."""
        first = line[0]
        wants_more = self.last in _WANTS_MORE or self.tokens[-1:] == ["\\"]
        if first.type == "_DECISION" and self._in_score:
            return bool(self.open) or wants_more
        if first.type in STARTS_STATEMENT or self._cannot_continue(line):
            return False
        if self.open or wants_more:
            return True
        starts_with_minus = first.type == "ADD" and first != "+"
        return first.type in _INFIX and not (starts_with_minus and self.in_constraints)

    def _cannot_continue(self, line: list[Token]) -> bool:
        """Say whether the line begins a statement, even though the one above is unfinished."""
        kinds = [each.type for each in line]
        if kinds[:2] == ["NAME", "_COLON"]:
            return self.last != "SENSE"
        if line[0] in ("kernel", "score") and kinds[1:2] == ["NAME"]:
            return True
        if self.last not in ENDS_VALUE or self.last == "FRACTION":
            return False
        depths = accumulate((each in ("(", "[")) - (each in (")", "]")) for each in line)
        is_whole = line == ["then"] or ("COMPARE" in kinds and min(depths) >= 0)
        is_call = self.last == "NAME" and kinds[0] == "_LPAR"
        return is_whole and kinds[0] in ("NAME", "NUMBER", "_LPAR") and not is_call

    def _bars_open(self) -> bool:
        """Say whether bars here open a norm. They do where a value is due, or no norm is open."""
        bars = [self.tokens[place].type == "_OPENING_BARS" for place in self.open]
        return self.last not in ENDS_VALUE or not any(bars)

    def _close(self, token: Token) -> None:
        if not self.open:
            self._refuse(token, f"this `{token}` closes nothing", "remove it, or open it")
            return
        place = self.open[-1]
        opener = self.tokens[place]
        is_interval = place > 0 and self.tokens[place - 1].type == "_IN"
        half_open = is_interval and opener + token in ("[)", "(]")
        if CLOSER[opener.type] != token.type and not half_open and not self.error:
            span = token.span
            self.error = self._unclosed(f"`{token}` comes first, at line {span.line}:{span.column}")
        self.open.pop()

    def _refuse(self, token: Token, message: str, fix: str) -> None:
        self.error = self.error or SvmError(message, token.span, help=fix)

    def _unclosed(self, label: str | None = None) -> SvmError:
        place = self.open[-1]
        opener = self.tokens[place]
        fix = f"add the matching `{_CLOSING_TEXT.get(opener, opener)}`"
        if opener == "||" and place > 0 and self.tokens[place - 1].type in ENDS_VALUE:
            fix += "; between two conditions, write `or`"
        return SvmError(f"this `{opener}` is never closed", opener.span, label, fix)
