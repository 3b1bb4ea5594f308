"""Overlays, nearest points, and the shape of a slide."""

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC, SVR

import svmdsl
from tests.samples import LI_HANG, clouds

pytestmark = pytest.mark.filterwarnings("error")


def vertices(axes, name):
    (found,) = (each for each in axes.collections if each.get_gid() == name)
    return np.vstack(found.get_segments())


def test_each_overlaid_line_is_its_own_boundary_in_the_datas_units():
    data = clouds(0, d=2)
    X, y = data["X"] * [1, 50], data["y"]
    models = ["soft_margin", "soft_margin_dual", "kernel_rbf", "hard_margin"]
    figure = svmdsl.compare(models, {"X": X, "y": y}, standardize=True).plot(overlay=True)
    (axes,) = figure.axes
    for name, peer, error in [
        ("soft_margin and soft_margin_dual", SVC(kernel="linear", tol=1e-10), 1e-5),
        ("kernel_rbf", SVC(gamma="auto", tol=1e-10), 1e-2),
    ]:
        peer.fit((X - X.mean(axis=0)) / X.std(axis=0), y)
        points = (vertices(axes, name) - X.mean(axis=0)) / X.std(axis=0)
        assert np.abs(peer.decision_function(points)).max() < error
    assert "no fit on these axes: hard_margin" in " ".join(figure.texts[0].get_text().split())


def test_with_many_features_two_hyperplanes_still_part_the_rows_as_they_do():
    data = clouds(1, d=6, apart=1.5)
    found = svmdsl.compare(["soft_margin", "ls_svm"], data)
    (axes,) = found.plot(overlay=True).axes
    points = np.vstack([c.get_offsets() for c in axes.collections if c.get_gid() == "rows"])
    for name in found.names:
        line = np.polyfit(*vertices(axes, name).T, 1)
        above = np.sum(points[:, 1] > np.polyval(line, points[:, 0]))
        assert above == np.sum(found[name].predict(data["X"]) > 0)


def test_regressions_are_overlaid_as_curves():
    x = np.linspace(0, 4, 12)[:, None]
    y = 2 * x[:, 0] + np.sin(5 * x[:, 0])
    (axes,) = svmdsl.compare(["svr", "least_squares"], {"X": x, "y": y}).plot(overlay=True).axes
    assert np.polyfit(*vertices(axes, "least_squares").T, 1) == approx(np.polyfit(x[:, 0], y, 1))
    across, up = vertices(axes, "svr").T
    assert up == approx(
        SVR(kernel="linear", tol=1e-10).fit(x, y).predict(across[:, None]), abs=1e-5
    )


def test_no_fit_is_nothing_to_overlay():
    with pytest.raises(svmdsl.SvmError, match="nothing to overlay"):
        svmdsl.compare("hard_margin", "overlapping").plot(overlay=True)


def test_the_nearest_points_are_drawn_for_any_model_that_finds_them():
    renamed = svmdsl.parse(svmdsl.load("nearest_hulls").source.replace("a[", "share["))
    first, second = svmdsl.compare([renamed, "soft_margin_dual"], LI_HANG).plot().axes
    (ends,) = (line.get_xydata() for line in first.lines if line.get_gid() == "nearest points")
    assert ends.ravel() == approx([1, 1, 3, 3]) and len(first.patches) == 2
    assert not second.patches


def test_hulls_that_meet_show_a_point_of_both():
    xor = {"X": [[0, 0], [2, 2], [0, 2], [2, 0]], "y": [1, 1, -1, -1]}
    (axes,) = svmdsl.load("nearest_hulls").solve(xor).plot().axes
    (star,) = (line.get_xydata() for line in axes.lines if line.get_gid() == "common point")
    assert star.ravel() == approx([1, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("models", "params"),
    [
        (["soft_margin"], {"C": [0.1, 1]}),
        (["soft_margin", "ls_svm", "l1_norm"], {"C": [0.01, 0.1, 1, 10]}),
        (["soft_margin", "nu_svm", "soft_margin_budget"], {"C": [1, 2], "nu": [0.6, 0.7]}),
        (["soft_margin", "ls_svm", "l1_norm", "nu_svm", "squared_hinge"], {}),
    ],
)
def test_two_rows_fit_a_slide_and_no_two_lines_look_alike(models, params):
    figure = svmdsl.compare(models, clouds(0, 20, 2), params).plot()
    width, height = figure.get_size_inches()
    assert width / height >= 16 / 9 and height < 9.5
    lines = figure.legends[0].get_lines()
    looks = {(str(k.get_color()), k.get_linestyle(), k.get_marker(), k.get_lw()) for k in lines}
    assert len(looks) == len(lines)
