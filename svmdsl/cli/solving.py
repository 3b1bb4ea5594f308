"""The commands that solve models, and the one that predicts with a fit."""

import logging
import shlex
import sys
from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from svmdsl.cli import console, exits, outputs
from svmdsl.cli.imports import pyomo_before_scipy
from svmdsl.cli.options import Given, Json, Kernel, ModelName, ModelNames, Plot, with_flags
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError
from svmdsl.files import write_text
from svmdsl.options import DATA, DATASETS, PROBLEM, SOLVING, STUDY

_MEANINGS_IN_PREDICT = {
    "data": "The rows to predict: a file, a sample, or - for a pipe. NAME=FILE adds an array.",
    "label": "The labels to score on, if not where training had them.",
    "drop_missing": "Give a row with a missing feature empty cells.",
}
_PREDICTING = {
    name: replace(DATA[name], help=_MEANINGS_IN_PREDICT.get(name, DATA[name].help))
    for name in (*_MEANINGS_IN_PREDICT, "columns", "header", "encoding", "sheet")
}
"""The data options of `predict`. The others were settled in training."""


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
    outputs.check([save, plot], [model, *given.files])
    pyomo_before_scipy()
    with progress_shown(not given.get("verbose")):
        from svmdsl.model import load
        from svmdsl.report import records
        from svmdsl.report.result import describe

        loaded = load(model).with_kernel(kernel)
        outputs.check_models([loaded], save, plot)
        result = loaded.solve(**given.arguments())
    console.show(records.of_result(result) if as_json else describe(result, console.width()))
    if save is not None and (result.cannot_predict or not result.solved):
        why = "nothing can be predicted" if result.solved else f"the result is {result.status}"
        console.remark(f"did not write {save}: {why}")
        save = None
    written = outputs.write((save, result.save), (plot, result.plot))
    code = exits.UNSOLVED if result.cannot_predict else exits.OF_STATUS[result.status]
    raise Exit(code if written else exits.BAD_INPUT)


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
        given["best"] = True
    outputs.check([save, csv, latex, plot, html], [*models, *given.files])
    pyomo_before_scipy()
    # The table says when a connection was lost, and Dask would add a traceback.
    logging.getLogger("distributed.client").disabled = True
    with progress_shown(not given.get("verbose")):
        from svmdsl import study
        from svmdsl.report import records
        from svmdsl.study.design import load_all

        loaded = load_all(models)
        outputs.check_models(loaded, save, plot)
        try:
            found = study.compare(loaded, **given.arguments())
        except study.Interrupted as stop:
            if not (found := stop.comparison):
                raise
    console.show(records.of_study(found.study) if as_json else found.table(console.width()))
    if unsaved := save is not None and not found.study.marked:
        console.remark(f"did not write {save}: no run is known to be best")
    written = outputs.write(
        (None if unsaved else save, lambda path: found.best.save(path)),
        (csv, found.to_csv),
        (latex, found.to_latex),
        (plot, partial(found.plot, overlay=overlay)),
        (html, partial(found.to_html, command=shlex.join(["svmdsl", *sys.argv[1:]]))),
    )
    if found.study.interrupted:
        raise Exit(exits.INTERRUPTED)
    if not written:
        raise Exit(exits.BAD_INPUT)
    usable = found.study.settled and not any(each.cannot_predict for each in found)
    raise Exit(0 if usable and not unsaved else exits.UNSOLVED)


def same(
    reference: Annotated[str, Argument(metavar="REFERENCE", help="The model that is right.")],
    models: ModelNames,
    trials: Annotated[int, Option(metavar="N", help="The inputs to try for each model.")] = 100,
    seed: Annotated[int, Option(metavar="N", help="The seed that draws them.")] = 0,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FOLDER", help="Write each counterexample's data there."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Prove models the same as a reference, or search for data on which they differ."""
    pyomo_before_scipy()
    with progress_shown():
        from svmdsl.model import load
        from svmdsl.report import verdicts as report
        from svmdsl.study import equivalence

        loaded = load(reference)
        verdicts = equivalence.same(loaded, models, trials, seed)
    code = exits.DIFFERENT * any(each.verdict != "same" for each in verdicts)
    files: report.Files = {}
    if output is not None:
        try:
            files = report.write(verdicts, loaded.request, output, [reference, *models])
        except SvmError as error:
            console.complain(error)
            code = exits.BAD_INPUT
    if as_json:
        console.show(report.records(verdicts, files))
    else:
        console.show(report.describe(reference, loaded.request, verdicts, files, console.width()))
    raise Exit(code)


@with_flags
def predict(
    fit: Annotated[str, Argument(metavar="FIT", help="A file that solve --save wrote.")],
    *,
    given: Annotated[Given, _PREDICTING],
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the CSV to this file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Predict with a saved fit, as CSV with a line for each row."""
    if "data" not in given:
        raise SvmError("there are no rows to predict", help="give them with --data FILE")
    output = None if output == "-" else output
    outputs.check([output], [fit, *given.files])
    with progress_shown():
        from svmdsl.report import predictions
        from svmdsl.results.saving import load_fit

        saved = load_fit(fit)
        found = saved.apply(**given.arguments())
        table = "" if as_json and output is None else predictions.as_csv(saved, found)
    if output is not None:
        write_text(output, f"{table}\n")
    if as_json:
        console.show(predictions.record(saved, found))
    elif output is not None:
        console.show(predictions.summary(saved, found, output, console.width()))
    else:
        console.write(console.harmless(table) if sys.stdout.isatty() else table)
        console.remark(predictions.summary(saved, found, None, console.width()))
