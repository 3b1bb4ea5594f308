"""A study's held-out rows as CSV, with a line for each row of each run."""

from typing import Any

import numpy as np

from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.report.spreadsheet import csv_text
from svmdsl.results import Result
from svmdsl.results.metrics import places
from svmdsl.results.validation import HeldOut
from svmdsl.study import Study
from svmdsl.study.held_out import parts_of


def as_csv(study: Study) -> str:
    """Write each run's rows in the order of the file, and its test rows after them."""
    lines: list[dict[str, Any]] = []
    for run in study.rows:
        own, keys = [], {"dataset": run.dataset} if run.dataset else {}
        for fold, held in parts_of(run).items():
            columns = _columns(held, run.result)
            for cells in zip(*columns.values(), strict=True):
                own.append(
                    keys | {"run": run.label, "fold": fold} | dict(zip(columns, cells, strict=True))
                )
        lines += sorted(own, key=lambda line: (line["fold"] == "test", line["row"]))
    if not lines:
        raise SvmError("there are no held-out decisions to write, since no fit made any")
    headings = list(dict.fromkeys(name for line in lines for name in line))
    return csv_text(headings, ([*map(line.get, headings)] for line in lines))


def _columns(held: HeldOut, result: Result) -> dict[str, list[Any]]:
    """Give the cells of some rows by their headings. An array with a column for each class or label
    has a heading for each."""
    classes, found = result.classes, {"row": held.rows.tolist()}
    arrays = {"label": held.truth, "prediction": held.predicted, "decision": held.decisions}
    for name, values in (arrays | {"p": held.probabilities}).items():
        if values is not None and values.ndim > 1:
            names = classes or map(str, range(1, values.shape[1] + 1))
            found |= {f"{name}({e})": k for e, k in zip(names, values.T.tolist(), strict=True)}
        elif values is not None:
            found[name] = values.tolist() if name == "decision" else _labels(values, result)
    return found


def _labels(codes: Array, result: Result) -> list[Any]:
    """Write codes as the user's own labels. A row with no label gets an empty cell."""
    if result.task is None or result.task == "regression":
        return codes.tolist()
    names = np.array(result.classes or ("-1", "1"))[places(codes, result.task)]
    return np.where(codes == 0, "", names).tolist()
