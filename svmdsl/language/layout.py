"""What the grammar leaves to context: where statements end, and which way brackets face."""

from __future__ import annotations

from collections.abc import Iterable

from lark import Token

from svmdsl.errors import Source, Span, SvmError
from svmdsl.language.limits import MAX_DEPTH
from svmdsl.language.pasted import with_transposes

STARTS_STATEMENT = {"KIND", "SENSE", "_LET", "_KERNEL", "_SCORE", "_DECISION", "_SUBJECT_TO"}
STARTS_VALUE = {"NAME", "NUMBER", "INF", "FRACTION", "_LPAR", "_LSQB", "_LANGLE", "_OPENING_BARS"}
ENDS_VALUE = {
    *("NAME", "NUMBER", "INF", "FRACTION", "SUPERSCRIPT", "_TRANSPOSE", "PASTED_TRANSPOSE"),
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


def span_of(source: Source, token: Token) -> Span:
    return Span(source, token.start_pos or 0, token.end_pos or 0)


def lay_out(source: Source, tokens: Iterable[Token]) -> list[Token]:
    """The tokens with balanced brackets, and with one line end after each statement."""
    layout = _Layout(source)
    on_new_line = False
    for token in with_transposes(tokens):
        if token.type != "_NEWLINE":
            layout.add(token, on_new_line)
        on_new_line = token.type == "_NEWLINE"
    layout.end_statement()
    return layout.tokens


class _Layout:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens: list[Token] = []
        self.open: list[int] = []
        self.in_constraints = self.in_score = False

    @property
    def last(self) -> str:
        return self.tokens[-1].type if self.tokens else "_NEWLINE"

    def add(self, token: Token, on_new_line: bool) -> None:
        inside = not on_new_line or self.open or self.last in _WANTS_MORE
        if token.type == "_DECISION" and self.in_score and inside:
            token = token.update(type="_DECIDED")
        if on_new_line and not self._continues(token):
            self.end_statement()
        if token.type == "BARS" and self._bars_open():
            token = self._opening_bars(token)
        if token.type == "NAME" and self._opens_with("kernel"):
            self.tokens[-1] = self.tokens[-1].update(type="_KERNEL")
        if token.type == "NAME" and self._opens_with("score"):
            self.tokens[-1], self.in_score = self.tokens[-1].update(type="_SCORE"), True
        if self.last == "FRACTION" and token.type in STARTS_VALUE:
            self.tokens[-1] = self.tokens[-1].update(type="COEFFICIENT")
        if token.type in CLOSER:
            self._open(token)
        elif token.type in CLOSER.values():
            self._close(token)
        if token.type == "_SUBJECT_TO":
            self.end_statement()
            self.tokens.append(token)
            self.end_statement()
            self.in_constraints = True
        else:
            self.tokens.append(token)

    def end_statement(self) -> None:
        if self.open:
            raise self._unclosed()
        if self._opens_with("then"):
            self.tokens[-1], self.in_constraints = self.tokens[-1].update(type="_THEN"), False
        self.in_score = False
        if self.last != "_NEWLINE":
            end = self.tokens[-1].end_pos
            self.tokens.append(Token("_NEWLINE", "", start_pos=end, end_pos=end))

    def _opens_with(self, word: str) -> bool:
        """Whether the statement so far is this word alone, which elsewhere is a name."""
        return self.tokens[-2:] in ([word], ["", word])

    def _continues(self, token: Token) -> bool:
        if token.type in STARTS_STATEMENT:
            return False
        if self.open or self.last in _WANTS_MORE:
            return True
        starts_with_minus = token.type == "ADD" and token != "+"
        return token.type in _INFIX and not (starts_with_minus and self.in_constraints)

    def _bars_open(self) -> bool:
        """Bars open a norm where a value is due, and close one after a value."""
        inside_bars = bool(self.open) and self.tokens[self.open[-1]].type == "_OPENING_BARS"
        if inside_bars:
            return self.last not in ENDS_VALUE
        any_bars = any(self.tokens[place].type == "_OPENING_BARS" for place in self.open)
        return self.last not in ENDS_VALUE or not any_bars

    def _opening_bars(self, token: Token) -> Token:
        if token.strip("|‖∥"):
            raise SvmError(
                f"`{token}` closes a norm, but there is no value between bars before it",
                span_of(self.source, token),
                help="write a norm as ‖w‖₁, ||w||_1 or norm(w, 1)",
            )
        return token.update(type="_OPENING_BARS")

    def _open(self, token: Token) -> None:
        if len(self.open) == MAX_DEPTH:
            raise SvmError(
                f"brackets are nested more than {MAX_DEPTH} levels deep",
                span_of(self.source, token),
                help="remove the brackets that are not needed",
            )
        self.open.append(len(self.tokens))

    def _close(self, token: Token) -> None:
        span = span_of(self.source, token)
        if not self.open:
            raise SvmError(f"this `{token}` closes nothing", span, help="remove it, or open it")
        place = self.open[-1]
        opener = self.tokens[place]
        is_interval = place > 0 and self.tokens[place - 1].type == "_IN"
        half_open = is_interval and opener + token in ("[)", "(]")
        if CLOSER[opener.type] != token.type and not half_open:
            raise self._unclosed(f"`{token}` comes first, at line {span.line}:{span.column}")
        self.open.pop()

    def _unclosed(self, label: str | None = None) -> SvmError:
        place = self.open[-1]
        opener = self.tokens[place]
        fix = f"add the matching `{_CLOSING_TEXT.get(opener, opener)}`"
        if opener == "||" and place > 0 and self.tokens[place - 1].type in ENDS_VALUE:
            fix += "; between two conditions, write `or`"
        span = span_of(self.source, opener)
        return SvmError(f"this `{opener}` is never closed", span, label, fix)
