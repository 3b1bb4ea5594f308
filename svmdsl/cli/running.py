"""The command that solves one model."""

from typing import Annotated

from typer import Exit, Option

from svmdsl.cli import console, exits, outputs
from svmdsl.cli.groups import grouped
from svmdsl.cli.options import DataFlags, Json, ModelName, Plot, SolveFlags, SolverName
from svmdsl.cli.waiting import progress_shown


@grouped
def solve(
    model: ModelName,
    *,
    solver: SolverName = "auto",
    solving: SolveFlags,
    reading: DataFlags,
    save: Annotated[
        str | None, Option(metavar="FIT", help="Save the fit, for `svmdsl predict`.")
    ] = None,
    plot: Plot = None,
    seed: Annotated[int, Option(metavar="N", help="No effect: only --cv draws lots.")] = 0,
    as_json: Json = False,
) -> None:
    """Solve a model, and check the answer."""
    outputs.check({"--save": save, "--plot": plot}, [model, solving.test, *reading.paths()])
    with progress_shown(not solving.verbose):
        from svmdsl.model import load
        from svmdsl.report import records
        from svmdsl.report.result import describe

        loaded = load(model)
        if save is not None:
            from svmdsl.results import saving

            saving.check_savable(loaded.program)
        if plot is not None:
            from svmdsl.report import pictures

            pictures.check_format(plot)
            pictures.check_drawable([loaded.program])
        result = loaded.solve(solver=solver, **solving.keywords(), **reading.keywords())
    if as_json:
        console.show_json(records.of_result(result))
    else:
        console.show(describe(result, console.width()))
    if save is not None and not result.solved:
        console.remark(console.harmless(f"did not write {save}: the result is {result.status}"))
        save = None
    written = outputs.write([(save, result.save), (plot, result.plot)])
    raise Exit(exits.OF_STATUS[result.status] if written else exits.BAD_INPUT)
