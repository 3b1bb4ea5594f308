"""The examples in the README and the docs."""

import io
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from svmdsl.cli.app import run

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

BLOCK = re.compile(r"^```(?P<kind>\w*) ?(?P<file>\S*)\n(?P<text>.*?)^```$", re.M | re.S)
"""A fenced block. One with a file name after its language is saved for the examples below it."""


def sessions(text):
    """The commands of a console block, each with the output that the page shows."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M)


def output_of(command):
    program, *arguments = shlex.split(command)
    assert program == "svmdsl"
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        run(arguments)
    return printed.getvalue()
