"""The commands that solve."""

from typing import Annotated

from typer import Argument, Exit, Option

from svmdsl.cli import console, exits
from svmdsl.cli.groups import grouped
from svmdsl.cli.options import DataFlags, Json, ModelName, SolveFlags, SolverName, split
from svmdsl.cli.waiting import progress_shown


@grouped
def solve(
    model: ModelName,
    *,
    solver: SolverName = "auto",
    solving: SolveFlags,
    reading: DataFlags,
    as_json: Json = False,
) -> None:
    """Solve a model, and check the answer."""
    with progress_shown(not solving.verbose):
        from svmdsl.model import load
        from svmdsl.report import records, solution

        result = load(model).solve(solver=solver, **solving.keywords(), **reading.keywords())
    if as_json:
        console.show_json(records.of_result(result))
    else:
        console.show(solution.describe(result, console.width()))
    raise Exit(exits.OF_STATUS[result.status])


@grouped
def compare(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help=".svm files or shipped models.")
    ],
    *,
    solver: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="Run each model on each of these.")
    ] = None,
    solving: SolveFlags,
    reading: DataFlags,
    as_json: Json = False,
) -> None:
    """Solve several models on the same data, side by side."""
    solvers = split(solver, "--solver") or ["auto"]
    with progress_shown(not solving.verbose):
        from svmdsl import study
        from svmdsl.report import records

        comparison = study.compare(
            models, solvers=solvers, **solving.keywords(), **reading.keywords()
        )
    if as_json:
        console.show_json(records.of_comparison(comparison))
    else:
        console.show(comparison.table(console.width()))
    raise Exit(exits.UNSOLVED if any(run.status == "unsolved" for run in comparison) else 0)
