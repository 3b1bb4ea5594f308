"""Labels that a model does not learn from as its decision supposes."""

import re
from collections.abc import Iterator

from svmdsl.diagnostics.finding import ModelWarning, RootCause, title
from svmdsl.diagnostics.influence import Influence, Mention
from svmdsl.diagnostics.sketch import Demand, Sketch
from svmdsl.errors import Edit, SvmError
from svmdsl.language import tree as t
from svmdsl.language.uses import uses

_MARGIN = "y[i] * (w @ X[i] + b) >= 1"
_REVERSED = {"<=": ">=", ">=": "<=", "≤": "≥", "≥": "≤"}


class WrongSide(RootCause):
    """A model gains from rows that its decision gets wrong."""


class UndeclaredClasses(ModelWarning):
    """The target is used as a sign, but is not declared to be one."""


def target_warnings(program: t.Program, solved: set[str]) -> Iterator[ModelWarning]:
    """Warn about labels that the problem never reads, or that no decision predicts. `solved`
    has the names that the objectives and constraints use."""
    if program.matrix is None or not (name := program.target or program.label_matrix):
        return
    span = program.symbols[name].span
    read = solved.union(*(uses(program, var) for var in program.all(t.Var)))
    derived = [each for each in program.all(t.Data) if each.name in read]
    if name not in read and not any(name in uses(program, each) for each in derived):
        fix = f"multiply each row's score by its label, as in {_MARGIN}"
        if program.task != "binary":
            fix = f"compare each row's score with {name}[i], or remove this line"
        yield RootCause(f"no constraint or objective reads the labels `{name}`", span, help=fix)
    if program.decision is None:
        message = f"there is a target `{name}` but no `decision`, so the model predicts nothing"
        yield ModelWarning(message, span, help="add a line such as decision(x[d]) = w @ x + b")


def margin_warnings(sketch: Sketch, influence: Influence) -> Iterator[ModelWarning]:
    """Compare how the decision is made of the variables with how the labels multiply them."""
    program, labelled = sketch.program, [each for each in influence.mentions if each.times_labels]
    decision, target = program.decision, program.target
    if not (decision and target and labelled) or target in (used := uses(program, decision)):
        return
    if program.task == "regression" and any(_is_margin(influence, each) for each in labelled):
        yield _undeclared_classes(next(e for e in program.all(t.Data) if e.name == target))
    if not any(each.entry.name in used for each in influence.mentions):
        return
    try:
        parts = influence.within(Demand(decision, sketch.whole(decision.body)))
    except SvmError:  # A decision may be any expression, and need not have a normal form.
        return
    if program.task != "binary" or any(each.inside or not each.way for each in parts):
        return
    opposed, agreed, demands = [], False, {each.demand for each in labelled}
    for part in parts:
        name = part.entry.name
        own = [each for each in labelled if each.entry.name == name]
        if {(e.way, e.times_features) for e in own} == {(-part.way, part.times_features)}:
            opposed.append((part.entry, own[0].demand.statement))
        elif own:
            agreed = True
        elif not part.entry.shape:
            yield from [_outside(e, target) for e in influence.of(name) if e.demand in demands][:1]
    if opposed and agreed:
        entry, statement = opposed[0]
        message = f"`{entry.name}` has one sign in `decision`, and the other in {title(statement)}"
        yield ModelWarning(message, entry.span, help="make them agree")
    elif opposed:
        yield _reversed(opposed[0][1])


def _outside(mention: Mention, target: str) -> ModelWarning:
    """Make the warning for an intercept that the labels do not multiply."""
    where, name = title(mention.demand.statement), mention.entry.name
    message = f"in {where}, the label `{target}` multiplies only part of the decision"
    fix = f"put the whole decision in brackets, as in {_MARGIN}"
    return RootCause(f"{message}, and not `{name}`", mention.entry.span, help=fix)


def _reversed(statement: t.Statement) -> ModelWarning:
    """Make the warning for an objective or a constraint that is the wrong way round."""
    message = f"{title(statement)} favours rows on the wrong side of the decision"
    if isinstance(statement, t.Objective):
        fix = "a loss should fall as label times decision rises, as max(0, 1 - y * f) does"
        return WrongSide(message, statement.value.span, help=fix)
    fix, span = f"label times decision should be large, as in {_MARGIN}", statement.span
    signs = list(re.finditer("|".join(_REVERSED), span.text))
    if len(signs) != 1:
        return WrongSide(message, span, help=fix)
    span, meant = span.part(*signs[0].span()), _REVERSED[signs[0][0]]
    return WrongSide(message, span, None, f"did you mean {meant}? {fix}", (Edit(span, meant),))


def _is_margin(influence: Influence, mention: Mention) -> bool:
    """Say whether a label times a score is held above a margin, or put through a loss."""
    scores = (e for e in influence.mentions if e.demand is mention.demand and e.times_features)
    is_held = mention.inside or isinstance(mention.demand.statement, t.Constraint)
    return bool(is_held) and mention.times_features and all(e.times_labels for e in scores)


def _undeclared_classes(data: t.Data) -> ModelWarning:
    message = f"`{data.name}` is used as a sign, but the model is taken as a regression"
    place = data.domain.span if data.domain else data.span.after
    edit = Edit(place, " " * (data.domain is None) + "in {-1, 1}")
    fix = f"write data {data.name}[{data.axes[0]}] in {{-1, 1}}, whatever the data calls them"
    label = "only in {-1, 1} declares two classes"
    return UndeclaredClasses(message, data.span, label, fix, (edit,))


def product_warnings(influence: Influence, matrix: t.Data) -> Iterator[ModelWarning]:
    """Warn where labelled rows times a variable are not summed over the features, as in `w * X[i]`
    for `w @ X[i]`. An index over the features that the model spells out is surely meant."""
    for each in influence.mentions:
        entry, row, span = each.entry, each.demand.statement, each.demand.statement.span
        is_apart = entry.shape == matrix.axes[1:] and set(entry.at) < set(each.demand.at)
        is_product = each.times_features and all(e.whole for e in entry.indices)
        if is_apart and is_product and influence.program.target in uses(influence.program, row):
            message = f"`*` goes element by element, so {title(row)} holds each feature apart"
            w, x = rf"\b{entry.name}\b", rf"\b{matrix.name}\[[^]]*\]"
            star = re.search(rf"{w}( *\* *){x}|{x}( *\* *){w}", span.text)
            edits = (Edit(span.part(*star.span(star.lastindex or 0)), " @ "),) if star else ()
            span = span.part(*star.span()) if star else entry.span
            yield ModelWarning(message, span, None, "for an inner product, write @", edits)
            return
