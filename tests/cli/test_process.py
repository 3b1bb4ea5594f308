"""What only a process of its own can show."""

import json
import os
import subprocess
import sys

import pytest


def start(line, *, flags=(), env=(), stdout=subprocess.PIPE):
    return subprocess.run(
        [sys.executable, *flags, "-m", "svmdsl", *line.split()],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env={**os.environ, **dict(env)},
        encoding="ascii",
        timeout=120,
    )


@pytest.mark.parametrize("line", ["--help", "solve --help", "check soft_margin"])
def test_light_commands_import_nothing_heavy(line):
    ran = start(line, flags=["-X", "importtime"])
    imported = {row.split("|")[-1].strip().split(".")[0] for row in ran.stderr.splitlines()}
    assert ran.returncode == 0 and "svmdsl" in imported
    assert not imported & {"pyomo", "sklearn", "numpy", "scipy", "pandas", "highspy"}


def test_json_is_all_that_is_printed():
    ran = start("solve soft_margin --data overlapping --json")
    assert (ran.returncode, ran.stderr) == (0, "")
    assert json.loads(ran.stdout)["status"] == "optimal"


def test_an_ascii_terminal():
    ran = start("compare soft_margin --data separable", env={"PYTHONIOENCODING": "ascii"})
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "1/|w|" in ran.stdout


def test_a_closed_pipe_keeps_the_exit_code():
    reader, writer = os.pipe()
    os.close(reader)
    ran = start("check soft_margin hard_margin", stdout=writer)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_an_error_has_no_traceback():
    ran = start("check absent.svm")
    assert ran.returncode == 2
    assert ran.stderr.startswith("error: ") and "Traceback" not in ran.stderr
