"""The commands that help in writing a model: checking, layout and the language server."""

import signal
from collections import Counter
from importlib.util import find_spec
from typing import Any

from svmdsl.cli import console, exits
from svmdsl.cli.options import JSON, MODELS, command
from svmdsl.errors import SvmError
from svmdsl.files import write_text
from svmdsl.flags import Argument, Flag
from svmdsl.wording import count, joined


@command(models=MODELS, json=JSON)
def check(models: list[str], json: bool = False) -> int:
    """Find the mistakes in model files, without any data."""
    verdicts = [_checked(model, quiet=json) for model in models]
    if json:
        console.show(verdicts)
    return exits.BAD_INPUT if any(each["error"] for each in verdicts) else 0


def _checked(model: str, quiet: bool) -> dict[str, Any]:
    """Print what is wrong with one model, unless `quiet`, and give its JSON record. The first error
    stands at the record's top level too."""
    from svmdsl import catalog
    from svmdsl.diagnostics import analyse

    try:
        found = analyse(catalog.source(model)).diagnostics
    except SvmError as error:
        found = [error]
    records = [
        {
            "severity": each.severity,
            "line": each.span and each.span.line,
            "column": each.span and each.span.column,
            "message": each.message,
            "help": each.help,
        }
        for each in found
    ]
    first = next((each for each in records if each["severity"] == "error"), {})
    if not quiet:
        for each in found:
            console.complain(each, each.severity, spaced=len(found) > 1)
        if not first:
            kinds = Counter(each.severity for each in found).items()
            warned = f", with {joined(count(n, kind) for kind, n in kinds)}" if found else ""
            console.show(f"{model}: ok{warned}")
        elif len(found) > 1:
            console.remark(f"{model}: {count(len(found), 'error')}")
    place = {key: first.get(key) for key in ("line", "column", "help")}
    return {"model": model, "error": first.get("message"), **place, "diagnostics": records}


@command(
    files=Argument("FILE", ".svm files.", "+"),
    check=Flag("--check", None, "Write nothing, and exit with 1 if a file would change."),
)
def fmt(files: list[str], check: bool = False) -> int:
    """Lay model files out as the shipped models are. Only white space changes."""
    from svmdsl.language.printing.formatting import formatted
    from svmdsl.language.reading import read_text

    code = 0
    for file in files:
        try:
            text = read_text(file)
            if (tidy := formatted(text, file)) == text:
                continue
            if check:
                code = code or exits.DIFFERENT
            else:
                write_text(file, tidy)
            console.show(f"{'would format' if check else 'formatted'} {file}")
        except SvmError as error:
            console.complain(error)
            code = exits.BAD_INPUT
    return code


@command(stdio=Flag("--stdio", None, "Editors pass this, and it changes nothing."))
def lsp(stdio: bool = True) -> None:
    """Serve an editor, by the Language Server Protocol on standard input and output."""
    if not (find_spec("pygls") and find_spec("pygls.lsp.server")):
        raise SvmError(
            "the language server needs pygls 2 or later, which is not installed",
            help='run pip install ".[editor]" in the clone',
        )
    from svmdsl.editor.server import serve

    # The server has nothing to clear up, and an orderly exit would wait for the thread that reads.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_DFL)
    serve()
