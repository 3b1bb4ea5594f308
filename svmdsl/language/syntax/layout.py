"""Tokens, and what the grammar leaves to their context: where statements end, which way bars face,
and the transposes of `wᵀx`, `w^T x` and `aᵀ Q a`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from svmdsl.errors import Span, SvmError
from svmdsl.language.checking.limits import MAX_DEPTH
from svmdsl.language.tree import Statement

STARTS_STATEMENT = {"KIND", "SENSE", "_LET", "_KERNEL", "_SCORE", "_DECISION", "_SUBJECT_TO"}
STARTS_VALUE = {"NAME", "NUMBER", "INF", "FRACTION", "_LPAR", "_LSQB", "_LANGLE", "_OPENING_BARS"}
OPENING = {"_LPAR", "_LSQB", "_LBRACE", "_LANGLE", "_OPENING_BARS"}
CLOSING = {"_RPAR", "_RSQB", "_RBRACE", "_RANGLE", "BARS"}
ENDS_VALUE = (STARTS_VALUE - OPENING) | CLOSING | {"SUPERSCRIPT", "_TRANSPOSE", "_PASTED_TRANSPOSE"}
_OPERATORS = {"ADD", "MULTIPLY", "_POWER", "COMPARE", "_EQUALS", "_DOTS"}
_INFIX = _OPERATORS | {"AND", "OR", "_FOR", "_IN", "_IF", "_ELSE"}
_WANTS_MORE = _INFIX | {"_COMMA", "_COLON", "_NOT", "SENSE"}
_CLOSER = {"(": ")", "[": "]", "{": "}", "⟨": "⟩"}
_PLAIN = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "∗": "*", "⋅": "·", "′": "'", "’": "'", "∞": "inf", "∑": "sum"}
    | {"≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": "!=", "\u3008": "⟨", "\u3009": "⟩"}
    | {"⪯": "<<", "≼": "<<", "⪰": ">>", "≽": ">>"}
)


def plain(text: str) -> str:
    """Write the pasted signs in a text as the keyboard has them."""
    return text.translate(_PLAIN)


class Token(str):
    """A piece of text with a `type`, which is the name of a terminal in the grammar."""

    span: Span
    type: str

    def __new__(cls, span: Span, kind: str, text: str) -> "Token":
        token = super().__new__(cls, text)
        token.span, token.type = span, kind
        return token

    @property
    def plain(self) -> str:
        return plain(self)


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
    for is_end, line in groupby(_with_transposes(list(tokens)), lambda e: e.type == "_NEWLINE"):
        if not is_end:
            layout.add_line(list(line))
    layout.end_statement()
    return layout.statements


def _with_transposes(tokens: list[Token]) -> list[Token]:
    """Turn each `^T` into a transpose, unless the model has a name T. A name that stands only after
    `^` is declared nowhere, so it does not count. `w^Tx` is split if x is a name."""
    raised = {place + 1 for place, each in enumerate(tokens) if each == "^"}
    names = {e for place, e in enumerate(tokens) if e.type == "NAME" and place not in raised}
    found: list[Token] = []
    for place, token in enumerate(tokens):
        is_undeclared = place in raised and token[0] == "T" and names.isdisjoint(("T", token))
        if is_undeclared and (token == "T" or token[1:] in names):
            split, rest = token.span.start + 1, token[1:]
            found[-1] = Token(replace(found[-1].span, end=split), "_PASTED_TRANSPOSE", "^T")
            found += [Token(replace(token.span, start=split), "NAME", rest)] if rest else []
        else:
            found.append(token)
    return found


class _Layout:
    """The statements so far, and the tokens and open brackets of the one that is being read."""

    def __init__(self) -> None:
        self.statements: list[Parsed] = []
        self.tokens: list[Token] = []
        self.open: list[int] = []
        """The places in `tokens` of the brackets that are not yet closed."""
        self.transposed: set[int] = set()
        """The depths of brackets at which the factors after a transpose are being read."""
        self.error: SvmError | None = None
        self.in_constraints = False

    @property
    def last(self) -> str:
        return self.tokens[-1].type if self.tokens else "_NEWLINE"

    def add_line(self, line: list[Token]) -> None:
        if not self._continues(line):
            self.end_statement()
        self.transposed.discard(len(self.open))
        for token in line:
            if token.type == "_SUBJECT_TO":
                self.end_statement()
                self.statements.append(Parsed(token.span, [token]))
                self.in_constraints = True
            else:
                self._add(token)

    def end_statement(self) -> None:
        if self.open:
            self._refuse_unclosed()
        if self.tokens == ["then"]:
            self.tokens[0].type, self.in_constraints = "_THEN", False
        if self.tokens:
            span = replace(self.tokens[0].span, end=self.tokens[-1].span.end)
            self.statements.append(Parsed(span, self.tokens, self.error))
        self.tokens, self.open, self.transposed, self.error = [], [], set(), None

    def _add(self, token: Token) -> None:
        kind, last, tokens = token.type, self.last, self.tokens
        if kind == "_DECISION" and tokens and tokens[0].type == "_SCORE":
            token.type = "_DECIDED"
        elif kind == "NAME" and tokens in (["kernel"], ["score"]):
            tokens[0].type = f"_{tokens[0].upper()}"
        elif token == "symmetric" and self._is_domain_due():
            token.type = "_SYMMETRIC"
        elif kind == "BARS":  # Bars open a norm where a value is due, or where no norm is open.
            in_norm = any(tokens[place].type == "_OPENING_BARS" for place in self.open)
            token.type = "BARS" if in_norm and last in ENDS_VALUE else "_OPENING_BARS"
        if last == "FRACTION" and token.type in STARTS_VALUE:
            tokens[-1].type = "COEFFICIENT"
        self._mark_adjacent(token)
        if token.type in OPENING:
            self._open(token)
        elif token.type in CLOSING:
            self._close(token)
        tokens.append(token)

    def _is_domain_due(self) -> bool:
        """Say whether a declaration has come to a place where no name could stand."""
        is_after = self.last in ENDS_VALUE - {"FRACTION"} | {"_INTEGER", "_PSD"}
        return (
            is_after and self.tokens[0].type == "KIND" and not (self.open or 0 in self.transposed)
        )

    def _mark_adjacent(self, token: Token) -> None:
        """Put an `_ADJACENT` token before a factor that stands beside another after a transpose."""
        depth = len(self.open)
        if token.type == "_PASTED_TRANSPOSE":
            self.transposed.add(depth)
        elif token.type not in ("NAME", "_LPAR", "_LSQB"):
            self.transposed.discard(depth)
        elif depth in self.transposed and token.type != "_LSQB":
            is_joined = self.last == "NAME" and self.tokens[-1].span.end == token.span.start
            if not (is_joined and token == "("):  # That is a call.
                self.tokens.append(Token(token.span.part(0, 0), "_ADJACENT", "@"))

    def _continues(self, line: list[Token]) -> bool:
        """Say whether a line carries on the statement above it."""
        first = line[0]
        wants_more = bool(self.open) or self.last in _WANTS_MORE or self.tokens[-1:] == ["\\"]
        if first.type == "_DECISION" and self.tokens and self.tokens[0].type == "_SCORE":
            return wants_more
        if first.type in STARTS_STATEMENT or self._starts_anew(line):
            return False
        is_new_constraint = self.in_constraints and first.plain == "-"
        return wants_more or (first.type in _INFIX and not is_new_constraint)

    def _starts_anew(self, line: list[Token]) -> bool:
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

    def _open(self, token: Token) -> None:
        if token.type == "_OPENING_BARS" and token.strip("|‖∥"):
            message = f"`{token}` closes a norm, but there is no value between bars before it"
            self._refuse(token, message, "write a norm as ‖w‖₁, ||w||_1 or norm(w, 1)")
        if len(self.open) < MAX_DEPTH:
            self.open.append(len(self.tokens))
        else:
            message = f"brackets are nested more than {MAX_DEPTH} levels deep"
            self._refuse(token, message, "remove the brackets that are not needed")

    def _close(self, token: Token) -> None:
        if not self.open:
            self._refuse(token, f"this `{token}` closes nothing", "remove it, or open it")
            return
        place, span = self.open[-1], token.span
        opener = self.tokens[place].plain
        is_interval = self.tokens[place - 1].type == "_IN" and opener + token in ("[)", "(]")
        is_pair = token.plain == _CLOSER[opener] if opener in _CLOSER else token.type == "BARS"
        if not (is_pair or is_interval or self.error):
            self._refuse_unclosed(f"`{token}` comes first, at line {span.line}:{span.column}")
        self.open.pop()

    def _refuse(self, token: Token, message: str, fix: str, label: str | None = None) -> None:
        self.error = self.error or SvmError(message, token.span, label, fix)

    def _refuse_unclosed(self, label: str | None = None) -> None:
        opener = self.tokens[self.open[-1]]
        fix = f"add the matching `{_CLOSER.get(opener.plain, opener)}`"
        fix += "; between two conditions, write `or`" if opener == "||" else ""
        self._refuse(opener, f"this `{opener}` is never closed", fix, label)
