"""What a result or a comparison needs in order to show itself.

`report` reads results and studies, so they cannot import it. They ask here for its `Views`, which
the top of the package provides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from svmdsl.files import FilePath


class Views(Protocol):
    """`shown` is a `Result` or a `Study`."""

    def picture(
        self, shown: Any, overlay: bool, path: FilePath | None, inputs: Iterable[str]
    ) -> Figure:
        """A figure, which is also written to any path that is none of the input files."""

    def frame(self, shown: Any) -> DataFrame: ...

    def fragment(self, shown: Any) -> str:
        """HTML for a notebook's cell."""

    def table(self, study: Any, width: int) -> str: ...

    def csv(self, study: Any) -> str: ...

    def latex(self, study: Any) -> str: ...

    def page(self, study: Any, command: str | None) -> str: ...


provided: Callable[[], Views]
"""Gives the views, and loads them on its first call."""
