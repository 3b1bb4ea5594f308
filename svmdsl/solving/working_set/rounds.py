"""The rounds of the working set."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from svmdsl import progress
from svmdsl.backends.schur.interior import Options, minimise
from svmdsl.problem import Answer, Array, Feature, Point, Problem, flatten
from svmdsl.rewrites import Chain, centre
from svmdsl.solving import conditioning
from svmdsl.solving.attempt import Attempt
from svmdsl.solving.threads import threads_for
from svmdsl.solving.working_set.approach import approach
from svmdsl.solving.working_set.families import Family, Split, leads, nearest, split
from svmdsl.solving.working_set.reduction import Fold, Reduction, on_families

MOST = 0.5
"""Past this share of the groups, the whole problem is solved."""


def answers(found: Split, features: frozenset[Feature], attempt: Attempt) -> Iterator[Answer]:
    """Checked answers to the whole problem, as `conditioning.answers` gives them."""
    outer = Chain(found.whole)
    if _is_far_out(found):
        centred = Chain.through(found.whole, centre)
        if again := split(centred.problem):
            outer, found = centred, again
    answer = _by_rounds(found, features, attempt)
    if answer is not None:
        yield outer.back(answer)
    if answer is None or (answer.status != "unsolved" and attempt.has_time):
        progress.report("solving on all the rows")
        yield from map(outer.back, conditioning.answers(found.whole, features, attempt))


def _is_far_out(found: Split) -> bool:
    """Whether a column is so nearly a multiple of another that sums over rows lose its digits."""
    for family in found.families:
        need = family.pieces[0].need
        need = need.take(np.linspace(0, need.size - 1, min(need.size, 200), dtype=int))
        blocks = [block.dense() for block in need.linear.values()]
        for level in (block for block in blocks if block.shape[1] == 1):
            for block in (block for block in blocks if block is not level):
                lengths = np.linalg.norm(block, axis=0) * np.linalg.norm(level)
                off = 1 - np.abs(level.T @ block) / np.where(lengths > 0, lengths, np.inf)
                if off.min() < 1e-7 and block.shape[1] > 1:
                    return True
    return False


def _start(found: Split, features: frozenset[Feature], attempt: Attempt) -> Answer | None:
    """A rough answer on a sample. It is only a guess, so any solver may make it."""
    for times in (20, 100):
        counts = (max(300, times * found.shared) for _ in found.families)
        sample = on_families(found.rest, found.sample(counts).families)
        with threads_for(sample.coefficients):
            if Feature.CONES in features:
                answer = _solved(sample, features, attempt)
            else:
                route = conditioning.conditioned(sample)
                flat = flatten(route.problem)
                ending, x, y = minimise(flat, Options(5e-2, 40))
                answer = route.back(Answer("unsolved", flat.point(x), flat.duals(y)))
                answer = answer if ending in ("optimal", "stalled") else Answer("unsolved")
        if answer.x is not None and answer.status != "unbounded":
            return answer
        if all(family.slack is None for family in found.families):
            break
    return None


def _solved(problem: Problem, features: frozenset[Feature], attempt: Attempt) -> Answer:
    with threads_for(problem.coefficients):
        failures = []
        for answer in conditioning.answers(problem, features, attempt):
            if answer.status != "unsolved":
                return answer
            failures.append(answer)
    return failures[0]


def _by_rounds(found: Split, features: frozenset[Feature], attempt: Attempt) -> Answer | None:
    """None if the set grew too large to be worth it."""
    families = found.families
    hard = any(family.slack is None for family in families)
    progress.report("solving on a sample")
    start = _start(found, features, attempt)
    x: Point = {name: np.clip(0.0, v.lower, v.upper) for name, v in found.rest.variables.items()}
    if start is not None and start.x is not None:
        x = {name: start.x[name] for name in x}
    if start is not None and not hard:
        centre_ = approach(found, x, start.duals, attempt.deadline.at)
    else:
        centre_ = [family.needs(x) for family in families]
    kept = [
        nearest(_distances(f, table), found.band(f))
        for f, table in zip(families, centre_, strict=True)
    ]
    while sum(map(len, kept)) <= MOST * sum(family.size for family in families):
        progress.report(f"solving on {sum(map(len, kept)):,} rows")
        folds = [Fold.of(*each) for each in zip(families, kept, centre_, strict=True)]
        reduction = Reduction(found, folds)
        answer = _solved(reduction.problem, features, attempt)
        if answer.status == "infeasible":
            return reduction.back(answer, None)
        if answer.status == "unsolved":
            return Answer(
                "unsolved",
                bound=answer.bound,
                bound_source=answer.bound_source,
                reason=answer.reason,
            )
        if answer.status == "unbounded" or answer.x is None:
            kept = [_grown(*each, None) for each in zip(families, kept, centre_, strict=True)]
            continue
        needs = [family.needs(answer.x) for family in families]
        errors = [_errors(*each) for each in zip(families, folds, needs, strict=True)]
        whole = reduction.back(answer, needs)
        if _settled(found, whole, errors, needs):
            return whole
        if any(family.squared for family in families) and not any(each.any() for each in errors):
            return None
        if hard:
            centre_ = [
                new if f.slack is None else old
                for f, new, old in zip(families, needs, centre_, strict=True)
            ]
        kept = [_grown(*each) for each in zip(families, kept, centre_, errors, strict=True)]
    return None


def _distances(family: Family, needs: Array) -> Array:
    """How far each group is from mattering. A broken row with no slack is below zero."""
    if family.slack is None:
        # Equal rows, as when nothing is known yet, are taken from all over the data.
        return needs[0] - needs[1] + 1e-12 * np.sin(np.arange(family.size) * 1e3)
    return leads(needs)


def _errors(family: Family, fold: Fold, needs: Array) -> Array:
    """By how much each folded group's top piece is above the one that it was held to."""
    highest = needs.max(axis=0)
    errors = highest - np.take_along_axis(needs, fold.top[None, :].astype(int), axis=0)[0]
    if family.slack is not None:
        errors += np.maximum(highest - family.slack.upper, 0)
    errors[fold.kept] = 0
    return errors


def _settled(found: Split, whole: Answer, errors: Sequence[Array], needs: Sequence[Array]) -> bool:
    """Whether the errors are no more than rounding, and the point costs what the bound says."""
    for error, table in zip(errors, needs, strict=True):
        sample = np.abs(table[1:, :: 1 + table.shape[1] // 1000])
        if error.max() > 1e-10 * sample[np.isfinite(sample)].mean():
            return False
    if whole.x is None or whole.bound is None or not any(f.squared for f in found.families):
        return True
    cost = found.whole.cost(whole.x)
    return cost - whole.bound <= 1e-9 * abs(cost)


def _grown(family: Family, kept: Array, centre_: Array, errors: Array | None) -> Array:
    """With the groups that went most wrong, and more of the nearest: at most twice as many."""
    if errors is None:
        worst, more = kept[:0], len(kept)
    elif wrong := int(np.count_nonzero(errors)):
        worst = nearest(-errors, min(wrong, len(kept) // 3))
        more = min(len(kept) - len(worst), 4 * wrong + len(kept) // 8)
    else:
        return kept
    distances = _distances(family, centre_)
    distances[kept] = np.inf
    return np.unique(np.concatenate([kept, worst, nearest(distances, more)]))
