"""Options of the form NAME=VALUE, for the command line and the `%%svm` magic alike."""

from svmdsl.errors import SvmError


def pairs(given: list[str] | None, option: str, example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise SvmError(
                f"{option} needs a name, = and a value, and it was given {text!r}",
                help=f"write it as in {option} {example}",
            )
        if found.setdefault(name, value) != value:
            raise SvmError(
                f"{option} gives {name} twice, as {found[name]} and as {value}", help="keep one"
            )
    return found
