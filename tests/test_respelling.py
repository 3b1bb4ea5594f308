"""How a model is spelt changes nothing that a user reads."""

import numpy as np
import pytest

import svmdsl
from tests.respelling import data_for, respellings


@pytest.mark.parametrize("seed", range(12))
def test_the_fit_and_the_dual_are_the_same(seed):
    texts, data = respellings(seed, 2), data_for(seed)
    models = [*map(svmdsl.parse, texts)]
    first, second = (each.solve(data) for each in models)
    assert (first.status, second.status) == ("optimal", "optimal"), texts
    assert second.objective == pytest.approx(first.objective, rel=1e-6), texts
    assert second.fit.margin == pytest.approx(first.fit.margin, rel=1e-3), texts
    assert second.solver == first.solver, texts
    assert np.array_equal(second.fit.support, first.fit.support), texts
    assert second.warnings == first.warnings == (), texts
    for model in models:
        assert model.dual().solve(data).objective == pytest.approx(first.objective, rel=1e-5), texts
