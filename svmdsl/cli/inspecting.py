"""The commands that show a model, or what is installed, and solve nothing."""

import os
from typing import Any

from svmdsl.cli import console, outputs
from svmdsl.cli.imports import pyomo_before_scipy
from svmdsl.cli.options import JSON, MODEL, command, for_python, output_flag
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError
from svmdsl.files import write_text
from svmdsl.flags import Argument, Flag
from svmdsl.options import DATA, KERNEL, LANDMARKS, PROBLEM

_LATEX = Flag("--latex", None, "Print the model as LaTeX instead.")
_EXPORTABLE = Argument("MODEL", "A .svm file, a shipped model, or a fit that solve --save wrote.")
_EXPORTED = output_flag("The file to write: .lp, .mps or .nl; for a fit, .onnx or .model (LIBSVM).")


@command(model=MODEL, kernel=KERNEL, **PROBLEM, **LANDMARKS, **DATA, json=JSON, latex=_LATEX)
def explain(
    model: str, kernel: str | None = None, json: bool = False, latex: bool = False, **given: Any
) -> None:
    """Show a model's class and size, its rewrites, and the solver for it."""
    from svmdsl.model import load
    from svmdsl.report import plans, records

    if latex:
        if json or given:
            raise SvmError(
                "--latex typesets the model as it is written, and takes no other option",
                help="leave out --latex, or the other options",
            )
        console.write(load(model).with_kernel(kernel).latex())
        return
    with progress_shown():
        found = load(model).with_kernel(kernel).explain(**for_python(given))
    if json:
        console.show(records.of_explanation(found))
    else:
        console.show(plans.explanation(found, console.width()))


@command(model=_EXPORTABLE, kernel=KERNEL, output=_EXPORTED, **PROBLEM, **LANDMARKS, **DATA)
def export(model: str, kernel: str | None = None, output: str | None = None, **given: Any) -> None:
    """Write a model and its data for another solver, or a saved fit for ONNX or LIBSVM."""
    from zipfile import is_zipfile

    is_fit = os.path.isfile(model) and is_zipfile(model)
    if output is None:
        example = "fit.onnx" if is_fit else "model.lp"
        raise SvmError("there is no file to write", help=f"name one, as in -o {example}")
    outputs.check([output], [model], given)
    if is_fit or output.lower().endswith((".onnx", ".model")):
        _export_fit(model, output, has_options=bool(kernel or given))
        return
    pyomo_before_scipy()
    from svmdsl.model import load
    from svmdsl.report import plans

    with progress_shown():
        done = load(model).with_kernel(kernel).export(output, **for_python(given))
    console.show(plans.export(done, console.width()))


def _export_fit(fit: str, output: str, has_options: bool) -> None:
    from svmdsl import catalog

    if has_options or (fit in catalog.names() and not os.path.exists(fit)):
        raise SvmError(
            "ONNX and LIBSVM files are made from a saved fit, with no option but -o",
            help="run svmdsl solve MODEL --data FILE --save FIT, and then export FIT",
        )
    with progress_shown():
        from svmdsl.report.arrays import Part
        from svmdsl.results.saving import exporting, load_fit

        told = exporting.export(load_fit(fit), output)
    console.show(Part(entries=[*told, ("wrote", output)]).as_text(console.width()))


@command(
    model=MODEL,
    kernel=KERNEL,
    steps=Flag("--steps", None, "Show how it is derived."),
    latex=Flag("--latex", None, "Typeset it, for amsmath and amssymb."),
    output=output_flag("Write it to this file."),
)
def dual(model: str, kernel: str | None = None, output: str | None = None, **how: bool) -> None:
    """Print a model's Lagrangian dual, as a model that can be solved."""
    from svmdsl.model import load

    outputs.check([output], [model], {})
    primal, latex = load(model).with_kernel(kernel), "latex" in how
    if "steps" in how:
        text = f"{primal.derivation().latex() if latex else primal.derivation()}\n"
    else:
        text = f"{primal.dual(greek=True).latex()}\n" if latex else primal.dual().source
    if output is None:
        console.write(console.harmless(text.rstrip("\n")))
    else:
        write_text(output, text)
        console.show(f"wrote {output}")


@command(name=Argument("NAME", "Print this model's source.", "?"), kernel=KERNEL, json=JSON)
def models(name: str | None = None, kernel: str | None = None, json: bool = False) -> None:
    """List the shipped models and samples, or print one model."""
    from svmdsl import catalog, kernels

    if name is not None:
        program = (catalog.shipped if name in catalog.names() else catalog.find)(name)
        source = (program if kernel is None else kernels.with_kernel(program, kernel)).source.text
        if json:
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
    if json:
        console.show({"models": summaries(programs), "samples": samples()})
    else:
        console.show(shipped(programs, samples(), console.width()))


@command(json=JSON)
def solvers(json: bool = False) -> None:
    """List the solvers, and what each can solve."""
    from svmdsl.report import listings

    found = listings.solvers()
    console.show(found if json else listings.solver_table(found, console.width()))
