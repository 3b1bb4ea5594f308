"""Pictures as files and in notebooks, and users' text in them."""

import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.text import Text

import svmdsl
from svmdsl.report import pictures
from svmdsl.report.pictures import fonts

pytestmark = pytest.mark.filterwarnings("error")


def picture(first="a", second="b", column="u"):
    frame = pd.DataFrame({column: [3, 4, 1], "v": [3, 3, 1], "y": [first, first, second]})
    return svmdsl.load("hard_margin").solve(frame).plot()


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.b.Pdf", b"%PDF")]
)
def test_formats(tmp_path, name, start):
    figure = picture()
    assert pictures.saved(figure, tmp_path / name, ()) is figure
    assert [file.read_bytes()[: len(start)] for file in tmp_path.iterdir()] == [start]


@pytest.mark.parametrize("name", ["a.jpg", "png", "a.png.txt", ""])
def test_other_endings_are_refused(name):
    with pytest.raises(svmdsl.SvmError, match=r"\.png, \.svg or \.pdf"):
        pictures.check_format(name)


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(svmdsl.SvmError, match="cannot write"):
        pictures.saved(picture(), tmp_path / "no" / "a.png", ())


def test_names_stay_text(tmp_path):
    names = "_hidden", r"$\nonsense{$"
    figure = picture(*names, column="<script>--></script>")
    assert set(names) <= set(legend(figure))
    assert figure.axes[0].get_xlabel() == "<script>--></script>"
    pictures.saved(figure, tmp_path / "a.svg", ())
    assert not [e for e in ElementTree.parse(tmp_path / "a.svg").iter() if "script" in e.tag]


def test_a_font_that_was_removed_is_passed_over(tmp_path, monkeypatch, caplog):
    gone = font_manager.FontEntry(str(tmp_path / "gone.ttf"), "A Sans That Is Gone", weight=400)
    fonts = font_manager.fontManager
    monkeypatch.setattr(fonts, "ttflist", [gone, *fonts.ttflist])
    picture("\U00030001", "b")
    assert not caplog.records


def test_any_letters_are_drawn_or_spelt_out(tmp_path, caplog):
    figure = picture("猫", "bell\x07\u202e", column="重さ 😀 \U00030000")
    assert r"bell\x07\u202e" in legend(figure)
    assert {"猫", r"\u732b"} & set(legend(figure))
    pictures.saved(figure, tmp_path / "a.pdf", ())
    assert not caplog.records


def test_long_names_fit_and_stay_apart():
    figure = picture("x" * 500 + "1", "x" * 500 + "2", column="long name " * 50)
    assert [name[-2:] for name in legend(figure)[:2]] == ["x1", "x2"]
    figure.draw_without_rendering()
    for text in figure.findobj(lambda a: isinstance(a, Text) and len(a.get_text()) > 20):
        box = text.get_window_extent()
        assert 0 <= box.x0 < box.x1 <= figure.bbox.x1


def test_wrapping():
    assert fonts.fitted("one two three", 7, 2) == ["one two", "three"]
    assert fonts.fitted("abcdefghijkl", 9, 1) == ["abcde…jkl"]


def test_classes_differ_in_colour_and_in_shape():
    first, second = picture().legends[0].legend_handles[:2]
    assert first.get_color() != second.get_color() and first.get_marker() != second.get_marker()


def test_a_notebook_gets_one_image_and_no_setting_changes():
    from IPython.core.formatters import DisplayFormatter

    before = matplotlib.rcParams.copy()
    shown, _ = DisplayFormatter().format(picture())
    assert shown.keys() == {"text/plain", "image/png"}
    assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.slow
def test_pyplot_is_never_loaded():
    """On a solver that does without Pyomo, which loads pyplot for its own ends."""
    code = (
        "import svmdsl, sys;"
        "svmdsl.load('hard_margin').solve('separable', solver='clarabel').plot()._repr_png_();"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")
