"""A model that is not convex as it is written, as a convex one that has a dual.

A model that maximises a margin is divided through by that margin if it can be. Otherwise a
constraint such as `norm(w) == 1` is relaxed to `norm(w) <= 1`. A variable that appears only as its
square is replaced by that square.
"""

from dataclasses import replace
from typing import Any

from svmdsl.duality.lagrangian import refusal
from svmdsl.language import Program, parse, unparse
from svmdsl.language import tree as t
from svmdsl.language.spellings.applications import application
from svmdsl.language.walk import mapped, walk
from svmdsl.normal import in_squares, trees
from svmdsl.normal.margins import GAIN, Divided, divided_by_margin, spheres
from svmdsl.normal.names import Names
from svmdsl.wording import listing


def made_convex(program: Program) -> tuple[Program, list[str]]:
    """Return the model to take the dual of, and the sentences that tell how it was changed."""
    if divided := divided_by_margin(program):
        held = program.constraints.get(divided.sphere.name or "")
        if _strict(program) or held is None or held.operators == ("==",):
            return _renamed(program, divided)
    program, notes = _in_squares(program)
    found, changes = list(spheres(program)), list[tuple[t.Statement, t.Statement]]()
    for sphere in found:
        if (row := program.constraints[sphere.name or ""]).operators == ("==",):
            operator = "<=" if sphere.side == 1 else ">="
            changes.append((row, replace(row, operators=(operator,))))
            text, bound = unparse(sphere.length), unparse(sphere.size)
            notes.append(
                f"`{text} == {bound}` is not convex, so it was relaxed to `{text} <= {bound}`"
                f" first. Where `{text}` then comes out below `{bound}`, the optimal value is only"
                " a bound on the model's, and the solution is not the model's."
            )
    is_margin_model = found and program.all(t.Objective)[0].sense == "maximize"
    for var, domain in _strict(program) if is_margin_model else ():
        changes.append((var, replace(var, domain=replace(domain, lower_strict=False))))
        notes.append(f"If `{var.name}` comes out at its lower bound, the model is infeasible.")
    return trees.restated(program, changes), notes


def _strict(program: Program) -> list[tuple[t.Var, t.Domain]]:
    """List the variables that have a strict lower bound, with their domains."""
    return [(e, e.domain) for e in program.all(t.Var) if e.domain and e.domain.lower_strict]


def norm_squared(program: Program) -> tuple[Program, t.Expr | None]:
    """If the model minimises a norm, put half its square in its place. Return the model, and that
    norm."""
    (goal,), two = program.all(t.Objective), trees.number(2)
    outer = application(value := trees.inlined(goal.value, {}))
    if not outer or not (outer.is_norm or outer.root_of == "argument") or goal.sense != "minimize":
        return program, None
    half = trees.join("/", t.Binary("^", goal.value, two, span=value.span), two)
    return trees.restated(program, [(goal, replace(goal, value=half))]), goal.value


def _renamed(program: Program, divided: Divided) -> tuple[Program, list[str]]:
    """Restate the divided model, with new names for the variables that scale and lets for the old
    ones."""
    names, after, sphere = Names(program), divided.program, divided.sphere
    margin = divided.margin or names.new("M")
    for node in walk(*program.statements):
        if isinstance(node, t.Dual):
            fix = "read it from the model itself"
            raise refusal(f"dividing by {margin} changes this multiplier", node.span, fix)
    new = {name: names.new(name) for name, power in divided.variables.items() if power}
    own_names = {name: row.name for name, row in program.constraints.items()}
    own_names |= {} if divided.margin else {GAIN: names.new("margin")}
    rows = [replace(row, name=own_names[name]) for name, row in after.constraints.items()]
    length = _with_names(sphere.length, new)
    width = sphere.root(trees.join("/", sphere.size, length))
    lets = [t.Let(old, trees.join("*", t.Name(margin), t.Name(own))) for old, own in new.items()]
    problem = [*after.all(t.Var), t.Objective("minimize", sphere.length), *rows]
    after = _restated(program, problem, new, [t.Let(margin, width), *lets], f"divided by {margin}")
    goal = f"`{unparse(program.all(t.Objective)[0].value)}`"
    if sphere.name:
        goal += f" with `{unparse(replace(program.constraints[sphere.name], name=None))}`"
    note = (
        f"The model was divided through by `{margin}` first:"
        f" {listing([f'`{own}` is `{old} / {margin}`' for old, own in new.items()])}. In place of"
        f" maximising {goal}, it minimises `{unparse(length)}`, and `{margin}` is"
        f" `{unparse(width)}`."
    )
    return after, [note]


def _in_squares(program: Program) -> tuple[Program, list[str]]:
    """Restate the model with a new variable for the square of each that appears only squared."""
    after, squared = in_squares(program)
    if not squared:
        return program, []
    new = {name: Names(program).new(f"{name}_squared") for name in squared}
    sizes = {old: trees.call("max", trees.number(0), t.Name(own)) for old, own in new.items()}
    lets = [t.Let(old, trees.call("sqrt", size)) for old, size in sizes.items()]
    problem = [*after.all(t.Var), *after.all(t.Objective), *after.all(t.Constraint)]
    notes = [f"`{old}` appears only squared, so `{new[old]}` stands for `{old}^2`." for old in new]
    return _restated(program, problem, new, lets, "in squares"), notes


def declarations(program: Program) -> tuple[list[t.Declaration], list[t.Declaration]]:
    """Return the declarations that are known before the solve, and the lets that are not."""
    own = [each for each in program.statements if isinstance(each, t.Declaration)]
    known = [each for each in own if program.symbols[each.name].is_known]
    return known, [each for each in own if each not in known and not isinstance(each, t.Var)]


def _restated(
    program: Program, problem: list[t.Statement], new: dict[str, str], lets: list[t.Let], title: str
) -> Program:
    """Return the model with another problem, whose variables get new names. The lets give the old
    variables back."""
    known, later = declarations(program)
    reported = (*later, *program.all(t.Decision), *program.all(t.Score))
    statements = (*known, *(_with_names(each, new) for each in problem), *lets, *reported)
    text = unparse(replace(program, description="", statements=statements))
    return parse(text, f"{program.source.name}, {title}")


def _with_names(node: Any, new: dict[str, str]) -> Any:
    """Rename the variables in a node."""
    if isinstance(node, t.Var) or (isinstance(node, t.Name) and node.symbol.kind == "var"):
        return replace(node, name=new.get(node.name, node.name))
    return mapped(node, lambda child: _with_names(child, new))
