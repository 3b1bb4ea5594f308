"""The command that searches for a difference between formulations."""

from typing import Annotated

from typer import Argument, Exit, Option

from svmdsl.cli import console, exits
from svmdsl.cli.imports import pyomo_before_scipy
from svmdsl.cli.options import Json, ModelNames
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError


def same(
    reference: Annotated[str, Argument(metavar="REFERENCE", help="The model that is right.")],
    models: ModelNames,
    trials: Annotated[int, Option(metavar="N", help="The inputs to try for each model.")] = 100,
    seed: Annotated[int, Option(metavar="N", help="The seed that draws them.")] = 0,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FOLDER", help="Write each counterexample's data there."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Prove models the same as a reference, or search for data on which they differ."""
    pyomo_before_scipy()
    with progress_shown():
        from svmdsl.model import load
        from svmdsl.report import verdicts as report
        from svmdsl.study import equivalence

        loaded = load(reference)
        verdicts = equivalence.same(loaded, models, trials, seed)
    code = exits.DIFFERENT * any(each.verdict != "same" for each in verdicts)
    files: report.Files = {}
    if output is not None:
        try:
            files = report.write(verdicts, loaded.request, output, [reference, *models])
        except SvmError as error:
            console.complain(error)
            code = exits.BAD_INPUT
    if as_json:
        console.show_json(report.records(verdicts, files))
    else:
        console.show(report.describe(reference, loaded.request, verdicts, files, console.width()))
    raise Exit(code)
