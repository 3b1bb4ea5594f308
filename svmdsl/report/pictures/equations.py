"""The equation of a hyperplane, in the data's own units and names."""

import numpy as np
from matplotlib.axes import Axes
from rich.cells import cell_len

from svmdsl.data.arrays import as_ndarray
from svmdsl.problem import Array
from svmdsl.report.pictures.fonts import fitted, write
from svmdsl.report.pictures.labels import SIZE, with_radical
from svmdsl.report.pictures.rows import TrainingRows
from svmdsl.report.text import number
from svmdsl.results import Result
from svmdsl.results.decisions import NEGLIGIBLE

MINUS = "\N{MINUS SIGN}"
WIDTH, LINES, LONGEST_NAME = 36, 2, 18
"""The most letters in a line of an equation, the most lines, and the most letters in a name."""


def equation(result: Result, rows: TrainingRows) -> list[str]:
    """Write the boundary, or a regression's fit, as lines that break between terms. There are none
    if it is no single hyperplane, or is too long."""
    predictor = result.fitted()
    plane = predictor.affine
    if not plane or plane.weights.shape != (rows.width,) or rows.width > WIDTH:
        return []
    names = [*(fitted(name, LONGEST_NAME, 1)[0] for name in predictor.feature_names), ""]
    target = fitted(rows.label, LONGEST_NAME, 1)[0] if result.task == "regression" else ""
    exact = [*result.exact.w, result.exact.b] if result.exact and result.exact.w else []
    choices = [*map(with_radical, exact)], _decimals(plane.weights, plane.offset, rows)
    written = (_lines(numbers, names, target) for numbers in choices if numbers)
    return next((lines for lines in written if len(lines) <= LINES), [])


def _lines(numbers: list[str], names: list[str], target: str) -> list[str]:
    """Write that the sum of each number times its name is the target, or else 0."""
    terms = []
    for text, name in zip(numbers, names, strict=True):
        sign, size = MINUS if text[0] == "-" else "+", text.lstrip("-")
        size = f"({size})" if name and "/" in size and size[0].isdigit() else size
        if size != "0":
            terms.append(f"{sign} {name if name and size == '1' else f'{size} {name}'.strip()}")
    first, *rest = terms or ["0"]
    terms = [first.removeprefix("+ ").replace(f"{MINUS} ", MINUS, 1), *rest]
    lines = [f"{target} =" if target else terms.pop(0)]
    for term in terms + ["= 0"] * (not target):
        if term != "= 0" and cell_len(f"{lines[-1]} {term}") > WIDTH:
            lines.append(term)
        else:
            lines[-1] += f" {term}"
    return lines


def _decimals(weights: Array, offset: Array, rows: TrainingRows) -> list[str]:
    """Write the weights and then the offset for unscaled features. They get three digits, and more
    where the rows lie far from 0, since their terms then nearly cancel."""
    points = as_ndarray(rows.matrix, "rows") * rows.scaling.scale + rows.scaling.mean
    weights = weights / rows.scaling.scale
    values = np.append(weights, offset - weights @ rows.scaling.mean)
    sizes = np.abs(values) * np.append(np.abs(points).max(axis=0), 1)
    spread = np.ptp(points @ weights) or sizes.max() or 1.0
    digits = 3 + round(np.log10(max(1, sizes.max() / spread)))
    return [number(each, digits) for each in np.where(sizes > 100 * NEGLIGIBLE * spread, values, 0)]


def draw_equation(axes: Axes, lines: list[str], colour: str) -> None:
    """Write an equation under a panel, and under any that is there."""
    for line in lines:
        above = [axes.xaxis.label, *(e for e in axes.texts if e.get_gid() == "equation")][-1]
        text = axes.annotate("", (0.5, 0), (0, -5), above, "offset points", annotation_clip=False)
        write(text, line, 9 * WIDTH).set(ha="center", va="top", size=SIZE + 1, color=colour)
        text.set_gid("equation")
