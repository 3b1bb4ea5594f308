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
        encoding="utf-8",
        timeout=120,
    )


@pytest.mark.parametrize("line", ["--help", "solve --help", "check soft_margin"])
def test_light_commands_import_nothing_heavy(line):
    ran = start(line, flags=["-X", "importtime"])
    imported = {row.split("|")[-1].strip().split(".")[0] for row in ran.stderr.splitlines()}
    assert ran.returncode == 0 and "svmdsl" in imported
    assert not imported & {"pyomo", "sklearn", "numpy", "scipy", "pandas", "highspy"}


def test_a_small_table_of_numbers_is_solved_without_the_slowest_imports(tmp_path):
    (tmp_path / "few.csv").write_text("x,y\n0,-1\n1,-1\n3,1\n4.5,1\n")
    ran = start(f"solve soft_margin --data {tmp_path / 'few.csv'}", flags=["-X", "importtime"])
    imported = {row.split("|")[-1].strip() for row in ran.stderr.splitlines()}
    assert ran.returncode == 0 and "highs" in ran.stdout and "pyomo.core" in imported
    assert not imported & {"numba", "sklearn", "scipy.stats", "svmdsl.study"}


def test_json_is_all_that_is_printed():
    ran = start("solve soft_margin --data overlapping --json")
    assert (ran.returncode, ran.stderr) == (0, "")
    assert json.loads(ran.stdout)["status"] == "optimal"


def test_output_is_utf_8_whatever_the_code_page(tmp_path):
    text = "# 悪性, é\nvar ξ >= 1\nminimize ξ\n"
    (tmp_path / "m.svm").write_text(text, encoding="utf-8")
    ran = start(f"models {tmp_path / 'm.svm'}", env={"PYTHONIOENCODING": "cp1252"})
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, text, "")


STOPPED_WRITING = """
import os, signal, svmdsl.cli
os.replace = lambda *_: signal.raise_signal(signal.SIGTERM)
svmdsl.cli.main()
"""


def test_sigterm_during_a_write_leaves_nothing(tmp_path):
    (tmp_path / "dual.svm").write_text("as it was")
    command = [sys.executable, "-c", STOPPED_WRITING, "dual", "hard_margin", "-o", "dual.svm"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (143, b"")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("dual.svm", "as it was")
    ]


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
