"""The two-class problems that data of more classes is split into."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import Any

import numpy as np

from svmdsl.data.arrays import Array, cut
from svmdsl.data.labels import Classes
from svmdsl.data.schema import Dataset
from svmdsl.errors import SvmError
from svmdsl.wording import advice, count

REST = 0
"""The code of a negative class that stands for all the classes but the positive one."""
MAX_PAIRS = 20_000


def sides_of(data: Dataset, scheme: str) -> np.ndarray:
    """List the codes of each part's negative and positive class. A class with no rows, as a rare
    one has in some fold, is in no part."""
    sizes = np.bincount(data.arrays[data.schema.request.target or ""].astype(np.intp))
    codes = sizes[1:].nonzero()[0] + 1
    if len(codes) < 2:
        raise SvmError(f"these rows of {data.name} have only one class")
    if scheme == "ovr":
        return np.column_stack([np.full_like(codes, REST), codes])
    if (pairs := len(codes) * (len(codes) - 1) // 2) > MAX_PAIRS:
        option = advice("--multiclass ovr", 'multiclass="ovr"')
        raise SvmError(
            f"{count(len(codes), 'class')} make {pairs:,} pairs, and the limit is {MAX_PAIRS:,}",
            help=f"check that the labels are classes; {option} needs only a fit for each",
        )
    return np.array([*combinations(codes.tolist(), 2)])


def in_part(codes: np.ndarray, negative: int, positive: int) -> np.ndarray:
    """Mark the rows of a part. A row with no label is in every part."""
    return (codes == negative) | (codes == positive) | (codes == 0) | (negative == REST)


def part(data: Dataset, negative: int, positive: int) -> Dataset:
    """Give a part's data, prepared as the whole was, with labels of -1 and +1."""
    whole, target = data.schema.coding, data.schema.request.target or ""
    assert whole is not None
    if negative == REST:
        values = f"not {whole.names[positive - 1]}", whole.values[positive - 1]
        coding = Classes(values, "O", binary=True, rest=True)
    else:
        values = whole.values[negative - 1], whole.values[positive - 1]
        coding = Classes(values, whole.dtype, binary=True)
        data = only_rows(data, in_part(data.arrays[target], negative, positive))
    codes = data.arrays[target]
    arrays = {**data.arrays, target: np.where(codes == positive, 1.0, 0.0 - (codes != 0))}
    schema = replace(data.schema, coding=coding, unbalanced=False)
    return replace(data, arrays=arrays, schema=schema, notes=(), warnings=())


def only_rows(data: Dataset, kept: np.ndarray) -> Dataset:
    """Keep the marked rows, with the scaling and the features that were learnt from all rows."""
    return cut_down(data, {data.schema.request.row_axis: kept}, {})


def cut_down(data: Dataset, marks: Mapping[Any, np.ndarray], tested: dict[str, Array]) -> Dataset:
    """Keep the marked places along the rows and any other axis, and the categories that remain.

    The categories in the held-out arrays `tested` are renumbered in place to match. An axis that
    the decision looks up keeps all its categories, so that every held-out row can be scored.
    """
    request, remaining = data.schema.request, dict(data.schema.categories)
    places = {axis: marked.nonzero()[0] for axis, marked in marks.items()}
    given = [each for each in request.arrays if each.name in data.arrays]
    fitted = {w.name: cut(data.arrays[w.name], w.axes, places) for w in given}
    for axis, categories in data.schema.categories.items():
        names = [w.name for w in given if w.categories == axis]
        seen = np.isin(np.arange(len(categories.values)) + 1, np.hstack([fitted[n] for n in names]))
        lengthwise = [w for w in request.arrays if axis in w.axes]
        if seen.all() or {*names} & {*request.arguments} or any(w.optional for w in lengthwise):
            continue
        codes = np.argsort(np.argsort(~seen, kind="stable")) + 1.0
        for arrays in (fitted, tested):
            arrays |= {n: codes[arrays[n].astype(np.intp) - 1] for n in names if n in arrays}
        fitted |= {w.name: cut(fitted[w.name], w.axes, {axis: seen}) for w in lengthwise}
        remaining[axis] = replace(categories, values=tuple(compress(categories.values, seen)))
    schema = replace(data.schema, categories=remaining) if remaining else data.schema
    kept = places[request.row_axis]
    weights = None if data.weights is None else data.weights[kept]
    return replace(data, arrays=fitted, rows=data.numbered(kept), schema=schema, weights=weights)


def as_view(data: Dataset, whole: Dataset) -> Dataset:
    """Make a part cut its arrays from the whole when they are read. Otherwise the pairs would hold
    each row once for every other class."""
    own = data.schema.coding
    assert whole.schema.coding and own
    code = whole.schema.coding.values.index
    view = _View(whole, REST if own.rest else code(own.values[0]) + 1, code(own.values[1]) + 1)
    return replace(data, arrays=view)


@dataclass(frozen=True, eq=False)
class _View(Mapping[str, Array]):
    """The arrays of a part, which are cut from the whole each time that one is read."""

    whole: Dataset
    negative: int
    positive: int

    def __getitem__(self, name: str) -> Array:
        return part(self.whole, self.negative, self.positive).arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole.arrays)

    def __len__(self) -> int:
        return len(self.whole.arrays)
