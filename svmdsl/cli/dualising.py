"""The command that derives a model's dual."""

from typing import Annotated

from typer import Option

from svmdsl.cli import console, outputs
from svmdsl.cli.options import Kernel, ModelName
from svmdsl.files import write_text


def dual(
    model: ModelName,
    kernel: Kernel = None,
    steps: Annotated[bool, Option("--steps", help="Show how it is derived.")] = False,
    latex: Annotated[bool, Option("--latex", help="Typeset it, for amsmath and amssymb.")] = False,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write it to this file.")
    ] = None,
) -> None:
    """Print a model's Lagrangian dual, as a model that can be solved."""
    from svmdsl.model import load

    outputs.check([output], [model])
    primal = load(model).with_kernel(kernel)
    if steps:
        text = f"{primal.derivation().latex() if latex else primal.derivation()}\n"
    else:
        text = f"{primal.dual(greek=True).latex()}\n" if latex else primal.dual().source
    if output is None:
        console.write(console.harmless(text.rstrip("\n")))
        return
    write_text(output, text)
    console.show(f"wrote {output}")
