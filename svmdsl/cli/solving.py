"""The commands that solve models, and the one that predicts with a fit."""

import logging
import shlex
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from svmdsl.cli import console, exits, outputs
from svmdsl.cli.imports import pyomo_before_scipy
from svmdsl.cli.options import JSON, MODEL, MODELS, PLOT, command, for_python, output_flag
from svmdsl.cli.waiting import progress_shown
from svmdsl.errors import SvmError
from svmdsl.files import write_text
from svmdsl.flags import Argument, Flag, names
from svmdsl.options import (
    DATA,
    DATASETS,
    KERNEL,
    LARGE,
    PROBLEM,
    SOLVING,
    STUDY,
    check_predictions,
)

if TYPE_CHECKING:
    from svmdsl.results import Predictions

_MEANINGS_IN_PREDICT = {
    "data": "The rows to predict: a file, a sample, or - for a pipe. NAME=FILE adds an array.",
    "label": "The labels to score on, if not where training had them.",
    "positive": "For a fit that finds outliers, the label of the normal rows.",
    "drop_missing": "Give a row with a missing feature empty cells.",
}
_PREDICTING = {
    name: replace(DATA[name], help=_MEANINGS_IN_PREDICT.get(name, DATA[name].help))
    for name in (*_MEANINGS_IN_PREDICT, "columns", "header", "encoding", "sheet")
}
"""The data options of `predict`. The others were settled in training."""

# A lost connection is reported once, and Dask would add a traceback.
logging.getLogger("distributed.client").disabled = True

_SAVE = Flag("--save", "FIT", "Save the fit, for `svmdsl predict`.")


@command(
    model=MODEL,
    kernel=KERNEL,
    **PROBLEM,
    **SOLVING,
    **DATA,
    **LARGE,
    save=_SAVE,
    plot=PLOT,
    json=JSON,
)
def solve(model: str, kernel: str | None = None, json: bool = False, **given: Any) -> int:
    """Solve a model, and check the answer."""
    save, plot = given.pop("save", None), given.pop("plot", None)
    outputs.check([save, plot], [model], given)
    pyomo_before_scipy()
    with progress_shown(not given.get("verbose")):
        from svmdsl.model import load
        from svmdsl.report.result import describe

        loaded = load(model).with_kernel(kernel)
        outputs.check_models([loaded], save, plot)
        result = loaded.solve(**for_python(given))
    if json:
        from svmdsl.report import records  # It brings all of `study` with it.
    console.show(records.of_result(result) if json else describe(result, console.width()))
    if save is not None and (result.cannot_predict or not result.solved):
        why = "nothing can be predicted" if result.solved else f"the result is {result.status}"
        console.remark(f"did not write {save}: {why}")
        save = None
    written = outputs.write((save, result.save), (plot, result.plot))
    if not written:
        return exits.BAD_INPUT
    if (result.cannot_predict and not result.fixed) or result.status == "unsolved":
        return exits.UNSOLVED
    return 0 if result.solved else exits.NO_SOLUTION


@command(
    models=MODELS,
    **STUDY | SOLVING | DATA | DATASETS | LARGE,
    save=Flag("--save", "FIT", "Save the best run's fit to all the rows."),
    plot=PLOT,
    overlay=Flag("--overlay", None, "In --plot, draw all the fits on one pair of axes."),
    html=Flag("--html", "FILE", "Write one page with the table and pictures."),
    csv=Flag("--csv", "FILE", "Write the table as CSV."),
    latex=Flag("--latex", "FILE", "Write the table for LaTeX's booktabs."),
    predictions=Flag("--predictions", "FILE", "Write each held-out row's decision as CSV."),
    json=JSON,
)
def compare(models: list[str], overlay: bool = False, json: bool = False, **given: Any) -> int:
    """Solve models, parameter values and solvers on the same data, side by side."""
    files = [given.pop(e, None) for e in ("save", "csv", "predictions", "latex", "plot", "html")]
    save, csv, predictions, latex, plot, html = files
    if overlay and plot is None:
        raise SvmError("--overlay says how to draw a picture", help="add --plot FILE")
    if "chart" in given and overlay:
        raise SvmError("--chart and --overlay both say what to draw", help="keep one")
    if "chart" in given and plot is None and html is None:
        raise SvmError("--chart says what to draw", help="add --plot FILE")
    if predictions is not None:
        check_predictions("cv" in given or "test" in given)
    if save is not None:
        if "data" in given and len(given["data"].files) > 1:
            raise SvmError("--save keeps one fit, and each data set has its own", help="give one")
        given["best"] = True
    outputs.check(files, models, given)
    pyomo_before_scipy()
    with progress_shown(not given.get("verbose")):
        from svmdsl import study
        from svmdsl.report import records
        from svmdsl.study.design import load_all

        loaded = load_all(models)
        outputs.check_models(loaded, save, plot)
        try:
            found = study.compare(loaded, **for_python(given))
        except study.Interrupted as stop:
            if not (found := stop.comparison):
                raise
    console.show(records.of_study(found.study) if json else found.table(console.width()))
    if unsaved := save is not None and not found.study.marked:
        console.remark(f"did not write {save}: no run is known to be best")
    written = outputs.write(
        (None if unsaved else save, lambda path: found.best.save(path)),
        (csv, found.to_csv),
        (predictions, found.to_predictions),
        (latex, found.to_latex),
        (plot, partial(found.plot, overlay=overlay)),
        (html, partial(found.to_html, command=shlex.join(["svmdsl", *sys.argv[1:]]))),
    )
    if found.study.interrupted:
        return exits.INTERRUPTED
    if not written:
        return exits.BAD_INPUT
    usable = found.study.settled and not any(each.cannot_predict for each in found)
    return 0 if usable and not unsaved else exits.UNSOLVED


@command(
    reference=Argument("REFERENCE", "The model that is right."),
    models=MODELS,
    trials=Flag("--trials", "N", "The inputs to try for each model. The default is 100.", int),
    seed=Flag("--seed", "N", "The seed that draws them. The default is 0.", int),
    output=output_flag("Write each counterexample's data there.", "FOLDER"),
    json=JSON,
)
def same(
    reference: str, models: list[str], output: str | None = None, json: bool = False, **search: int
) -> int:
    """Prove models the same as a reference, or search for data on which they differ."""
    pyomo_before_scipy()
    with progress_shown():
        from svmdsl.model import load
        from svmdsl.report import verdicts as report
        from svmdsl.study import equivalence

        loaded = load(reference)
        verdicts = equivalence.same(loaded, models, **search)
    code = exits.DIFFERENT * any(each.verdict != "same" for each in verdicts)
    files: report.Files = {}
    if output is not None:
        try:
            files = report.write(verdicts, loaded.request, output, [reference, *models])
        except SvmError as error:
            console.complain(error)
            code = exits.BAD_INPUT
    if json:
        console.show(report.records(verdicts, files))
    else:
        console.show(report.describe(reference, loaded.request, verdicts, files, console.width()))
    return code


@command(
    fit=Argument("FIT", "A file that solve --save wrote."),
    **_PREDICTING,
    memory=LARGE["memory"],
    keep=Flag(
        "--keep", "COLUMN,...", "Copy these columns, such as an id, to the output.", read=names
    ),
    output=output_flag("Write the CSV to this file."),
    json=JSON,
)
def predict(fit: str, output: str | None = None, json: bool = False, **given: Any) -> None:
    """Predict with a saved fit, as CSV with a line for each row."""
    if "data" not in given:
        raise SvmError("there are no rows to predict", help="give them with --data FILE")
    output = None if output == "-" else output
    outputs.check([output], [fit], given)
    with progress_shown(output is not None or json or not sys.stdout.isatty()):
        from svmdsl.report import predictions
        from svmdsl.results.applying import Application
        from svmdsl.results.saving import load_fit

        saved, given = load_fit(fit), for_python(given)
        run = Application(saved, given.pop("data"), given)
        parts: Iterable[Predictions] = [run.whole()] if json else run
        tables = (predictions.as_csv(saved, each, k == 0) for k, each in enumerate(parts))
        if output is not None:
            write_text(output, (f"{each}\n" for each in tables), run.paths)
        for table in tables if output is None and not json else ():
            console.write(console.harmless(table) if sys.stdout.isatty() else table)
    if json:
        console.show(predictions.record(saved, *parts))
    else:
        tell = console.remark if output is None else console.show
        tell(predictions.summary(saved, run, output, console.width()))
