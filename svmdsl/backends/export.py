"""A problem as a file that other solvers read, written by Pyomo with legal names."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

from pyomo.repn.plugins.lp_writer import LPWriter
from pyomo.repn.plugins.mps import ProblemWriter_mps
from pyomo.repn.plugins.nl_writer import NLWriter

from svmdsl.backends.emitter import emit, identifier, portable, unlogged
from svmdsl.errors import SvmError
from svmdsl.files import FilePath, check_writable, replacing
from svmdsl.problem import Feature, Problem, features

LONGEST_NAME = 70
"""CBC stops at 100 characters, and an index has to fit too."""

NEGATED = "The objective is negated and minimised, as not every reader of MPS can maximise."

_MISREAD = re.compile(
    r"""(inf|nan|e[\de]).* | e
    | (min|max)(imi[sz]e|imum)? | st | subject | such | to | that | free | end | bounds?
    | bin(ary|aries)? | gen(erals?)? | int(egers?)? | semis? | sos[12]? | lazy | user
    | name | obj(sense|name) | rows | columns | rhs | ranges | endata | marker | indicators
    | quadobj | qc?matrix | [qc]section | one_var_constant""",
    re.IGNORECASE | re.VERBOSE,
)
"""The names that a reader would take for a number, an exponent or a keyword."""

_INDEX = str.maketrans("[]-", "()m")


def check_format(path: FilePath) -> None:
    """Raise an error unless the file's name ends in a format that can be written."""
    if Path(path).suffix.lower() not in _WRITERS:
        message = f"cannot tell which format to write from the name {path}"
        raise SvmError(message, help="end it in .lp, .mps or .nl")


def write_each(
    parts: Sequence[tuple[Problem, tuple[str, ...]]], path: FilePath, inputs: Sequence[Any] = ()
) -> tuple[tuple[Path, ...], tuple[str, ...]]:
    """Write each problem to a file, and return the files and the notes that they hold. The second
    problem goes to NAME-2, and so on.

    Either all the files are written or none is, and none may replace one of the `inputs`. The
    problems have no strict rows.
    """
    check_format(path)
    path = Path(path)
    writer, beside = _WRITERS[path.suffix.lower()]
    mains = [path, *(path.with_stem(f"{path.stem}-{k + 2}") for k in range(len(parts) - 1))]
    groups = [(main, *map(main.with_suffix, beside)) for main in mains]
    files, said = tuple(file for group in groups for file in group), tuple[str, ...]()
    check_writable(files, inputs)
    # Pyomo would warn of a constant objective.
    with unlogged("pyomo.core"), ExitStack() as stack:
        for (problem, notes), group in zip(parts, groups, strict=True):
            if writer is not _nl:
                _refuse_formulas(problem, path.suffix.lower())
            if writer is _mps and problem.maximize:
                problem, notes = replace(problem, maximize=False), (*notes, NEGATED)
            scratch = [stack.enter_context(replacing(file)) for file in group]
            model = emit(portable(problem), _legal).model
            # Each note is one line of ASCII, so that no part of it can leave its comment.
            writer(model, [note.encode("unicode_escape").decode() for note in notes], *scratch)
            said += notes
    return files, said


def _refuse_formulas(problem: Problem, suffix: str) -> None:
    places = features(problem)
    for feature in (Feature.EXPONENTIAL, Feature.POWER):
        if feature in places and Feature.SEMIDEFINITE not in places:
            message = f"an {suffix} file cannot hold {feature.value}"
            raise SvmError(message, places[feature], help="end the file's name in .nl, which can")


def _legal(name: str) -> str:
    """Return the name in ASCII, in a form that no reader mistakes for anything else."""
    text = "".join(map(_spelt, unicodedata.normalize("NFKD", identifier(name))))[:LONGEST_NAME]
    return f"_{text}" if _MISREAD.fullmatch(text) else text


def _spelt(letter: str) -> str:
    if letter.isascii():
        return letter
    if unicodedata.combining(letter):
        return ""
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, "")):
        word = greek[2].lower().replace("lamda", "lambda")
        return word if greek[1] == "SMALL" else word.capitalize()
    return f"u{ord(letter):04x}"


def _comment(mark: str, notes: Sequence[str]) -> str:
    return "".join(f"{mark} {line}\n" for note in notes for line in textwrap.wrap(note, 76))


def _label(entry: Any) -> str:
    """Return the label of a variable or a row. Pyomo wraps a row's label in `c_l_` and `_`, so it
    is put in braces, which let `_unwrapped` find it."""
    label = str(entry.getname()).translate(_INDEX)
    return f"{{{label}}}" if entry.ctype.__name__ == "Constraint" else label


def _unwrapped(text: str) -> str:
    return re.sub(r"c_[elu]_\{(\S+)\}_", r"\1", text)


def _lp(model: Any, notes: Sequence[str], file: Path) -> None:
    text = StringIO()
    LPWriter().write(model, text, labeler=_label)
    body = _unwrapped(text.getvalue()).partition("\n")[2]
    body = body.replace(" ^ 2\n", "^2\n")  # SCIP reads a square only without the spaces.
    file.write_text(_comment("\\", notes) + body, encoding="ascii")


def _mps(model: Any, notes: Sequence[str], file: Path) -> None:
    # Without all the bounds, a variable with only quadratic terms is never declared.
    options = {"labeler": _label, "include_all_variable_bounds": True, "skip_objective_sense": True}
    ProblemWriter_mps(int_marker=True)(model, str(file), lambda _: True, options)
    body = _unwrapped(file.read_text(encoding="ascii"))
    # CBC takes the file for fixed columns unless told, and GLPK takes 10E20 for a real bound.
    body = re.sub(r"(?m)^(NAME .*)", r"\1 FREE", body, count=1)
    body = re.sub(r"(?m)^ LI (BOUND \S+) -10E20$", r" MI \1", body)
    body = re.sub(r"(?m)^ UI (BOUND \S+) 10E20$", r" PL \1", body)
    # Pyomo repeats this header for each block of sets, which SCIP refuses.
    before, header, sets = body.partition("\nSOS\n")
    body = before + header + sets.replace(header, "\n") if header else body
    file.write_text(_comment("*", notes) + body, encoding="ascii")


def _nl(model: Any, notes: Sequence[str], file: Path, row: Path, col: Path) -> None:
    text = StringIO()
    as_written = {"linear_presolve": False, "scale_model": False, "skip_trivial_constraints": False}
    with open(row, "w", encoding="ascii") as rows, open(col, "w", encoding="ascii") as columns:
        NLWriter().write(model, text, rows, columns, symbolic_solver_labels=True, **as_written)
    # The format has comments only at the ends of lines.
    first, _, rest = text.getvalue().partition("\n")
    file.write_text(f"{first.partition('#')[0]}# {' '.join(notes)}\n{rest}", encoding="ascii")


_WRITERS: dict[str, tuple[Callable[..., None], tuple[str, ...]]] = {
    ".lp": (_lp, ()),
    ".mps": (_mps, ()),
    ".nl": (_nl, (".row", ".col")),
}
