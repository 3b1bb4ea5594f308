"""The commands that need no data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from svmdsl.cli import console, exits
from svmdsl.cli.options import Json, Kernel, ModelNames
from svmdsl.errors import SvmError
from svmdsl.wording import count

if TYPE_CHECKING:
    from svmdsl.diagnostics import Diagnostic


def check(models: ModelNames, as_json: Json = False) -> None:
    """Find the mistakes in model files, without any data."""
    found = [_diagnostics(model) for model in models]
    verdicts = list(map(_verdict, models, found))
    if as_json:
        console.show_json(verdicts)
    else:
        for model, diagnostics, verdict in zip(models, found, verdicts, strict=True):
            for each in diagnostics:
                console.complain(each.report, each.severity, spaced=len(diagnostics) > 1)
            if not verdict["error"]:
                warned = f", with {count(len(diagnostics), 'warning')}" if diagnostics else ""
                console.show(f"{model}: ok{warned}")
            elif len(diagnostics) > 1:
                console.remark(f"{model}: {count(len(diagnostics), 'error')}")
    raise Exit(exits.BAD_INPUT if any(each["error"] for each in verdicts) else 0)


def _diagnostics(model: str) -> Sequence["Diagnostic"]:
    from svmdsl import catalog
    from svmdsl.diagnostics import Diagnostic, analyse

    try:
        return analyse(catalog.source(model)).diagnostics
    except SvmError as error:
        return [Diagnostic("error", error)]


def _verdict(model: str, diagnostics: Sequence["Diagnostic"]) -> dict[str, Any]:
    """Give the JSON record of one model. Its first error stands at the top level too."""
    records = [
        {
            "severity": each.severity,
            "line": each.report.span and each.report.span.line,
            "column": each.report.span and each.report.span.column,
            "message": each.report.message,
            "help": each.report.help,
        }
        for each in diagnostics
    ]
    first = next((each for each in records if each["severity"] == "error"), {})
    place = {key: first.get(key) for key in ("line", "column", "help")}
    return {"model": model, "error": first.get("message"), **place, "diagnostics": records}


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
    from svmdsl.report import listings

    if as_json:
        console.show_json(listings.solvers())
    else:
        console.show(listings.solver_table(listings.solvers(), console.width()))
