"""`same`: prove models the same as a reference, or else try them against it on random inputs."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, cycle, islice, repeat
from numbers import Integral
from pathlib import PurePath
from typing import Literal

import numpy as np

from svmdsl import progress
from svmdsl.errors import SvmError
from svmdsl.model import Model, load
from svmdsl.results import Result
from svmdsl.study.design import ModelRef, listed
from svmdsl.study.equivalence.aims import Aim, aims
from svmdsl.study.equivalence.difference import Difference, difference
from svmdsl.study.equivalence.formulation import ONLY_LOCAL, Formulation
from svmdsl.study.equivalence.instances import Instance, draw
from svmdsl.study.equivalence.shrinking import shrink
from svmdsl.wording import count

TRIALS, MOST_TRIALS = 100, 10_000
PATIENCE = 20
"""A model that gives no evidence in this many trials, from the first, is given up on."""
VISIBLE = 0.05
"""Shrinking keeps two functions this far apart, which a picture shows, if they were before."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """What was found of one model. Unless it is `proved`, `same` means only that no difference was
    found. `trials` counts the trials that gave evidence."""

    model: str
    verdict: Literal["same", "differs", "error"]
    reason: str
    trials: int = 0
    counterexample: Instance | None = field(default=None, repr=False)
    """Data and parameters on which the two differ. Its `params` are under both models' names."""
    proved: bool = False
    """Whether the two models have one normal form, which shows them the same for all data."""


def same(
    reference: ModelRef, models: ModelRef | Iterable[ModelRef], trials: int = TRIALS, seed: int = 0
) -> list[Verdict]:
    """Prove each model the same as the reference, if their normal forms are equal. Otherwise search
    for data and parameters on which it differs, in status or in the fitted function. A model that
    cannot be read gets a verdict too."""
    for name, value, least, most in (("trials", trials, 1, MOST_TRIALS), ("seed", seed, 0, 2**63)):
        if not (isinstance(value, Integral) and least <= value <= most):
            raise SvmError(f"{name} is a whole number from {least} to {most:,}, and it is {value}")
    loaded = load(reference)
    search, verdicts = _Search(Formulation.of(loaded, loaded), trials, seed), []
    for place, given in enumerate(chosen := listed(models)):
        name = given.name if isinstance(given, Model) else os.fspath(given)
        progress.report(f"trying {PurePath(name).name}", place / len(chosen))
        try:
            verdicts.append(search.verdict(name, Formulation.of(load(given), loaded)))
        except SvmError as error:
            verdicts.append(Verdict(name, "error", error.brief))
    return verdicts


class _Search:
    """The trials of one reference, which must solve on at least one of the first."""

    def __init__(self, reference: Formulation, trials: int, seed: int) -> None:
        self.reference, self.trials, self.seed = reference, trials, seed
        self.trial = cache(self._trial)
        firsts = (self.trial(number, frozenset(), None) for number in range(PATIENCE))
        if all(isinstance(found := each, str) and each != ONLY_LOCAL for each in firsts):
            message = f"{reference.model.name} cannot be the reference: it solves on no data"
            raise SvmError(message, help=str(found))

    def _trial(
        self, number: int, written: frozenset[str], aim: Aim | None
    ) -> tuple[Instance, Result] | str:
        """Give an instance and the reference's result, which all the models share, or else why
        there is none."""
        try:
            random = np.random.default_rng([self.seed, number, *[1] * bool(aim)])
            instance = draw(self.reference.model, written, random, aim)
            return instance, self.reference.solve(instance)
        except SvmError as error:
            return error.brief

    def verdict(self, name: str, other: Formulation) -> Verdict:
        ours, theirs = self.reference.model.program, other.model.program
        if ours.decision and not theirs.decision:
            raise SvmError("it has no decision, so it fits no function")
        alike = "the same fit and predictions: " * (other.is_signed or self.reference.is_signed)
        unmatched = []
        if (first := self.reference.form) and (second := other.form):
            # With no decision it is the optimum that counts, and a normal form loses its sign.
            senses = [each.objective and each.objective.sense for each in (ours, theirs)]
            if first == second and (ours.decision or senses[0] == senses[1]):
                reason = f"{alike}proved for all data, as the two have one normal form"
                return Verdict(name, "same", reason, proved=True)
            unmatched = [part.span for part in second.not_in(first) + first.not_in(second)]
        found = self._searched(name, other, aims(ours, theirs, unmatched))
        return replace(found, reason=alike + found.reason) if found.verdict == "same" else found

    def _searched(self, name: str, other: Formulation, aimed: Sequence[Aim]) -> Verdict:
        """Run the trials. Ordinary ones take turns with those that are aimed, if any are."""
        arrays = self.reference.model.request.arrays
        written = frozenset(e.name for e in arrays if e.optional and e.name not in other.names)
        plan: Iterable[tuple[int, Aim | None]] = enumerate(repeat(None))
        if aimed:
            plan = chain.from_iterable(zip(plan, enumerate(cycle(aimed)), strict=True))
        counted, why, best = 0, "", None
        for done, (number, aim) in enumerate(islice(plan, self.trials)):
            if done == PATIENCE + 2 * len(aimed) and not counted:
                break
            try:
                if isinstance(trial := self.trial(number, written, aim), str):
                    raise SvmError(trial)
                found = difference(self.reference, other, *trial)
            except SvmError as error:
                why = error.brief
                continue
            counted += 1
            # A model that only lacks some of the optima may show a plainer difference later.
            if found and (found.size or not best):
                best = trial[0], found
                if found.size:
                    break
        if best:
            instance, found = self._shrunk(other, *best)
            example = replace(instance, params={**instance.params, **other.own(instance.params)})
            return Verdict(name, "differs", found.reason, counted, example)
        if not counted:
            return Verdict(name, "error", f"no trial gave evidence: {why}")
        lost = f"; {self.trials - counted} more gave no evidence" * (counted < self.trials)
        return Verdict(name, "same", f"no difference in {count(counted, 'trial')}{lost}", counted)

    def _shrunk(
        self, other: Formulation, instance: Instance, first: Difference
    ) -> tuple[Instance, Difference]:
        seen = {instance: first}

        def differs(simpler: Instance) -> bool:
            try:
                found = difference(self.reference, other, simpler)
            except SvmError:
                return False
            if found and found.size >= min(first.size, VISIBLE):
                seen[simpler] = found
            return simpler in seen

        smallest = shrink(instance, self.reference.model.request, differs)
        return smallest, seen[smallest]
