"""Sums of monomials back to expressions, with as few indices as reads well."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from svmdsl.language import tree as t
from svmdsl.language import walk
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.sums import add_up
from svmdsl.normal import terms, trees
from svmdsl.normal.terms import Entry, Factor, Sum, Term, length, product
from svmdsl.normal.trees import Ix, call, join, number

_Axes = tuple[Ix, ...]
_Guards = tuple[t.Expr, ...]


class _NeedsIndices(Exception):
    """The expression cannot be written over whole arrays."""


def scalar(value: Sum) -> t.Expr:
    """Write a single number, with like terms together and the added terms before the subtracted."""
    return _sum(value, ())


def in_order(value: Sum) -> t.Expr:
    """Write a single number term by term, in the order of the sum."""
    return trees.signed_sum([(term.scale > 0, _term(_counted(term), ())) for term in value])


def array(value: Sum, out: _Axes) -> t.Expr | None:
    """Write the value as an array over these indices, or return None if it needs them shown."""
    if not set(out) <= set(terms.free_indices(value)):
        return None
    try:
        return _sum(value, out)
    except _NeedsIndices:
        return None


def bracketed(value: Sum, at: _Axes) -> Sum:
    """Return the value as one factor, which is a vector over the last of `at` if it can be."""
    if len(value) < 2:
        return value
    if at and (vector := array(value, at[-1:])):
        return terms.single(Entry("", at[-1:], terms.shape_of(at[-1:]), array=vector))
    return terms.single(scalar(value))


def together(values: Sequence[Sum], at: _Axes, spread: bool = False) -> tuple[list[t.Expr], _Axes]:
    """Write the values as arrays over as many of the last indices of `at` as they allow.

    Return them with the first indices, which still need loops. One of the arrays has all its axes,
    unless `spread` lets them all be single numbers.
    """
    used = {index for value in values for index in terms.free_indices(value)}
    for split in range(len(at)):
        if set(at[split:]) <= used or (spread and not used):
            try:
                arrays = [_sum(value, at[split:]) for value in values]
            except _NeedsIndices:
                continue
            if not any(map(_adds_columns, arrays)):
                return arrays, at[:split]
    return [scalar(value) for value in values], at


def constraint(
    values: Sequence[Sum], signs: Sequence[str], at: _Axes, guards: _Guards, as_arrays: bool = True
) -> t.Constraint:
    """Write the values with a sign between each two. A filter needs the indices to be shown, and
    a kernel's axis needs them hidden, whatever `as_arrays` says."""
    if (as_arrays and not guards) or any(map(trees.is_feature, at)):
        sides, at = together(values, at)
    else:
        sides = [scalar(terms.collected(each)) for each in values]
    return t.Constraint(None, tuple(sides), tuple(signs), trees.loops(at), trees.all_of(guards))


def _adds_columns(node: t.Expr) -> bool:
    """Whether the node adds up columns in a loop. `sum(A[:, j] for j in d)` reads worse than
    `sum(A[i])` for each i."""
    inside = (part for each in walk(node) if isinstance(each, t.Reduce) for part in walk(each))
    return any(isinstance(part, t.Index) and None in part.indices for part in inside)


def _sum(value: Sum, out: _Axes) -> t.Expr:
    """Write the value as an array over the indices `out`, or raise `_NeedsIndices`."""
    if len(out) == 1 and isinstance(size := out[0].axis, int) and picks_entries(value, out[0]):
        entries = [terms.placed(value, {out[0].name: number(each + 1)}) for each in range(size)]
        return t.ListOf(tuple(map(scalar, entries)))
    parts = _grouped(paired(tuple(map(_counted, value))), out)
    return trees.signed_sum(sorted(parts, key=lambda part: not part[0]))


def picks_entries(value: Sum, index: Ix) -> bool:
    """Whether the value came from entries that were named one by one, as in `x[1] + 2 * x[2]`."""
    tests = (guard for term in value for guard in term.guards if isinstance(guard, t.Compare))
    return any(isinstance(test.left, t.Number) and test.right == index for test in tests)


def _counted(term: Term) -> Term:
    """Simplify a term's sums. A sum that keeps one entry becomes that entry, and a sum over an
    index that nothing uses becomes a multiple."""
    for guard in term.guards:
        match guard:
            case t.Compare("==", t.Number(value) as place, Ix(axis=int(size)) as index):
                if index in term.summed and value in range(1, size + 1):
                    rest = tuple(each for each in term.guards if each != guard)
                    summed = tuple(each for each in term.summed if each != index)
                    term = replace(term, summed=summed, guards=rest).at({index.name: place})
    idle = [index for index in term.summed if index not in term.indices]
    term = replace(term, summed=tuple(index for index in term.summed if index not in idle))
    for index in idle:
        (term,) = terms.times((length(index),), (term,))
    return term


def paired(value: Sum) -> Sum:
    """Merge the sums that differ only in their multiplier: `y @ a - y @ b` becomes `y @ (a -
    b)`."""
    found: dict[object, Term] = {}
    for place, term in enumerate(value):
        entry = term.entry("dual")
        if entry is None or (entry, 1) not in term.factors or not term.summed:
            found[place] = term
            continue
        key = abs(term.scale), _swapped(term, entry, replace(entry, name="")).form
        if (first := found.get(key)) and (lead := first.entry("dual")):
            more = ("+" if first.scale == term.scale else "-", entry.name)
            term = _swapped(first, lead, replace(lead, beside=(*lead.beside, more)))
        found[key] = term
    return tuple(found.values())


def _swapped(term: Term, old: Entry, new: Entry) -> Term:
    return replace(term, factors=tuple((new if a == old else a, p) for a, p in term.factors))


def _grouped(value: Sum, out: _Axes) -> list[tuple[bool, t.Expr]]:
    """Write each term, and say whether it is added. Terms that share a known array are grouped: `y
    * p + y * q` becomes `y * (p + q)`."""
    groups: dict[object, list[Term]] = {}
    for place, term in enumerate(value):
        shared = (
            base
            for base, power in term.factors
            if isinstance(base, Entry) and base.role == "known" and base.at and power == 1
            if not term.guards and not set(trees.indices_in(base)) & set(term.summed)
        )
        groups.setdefault(next(shared, place), []).append(term)
    parts = []
    for base, group in groups.items():
        sign = 1 if group[0].scale > 0 else -1
        if len(group) > 1 and isinstance(base, Entry):
            group.sort(key=lambda term: not term.summed)
            inside = terms.scaled(tuple(term.without(base) for term in group), sign)
            parts.append((sign > 0, join("*", _sum(terms.single(base), out), _sum(inside, out))))
        else:
            parts.append((sign > 0, _term(group[0], out)))
    return parts


def _term(term: Term, out: _Axes) -> t.Expr:
    """Write a term without its sign, with as few loops as possible."""
    pinned = {index for guard in term.guards for index in trees.indices_in(guard)}
    for base, _ in term.factors:
        pinned |= _pinned(base)
    if pinned & set(out):
        raise _NeedsIndices
    loose = [index for index in term.summed if index not in pinned]
    for count in range(len(loose), 0, -1):
        try:
            return _written(term, out, tuple(loose[-count:]))
        except _NeedsIndices:
            continue
    return _written(term, out, ())


def _pinned(base: t.Expr) -> set[Ix]:
    """Return the indices that a factor must show, because no slice of an array can stand for
    them."""
    if not isinstance(base, Entry):
        return set(trees.indices_in(base))
    return set(trees.indices_in(base.array) if base.array else ()) | {
        each
        for index, axis in zip(base.at, base.shape, strict=True)
        if not (isinstance(index, Ix) and index.covers(axis) and base.at.count(index) == 1)
        for each in trees.indices_in(index)
    }


def _written(term: Term, out: _Axes, hidden: _Axes) -> t.Expr:
    """Write a term with no loop for the summed indices that are `hidden`."""
    shown = tuple(index for index in term.summed if index not in hidden)
    factors = _contracted(term.factors, out, hidden)
    inner = tuple(guard for guard in term.guards if set(trees.indices_in(guard)) & set(shown))
    if shown:
        inside = [each for each in factors if set(trees.indices_in(each[0])) & set(shown)]
        body, test = product(Fraction(1), inside), trees.all_of(inner)
        factors = [each for each in factors if each not in inside]
        factors.append((t.Reduce("sum", body, trees.loops(shown), test), 1))
    numbers = [(sliced(a, ()), p) for a, p in term.factors if _is_constant(a)]
    body = product(abs(term.scale), [each for each in factors if each not in numbers], numbers)
    test = trees.all_of(tuple(guard for guard in term.guards if guard not in inner))
    return t.Conditional(body, test, number(0)) if test else body


def _is_constant(base: t.Expr) -> bool:
    """Whether a factor is one known number, which is written at the front of its product."""
    unknown = isinstance(base, Entry) and (base.role != "known" or base.name.startswith("dual("))
    return not unknown and not trees.indices_in(base)


def _contracted(factors: tuple[Factor, ...], out: _Axes, hidden: _Axes) -> list[Factor]:
    """Sum the factors over the `hidden` indices by `@`, `norm` and `sum`. What is left are single
    numbers, and arrays over `out`."""
    whole = out + hidden
    groups: dict[tuple[t.Expr, ...], list[Factor]] = {}
    for base, power in sorted(factors, key=lambda each: len(trees.indices_in(each[0]))):
        axes = tuple(each for each in base.at if each in whole) if isinstance(base, Entry) else ()
        groups.setdefault(axes, []).append((sliced(base, whole), power))
    numbers, found = groups.pop((), []), groups.pop(out, [])
    if len(out) == 2:
        found += [(t.Transpose(a), power) for a, power in groups.pop(out[::-1], [])]
    for index in hidden if len(out) == 1 else ():
        across = [axes for axes in groups if index in axes and axes != (index,)]
        if len(across) == 1 and set(across[0]) == {index, *out}:
            matrix = product(Fraction(1), groups.pop(across[0]))
            vector = groups.pop((index,), [])
            if len(vector) != 1 or vector[0][1] != 1:
                raise _NeedsIndices
            matrix = t.Transpose(matrix) if across[0][0] == index else matrix
            found.append((join("@", matrix, vector[0][0]), 1))
    used = [index for axes in groups for index in axes]
    if len(set(used)) < len(used) or set(used) & set(out):
        raise _NeedsIndices
    return numbers + [(_added(group, len(axes)), 1) for axes, group in groups.items()] + found


def _added(factors: list[Factor], rank: int) -> t.Expr:
    """Write the sum of all the entries of a product of arrays that have the same axes."""
    powers = [power for _, power in factors]
    if powers == [2]:
        return join("^", call("norm", factors[0][0]), number(2))
    if powers == [1, 1] and rank == 1:
        return join("@", factors[1][0], factors[0][0])
    return call("sum", product(Fraction(1), factors))


def sliced(base: t.Expr, whole: _Axes) -> t.Expr:
    """Write a factor with a colon, or nothing, in place of each of the indices `whole`."""
    if not isinstance(base, Entry):
        return base
    if base.array is not None and base.array.axes and not set(base.at) & set(whole):
        return entry_of(base.array, base.at)
    indices = [None if index in whole else index for index in base.at]
    while indices and indices[-1] is None:
        indices.pop()

    def part(name: str) -> t.Expr:
        array = base.array or t.Name(name)
        return t.Index(array, tuple(indices)) if indices else array

    return add_up(part(base.name), [(sign, part(name)) for sign, name in base.beside])
