"""The examples in the README and the docs."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from svmdsl.cli.app import app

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
    done = CliRunner().invoke(app, arguments, env={"COLUMNS": "80"}, catch_exceptions=False)
    return done.output
