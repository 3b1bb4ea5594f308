"""The commands that show a model, or what is installed, and solve nothing."""

from typing import Annotated

from typer import Argument, Option

from svmdsl.cli import console, outputs
from svmdsl.cli.imports import pyomo_before_scipy
from svmdsl.cli.options import Given, Json, Kernel, ModelName, with_flags
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError
from svmdsl.files import write_text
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
        found = load(model).with_kernel(kernel).explain(**given.arguments())
    if as_json:
        console.show(records.of_explanation(found))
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
    outputs.check([output], [model, *given.files])
    pyomo_before_scipy()
    from svmdsl.model import load
    from svmdsl.report import plans

    with progress_shown():
        done = load(model).with_kernel(kernel).export(output, **given.arguments())
    console.show(plans.export(done, console.width()))


def dual(
    model: ModelName,
    kernel: Kernel = None,
    steps: Annotated[bool, Option("--steps", help="Show how it is derived.")] = False,
    latex: Annotated[bool, Option("--latex", help="Typeset it, for amsmath and amssymb.")] = False,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write it to this file.")
    ] = None,
) -> None:
    """Print a model's Lagrangian dual, as a model that can be solved."""
    from svmdsl.model import load

    outputs.check([output], [model])
    primal = load(model).with_kernel(kernel)
    if steps:
        text = f"{primal.derivation().latex() if latex else primal.derivation()}\n"
    else:
        text = f"{primal.dual(greek=True).latex()}\n" if latex else primal.dual().source
    if output is None:
        console.write(console.harmless(text.rstrip("\n")))
    else:
        write_text(output, text)
        console.show(f"wrote {output}")


def models(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Print this model's source.")
    ] = None,
    kernel: Kernel = None,
    as_json: Json = False,
) -> None:
    """List the shipped models and samples, or print one model."""
    from svmdsl import catalog, kernels

    if name is not None:
        program = (catalog.shipped if name in catalog.names() else catalog.find)(name)
        source = (program if kernel is None else kernels.with_kernel(program, kernel)).source.text
        if as_json:
            console.show({"model": name, "source": source})
        else:
            console.write(source.removesuffix("\n"))
        return
    if kernel is not None:
        raise SvmError(
            "--kernel needs a model", help=f"write svmdsl models soft_margin --kernel {kernel}"
        )
    from svmdsl.data.catalog import samples
    from svmdsl.report.listings import shipped, summaries

    programs = {each: catalog.shipped(each) for each in catalog.names()}
    if as_json:
        console.show({"models": summaries(programs), "samples": samples()})
    else:
        console.show(shipped(programs, samples(), console.width()))


def solvers(as_json: Json = False) -> None:
    """List the solvers, and what each can solve."""
    from svmdsl.report import listings

    found = listings.solvers()
    console.show(found if as_json else listings.solver_table(found, console.width()))
