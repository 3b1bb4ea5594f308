"""The colours, shapes and labels of a picture, and its legend."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from svmdsl.problem import Array
from svmdsl.report.pictures.fonts import write
from svmdsl.study.grouping import evenly

BLACK, GREY, FAINT = "#1a1a1a", "#595959", "#b3b3b3"
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555")
"""The colours are from Okabe and Ito's set, which colour-blind readers can tell apart. Shapes
differ as well."""
SHAPES = ("o", "^", "s", "D", "v", "P", "X", "p", "<", ">", "h", "d")
DASHES = ((0, (5, 2.5)), (0, (1, 1.5)), (0, (6, 2, 1, 2)), (0, (10, 3)), (0, (6, 2, 1, 2, 1, 2)))
MOST_CLASSES = len(SHAPES)
"""The legend names at most this many classes."""
FIRST = ("boundary", "band's edge", "fit", "predicted = true", "tube", "slack", "support vector")
"""These marks come first in the legend, after the classes."""
LETTERS = 46
"""The letters of small text that fit across a panel."""

UNLABELLED = "no label"

T = TypeVar("T")
Style = dict[str, Any]
"""Keyword arguments for a matplotlib line."""


@dataclass
class Legend:
    """What goes under a picture: the classes and marks that its panels have used so far, and any
    notes. A class looks the same in every panel."""

    classes: dict[str, int] = field(default_factory=dict)
    marks: dict[str, Artist] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def at_most(self, items: list[T], most: int, noun: str) -> list[T]:
        """Choose at most so many of the things to draw, and add a note if any are left out."""
        if len(items) > most:
            self.notes.append(f"It shows {most} of {len(items)} {noun}.")
        return evenly(items, most)

    def of_class(self, name: str) -> tuple[str, str]:
        """Give a class's colour and shape."""
        place = self.classes.setdefault(name, len(self.classes))
        if name == UNLABELLED:
            return GREY, "."
        return COLOURS[place % len(COLOURS)], SHAPES[place % len(SHAPES)]

    def line(self, name: str, **style: Any) -> None:
        self.marks.setdefault(name, Line2D([], [], **style))

    def plot(self, axes: Axes, name: str, across: Any, up: Any, **style: Any) -> None:
        """Draw a line or some markers, and name them in the legend."""
        axes.plot(across, up, **{"gid": name, **style})
        self.line(name, **style)

    def curves(self, axes: Axes, name: str, curves: list[Array], **style: Any) -> None:
        """Draw some curves in one style, and name them in the legend, if there are any."""
        if curves:
            axes.add_collection(LineCollection(curves, **{"gid": name, **style}), autolim=False)
            self.line(name, **style)

    def entries(self) -> list[tuple[str, Artist]]:
        found: list[tuple[str, Artist]] = []
        for name in list(self.classes)[:MOST_CLASSES]:
            colour, shape = self.of_class(name)
            found.append((name, Line2D([], [], ls="", marker=shape, color=colour, ms=6.5)))
        if (more := len(self.classes) - MOST_CLASSES) > 0:
            found.append((f"and {more} more", Line2D([], [], ls="")))
        return found + sorted(self.marks.items(), key=lambda mark: mark[0] not in FIRST)


def label_axes(axes: Axes, across: str, up: str) -> None:
    axes.set_facecolor("white")
    axes.grid(False)
    axes.spines[:].set(color=FAINT, linewidth=0.8)
    axes.tick_params(which="both", color=FAINT, labelcolor=GREY, labelsize=9)
    # An offset such as 1e6 is moved to the left, away from the heading.
    axes.yaxis.get_offset_text().set(horizontalalignment="right", fontsize=8)
    write(axes.set_xlabel("", color=BLACK, fontsize=10), across, LETTERS - 2, 2)
    write(axes.set_ylabel("", color=BLACK, fontsize=10), up, LETTERS - 10, 2)


def as_percent(share: float, _: object) -> str:
    """Label a tick of an axis of shares."""
    return f"{100 * share + 0.0:g}%"


def set_heading(axes: Axes, title: str, remarks: list[str]) -> None:
    """Write a title, and a line of small text under it for each remark."""
    for place, remark in enumerate(reversed(remarks)):
        text = axes.annotate("", (0, 1), (0, 6 + 12 * place), "axes fraction", "offset points")
        write(text, remark, LETTERS + 6).set(color=GREY, size=9)
    pad = 8 + 12 * len(remarks)
    heading = axes.set_title("", loc="left", y=1, pad=pad, color=BLACK, size=11, weight="bold")
    write(heading, title, LETTERS - 10, 2)


def set_message(axes: Axes, words: str) -> None:
    """Write a few lines in a box in the middle of a panel."""
    background = {"boxstyle": "round,pad=0.6", "fc": "white", "ec": FAINT, "alpha": 0.93}
    text = axes.text(0.5, 0.5, "", transform=axes.transAxes, ha="center", va="center", size=9.5,
                     color=BLACK, bbox=background, zorder=7, linespacing=1.35)  # fmt: skip
    write(text, words, LETTERS - 10, 8)
