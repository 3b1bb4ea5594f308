"""Results as the plain values that JSON holds. Every key is always there, as None if need be."""

from dataclasses import fields
from typing import Any

from svmdsl.fitting.plans import Explanation
from svmdsl.report.columns import columns
from svmdsl.report.details import of_dataset
from svmdsl.report.plain import plain
from svmdsl.results import Result
from svmdsl.study import Study


def of_result(result: Result) -> dict[str, Any]:
    return of_study(Study.of(result), alone=True)[0]


def of_study(study: Study, alone: bool = False) -> list[dict[str, Any]]:
    """A record a row. `alone` leaves out how it stands to the others."""
    chosen = [each for each in columns(study) if each.json and not (alone and each.relative)]
    return [plain({each.name: each.value(row, study) for each in chosen}) for row in study.rows]


def of_explanation(found: Explanation) -> dict[str, Any]:
    record = {field.name: getattr(found, field.name) for field in fields(found)}
    record["then"] = [of_explanation(each) for each in found.then] or None
    if found.needs:
        return plain(record | dict.fromkeys(("params", "rewrites", "fallbacks", "otherwise")))
    return plain(record | {"data": found.data and of_dataset(found.data, found.data.notes)})
