"""`with_kernel`, as an edit of the user's text."""

import pytest

import svmdsl
from svmdsl.errors import SvmError

MINE = """# Mine.
data X[n, d]   # rows
data y[n] in {-1, 1}
param gamma = 2   # taken

var w[d]  # d of them
let f(p[d]) = w · p
minimize gamma * ‖w‖² + sum(max(0, 1 - y * (X @ w))) + f(X[1] - X[2, :])
decision(x[d]) = f(x)"""
MAPPED = """# Mine.
data X[n, d]   # rows
data y[n] in {-1, 1}
param gamma = 2   # taken
param kernel_gamma = 1/d in (0, inf)
kernel φ(u[d]) @ φ(q[d]) = exp(-kernel_gamma * norm(u - q, 1))

var w[φ]  # d of them
let f(p[φ]) = w · p
minimize gamma * ‖w‖² + sum(max(0, 1 - y * (φ(X) @ w))) + f(φ(X[1]) - φ(X[2, :]))
decision(x[d]) = f(φ(x))"""


def test_it_keeps_comments_layout_and_names():
    assert svmdsl.parse(MINE).with_kernel("laplace").source == MAPPED
    assert svmdsl.parse(MINE).with_kernel("linear").source == MINE


@pytest.mark.parametrize(
    ("name", "place", "says"),
    [
        ("l1_norm", "norm(w, 1)", "the 1-norm looks at single features"),
        ("feasibility", "in [-1, 1]", "a domain"),
        ("ramp_loss", "X[:, j]", "an index"),
        ("kernel_rbf", "let    K(", "has a kernel already"),
    ],
)
def test_a_refusal_points_into_the_users_own_text(name, place, says):
    model = svmdsl.load(name)
    with pytest.raises(SvmError, match=says) as caught:
        model.with_kernel("rbf")
    assert caught.value.span.source == model.program.source
    assert caught.value.span.text.startswith(place)


def test_other_refusals():
    with pytest.raises(SvmError, match="rbf"):
        svmdsl.load("svr").with_kernel("rfb")
    with pytest.raises(SvmError, match="no rows of features"):
        svmdsl.parse("var x").with_kernel("rbf")
    with pytest.raises(SvmError, match="`cost` is about single features"):
        svmdsl.parse("data X[n, d]\ndata cost[d]\nvar w[d]\nminimize cost @ w").with_kernel("rbf")
    with pytest.raises(SvmError, match="has a kernel already"):
        svmdsl.load("svr").with_kernel("rbf").with_kernel("poly")
