"""The commands that compile a model and do not solve it."""

from typing import Annotated

from typer import Option

from svmdsl.cli import console
from svmdsl.cli.groups import grouped
from svmdsl.cli.options import DataFlags, Json, ModelName, ParamFlags, SolverName
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError


@grouped
def explain(
    model: ModelName,
    *,
    solver: SolverName = "auto",
    setting: ParamFlags,
    reading: DataFlags,
    as_json: Json = False,
    latex: Annotated[bool, Option("--latex", help="Print the model as LaTeX instead.")] = False,
) -> None:
    """Show a model's class and size, its rewrites, and the solver for it."""
    from svmdsl.model import load
    from svmdsl.report import plans, records

    if latex:
        if as_json or solver != "auto" or setting != ParamFlags() or reading != DataFlags():
            raise SvmError(
                "--latex typesets the model as it is written, and takes no other option",
                help="leave out --latex, or the other options",
            )
        console.write(load(model).latex())
        return
    with progress_shown():
        found = load(model).explain(solver=solver, **setting.keywords(), **reading.keywords())
    if as_json:
        console.show_json(records.of_explanation(found))
    else:
        console.show(plans.explanation(found, console.width()))


@grouped
def export(
    model: ModelName,
    *,
    output: Annotated[
        str, Option("-o", "--output", metavar="FILE", help="It ends in .lp, .mps or .nl.")
    ],
    solver: SolverName = "auto",
    setting: ParamFlags,
    reading: DataFlags,
) -> None:
    """Write a model and its data as a file for another solver."""
    from svmdsl.model import load
    from svmdsl.report import plans

    with progress_shown():
        done = load(model).export(output, solver=solver, **setting.keywords(), **reading.keywords())
    console.show(plans.export(done, console.width()))
