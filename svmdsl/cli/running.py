"""The command that solves one model."""

from typing import Annotated

from typer import Exit, Option

from svmdsl.cli import console, exits, outputs
from svmdsl.cli.imports import pyomo_before_scipy
from svmdsl.cli.options import (
    Given,
    Json,
    Kernel,
    ModelName,
    Plot,
    arguments,
    data_files,
    with_flags,
)
from svmdsl.cli.waiting import progress_shown
from svmdsl.options import DATA, PROBLEM, SOLVING


@with_flags
def solve(
    model: ModelName,
    *,
    kernel: Kernel = None,
    given: Annotated[Given, {**PROBLEM, **SOLVING, **DATA}],
    save: Annotated[
        str | None, Option(metavar="FIT", help="Save the fit, for `svmdsl predict`.")
    ] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Solve a model, and check the answer."""
    outputs.check([save, plot], [model, *data_files(given)])
    pyomo_before_scipy()
    with progress_shown(not given.get("verbose")):
        from svmdsl.model import load
        from svmdsl.report import records
        from svmdsl.report.result import describe

        loaded = load(model).with_kernel(kernel)
        if save is not None:
            from svmdsl.results import saving

            saving.check_savable(loaded.program)
        outputs.check_plot(plot, [loaded])
        result = loaded.solve(**arguments(given))
    if as_json:
        console.show_json(records.of_result(result))
    else:
        console.show(describe(result, console.width()))
    if save is not None and (result.cannot_predict or not result.solved):
        why = "nothing can be predicted" if result.solved else f"the result is {result.status}"
        console.remark(f"did not write {save}: {why}")
        save = None
    written = outputs.write([(save, result.save), (plot, result.plot)])
    code = exits.UNSOLVED if result.cannot_predict else exits.OF_STATUS[result.status]
    raise Exit(code if written else exits.BAD_INPUT)
