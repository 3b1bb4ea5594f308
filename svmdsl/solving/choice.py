"""Which solvers to try on a problem, in what form, and why."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

from svmdsl import backends, rewrites
from svmdsl.backends import Backend, Shape, Suitability
from svmdsl.errors import Refusal, Span
from svmdsl.problem import Feature, Problem, class_name, features
from svmdsl.problem.form import Form
from svmdsl.problem.limits import MAX_ENTRIES
from svmdsl.rewrites import Chain
from svmdsl.solving.strategies import Strategy, choose_strategy
from svmdsl.wording import advice

ASKED_FOR = Suitability(1.0, "it was asked for")


@dataclass(frozen=True)
class Candidate:
    backend: Backend
    suitability: Suitability
    chain: Chain
    """From the user's problem to the strategy's. Centring and scaling wait until it is tried."""
    strategy: Strategy


@dataclass(frozen=True)
class Choice:
    features: frozenset[Feature]
    first: tuple[Candidate, ...]
    """In the order to try them."""
    why: str
    """Why the first is first, or why there is none."""
    refusal: Refusal | None = None
    """The error for a named solver that does not take the problem."""
    judge_others: Callable[[], tuple[Candidate, ...]] = tuple
    """Those behind a specialist. Preparing the problem for them can cost more than its solve."""

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        return self.first + self.judge_others()

    def in_turn(self) -> Iterator[tuple[Candidate, bool]]:
        """Each candidate, and whether another is known to be in reserve."""
        yield from ((each, each is not self.first[-1]) for each in self.first)
        others = self.candidates[len(self.first) :]
        yield from ((each, each is not others[-1]) for each in others)


def choose(chain: Chain, solver: str) -> Choice:
    places = features(chain.problem)
    found = frozenset(places)
    kind = class_name(found)

    @cache
    def prepared(form: Form) -> tuple[Chain, Strategy, Shape]:
        asked = (each for each in (Form.LIFTED, Form.DUAL) if each in form)
        lifted = chain.then(*(rewrite for each in asked for rewrite in rewrites.FOR_FORM[each]))
        strategy = (choose_strategy if Form.REDUCED in form else Strategy)(lifted.problem, found)
        return lifted, strategy, Shape(lifted.problem, found, strategy.working_core)

    def shape(form: Form) -> Shape:
        return prepared(form)[2]

    def candidates(ranked: list[tuple[Backend, Suitability]]) -> tuple[Candidate, ...]:
        return tuple(Candidate(each, suits, *prepared(each.form)[:2]) for each, suits in ranked)

    def others() -> tuple[Candidate, ...]:
        return candidates([pair for pair in backends.ranked(found, shape) if pair[0] is not best])

    if chain.problem.grams and not _is_plain(solver):
        # Only a solver that takes the problem as it came can leave its kernels unformed.
        plain = backends.ranked(found, shape, True)[:1] if solver.lower() == "auto" else []
        if not (plain and plain[0][1].score == 1):
            return choose(rewrites.formed(chain), solver)
        later = partial(_once_formed, chain, plain[0][0])
        return Choice(found, candidates(plain), plain[0][1].reason, judge_others=later)
    if solver.lower() == "auto":
        plain = backends.ranked(found, shape, True)[:1]
        if plain and plain[0][1].score == 1:
            best, suits = plain[0]
            return Choice(found, candidates(plain), suits.reason, judge_others=others)
        ranked = backends.ranked(found, shape)
    elif (backend := backends.find(solver)).takes(found):
        if why := backend.refusal(shape(backend.form).problem):
            return Choice(found, (), why, Refusal(why, help=_who_can(found, chain.problem)))
        ranked = [(backend, ASKED_FOR)]
    else:
        why = f"{backend.name} does not solve {kind} problems; {_who_can(found, chain.problem)}"
        return Choice(found, (), why, _refusal(backend, places, chain.problem))
    if not ranked:
        return Choice(found, (), f"this is a {kind} problem; {_who_can(found, chain.problem)}")
    return Choice(found, candidates(ranked), ranked[0][1].reason)


def _is_plain(solver: str) -> bool:
    return solver.lower() != "auto" and backends.find(solver).form.is_plain


def _once_formed(chain: Chain, tried: Backend) -> tuple[Candidate, ...]:
    """There are no others, if a kernel is too large to form."""
    if any(gram.size > MAX_ENTRIES for gram in chain.problem.grams):
        return ()
    candidates = choose(rewrites.formed(chain), "auto").candidates
    return tuple(each for each in candidates if each.backend is not tried)


def _refusal(backend: Backend, places: Mapping[Feature, Span | None], problem: Problem) -> Refusal:
    """At the construct that stops the solver."""
    alone = [feature for feature in places if not backend.takes(frozenset({feature}))]
    blamed = max(alone or places, key=list(Feature).index)
    what = blamed.value if alone else " together with ".join(each.value for each in places)
    return Refusal(
        f"{backend.name} cannot solve a model with {what}",
        places[blamed],
        f"this makes it {class_name(frozenset(places))}",
        _who_can(frozenset(places), problem),
    )


def _who_can(found: frozenset[Feature], problem: Problem) -> str:
    able = [
        backend
        for backend in backends.available()
        if backend.takes(found) and not backend.refusal(problem)
    ]
    if ready := [backend.name for backend in able if backend.version()]:
        names = " or ".join(ready)
        return advice(f"use --solver {names}", f"set solver to {names}")
    return f"it needs {able[0].name}, which is not installed: {able[0].install}"
