"""Who may use the workbench's server, and what `svmdsl serve` refuses."""

import re
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from svmdsl.cli.app import run
from svmdsl.errors import SvmError

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
UPGRADE["Sec-WebSocket-Key"] = "c3ZtZHNsLXdvcmtiZW5jaA=="
DOORS = [("/", {}, 200), ("/main.js", {}, 200), ("/socket", UPGRADE, 101)]
"""The page, a file of it, and the socket, which carries uploads too."""


def ask(address, path, headers=(), query=None):
    parts = urlsplit(address)
    connection = HTTPConnection(parts.hostname, parts.port, timeout=60)
    try:
        query = parts.query if query is None else query
        connection.request("GET", f"{path}?{query}", headers=dict(headers))
        return connection.getresponse()
    finally:
        connection.close()


def test_the_first_line_is_a_loopback_address_with_a_token(address):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)


def test_it_listens_on_loopback_only():
    server = pytest.importorskip("svmdsl.web.server")
    (listening,) = server._listening(0)
    with listening:
        assert listening.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize(("path", "headers", "welcome"), DOORS)
def test_a_request_needs_the_token(address, path, headers, welcome):
    assert ask(address, path, headers).status == welcome
    cookie = ask(address, "/").getheader("Set-Cookie")
    assert "HttpOnly" in cookie
    cookie = cookie.partition(";")[0]
    assert ask(address, path, {**headers, "Cookie": cookie}, "").status == welcome
    assert ask(address, path, {**headers, "Cookie": cookie + "x"}, "").status == 403
    for query in ("", "token=", "token=wrong", "token=%C3%A9"):
        refusal = ask(address, path, headers, query)
        assert (refusal.status, refusal.getheader("Set-Cookie")) == (403, None)


@pytest.mark.parametrize(("path", "headers", "welcome"), DOORS)
def test_another_host_or_origin_is_refused_even_with_the_token(address, path, headers, welcome):
    port = urlsplit(address).port
    for own in (f"127.0.0.1:{port}", f"localhost:{port}"):
        ours = {"Host": own, "Origin": f"http://{own}"}
        assert ask(address, path, headers | ours).status == welcome
    for other in (f"other.invalid:{port}", f"127.0.0.1.other.invalid:{port}", "127.0.0.1:1"):
        origin = {"Origin": f"http://{other}"}
        for theirs in ({"Host": other}, origin, {"Host": other, **origin}, {"Origin": "null"}):
            assert ask(address, path, headers | theirs).status == 403


@pytest.mark.parametrize("path", ["/secret.csv", "/../server.py", "/..%2Fserver.py", "/static"])
def test_only_the_pages_own_files_are_served(address, path):
    assert ask(address, path).status == 404


def test_the_page_may_load_nothing_from_elsewhere(address):
    assert "default-src 'self'" in ask(address, "/").getheader("Content-Security-Policy")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["soft_margin"] * 5, "holds 4 models"),
        (["soft_margn"], "no file or shipped model"),
        (["--data", "nowhere.csv"], "no data file or sample"),
        (["--port", "70000"], "from 0 to 65535"),
    ],
)
def test_bad_arguments_are_refused_before_serving(words, message):
    pytest.importorskip("tornado")
    with pytest.raises(SvmError, match=message):
        run(["serve", "--no-browser", *words])


def test_a_port_that_is_taken_is_an_error():
    pytest.importorskip("tornado")
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(SvmError, match="cannot listen"),
    ):
        run(["serve", "--no-browser", "--port", str(taken.getsockname()[1])])


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr("svmdsl.cli.serving.find_spec", lambda name: None)
    with pytest.raises(SvmError, match=r"\[web\]"):
        run(["serve"])
