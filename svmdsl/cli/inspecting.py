"""The commands that compile a model and do not solve it."""

from typing import Annotated

from typer import Option

from svmdsl.cli import console, outputs
from svmdsl.cli.imports import pyomo_before_scipy
from svmdsl.cli.options import Given, Json, Kernel, ModelName, arguments, data_files, with_flags
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError
from svmdsl.options import DATA, PROBLEM


@with_flags
def explain(
    model: ModelName,
    *,
    kernel: Kernel = None,
    given: Annotated[Given, {**PROBLEM, **DATA}],
    as_json: Json = False,
    latex: Annotated[bool, Option("--latex", help="Print the model as LaTeX instead.")] = False,
) -> None:
    """Show a model's class and size, its rewrites, and the solver for it."""
    from svmdsl.model import load
    from svmdsl.report import plans, records

    if latex:
        if as_json or given:
            raise SvmError(
                "--latex typesets the model as it is written, and takes no other option",
                help="leave out --latex, or the other options",
            )
        console.write(load(model).with_kernel(kernel).latex())
        return
    with progress_shown():
        found = load(model).with_kernel(kernel).explain(**arguments(given))
    if as_json:
        console.show_json(records.of_explanation(found))
    else:
        console.show(plans.explanation(found, console.width()))


@with_flags
def export(
    model: ModelName,
    *,
    kernel: Kernel = None,
    output: Annotated[
        str, Option("-o", "--output", metavar="FILE", help="It ends in .lp, .mps or .nl.")
    ],
    given: Annotated[Given, {**PROBLEM, **DATA}],
) -> None:
    """Write a model and its data as a file for another solver."""
    outputs.check([output], [model, *data_files(given)])
    pyomo_before_scipy()
    from svmdsl.model import load
    from svmdsl.report import plans

    with progress_shown():
        done = load(model).with_kernel(kernel).export(output, **arguments(given))
    console.show(plans.export(done, console.width()))
