"""The workbench's server. It listens on loopback only, and answers only a request that has its
token, its own `Host`, and no other `Origin`. Uploads come over the socket, so they pass the same
checks."""

import asyncio
import json
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tornado import httpserver, netutil, web, websocket

from svmdsl.errors import SvmError
from svmdsl.web import workers

ADDRESS = "127.0.0.1"
USUAL_PORT = 8765
"""A browser keeps saved work by port, so the same one is used whenever it is free."""
MOST_BYTES = 16 << 20
"""The size of the largest message on the socket."""
STATIC = Path(__file__).with_name("static")

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TYPES |= {".svg": "image/svg+xml"}
_REFUSAL = (
    "Open the address that `svmdsl serve` printed, with its token.\n\n"
    "Work that you did on this port is still in this browser, and will be there again.\n"
    "If you came by a shared link, open that address first, and then the link.\n"
)


class Guarded(web.RequestHandler):
    """The base of every handler, which refuses all but the user's own requests."""

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        port, token, headers = self.settings["port"], self.settings["token"], self.request.headers
        host, cookie = headers.get("Host"), f"svmdsl-{port}"
        is_ours = host in (f"{ADDRESS}:{port}", f"localhost:{port}")
        is_ours &= headers.get("Origin") in (None, f"http://{host}")
        given = self.get_query_argument("token", ""), self.get_cookie(cookie) or ""
        if is_ours and any(secrets.compare_digest(each.encode(), token.encode()) for each in given):
            self.set_cookie(cookie, token, httponly=True, samesite="Lax")
        else:
            self.set_status(403)
            self.set_header("Content-Type", "text/plain; charset=utf-8")
            self.finish(_REFUSAL)


class Page(Guarded):
    """The page and its files. A request's path is only ever a key among those."""

    def get(self, name: str) -> None:
        file = {each.name: each for each in STATIC.iterdir()}.get(name or "index.html")
        if file is None or file.suffix not in _TYPES:
            raise web.HTTPError(404)
        self.set_header("Content-Type", f"{_TYPES[file.suffix]}; charset=utf-8")
        self.write(file.read_bytes())


class Socket(Guarded, websocket.WebSocketHandler):
    """One tab's connection. Each kind of request has a worker, so a slow one delays no other."""

    def open(self, *_: str, **__: str) -> None:
        self.workers: dict[str, workers.Worker] = {}
        self.loop = asyncio.get_running_loop()
        self.set_nodelay(True)
        self.write_message({"kind": "opening", **self.settings["opening"]})

    def on_message(self, message: str | bytes) -> None:
        try:
            kind = (request := json.loads(message))["kind"]
            limit = workers.SECONDS[kind]
        except (ValueError, LookupError, TypeError, RecursionError):
            self.close(1003, "this is no request of the workbench")
            return
        if kind not in self.workers:
            self.workers[kind] = workers.Worker(limit, self._send_from_thread)
        self.workers[kind].submit(request)

    def on_close(self) -> None:
        for each in getattr(self, "workers", {}).values():
            each.stop()

    def _send_from_thread(self, reply: str) -> None:
        with suppress(RuntimeError):  # The server is stopping.
            self.loop.call_soon_threadsafe(self._send, reply)

    def _send(self, reply: str) -> None:
        with suppress(websocket.WebSocketClosedError):
            # A tab may close before the reply is written, and that is no error to report.
            self.write_message(reply).add_done_callback(lambda sent: sent.exception())


def serve(opening: dict[str, Any], port: int | None, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `opening` has the formulations and data that the page starts with,
    and `announce` is given the address once it can be opened."""
    sockets, token = _listening(port), secrets.token_urlsafe(24)
    port = sockets[0].getsockname()[1]
    application = web.Application(
        [("/socket", Socket), ("/(.*)", Page)],
        port=port,
        token=token,
        opening=opening,
        websocket_max_message_size=MOST_BYTES,
        log_function=lambda handler: None,  # A request's address may hold the token.
    )

    async def run() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(
                number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop.set)
            )
        httpserver.HTTPServer(application, max_body_size=1 << 16).add_sockets(sockets)
        announce(f"http://{ADDRESS}:{port}/?token={token}")
        await stop.wait()

    with workers.running():
        asyncio.run(run())


def _listening(port: int | None) -> list[socket.socket]:
    """Listen on the port that was asked for, or else on the usual one, or else on any."""
    if port is None:
        with suppress(OSError):
            return netutil.bind_sockets(USUAL_PORT, ADDRESS)
    try:
        return netutil.bind_sockets(port or 0, ADDRESS)
    except OSError as error:
        fix = "give another --port, or leave it out"
        raise SvmError(f"cannot listen on port {port}: {error.strerror}", help=fix) from None
