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
from svmdsl.options import DATA, DATASETS, SOLVING, STUDY


@with_flags
def compare(
    models: ModelNames,
    *,
    given: Annotated[Given, {**STUDY, **SOLVING, **DATA, **DATASETS}],
    save: Annotated[
        str | None, Option(metavar="FIT", help="Save the best run's fit to all the rows.")
    ] = None,
    plot: Plot = None,
    overlay: Annotated[
        bool, Option("--overlay", help="In --plot, draw all the fits on one pair of axes.")
    ] = False,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Write one page with the table and pictures.")
    ] = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Write the table as CSV.")] = None,
    latex: Annotated[
        str | None, Option(metavar="FILE", help="Write the table for LaTeX's booktabs.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Solve models, parameter values and solvers on the same data, side by side."""
    if overlay and plot is None:
        raise SvmError("--overlay says how to draw a picture", help="add --plot FILE")
    if save is not None:
        if "data" in given and len(given["data"].files) > 1:
            raise SvmError("--save keeps one fit, and each data set has its own", help="give one")
        given = {**given, "best": True}
    outputs.check([save, csv, latex, plot, html], [*models, *data_files(given)])
    pyomo_before_scipy()
    # The table says when a connection was lost, and Dask would add a traceback.
    logging.getLogger("distributed.client").disabled = True
    with progress_shown(not given.get("verbose")):
        from svmdsl import study
        from svmdsl.report import records
        from svmdsl.study.design import load_all

        loaded = load_all(models)
        outputs.check_plot(plot, loaded)
        if save is not None and not any(model.program.decision for model in loaded):
            from svmdsl.results import saving

            saving.check_savable(loaded[0].program)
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
    unsaved = save is not None and not comparison.study.marked
    if unsaved:
        console.remark(f"did not write {save}: no run is known to be best")
    written = outputs.write(
        [
            (None if unsaved else save, lambda path: comparison.best.save(path)),
            (csv, comparison.to_csv),
            (latex, comparison.to_latex),
            (plot, picture),
            (html, page),
        ]
    )
    if comparison.study.interrupted:
        raise Exit(exits.INTERRUPTED)
    if not written:
        raise Exit(exits.BAD_INPUT)
    usable = comparison.study.settled and not any(each.cannot_predict for each in comparison)
    raise Exit(0 if usable and not unsaved else exits.UNSOLVED)
