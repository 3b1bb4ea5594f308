"""The line of progress, on a real pseudo-terminal."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

pty = pytest.importorskip("pty")

# The job waits for a line of input after each report, and the test sends one when it has seen that
# report drawn. So nothing depends on how fast either runs.
LONG_JOB = """
import sys
from functools import partial
from svmdsl import progress
from svmdsl import child
from svmdsl.cli import waiting

waiting.DELAY, waiting.INTERVAL = 0, 0.001
with waiting.progress_shown():
    progress.report("reading [red]a\\x1b[2J\\n" + "b" * 200, 0.25)
    input()
    child.call(partial(print, "printed by the child", flush=True))
    child.call(partial(progress.report, "reported by the child"))
    input()
print("done")
"""
CLOCK = r"0:\d\d:\d\d"
CUES = b"25%", b"reported by the child"
COMMAND = "from svmdsl.cli import main, waiting; waiting.DELAY = 0; main()"


def on_terminal(*arguments, cues=(), term="xterm"):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env={**os.environ, "TERM": term},
    ) as process:
        os.close(theirs)
        drawn, awaited = b"", list(cues)
        with suppress(OSError):
            while block := os.read(ours, 4096):
                drawn += block
                if awaited and awaited[0] in drawn:
                    del awaited[0]
                    os.write(process.stdin.fileno(), b"\n")
        os.close(ours)
        return process.stdout.read().decode(), re.sub(r"\x1b\[[\d;]*m", "", drawn.decode())


def test_one_line_is_drawn_by_the_parent_and_erased():
    out, drawn = on_terminal(LONG_JOB, cues=CUES)
    *frames, last = drawn.split("\r\x1b[K")
    assert (out, last) == ("done\n", "")
    first = next(frame for frame in frames if "25%" in frame)
    assert re.fullmatch(rf"{CLOCK} .+ 25% reading \[red\]a.\[2J b+", first)
    assert re.fullmatch(f"{CLOCK} reported by the child", frames[-1])
    assert all(len(frame) < 80 and frame.isprintable() for frame in frames)
    assert "printed" not in drawn


def test_a_terminal_that_cannot_tell_its_size():
    job = f"import os\nos.get_terminal_size = lambda *_: int('bad file descriptor')\n{LONG_JOB}"
    out, drawn = on_terminal(job, cues=CUES)
    assert out == "done\n" and re.search(CLOCK, drawn) and "Traceback" not in drawn


@pytest.mark.parametrize(
    ("line", "term", "shown"),
    [("compare", "xterm", True), ("solve --verbose", "xterm", False), ("solve", "dumb", False)],
)
def test_a_command_draws_only_where_it_can_erase(line, term, shown):
    arguments = f"{line} soft_margin --data separable --solver clarabel --json".split()
    out, drawn = on_terminal(COMMAND, *arguments, term=term)
    assert '"optimal"' in out and "\x1b" not in out
    assert ("\x1b[K" in drawn) == drawn.endswith("\r\x1b[K") == shown
