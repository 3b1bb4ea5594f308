"""Showing that a margin has no limit, where the unit norm rewrite finds ‖e‖ = 0.

After: with M = 1 and e = 0, find a point at which every inequality of weight 1 holds strictly.

Its blocks of weight 1 are a ray. Far enough along that ray, the rows have room for any normal of
the right length. The point and the ray are only proposed here: they are checked like any other.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from svmdsl.problem import Answer, Grid, Problem, Rows
from svmdsl.rewrites.step import Step
from svmdsl.rewrites.unit_norm import MarginProblem, find_margin


def endless_margin(problem: Problem) -> Step | None:
    parts = find_margin(problem)
    if parts is None:
        return None
    vector, rest = parts.sphere.vector, parts.rest
    roomy = [
        replace(rows, relation=">")
        for name, rows in rest.rows.items()
        if rows.relation == ">=" and parts.margin in problem.rows[name].body.names
    ]
    flat = Rows(problem.fresh("no_normal"), vector, "==", Grid.plain(vector.size))
    summary = f"look for a direction in which {parts.margin} grows for ever"
    search = rest.including(*roomy, flat)
    back = partial(_back, parts=parts, problem=problem, roomy=roomy)
    return Step("endless margin", summary, search, back, changes_objective=True)


def _back(answer: Answer, parts: MarginProblem, problem: Problem, roomy: list[Rows]) -> Answer:
    sphere, margin = parts.sphere, parts.margin
    if answer.x is None:
        return Answer("unsolved")
    found = {**answer.x, margin: np.ones(1)}
    ray = {name: np.zeros(block.size) for name, block in problem.variables.items()}
    x = {name: np.full(len(ray[name]), sphere.radius * (name in sphere.blocks)) for name in ray}
    for name in found.keys() & ray.keys():
        if name in sphere.vector.names:
            block = problem.variables[name]
            x[name] = np.where(block.upper > 0, 1.0, np.where(block.lower < 0, -1.0, 0.0))
        elif parts.weights[name]:
            ray[name] = found[name]
        else:
            x[name] = found[name]
    norm = np.linalg.norm(sphere.vector.value(x))
    if not norm:
        return Answer("unsolved")
    x |= {name: x[name] * sphere.radius / norm for name in sphere.vector.names}
    needs = [-problem.rows[rows.name].body.value(x) / rows.body.value(found) for rows in roomy]
    far = 2 * max(1.0, *(need.max(initial=0) for need in needs), 0.0)
    return Answer("unbounded", {name: x[name] + far * ray[name] for name in x}, ray=ray)
