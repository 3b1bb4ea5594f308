"""Giving a symbol another name, where that changes nothing else."""

from svmdsl.editor.document import Document
from svmdsl.errors import Edit, Source, Span, SvmError
from svmdsl.language.reading import edited, tidy
from svmdsl.language.syntax.parser import lex


def name_to_change(document: Document, offset: int) -> Span:
    """Find the name at the cursor, or say why it cannot be renamed."""
    if (span := document.names.at(offset)) is None:
        raise SvmError("only a name that the model declares can be renamed")
    if document.analysis.program is None:
        raise SvmError("mend the model's errors first: they may hide a use of this name")
    return span


def renamed(document: Document, offset: int, name: str) -> list[Edit]:
    """List the edits that rename the symbol at the cursor. The new text is checked, and refused
    unless it is the same model."""
    symbol = document.names.places[name_to_change(document, offset)]
    tokens = list(lex(Source("", tidy(name))))
    if tokens != [tidy(name)] or tokens[0].type != "NAME":
        raise SvmError(f"`{name}` cannot be a name")
    edits = [Edit(span, name) for span in document.names.occurrences(offset)[1]]
    text = edited(document.analysis.source.text, edits)
    after, refusal = Document(text, document.name), f"`{symbol.name}` cannot become `{name}`"
    old, new = document.analysis.program, after.analysis.program
    if not (old and new):
        raise SvmError(f"{refusal}: {after.analysis.diagnostics[0].message}")
    if _structure(after) != _structure(document):
        raise SvmError(f"{refusal}: one name would hide another")
    is_target = old.symbols.get(old.target or "") is symbol
    if new.target != (tokens[0].plain if is_target else old.target):
        raise SvmError(f"{refusal}: the name `y` marks the target")
    return edits


def _structure(document: Document) -> tuple[list[str], list[int]]:
    """Describe a text without its spellings: the kind of each token, and a number for each name's
    symbol."""
    symbols = document.names.places.values()
    numbers = {each: place for place, each in enumerate(dict.fromkeys(symbols))}
    kinds = [kind for each in document.analysis.parsed for kind in each.kinds]
    return kinds, [numbers[each] for each in symbols]
