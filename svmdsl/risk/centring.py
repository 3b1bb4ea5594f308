"""Centring the features, where the intercepts can absorb the shift.

Features far from 0 lose digits in every product. And sparse features that were centred are sparse
again once they are moved back. Both are a change of variables: each intercept gains a multiple of
`weights @ shift`, and every score stays as it was.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.design import Design, Pick, Product, stacked
from svmdsl.risk.features import Features
from svmdsl.risk.methods.dual import MOST_INTERCEPTS
from svmdsl.risk.risk import Cost, Risk


@dataclass(frozen=True, eq=False)
class Centring:
    """A change of variables that adds `gains @ x` to the intercepts, as the features are
    shifted."""

    product: Product
    shift: Array
    """The vector that is subtracted from every row of the product's features, and of any others
    that are alike."""
    intercepts: Array
    gains: Array
    _centred: dict[int, tuple[Features, Features]] = field(default_factory=dict)
    """Each matrix's features before and after the shift, by its identity."""

    @staticmethod
    def of(risks: Sequence[Risk]) -> Centring | None:
        """Return the centring for these risks, or None if no features need one, or if the
        intercepts cannot absorb it."""
        designs = [cost.design for risk in risks for cost in risk.costs]
        products = (each for design in designs for each in design.products)
        if (first := max(products, key=lambda each: each.features.stored, default=None)) is None:
            return None
        intercepts = np.flatnonzero(np.all([each.free & ~each.weights for each in risks], axis=0))
        shift = first.features.far_centre()
        if not shift.any() or len(intercepts) > MOST_INTERCEPTS:
            return None
        design = stacked(designs)
        own = [each for each in design.products if _are_alike(each, first)]
        columns = design.columns(intercepts)
        gains = np.zeros((len(intercepts), risks[0].width))
        # A constraint whose coefficients are all tiny is judged at its own scale.
        sizes = np.concatenate([np.full(e.shape[0], e.mean_squares.max() ** 0.5) for e in designs])
        for product in {each.start: each for each in own}.values():
            every = (pick for each in own if each.start == product.start for pick in each.picks)
            picks = tuple(Pick(pick.scale, pick.places % product.outputs) for pick in every)
            wanted = Design((design.shape[0], product.outputs), picks).dense()
            shares = np.round(np.linalg.lstsq(columns, wanted)[0], 12)
            errors = np.abs(columns @ shares - wanted).max(axis=1)
            if np.any(errors > 1e-11 * np.minimum(sizes, np.abs(wanted).max())):
                return None
            gains[:, product.columns] = np.kron(shares, shift)
        return Centring(first, shift, intercepts, gains)

    def cost(self, cost: Cost) -> Cost:
        """Return the cost in the new variables."""

        def centred(product: Product) -> Product:
            if not _are_alike(product, self.product):
                return product
            if (key := id(product.features.matrix)) not in self._centred:
                self._centred[key] = product.features, product.features.less(self.shift)
            return replace(product, features=self._centred[key][1])

        products = tuple(map(centred, cost.design.products))
        return replace(cost, design=replace(cost.design, products=products))

    def risk(self, risk: Risk) -> Risk:
        """Return the risk in the new variables."""
        linear = risk.linear - risk.linear[self.intercepts] @ self.gains
        return replace(risk, costs=tuple(map(self.cost, risk.costs)), linear=linear)

    def converted(self, x: Array, sign: float) -> Array:
        """Return x in the new variables for a sign of 1, or back in the old ones for -1."""
        moved = x.copy()
        moved[self.intercepts] += sign * (self.gains @ x)
        return moved


def _are_alike(one: Product, other: Product) -> bool:
    """Whether two products have the same features, or multiply the same weights by features that
    are stored in the same way and lie about as far from 0, such as some rows of one matrix."""
    if one.features.matrix is other.features.matrix:
        return True
    first, second = ((type(e.features), e.outputs, e.columns) for e in (one, other))
    if first != second:
        return False
    own, shift = one.features.far_centre(), other.features.far_centre()
    return bool(np.allclose(own[shift != 0], shift[shift != 0], rtol=0.5))
