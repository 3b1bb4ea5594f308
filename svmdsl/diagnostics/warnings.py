"""What is valid but surely not meant. Each rule reads structure, and is silent when in doubt."""

from svmdsl.diagnostics.finding import ModelWarning
from svmdsl.diagnostics.influence import Influence
from svmdsl.diagnostics.labels import WrongSide, margin_warnings, product_warnings, target_warnings
from svmdsl.diagnostics.sketch import Sketch
from svmdsl.diagnostics.slacks import slack_warnings
from svmdsl.diagnostics.unused import unused_warnings
from svmdsl.language import tree as t
from svmdsl.language.checking.guesses import raised_to_index
from svmdsl.language.uses import uses


def warnings_for(program: t.Program, sketch: Sketch | None = None) -> list[ModelWarning]:
    """List a model's warnings, in the order of the text. `sketch` is the model's own, if one has
    been made already."""
    parts = (*program.all(t.Objective), *program.all(t.Constraint))
    solved = {name for each in parts for name in uses(program, each)}
    found = [*target_warnings(program, solved), *unused_warnings(program, solved)]
    for statement in (each for each in program.statements if "^" in each.span.text):
        if error := raised_to_index(statement, program.symbols.get):
            found.append(ModelWarning(*error.args))
    if matrix := program.matrix:
        sketch = sketch or Sketch(program)
        for problem, demands in sketch.problems:
            influence = Influence(sketch.program, problem, demands)
            margins = list(margin_warnings(sketch, influence))
            found += [*margins, *product_warnings(influence, matrix)]
            # A constraint that is the wrong way round has its slack the wrong way round too.
            if not any(isinstance(each, WrongSide) for each in margins):
                own = (var for var in program.all(t.Var) if var.name in problem.variables)
                found += (each for var in own for each in slack_warnings(influence, var))
    return sorted(found, key=lambda each: each.start)
