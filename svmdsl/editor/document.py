"""One version of an open file. Each part is worked out when it is first asked for."""

from functools import cached_property

from svmdsl.diagnostics import Analysis, analyse
from svmdsl.editor.names import Names
from svmdsl.editor.positions import Positions
from svmdsl.errors import Source, SvmError
from svmdsl.language import Program
from svmdsl.language.reading import source_of


class Document:
    """A text as it was typed, with its analysis, its names and the editor's places in it."""

    def __init__(
        self, text: str, name: str, encoding: str = "utf-16", sound: Program | None = None
    ) -> None:
        self.text, self.name = text, name
        self.positions = Positions(text, encoding)
        self.sound = sound
        """The last version of the model that had no error or warning."""

    @cached_property
    def analysis(self) -> Analysis:
        try:
            source = source_of(self.text, self.name)
        except SvmError as error:  # It is too long to be a model.
            return Analysis(Source(self.name, ""), [], [], {}, None, [error])
        found = analyse(source, self.sound)
        self.sound = self.sound if found.diagnostics else found.program
        return found

    @cached_property
    def names(self) -> Names:
        return Names(self.analysis)
