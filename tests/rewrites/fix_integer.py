"""A rewrite that svmdsl does not have: an integer that its bounds fix need not be an integer."""

from dataclasses import replace

import numpy as np

from svmdsl.rewrites import Step


def fix_integer(problem):
    for block in problem.variables.values():
        if block.integer and np.array_equal(at := np.ceil(block.lower), np.floor(block.upper)):
            after = problem.including(replace(block, integer=False, lower=at, upper=at))
            return Step("fix", f"fix {block.name}", after)
    return None
