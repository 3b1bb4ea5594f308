"""The command that predicts with a saved fit."""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from svmdsl.cli import console, outputs
from svmdsl.cli.options import Given, Json, arguments, data_files, with_flags
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError
from svmdsl.files import write_text
from svmdsl.options import DATA

_MEANINGS = {
    "data": "The rows to predict: a file, a sample, or - for a pipe. NAME=FILE adds an array.",
    "label": "The labels to score on, if not where training had them.",
    "drop_missing": "Give a row with a missing feature empty cells.",
}
_FLAGS = {
    name: replace(DATA[name], help=_MEANINGS.get(name, DATA[name].help))
    for name in (*_MEANINGS, "columns", "header", "encoding", "sheet")
}
"""The other data options were settled in training."""


@with_flags
def predict(
    fit: Annotated[str, Argument(metavar="FIT", help="A file that solve --save wrote.")],
    *,
    given: Annotated[Given, _FLAGS],
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the CSV to this file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Predict with a saved fit, as CSV with a line for each row."""
    if "data" not in given:
        raise SvmError("there are no rows to predict", help="give them with --data FILE")
    output = None if output == "-" else output
    outputs.check([output], [fit, *data_files(given)])
    with progress_shown():
        from svmdsl.report import predictions
        from svmdsl.results.saving import load_fit

        saved = load_fit(fit)
        found = saved.apply(**arguments(given))
        table = "" if as_json and output is None else predictions.as_csv(saved, found)
    if output is not None:
        write_text(output, f"{table}\n")
    if as_json:
        console.show_json(predictions.record(saved, found))
    elif output is not None:
        console.show(predictions.summary(saved, found, output, console.width()))
    else:
        console.write(console.harmless(table) if sys.stdout.isatty() else table)
        console.remark(predictions.summary(saved, found, None, console.width()))
