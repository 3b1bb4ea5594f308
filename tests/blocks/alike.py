"""Comparing a fit in blocks with the same fit in memory."""

import numpy as np
from pytest import approx

MEMORY = "100KB"
"""With this, a block has some hundreds of rows, and a working set about a thousand."""


def near(value, share):
    return None if value is None else approx(value, rel=share)


def assert_alike(found, wanted):
    """The first result is from blocks and the second from memory, and a user reads the same."""
    assert found.data.blocks and not wanted.data.blocks
    assert (found.status, found.bound_source) == (wanted.status, "checked"), found.reason
    assert found.objective == approx(wanted.objective, rel=1e-6)
    assert found.data.size == wanted.data.size and found.classes == wanted.classes
    assert found.data.schema.feature_names == wanted.data.schema.feature_names
    ours, theirs = found.fit, wanted.fit
    if theirs.w is not None:
        size = np.abs(theirs.w).max()
        assert ours.w == approx(theirs.w, abs=1e-3 * size + 1e-12)
    assert ours.margin == near(theirs.margin, 1e-3)
    assert ours.half_width == near(theirs.half_width, 1e-3)
    for one, other in (ours.train, theirs.train), (ours.test, theirs.test):
        assert_scored_alike(one, other)
    if theirs.support is not None:
        assert ours.support.tolist() == theirs.support.tolist()


def assert_scored_alike(one, other):
    if other is None:
        assert one is None
        return
    assert (one.rows, one.confusion) == (other.rows, other.confusion)
    for name in ("accuracy", "rmse", "r2", "outlier_share"):
        assert getattr(one, name) == near(getattr(other, name), 1e-5), name
    assert dict(one.metrics) == approx(dict(other.metrics), rel=1e-5)
