"""A risk whose kernel's weights are confined to a subspace, which makes it a linear model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.design import Design, Pick, Product
from svmdsl.risk.features import Features
from svmdsl.risk.methods import price, rows
from svmdsl.risk.methods.job import Job
from svmdsl.risk.risk import Iterate, Risk

DEPENDENT = 1e-7
"""Vectors of length 1 are dependent along an eigenvector of their dot products with less than this
eigenvalue."""

TOLERANCE = 1e-10
"""The relative gap of a minimum in a subspace."""

STRIDE = 10
"""One subspace may change the price of a limit by at most this factor. A poor one may not reach the
limit at any price."""


def restricted(risk: Risk, images: Array) -> Risk:
    """Return the risk in the span of some orthonormal weights, whose images are these columns.

    If the images are only as long as one output's, each output has the same span. The variables
    are the coordinates in the span, and then those that are not the kernel's.
    """
    (size, rank), own, features = images.shape, risk.weights, Features(images)
    outputs = np.count_nonzero(own) // size
    output, point = np.divmod((np.cumsum(own) - 1) * own, size)
    in_table, in_others = point * outputs + output, outputs * rank + (np.cumsum(~own) - 1).clip(0)
    ridge = np.append(np.full(outputs * rank, risk.ridge[own][0]), risk.ridge[~own])

    def picks(design: Design, marked: Array, places: Array) -> tuple[Pick, ...]:
        return tuple(Pick(e.scale, places[e.places]) for e in design.without(~marked).picks)

    def confined(design: Design) -> Design:
        product = Product(features, 0, outputs, picks(design, own, in_table))
        products = (product,) if product.picks and rank else ()
        return Design((design.shape[0], len(ridge)), picks(design, ~own, in_others), products)

    costs = tuple(replace(cost, design=confined(cost.design)) for cost in risk.costs)
    linear = np.append(risk.linear[own].reshape(outputs, size) @ images, risk.linear[~own])
    return Risk(costs, ridge, linear, risk.constant)


def minimum(
    risks: list[Risk], point: Array, vectors: Array, cost: float
) -> tuple[Array, list[Array], float]:
    """Minimise a risk over its intercepts, and over moves of its weights from the point along these
    vectors. Return the answer, its multipliers and a new price. Each point and vector is paired
    with its image.

    A second risk is the limit, whose last price was `cost`. The vectors must then span the point.
    """
    own, answer = risks[0].weights, point.copy()
    points, images = vectors[:, 0, own], vectors[:, 1, own]
    products = points @ images.T
    units = np.where(products.diagonal() > 0, products.diagonal() ** -0.5, 0)
    values, turn = np.linalg.eigh(units * products * units[:, None])
    mix = (turn / np.sqrt(values)).T[values > DEPENDENT] * units
    points, images = mix @ points, mix @ images
    start = Iterate(np.append(first := images @ answer[0, own], answer[0, ~own]))
    outside = np.zeros(len(own))  # The image of the point's part that the vectors do not span.
    outside[own] = answer[1, own] - first @ images
    moved = ([replace(c, offset=c.scores(outside)) for c in risk.costs] for risk in risks)
    risks = [replace(risk, costs=tuple(costs)) for risk, costs in zip(risks, moved, strict=True)]
    risk, *limits = (restricted(each, images.T) for each in risks)
    if limits:
        priced = price.minimise(rows.minimise, risk, limits[0], start, cost, Job(TOLERANCE))
        found, cost = priced.found, np.clip(priced.price, cost / STRIDE, cost * STRIDE)
    else:
        found = rows.minimise(risk, start, Job(TOLERANCE))
    change, answer[:, ~own] = found.x[: len(mix)] - first, found.x[len(mix) :]
    answer[:, own] += change @ points, change @ images
    return answer, found.multipliers, cost
