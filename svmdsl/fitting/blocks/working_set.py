"""A risk on some of the rows, with a linear term that stands for all the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.backends import Settings
from svmdsl.data import Dataset
from svmdsl.errors import Refusal
from svmdsl.fitting.blocks import kinks
from svmdsl.fitting.blocks.row_costs import EXACT, RowCost, Setup
from svmdsl.fitting.blocks.sums import Point, Sums
from svmdsl.fitting.in_risk_form import PreparedRisk, RiskSolution
from svmdsl.fitting.stage import Stage, _by_method
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.risk.gap import Certificate, assess, score_size
from svmdsl.risk.methods import rows
from svmdsl.risk.methods.job import Job
from svmdsl.risk.methods.price import Priced
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.risk import Iterate, Risk
from svmdsl.risk.solving import METHODS, Start

TOLERANCE = 1e-8
"""The gap of a working set, which leaves nearly all that is allowed to the other rows."""

DAMPING, SLIGHT = 1e-4, 1e-7
"""If a working set has no optimum, each variable is held near the last point by the first share of
the curvature that the losses would have if they were squares. The second keeps a direction
finite."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Prepared(Stage):
    """A stage whose risk is given, and is not read from its inputs."""

    risk: PreparedRisk

    @property
    def prepared(self) -> PreparedRisk:
        return self.risk


class WorkingSet:
    """Some rows, each of which stands for so many `copies` by its weight. `sums` are from the pass
    that drew them, which was made at the point `origin`. The first sample has neither."""

    def __init__(
        self,
        setup: Setup,
        data: Dataset,
        copies: Array,
        sums: Sums | None = None,
        origin: Array | None = None,
    ) -> None:
        self.data, self.copies, self.origin = data, copies, origin
        self.model, self.instance = setup.bound(data)
        self.terms = RowCost.all_of(self.instance)
        self.plain = [self.instance.risk, *self.instance.limits]
        """The risk and any limit, on these rows alone."""
        self.risks = self.plain
        if sums and origin is not None:
            self.risks = self._completed(self.plain, sums.corrections, sums, origin)
        self.is_exact = np.append((copies == 1) & bool(sums), False)
        """Whether each row stands only for itself. A last entry is for the scores of no one row."""

    def _completed(self, risks: Sequence[Risk], slopes: Array, sums: Sums, x: Array) -> list[Risk]:
        """Give the risk and its limit these slopes in place of their rows' own linear terms, and
        the constants with which they have their values on all the rows at x."""
        found = []
        for k, (risk, plain) in enumerate(zip(risks, self.plain, strict=True)):
            own = [term for term in self.terms if term.part.is_in_limit == k]
            linear = (e.cost.design.transposed_dot(e.part.weights) for e in own if e.is_linear)
            risk = replace(risk, linear=risk.linear + slopes[k] - sum(linear))
            shared = plain.at(x) - sum(e.cost.loss.value(e.cost.scores(x)) for e in own)
            missing = shared + sums.values[k] - risk.at(x)
            found.append(replace(risk, constant=risk.constant + missing))
        return found

    def solved(
        self,
        name: str,
        settings: Settings,
        deadline: Deadline,
        seconds: dict[str, float],
        price: float,
        is_damped: bool = False,
    ) -> RiskSolution:
        """Return the answer of the first method that settles the working set, or of the one that is
        named. Any limit starts at this price."""
        risk, *limits = self.risks
        self.instance.risk = _damped(risk, self.origin, DAMPING) if is_damped else risk
        self.instance.limits = tuple(limits)
        prepared, model, start = PreparedRisk(self.model), self.model, None
        stage = _Prepared(model.form, model.inputs, self.data, name, settings, True, risk=prepared)
        if not (
            methods := stage.methods() if name in METHODS else prepared.solver.methods(True, 1)
        ):
            raise Refusal(f"{name} cannot solve this model", help="leave out --solver")
        if self.origin is not None:
            costs, x = prepared.solver.whole.costs, prepared.solver.converted(self.origin, 1)
            sizes = [cost.loss.slope_size for cost in costs]
            slopes = [e.loss.slopes(e.scores(x), EXACT) for e in costs]
            given = [u if size < np.inf else None for u, size in zip(slopes, sizes, strict=True)]
            start = Start(Iterate(self.origin, given, 10.0), sizes, price)
        for method in (each for each in methods if each.load() or each is methods[-1]):
            tight = replace(method, tolerance=min(method.tolerance, TOLERANCE))
            found = _by_method(stage, tight, start, deadline, seconds)
            if found.status != "unsolved" or deadline.passed:
                break
        return found

    def point(self, optimum: Optimum) -> Point:
        """Return the point for the next pass, with the rule for the slopes of the other rows.

        If rows that stand for others lie on a kink, as copies of one row do, then so do those
        others. The rule must then give such rows the total slope that the working set gave them.
        """
        x, terms = optimum.x, [term for term in self.terms if not term.is_linear]
        shared = (e for e in terms if kinks.is_shared(e.cost.loss) and optimum.multipliers)
        found = [(term, term.cost.scores(x), self._slopes(term, optimum)) for term in shared]
        sizes = (score_size(e.cost, np.abs(x)) + np.abs(e.cost.offset).mean() for e in terms)
        near = 2 * max((kinks.miss(term.cost.loss, z, u) for term, z, u in found), default=0)
        near += 1e3 * ROUNDING * max(sizes, default=0)
        costs, target, is_on = [], np.zeros(len(x)), np.zeros(len(self.is_exact), bool)
        for term, z, u in found:
            own, smooth = kinks.smoothed(term.cost, z, near)
            is_on[term.rows[own]] = True
            costs += [smooth] if len(own) else []
            target += term.cost.design.take(own).transposed_dot(u[own])
        numbers, is_exact = self.data.numbered(np.arange(self.data.size)), self.is_exact[:-1]
        pinned = numbers[is_exact & is_on[:-1]]
        # As many rows as there are variables lie on kinks by chance, with no others beside them.
        if is_on.sum() <= max(len(pinned), len(x)):
            return Point(x, numbers[is_exact], pinned, near)
        sharing = _damped(Risk(tuple(costs), 0 * target, -target), 0 * x, SLIGHT)
        return Point(x, numbers, pinned, near, rows.minimise(sharing, None, Job(TOLERANCE)).x)

    def steps(self, x: Array) -> list[Array]:
        """Return the step to x, if there is one, scaled so that it changes a typical score by 1."""
        if self.origin is None:
            return []
        step, copies = x - self.origin, np.append(self.copies, 0)
        squares = sum(copies[e.rows] @ e.cost.design.dot(step) ** 2 for e in self.terms)
        return [step / np.sqrt(squares / copies.sum())] if squares else []

    def crossings(self, x: Array) -> float:
        """Estimate how many of all the rows crossed a kink on the way to x. For the first sample,
        that is the share by which a sample's scores are off."""
        terms = [each for each in self.terms if each.cost.loss.is_kinked and not each.is_linear]
        if self.origin is None or not terms:
            return float(self.copies.sum() * min(1, len(x) / len(self.copies)) ** 0.5 * bool(terms))
        crossed = np.zeros(len(self.is_exact), bool)
        for term in terms:
            loss, scores = term.cost.loss, map(term.cost.scores, (self.origin, x))
            before, after = (loss.slopes(z, EXACT) for z in scores)
            crossed[term.rows[np.sign(before) != np.sign(after)]] = True
        return float(self.copies @ crossed[:-1])

    def relaxed(self, setup: Setup, sums: Sums, x: Array) -> WorkingSet:
        """Return these rows, each standing only for itself, with the tangent at x of all the other
        rows' costs. That is nowhere above the risk of all the rows, so its multipliers bound
        that."""
        own = replace(self.data, weights=self.data.weights / self.copies)
        return WorkingSet(setup, own, np.ones(own.size), sums._replace(corrections=sums.slopes), x)

    def _slopes(self, term: RowCost, optimum: Optimum) -> Array:
        """Return a cost's multipliers, with those of a limit at a price of 1."""
        assert optimum.multipliers and term.part.place is not None
        price = optimum.price if term.part.is_in_limit else 1.0
        return optimum.multipliers[term.part.place] / (price or np.inf)

    def certificate(self, found: RiskSolution, optimum: Optimum, sums: Sums) -> Certificate:
        """Return the certificate of an answer on all the rows, from the pass that was made there.
        The rows that are held have the working set's multipliers, and the rest are one linear
        term."""
        costs = [cost for risk in self.plain for cost in risk.costs]
        given, x, price = list(optimum.multipliers or ()), optimum.x, optimum.price
        for term in self.terms:
            if (place := term.part.place) is not None and not term.is_hard:
                own = np.flatnonzero(self.is_exact[term.rows])
                own = term.cost.loss.completed(own, len(term.rows))
                costs[place], given[place] = term.cost.take(own), given[place][own]
        count, solver = len(self.plain[0].costs), found.in_risk_form.solver
        sides = zip(self.plain, (costs[:count], costs[count:]), strict=False)
        risks = [replace(risk, costs=tuple(e for e in own if e.size)) for risk, own in sides]
        risks = self._completed(risks, sums.slopes, sums, x)
        if solver.centring:
            risks, x = list(map(solver.centring.risk, risks)), solver.converted(x, 1)
        whole = risks[0].plus(risks[1], price) if price else risks[0]
        entries = np.sqrt(np.max([cost.design.mean_squares for cost in solver.whole.costs], axis=0))
        whole = replace(whole, cancelled=entries * (sums.sizes @ [1, price]))
        given = [u for u in given if len(u)][: len(whole.costs)]
        proof = assess(whole, x, x, [cost.scores(x) for cost in whole.costs], given)
        proof = replace(
            proof,
            gap=proof.gap + sums.gaps @ [1, price],
            violation=max(proof.violation, *sums.violations),
            is_feasible=proof.is_feasible and not sums.broken,
        )
        return Priced(price, proof, risks[1].at(x)).certificate(risks[1]) if risks[1:] else proof


def _damped(risk: Risk, x: Array | None, share: float) -> Risk:
    """Add a sum of squares about x, which gives any risk an optimum. With no x, it is about a point
    whose scores are about 1, since a point of zeros may lie on every kink."""
    pull, squares = np.zeros((2, risk.width))
    for cost in risk.costs:
        slope = cost.loss.slope_size if cost.loss.slope_size < np.inf else 1.0
        pull += share * slope * cost.size * cost.design.mean_squares
        squares += cost.design.mean_squares
    pull[pull == 0] = pull.max() or 1.0
    centre = (risk.width * np.where(squares, squares, np.inf)) ** -0.5 if x is None else x
    ridge, constant = risk.ridge + pull, risk.constant + float(pull @ centre**2) / 2
    return replace(risk, ridge=ridge, linear=risk.linear - pull * centre, constant=constant)
