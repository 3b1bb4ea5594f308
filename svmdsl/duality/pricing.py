"""Building a model's Lagrangian: a multiplier for each constraint, piece and bound."""

from dataclasses import replace

from svmdsl.atoms.max import MAX
from svmdsl.atoms.signs import NOT_NEGATIVE
from svmdsl.duality import restating
from svmdsl.duality.conjugates import replace_pieces
from svmdsl.duality.domains import Domains
from svmdsl.duality.lagrangian import ENDS, Lagrangian, Variable, refusal
from svmdsl.language import Program, walk
from svmdsl.language import tree as t
from svmdsl.normal import expanded, trees
from svmdsl.normal.assumptions import assumptions
from svmdsl.normal.expansion import Expander
from svmdsl.normal.names import Names
from svmdsl.normal.pieces import Piece, Pieces, listed
from svmdsl.normal.problem import Relation
from svmdsl.normal.terms import Sum, has, minus, scaled, single


def lagrangian(program: Program, greek: bool = False) -> Lagrangian:
    """Build the model's Lagrangian. With `greek`, the multipliers are Greek letters."""
    _require_plain(program)
    program, premises = restating.made_convex(program)
    program, norm = restating.norm_squared(program)
    signs = Domains(program)
    problem = expanded(program, expander=Expander(program, _Hinges(signs)))
    for each in problem.unread:
        raise refusal(each.error.message, each.span, each.error.help)
    names = Names(program, greek)
    found = Lagrangian(program, names, signs, problem.pieces, problem.sense, norm, premises)
    found.assumed = assumptions(problem, for_dual=True)
    for name, own in problem.variables.items():
        if own.strict:
            raise refusal("this bound is strict", own.domain.span, "write >= or <=")
        found.variables[name] = Variable(own.entry, own.bounds, own.guards, own.psd, own.symmetric)
        found.variables[name].limits = dict(own.bounds)
    found.add(problem.objective)
    for relation in problem.relations:
        _add_relation(found, relation)
    replace_pieces(found)
    for variable in found.variables.values():
        _add_bounds(found, variable)
    return found


class _Hinges(Pieces):
    """A store that splits a `max` into hinges, by max(e, f) = f + max(0, e - f).

    Where that would hide the sign of a piece in f, and for a log-sum-exp, the arguments become one
    array.
    """

    def new(self, piece: Piece) -> Sum:
        conjugate, choices = piece.atom.conjugate, piece.arguments
        if not (conjugate and conjugate.sums_to_one and choices[1:]):
            return super().new(piece)
        best, *rest = sorted(choices, key=lambda e: (self.left_out(e) == e, not has(e, "primal")))
        if piece.atom is not MAX or any(self.left_out(each) != each for each in rest):
            index, sign = trees.fresh(len(choices)), piece.atom.sign([*map(self.signs.of, choices)])
            array = listed([*choices], index)
            found = super().new(replace(piece, arguments=(array,), over=(index,)))
            self.signs.declare(next(reversed(self)), sign)
            return found
        for each in rest:
            best = each + super().new(replace(piece, arguments=(minus(best, each), ())))
        return best


def _require_plain(program: Program) -> None:
    """Refuse a model that is not one continuous problem with an objective, or that compares whole
    arrays, which the dual's text could not tell from a comparison of entries."""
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
    parts = program.all(t.Var) + program.all(t.Objective) + program.all(t.Constraint)
    for node in walk(*(trees.inlined(each, {}) for each in parts)):
        if isinstance(node, t.Compare) and node.is_whole:
            fix = "compare single values, as in norm(p - q) == 0"
            raise refusal("this condition compares whole arrays", node.span, fix)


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
    for side in list(bounds)[0 if variable.square or variable.symmetric else 1 :]:
        price_bound(found, variable, side)
    if variable.psd:
        own = found.names.multiplier(f"{name}_psd")
        new = found.multiplier(own, f"`{name}` being semidefinite", variable.at, False)
        new.psd = True
        found.add_row(new, single(variable.entry), ())


def price_bound(found: Lagrangian, variable: Variable, side: int) -> str:
    """Move the lower (1) or upper (-1) bound into the Lagrangian. Return its multiplier's name."""
    name, end = variable.entry.name, ENDS[side]
    own = found.names.multiplier(f"{name}_{end}")
    new = found.multiplier(own, f"the {end} bound on `{name}`", variable.at, True, variable.guards)
    body = scaled(minus(single(variable.entry), variable.bounds.pop(side)), side)
    found.add_row(new, body, variable.guards)
    variable.prices.append(own)
    return own
