"""The rounds of the working set of rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl import progress
from svmdsl.backends.schur.interior import Options, minimise
from svmdsl.problem import Answer, Array, Feature, Point, Problem, flatten
from svmdsl.problem.structure import Composite, Loss, analyse
from svmdsl.problem.threads import threads_for
from svmdsl.rewrites import Chain, centre
from svmdsl.rewrites.centre import needs_centring
from svmdsl.solving import conditioning
from svmdsl.solving.attempt import Attempt
from svmdsl.solving.strategies.direct import Strategy
from svmdsl.solving.strategies.rows.aggregation import Aggregate, Relaxation
from svmdsl.solving.strategies.rows.estimate import estimate
from svmdsl.solving.strategies.rows.selection import first_sizes, kink_distances, nearest, sampled

LEAST_GROUPS = 400
"""A shorter loss is left in the problem whole."""

MAX_SHARED, MAX_SIDE_ROWS = 1000, 4000
"""The Newton steps treat the regulariser's variables and rows as dense."""

MOST_AT_FIRST, MOST = 0.25, 0.5
"""Past these shares of the groups, solving the whole problem is about as quick."""

LEAST_SAMPLE, SAMPLES_PER_VARIABLE = 300, (20, 100)
"""The larger sample is for when the smaller leaves the problem unbounded."""

ROUGHLY = Options(tolerance=5e-2, max_iterations=40)
"""A sample's optimum is itself further than this from the whole problem's."""

GOLDEN = (5**0.5 - 1) / 2
"""The multiples of this, modulo 1, are spread evenly and in step with no pattern in the data."""

FEW_OTHERS, OTHERS_PER_SHARED = 100, 5
"""The estimate takes all the regulariser's variables as dense. Where it has many of its own, as a
long sum of squares does, a solver that eliminates them is far quicker."""

SETTLED = 1e-10
"""A violation is rounding if it is this share of a typical piece, and a gap if ten times that."""


@dataclass(frozen=True)
class RowStrategy(Strategy):
    name = "rows"

    composite: Composite

    @classmethod
    def of(cls, problem: Problem, features: frozenset[Feature]) -> RowStrategy | None:
        """None unless most of the problem is in long losses, and few variables are left over."""
        if problem.height < 2 * LEAST_GROUPS:
            return None
        long = [loss for loss in analyse(problem).losses if loss.size >= LEAST_GROUPS]
        composite = Composite.of(problem, long)
        rest = composite.regulariser
        if not long or not 0 < rest.width <= MAX_SHARED or rest.height > MAX_SIDE_ROWS:
            return None
        if rest.width > max(FEW_OTHERS, OTHERS_PER_SHARED * composite.shared):
            return None
        if sum(first_sizes(composite)) > MOST_AT_FIRST * sum(loss.size for loss in long):
            return None
        return cls(problem, features, composite)

    @property
    def summary(self) -> str:
        kept, groups = sum(first_sizes(self.composite)), sum(e.size for e in self.composite.losses)
        return (
            f"solve on the {kept:,} or so of {groups:,} rows that are nearest to mattering, "
            "add the others up into one, and check them all"
        )

    @property
    def working_core(self) -> int:
        return self.composite.regulariser.width

    def answers(self, attempt: Attempt, start: Answer | None = None) -> Iterator[Answer]:
        data = [loss.pieces[0].affine for loss in self.composite.losses]
        chain = Chain.through(self.problem, *[centre] * needs_centring(self.problem, data))
        centred = self.of(chain.problem, self.features) if chain.steps else None
        if centred is None:
            chain, centred = Chain(self.problem), self
        start = chain.forward(start)
        answer = centred._by_rounds(attempt, start)
        if answer is not None:
            yield chain.back(answer)
        if answer is None or (answer.status != "unsolved" and attempt.has_time):
            progress.report("solving on all the rows")
            yield from map(chain.back, Strategy.answers(centred, attempt, start))

    def _by_rounds(self, attempt: Attempt, start: Answer | None) -> Answer | None:
        """None if the set grew too large to be worth it."""
        losses = self.composite.losses
        guide = self._guide(attempt, start)
        sizes = first_sizes(self.composite, warm=start is not None and start.x is not None)
        kept = [
            nearest(_distances(loss, values), size)
            for loss, values, size in zip(losses, guide, sizes, strict=True)
        ]
        while sum(map(len, kept)) <= MOST * sum(loss.size for loss in losses):
            progress.report(f"solving on {sum(map(len, kept)):,} rows")
            aggregates = list(map(Aggregate.of, losses, kept, guide))
            relaxation = Relaxation(self.composite, aggregates)
            answer = self._solved(relaxation.problem, attempt)
            if answer.status == "infeasible":
                return relaxation.back(answer, self.problem, None)
            if not answer.is_settled:
                return replace(answer, x=None, duals=None, farkas=None, ray=None)
            if answer.ray is not None or answer.x is None:
                kept = [
                    _grown(each, values) for each, values in zip(aggregates, guide, strict=True)
                ]
                continue
            found = [loss.values(answer.x) for loss in losses]
            violations = list(map(Aggregate.violations, aggregates, found))
            whole = relaxation.back(answer, self.problem, relaxation.point(answer.x, found))
            if self._is_settled(whole, violations, found):
                return whole
            if not any(each.any() for each in violations):
                return None
            pairs = zip(losses, guide, found, strict=True)
            guide = [new if loss.slack is None else old for loss, old, new in pairs]
            kept = list(map(_grown, aggregates, guide, violations))
        return None

    def _guide(self, attempt: Attempt, start: Answer | None) -> list[Array]:
        """Each loss's values at a point near the optimum."""
        losses, variables = self.composite.losses, self.composite.regulariser.variables
        warm = start is not None and start.x is not None
        guess = start if warm else self._on_a_sample(attempt)
        x: Point = {name: np.clip(0.0, v.lower, v.upper) for name, v in variables.items()}
        if guess is not None and guess.x is not None:
            x = {name: np.clip(guess.x[name], v.lower, v.upper) for name, v in variables.items()}
        if guess is None or any(loss.slack is None for loss in losses):
            return [loss.values(x) for loss in losses]
        return estimate(self.composite, x, guess.duals, warm, attempt.deadline)

    def _on_a_sample(self, attempt: Attempt) -> Answer | None:
        """A rough answer. It is only a guess, so any solver may make it."""
        progress.report("solving on a sample")
        for each in SAMPLES_PER_VARIABLE:
            count = max(LEAST_SAMPLE, each * self.composite.shared)
            sample = sampled(self.composite, [count] * len(self.composite.losses)).joined()
            if sample.cones:
                answer = self._solved(sample, attempt)
                if answer.x is not None and answer.ray is None:
                    return answer
            else:
                with threads_for(sample.coefficients):
                    chain = conditioning.conditioned(sample)
                    flat = flatten(chain.problem)
                    ending, x, y = minimise(flat, ROUGHLY, attempt.deadline)
                if ending in ("optimal", "stalled"):
                    return chain.back(Answer("unsolved", flat.point(x), flat.duals(y)))
            if all(loss.slack is None for loss in self.composite.losses):
                break
        return None

    def _solved(self, problem: Problem, attempt: Attempt) -> Answer:
        failures = []
        with threads_for(problem.coefficients):
            for answer in conditioning.answers(problem, self.features, attempt):
                if answer.is_settled:
                    return answer
                failures.append(answer)
        return failures[0]

    def _is_settled(
        self, whole: Answer, violations: Sequence[Array], values: Sequence[Array]
    ) -> bool:
        """Whether the violations are only rounding, and the point costs what the bound says."""
        for violation, table in zip(violations, values, strict=True):
            sample = np.abs(table[1:, :: 1 + table.shape[1] // LEAST_SAMPLE])
            if violation.max() > SETTLED * sample[np.isfinite(sample)].mean():
                return False
        squared = any(loss.squared for loss in self.composite.losses)
        if whole.x is None or whole.bound is None or not squared:
            return True
        cost = self.problem.cost(whole.x)
        return cost - whole.bound <= 10 * SETTLED * abs(cost)


def _distances(loss: Loss, values: Array) -> Array:
    """How far each group is from mattering. A broken row with no slack is below zero."""
    if loss.slack is not None:
        return kink_distances(values)
    distances = values[0] - values[1]
    # Before anything is known all are equal, and the first rows might all be of one class.
    return distances if np.ptp(distances) else np.arange(loss.size) * GOLDEN % 1


def _grown(aggregate: Aggregate, guide: Array, violations: Array | None = None) -> Array:
    """The kept groups, and at most as many again. Up to a third of those are the worst violated.
    The others are the next nearest, of which a few go wrong for each that has."""
    kept = aggregate.kept
    if violations is None:
        worst, more = kept[:0], len(kept)
    elif wrong := int(np.count_nonzero(violations)):
        worst = nearest(-violations, min(wrong, len(kept) // 3))
        more = min(len(kept) - len(worst), 4 * wrong + len(kept) // 8)
    else:
        return kept
    distances = _distances(aggregate.loss, guide)
    distances[kept] = np.inf
    return np.unique(np.concatenate([kept, worst, nearest(distances, more)]))
