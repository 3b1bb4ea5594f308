"""Building a model's Lagrangian: a multiplier for each constraint, piece and bound."""

from dataclasses import replace

from svmdsl.atoms.signs import NOT_NEGATIVE
from svmdsl.duality import restating
from svmdsl.duality.conjugates import replace_pieces
from svmdsl.duality.domains import Domains
from svmdsl.duality.hinges import Hinges
from svmdsl.duality.lagrangian import Lagrangian, Variable
from svmdsl.duality.refusals import refusal
from svmdsl.language import Program, walk
from svmdsl.language import tree as t
from svmdsl.language.spellings.applications import application
from svmdsl.normal import expanded, trees
from svmdsl.normal.assumptions import assumptions
from svmdsl.normal.expansion import Expander
from svmdsl.normal.names import Names
from svmdsl.normal.problem import Relation
from svmdsl.normal.terms import minus, scaled, single


def lagrangian(program: Program, greek: bool = False) -> Lagrangian:
    """Build the model's Lagrangian. With `greek`, the multipliers are Greek letters."""
    _require_continuous(program)
    _require_single_values(program)
    program, premises = restating.made_convex(program)
    program, norm = _norm_squared(program)
    signs = Domains(program)
    problem = expanded(program, expander=Expander(program, Hinges(signs)))
    for each in problem.unread:
        raise refusal(each.reason, each.span, each.error.help)
    names = Names(program, greek)
    found = Lagrangian(program, names, signs, problem.pieces, problem.sense, norm, premises)
    found.assumed = assumptions(problem, for_dual=True)
    for name, own in problem.variables.items():
        if own.strict:
            raise refusal("this bound is strict", own.domain.span, "write >= or <=")
        bounds = {side: e for side, e in ((1, own.lower), (-1, own.upper)) if e is not None}
        found.variables[name] = Variable(own.entry, own.guards, own.psd, bounds)
    found.add(problem.objective)
    for relation in problem.relations:
        _add_relation(found, relation)
    replace_pieces(found)
    for variable in found.variables.values():
        _add_bounds(found, variable)
    return found


def _require_continuous(program: Program) -> None:
    """Refuse a model that is not one continuous problem with an objective."""
    for then in program.all(t.Then):
        fix = "put one problem in a file of its own, with what it needs from the others as data"
        raise refusal("the model has several problems", then.span, fix)
    for var in program.all(t.Var):
        if var.domain and (var.domain.integer or var.domain.members):
            fix = "for the dual of its relaxation, give it an interval such as in [0, 1]"
            raise refusal(f"`{var.name}` is not continuous", var.domain.span, fix)
    if program.objective is None:
        first = next(iter(program.all(t.Constraint)), program.statements[-1])
        fix = "add `minimize 0`, and use >= or <= in every inequality"
        raise refusal("the model has no objective", first.span, fix)


def _require_single_values(program: Program) -> None:
    """Refuse a comparison of whole arrays, which the dual's text could not tell from one of
    entries."""
    parts = program.all(t.Var) + program.all(t.Objective) + program.all(t.Constraint)
    for node in walk(*(trees.inlined(each, {}) for each in parts)):
        if isinstance(node, t.Compare) and node.is_whole:
            fix = "compare single values, as in norm(p - q) == 0"
            raise refusal("this condition compares whole arrays", node.span, fix)


def _norm_squared(program: Program) -> tuple[Program, t.Expr | None]:
    """If the model minimises a norm, put half its square in its place. Return the model, and that
    norm."""
    (goal,) = program.all(t.Objective)
    value = trees.inlined(goal.value, {})
    outer = application(value)
    if not outer or not (outer.is_norm or outer.root_of == "argument") or goal.sense != "minimize":
        return program, None
    square = t.Binary("^", goal.value, trees.number(2), span=value.span)
    half = replace(goal, value=trees.join("/", square, trees.number(2)))
    statements = tuple(half if each is goal else each for each in program.statements)
    return replace(program, statements=statements), goal.value


def _add_relation(found: Lagrangian, relation: Relation) -> None:
    """Add a constraint to the Lagrangian, with a multiplier that is named after it."""
    if relation.operator == ">":
        raise refusal("this inequality is strict", relation.span, "write >= or <=")
    written, link = found.program.constraints[relation.name], relation.link
    wanted, purpose = relation.name.replace("constraint ", "u"), relation.name
    if len(written.operators) == 2 and "==" not in written.operators:
        end = "lower" if (link == 0) == relation.flipped else "upper"
        wanted, purpose = f"{wanted}_{end}", f"the {end} end of {purpose}"
    elif len(written.operators) > 1:
        wanted, purpose = f"{wanted}_{link + 1}", f"link {link + 1} of {purpose}"
    name, is_signed = found.names.multiplier(wanted, own=written.name), relation.operator != "=="
    turn = 1 if is_signed else found.sense
    sign = -1 if relation.flipped else turn
    found.duals[written.name or ""] = sign * found.sense, name
    body = scaled(relation.body, turn)
    shown = single(trees.join("-", *relation.sides[::sign])) if found.has_piece(body) else None
    new = found.multiplier(name, purpose, relation.at, is_signed, relation.guards)
    found.add_row(new, body, relation.guards, shown)


def _add_bounds(found: Lagrangian, variable: Variable) -> None:
    """Add a variable's bounds to the Lagrangian. A variable that is not squared keeps one bound,
    which needs no multiplier in the dual."""
    name, bounds = variable.entry.name, variable.bounds
    from_zero = variable.square and bounds == {1: ()}
    if from_zero and found.signs.of(scaled(found.slope(variable), -1)) <= NOT_NEGATIVE:
        bounds.clear()  # Its best value is never below 0 anyway.
    for side in list(bounds)[0 if variable.square or variable.psd else 1 :]:
        price_bound(found, variable, side)
    if variable.psd:
        own = found.names.multiplier(f"{name}_psd")
        new = found.multiplier(own, f"{name} being semidefinite", variable.at, False)
        new.psd = True
        found.add_row(new, single(variable.entry), ())


def price_bound(found: Lagrangian, variable: Variable, side: int) -> str:
    """Move the lower (1) or upper (-1) bound into the Lagrangian. Return its multiplier's name."""
    name, end = variable.entry.name, "lower" if side == 1 else "upper"
    own = found.names.multiplier(f"{name}_{end}")
    new = found.multiplier(own, f"the {end} bound on {name}", variable.at, True, variable.guards)
    body = scaled(minus(single(variable.entry), variable.bounds.pop(side)), side)
    found.add_row(new, body, variable.guards)
    return own
