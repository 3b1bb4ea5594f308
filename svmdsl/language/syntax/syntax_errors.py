"""Syntax errors in the user's words, with the fix for each common mistake."""

import unicodedata
from dataclasses import replace

from svmdsl.errors import Edit, Span, SvmError
from svmdsl.language.syntax.layout import ENDS_VALUE, STARTS_STATEMENT, STARTS_VALUE
from svmdsl.language.syntax.tokens import Token
from svmdsl.wording import closest

TRANSPOSE_HELP = "write w @ x for an inner product, and A.T for a matrix's transpose"

_CHARACTER_HELP = {
    "|": "write abs(e) for an absolute value, and norm(w) or ||w|| for a norm",
    "&∧∨": "join conditions with `and` or `or`",
    "!~¬": "write != for `differs from`, and `not` before a condition",
    ".": "a decimal point needs a digit after it (1.0); * / ^ already work element by element",
    "'′’": TRANSPOSE_HELP,
    "√": "write sqrt(e)",
    "⊙∘": "write *, which works element by element",
    "\\": "a line goes on by itself after an operator or inside brackets",
    '"“”`': "a model holds no quoted text; a comment starts with #",
    "\ufffd": "the file may be damaged or not plain text; save it again with the encoding UTF-8",
}
_CHARACTER_MEANT = {"—": "-", "‐": "-", "‑": "-", "÷": "/"}
_OPENERS = ("data", "param", "var", "let", "minimize", "maximize", "subject to", "decision")
_OTHER_OPENERS = {
    **dict.fromkeys(("st", "such", "constraints"), "subject to"),
    "min": "minimize",
    "max": "maximize",
    "variable": "var",
    "parameter": "param",
    "const": "param",
    "def": "let",
}
_OTHER_DOMAINS = {
    **dict.fromkeys(("binary", "bool", "boolean"), "in {0, 1}"),
    **dict.fromkeys(("nonneg", "nonnegative"), ">= 0"),
    "int": "integer",
}
_EXPECTED = {
    "_EQUALS": "`=`",
    "_IN": "`in`",
    "_ELSE": "`else`",
    "_COMMA": "`,`",
    "_LPAR": "`(`",
    "_LSQB": "`[`",
    "_LBRACE": "`{`",
    "NAME": "a name",
    "NUMBER": "a number",
}
_FORMS = {
    "data": "data X[n, d], data y[n] in {-1, 1} or data cost[d] = [3, 1, 2]",
    "param": "param C = 1 in (0, inf)",
    "var": "var b, var t[n] >= 0, var u[d] in [-1, 1] or var z[d] in {0, 1}",
    "let": "let r = X @ w + b or let f(p[d]) = w @ p",
    "kernel": "kernel φ(p[d]) @ φ(q[d]) = exp(-gamma * norm(p - q)^2)",
    "decision": "decision(x[d]) = w @ x + b",
    "score": "score fit = -mean(abs(decision(X[i]) - y[i]) for i in n)",
}


def stray_character(span: Span) -> SvmError:
    """Explain a character that the grammar lacks. Only one that cannot be seen is to be removed,
    since any other may mean something to the user."""
    character = span.text
    shown = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
    if not character.isascii() and (title := unicodedata.name(character, "")):
        shown += f" ({title.lower()})"
    fix = next((text for key, text in _CHARACTER_HELP.items() if character in key), None)
    meant = _CHARACTER_MEANT.get(character)
    if character == ";":
        rest = span.source.text[span.end :].partition("\n")[0].partition("#")[0].strip()
        fix, meant = "write one statement a line, with nothing at its end", "\n" * bool(rest)
    elif fix is None and not character.isprintable():
        fix = "remove it"
    fix = fix or f"write {meant or 'what it means with + - * / ^ @ and the comparisons >= <= =='}"
    edits = () if meant is None else (Edit(span, meant),)
    return SvmError(f"{shown} has no meaning here", span, None, fix, edits)


def unexpected_token(tokens: list[Token], at: int, expected: set[str]) -> SvmError:
    """Explain why the parser, ready for any of `expected`, could not take a statement's token."""
    stop = _Stop(tokens, at, expected)
    for cause in (_reserved, _misspelt_opener, _bad_loop, _misplaced, _implied_product):
        if error := cause(stop):
            return error
    return _unfinished(stop) if stop.token.type in ("_NEWLINE", "_FOR") else _unexpected(stop)


class _Stop:
    """Where parsing stopped, with the statement so far and the next two tokens."""

    def __init__(self, tokens: list[Token], at: int, expected: set[str]) -> None:
        self.before, self.token, self.after = tokens[:at], tokens[at], tokens[at + 1 : at + 3]
        self.first, self.expected = tokens[0], expected
        self.previous = tokens[at - 1]  # Before the first token, this is the line's end.
        self.upcoming = [each.type for each in tokens[at : at + 3]]

    def error(
        self, message: str, fix: str | None, since: Token | None = None, meant: str | None = None
    ) -> SvmError:
        """Make the error, from the token `since` to where parsing stopped. `meant` is what should
        stand in that place."""
        span = replace((since or self.token).span, end=self.token.span.end)
        return SvmError(message, span, None, fix, () if meant is None else (Edit(span, meant),))


def _reserved(stop: _Stop) -> SvmError | None:
    """Explain a keyword that stands where a name should."""
    opening = [*stop.before, stop.token, *stop.after][:2]
    if len(stop.before) < 2 and opening[-1].type == "_COLON" and stop.first.type != "SENSE":
        word = stop.first
    elif "NAME" in stop.expected and "ADD" not in stop.expected:
        word = stop.token
    else:
        return None
    if not word.isalpha() or word.type == "NAME":
        return None
    message = f"`{word}` is a keyword, so it cannot be a name"
    return SvmError(message, word.span, help=f"choose another, such as {word}_")


def _misspelt_opener(stop: _Stop) -> SvmError | None:
    """Explain a first word that is like one of the keywords that open a statement."""
    word = stop.first
    if word.type != "NAME" or len(stop.before) != 1:
        return None
    meant = _OTHER_OPENERS.get(word.lower()) or closest(word, _OPENERS)
    if meant is None:
        return None
    is_phrase = meant == "subject to" and stop.token.lower() in ("to", "that")
    edit = Edit(replace(word.span, end=stop.token.span.end) if is_phrase else word.span, meant)
    message = f"no statement starts with `{word}`"
    return SvmError(message, word.span, None, f"did you mean `{meant}`?", (edit,))


def _bad_loop(stop: _Stop) -> SvmError | None:
    """Explain a slip in a loop or a filter."""
    if stop.first.type == "KIND":
        if stop.token.type == "_IF" and stop.before[2:3] == ["["] and "]" not in stop.before:
            fix = "write var t[i in n, j in n if condition]"
            return stop.error("a filter needs an index for each axis", fix)
        return None
    if len(stop.before) > 1 and stop.before[-2].type == "_FOR" and stop.previous.type == "NAME":
        fix = "write for i in n, or with two indices for i in n, j in n"
        if stop.previous in ("all", "each", "every") and stop.token.type == "NAME":
            return stop.error(f"`for` takes no `{stop.previous}`", fix, stop.previous, stop.token)
        return stop.error("each index after `for` needs its own `in`", fix, since=stop.previous)
    upcoming = stop.upcoming
    if "_DOTS" in stop.expected and stop.expected.isdisjoint(("_IF", "_RSQB")):
        return stop.error("a range needs its two ends", "write for i in n, or for i = 1..n")

    if upcoming[:2] == ["NAME", "_IN"] or upcoming == ["_COMMA", "NAME", "_IN"]:
        index = stop.token if upcoming[0] == "NAME" else stop.after[0]
        meant = f"for {index}" if upcoming[0] == "NAME" else " for"
        message = f"`for` is missing before `{index}`"
        return stop.error(message, f"write for {index} in ...", meant=meant)
    if upcoming[0] == "_IN" and stop.previous.type == "NAME" and upcoming[1] == "NAME":
        fix = f"write for {stop.previous} in {stop.after[0]}, with no comma before it"
        return stop.error(f"`for` is missing before `{stop.previous}`", fix, since=stop.previous)
    if stop.token in ("where", "when", "forall", "foreach") and stop.previous.type in ENDS_VALUE:
        meant = "for" if upcoming[1:] == ["NAME", "_IN"] else "if"
        return stop.error(f"`{stop.token}` is no keyword", f"did you mean `{meant}`?", meant=meant)
    if upcoming[:2] == ["_COMMA", "_FOR"]:
        return stop.error("no comma goes before `for`", "remove the comma", meant="")
    return None


def _misplaced(stop: _Stop) -> SvmError | None:
    """Explain a token that belongs in another place."""
    kind, declares = stop.token.type, stop.first.type == "KIND"
    after_value = stop.previous.type in ENDS_VALUE
    if after_value and (kind == "_ELSE" or (kind == "_IF" and declares)):
        return stop.error("a conditional needs parentheses here", "write (e if condition else f)")

    if kind == "_FOR" and stop.first.type in STARTS_STATEMENT:
        fix = "write sum(e for i in n) for a total, or [e for i in n] for an array"
        if declares:
            fix = "a domain holds for every entry, as in var t[n] >= 0"
        return stop.error("`for` cannot stand here", fix)
    if kind == "_COLON":
        fix = "a constraint's name is one word, and comes first"
        if "for" in stop.before or sum((each == "[") - (each == "]") for each in stop.before) > 0:
            fix = "a range, as in w[2..d], counts from 1 and has both its ends; X[:, j] is a column"
        return stop.error("`:` cannot stand here", fix)
    if kind == "_COMMA" and "_NEWLINE" in stop.expected and stop.upcoming[1] != "_RPAR":
        return stop.error("`,` cannot stand here", "write one declaration or constraint a line")
    if kind == "_IN" and after_value and stop.first.type not in STARTS_STATEMENT:
        fix = "put the domain on the var's own line, or write a chain such as 0 <= a <= 1"
        return stop.error("`in` does not make a constraint", fix)
    if kind in ("AND", "OR") and after_value and stop.first.type not in STARTS_STATEMENT:
        fix = "write each constraint on its own line; all of them must hold"
        return stop.error(f"`{stop.token}` joins conditions, not constraints", fix)
    if declares and stop.token.lower() in _OTHER_DOMAINS:
        meant = _OTHER_DOMAINS[stop.token.lower()]
        return stop.error(f"`{stop.token}` is not a domain", f"write {meant}", meant=meant)
    if kind in STARTS_STATEMENT and after_value:
        return stop.error(f"`{stop.token}` starts a new statement", "put it on a new line")
    return None


def _implied_product(stop: _Stop) -> SvmError | None:
    """Explain two values that stand side by side."""
    starts_value = stop.token.type in STARTS_VALUE | {"COEFFICIENT"}
    if not (starts_value and stop.previous.type in ENDS_VALUE and "MULTIPLY" in stop.expected):
        return None
    if stop.previous.type == "BARS" and stop.token.startswith("_"):
        return stop.error("a norm's subscript is 1, 2 or inf", "for a param p, write norm(w, p)")
    left = stop.previous if stop.previous.type in ("NAME", "NUMBER") else f"...{stop.previous}"
    right = stop.token if stop.token.type in ("NAME", "NUMBER") else f"{stop.token}..."
    fix = f"a product is never implied: write {left} * {right}"
    if stop.previous.endswith(("'", "′", "’", ".T")) or stop.previous == "T":
        return stop.error("an operator is missing between these two", TRANSPOSE_HELP, stop.previous)
    if stop.before == [stop.previous] and stop.previous.type == "NAME":
        fix = f"a constraint's name ends with a colon, as in {left}: ...; {fix}"
    elif stop.previous.type == stop.token.type == "NAME" and stop.after[:1] != ["("]:
        fix += f", or {left} @ {right} for an inner product"
    is_definite = stop.token != "[" and (
        stop.previous.type != "NAME" or (len(stop.before) > 1 and stop.after[:1] == ["("])
    )
    if stop.before[-2:-1] == ["/"] and stop.previous.end_pos == stop.token.start_pos:
        fix, is_definite = f"{fix}, or to divide by both, ({left} * {right})", False
    meant = f"{stop.previous} * {stop.token}" if is_definite else None
    return stop.error("an operator is missing between these two", fix, stop.previous, meant)


def _unfinished(stop: _Stop) -> SvmError:
    """Explain a statement that ends too soon."""
    if stop.first.type not in STARTS_STATEMENT and stop.previous.type in ENDS_VALUE:
        fix = "a constraint needs >=, <= or =="
        if stop.first.type == "ADD":
            fix = "after `subject to`, a leading - starts a new line: end the line above with it"
        elif stop.first in ("objective", "obj", "cost", "loss", "min", "max"):
            fix += "; an objective starts with `minimize` or `maximize`"
        elif len(stop.before) < 7 and stop.before[1:2] == ["["]:
            fix += "; a declaration starts with data or var"

        return stop.error("this line compares nothing", fix, since=stop.first)
    message = f"the statement ends after `{stop.previous}`{_wanted(stop)}"
    return stop.error(message, _form(stop))


def _unexpected(stop: _Stop) -> SvmError:
    if not stop.before:
        fix = f"start with {', '.join(_OPENERS)} or a constraint; a comment starts with #"
        return stop.error(f"no statement starts with `{stop.token}`", fix)
    return stop.error(f"`{stop.token}` cannot follow `{stop.previous}`{_wanted(stop)}", _form(stop))


def _wanted(stop: _Stop) -> str:
    """Word what the parser was ready for, as the end of a message."""
    if "INF" in stop.expected:
        return ": expected a value"
    if any(each.type == "_IF" for each in stop.before) and "_ELSE" in stop.expected:
        return ": expected `else`"
    if "MULTIPLY" in stop.expected or "_NEWLINE" in stop.expected:
        return ""
    words = [text for kind, text in _EXPECTED.items() if kind in stop.expected]
    return f": expected {' or '.join(words)}" if words else ""


def _form(stop: _Stop) -> str | None:
    return f"the form is {_FORMS[stop.first]}" if stop.first in _FORMS else None
