"""The command that runs a study."""

import logging
import shlex
import sys
from functools import partial
from typing import Annotated

from typer import Exit, Option

from svmdsl.cli import console, exits, outputs
from svmdsl.cli.imports import pyomo_before_scipy
from svmdsl.cli.options import Given, Json, ModelNames, Plot, arguments, data_files, with_flags
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError
from svmdsl.options import DATA, SOLVING, STUDY


@with_flags
def compare(
    models: ModelNames,
    *,
    given: Annotated[Given, {**STUDY, **SOLVING, **DATA}],
    plot: Plot = None,
    overlay: Annotated[
        bool, Option("--overlay", help="In --plot, draw all the fits on one pair of axes.")
    ] = False,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Write one page with the table and pictures.")
    ] = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Write the table as CSV.")] = None,
    as_json: Json = False,
) -> None:
    """Solve models, parameter values and solvers on the same data, side by side."""
    if overlay and plot is None:
        raise SvmError("--overlay says how to draw a picture", help="add --plot FILE")
    outputs.check([csv, plot, html], [*models, *data_files(given)])
    pyomo_before_scipy()
    # The table says when a connection was lost, and Dask would add a traceback.
    logging.getLogger("distributed.client").disabled = True
    with progress_shown(not given.get("verbose")):
        from svmdsl import study
        from svmdsl.report import records
        from svmdsl.study.design import load_all

        loaded = load_all(models)
        outputs.check_plot(plot, loaded)
        try:
            comparison = study.compare(loaded, **arguments(given))
        except study.Interrupted as stop:
            if not stop.comparison:
                raise
            comparison = stop.comparison
    if as_json:
        console.show_json(records.of_study(comparison.study))
    else:
        console.show(comparison.table(console.width()))
    page = partial(comparison.to_html, command=shlex.join(["svmdsl", *sys.argv[1:]]))
    picture = partial(comparison.plot, overlay=overlay)
    written = outputs.write([(csv, comparison.to_csv), (plot, picture), (html, page)])
    if comparison.study.interrupted:
        raise Exit(exits.INTERRUPTED)
    if not written:
        raise Exit(exits.BAD_INPUT)
    raise Exit(0 if comparison.study.settled else exits.UNSOLVED)
