"""LIBSVM files, through scikit-learn's reader."""

import io
import re
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from svmdsl.data.cells import as_integers, interpreted, rounded
from svmdsl.data.guards import MAX_SPARSE_WIDTH
from svmdsl.data.loaded import Column, Loaded, SparseRows
from svmdsl.data.readers.file import DataFile
from svmdsl.data.roles import MatrixColumns
from svmdsl.errors import SvmError
from svmdsl.wording import quoted

_QUERY = re.compile(r"^[^\S\n]*[^\s#]+(?:[^\S\n]+qid:([^\s#]*))?", re.MULTILINE)
_ROUNDING = 1e-3
"""Mirror entries of a kernel that was written with few digits may differ by this share."""
_LONG_INDEX = re.compile(r"\s([0-9]{8,}):")
_LABELS = r"\d+(,\d+)+"
_ROW = re.compile(rf"([^\s,;]+|{_LABELS})\s+(qid|\d+):[^\s:]*(\s|$)")


def is_libsvm(head: Sequence[str]) -> bool:
    lines = [line.partition("#")[0].strip() for line in head]
    rows = [line for line in lines if not re.fullmatch(r"[-+.\d]*", line)]
    return bool(rows) and 2 * sum(bool(_ROW.match(row)) for row in rows) >= len(rows)


def read_libsvm(file: DataFile) -> Loaded:
    text = "".join(file.lines())
    if (rows := _parse(text)) is None:
        raise _bad_line(text.split("\n"), file.name)
    if "qid:" not in text or not any(queries := _QUERY.findall(text)):
        return Loaded(file.name, rows)
    return Loaded(file.name, rows, {"qid": as_integers(interpreted(np.array(queries, object)))})


def _bad_line(lines: Sequence[str], name: str) -> SvmError:
    """Describe the first line that the reader refuses. It names none, so bisection finds it."""
    bad, end = 0, len(lines)
    while end - bad > 1:
        middle = (bad + end) // 2
        bad, end = (middle, end) if _parse("\n".join(lines[bad:middle])) else (bad, middle)
    row, place = lines[bad].partition("#")[0], f"line {bad + 1}"
    if high := [index for index in _LONG_INDEX.findall(row) if float(index) > MAX_SPARSE_WIDTH]:
        return SvmError(
            f"{name}: {place} has the index {quoted(high[0])}, "
            f"and the limit is {MAX_SPARSE_WIDTH:,}",
            help="number the features from 1, without the indices that are never used",
        )
    if re.fullmatch(rf"{_LABELS}\s[^,]*", row):
        return SvmError(
            f"{name} is a multi-label LIBSVM file: {place} has several labels",
            help="svmdsl reads one label a row; save a file for each label",
        )
    return SvmError(
        f"{name}: {place} is not a LIBSVM row: {quoted(lines[bad].strip())}",
        help="a row is a numeric label and then index:value pairs, such as 1 3:0.5 7:2; "
        "the indices rise and do not repeat",
    )


def _parse(text: str) -> SparseRows | None:
    from sklearn.datasets import load_svmlight_file

    try:
        matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError):
        return None
    if matrix.shape[1] > MAX_SPARSE_WIDTH + 1:
        return None
    if rounded(labels):
        written = np.array(re.findall(r"^[ \t]*([^\s#]+)", text, re.MULTILINE), dtype=object)
        labels = interpreted(written)
    return SparseRows(csr_array(matrix), Column("label", as_integers(labels)))


def columns_of(matrix: csr_array, takes_gram: bool, name: str) -> MatrixColumns:
    """Find the columns of a training file. In a precomputed kernel, index 0 says which column
    belongs to the row itself, and those columns make a symmetric matrix."""
    (size, width), base = matrix.shape, _index_base(matrix)
    serials = matrix[:, [0]].toarray().ravel() if 1 < size < width and base == 0 else np.empty(0)
    if len(np.unique(serials)) < size or not np.isin(serials, np.arange(1, width)).all():
        return MatrixColumns(width - base, base)
    gram = matrix[:, serials.astype(int)]
    if not abs(gram - gram.T).max() <= _ROUNDING * gram.max():
        return MatrixColumns(width, 0)
    if not takes_gram:
        raise SvmError(
            f"{name} is a precomputed kernel, with a serial number at index 0, "
            "but the model takes features",
            help="use a model that declares the Gram matrix, as in: data K[n, n]",
        )
    whole = np.array_equal(serials, np.arange(1, width))
    return MatrixColumns(width - 1, 1, None if whole else tuple(int(k) - 1 for k in serials))


def check_base(matrix: csr_array, trained: MatrixColumns, name: str) -> None:
    """Refuse test or new rows that count from 0 where training counted from 1, or the reverse."""
    own, base = _index_base(matrix), trained.base
    if own < base or (own > base and matrix.shape[1] == trained.width + 1 and 1 in matrix.indices):
        raise SvmError(
            f"{name} counts its features from {own}, but the training data counts from {base}",
            help="number the features alike in both files",
        )


def _index_base(matrix: csr_array) -> int:
    return 0 if (matrix.indices == 0).any() else 1
