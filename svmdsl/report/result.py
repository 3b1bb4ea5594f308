"""`Result`: a solution that can show itself. Each view's libraries load when it is first used."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from svmdsl.results import Solution

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Result(Solution):
    """What a solve gives back. A part is None where it does not apply."""

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """A picture of the fit. With a path, it is also written as PNG, SVG or PDF."""
        from svmdsl.report import pictures

        return pictures.kept(pictures.of_solution(self), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted function, for `svmdsl.load_fit` and `svmdsl predict`."""
        from svmdsl import saving

        saving.save(self, path)

    def to_frame(self) -> DataFrame:
        """One row, with the columns of a comparison's frame."""
        from svmdsl.report import frames

        return frames.of_solution(self)

    def _repr_html_(self) -> str:
        from svmdsl.report.page import fragments

        return fragments.of_solution(self)
