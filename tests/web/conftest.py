"""The workbench's server, run as a user runs it."""

import subprocess
import sys
from contextlib import contextmanager

import pytest


@contextmanager
def serving(folder, *words, before=""):
    """Run `svmdsl serve` in a folder, and give the address that it prints. It must end cleanly,
    with no traceback, and leave no file. `before` is Python to run first."""
    pytest.importorskip("tornado")
    program = f"{before}\nfrom svmdsl.cli import main\nmain()"
    command = [sys.executable, "-c", program, "serve", "--no-browser", *map(str, words)]
    files, pipes = set(folder.iterdir()), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
            # The pipes close only when every worker has gone too.
            _, printed = process.communicate(timeout=120)
    assert process.returncode == 0 and "Traceback" not in printed, printed
    assert set(folder.iterdir()) == files


@pytest.fixture(scope="session")
def serve():
    return serving


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """The address, with its token, of a server whose folder has files that no page may read."""
    folder = tmp_path_factory.mktemp("served")
    for name in ("secret.csv", "overlapping"):
        (folder / name).write_text("hidden,x2,y\n1,2,1\n3,4,-1\n")
    with serving(folder, "--port", 0) as found:
        yield found
