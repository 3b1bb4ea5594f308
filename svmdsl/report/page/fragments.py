"""What a notebook shows. It sets no colour and has no style sheet, so the host's theme holds."""

from dataclasses import dataclass

from svmdsl.report import angles, arrays, comparison, remarks
from svmdsl.report.arrays import Part
from svmdsl.report.page.markup import not_typeset, render
from svmdsl.report.result import parts
from svmdsl.report.summaries import summaries
from svmdsl.report.text import Table
from svmdsl.results import Result
from svmdsl.study import Study


@dataclass(frozen=True)
class _Block:
    title: str
    terms: dict[str, list[str | list[list[str]]]]
    """For each term, its lines. A line is words, or the cells of a matrix."""
    table: Table | None = None
    headed: bool = False


def of_study(study: Study) -> str:
    return render(
        "study.html",
        not_typeset,
        preamble=remarks.preamble(study),
        summaries=summaries(study),
        table=comparison.table(study, comparison.listed(study)),
        angles=angles.table(study),
        findings=remarks.findings(study),
    )


def of_result(result: Result) -> str:
    found = parts(result)
    summary = Part(entries=[entry for part in found if not part.title for entry in part.entries])
    titled = [part for part in found if part.title]
    return render("solution.html", not_typeset, blocks=map(_block, [summary, *titled]))


def _block(part: Part) -> _Block:
    if part.rows:
        table = Table([part.heading, *part.rows] if part.heading else part.rows)
        return _Block(part.caption(), {}, table, bool(part.heading))
    block, last = _Block(part.caption(), {}), ""
    for term, words in part.entries:
        last = term or last
        block.terms.setdefault(last, []).append(words)
    if named := part.named:
        for name, value in named.values.items():
            block.terms[name] = [arrays.shown(value, named.labels.get(name, ()), named.most)]
    return block
