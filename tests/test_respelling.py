"""How a model is spelt changes nothing that a user reads."""

from random import Random

import numpy as np
import pytest

import svmdsl
from tests.respelling import Recipe, data_for, recipe, respellings, spelt


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_the_fit_and_the_dual_are_the_same(seed):
    """With few rows it takes the general road, and with more the risk form's methods."""
    texts, data = respellings(seed, 2), data_for(seed, 30 if seed < 12 else 240)
    models = [*map(svmdsl.parse, texts)]
    first, second = (each.solve(data) for each in models)
    assert (first.status, second.status) == ("optimal", "optimal"), texts
    assert second.objective == pytest.approx(first.objective, rel=1e-6), texts
    assert (second.fit.margin or 0) == pytest.approx(first.fit.margin or 0, rel=1e-3), texts
    assert second.solver == first.solver and (seed < 12 or first.solver == "newton"), texts
    assert np.array_equal(second.fit.support, first.fit.support), texts
    assert second.warnings == first.warnings == (), texts
    for model in models:
        assert model.dual().solve(data).objective == pytest.approx(first.objective, rel=1e-5), texts


@pytest.mark.parametrize("seed", range(24))
def test_the_fit_with_a_kernel_is_the_same(seed):
    texts = [spelt(Recipe(recipe(seed).loss, "ridge"), Random(2 * seed + k)) for k in range(2)]
    data, new = data_for(seed, 15), data_for(seed + 1, 5)["X"]
    first, second = (svmdsl.parse(each).with_kernel("rbf").solve(data) for each in texts)
    assert (first.status, second.status) == ("optimal", "optimal"), texts
    assert second.objective == pytest.approx(first.objective, rel=1e-6), texts
    assert second.decision_function(new) == pytest.approx(first.decision_function(new), abs=1e-3)
