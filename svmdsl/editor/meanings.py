"""What to say of a name, a built-in function or a keyword."""

import re
from dataclasses import dataclass

from lsprotocol import types as lsp

from svmdsl.atoms import ATOMS
from svmdsl.editor.document import Document
from svmdsl.editor.names import GuessedSymbol
from svmdsl.errors import Span
from svmdsl.language import tree as t
from svmdsl.language.axes import describe
from svmdsl.language.checking.expressions import is_condition
from svmdsl.language.checking.guesses import BUILT_IN
from svmdsl.language.syntax.syntax_errors import STATEMENTS

MOST_CODE = 400
"""Only this many characters of a declaration are shown, since data may be written out in one."""


@dataclass(frozen=True)
class Meaning:
    """What a hover or a completion shows: a piece of model text, and a sentence about it."""

    code: str
    prose: str

    def markup(self, markdown: bool) -> lsp.MarkupContent:
        if not markdown:
            return lsp.MarkupContent(lsp.MarkupKind.PlainText, f"{self.code}\n\n{self.prose}")
        fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", self.code))])
        prose = re.sub(r"[\\`*_\[\]<>&]", r"\\\g<0>", self.prose)
        block = f"{fence}svm\n{self.code}\n{fence}"
        return lsp.MarkupContent(lsp.MarkupKind.Markdown, f"{block}\n\n{prose}")


_CURVATURES = {
    "convex": " It is convex: minimise it, or bound it above.",
    "concave": " It is concave: maximise it, or bound it below.",
}
_PROSE = {
    **{name: e.meaning + _CURVATURES.get(e.curvature or "", "") for name, e in ATOMS.items()},
    "diag": "The matrix with v on its diagonal, or the diagonal of A.",
    "trace": "The sum of a square matrix's diagonal.",
    "concat": "Vectors and numbers end to end, as one vector.",
    "dual": "After the solve, how fast the optimum changes with the constraint's right side.",
}
FUNCTIONS = {name: Meaning(usage, _PROSE[name]) for name, usage in BUILT_IN.items()}
OPENERS = {word: Meaning(*about) for word, about in STATEMENTS.items()}
_ORDER = Meaning("A ⪰ B\nA >> B", "A - B is symmetric, and has no negative eigenvalue.")
_NOTATION = {
    "I": Meaning("K + I", "The identity matrix, with the axes of the array that it meets."),
    "symmetric": Meaning("var P[d, d] symmetric", "A matrix that equals its transpose."),
    ">>": _ORDER,
    "<<": Meaning("B ⪯ A\nB << A", _ORDER.prose),
}
_SPELLINGS = {"_SUBJECT_TO": "subject to", "BARS": "norm", "_OPENING_BARS": "norm"}


def meaning_at(document: Document, offset: int) -> tuple[Span, Meaning] | None:
    """Find the name, built-in function or keyword at the cursor, and say what it means."""
    names = document.names
    if (span := names.at(offset)) and offset < span.end:
        return span, meaning_of(document, names.places[span])
    for token in (each for statement in document.analysis.parsed for each in statement.tokens):
        if token.span.start <= offset < token.span.end:
            word = _SPELLINGS.get(token.type) or token.plain.replace("imise", "imize")
            meanings = FUNCTIONS | _NOTATION | ({} if token.type == "NAME" else OPENERS)
            if meaning := meanings.get(word):
                return token.span, meaning
    return (span, meaning_of(document, names.places[span])) if span else None


def meaning_of(document: Document, symbol: t.Symbol) -> Meaning:
    """Give a symbol's declaration as it was written, and what the checker made of that."""
    span = symbol.span
    comment = re.compile(r"[^\S\n]*#.*").match(span.source.text, span.end)
    code = span.text + (comment[0] if comment and not symbol.is_local else "")
    code = code if len(code) <= MOST_CODE else f"{code[:MOST_CODE]} ..."
    if isinstance(symbol, GuessedSymbol):
        return Meaning(code, f"{symbol.title.capitalize()}.")
    return Meaning(code, _prose(symbol, document.analysis.program))


def _prose(symbol: t.Symbol, program: t.Program | None) -> str:
    value = describe(symbol.axes)
    if symbol.body and is_condition(symbol.body):
        value = f"{value} of conditions" if symbol.axes else "a condition"
    if symbol.positions:
        value += f", which holds positions on {symbol.positions}"
    when = "known before the solve" if symbol.is_known else "which depends on the unknowns"
    is_target = program is not None and program.target == symbol.name
    return {
        "axis": "An axis, whose length the data gives. As a number, it is that length.",
        "data": f"{'The target' if is_target else 'Data'}: {value}.",
        "param": "A param: a number, which --set can change.",
        "var": f"Unknown: {value}.",
        "let": f"A let: {value}, {when}.",
        "function": f"A function that gives {value}.",
        "kernel": "A feature map, and the axis of its values.",
        "constraint": f"A constraint. After the solve, its multipliers are dual({symbol.name}).",
        "index": f"An index over {symbol.positions or 'a range'}.",
        "parameter": f"A function's parameter: {value}.",
    }[symbol.kind]
