"""An editor with one file open, at the other end of the server's pipes."""

import asyncio
import re
import sys

import pytest_lsp
from lsprotocol import types as lsp

URI = "file:///nowhere/mine.svm"
FILE = lsp.TextDocumentIdentifier(URI)
COMMAND = [sys.executable, "-m", "svmdsl", "lsp"]
CURSOR = "▮"
UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}
PATIENCE = 60


async def started(name, encoding="utf-16"):
    client = await pytest_lsp.ClientServerConfig(server_command=COMMAND).start()
    capabilities = pytest_lsp.client_capabilities(name) if name else lsp.ClientCapabilities()
    capabilities.general = lsp.GeneralClientCapabilities(position_encodings=[encoding])
    await client.initialize_session(lsp.InitializeParams(capabilities))
    editor = Editor(client, encoding)
    client.text_document_did_open(
        lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(URI, "svm", 0, ""))
    )
    await editor.published()
    return editor


class Editor:
    def __init__(self, client, encoding):
        self.client, self.text, self.version = client, "", 0
        self.codec, self.width = UNITS[encoding]

    def send(self, text):
        self.version += 1
        self.text = text.replace(CURSOR, "")
        *above, line = re.split(r"\r\n?|\n", text.partition(CURSOR)[0])
        self.cursor = lsp.Position(len(above), len(line.encode(self.codec)) // self.width)
        file = lsp.VersionedTextDocumentIdentifier(self.version, URI)
        change = lsp.TextDocumentContentChangeWholeDocument(self.text)
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(file, [change]))

    async def published(self):
        waiting = self.client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        return await asyncio.wait_for(waiting, PATIENCE)

    async def type(self, text):
        self.send(text)
        while (found := await self.published()).version != self.version:
            pass
        return found.diagnostics

    async def ask(self, method, **params):
        kind = lsp.METHOD_TO_TYPES[f"textDocument/{method}"][2]
        if method not in ("codeAction", "formatting"):
            params["position"] = self.cursor
        params = kind(**{"text_document": FILE, **params})
        asked = self.client.protocol.send_request_async(f"textDocument/{method}", params)
        return await asyncio.wait_for(asked, PATIENCE)

    async def fixes(self, where, only=None):
        return await self.ask("codeAction", range=where, context=lsp.CodeActionContext([], only))

    async def formatted(self):
        return self.edited(await self.ask("formatting", options=lsp.FormattingOptions(4, True)))

    async def renamed(self, name):
        return self.edited((await self.ask("rename", new_name=name)).changes[URI])

    def offset(self, position):
        """It fails for a position beyond its line, or inside a character."""
        parts = re.split(r"(\r\n?|\n)", self.text)
        units, size = parts[2 * position.line].encode(self.codec), position.character * self.width
        assert size <= len(units)
        return len("".join(parts[: 2 * position.line])) + len(units[:size].decode(self.codec))

    def under(self, where):
        return self.text[self.offset(where.start) : self.offset(where.end)]

    def edited(self, edits):
        text = self.text
        for each in sorted(edits, key=lambda each: each.range.start, reverse=True):
            start, end = self.offset(each.range.start), self.offset(each.range.end)
            text = text[:start] + each.new_text + text[end:]
        return text
