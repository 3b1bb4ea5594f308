"""The commands that need no data."""

from typing import Annotated, Any

from typer import Argument, Exit

from svmdsl.cli import console, exits
from svmdsl.cli.options import Json, Kernel, ModelNames
from svmdsl.errors import SvmError


def check(models: ModelNames, as_json: Json = False) -> None:
    """Find the mistakes in model files, without any data."""
    errors = [_mistake(model) for model in models]
    if as_json:
        console.show_json(list(map(_verdict, models, errors)))
    else:
        for model, error in zip(models, errors, strict=True):
            if error:
                console.complain(error)
            else:
                console.show(f"{model}: ok")
    raise Exit(exits.BAD_INPUT if any(errors) else 0)


def _mistake(model: str) -> SvmError | None:
    from svmdsl import catalog
    from svmdsl.language.convexity import check_convexity

    try:
        check_convexity(catalog.find(model).statements, at_defaults=True)
    except SvmError as error:
        return error
    return None


def _verdict(model: str, error: SvmError | None) -> dict[str, Any]:
    span = error.span if error else None
    return {
        "model": model,
        "error": error and error.message,
        "line": span and span.line,
        "column": span and span.column,
        "help": error and error.help,
    }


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
            console.show_json({"model": name, "source": source})
        else:
            console.write(source.removesuffix("\n"))
        return
    if kernel is not None:
        raise SvmError(
            "--kernel needs a model", help=f"write svmdsl models soft_margin --kernel {kernel}"
        )
    from svmdsl.data import samples
    from svmdsl.report.listings import shipped, summaries

    programs = {each: catalog.shipped(each) for each in catalog.names()}
    if as_json:
        console.show_json({"models": summaries(programs), "samples": samples()})
    else:
        console.show(shipped(programs, samples(), console.width()))


def solvers(as_json: Json = False) -> None:
    """List the solvers, and what each can solve."""
    from svmdsl import backends
    from svmdsl.report.listings import ANY_OTHER, Solver, classes, solver_table

    found = [
        Solver(
            name=backend.name,
            version=backend.version(),
            solves=classes(backend),
            install=backend.install,
        )
        for backend in backends.available()
        if backend.name != ANY_OTHER
    ]
    if as_json:
        console.show_json(found)
    else:
        console.show(solver_table(found, console.width()))
