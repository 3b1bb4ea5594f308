"""The samples that ship with svmdsl."""

from __future__ import annotations

from pathlib import Path

_DESCRIPTIONS = {
    "separable": "Two clouds in the plane that a tilted line separates",
    "overlapping": "Two clouds in the plane that overlap a little, so no line separates them",
    "rings": "One class in a ring round the other, which needs a curved boundary",
}


def samples() -> dict[str, str]:
    """Each shipped sample's name and description."""
    return dict(_DESCRIPTIONS)


def sample_path(name: str) -> Path:
    return Path(__file__).with_name("samples") / f"{name}.csv"
