"""Sums of monomials back to expressions, with as few indices as reads well."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain

from svmdsl.language import tree as t
from svmdsl.language import walk
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.sums import add_up
from svmdsl.normal import terms, trees
from svmdsl.normal.terms import Entry, Factor, Sum, Term, length, others, product, shape_of
from svmdsl.normal.trees import Guards, Ix, call, join, number

_Axes = tuple[Ix, ...]


class _NeedsIndices(Exception):
    """The expression cannot be written over whole arrays."""


def scalar(value: Sum) -> t.Expr:
    """Write a single number, with like terms together and the added terms before the subtracted."""
    return _sum(value, ())


def in_order(value: Sum) -> t.Expr:
    """Write a single number term by term, in the order of the sum."""
    return trees.signed_sum([(term.scale > 0, _term(_counted(term), ())) for term in value])


def bracketed(value: Sum, at: _Axes) -> Sum:
    """Return the value as one factor, which is a vector over the last of `at` if it can be."""
    if len(value) < 2:
        return value
    (whole,), over = together([value], last := at[-1:])
    return terms.single(whole if over == last else Entry("", last, shape_of(last), array=whole))


def together(values: Sequence[Sum], at: _Axes, spread: bool = False) -> tuple[list[t.Expr], _Axes]:
    """Write the values as arrays over as many of the last indices of `at` as they allow.

    Return them with the first indices, which still need loops. One of the arrays has all its axes,
    unless `spread` lets them all be single numbers.
    """
    used = {index for value in values for index in terms.free_indices(value)}
    for split in range(len(at)):
        if set(at[split:]) <= used or (spread and not used):
            with suppress(_NeedsIndices):
                arrays = [_sum(value, at[split:]) for value in values]
                if not any(map(_adds_columns, arrays)):
                    return arrays, at[:split]
    return [scalar(value) for value in values], at


def array(value: Sum, at: _Axes, spread: bool = False) -> t.Expr:
    """Write the value as an array over the indices `at`, with as few loops as it allows."""
    (body,), over = together([value], at, spread)
    return terms.looped(body, over)


def constraint(
    values: Sequence[Sum], signs: Sequence[str], at: _Axes, guards: Guards, as_arrays: bool = True
) -> t.Constraint:
    """Write the values with a sign between each two. A filter needs the indices to be shown, and
    a kernel's axis needs them hidden, whatever `as_arrays` says."""
    if (as_arrays and not guards) or any(map(trees.is_feature, at)):
        sides, at = together(values, at)
    else:
        sides = [scalar(terms.collected(each)) for each in values]
    return t.Constraint(None, tuple(sides), tuple(signs), trees.loops(at), trees.all_of(guards))


def double_sum(value: Sum, across: Ix, kernel: Callable[[str], str]) -> Sum | None:
    """Write ‖Σ aᵢ·Xᵢ‖² as Σ Σ aᵢ·aⱼ·(Xᵢ @ Xⱼ), if the value is such a weighted sum of rows.
    `kernel` gives the name of the function for a feature map's dot product."""
    term, *more = _paired(value)
    entries = (base for base, power in term.factors if isinstance(base, Entry) and power == 1)
    row = next((e for e in entries if e.role == "known" and e.at[-1:] == (across,)), None)
    is_one_sum = not more and len(term.summed) == 1 and term.indices.count(across) == 1
    if not (row and is_one_sum and term.summed[0] in trees.indices_in(row)):
        return None
    first = replace(term, factors=(*term.without(row).factors, (row, 1)))
    second = first.renewed()
    *factors, (p, _), (q, _) = chain(*zip(first.factors, second.factors, strict=True))
    p, q = sliced(p, (across,)), sliced(q, (across,))
    dot = join("@", p, q)
    if isinstance(p, t.Mapped) and isinstance(q, t.Mapped):
        dot = t.Apply(kernel(p.function), (p.argument, q.argument))
    square = Term(term.scale**2, (*factors, (dot, 1)), second.summed, second.guards)
    return terms.total((square,), first.summed, first.guards)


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
    parts = _grouped(_paired(tuple(map(_counted, value))), out)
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
                    term = replace(term, guards=others(term.guards, [guard])).fixed(index, place)
    for index in others(term.summed, term.indices):
        (term,) = terms.times((length(index),), (term.fixed(index, index),))
    return term


def _paired(value: Sum) -> Sum:
    """Merge the sums that differ only in their multiplier: `y @ a - y @ b` becomes `y @ (a -
    b)`."""
    found: dict[object, Term] = {}
    for place, term in enumerate(value):
        entry = term.entry("dual")
        if entry is None or (entry, 1) not in term.factors or not term.summed:
            found[place] = term
            continue
        key = abs(term.scale), swapped(term, entry, replace(entry, name="")).form
        if (first := found.get(key)) and (lead := first.entry("dual")):
            more = ("+" if first.scale == term.scale else "-", entry.name)
            term = swapped(first, lead, replace(lead, beside=(*lead.beside, more)))
        found[key] = term
    return tuple(found.values())


def swapped(term: Term, old: Entry, new: Entry) -> Term:
    """Return the term with one entry in the place of another."""
    return replace(term, factors=tuple((new if a == old else a, p) for a, p in term.factors))


def _grouped(value: Sum, out: _Axes) -> list[tuple[bool, t.Expr]]:
    """Write each term, and say whether it is added. Terms that share a known array are grouped: `y
    * p + y * q` becomes `y * (p + q)`."""
    groups: dict[object, list[Term]] = {}
    for place, term in enumerate(value):
        known = (e for e, power in term.factors if isinstance(e, Entry) and power == 1)
        arrays = (e for e in known if e.role == "known" and e.at and not term.guards)
        shared = (e for e in arrays if set(trees.indices_in(e)).isdisjoint(term.summed))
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
    pinned = [index for guard in term.guards for index in trees.indices_in(guard)]
    pinned += (index for base, _ in term.factors for index in _pinned(base))
    if set(pinned) & set(out):
        raise _NeedsIndices
    loose = others(term.summed, pinned)
    for first in range(len(loose)):
        with suppress(_NeedsIndices):
            return _written(term, out, loose[first:])
    return _written(term, out, ())


def _pinned(base: t.Expr) -> list[Ix]:
    """Return the indices that a factor must show, because no slice of an array can stand for
    them."""
    if not isinstance(base, Entry):
        return trees.indices_in(base)
    once = (pair for pair in zip(base.at, base.shape, strict=True) if base.at.count(pair[0]) == 1)
    whole = [index for index, axis in once if isinstance(index, Ix) and index.covers(axis)]
    return trees.indices_in(replace(base, at=others(base.at, whole)))


def _written(term: Term, out: _Axes, hidden: _Axes) -> t.Expr:
    """Write a term with no loop for the summed indices that are `hidden`."""
    shown, factors = others(term.summed, hidden), _contracted(term.factors, out, hidden)
    inner = tuple(guard for guard in term.guards if set(trees.indices_in(guard)) & set(shown))
    if shown:
        inside = [each for each in factors if set(trees.indices_in(each[0])) & set(shown)]
        body, test = product(Fraction(1), inside), trees.all_of(inner)
        factors = [each for each in factors if each not in inside]
        factors.append((t.Reduce("sum", body, trees.loops(shown), test), 1))
    numbers = [(sliced(a, ()), p) for a, p in term.factors if _is_constant(a)]
    body = product(abs(term.scale), [each for each in factors if each not in numbers], numbers)
    test = trees.all_of(others(term.guards, inner))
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
        own = base.array or t.Name(name)
        return t.Index(own, tuple(indices)) if indices else own

    return add_up(part(base.name), [(sign, part(name)) for sign, name in base.beside])
