"""The line of progress, on a real pseudo-terminal."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

pty = pytest.importorskip("pty")

# It goes on until its input ends, which is when the test has seen the line.
LONG_JOB = """
import sys
from svmdsl import progress
from svmdsl.backends import child
from svmdsl.cli import waiting

waiting.DELAY, waiting.INTERVAL = 0, 0.001
with waiting.progress_shown():
    progress.report("reading [red]a\\x1b[2J\\n" + "b" * 200, 0.25)
    sys.stdin.read()
    for _ in range(5):
        child.call(lambda: progress.report("in the child"))
print("done")
"""
COMMAND = "from svmdsl.cli import main, waiting; waiting.DELAY = 0; main()"


def on_terminal(*arguments, until=b"", term="xterm"):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env={**os.environ, "TERM": term},
    ) as process:
        os.close(theirs)
        drawn = b""
        with suppress(OSError):
            while block := os.read(ours, 4096):
                drawn += block
                if until in drawn:
                    process.stdin.close()
        os.close(ours)
        return process.stdout.read().decode(), re.sub(r"\x1b\[[\d;]*m", "", drawn.decode())


@pytest.mark.skipif(sys.platform != "linux", reason="solvers are forked only on Linux")
def test_one_line_is_drawn_by_the_parent_and_erased():
    out, drawn = on_terminal(LONG_JOB, until=b"25%")
    *frames, last = drawn.split("\r\x1b[K")
    assert (out, last) == ("done\n", "")
    assert re.fullmatch(r"0:00:\d\d .+ 25% reading \[red\]a.\[2J b+", frames[-1])
    assert all(len(frame) < 80 and frame.isprintable() for frame in frames)
    assert "child" not in drawn


def test_a_terminal_that_cannot_tell_its_size():
    job = f"import os\nos.get_terminal_size = lambda *_: int('bad file descriptor')\n{LONG_JOB}"
    out, drawn = on_terminal(job, until=b" ")
    assert out == "done\n" and "0:00:" in drawn and "Traceback" not in drawn


@pytest.mark.parametrize(
    ("line", "term", "shown"),
    [("compare", "xterm", True), ("solve --verbose", "xterm", False), ("solve", "dumb", False)],
)
def test_a_command_draws_only_where_it_can_erase(line, term, shown):
    arguments = f"{line} soft_margin --data separable --solver clarabel --json".split()
    out, drawn = on_terminal(COMMAND, *arguments, term=term)
    assert '"optimal"' in out and "\x1b" not in out
    assert ("\x1b[K" in drawn) == drawn.endswith("\r\x1b[K") == shown
