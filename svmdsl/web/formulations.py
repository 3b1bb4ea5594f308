"""A formulation as the page sends it, and what its editor shows."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from pygments.token import STANDARD_TYPES

from svmdsl import backends, language
from svmdsl.backends.pyomo_any import PREFIX
from svmdsl.diagnostics import analyse
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.reading import edited, source_of
from svmdsl.language.walk import literal
from svmdsl.model import Model
from svmdsl.notebook.lexer import SvmLexer

_NAME = re.compile(r"\w[\w-]{0,59}")
_VALUE = re.compile(r"-?\d+(/\d+|(\.\d+)?(e[-+]\d+)?)")


@dataclass(frozen=True)
class Formulation:
    """A model's text with its settings. The name is that of its file, without `.svm`."""

    name: str
    text: str
    kernel: str | None
    solver: str
    params: tuple[tuple[str, str], ...]
    """Each value is text, as on the command line, so that a fraction stays exact."""

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """Read a formulation from a request. Nothing in it can name a file or a program."""
        name, kernel, solver = given["name"], given.get("kernel"), given.get("solver", "auto")
        if not _NAME.fullmatch(name):
            raise SvmError("a formulation's name may have only letters, digits, _ and -")
        if solver not in solvers():
            raise SvmError(f"the workbench has no solver {solver}", help="choose auto")
        params = tuple((key, str(value)) for key, value in given.get("params", {}).items())
        if not all(_VALUE.fullmatch(value) for _, value in params):
            raise SvmError("a parameter's value is one number, or a fraction such as 1/3")
        return cls(name, given["text"], None if kernel == "linear" else kernel, solver, params)

    @property
    def model(self) -> Model:
        return _parsed(self.name, self.text).with_kernel(self.kernel)

    @property
    def values(self) -> dict[str, Any]:
        """The values of those parameters that the model has. The page remembers others too, since
        they may return when the text or the kernel changes again."""
        return {name: value for name, value in self.params if name in self.model.parameters}


def formulations_in(request: dict[str, Any]) -> list[Formulation]:
    return [Formulation.of(each) for each in request["formulations"]]


@lru_cache(16)
def _parsed(name: str, text: str) -> Model:
    return Model(language.parse(text, f"{name}.svm"), name)


@lru_cache(1)
def solvers() -> list[str]:
    """List the solvers that the page may name: those that are installed, but no `pyomo:NAME`."""
    installed = (each.name for each in backends.available() if each.version())
    return ["auto", *(name for name in installed if not name.startswith(PREFIX))]


@lru_cache(16)
def checked(formulation: Formulation) -> dict[str, Any]:
    """Give the colours of a text, its mistakes and warnings, and if it is valid its parameters.
    Places are counted in characters."""
    text, params = formulation.text, None
    try:
        analysis = analyse(source_of(text, f"{formulation.name}.svm"))
    except SvmError as error:
        return {"tokens": [], "diagnostics": [_diagnostic(error)], "params": None}
    diagnostics = list(analysis.diagnostics)
    try:
        if analysis.program:
            params = [_param(each) for each in formulation.model.program.all(tree.Param)]
    except SvmError as error:
        diagnostics.insert(0, error)
    words = SvmLexer().get_tokens_unprocessed(text)
    return {
        "tokens": [(start, len(word), STANDARD_TYPES[kind]) for start, kind, word in words],
        "diagnostics": [_diagnostic(each) for each in diagnostics],
        "params": params,
    }


def _diagnostic(error: SvmError) -> dict[str, Any]:
    """Describe a mistake or a warning. `mended` is the whole text after its fix, if it has one."""
    span, edits = error.span, error.edits
    mended = edited(edits[0].span.source.text, edits) if edits else None
    place = {"start": span.start, "end": span.end, "line": span.line} if span else {}
    about = {"severity": error.severity, "message": error.message, "help": error.help}
    return {**about, **place, "mended": mended}


def _param(param: tree.Param) -> dict[str, Any]:
    """Give what a slider needs to know of a parameter. What is not a written number is None."""
    domain = param.domain or tree.Domain()
    nodes = {"default": param.default, "lower": domain.lower, "upper": domain.upper}
    return {
        "name": param.name,
        **{key: literal(node) for key, node in nodes.items()},
        "open": (domain.lower_strict, domain.upper_strict),
        "integer": domain.integer,
        "members": domain.members,
    }
