"""Why the parser stopped where it did, in the user's words."""

import unicodedata
from dataclasses import replace

from svmdsl.errors import Edit, Span, SvmError
from svmdsl.language.syntax.layout import ENDS_VALUE, STARTS_STATEMENT, STARTS_VALUE, Token
from svmdsl.wording import closest

TRANSPOSE_HELP = "write w @ x for an inner product, and A.T for a matrix's transpose"

_CHARACTER_HELP = {
    "|": "write abs(e) for an absolute value, and norm(w) or ||w|| for a norm",
    "&∧∨": "join conditions with `and` or `or`",
    "!~¬": "write != for `differs from`, and `not` before a condition",
    ".": "a decimal point needs a digit after it (1.0); * / ^ already work element by element",
    ";": "write one statement a line, with nothing at its end",
    "'′’": TRANSPOSE_HELP,
    "√": "write sqrt(e)",
    "⊙∘": "write *, which works element by element",
    "\\": "a line goes on by itself after an operator or inside brackets",
    '"“”`': "a model holds no quoted text; a comment starts with #",
    "\ufffd": "the file may be damaged or not plain text; save it again with the encoding UTF-8",
}
_OPENERS = ("data", "param", "var", "let", "minimize", "maximize", "subject to", "decision")
_OTHER_OPENERS = {
    **dict.fromkeys(("st", "such", "constraints"), "subject to"),
    "min": "minimize",
    "max": "maximize",
    **dict.fromkeys(("parameter", "const"), "param"),
    "variable": "var",
    "def": "let",
}
_OTHER_KEYWORDS = {
    **dict.fromkeys(("binary", "bool", "boolean"), "in {0, 1}"),
    **dict.fromkeys(("nonneg", "nonnegative"), ">= 0"),
    **dict.fromkeys(("forall", "foreach"), "for"),
    **dict.fromkeys(("where", "when"), "if"),
    "int": "integer",
}
_MISPLACED = {
    **dict.fromkeys(("_IF", "_ELSE"), "a conditional needs parentheses: (e if condition else f)"),
    **dict.fromkeys(("AND", "OR"), "write each constraint on its own line; all of them must hold"),
    **dict.fromkeys(STARTS_STATEMENT, "it starts a statement, so put it on a new line"),
    "_FOR": "write sum(e for i in n) or [e for i in n]; a domain already holds for every entry",
    "_COLON": "a range is written w[2..d], counted from 1; a constraint's name is its first word",
    "_COMMA": "write one declaration or constraint a line",
    "_IN": "put a domain on the var's own line, or write a chain such as 0 <= a <= 1",
}
"""The advice for each kind of token that cannot follow the value before it."""
_EXPECTED = {
    "_EQUALS": "`=`",
    "_IN": "`in`",
    "_COMMA": "`,`",
    "_LPAR": "`(`",
    "_LSQB": "`[`",
    "_LBRACE": "`{`",
    "NAME": "a name",
    "NUMBER": "a number",
}
STATEMENTS = {
    "data": ("data X[n, d]\ndata y[n] in {-1, 1}", "Declares an input, and any axis that is new."),
    "param": ("param C = 1 in (0, inf)", "Declares a number that --set can change."),
    "var": ("var t[n] >= 0\nvar u[d] in [-1, 1]", "Declares unknowns, for the solver to find."),
    "let": ("let r = X @ w + b\nlet f(p[d]) = w @ p", "Names an expression or a function."),
    "kernel": ("kernel φ(p[d]) @ φ(q[d]) = p @ q", "Declares a feature map by its dot product."),
    "minimize": ("minimize e", "The objective: one number, to be made least."),
    "maximize": ("maximize e", "The objective: one number, to be made greatest."),
    "subject to": ("subject to\n  name: left >= right  for i in n", "Begins the constraints."),
    "decision": ("decision(x[d]) = w @ x + b", "Scores one row of features, to predict."),
    "score": ("score name = e", "A figure of merit of the fit, where larger is better."),
    "then": ("then", "Begins the next problem, which knows all that was solved above."),
}
"""For the keyword that opens each kind of statement, some examples and what it does."""


def stray_character(span: Span) -> SvmError:
    """Explain a character that the grammar lacks. Only one that cannot be seen is to be removed,
    since any other may mean something to the user."""
    character = span.text
    shown, fix = f"`{character}`", "write what it means with + - * / ^ @ and >= <= =="
    if not character.isprintable():
        shown, fix = f"U+{ord(character):04X}", "remove it"
    if not character.isascii() and (title := unicodedata.name(character, "")):
        shown += f" ({title.lower()})"
    fix = next((text for key, text in _CHARACTER_HELP.items() if character in key), fix)
    return SvmError(f"{shown} has no meaning here", span, help=fix)


class Stop:
    """The place `at` which the parser, ready for any of `expected`, could not take a statement's
    token. Each private method gives the error for one cause, or None if that is not the cause."""

    def __init__(self, tokens: list[Token], at: int, expected: set[str]) -> None:
        self.tokens, self.at, self.expected = tokens, at, expected
        # Before the first token, `previous` is the line's end.
        self.first, self.previous, self.token = tokens[0], tokens[at - 1], tokens[at]
        self.upcoming = [each.type for each in tokens[at : at + 3]]
        self.after_value = self.previous.type in ENDS_VALUE

    def explained(self) -> SvmError:
        """Make the error for the likeliest cause."""
        found = self._reserved() or self._misspelt() or self._bad_loop() or self._no_comparison()
        return found or self._misplaced() or self._implied_product() or self._unexpected()

    def _error(
        self, message: str, fix: str | None, since: Token | None = None, meant: str | None = None
    ) -> SvmError:
        """Make the error, from the token `since` to where parsing stopped. `meant` is what should
        stand in that place."""
        span = replace((since or self.token).span, end=self.token.span.end)
        return SvmError(message, span, None, fix, () if meant is None else (Edit(span, meant),))

    def _reserved(self) -> SvmError | None:
        """Explain a keyword that stands where a name should."""
        is_label = self.at < 2 and self.tokens[1] == ":" and self.first.type != "SENSE"
        is_name_due = is_label or ("NAME" in self.expected and "ADD" not in self.expected)
        word = self.first if is_label else self.token
        if not is_name_due or not word.isalpha() or word.type == "NAME":
            return None
        message = f"`{word}` is a keyword, so it cannot be a name"
        return SvmError(message, word.span, help=f"choose another, such as {word}_")

    def _misspelt(self) -> SvmError | None:
        """Explain a word that is like a keyword, or is another language's."""
        word, token = self.first, self.token
        if self.after_value and (meant := _OTHER_KEYWORDS.get(token.lower())):
            return self._error(f"`{token}` is no keyword", f"did you mean `{meant}`?", meant=meant)
        meant = _OTHER_OPENERS.get(word.lower()) or closest(word, _OPENERS)
        if word.type != "NAME" or self.at != 1 or meant is None:
            return None
        is_phrase = meant == "subject to" and token.lower() in ("to", "that")
        edit = Edit(replace(word.span, end=token.span.end) if is_phrase else word.span, meant)
        message = f"no statement starts with `{word}`"
        return SvmError(message, word.span, None, f"did you mean `{meant}`?", (edit,))

    def _bad_loop(self) -> SvmError | None:
        """Explain a slip in a loop or a filter."""
        previous, token, fix = self.previous, self.token, "write for i in n, or for i in n, j in n"
        if self.first.type == "KIND":
            is_filter = token.type == "_IF" and "_RSQB" in self.expected and self.tokens[2] == "["
            fix = "write var t[i in n, j in n if condition]"
            return self._error("a filter needs an index for each axis", fix) if is_filter else None
        if self.tokens[self.at - 2].type == "_FOR" and previous.type == "NAME":
            is_filler = previous in ("all", "each", "every") and token.type == "NAME"
            meant = str(token) if is_filler else None
            return self._error("`for` takes an index, and then `in`", fix, previous, meant)
        if "_DOTS" in self.expected and self.expected.isdisjoint(("_IF", "_RSQB")):
            return self._error("a range needs its two ends", "write for i in n, or for i = 1..n")
        match self.upcoming:
            case ["NAME", "_IN", _]:
                return self._error("`for` is missing", fix, meant=f"for {token}")
            case ["_COMMA", "NAME", "_IN"]:
                return self._error("`for` is missing", fix, meant=" for")
            case ["_IN", "NAME", _] if previous.type == "NAME":
                return self._error("`for` is missing", "write for i in n, with no comma", previous)
            case ["_COMMA", "_FOR", _]:
                return self._error("no comma goes before `for`", "remove the comma", meant="")
        return None

    def _no_comparison(self) -> SvmError | None:
        """Explain a line that has neither a keyword nor a comparison."""
        is_bare = self.first.type not in STARTS_STATEMENT and "COMPARE" in self.expected
        if not (is_bare and self.token.type in ("_NEWLINE", "_FOR")):
            return None
        fix = (
            "a constraint needs >=, <= or ==; other lines start with a word such as var or minimize"
        )
        if self.first.type == "ADD":
            fix = "after `subject to`, a leading - starts a new line: end the line above with it"
        return self._error("this line compares nothing", fix, since=self.first)

    def _misplaced(self) -> SvmError | None:
        """Explain a token that belongs in another place."""
        is_whole = self.after_value and self.expected & {"MULTIPLY", "COMPARE", "_NEWLINE"}
        fix = _MISPLACED.get(self.token.type) if is_whole else None
        return self._error(f"`{self.token}` cannot stand here", fix) if fix else None

    def _implied_product(self) -> SvmError | None:
        """Explain two values that stand side by side."""
        previous, token = self.previous, self.token
        starts_value = token.type in STARTS_VALUE | {"COEFFICIENT"}
        if not (starts_value and self.after_value and "MULTIPLY" in self.expected):
            return None
        if previous.type == "BARS" and token.startswith("_"):
            return self._error(
                "a norm's subscript is 1, 2 or inf", "for a param p, write norm(w, p)"
            )
        left = previous if previous.type in ("NAME", "NUMBER") else f"...{previous}"
        right = token if token.type in ("NAME", "NUMBER") else f"{token}..."
        fix, meant = f"a product is never implied: write {left} * {right}", None
        if previous.endswith(("'", "′", "’", ".T")) or previous == "T":
            fix = TRANSPOSE_HELP
        elif self.at == 1 and previous.type == "NAME":
            fix = f"a constraint's name ends with a colon, as in {left}: ...; {fix}"
        elif self.tokens[self.at - 2] == "/" and previous.span.end == token.span.start:
            fix += f", or to divide by both, ({left} * {right})"
        elif previous.type == "NAME" and self.upcoming[1] != "_LPAR":
            fix += f", or {left} @ {right} for an inner product"
        elif token != "[":
            meant = f"{previous} * {token}"
        return self._error("an operator is missing between these two", fix, previous, meant)

    def _unexpected(self) -> SvmError:
        """Say what the parser was ready for, and how such a statement is written."""
        if not self.at:
            fix = f"start with {', '.join(_OPENERS)} or a constraint; a comment starts with #"
            return self._error(f"no statement starts with `{self.token}`", fix)
        wanted = [text for kind, text in _EXPECTED.items() if kind in self.expected]
        if "INF" in self.expected:
            wanted = ["a value"]
        elif "if" in self.tokens[: self.at] and "_ELSE" in self.expected:
            wanted = ["`else`"]
        elif "MULTIPLY" in self.expected or "_NEWLINE" in self.expected:
            wanted = []
        message = f"`{self.token}` cannot follow" if self.token else "the statement ends after"
        message += f" `{self.previous}`" + (f": expected {' or '.join(wanted)}" if wanted else "")
        forms = STATEMENTS[self.first][0].splitlines() if self.first in STATEMENTS else []
        return self._error(message, f"the form is {' or '.join(forms)}" if forms else None)
