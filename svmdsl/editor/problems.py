"""Errors and warnings as an editor shows them, and their quick fixes."""

from collections.abc import Iterator
from textwrap import shorten

from lsprotocol import types as lsp

from svmdsl.editor.document import Document
from svmdsl.errors import Edit, SvmError

_TOP = lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0))


def diagnostics(document: Document) -> list[lsp.Diagnostic]:
    """List a document's errors and warnings in the protocol's form."""
    return [_shown(document, each) for each in document.analysis.diagnostics]


def quick_fixes(document: Document, uri: str, asked: lsp.Range) -> Iterator[lsp.CodeAction]:
    """Offer the fixes for the mistakes on the lines that are asked about."""
    for each in document.analysis.diagnostics:
        shown, edits = _shown(document, each), each.edits
        first, last = shown.range.start.line, shown.range.end.line
        if edits and first <= asked.end.line and asked.start.line <= last:
            change = lsp.WorkspaceEdit({uri: [document.positions.edit(edit) for edit in edits]})
            kind = lsp.CodeActionKind.QuickFix
            yield lsp.CodeAction(_title(edits[0]), kind, [shown], is_preferred=True, edit=change)


def _shown(document: Document, report: SvmError) -> lsp.Diagnostic:
    lines = report.message, report.label, report.help and f"help: {report.help}"
    place = document.positions.range(report.span) if report.span else _TOP
    severity = lsp.DiagnosticSeverity[report.severity.title()]
    return lsp.Diagnostic(place, "\n".join(filter(None, lines)), severity, source="svmdsl")


def _title(edit: Edit) -> str:
    old, new = (shorten(each, 60, placeholder=" ...") for each in (edit.span.text, edit.text))
    if old and new:
        return f"Replace `{old}` with `{new}`"
    if new:
        return f"Insert `{new}`"
    return "Start a new line" if "\n" in edit.text else f"Remove `{old}`"
