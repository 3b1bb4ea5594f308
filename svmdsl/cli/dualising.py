"""The command that derives a model's dual."""

from typing import Annotated

from typer import Option

from svmdsl.cli import console, outputs
from svmdsl.cli.options import ModelName
from svmdsl.files import write_text


def dual(
    model: ModelName,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write it to this file.")
    ] = None,
) -> None:
    """Print a model's Lagrangian dual, as a model that can be solved."""
    from svmdsl.model import load

    outputs.check([output], [model])
    text = load(model).dual().source
    if output is None:
        console.write(console.harmless(text.rstrip("\n")))
        return
    write_text(output, text)
    console.show(f"wrote {output}")
