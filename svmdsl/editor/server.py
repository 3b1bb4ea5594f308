"""The Language Server Protocol's messages, and who answers each."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from textwrap import shorten
from typing import Any

from lsprotocol import types as lsp
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from svmdsl.editor import renaming
from svmdsl.editor.completion import completions
from svmdsl.editor.document import Document
from svmdsl.editor.meanings import meaning_at
from svmdsl.errors import Edit, SvmError
from svmdsl.language.printing.formatting import formatted
from svmdsl.language.tree import NOWHERE

PAUSE = 0.003
"""Seconds before a change is checked. Of changes that have queued up, only the last is."""

# The whole text comes with each change. pygls would apply a part of one to the wrong line after a
# character that only Python takes for a line end, such as a form feed.
server = LanguageServer("svmdsl", metadata.version("svmdsl"), lsp.TextDocumentSyncKind.Full)
_documents: dict[str, Document] = {}
_Handler = Callable[[Document, Any], Any]


class _Refused(JsonRpcException):
    CODE = lsp.LSPErrorCodes.RequestFailed.value


def serve() -> None:
    """Answer an editor on standard input and output. A refused request is not logged."""
    log = logging.StreamHandler()
    log.addFilter(lambda record: not (record.exc_info and record.exc_info[0] is _Refused))
    logging.basicConfig(level=logging.ERROR, handlers=[log])
    server.start_io()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams) -> None:
    held = server.workspace.get_text_document(uri := params.text_document.uri)
    encoding = lsp.PositionEncodingKind(server.workspace.position_encoding).value
    sound = _documents[uri].sound if uri in _documents else None
    document = _documents[uri] = Document(held.source, held.filename or "<model>", encoding, sound)
    asyncio.get_running_loop().call_later(PAUSE, _publish, uri, document, held.version)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    _documents.pop(uri, None)
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))


def _publish(uri: str, document: Document, version: int | None) -> None:
    if _documents.get(uri) is document:
        found = [_shown(document, each) for each in document.analysis.diagnostics]
        server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found, version))


def _shown(document: Document, report: SvmError) -> lsp.Diagnostic:
    """Give an error or a warning in the protocol's form. One with no place is at the top."""
    lines = report.message, report.label, report.help and f"help: {report.help}"
    place = document.positions.range(report.span or NOWHERE)
    severity = lsp.DiagnosticSeverity[report.severity.replace("note", "information").title()]
    return lsp.Diagnostic(place, "\n".join(filter(None, lines)), severity, source="svmdsl")


def _answers(method: str, options: object = None) -> Callable[[_Handler], _Handler]:
    """Register a handler that takes the open document. A request about a file that the editor has
    not opened gets no answer, and the file is not read."""

    def register(handler: _Handler) -> _Handler:
        @server.feature(method, options)
        def answer(params: Any) -> Any:
            document = _documents.get(params.text_document.uri)
            try:
                return handler(document, params) if document else None
            except SvmError as error:
                raise _Refused(error.message) from None

        return handler

    return register


def _takes_markdown(capability: str) -> bool:
    kinds = get_capability(server.client_capabilities, f"text_document.{capability}")
    return lsp.MarkupKind.Markdown in (kinds or ())


@_answers(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]))
def _code_actions(document: Document, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    """Offer the fixes for the mistakes on the lines that are asked about."""
    kind, asked, uri = lsp.CodeActionKind.QuickFix, params.range, params.text_document.uri
    if params.context.only and kind not in params.context.only:
        return []
    actions = []
    for each in document.analysis.diagnostics:
        shown, edits = _shown(document, each), [*map(document.positions.edit, each.edits)]
        first, last = shown.range.start.line, shown.range.end.line
        if edits and first <= asked.end.line and asked.start.line <= last:
            title, change = _title(each.edits[0]), lsp.WorkspaceEdit({uri: edits})
            actions.append(lsp.CodeAction(title, kind, [shown], is_preferred=True, edit=change))
    return actions


def _title(edit: Edit) -> str:
    old, new = (shorten(each, 60, placeholder=" ...") for each in (edit.span.text, edit.text))
    if old and new:
        return f"Replace `{old}` with `{new}`"
    if new:
        return f"Insert `{new}`"
    return "Start a new line" if "\n" in edit.text else f"Remove `{old}`"


@_answers(lsp.TEXT_DOCUMENT_HOVER)
def _hover(document: Document, params: lsp.HoverParams) -> lsp.Hover | None:
    if (found := meaning_at(document, document.positions.offset(params.position))) is None:
        return None
    span, meaning = found
    markup = meaning.markup(_takes_markdown("hover.content_format"))
    return lsp.Hover(markup, document.positions.range(span))


@_answers(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["\\"]))
def _completion(document: Document, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    markdown = _takes_markdown("completion.completion_item.documentation_format")
    return list(completions(document, document.positions.offset(params.position), markdown))


@_answers(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(document: Document, params: lsp.DefinitionParams) -> lsp.Location | None:
    span, _ = document.names.occurrences(document.positions.offset(params.position))
    return lsp.Location(params.text_document.uri, document.positions.range(span)) if span else None


@_answers(lsp.TEXT_DOCUMENT_REFERENCES)
def _references(document: Document, params: lsp.ReferenceParams) -> list[lsp.Location]:
    declaration, uses = document.names.occurrences(document.positions.offset(params.position))
    wanted = (each for each in uses if params.context.include_declaration or each != declaration)
    return [lsp.Location(params.text_document.uri, document.positions.range(e)) for e in wanted]


@_answers(lsp.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(document: Document, params: lsp.PrepareRenameParams) -> lsp.Range:
    positions = document.positions
    return positions.range(renaming.name_to_change(document, positions.offset(params.position)))


@_answers(lsp.TEXT_DOCUMENT_RENAME)
def _rename(document: Document, params: lsp.RenameParams) -> lsp.WorkspaceEdit:
    positions = document.positions
    edits = renaming.renamed(document, positions.offset(params.position), params.new_name)
    return lsp.WorkspaceEdit({params.text_document.uri: list(map(positions.edit, edits))})


@_answers(lsp.TEXT_DOCUMENT_FORMATTING)
def _formatting(document: Document, _: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    """Lay the text out. If it does not parse it is left alone, and its diagnostics say why."""
    with suppress(SvmError):
        if (text := formatted(document.text, document.name)) != document.text:
            return [lsp.TextEdit(document.positions.whole, text)]
    return []
