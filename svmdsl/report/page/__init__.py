"""HTML: a study's page, and what a notebook shows.

The page needs no other file, runs no script and fetches nothing. A notebook's fragment sets no
colour and has no style sheet, so the host's theme holds. Every value is escaped, unless it is
markup that was made here.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from svmdsl.data.reading import IN_MEMORY
from svmdsl.report import findings, remarks, tables
from svmdsl.report.arrays import Part
from svmdsl.report.page import sections
from svmdsl.report.result import parts
from svmdsl.report.text import Table
from svmdsl.results import Result
from svmdsl.study import Run, Study
from svmdsl.wording import count, joined

NAMED_IN_TITLE = 3
_UNFIT = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""The characters that HTML or UTF-8 cannot hold, or that would reverse the text after a name."""
_OPENS_MATHEMATICS = re.compile(r"[$\\]")


def of_study(study: Study, command: str | None = None) -> str:
    """Write the page. `command` is the command line that made the study, or None for a call from
    Python."""
    return _template("page.html", _escaped).render(
        **_results(study, tables.listed(study) if study.grids else list(study.rows)),
        title=_title(study),
        legend=tables.legend(study),
        picture=sections.picture(study),
        folds=[] if study.grids else list(sections.folds(study)),
        facts=sections.facts(study),
        classes=sections.class_tables(study),
        sources=sections.sources(study),
        versions=sections.versions(study),
        command=command,
    )


def for_notebook(shown: Result | Study) -> str:
    if isinstance(shown, Study):
        return _template("study.html", _not_typeset).render(_results(shown, tables.listed(shown)))
    found = parts(shown)
    summary = Part(entries=[entry for part in found if not part.title for entry in part.entries])
    titled = [part for part in found if part.title]
    return _template("solution.html", _not_typeset).render(blocks=map(_block, [summary, *titled]))


def _results(study: Study, rows: list[Run]) -> dict[str, Any]:
    """Give what the page and a notebook both show of a study, with a table of these rows."""
    return {
        "preamble": remarks.preamble(study),
        "summaries": tables.summaries(study),
        "table": tables.of_rows(study, rows),
        "angles": tables.angles(study),
        "findings": findings.of_study(study),
    }


def _block(part: Part) -> tuple[Part, Table | None, dict[str, list[Any]]]:
    """Give a paragraph, its grid if it has one, and the values under each of its terms."""
    terms, last = dict[str, list[Any]](), ""
    for term, value in part.entries:
        last = term or last
        terms.setdefault(last, []).append(value)
    rows = [part.heading, *part.rows] if part.heading else part.rows
    return part, Table(rows) if rows else None, terms


def _title(study: Study) -> str:
    models = list(dict.fromkeys(run.result.title for run in study.runs))
    who = joined(models) if 0 < len(models) <= NAMED_IN_TITLE else count(len(models), "model")
    if len(study.datasets) > 1:
        return f"{who} on {count(len(study.datasets), 'data set')}"
    read = (run.result.data for run in study.runs)
    file = next((each.name for each in read if each.arrays and each.name != IN_MEMORY), None)
    return f"{who} on {PurePath(file).name}" if file else who


@cache
def _template(name: str, written: Callable[[Any], Markup]) -> Template:
    """Load a template. `written` turns each of its values into HTML."""
    return Environment(
        loader=PackageLoader("svmdsl.report.page", ""),
        autoescape=True,
        finalize=written,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(name)


def _escaped(value: Any) -> Markup:
    return value if isinstance(value, Markup) else escape(_UNFIT.sub("\ufffd", str(value)))


def _not_typeset(value: Any) -> Markup:
    """Escape a value, and keep MathJax from typesetting it. JupyterLab ignores MathJax's opt-out
    classes, so each `$` and backslash gets an element of its own, which no formula can span."""
    if isinstance(value, Markup):
        return value
    return Markup(_OPENS_MATHEMATICS.sub(r"<span>\g<0></span>", str(_escaped(value))))
