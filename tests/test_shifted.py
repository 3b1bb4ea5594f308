"""A shifted sparse matrix behaves as the dense array that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from svmdsl.shifted import Shifted

RANDOM = np.random.default_rng(0)
STORED = RANDOM.normal(size=(5, 4)) * (RANDOM.random((5, 4)) < 0.4)
SHIFT = RANDOM.normal(size=4)
SHIFTED, DENSE = Shifted(csr_array(STORED), SHIFT), STORED - SHIFT


@pytest.mark.parametrize(
    "key",
    [
        slice(1, 3),
        np.array([4, 0, 0]),
        np.arange(5) > 2,
        (slice(None), np.array([3, 1])),
        (slice(2), slice(1, 3)),
        (np.array([0, 4]), np.array([3, 1])),
    ],
)
def test_indexing(key):
    assert_allclose(np.asarray(SHIFTED[key]), DENSE[key])


@pytest.mark.parametrize("more", [(), (3,)])
def test_products(more):
    right, left = RANDOM.normal(size=(4, *more)), RANDOM.normal(size=(*more, 5))
    assert_allclose(SHIFTED @ right, DENSE @ right)
    assert_allclose(left @ SHIFTED, left @ DENSE)


@pytest.mark.parametrize("by", [-2.0, np.arange(4.0)])
def test_multiples(by):
    assert_allclose((SHIFTED * by).toarray(), DENSE * by)
