"""The angles between a study's distinct hyperplanes."""

from string import ascii_uppercase

from svmdsl.report.text import NOTHING, Table
from svmdsl.study import Study

ALL_PAIRS = 8
"""The most hyperplanes for which every pair is shown."""
PARALLEL = 1e-4
"""Degrees. A smaller angle is the solvers' rounding."""


def sentences(study: Study) -> list[str]:
    """Two hyperplanes need no table."""
    if study.is_summarised or len(study.hyperplanes) != 2:
        return []
    first, second = _names(study)
    angle = study.angle(0, 1)
    if angle is None:
        return [f"{first} and {second} have hyperplanes over different features or classes."]
    if angle < PARALLEL:
        return [f"The hyperplanes of {first} and {second} are parallel, but not the same."]
    return [f"The hyperplanes of {first} and {second} are {_degrees(angle)} apart."]


def table(study: Study) -> Table | None:
    if study.is_summarised or len(study.hyperplanes) < 3:
        return None
    names, size = _names(study), len(study.hyperplanes)

    def cell(a: int, b: int) -> str:
        return _degrees(study.angle(a, b)) if 0 <= b < a else ""

    if size > ALL_PAIRS:
        rows = [[name, cell(k, 0), cell(k, k - 1)] for k, name in enumerate(names)]
        return Table([["angle between hyperplanes", "to the first", "to the one above"], *rows])
    rows = [
        [f"{ascii_uppercase[k]}  {name}", *(cell(k, other) for other in range(size - 1))]
        for k, name in enumerate(names)
    ]
    return Table([["angle between hyperplanes", *ascii_uppercase[: size - 1]], *rows])


def _names(study: Study) -> list[str]:
    """Each hyperplane goes by the first run that found it."""
    return [study.briefly(group, whole_models=False)[0] for group in study.hyperplanes]


def _degrees(angle: float | None) -> str:
    if angle is None:
        return NOTHING
    if angle < PARALLEL:
        return "0°"
    if angle < 0.01:
        return "<0.01°"
    return f"{angle:.1f}°" if angle >= 1 else f"{angle:.2f}°"
