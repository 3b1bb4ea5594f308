"""Starting and stopping `svmdsl lsp`."""

import json
import signal
import subprocess
import sys

from tests.editor.client import COMMAND


def test_without_pygls_it_says_what_to_install():
    program = "import sys; sys.modules['pygls'] = None; from svmdsl.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "lsp"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and '".[editor]"' in done.stderr


def test_it_ends_with_its_input_and_loads_no_numerical_code():
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--stdio"]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "")
    assert "svmdsl.editor.server" in done.stderr and "numpy" not in done.stderr


def test_a_signal_stops_it_while_it_waits_for_input():
    params = {"processId": None, "rootUri": None, "capabilities": {}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(f"Content-Length: {len(request)}\r\n\r\n{request}".encode())
        server.stdin.flush()
        assert server.stdout.readline().startswith(b"Content-Length")
        server.terminate()
        assert server.wait(30) == -signal.SIGTERM
