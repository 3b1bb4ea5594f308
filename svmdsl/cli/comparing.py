"""The command that runs a study."""

import shlex
import sys
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from typer import Argument, Exit, Option

from svmdsl.cli import console, exits, outputs
from svmdsl.cli.groups import grouped
from svmdsl.cli.options import DataFlags, Json, Plot, SolveFlags, split
from svmdsl.cli.waiting import progress_shown


@dataclass(frozen=True)
class StudyFlags:
    solver: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="Run each model on each of these.")
    ] = None
    cv: Annotated[int | None, Option(metavar="K", help="Cross-validate on K folds.")] = None
    seed: Annotated[int, Option(metavar="N", help="The seed that shuffles the folds.")] = 0
    baseline: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="Add rows for knn, majority or both.")
    ] = None
    jobs: Annotated[
        int, Option(metavar="N", help="Solve in N processes, or with -1 in one a core.")
    ] = 1
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Solve on this Dask scheduler's workers.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        return {
            "solvers": split(self.solver, "--solver") or ["auto"],
            "cv": self.cv,
            "seed": self.seed,
            "baselines": split(self.baseline, "--baseline"),
            "jobs": self.jobs,
            "cluster": self.cluster,
        }


@grouped
def compare(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help=".svm files or shipped models.")
    ],
    *,
    studying: StudyFlags,
    solving: SolveFlags,
    reading: DataFlags,
    plot: Plot = None,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Write one page with the table and pictures.")
    ] = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Write the table as CSV.")] = None,
    as_json: Json = False,
) -> None:
    """Solve models, parameter values and solvers on the same data, side by side."""
    given = {**studying.keywords(), **solving.keywords(sweeps=True), **reading.keywords()}
    outputs.check(
        {"--csv": csv, "--plot": plot, "--html": html}, [*models, solving.test, *reading.paths()]
    )
    with progress_shown(not solving.verbose):
        from svmdsl import study
        from svmdsl.report import records
        from svmdsl.study.design import load_all

        loaded = load_all(models)
        if plot is not None:
            from svmdsl.report import pictures

            pictures.check_format(plot)
            pictures.check_drawable([model.program for model in loaded])
        try:
            comparison = study.compare(loaded, **given)
        except study.Interrupted as stop:
            if not stop.comparison:
                raise
            comparison = stop.comparison
    if as_json:
        console.show_json(records.of_study(comparison.study))
    else:
        console.show(comparison.table(console.width()))
    page = partial(comparison.to_html, command=shlex.join(["svmdsl", *sys.argv[1:]]))
    written = outputs.write([(csv, comparison.to_csv), (plot, comparison.plot), (html, page)])
    if comparison.study.interrupted:
        raise Exit(exits.INTERRUPTED)
    if not written:
        raise Exit(exits.BAD_INPUT)
    raise Exit(0 if comparison.study.settled else exits.UNSOLVED)
