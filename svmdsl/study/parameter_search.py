"""Searches along one parameter: for a given fit, and for where the model stops giving a fit."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.results import Result
from svmdsl.study import functions
from svmdsl.study.domains import ParameterRange, significant
from svmdsl.study.runs import Limit
from svmdsl.study.splits import Splits
from svmdsl.study.trials import Trial

PLACES = (0.0, 1, -1, 2, -2, 3, -3, 4.5, -4.5, 6, -6)
"""Where a search starts, on the line of `ParameterRange.at`."""
DIGITS = 10
STEPS = 24
"""The most solves in each stage of a search."""
HALVINGS = 8
"""The most solves between two places, in search of any value that gives a fit."""
EXACT = 1e-7
STRAIGHT, WINDING = 0.1, 4
"""Two guesses at how far a path may leave the chord between two fits, as a multiple of the chord's
length, if the parameter moves tenfold. With the first, a search converges on the nearest fit so
far. With the second, it explores the whole range."""

Describe = Callable[[Result], Array | None]
"""A function that gives the numbers by which results are compared, if a result has them."""


class Path:
    """A trial's results as one parameter moves, each solved once."""

    def __init__(self, trial: Trial, data: Dataset, parameter: str) -> None:
        self.trial = replace(trial, many=True).with_options(probability=False, metrics=())
        self.data, self.parameter = data, parameter
        self.fixed = {name: value for name, value in trial.given.items() if name != parameter}
        (param,) = (p for p in trial.model.program.all(tree.Param) if p.name == parameter)
        self.range = ParameterRange.of(param, trial.model.bind(data, self.fixed))
        self.results: dict[float, Result | None] = {}

    def value(self, place: float) -> float:
        return significant(self.range.at(place), DIGITS)

    def solve(self, value: float) -> Result | None:
        """Give the result at a value, or None if the model refuses the value."""
        if value not in self.results:
            trial = replace(self.trial, given={**self.fixed, self.parameter: value})
            try:
                self.results[value] = trial.solve(Splits(self.data, None))
            except SvmError:
                self.results[value] = None
        return self.results[value]

    def places(self) -> Iterator[float]:
        """Give the places at which to look for a fit. All the fits may lie between two of `PLACES`,
        as between too small a budget and too large a one. So those are followed by a bisection of
        each interval whose ends differ in status."""

        def status(place: float) -> str | None:
            return getattr(self.solve(self.value(place)), "status", None)

        yield from PLACES
        for low, high in pairwise(sorted(PLACES)):
            for _ in range(HALVINGS if status(low) != status(high) else 0):
                middle = (low + high) / 2
                yield middle
                low, high = (middle, high) if status(middle) == status(low) else (low, middle)

    def first_fit(self, deadline: Deadline | None = None) -> float | None:
        """Find a place that gives a fit, unless there is none or the time runs out."""
        in_time = takewhile(lambda _: not (deadline and deadline.passed), self.places())
        return next((place for place in in_time if has_fit(self.solve(self.value(place)))), None)


def has_fit(result: Result | None) -> bool:
    """Whether a result is solved, with a decision that is not constant."""
    return result is not None and result.solved and not (result.fit and result.fit.constant)


def nearest(path: Path, target: Result) -> tuple[float, float] | None:
    """Find the value whose fit is nearest the target's, and their distance.

    A range of values may give one fit. The value that the theory pairs with the target's gives the
    same multipliers and the same band too, so that is looked for first. Together those also move
    steadily along a path, where a fit may stand still or double back.
    """
    points = functions.probes(target.data)

    def function(result: Result) -> Array | None:
        alike = has_fit(result) == has_fit(target)
        return functions.signature(result, points, target) if alike else None

    def gap(value: float) -> float:
        result = path.solve(value)
        return functions.distance(function(result) if result else None, wanted)

    wanted, tried, places = function(target), [], [*PLACES, path.first_fit() or 0.0]
    stages: list[tuple[Describe, float]] = [(partial(_pairing, target), STRAIGHT)]
    stages += [(function, wander) for wander in (STRAIGHT, WINDING, STRAIGHT)]
    for describe, wander in stages:
        if (value := _search(path, places, describe, describe(target), wander)) is not None:
            for rounded in (significant(value, digits) for digits in (3, 6, DIGITS)):
                if abs(rounded - value) <= 1e-5 * abs(value):
                    if gap(rounded) <= functions.TOLERANCE / 10:
                        return rounded, gap(rounded)
                    tried.append(rounded)
    best = min((value for value in tried if gap(value) < math.inf), key=gap, default=None)
    return None if best is None else (best, gap(best))


def _pairing(target: Result, result: Result) -> Array | None:
    """Describe a result by its rows' multipliers at unit size, which are a constraint's duals or
    else a dual model's variable. If it and the target have bands, the logarithm of their ratio is
    added, with as much weight as all the rows."""
    if not has_fit(result):
        return None
    size = result.data.size
    own, wanted = (each.fit and each.fit.half_width for each in (result, target))
    wider = math.log(own / wanted) if own and wanted else 0.0
    for values in (*result.duals.values(), *result.variables.values()):
        if np.shape(values) == (size,) and (scale := _size(values)):
            return np.append(np.abs(values) / scale, wider * math.sqrt(size))
    return None


def _search(
    path: Path, places: list[float], describe: Describe, wanted: Array | None, wander: float
) -> float | None:
    """Find the value whose result has the description nearest to `wanted`.

    The descriptions form a curve. Each step splits the stretch of it that could pass nearest to
    `wanted`, at the point where its chord is nearest. The places that it tries are added to
    `places`.
    """
    gaps: dict[float, Array | None] = {}
    sizes: dict[float, float] = {}

    def visit(place: float) -> bool:
        """Solve at a place, and say whether it gives what is wanted."""
        result = path.solve(path.value(place))
        values, gaps[place] = describe(result) if result else None, None
        if values is not None and wanted is not None and values.shape == wanted.shape:
            gaps[place] = gap = np.ravel(values - wanted)
            sizes[place] = _size(gap)
        return sizes.get(place, math.inf) <= EXACT

    done = wanted is None or any(visit(place) for place in places)
    most = len(places) + STEPS
    while sizes and not done and len(places) < most:
        splits = [_split(a, b, gaps[a], gaps[b], wander) for a, b in pairwise(sorted(gaps))]
        if len(sizes) > 1 and len(places) % 2:
            # The wanted fit is often at a corner of the curve, which chords only creep up to.
            a, b = sorted(sizes, key=sizes.__getitem__)[:2]
            splits += _secant(a, b, gaps[a], gaps[b])
        known = set(map(path.value, gaps))
        splits = [each for each in splits if path.value(each[1]) not in known]
        if not splits or min(splits)[0] >= 0.99 * min(sizes.values()):
            break
        places.append(min(splits)[1])
        done = visit(places[-1])
    return path.value(min(sizes, key=sizes.__getitem__)) if sizes else None


def _split(
    a: float, b: float, first: Array | None, second: Array | None, wander: float
) -> tuple[float, float]:
    """Say how near the target the fits between two places could come, and where to look next."""
    if first is None or second is None:
        known = second if first is None else first
        # A path that ends somewhere between them turns fast there.
        return math.inf if known is None else _size(known) - wander * math.sqrt(b - a), (a + b) / 2
    chord = second - first
    share = float(np.clip(-(first @ chord) / (chord @ chord or 1), 0, 1))
    least = _size(first + share * chord) - wander * min(b - a, 1) * _size(chord)
    return least, a + (b - a) * (min(max(share, 0.02), 0.98) if 0 < share < 1 else 0.5)


def _secant(a: float, b: float, first: Any, second: Any) -> list[tuple[float, float]]:
    """Propose the place where the line through two fits passes much nearer than either, to be tried
    first."""
    chord = second - first
    share = float(-(first @ chord) / (chord @ chord or 1))
    place = a + (b - a) * share
    promising = _size(first + share * chord) < _size(first) / 2 and abs(place - a) < 1
    return [(-math.inf, place)] * promising


def _size(gap: Array) -> float:
    return float(np.sqrt(np.mean(gap**2)))


def limit(path: Path, failing: float, deadline: Deadline) -> Limit | None:
    """Find the value at which the fits begin, nearest to one that gives no fit, if any value gives
    one. The search is between the nearest values that the path has results for."""
    if not any(map(has_fit, path.results.values())) and path.first_fit(deadline) is None:
        return None
    known = {v: has_fit(e) for v, e in path.results.items() if e and e.status != "unsolved"}
    good = min(filter(known.get, known), key=lambda value: abs(value - failing))
    between = (value for value in known if min(good, failing) < value < max(good, failing))
    bad = min([failing, *between], key=lambda value: abs(value - good))
    for _ in range(2 * STEPS):
        is_near = abs(good - bad) <= 1e-5 * abs(good)
        if deadline.passed or is_near or significant(good, 4) == significant(bad, 4):
            break
        apart = min(good, bad) > 0 and max(good, bad) > 4 * min(good, bad)
        middle = significant(math.sqrt(good * bad) if apart else (good + bad) / 2, DIGITS)
        result = path.solve(middle)
        if result is None or result.status == "unsolved":
            break
        good, bad = (middle, bad) if has_fit(result) else (good, middle)
    if abs(good - bad) > 0.01 * abs(good):
        # The end is 0 itself, or was not found.
        return Limit(path.parameter, 0, good > 0) if failing == bad == 0 else None
    return Limit(path.parameter, significant(good, 4), failing < good)
