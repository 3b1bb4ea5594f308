"""The command that predicts with a saved fit."""

from __future__ import annotations

import sys
from typing import Annotated

from typer import Argument, Option

from svmdsl.cli import console, outputs
from svmdsl.cli.options import DataFlags, Encoding, Header, Json, Sheet
from svmdsl.cli.waiting import progress_shown
from svmdsl.files import write_text


def predict(
    fit: Annotated[str, Argument(metavar="FIT", help="A file that solve --save wrote.")],
    *,
    data: Annotated[
        list[str],
        Option(metavar="FILE", help="The rows to predict: a file, a sample, or - for a pipe."),
    ],
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the CSV to this file.")
    ] = None,
    label: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The labels to score on, if not where training had them."),
    ] = None,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Give a row with a missing feature empty cells.")
    ] = False,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=KEY", help="The key of the model's data in an .npz or .mat file."),
    ] = None,
    header: Header = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Predict with a saved fit, as CSV with a line for each row."""
    flags = DataFlags(data=data, column=column)
    given = flags.keywords()
    output = None if output == "-" else output
    outputs.check({"-o": output}, [fit, *flags.paths()])
    with progress_shown():
        from svmdsl.report import predictions
        from svmdsl.results.saving import load_fit

        saved = load_fit(fit)
        found = saved.apply(
            given["data"],
            arrays=given["arrays"],
            columns=given["columns"],
            label=label,
            drop_missing=drop_missing,
            header=header,
            encoding=encoding,
            sheet=sheet,
        )
        table = "" if as_json and output is None else predictions.as_csv(saved, found)
    if output is not None:
        write_text(output, f"{table}\n")
    if as_json:
        console.show_json(predictions.record(saved, found))
    elif output is not None:
        console.show(predictions.summary(saved, found, output, console.width()))
    else:
        console.write(console.harmless(table) if sys.stdout.isatty() else table)
        console.remark(console.harmless(predictions.summary(saved, found, None, console.width())))
