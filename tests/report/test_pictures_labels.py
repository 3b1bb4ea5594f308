"""On few rows, a picture has their numbers, their multipliers and the boundary's equation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from pytest import approx
from sklearn.svm import SVC

import svmdsl
from tests.samples import LI_HANG, clouds

pytestmark = pytest.mark.filterwarnings("error")


def texts(axes, kind):
    found = (each.get_text() for each in axes.texts if each.get_gid() == kind)
    return [text.replace("\N{MINUS SIGN}", "-") for text in found]


def test_li_hangs_example_has_the_books_multipliers_and_line_in_the_primal_and_the_dual():
    models = ["soft_margin", "soft_margin_dual", svmdsl.load("hard_margin").dual(), "kernel_rbf"]
    *linear, curved = svmdsl.compare(models, LI_HANG).plot().axes
    for axes in linear:
        assert texts(axes, "label") == ["1 (0.25)", "2", "3 (0.25)"]
        assert texts(axes, "equation") == ["0.5 x1 + 0.5 x2 - 2 = 0"]
    peer = SVC(gamma="auto", tol=1e-10).fit(LI_HANG["X"], LI_HANG["y"])
    alphas = sorted(zip(peer.support_ + 1, abs(peer.dual_coef_[0]), strict=True))
    assert texts(curved, "label") == [f"{row} ({alpha:.3g})" for row, alpha in alphas]
    assert not texts(curved, "equation")


def test_the_equation_is_in_the_datas_own_names_and_units():
    table = pd.DataFrame(
        {"$cm$": [150, 160, 160, 175, 180], "year": [2020, 2021, 2024, 2024, 2022]}
    )
    result = svmdsl.load("soft_margin").solve(table.assign(kind=[*"aabbb"]), standardize=True)
    words = " ".join(texts(result.plot().axes[0], "equation")).replace("- ", "-").replace("+ ", "")
    first, one, second, other, offset, *end = words.split()
    assert [one, other, *end] == ["$cm$", "year", "=", "0"]
    scaled = ((table - table.mean()) / table.std(ddof=0)).to_numpy()
    peer = SVC(kernel="linear", tol=1e-10).fit(scaled, [*"aabbb"]).decision_function(scaled)
    assert table.to_numpy() @ [float(first), float(second)] + float(offset) == approx(
        peer, abs=0.02
    )


def test_a_regression_gives_its_target_and_rows_at_one_place_share_a_label():
    table = pd.DataFrame({"hours": [0, 1, 1, 3], "left": [0.0, -1, -1, -3]})
    (axes,) = svmdsl.load("least_squares").solve(table, label="left").plot().axes
    assert texts(axes, "equation") == ["left = -hours"]
    assert len(texts(axes, "label")) == 3 and texts(axes, "label")[1] == "2, 3"


@pytest.mark.parametrize("seed", range(2))
def test_no_label_meets_another_or_a_row_or_the_frame(seed):
    data = {name: array[:15] for name, array in clouds(seed, 16, 2).items()}
    figure = svmdsl.compare(["nu_svm", "kernel_rbf"], data).plot()
    figure.draw_without_rendering()
    for axes in figure.axes:
        boxes = [Text.get_window_extent(e) for e in axes.texts if e.get_gid() == "label"]
        assert len(boxes) == 15
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
        for box in boxes:
            assert not box.padded(6).count_contains(axes.transData.transform(data["X"]))
            assert axes.bbox.count_contains(box.corners()) == 4


def test_an_overlay_has_each_fits_equation_and_many_rows_have_no_labels():
    (axes,) = svmdsl.compare(["hard_margin", "ls_svm"], LI_HANG).plot(overlay=True).axes
    assert texts(axes, "label") == ["1", "2", "3"] and len(texts(axes, "equation")) == 2
    (axes,) = svmdsl.load("soft_margin").solve(clouds(0, 16, 2)).plot().axes
    assert not texts(axes, "label") + texts(axes, "equation")


def test_a_proved_regression_has_its_equation_in_fractions():
    table = pd.DataFrame({"hours": [0, 3], "left": [0.0, 1]})
    (axes,) = svmdsl.load("svr").solve(table, label="left", exact=True).plot().axes
    assert texts(axes, "equation") == ["left = (4/15) hours + 1/10"]


def test_all_the_rows_may_lie_at_two_places():
    data = {"X": np.repeat([[0.0, 0], [2, 0]], 7, axis=0), "y": np.repeat([-1, 1], 7)}
    (axes,) = svmdsl.load("hard_margin").solve(data).plot().axes
    assert len(texts(axes, "label")) == 2 and texts(axes, "equation") == ["x1 - 1 = 0"]


@pytest.mark.parametrize(
    ("model", "multiplier", "line"),
    [
        ("soft_margin", "1/4", "(1/2) x1 + (1/2) x2 - 2 = 0"),
        ("soft_margin_dual", "1/4", "(1/2) x1 + (1/2) x2 - 2 = 0"),
        ("hard_margin", "√(1/8)", "(1/2) x1 + (1/2) x2 - 2 = 0"),
        ("max_margin", "1/2", "√(1/2) x1 + √(1/2) x2 - √(8) = 0"),
    ],
)
def test_a_proved_result_is_labelled_in_fractions(model, multiplier, line):
    alone = svmdsl.load(model).solve(LI_HANG, exact=True)
    for shown in (alone, svmdsl.compare([model], LI_HANG, exact=True)):
        (axes,) = shown.plot().axes
        assert texts(axes, "label") == [f"1 ({multiplier})", "2", f"3 ({multiplier})"]
        assert texts(axes, "equation") == [line]
