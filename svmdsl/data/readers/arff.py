"""Weka's ARFF files, and KEEL's dialect of them.

They are split into words as Weka splits them: commas and white space both separate, `%` begins a
comment, and either kind of quotation mark holds any text.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from svmdsl.data.cells import QUOTED, as_integers, interpreted, number, tidy, unquoted
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.readers.file import DataFile
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted

MAX_SPARSE_CELLS = 25_000_000
"""Sparse rows are filled out, so a small file could take all the memory."""

_WORD = re.compile(rf"%.*|{QUOTED}|[{{}}]|[^\s,{{}}%]+")
_DECLARATION = re.compile(r"@(relation|attribute)\s", re.IGNORECASE)
_NUMERIC = re.compile(r"(numeric|real|integer)\b", re.IGNORECASE)
_GAPS = ("?", "<null>")
"""Weka's and KEEL's words for a missing value. No other word is one, not even NA."""
_QUOTE_IT = "a value with a space, a comma or a % needs quotation marks"


@dataclass
class _Attribute:
    """A column as it is declared. Only a nominal one has `categories`."""

    name: str
    is_numeric: bool = False
    categories: dict[str, None] = field(default_factory=dict)

    def value(self, word: str) -> float | str:
        if word in _GAPS:
            return np.nan if self.is_numeric else ""
        text = unquoted(word)
        if self.categories and text not in self.categories:
            cause = f"{quoted(text)} is not one of {self.name}'s values"
            raise SvmError(f"{cause}: {listing(map(quoted, self.categories))}", help=_QUOTE_IT)
        try:
            return float(text) if self.is_numeric else text
        except ValueError:
            cause = f"{quoted(text)} is not a number, as {self.name} must be"
            raise SvmError(cause, help="write ? for a missing value") from None

    def column(self, place: int, values: np.ndarray, is_output: bool) -> Column:
        values = values.astype(float) if self.is_numeric else interpreted(values, missing=("",))
        name, nominal = tidy(self.name) or f"column {place + 1}", bool(self.categories)
        return Column(name, as_integers(values), categorical=nominal, is_output=is_output)


def is_arff(head: Sequence[str]) -> bool:
    """Whether these first lines are an ARFF file's: one of them is a declaration, or they are all
    comments, since a long description may come first."""
    lines = [line.strip() for line in head if line.strip()]
    described = bool(lines) and all(line.startswith("%") for line in lines)
    return described or any(map(_DECLARATION.match, lines))


def read_arff(file: DataFile) -> Loaded:
    lines = [line.strip() for line in file.lines()]
    width = sum(line[:10].lower() == "@attribute" for line in lines)
    if (size := width * sum(line.startswith("{") for line in lines)) > MAX_SPARSE_CELLS:
        raise SvmError(
            f"{file.name} has sparse rows of {size:,} cells, and the limit is {MAX_SPARSE_CELLS:,}",
            help="save it in LIBSVM format, which stays sparse",
        )
    attributes, outputs, rows, unstated = list[_Attribute](), list[str](), [], None
    for place, line in enumerate(lines, 1):
        if not (words := [word for word in _WORD.findall(line) if word[0] != "%"]):
            continue
        try:
            if unstated:
                rows.append(_row(words, attributes, unstated))
            elif (keyword := words[0].lower()) == "@attribute":
                attributes.append(_attribute(words))
            elif keyword in ("@output", "@outputs"):
                outputs = [*map(unquoted, words[1:])]
            elif keyword == "@data" and attributes:
                unstated = [next(iter(each.categories), "0") for each in attributes]
            elif keyword not in ("@relation", "@input", "@inputs"):
                fix = "the attributes come first, then a line @data, and then the rows"
                raise SvmError(f"{quoted(line)} is not a line of an ARFF header", help=fix)
        except SvmError as bad:
            raise SvmError(f"{file.name}: line {place}: {bad.message}", help=bad.help) from None
    if unstated is None:
        message = f"{file.name} ends at line {len(lines)}, with no line @data above its rows"
        raise SvmError(message, help="download, copy or save it again")
    cells = np.array(rows, object).reshape(len(rows), len(attributes))
    columns = (a.column(k, cells[:, k], a.name in outputs) for k, a in enumerate(attributes))
    return Loaded(file.name, Table.of(columns, len(rows)))


def _attribute(words: list[str]) -> _Attribute:
    """Read the attribute that a line declares. A date's format and KEEL's range are passed over."""
    match words:
        case [_, name, "{", *values, "}"] if values:
            return _Attribute(unquoted(name), categories=dict.fromkeys(map(unquoted, values)))
        case [_, name, kind, *_] if _NUMERIC.match(kind) or kind.lower() in ("string", "date"):
            return _Attribute(unquoted(name), bool(_NUMERIC.match(kind)))
    raise SvmError(
        f"{quoted(' '.join(words[1:]))} is not a name and a type that svmdsl reads",
        help=f"the types are numeric, string, date and a list such as {{a, b}}; {_QUOTE_IT}",
    )


def _row(words: list[str], attributes: list[_Attribute], unstated: list[str]) -> list[float | str]:
    """Read a dense row or a sparse one. The values that a sparse row omits are `unstated`."""
    if len(words) > 3 and words[-3] == "{":
        if number(words[-2]) != 1:
            raise SvmError(
                f"the row has the weight {{{words[-2]}}}, and svmdsl reads no ARFF row weights",
                help="delete the weights; or make them an attribute, and declare it in the model, "
                "as in data weight[n]",
            )
        words = words[:-3]
    if words[0] == "{":
        row: list[float | str] = [*unstated]
        places, values = words[1:-1:2], words[2:-1:2]
        whole = words[-1] == "}" and len(set(places)) == len(values) == len(places)
        if not (whole and all(each.isdecimal() and float(each) < len(row) for each in places)):
            fix = f"it has pairs of an index from 0 to {len(row) - 1} and a value: {{0 1.5, 2 yes}}"
            raise SvmError("this is not a sparse row", help=fix)
        for index, word in zip(map(int, places), values, strict=True):
            row[index] = attributes[index].value(word)
        return row
    if len(words) != len(attributes):
        found = f"{count(len(words), 'value')}, and there are {count(len(attributes), 'attribute')}"
        raise SvmError(f"the row has {found}", help=f"write ? for a missing value; {_QUOTE_IT}")
    return [each.value(word) for each, word in zip(attributes, words, strict=True)]
