"""Checking an expression: resolve its names, and give every node its axes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce, singledispatch
from itertools import chain, repeat

from svmdsl.atoms import FUNCTIONS, Atom
from svmdsl.atoms.atom import not_known
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import Axes, axis_of, common, describe, fits, is_named, quote, remark
from svmdsl.language.checking.feature_space import single_entries, space_of
from svmdsl.language.checking.guesses import BUILT_IN, name_in, written_out
from svmdsl.language.checking.matrices import (
    blocks,
    identity,
    is_open,
    is_square,
    no_axes,
    sized,
    together,
)
from svmdsl.language.checking.scope import Scope
from svmdsl.language.lengths import length, range_length, size_of
from svmdsl.language.uses import free_locals, is_known
from svmdsl.language.walk import literal, mapped, unindexed, walk
from svmdsl.wording import closest, count

_MISMATCH = {
    "+": "cannot add {0} to {1}",
    "-": "cannot subtract {1} from {0}",
    "*": "cannot multiply {0} by {1}, element by element",
    "/": "cannot divide {0} by {1}",
    "^": "cannot raise {0} to {1}",
}
_COMPARE = "cannot compare {0} with {1}"


@singledispatch
def resolve(node: t.Expr, scope: Scope) -> t.Expr:
    """Check an expression that may be a number, an array or a condition. Each kind of node that the
    parser makes has its check registered below, but for a number, which needs none."""
    return node


def numeric(node: t.Expr, scope: Scope) -> t.Expr:
    """Check an expression that must be a number or an array of numbers."""
    node = resolve(node, scope)
    if is_condition(node):
        fix = f"to count it as 1 or 0, write (1 if {quote(node)} else 0)"
        raise SvmError("a condition is not a number", node.span, help=fix)
    return node


def condition(node: t.Expr, scope: Scope) -> t.Expr:
    """Check an expression that must be a condition or an array of conditions."""
    node = resolve(node, scope)
    if not is_condition(node):
        fix = f"compare it with something, as in {quote(node)} != 0"
        raise SvmError("a condition is needed here, not a number", node.span, help=fix)
    return node


def scalar(node: t.Expr, what: str, fix: str | None = None) -> t.Expr:
    """Return a checked node if it has no axes. Otherwise refuse it, calling it `what`."""
    if node.axes:
        message = f"{what} must be a single value, not {describe(node.axes)}"
        raise SvmError(message, node.span, remark(node), fix)
    return node


def is_condition(node: t.Expr) -> bool:
    """Say whether a checked node is true or false, and so is no number."""
    whole = unindexed(node)
    if isinstance(whole, t.Slice):
        return is_condition(whole.base)
    if isinstance(whole, t.Named) and whole.symbol.body:
        return is_condition(whole.symbol.body)
    return isinstance(whole, t.Compare | t.Logical | t.Not)


def positions(node: t.Expr) -> str | None:
    """Return the axis on which the node's values are positions, if they are."""
    return whole.symbol.positions if isinstance(whole := unindexed(node), t.Named) else None


def elementwise(nodes: Sequence[t.Expr], span: Span, scope: Scope, message: str = _COMPARE) -> Axes:
    """Find the axes of an element-by-element operation on these nodes."""
    axes: Axes = ()
    witness = nodes[0]
    for node in nodes:
        joined = common(axes, node.axes) if axes and node.axes else axes or node.axes
        if joined is None:
            cause = message.format(describe(axes), describe(node.axes))
            raise SvmError(cause, span, remark(witness, node), _mismatch_help(witness, node, scope))
        if joined != axes:
            axes, witness = joined, node
    return axes


def _mismatch_help(left: t.Expr, right: t.Expr, scope: Scope) -> str:
    """Advise on a likely way to make two mismatched operands fit."""
    for vector, other in ((left, right), (right, left)):
        axis = space_of(vector)
        if axis and other.axes[-1:] == scope.declared[axis].parameters[0].axes:
            return f"map it to the feature space, as in {axis}({quote(other)})"
    if len(left.axes) == len(right.axes) == 1:
        for name, symbol in scope.declared.items():
            for row, column in ((left, right), (right, left)):
                if symbol.kind == "data" and symbol.axes == row.axes + column.axes:
                    return f"for a vector over {row.axes[0]}, write {name} @ {quote(column)}"
    elif left.axes == right.axes[::-1]:
        return "transpose one of them with .T"
    elif len(left.axes) != len(right.axes):
        return "only a single number is broadcast: use @ for a matrix product, or write the indices"
    return "both must be over the same axes"


@resolve.register
def _name(node: t.Name, scope: Scope) -> t.Expr:
    name, symbol = node.name, scope.get(node.name)
    if symbol is None and name == "I" and name not in scope.all_names:
        return identity(node.span)
    if symbol is None and (name not in BUILT_IN or name in scope.all_names):
        raise scope.undeclared(name, name_in(node.span, name))
    if symbol is None or symbol.kind == "function":
        fix = f"write {_signature(name, symbol.parameters) if symbol else BUILT_IN[name]}"
        raise SvmError(f"the function `{name}` needs its arguments", node.span, help=fix)
    if symbol.kind == "kernel":
        fix = f"it maps a row, as in {name}(X[i])"
        raise SvmError(f"the feature space {name} has no length", node.span, help=fix)
    return t.Name(name, span=node.span, axes=symbol.axes, symbol=symbol)


@resolve.register
def _negation(node: t.Negate | t.Not, scope: Scope) -> t.Expr:
    operand = (numeric if isinstance(node, t.Negate) else condition)(node.operand, scope)
    return replace(node, operand=operand, axes=operand.axes)


@resolve.register
def _comparison(node: t.Compare | t.Logical, scope: Scope) -> t.Expr:
    side = numeric if isinstance(node, t.Compare) else condition
    left, right = together(side(node.left, scope), side(node.right, scope))
    test = replace(node, left=left, right=right, axes=elementwise([left, right], node.span, scope))
    is_sliced = isinstance(left, t.Slice) or isinstance(right, t.Slice)
    return _as_wholes(test) if is_sliced and isinstance(test, t.Compare) else test


@resolve.register
def _binary(node: t.Binary, scope: Scope) -> t.Expr:
    operator, left, right = node.operator, numeric(node.left, scope), numeric(node.right, scope)
    if operator in "@·":
        left, right = sized(left, right.axes[:1] * 2), sized(right, left.axes[-1:] * 2)
    else:
        left, right = together(left, right)
    if operator == "⟨":
        if len(left.axes) > 1 and (shared := common(left.axes, right.axes)):
            product = t.Binary("*", left, right, span=node.span, axes=shared)
            return t.Call("sum", (product,), bars=True, span=node.span)
        if not len(left.axes) == len(right.axes) == 1:
            message = "an inner product takes two arrays over the same axes"
            raise SvmError(message, node.span, remark(left, right))
    if operator in "⟨·":
        operator = "@" if left.axes and right.axes else "*"
    # A vector has no orientation, so `wᵀ * x` and `x @ xᵀ` would not mean what a paper means.
    first, second = _is_row(node.left, left), _is_row(node.right, right)
    if left.axes and right.axes and ((first and operator == "*") or (second and operator in "*@")):
        fix = "write wᵀx for an inner product; an outer one is [w[p] * x[q] for p in d, q in d]"
        raise SvmError("a transposed vector comes first in a matrix product", node.span, help=fix)
    if operator == "@":
        axes = _contract(node.span, left, right, scope)
    else:
        axes = elementwise([left, right], node.span, scope, _MISMATCH[operator])
    return t.Binary(operator, left, right, span=node.span, axes=axes)


def _is_row(written: t.Expr, checked: t.Expr) -> bool:
    """Say whether an operand is a vector that is transposed as a paper writes it, as in `wᵀ`."""
    return isinstance(written, t.Transpose) and written.pasted and len(checked.axes) == 1


def _contract(span: Span, left: t.Expr, right: t.Expr, scope: Scope) -> Axes:
    """Find the axes of `left @ right`."""
    if not left.axes or not right.axes:
        number = right if left.axes else left
        example = f"{number.name if isinstance(number, t.Name) else 'w'}[d]"
        fix = f"multiply by a single number with *, or declare a vector as in {example}"
        raise SvmError("`@` needs an array on each side", span, remark(left, right), fix)
    if fits(left.axes[-1], right.axes[0]):
        return left.axes[:-1] + right.axes[1:]
    if left.axes == right.axes[1:]:
        vector, matrix = quote(left), quote(right)
        fix = f"did you mean {matrix} @ {vector}? For one row, write {vector} @ {matrix}[i]"
    elif fits(left.axes[0], right.axes[0]) or fits(left.axes[-1], right.axes[-1]):
        fix = "transpose the matrix with .T"
    else:
        fix = _mismatch_help(left, right, scope)
    message = f"`@` cannot contract the axis {left.axes[-1]} with the axis {right.axes[0]}"
    raise SvmError(message, span, remark(left, right), fix)


@resolve.register
def _transpose(node: t.Transpose, scope: Scope) -> t.Expr:
    if len((operand := resolve(node.operand, scope)).axes) == 1:
        return replace(operand, span=node.span)
    if len(operand.axes) != 2:
        raise SvmError(f"cannot transpose {describe(operand.axes)}", node.span, remark(operand))
    return replace(node, operand=operand, axes=operand.axes[::-1])


@resolve.register
def _index(node: t.Index, scope: Scope) -> t.Expr:
    base = resolve(node.base, scope)
    _require_axes(base, len(node.indices), node.span)
    pairs = list(zip(node.indices, base.axes, strict=False))
    indices = tuple([index and _position(index, axis, base, scope) for index, axis in pairs])
    kept = (*(axis for index, axis in pairs if index is None), *base.axes[len(pairs) :])
    return replace(node, base=base, indices=indices, axes=kept)


@resolve.register
def _slice(node: t.Slice, scope: Scope) -> t.Expr:
    base, over = resolve(node.base, scope), _range(node.over, scope)
    _require_axes(base, node.place + 1, over.span)
    if isinstance(width := range_length(over), int) and width < 1:
        raise SvmError("this slice has no entries", over.span, help="the first index comes first")
    if any(each.kind == "index" for each in free_locals(size_of(width))):
        fix = "run over the entries instead, as in sum(w[j] for j in 1..i)"
        raise SvmError("a slice's length cannot depend on an index", over.span, help=fix)
    for end in (over.first, over.last):
        _require_in_range(end, base.axes[node.place], base)
    axes = (*base.axes[: node.place], width, *base.axes[node.place + 1 :])
    return replace(node, base=base, over=over, axes=axes)


def _require_axes(base: t.Expr, indices: int, span: Span) -> None:
    """Refuse more indices than an array has axes."""
    if is_open(base):
        raise no_axes(base.span)
    if indices > len(base.axes):
        fix = None if base.axes else "declare its axes, as in var t[n]; to multiply, write *"
        raise SvmError(f"too many indices for {describe(base.axes)}", span, remark(base), fix)


def _require_in_range(index: t.Expr, axis: t.Axis, base: t.Expr) -> None:
    """Refuse a written number that is no place on this axis of `base`."""
    if (value := literal(index)) is not None and value < 1:
        fix = f"the first entry is [1] and the last is [{str(axis) if is_named(axis) else '...'}]"
        raise SvmError(f"index {value:g} is out of range: indices start at 1", index.span, help=fix)
    if value is not None and isinstance(axis, int) and value > axis:
        raise SvmError(f"index {value:g} is out of range", index.span, remark(base))


def _position(index: t.Expr, axis: t.Axis, base: t.Expr, scope: Scope) -> t.Expr:
    """Check one index of `base`, which picks an entry on this axis."""
    if isinstance(axis, t.FeatureAxis):
        raise single_entries("an index", axis, replace(base.span, end=index.span.end + 1))
    if isinstance(index, t.Name) and scope.get(index.name) is None:
        over = axis if isinstance(axis, str) else f"1..{axis}"
        raise scope.undeclared(index.name, index.span, (f"add `for {index.name} in {over}`", ()))
    index = _whole_number(index, scope, "an index", "take one entry at a time, with `for`")
    own = positions(index)
    if own is not None and is_named(axis) and own != axis:
        message = f"`{quote(index)}` runs over {own}, but it indexes the axis {axis}"
        fix = f"use an index over {axis}"
        if base.axes == (axis, own):
            fix += f"; for a column, write {quote(base)}[:, {quote(index)}]"
        raise SvmError(message, index.span, remark(base), fix)
    _require_in_range(index, axis, base)
    return index


def _whole_number(node: t.Expr, scope: Scope, what: str, fix: str | None = None) -> t.Expr:
    """Check one number, which must be whole if it is written out."""
    node = scalar(numeric(node, scope), what, fix)
    if (value := literal(node)) is not None and not value.is_integer():
        raise SvmError(f"{what} must be a whole number, not {value:g}", node.span)
    return node


def _callee(node: t.Apply | t.Reduce, scope: Scope) -> t.Symbol | None:
    """Find the model's own function or kernel that a node calls. None is for a built-in."""
    name, symbol = node.function, scope.get(node.function)
    if symbol is None and name not in BUILT_IN:
        raise scope.undeclared(name, name_in(node.span, name), written_out(node))
    if symbol is None or symbol.kind in ("function", "kernel"):
        return symbol
    fix = f"to multiply, write {name} * (...)"
    if name in BUILT_IN:
        fix = f"the name on line {symbol.span.line} hides the built-in function: rename it"
    elif symbol.axes:
        fix = f"to index it, write {name}[...]; {fix}"
    raise SvmError(f"`{name}` is {symbol.title}, not a function", node.span, help=fix)


@resolve.register
def _apply(node: t.Apply, scope: Scope) -> t.Expr:
    name, symbol = node.function, _callee(node, scope)
    if symbol is None and name in FUNCTIONS:
        return _builtin(t.Call(name, node.arguments, span=node.span), scope)
    if symbol is None and name == "dual":
        return _dual(node, scope)
    arguments = tuple([numeric(each, scope) for each in node.arguments])
    if symbol is None:
        axes = _joined(arguments) if name == "concat" else _diagonal(name, arguments, node.span)
        return t.Rearranged(name, arguments, span=node.span, axes=axes)
    if symbol.kind == "kernel":
        return _mapped(symbol, arguments, node.span)
    wanted = chain((each.axes for each in symbol.parameters), repeat(()))
    arguments = tuple(map(sized, arguments, wanted))
    _require_fit(name, symbol.parameters, arguments, node.span)
    return replace(node, arguments=arguments, axes=symbol.axes, symbol=symbol)


def _require_fit(
    name: str, wanted: Sequence[t.Parameter], given: Sequence[t.Expr], span: Span, rows: Axes = ()
) -> None:
    """Check the arguments of a call, each of which has the axes `rows` before its parameter's."""
    if len(given) != len(wanted):
        raise _miscounted(name, len(given), span, _signature(name, wanted))
    for parameter, argument in zip(wanted, given, strict=True):
        if common(rows + parameter.axes, argument.axes) is None:
            message = f"`{name}` takes {describe(rows + parameter.axes)} as `{parameter.name}`"
            fix = f"it is declared as {_signature(name, wanted)}"
            if not parameter.axes and name != "decision":
                fix += f"; for an array, write its axes there, as in {parameter.name}[d]"
            raise SvmError(message, argument.span, remark(argument), fix)


def _mapped(kernel: t.Symbol, arguments: Sequence[t.Expr], span: Span) -> t.Expr:
    """Check `φ(points)`, where φ is this kernel's map."""
    name, row, points = kernel.name, kernel.parameters[0].axes, arguments[0]
    if len(arguments) != 1:
        raise _miscounted(name, len(arguments), span, f"{name}(X[i]) or {name}(X)")
    if common(row, points.axes[-1:]) is None:
        message = f"`{name}` maps {describe(row)}, or an array whose rows are such"
        raise SvmError(message, points.span, remark(points))
    if not is_known(points):
        raise not_known(f"the argument of `{name}`", points.span, f"declare it as in var c[{name}]")
    axes = (*points.axes[:-1], t.FeatureAxis(name))
    return t.Mapped(name, points, span=span, axes=axes, symbol=kernel)


@resolve.register
def _decided(node: t.Decided, scope: Scope) -> t.Expr:
    if (decision := scope.decision) is None:
        fix = "write decision(x[d]) = ... above the scores"
        raise SvmError("`decision` is used before it is declared", node.span, help=fix)
    arguments = tuple([numeric(each, scope) for each in node.arguments])
    rows = arguments[0].axes[: len(arguments[0].axes) > len(decision.parameter.axes)]
    _require_fit("decision", decision.parameters, arguments, node.span, rows)
    return replace(node, arguments=arguments, axes=rows + decision.body.axes)


def _signature(name: str, parameters: Sequence[t.Parameter]) -> str:
    return f"{name}({', '.join(each.span.text for each in parameters)})"


def _miscounted(name: str, given: int, span: Span, usage: str) -> SvmError:
    message = f"`{name}` does not take {count(given, 'argument')}"
    return SvmError(message, span, help=f"write {usage}")


@resolve.register
def _builtin(node: t.Call, scope: Scope) -> t.Expr:
    atom, given, last = FUNCTIONS[node.function], len(node.arguments), node.arguments[-1]
    if not atom.arity[0] <= given <= (atom.arity[1] or given):
        is_along = atom.reduces and last.span.text.startswith("axis")
        usage = f"{node.function}(X[i] for i in n), with an index for the axis"
        raise _miscounted(node.function, given, node.span, usage if is_along else atom.usage)
    word = last.name if given == 2 and isinstance(last, t.Name) else ""
    if (variant := atom.variants.get(word)) and scope.get(word) is None:
        if len((matrix := numeric(node.arguments[0], scope)).axes) != variant.rank:
            message = f"{variant.written} takes a matrix, not {describe(matrix.axes)}"
            raise SvmError(message, matrix.span, remark(matrix))
        return replace(node, arguments=(matrix, t.Word(word, span=last.span)))
    arguments = together(*[numeric(each, scope) for each in node.arguments])
    if atom.rank:
        _require_rank(atom, arguments[0])
    for place, argument in enumerate(arguments):
        if setting := atom.settings.get(place):
            number = literal(scalar(argument, setting.what))
            if number is not None and not setting.admits(number):
                message = f"{setting.what} must be {setting.rule}"
                raise SvmError(message, argument.span, help=f"write {atom.usage}")
    axes = () if atom.is_reduction(given) else elementwise(arguments, node.span, scope)
    return replace(node, arguments=arguments, axes=axes)


def _require_rank(atom: Atom, array: t.Expr) -> None:
    """Refuse an argument that is not the vector, or the square matrix, that the atom takes."""
    if not (len(array.axes) == 1 if atom.rank == 1 else is_square(array.axes)):
        takes = "a vector" if atom.rank == 1 else "a square matrix"
        message = f"`{atom.name}` takes {takes}, not {describe(array.axes)}"
        raise SvmError(message, array.span, remark(array))


def _diagonal(name: str, arguments: Sequence[t.Expr], span: Span) -> Axes:
    """Find the axes of a call of `diag` or `trace`."""
    axes = arguments[0].axes
    if len(arguments) > 1:
        raise _miscounted(name, len(arguments), span, BUILT_IN[name])
    if name == "diag" and len(axes) == 1:
        return axes * 2
    if len(axes) == 2 and (diagonal := common(axes[:1], axes[1:])):
        return diagonal if name == "diag" else ()
    takes = "a vector or a square matrix" if name == "diag" else "a square matrix"
    raise SvmError(f"`{name}` takes {takes}, not {describe(axes)}", span, remark(*arguments))


def _joined(parts: Sequence[t.Expr]) -> Axes:
    """Find the one axis of a call of `concat`."""
    for part in parts:
        if len(part.axes) > 1:
            fix = "join each row by itself, as in [concat(X[i], 1) for i in n]"
            message = f"`concat` joins vectors and numbers, not {describe(part.axes)}"
            raise SvmError(message, part.span, remark(part), fix)
    sizes = [size_of(part.axes[0] if part.axes else 1) for part in parts]
    return (length(reduce(lambda left, right: t.Binary("+", left, right), sizes)),)


def _dual(node: t.Apply, scope: Scope) -> t.Expr:
    argument = node.arguments[0]
    if len(node.arguments) > 1 or not isinstance(argument, t.Name):
        fix = "write dual(margin), or dual(margin)[i] for one row"
        raise SvmError("`dual` takes the name of one constraint", node.span, help=fix)
    if (constraint := scope.constraints.get(name := argument.name)) is None:
        meant = closest(name, scope.constraints)
        fix = f"did you mean `{meant}`?" if meant else f"name one as in {name}: lhs >= rhs"
        raise SvmError(f"no constraint above this is named `{name}`", argument.span, help=fix)
    if len(constraint.operators) > 1:
        fix = "write it as separate constraints, each with a name"
        raise SvmError(f"`{name}` is a chain, so it has no dual", node.span, help=fix)
    if constraint.axes is None:
        message = f"the duals of `{name}` form no array: one of its ranges depends on an index"
        fix = "loop over whole axes with a filter, as in for i in n, j in n if i < j"
        raise SvmError(message, node.span, help=fix)
    symbol = scope.solved.get(constraint.symbol, constraint.symbol)
    return t.Dual(name, span=node.span, axes=constraint.axes, symbol=symbol)


@resolve.register
def _conditional(node: t.Conditional, scope: Scope) -> t.Expr:
    then, test = numeric(node.then, scope), condition(node.condition, scope)
    then, otherwise = together(then, numeric(node.otherwise, scope))
    message = "a conditional cannot mix {0} with {1}"
    axes = elementwise([then, otherwise, test], node.span, scope, message)
    return t.Conditional(then, test, otherwise, span=node.span, axes=axes)


def enter(loops: tuple[t.Loop, ...], scope: Scope) -> tuple[tuple[t.Loop, ...], Scope]:
    """Check some loops. Return them with their symbols, and the scope inside them."""
    resolved = []
    for loop in loops:
        over = loop.over if isinstance(loop.over, str) else _range(loop.over, scope)
        axis = scope.require_axis(over, loop.span) if isinstance(over, str) else None
        symbol = t.Symbol(loop.name, "index", loop.span, positions=axis, over=over)
        resolved.append(replace(loop, over=over, symbol=symbol))
        scope = scope.with_locals(resolved[-1])
    return tuple(resolved), scope


def _range(over: t.Range, scope: Scope) -> t.Range:
    if over.members:
        return over
    return mapped(over, lambda end: _whole_number(end, scope, "the end of a range"))


def loop_axes(loops: tuple[t.Loop, ...], inside: Scope) -> Axes | None:
    """Return the loops' axes, or None if a range varies with an index or a parameter."""
    used = {each.symbol for each in walk(*loops) if isinstance(each, t.Name)}
    return tuple(map(axis_of, loops)) if used.isdisjoint(inside.local.values()) else None


def row_filter(node: t.Expr | None, scope: Scope) -> t.Expr | None:
    """Check the condition after the `if` of a loop, if there is one."""
    fix = "test one entry at a time, as in y[i] > 0"
    return node and scalar(_as_wholes(condition(node, scope)), "a filter", fix)


def _as_wholes(test: t.Expr) -> t.Expr:
    """Make each `==` and `!=` between two arrays in a condition one test of all their entries."""
    match test:
        case t.Compare("==" | "!=", left, right) if left.axes and right.axes:
            return replace(test, axes=())
        case t.Logical(_, left, right):
            left, right = _as_wholes(left), _as_wholes(right)
            return replace(test, left=left, right=right, axes=left.axes or right.axes)
        case t.Not(operand):
            operand = _as_wholes(operand)
            return replace(test, operand=operand, axes=operand.axes)
    return test


@resolve.register
def _reduce(node: t.Reduce, scope: Scope) -> t.Expr:
    name = node.function
    if _callee(node, scope) or name not in FUNCTIONS or not FUNCTIONS[name].takes_loops:
        fix = f"give it an array, as in {name}([e for i in n])"
        raise SvmError(f"`{name}` cannot run over an index by itself", node.span, help=fix)
    loops, inside = enter(node.loops, scope)
    body, test = numeric(node.body, inside), row_filter(node.condition, inside)
    return t.Reduce(name, body, loops, test, span=node.span, axes=body.axes)


@resolve.register
def _comprehension(node: t.Comprehension, scope: Scope) -> t.Expr:
    loops, inside = enter(node.loops, scope)
    if (axes := loop_axes(loops, inside)) is None:
        message = "an array's ranges cannot depend on an index or a function's parameter"
        fix = "run over the whole axis, as in [e if j <= i else 0 for j in n]"
        raise SvmError(message, node.span, help=fix)
    body = numeric(node.body, inside)
    return t.Comprehension(body, loops, span=node.span, axes=axes + body.axes)


def matrix_side(node: t.Expr, scope: Scope) -> t.Expr:
    """Check a side of a semidefinite constraint, where a list of lists is a matrix of blocks."""
    rows = node.items if isinstance(node, t.ListOf) else ()
    lists = [row.items for row in rows if isinstance(row, t.ListOf)]
    if not rows or len(lists) < len(rows):
        return numeric(node, scope)
    return blocks([[numeric(each, scope) for each in row] for row in lists], node.span)


@resolve.register
def _list(node: t.ListOf, scope: Scope) -> t.Expr:
    items = tuple([numeric(each, scope) for each in node.items])
    axes = items[0].axes
    for item in items:
        if (joined := common(axes, item.axes)) is None:
            message = f"this entry is {describe(item.axes)}, but those before it are each"
            fix = "all the entries of a list must have the same axes, except in blocks beside ⪰"
            raise SvmError(f"{message} {describe(axes)}", item.span, help=fix)
        axes = joined
    return replace(node, items=items, axes=(len(items), *axes))
