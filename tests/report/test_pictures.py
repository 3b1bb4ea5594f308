"""The geometry of a panel, read back from the figure's artists."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial import ConvexHull
from sklearn.decomposition import PCA
from sklearn.svm import SVC, SVR, NuSVC, OneClassSVM

import svmdsl
from svmdsl.report import pictures

pytestmark = pytest.mark.filterwarnings("error")

LI_HANG = {"X": [[3, 3], [4, 3], [1, 1]], "y": [1, 1, -1]}
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\n"
SLACK = "var t[n] >= 0\nminimize w @ w + sum(t)\nsubject to\n  "
TAIL = "\ndecision(x[d]) = w @ x + b"


def blobs(size=40, width=2, apart=1.0):
    y = np.resize([1, -1], size)
    return np.random.default_rng(1).normal(size=(size, width)) + apart * y[:, None], y


def panel(model, data, **options):
    model = svmdsl.load(model) if isinstance(model, str) else model
    result = model.solve(data, **options)
    (axes,) = result.plot().axes
    return axes, result


def lines(axes, kind):
    return [line for c in axes.collections if c.get_gid() == kind for line in c.get_segments()]


def marks(axes, kind):
    found = [np.asarray(c.get_offsets()) for c in axes.collections if c.get_gid() == kind]
    return np.vstack([np.empty((0, 2)), *found])


def in_order(points):
    points = np.asarray(points, dtype=float)
    return points[np.lexsort(points.round(8).T)]


def words(axes):
    return " ".join(" ".join(text.get_text() for text in axes.texts).split())


def levels(axes, kind, function):
    """The value of the function along each line, where it must be constant."""
    values = [function(line) for line in lines(axes, kind)]
    assert all(np.ptp(each) < 1e-4 for each in values)
    return sorted(each.mean() for each in values)


@pytest.mark.parametrize(
    "model", ["hard_margin", "max_margin", "nearest_hulls", "soft_margin_dual"]
)
def test_li_hangs_example_whatever_the_scale_of_w(model):
    axes, _ = panel(model, LI_HANG)
    assert levels(axes, "boundary", lambda p: p @ [0.5, 0.5] - 2) == pytest.approx([0], abs=1e-5)
    assert levels(axes, "margin", lambda p: p @ [0.5, 0.5] - 2) == pytest.approx([-1, 1], abs=1e-5)
    assert in_order(marks(axes, "support")).tolist() == [[1, 1], [3, 3]]
    assert len(marks(axes, "rows")) == 3 and not lines(axes, "slack")


def test_feasibility_has_no_margin_lines():
    axes, _ = panel("feasibility", LI_HANG)
    assert len(lines(axes, "boundary")) == 1
    assert not lines(axes, "margin") and not len(marks(axes, "support"))


def test_slacks_reach_their_margin_lines_at_right_angles():
    X, y = blobs()
    peer = SVC(kernel="linear", tol=1e-10).fit(X, y)
    axes, _ = panel("soft_margin", {"X": X, "y": y})
    short = y * peer.decision_function(X) < 1 - 1e-4
    w = peer.coef_[0]
    feet = X[short] + np.outer(y[short] - peer.decision_function(X[short]), w / (w @ w))
    assert short.any()
    assert np.allclose(lines(axes, "slack"), np.stack([X[short], feet], axis=1), atol=1e-4)
    assert np.allclose(in_order(marks(axes, "support")), in_order(peer.support_vectors_))
    assert np.ptp(axes.get_ylim()) / np.ptp(axes.get_xlim()) == pytest.approx(axes.get_box_aspect())


@pytest.mark.parametrize("dual", [False, True])
def test_the_margin_of_nu_svm_is_at_rho(dual):
    X, y = blobs()
    model = svmdsl.load("nu_svm")
    axes, _ = panel(model.dual() if dual else model, {"X": X, "y": y}, params={"nu": 0.43})
    peer = NuSVC(nu=0.43, kernel="linear", tol=1e-10).fit(X, y)
    assert levels(axes, "margin", peer.decision_function) == pytest.approx([-1, 1], abs=1e-4)


@pytest.mark.parametrize(
    ("body", "edges"),
    [
        ("minimize w @ w + sum(max(0, 3 - y * (X @ w + b)))", (-3, 3)),
        (SLACK + "4 * y * (X @ w + b) >= 2 - t", (-0.5, 0.5)),
        (SLACK + "max(0, 2 - y * (X @ w + b)) <= t", (-2, 2)),
        (
            SLACK + "X[i] @ w + b >= 2 - t[i] for i in n if y[i] > 0\n"
            "  X[i] @ w + b <= t[i] - 1 for i in n if y[i] < 0",
            (-1, 2),
        ),
        ("minimize w @ w + sum(max(0, 1 + abs(X[:, 1]) - y * (X @ w + b)))", None),
    ],
    ids=["hinge", "scaled", "nested", "uneven", "a margin for each row"],
)
def test_the_edges_come_from_the_structure(body, edges):
    X, y = blobs()
    found = svmdsl.parse(HEAD + body + TAIL).solve({"X": X, "y": y}).fit.edges
    assert (found and (found.lower, found.upper)) == (edges and pytest.approx(edges))


@pytest.mark.parametrize("name", ["soft_margin", "squared_hinge", "ls_svm"])
@pytest.mark.parametrize("C", [1e-4, 1])
def test_duals_have_their_margin_at_one_even_with_no_row_on_it(name, C):
    X, y = blobs()
    edges = svmdsl.load(name).dual().solve({"X": X, "y": y}, {"C": C}).fit.edges
    assert (edges.lower, edges.upper) == pytest.approx((-1, 1))
    assert edges.pinned == (name == "ls_svm")


@pytest.mark.parametrize("C", [0.3, 1, 5])
def test_a_kernel_whose_rows_all_score_the_same(C):
    data = {"X": [[0], [100], [200], [300]], "y": [1, -1, 1, -1]}
    edges = svmdsl.load("kernel_rbf").solve(data, {"C": C}).fit.edges
    assert (edges.lower, edges.upper) == pytest.approx((-1, 1))


def test_the_smallest_ball_rests_on_the_ends_of_its_diameter():
    ball = "data X[n, d]\nvar c[d]\nvar R\nminimize R\nsubject to norm(X[i] - c) <= R for i in n"
    model = svmdsl.parse(ball + "\ndecision(x[d]) = R - norm(x - c)")
    axes, _ = panel(model, {"X": [[-2, 0], [0, 1], [2, 0], [1, -1]]})
    assert marks(axes, "support").tolist() == [[-2, 0], [2, 0]]
    assert np.allclose(np.linalg.norm(np.vstack(lines(axes, "boundary")), axis=1), 2, atol=1e-3)


def test_a_robust_margin_is_wider_by_the_radius():
    fit = svmdsl.load("robust").solve(LI_HANG, {"C": 1000, "radius": 0.3}).fit
    assert fit.half_width == pytest.approx(2**0.5, rel=1e-4)
    assert fit.inverse_norm == pytest.approx(2**0.5 - 0.3, rel=1e-4)


def test_least_squares_errors_go_both_ways():
    X, y = blobs()
    axes, _ = panel("ls_svm", {"X": X, "y": y})
    assert len(lines(axes, "slack")) == len(X)


def test_standardized_data_is_drawn_in_its_own_units():
    X, y = blobs()
    X = X * [1000, 0.01] + [5e4, -3]
    frame = pd.DataFrame({"mass": X[:, 0], "depth": X[:, 1], "y": y})
    axes, _ = panel("soft_margin", frame, standardize=True)
    peer = SVC(kernel="linear", tol=1e-10).fit((X - X.mean(0)) / X.std(0), y)
    found = levels(axes, "margin", lambda p: peer.decision_function((p - X.mean(0)) / X.std(0)))
    assert found == pytest.approx([-1, 1], abs=1e-4)
    assert np.allclose(in_order(marks(axes, "rows")), in_order(X))
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("mass", "depth")


def test_a_kernel_has_curved_lines():
    X, y = blobs()
    axes, _ = panel("kernel_rbf", {"X": X, "y": y})
    f = SVC(gamma=0.5, tol=1e-10).fit(X, y).decision_function
    assert np.abs(f(np.vstack(lines(axes, "boundary")))).max() < 0.005
    assert np.allclose(np.abs(f(np.vstack(lines(axes, "margin")))), 1, atol=0.005)
    starts, feet = np.swapaxes(lines(axes, "slack"), 0, 1)
    short = y * f(X) < 1 - 1e-4
    assert np.allclose(starts, X[short]) and np.allclose(f(feet), y[short], atol=0.005)


def test_one_class():
    X, _ = blobs()
    axes, _ = panel("one_class", {"X": X})
    f = OneClassSVM(gamma=0.5, tol=1e-10).fit(X).decision_function
    assert np.abs(f(np.vstack(lines(axes, "boundary")))).max() < 0.01
    assert np.allclose([line[0] for line in lines(axes, "slack")], X[f(X) < -1e-4])


@pytest.mark.parametrize("width", [1, 2, 5])
def test_the_common_point_lies_in_both_hulls(width):
    X, y = blobs(60, width, apart=0.1)
    X = 10 * X + 100
    axes, _ = panel("hard_margin", {"X": X, "y": y}, standardize=True)
    (star,) = (line.get_xydata()[0] for line in axes.lines if line.get_gid() == "common point")
    hulls = [ConvexHull(patch.get_xy()) for patch in axes.patches]
    assert [np.all(hull.equations @ [*star, 1] < 1e-7) for hull in hulls] == [True, True]
    if width == 2:
        areas = [ConvexHull(X[y == side]).volume for side in (-1, 1)]
        assert [hull.volume for hull in hulls] == pytest.approx(areas)


def test_the_hulls_of_xor_cross_in_the_middle():
    axes, _ = panel("feasibility", {"X": [[0, 0], [2, 2], [0, 2], [2, 0]], "y": [1, 1, -1, -1]})
    assert np.allclose(axes.lines[0].get_xydata(), [[1, 1]])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_projection_is_the_distance_against_the_main_remaining_direction(form):
    X, y = blobs(width=9)
    X = X * [1, 4, 1, 1, 2, 1, 1, 1, 1] + 5
    axes, _ = panel("soft_margin", {"X": form(X), "y": y})
    peer = SVC(kernel="linear", tol=1e-10).fit(X, y)
    length = np.linalg.norm(peer.coef_)
    rest = PCA(1).fit_transform(X - X @ peer.coef_.T @ peer.coef_ / length**2)
    expected = np.column_stack([rest, peer.decision_function(X) / length])
    points = marks(axes, "rows")
    assert np.allclose(points[points[:, 0].argsort()], expected[rest[:, 0].argsort()], atol=1e-3)
    assert levels(axes, "margin", lambda p: p[:, 1] * length) == pytest.approx([-1, 1], abs=1e-4)
    assert "projection" in axes.get_xlabel()


def test_wide_sparse_rows_are_never_made_dense(monkeypatch):
    X = sparse.random_array((40, 5000), density=0.002, random_state=0, format="csr")
    result = svmdsl.load("soft_margin").solve({"X": X, "y": np.resize([1, -1], 40)})
    monkeypatch.setattr(sparse.csr_array, "toarray", None)
    assert len(marks(result.plot().axes[0], "rows")) == 40


def test_one_feature():
    axes, _ = panel("hard_margin", {"X": [[0], [1], [5], [9]], "y": [-1, -1, 1, 1]})
    assert levels(axes, "boundary", lambda p: p[:, 0]) == pytest.approx([3])
    assert levels(axes, "margin", lambda p: p[:, 0]) == pytest.approx([1, 5])


def test_three_classes_meet_along_their_bisectors():
    turns = 2 * np.pi / 3 * np.arange(3)
    X = np.column_stack([np.cos(turns), np.sin(turns)])
    axes, _ = panel("crammer_singer", {"X": X, "y": ["a", "b", "c"]}, params={"C": 100})
    # By symmetry each class's weights are 2/3 of its row, which then leads by exactly 1.
    for kind, lead in (("boundary", 0), ("margin", 1)):
        scores = np.sort(np.vstack(lines(axes, kind)) @ X.T * 2 / 3)
        assert np.allclose(scores[:, 2] - scores[:, 1], lead, atol=0.01)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("spelling", ["shipped", "dual", "abs"])
def test_a_tube(width, spelling):
    X, _ = blobs(width=width)
    y = X.sum(axis=1) + np.random.default_rng(2).normal(size=len(X))
    model = svmdsl.load("svr")
    if spelling == "dual":
        model = model.dual()
    elif spelling == "abs":
        loss = "param epsilon = 1\nminimize w @ w / 2 + sum(max(0, abs(X @ w + b - y) - epsilon))"
        model = svmdsl.parse(HEAD.replace(" in {-1, 1}", "") + loss + TAIL)
    axes, _ = panel(model, {"X": X, "y": y}, params={"epsilon": 0.7})
    peer = SVR(kernel="linear", epsilon=0.7, tol=1e-10).fit(X, y)

    def error(p):
        return p[:, 1] - peer.predict(p[:, :1]) if width == 1 else p[:, 0] - p[:, 1]

    assert levels(axes, "tube", error) == pytest.approx([-0.7, 0.7], abs=1e-4)
    beyond = np.abs(y - peer.predict(X)) - 0.7
    lengths = [np.linalg.norm(end - start) for start, end in lines(axes, "slack")]
    assert lengths == pytest.approx(beyond[beyond > 1e-4], abs=1e-4)
    assert len(marks(axes, "support")) == len(peer.support_)


@pytest.mark.parametrize(
    ("model", "params", "said"),
    [
        ("nearest_hulls", {}, "hulls meet"),
        ("nu_svm", {"nu": 0.01}, "constant"),
        ("nu_svm", {"nu": 1}, "unbounded"),
    ],
)
def test_a_run_with_no_boundary_says_so(model, params, said):
    X, y = blobs(41, apart=0.1)
    axes, _ = panel(model, {"X": X, "y": y}, params=params)
    assert said in words(axes) and not lines(axes, "boundary")
    assert len(marks(axes, "rows")) == 41


def test_many_rows_are_thinned_but_not_the_rare_class_or_the_support(tmp_path):
    X = np.random.default_rng(0).uniform(size=(20_000, 2))
    X[:7] += 3
    axes, result = panel("hard_margin", {"X": X, "y": np.where(np.arange(len(X)) < 7, 1, -1)})
    points = marks(axes, "rows")
    assert len(points) < 2500 and np.count_nonzero(points[:, 0] > 2) == 7
    assert np.allclose(marks(axes, "support"), X[result.fit.support - 1])
    assert f"{len(points):,} of 20,000 rows drawn" in words(axes)
    pictures.saved(axes.figure.figure, tmp_path / "many.svg", ())
    assert (tmp_path / "many.svg").stat().st_size < 500_000


def test_data_that_is_written_in_the_model():
    head = "data X[n, d] = [[3, 3], [4, 3], [1, 1]]\ndata y[n] = [1, 1, -1] in {-1, 1}\n"
    text = head + "var w[d]\nvar b\nminimize w @ w\nsubject to y * (X @ w + b) >= 1" + TAIL
    axes, _ = panel(svmdsl.parse(text), None)
    assert levels(axes, "margin", lambda p: p.sum(axis=1)) == pytest.approx([2, 6])


@pytest.mark.parametrize(
    "X",
    [
        [[0, 0], [2, 0]],
        [[1, 1], [1, 1]],
        [[1e9, 5], [1e9 + 1, 5], [1e9 + 2, 5], [1e9 + 3, 5]],
        [[0, 0, 0], [1, 1, 1], [2, 2, 2], [3, 3, 3]] * 2,
    ],
    ids=["two rows", "one place", "a line far away", "a line in space"],
)
@pytest.mark.parametrize("model", ["hard_margin", "soft_margin"])
def test_flat_data_stays_in_view(model, X):
    axes, _ = panel(model, {"X": X, "y": np.resize([1, -1], len(X))})
    points, (low, high) = marks(axes, "rows"), axes.viewLim.get_points()
    assert len(points) == len(X) and np.all((low < points) & (points < high))
