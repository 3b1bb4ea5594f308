"""The command that lays model files out."""

from typing import Annotated

from typer import Argument, Exit, Option

from svmdsl.cli import console, exits
from svmdsl.errors import SvmError
from svmdsl.files import write_text


def fmt(
    files: Annotated[list[str], Argument(metavar="FILE...", help=".svm files.")],
    check: Annotated[
        bool, Option("--check", help="Write nothing, and exit with 1 if a file would change.")
    ] = False,
) -> None:
    """Lay model files out as the shipped models are. Only white space changes."""
    from svmdsl.language.printing.formatting import formatted
    from svmdsl.language.reading import read_text

    code = 0
    for file in files:
        try:
            text = read_text(file)
            if (tidy := formatted(text, file)) == text:
                continue
            if check:
                code = code or exits.DIFFERENT
            else:
                write_text(file, tidy)
            console.show(f"{'would format' if check else 'formatted'} {file}")
        except SvmError as error:
            console.complain(error)
            code = exits.BAD_INPUT
    raise Exit(code)
