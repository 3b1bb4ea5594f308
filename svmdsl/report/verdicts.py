"""What `same` found: as text, as JSON, and as files that show each difference."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from svmdsl.data import Request
from svmdsl.errors import SvmError
from svmdsl.files import replacing, write_text
from svmdsl.report import text
from svmdsl.report.plain import parts_of, plain
from svmdsl.report.spreadsheet import csv_text
from svmdsl.study.equivalence import Instance, Verdict

Files = Mapping[Verdict, str]
"""Where each counterexample was written."""


NO_PROOF = "Finding no difference is no proof: models may still differ on data that was not tried."


def records(verdicts: Sequence[Verdict], files: Files) -> list[dict[str, Any]]:
    def example(verdict: Verdict) -> dict[str, Any] | None:
        if (found := verdict.counterexample) is None:
            return None
        return {"params": found.params, "data": found.arrays, "file": files.get(verdict)}

    keys = ("model", "verdict", "proved", "reason", "trials")
    return [plain({**parts_of(each, *keys), "counterexample": example(each)}) for each in verdicts]


def describe(
    reference: str, request: Request, verdicts: Sequence[Verdict], files: Files, width: int
) -> str:
    summary = [(each.model, f"{each.verdict}: {each.reason}") for each in verdicts]
    parts = [f"reference: {reference}", text.definitions(summary, width)]
    if any(each.verdict == "same" and not each.proved for each in verdicts):
        parts.append(text.wrapped(NO_PROOF, width, indent=0))
    for each in verdicts:
        if found := each.counterexample:
            at = f", with {text.assignments(found.params)}" if found.params else ""
            lines = [f"{each.model} differs{' on this data' * bool(found.arrays)}{at}:"]
            if table := table_of(found, request):
                lines += text.grid(table, width - 2, words=0).splitlines()
            else:
                lines += [f"{name} = {values.tolist()}" for name, values in found.arrays.items()]
            if each in files or not found.arrays:
                lines.append(f"$ {_command(reference, each, request, files.get(each))}")
            parts.append("\n  ".join(lines))
    return text.paragraphs(*parts)


def write(
    verdicts: Sequence[Verdict], request: Request, folder: str, inputs: Sequence[str]
) -> Files:
    """Write a CSV file for each counterexample that is a table, and otherwise an .npz file."""
    files: dict[Verdict, str] = {}
    for each in verdicts:
        if not (found := each.counterexample) or not found.arrays:
            continue
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SvmError(f"cannot make the folder {folder!r}: {error.strerror}") from None
        table, stem = table_of(found, request), PurePath(each.model).stem
        taken = {PurePath(path).stem.casefold() for path in files.values()}
        stems = (stem + f"-{k}" * (k > 1) for k in range(1, len(verdicts) + 1))
        stem = next(each for each in stems if each.casefold() not in taken)
        path = files[each] = str(Path(folder, stem + (".csv" if table else ".npz")))
        if table:
            write_text(path, csv_text(table[0], table[1:]), inputs)
        else:
            with replacing(path, inputs) as scratch, scratch.open("wb") as file:
                np.savez(file, **found.arrays)  # type: ignore[arg-type]
    return files


def table_of(found: Instance, request: Request) -> list[list[str]] | None:
    """Give headings and rows, if the data is features and vectors over the same rows."""
    if not request.matrix or request.takes_gram or request.matrix.name not in found.arrays:
        return None
    vectors = [w.name for w in (*request.per_row, request.label) if w and w.name in found.arrays]
    matrix = found.arrays[request.matrix.name]
    if len(found.arrays) > 1 + len(vectors) or matrix.ndim > 2:
        return None
    headings = [*(f"feature{k + 1}" for k in range(matrix.shape[1])), *vectors]
    rows = np.column_stack([matrix, *(found.arrays[name] for name in vectors)])
    return [headings, *([repr(value).removesuffix(".0") for value in row] for row in rows.tolist())]


def _command(reference: str, verdict: Verdict, request: Request, file: str | None) -> str:
    assert verdict.counterexample is not None
    words = ["svmdsl", "compare", reference, verdict.model, *(["--data", file] if file else [])]
    if file and table_of(verdict.counterexample, request) and request.label:
        words += ["--label", request.label.name]
    for name, value in verdict.counterexample.params.items():
        words += ["--set", text.assignments({name: value}, digits=15)]
    return shlex.join(words)
