"""The labels of test rows, for a model that was trained without any and finds outliers."""

from dataclasses import replace

from svmdsl.data.arrays import as_column
from svmdsl.data.cells import folded, spelling
from svmdsl.data.loaded import Column, Table, left_out
from svmdsl.data.request import Wanted
from svmdsl.data.roles import LABEL_NAMES, Roles
from svmdsl.data.selection import Selection
from svmdsl.options import DataOptions
from svmdsl.wording import listing, quoted

IS_NORMAL = ""
"""The key of those labels among a dataset's arrays, where a model with no target looks for labels.
They are +1 for a normal row, -1 for an outlier, and 0 for a row with no label."""


def code_outliers(selection: Selection, options: DataOptions) -> None:
    """Turn any labels of the selected rows into codes. The normal rows are those of the class
    `positive`, or else of the `classes`, or else those labelled 1 among labels of 1 and -1."""
    label, selection.label = selection.label or _unused_label(selection), None
    if label is None or len(label.values) != selection.size:
        return
    chosen = options.classes if options.positive is None else [options.positive]
    normal, words = [*map(spelling, chosen)], {*map(folded, label.words)}
    if not normal and "-1" in words and words <= {"-1", "1"}:
        normal = ["1"]
    if not (keys := {*map(folded, normal)}):
        fix = "name the class of the normal rows with --positive"
        selection.notes += (f"did not score the labels in {label.title}: {fix}",)
        return
    codes = label.mapped(lambda word: 1 if folded(word) in keys else -1, gap=0)
    selection.vectors[IS_NORMAL] = Column(label.name, codes)
    where = f"{listing(map(quoted, normal))} in {label.title}"
    selection.notes += (f"took {where} as normal, and any other label as an outlier",)
    if not keys & words:
        selection.warnings += (f"no row has {where}",)


def _unused_label(selection: Selection) -> Column | None:
    """Find labels that the training data did not have: an array or a column with a label's name, or
    else the only further column that has two values."""
    loaded, roles, names = selection.loaded, selection.origin, (*LABEL_NAMES, "y")
    for name in (each for each in loaded.arrays if folded(each) in names):
        if name not in selection.request.names:
            told = left_out([name], "that the model does not declare", "array")
            selection.notes = tuple(each for each in selection.notes if each not in told)
            return replace(as_column(loaded.arrays[name], Wanted(name, ("n",))), name=name)
    if not (isinstance(loaded.content, Table) and isinstance(roles, Roles)):
        return None
    rest = [each for k, each in enumerate(loaded.content.columns) if k not in roles.used]
    found = [each for each in rest if folded(each.name) in names]
    found = found or [each for each in rest if len(each.words) == 2]
    if len(found) != 1:
        return None
    told = left_out(each.name for each in rest)
    selection.notes = tuple(each for each in selection.notes if each not in told)
    selection.notes += left_out(each.name for each in rest if each is not found[0])
    return found[0]
