"""What may be typed at a place."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lsprotocol import types as lsp
from lsprotocol.types import CompletionItemKind as Kind

from svmdsl.editor.document import Document
from svmdsl.editor.meanings import FUNCTIONS, OPENERS, Meaning, meaning_of
from svmdsl.editor.names import locals_of
from svmdsl.errors import Edit, Source, Span
from svmdsl.language import tree as t
from svmdsl.language.printing.latex_names import LETTERS_BY_NAME
from svmdsl.language.syntax.layout import ENDS_VALUE, Token, lay_out
from svmdsl.language.syntax.parser import lex

_WORD_BACKWARDS = re.compile(r"^(?:(?![ᵀ²³¹¼-¾])[\w'′’])*\\?")
_KINDS = {
    **dict.fromkeys(("data", "param"), Kind.Constant),
    **dict.fromkeys(("function", "kernel"), Kind.Function),
    "axis": Kind.TypeParameter,
    "constraint": Kind.Reference,
}
_SIGNS = LETTERS_BY_NAME | {"phi": "φ"}
"""What LaTeX's commands are completed to: the Greek letters, and then these."""
_SIGNS |= {"le": "≤", "ge": "≥", "ne": "≠", "in": "∈", "forall": "∀", "infty": "∞"}
_SIGNS |= {"cdot": "·", "Vert": "‖", "top": "ᵀ", "langle": "⟨", "rangle": "⟩"}
_SIGNS |= {"succeq": "⪰", "preceq": "⪯"}


class _Offer(NamedTuple):
    label: str
    kind: Kind
    meaning: Meaning | None = None
    text: str | None = None


def completions(document: Document, offset: int, markdown: bool) -> Iterator[lsp.CompletionItem]:
    """Offer all that fits at a place, the nearest first. The editor picks by what has been
    typed."""
    source = document.analysis.source
    if offset > len(source.text):
        return
    line = source.text[source.text.rfind("\n", 0, offset) + 1 : offset]
    word = _WORD_BACKWARDS.findall(line[::-1])[0][::-1]
    typed = Span(source, offset - len(word), offset)
    if "#" in line or word[:1].isdecimal():
        return
    for place, each in enumerate(_offers(document, typed)):
        yield lsp.CompletionItem(
            each.label,
            kind=each.kind,
            detail=" ".join(each.meaning.code.split()) if each.meaning else each.text,
            documentation=each.meaning.markup(markdown) if each.meaning else None,
            sort_text=f"{place:05}",
            text_edit=document.positions.edit(Edit(typed, each.text or each.label)),
        )


def _offers(document: Document, typed: Span) -> Iterator[_Offer]:
    """Choose what to offer from the tokens before the cursor."""
    if typed.text.startswith("\\"):
        yield from (_Offer(f"\\{name}", Kind.Text, text=sign) for name, sign in _SIGNS.items())
        return
    before, names = _before(document, typed), document.names
    kinds = [each.type for each in before]
    begins = before[0].span.start if before else typed.start
    above = [each for each in names.declared.values() if each.span.start < begins]
    if before in (["kernel"], ["score"]) or kinds in (["KIND"], ["_LET"]) or kinds[-1:] == ["_FOR"]:
        return  # A new name is due.
    if before[-2:] == ["dual", "("]:
        yield from _named(document, (e for e in names.constraints.values() if e.span.end < begins))
    elif kinds and kinds[-1] in ENDS_VALUE - {"_PASTED_TRANSPOSE", "FRACTION"}:
        words = "in integer psd symmetric" if kinds[0] == "KIND" else "for in if else and or"
        yield from (_Offer(each, Kind.Keyword) for each in words.split())
    elif kinds[-1:] == ["_IN"] or _in_axes(kinds):
        of_axes = ("axis",) if kinds[-1] == "_IN" else ("axis", "kernel")
        yield from _named(document, (each for each in above if each.kind in of_axes))
    else:
        if not before:
            yield from (_Offer(word, Kind.Keyword, meaning) for word, meaning in OPENERS.items())
        if before or _in_constraints(document, typed.start):
            yield from _values(document, typed, above)
        if kinds[:1] == ["_SCORE"]:
            yield _Offer("decision", Kind.Function, OPENERS["decision"])


def _values(document: Document, typed: Span, above: list[t.Symbol]) -> Iterator[_Offer]:
    """Offer all that may start a value: local names, those declared above, and built-ins."""
    line_end = (typed.source.text + "\n").index("\n", typed.end)
    begun = [each for each in document.analysis.parsed if each.span.start <= line_end]
    is_within = begun and begun[-1].span.end > typed.start - typed.column
    visible = dict[str, t.Symbol]()
    for each in (*(locals_of(begun[-1]) if is_within else ()), *reversed(above)):
        visible.setdefault(each.name, each)
    yield from _named(document, visible.values())
    yield from (_Offer(e, Kind.Function, FUNCTIONS[e]) for e in FUNCTIONS if e not in visible)
    yield from (_Offer(each, Kind.Keyword) for each in ("inf", "not"))


def _named(document: Document, symbols: Iterable[t.Symbol]) -> Iterator[_Offer]:
    for each in symbols:
        yield _Offer(each.name, _KINDS.get(each.kind, Kind.Variable), meaning_of(document, each))


def _before(document: Document, typed: Span) -> list[Token]:
    """List the tokens of the statement that a name typed here would carry on."""
    starts = (each.span.start for each in document.analysis.parsed)
    start = max((each for each in starts if each < typed.start), default=typed.start)
    text = " " * start + typed.source.text[start : typed.start] + "x"
    return lay_out(lex(Source("", text)))[-1].tokens[:-1]


def _in_axes(kinds: list[str]) -> bool:
    """Say whether an axis is due, in the brackets of a declaration or a parameter."""
    is_head = kinds[:1] in (["KIND"], ["_LET"], ["_KERNEL"], ["_DECISION"])
    is_open = kinds.count("_LSQB") > kinds.count("_RSQB") and kinds[-1] in ("_LSQB", "_COMMA")
    return is_head and is_open and {"_EQUALS", "_IN", "COMPARE"}.isdisjoint(kinds)


def _in_constraints(document: Document, offset: int) -> bool:
    firsts = (each.tokens[0].type for each in document.analysis.parsed if each.span.start < offset)
    return [each for each in firsts if each in ("_SUBJECT_TO", "_THEN")][-1:] == ["_SUBJECT_TO"]
