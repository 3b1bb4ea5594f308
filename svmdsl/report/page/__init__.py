"""A study as one HTML page that needs no other file, runs no script and fetches nothing."""

from pathlib import PurePath

from svmdsl.data.reading import IN_MEMORY
from svmdsl.report import angles, comparison, remarks
from svmdsl.report.page import data, folds, picture, sources, versions
from svmdsl.report.page.markup import plain, render
from svmdsl.report.summaries import summaries
from svmdsl.study import Study
from svmdsl.wording import count, joined

NAMED_IN_TITLE = 3


def of_study(study: Study, command: str | None = None) -> str:
    """`command` is the command line that made the study, or None for a call from Python."""
    return render(
        "page.html",
        plain,
        title=_title(study),
        preamble=remarks.preamble(study),
        summaries=summaries(study),
        table=comparison.table(study, comparison.listed(study) if study.grids else study.rows),
        legend=comparison.legend(study),
        findings=remarks.findings(study),
        angles=angles.table(study),
        picture=picture.of_study(study),
        folds=[] if study.grids else folds.tables(study),
        facts=data.facts(study),
        classes=data.class_tables(study),
        sources=sources.of_study(study),
        versions=versions.of_study(study),
        command=command,
    )


def _title(study: Study) -> str:
    models = list(dict.fromkeys(run.result.title for run in study.runs))
    who = joined(models) if 0 < len(models) <= NAMED_IN_TITLE else count(len(models), "model")
    if len(study.datasets) > 1:
        return f"{who} on {count(len(study.datasets), 'data set')}"
    read = (run.result.data for run in study.runs)
    file = next((each.name for each in read if each.arrays and each.name != IN_MEMORY), None)
    return f"{who} on {PurePath(file).name}" if file else who
