"""What the page may ask for. A job takes a request and yields its replies, and every reply but the
last has the key `more`."""

import base64
from collections.abc import Callable, Iterator
from typing import Any

from svmdsl import catalog
from svmdsl.data.catalog import samples
from svmdsl.errors import SvmError
from svmdsl.kernels.named import KERNELS
from svmdsl.language.printing import latex
from svmdsl.model import Model
from svmdsl.report import findings, homework, listings, remarks, tables, verdicts
from svmdsl.report.rows import row_table
from svmdsl.report.spreadsheet import csv_text
from svmdsl.report.text import Table
from svmdsl.risk.solving import SMO
from svmdsl.study import Run, Study, equivalence
from svmdsl.web import commands, fits, mathml, points
from svmdsl.web.drawing import Frame, picture
from svmdsl.web.formulations import Formulation, checked, formulations_in, solvers
from svmdsl.web.own_line import judged
from svmdsl.web.points import Points

Request = dict[str, Any]
Reply = dict[str, Any]


def replies(request: Request) -> Iterator[Reply]:
    """Do the job that a request names. Whatever goes wrong becomes a reply."""
    try:
        yield from _JOBS[request["kind"]](request)
    except Exception as error:
        yield _failure(error)


def _tried(job: Callable[[Request], Reply], formulation: Request) -> Reply:
    """Do one formulation's part of a job, so that its failure does not stop the others."""
    try:
        return job(formulation)
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Reply:
    if isinstance(error, MemoryError):
        return {"error": "this needs more memory than the workbench allows"}
    if isinstance(error, SvmError):
        return {"error": error.brief}
    return {"error": f"svmdsl could not do this ({type(error).__name__}: {error})"}


def _catalog(_: Request) -> Iterator[Reply]:
    """List the examples, samples, kernels and solvers that the page offers."""
    yield {
        "models": catalog.shipped_texts(),
        "purposes": {title: names.split() for title, names in listings.PURPOSES.items()},
        "samples": samples(),
        "kernels": list(KERNELS),
        "solvers": solvers(),
    }


def _loops(_: Request) -> Iterator[Reply]:
    yield {"loaded": SMO.load()}


def _check(request: Request) -> Iterator[Reply]:
    yield {"checked": [*map(checked, formulations_in(request))]}


def _fit(request: Request) -> Iterator[Reply]:
    """Fit each formulation and send its picture at once, and then send their comparison."""
    data = Points.of(request["data"])
    frame = Frame(tuple(request.get("axes", ())), request.get("box"))
    runs: dict[int, tuple[Formulation, Run]] = {}

    def fit(given: Request) -> Reply:
        formulation = Formulation.of(given)
        how = fits.in_motion if given.get("moving") else fits.at_rest
        run = how(formulation, data.given_to(formulation.model))
        found = {"status": run.status, "params": dict(run.result.params)}
        # A formulation that rests while another moves is drawn again too, and must be quick.
        is_hurried = any(each.get("moving") for each in request["formulations"])
        found["picture"] = picture(run, frame, is_hurried)
        runs[given.get("place", len(runs))] = formulation, run
        return found

    for place, given in enumerate(request["formulations"]):
        yield {"more": True, "formulation": place, **_tried(fit, given)}
    ordered = [runs[place] for place in sorted(runs)]
    study = Study(tuple(run for _, run in ordered))
    limit = ["--time-limit", str(fits.TIME_LIMIT)] * (not study.settled)
    yield {
        "places": sorted(runs),
        "preamble": list(remarks.preamble(study)),
        "table": _table(tables.of_rows(study, study.rows)),
        "meanings": tables.legend(study),
        "angles": _table(tables.angles(study)),
        "findings": findings.of_study(study),
        "commands": commands.compare([formulation for formulation, _ in ordered], data, *limit),
    }
    if any(run.result.fit and run.result.fit.w is None for run in study.runs):
        SMO.load()  # The next drag will want it for a kernel.


def _table(table: Table | None) -> Reply | None:
    return {"rows": table.rows, "words": sorted(table.words)} if table else None


def _line(request: Request) -> Iterator[Reply]:
    """Judge the user's own line by each formulation."""
    data, line = Points.of(request["data"]), [float(each) for each in request["line"]]
    for place, given in enumerate(request["formulations"]):
        found = _tried(lambda given: judged(Formulation.of(given), data, line), given)
        yield {"more": True, "formulation": place, **found}
    yield {}


def _typeset(request: Request) -> Iterator[Reply]:
    def typeset(given: Request) -> Reply:
        return {"model": mathml.display(latex.for_mathml(Formulation.of(given).model.program))}

    yield {"models": [_tried(typeset, each) for each in request["formulations"]]}


def _dual(request: Request) -> Iterator[Reply]:
    """Typeset the derivation of a formulation's dual."""
    (formulation,) = formulations_in(request)
    steps = [
        {
            "title": e.title,
            "prose": mathml.prose(e.prose),
            "formulas": [*map(mathml.display, e.formulas)],
        }
        for e in formulation.model.derivation().steps
    ]
    yield {"steps": steps, "commands": [commands.dual(formulation)]}


def _rows(request: Request) -> Iterator[Reply]:
    """Tabulate a formulation's rows, in fractions where those can be proved."""
    (formulation,), data = formulations_in(request), Points.of(request["data"])
    data = data.given_to(formulation.model)
    settings = formulation.values, formulation.solver, fits.TIME_LIMIT
    result = formulation.model.solve(data.loaded, *settings, exact=True, rows=True, **data.options)
    heading, cells, note = row_table(result)
    yield {
        "table": cells and {"rows": [heading, *cells], "words": [len(heading) - 1]},
        "exact": "".join(part.as_text(80) for part in homework.fractions(result)),
        "notes": [note, *result.warnings],
        "commands": [commands.command("solve", [formulation], data, "--exact", "--rows")],
    }


def _same(request: Request) -> Iterator[Reply]:
    """Run `same`, with the first formulation as the reference."""
    formulations = formulations_in(request)
    reference, *others = (each.model for each in formulations)
    found = []
    for each in equivalence.same(reference, others):
        record: Reply = {"model": each.model, "verdict": each.verdict, "reason": each.reason}
        if example := each.counterexample:
            record |= {"params": dict(example.params), "data": _counterexample(example, reference)}
        found.append({**record, "proved": each.proved})
    yield {"verdicts": found, "caveat": verdicts.NO_PROOF, "commands": commands.same(formulations)}


def _counterexample(example: equivalence.Instance, reference: Model) -> Reply | None:
    if not (table := verdicts.table_of(example, request := reference.request)):
        return None
    rows = [[float(cell) for cell in row] for row in table[1:]]
    return {"headings": table[0], "rows": rows, "label": request.label and request.label.name}


def _data(request: Request) -> Iterator[Reply]:
    """Read a sample, or an uploaded file, as a table for the page."""
    if "sample" in request:
        yield points.for_page(points.sample(request["sample"]))
    else:
        yield points.uploaded(base64.b64decode(request["content"]))


def _csv(request: Request) -> Iterator[Reply]:
    table = request["data"]
    table = points.for_page(points.sample(table["sample"])) if "sample" in table else table
    yield {"text": csv_text(table["headings"], table["rows"])}


_JOBS: dict[str, Callable[[Request], Iterator[Reply]]] = {
    job.__name__.removeprefix("_"): job
    for job in (_catalog, _loops, _check, _fit, _line, _typeset, _dual, _rows, _same, _data, _csv)
}
