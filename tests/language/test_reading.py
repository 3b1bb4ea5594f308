"""Model files as editors save them, the shipped models, and the reference's examples."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from svmdsl.catalog import find
from svmdsl.compiler.known import MAX_WORK
from svmdsl.errors import SvmError
from svmdsl.language import parse, unparse
from svmdsl.language.checking import limits
from svmdsl.language.reading import read_text
from svmdsl.problem.limits import MAX_ENTRIES, MAX_LENGTH

ROOT = Path(__file__).resolve().parents[2]
MODELS = sorted((ROOT / "models").glob("*.svm"))
TEXT = "# Margin ξ.\n# Second line.\nvar ξ >= 0\nminimize ξ\n  + 1\nsubject to\n  low: ξ ≥ 2\n"

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("  ", "\t").replace("subject to", "subject\tto"),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "zero-width spaces": lambda text: text.replace("ξ >", "ξ\u200b >"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_reads_alike_however_it_was_saved(save, tmp_path):
    path = tmp_path / "model.svm"
    path.write_bytes(save(TEXT).encode())
    assert find(path) == parse(save(TEXT)) == parse(TEXT)
    with pytest.raises(SvmError, match="<model>:7:12"):
        parse(save(TEXT.replace("2", "q").replace("  low", "\t\tlow")))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(encoding, tmp_path):
    path = tmp_path / "model.svm"
    path.write_text("var b\nminimize b²", encoding=encoding)
    with pytest.raises(SvmError, match="not UTF-8"):
        find(path)


@pytest.mark.parametrize("name", ["missing.svm", "."])
def test_a_path_that_is_no_file(name, tmp_path):
    with pytest.raises(SvmError, match="cannot read the model"):
        read_text(str(tmp_path / name))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_shipped_model_opens_with_a_summary_and_prints_back(path):
    program = find(path)
    summary = program.description.split("\n")[0]
    assert 0 < len(summary) <= 70
    assert path.stem not in summary
    assert parse(unparse(program)) == program


def test_the_reference_holds_whole_models_and_the_true_limits():
    page = (ROOT / "docs" / "language.md").read_text(encoding="utf-8")
    programs = [parse(block) for block in re.findall(r"```svm\n(.*?)```", page, re.S)]
    assert programs
    for program in programs:
        assert parse(unparse(program)) == program
    stated = re.findall(r"\| ([\d,]+) \|$", page, re.M)
    written = [value for name, value in vars(limits).items() if "MAX_" in name]
    assert stated == [f"{value:,}" for value in (*written, MAX_LENGTH, MAX_ENTRIES, MAX_WORK)]


def test_checking_a_model_imports_no_numerical_library():
    script = (
        "import sys, svmdsl.language as language; language.parse('var b');"
        "print([name for name in ('numpy', 'scipy', 'pyomo') if name in sys.modules])"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[]"
