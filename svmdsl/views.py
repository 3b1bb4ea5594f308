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
    """The ways to show a study, and where the argument is `shown`, a `Result` too."""

    def picture(
        self, shown: Any, overlay: bool, path: FilePath | None, inputs: Iterable[str]
    ) -> Figure:
        """Draw a figure, and write it to any `path`, which may not be one of the `inputs`."""

    def frame(self, shown: Any) -> DataFrame: ...

    def fragment(self, shown: Any) -> str:
        """Write the HTML for a notebook's cell."""

    def table(self, study: Any, width: int) -> str: ...

    def csv(self, study: Any) -> str: ...

    def held_out(self, study: Any) -> str: ...

    def latex(self, study: Any) -> str: ...

    def page(self, study: Any, command: str | None) -> str: ...


provided: Callable[[], Views]
"""The function that gives the views. Its first call imports `report`."""
