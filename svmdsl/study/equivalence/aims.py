"""Where to look for a difference between two models: at the numbers that only one of them has.

A bound of 20, a cap of 100 on a parameter or a filter on the first 30 rows makes no difference on a
few rows of ordinary size. So each such number gives some `Aim`s: ways to stretch a random instance
until something in it is past that number. Where the number stands says which ways are worth trying.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from svmdsl.errors import Span
from svmdsl.language import tree
from svmdsl.language.walk import children, literal, walk

ORDINARY = 2
"""Instances cross a number within this factor of 1 without being stretched."""
LONGEST = 2000
"""No axis is stretched past this length."""


@dataclass(frozen=True)
class Aim:
    """How to stretch an instance past a number. Each field but the first two is a power: that part
    of the instance is multiplied by a size that is a few times past the number, to this power."""

    number: float = 1
    lengthens: str | None = None
    """"rows" or "columns": the axes to make longer than the number."""
    scale: float = 0
    """The power for the features."""
    params: float = 0
    shift: float = 0
    """The power for the features' distance from the origin."""
    outlier: float = 0
    """The power for one row's distance from its class."""
    others: float = 0
    """The power for a regression's target, and for any further data."""
    sets_param: bool = False
    """Whether a parameter is put at the number, or to one side of it."""


# At a small cost most rows are support rows, so that any one of them matters.
_OF_LENGTHS = (Aim(lengthens="rows"), Aim(lengthens="columns"), Aim(lengthens="rows", params=-1))
# Features s times as large give the same fit, with weights s times as small, at a cost s² times as
# small. So these move the weights or a parameter far, while the fit still depends on both.
_OF_PARAMS = (Aim(sets_param=True), Aim(scale=-0.5, params=1), Aim(scale=0.5, params=-1))
_OF_VALUES = (
    Aim(scale=-1, params=2),
    Aim(shift=1),
    Aim(outlier=1, lengthens="rows"),
    Aim(scale=1, params=-2),
    Aim(others=1, params=1),
    Aim(others=-1),
)
_WAYS: dict[str, tuple[Aim, ...]] = {
    "length": _OF_LENGTHS,
    "param": _OF_PARAMS,
    "value": (*_OF_VALUES, *_OF_PARAMS[1:]),
    "any": (*_OF_LENGTHS, *_OF_PARAMS, *_OF_VALUES),
}


def aims(
    reference: tree.Program, other: tree.Program, unmatched: Sequence[Span]
) -> tuple[Aim, ...]:
    """List the aims for each number that the two programs do not have equally often, and for each
    in a statement that holds an `unmatched` part, which is one that only one normal form has."""
    ours, theirs = list(_statements(reference, other)), list(_statements(other, reference))
    differing = [e for e in ours + theirs if any(_overlap(e.span, span) for span in unmatched)]
    first, second, further = (
        Counter(found for each in statements for found in _numbers(each, "any"))
        for statements in (ours, theirs, differing)
    )
    has_others = reference.task == "regression" or len(reference.all(tree.Data)) > 2
    return tuple(
        replace(way, number=number)
        for number, role in (second - first) + (first - second) + further
        if not 1 / ORDINARY <= number <= ORDINARY
        for way in _WAYS[role]
        if not way.lengthens or 1 < number < LONGEST
        if not way.others or has_others or reference.matrix is None
    )


def _overlap(first: Span, second: Span) -> bool:
    return first.source is second.source and first.start < second.end and second.start < first.end


def _statements(program: tree.Program, peer: tree.Program) -> Iterator[tree.Statement]:
    """Give the statements that can change the fit. A parameter's default can do so only if the
    other model has no parameter to be paired with it."""
    has_more = len(program.all(tree.Param)) > len(peer.all(tree.Param))
    for each in program.statements:
        if not isinstance(each, tree.Score) and (has_more or not isinstance(each, tree.Param)):
            yield each


def _numbers(node: tree.Node, role: str) -> Iterator[tuple[float, str]]:
    """Give the size of each number below a node, and whether it stands with a length, a parameter
    or a value. The smallest part round it that names anything decides."""
    if isinstance(node, tree.Expr) and (value := literal(node)) is not None:
        yield from [(abs(value), role)] * (0 < abs(value) < float("inf"))
        return
    kinds = {each.symbol.kind for each in walk(node) if isinstance(each, tree.Name)}
    if isinstance(node, tree.Range | tree.Index) or (kinds and kinds <= {"index", "axis"}):
        role = "length"
    elif kinds == {"param"} and not isinstance(node, tree.Domain | tree.Var):
        role = "param"
    elif isinstance(node, tree.Var) or kinds & {"var", "data"}:
        role = "value"
    for child in children(node):
        yield from _numbers(child, role)
