"""What is valid but surely not meant. Each rule reads structure, and is silent when in doubt."""

from __future__ import annotations

from svmdsl.diagnostics.finding import ModelWarning
from svmdsl.diagnostics.influence import Influence
from svmdsl.diagnostics.labels import WrongSide, margin_warnings, product_warnings, target_warnings
from svmdsl.diagnostics.sketch import Sketch
from svmdsl.diagnostics.slacks import slack_warnings
from svmdsl.diagnostics.unused import unused_warnings
from svmdsl.language import tree as t
from svmdsl.language.checking.superscripts import raised_to_index


def warnings_for(program: t.Program) -> list[ModelWarning]:
    """The model's warnings, in the order of the text."""
    found = [*target_warnings(program), *unused_warnings(program)]
    for statement in program.statements:
        if error := raised_to_index(statement, program.symbols.get):
            found.append(ModelWarning(*error.args))
    sketch = Sketch(program)
    for place, stage in enumerate(program.stages if program.matrix else ()):
        influence = Influence(sketch, place)
        demands = list(influence.demands())
        margins = list(margin_warnings(program, demands, influence))
        found += [*margins, *product_warnings(program, demands)]
        # A constraint that is the wrong way round has its slack the wrong way round too.
        if not any(isinstance(each, WrongSide) for each in margins):
            for var in stage.variables:
                found += slack_warnings(program, var, demands, influence)
    return sorted(found, key=lambda each: each.span.start if each.span else 0)
