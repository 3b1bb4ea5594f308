"""Which names in a `score` follow the rows that are being scored, and which keep their values."""

from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.uses import uses
from svmdsl.language.walk import walk


def fixed_lets(program: t.Program) -> set[str]:
    """Name the lets that keep their fitted values in a score. Those have nothing to do with rows,
    or are made of what only the training rows have, as `w` is in a dual. Any other let is worked
    out again for the rows being scored."""
    written, rows = program.written or program, program.row_axis
    fixed = {let.name for let in program.all(t.Let)} - written.symbols.keys()
    for let in written.all(t.Let):
        names = uses(written, let, fixed)
        bodies = filter(None, (written.symbols[n].body for n in names - fixed if "(" not in n))
        has_loop = any(isinstance(e, t.Loop) and e.over == rows for e in walk(let, *bodies))
        follows = has_loop or any(n == rows or rows in _axes(written, n) for n in names)
        if not follows or any(_of_training(written, name, fixed) for name in names):
            fixed.add(let.name)
    return fixed


def score_needs(program: t.Program) -> tuple[set[str], set[str]]:
    """Name the data that the scores read from the rows being scored, and all else that they use."""
    fixed = fixed_lets(program)
    names = {name for each in program.all(t.Score) for name in uses(program, each, fixed)}
    by_row = set()
    for data in reversed(program.all(t.Data)):
        if data.name in names and data.axes[:1] == (program.row_axis,):
            by_row.add(data.name)
            names |= uses(program, data, fixed)  # Its default may stand in for it.
    return by_row, names - by_row - {e.name for e in program.all(t.Let) if e.name not in fixed}


def check_scores(program: t.Program) -> None:
    """Refuse a score that has another's name, or that could not be taken on new rows."""
    scores = program.all(t.Score)
    fixed, seen = fixed_lets(program) if scores else set(), dict[str, t.Score]()
    for score in scores:
        if (first := seen.setdefault(score.name, score)) is not score:
            message = f"there is already a score `{score.name}`, on line {first.span.line}"
            raise SvmError(message, score.span, help="give one of them another name")
        if program.decision is None or program.matrix is None:
            fix = "declare data X[n, d], and add a line such as decision(x[d]) = w @ x + b"
            raise SvmError("a score needs rows of features and a decision", score.span, help=fix)
        for name in sorted(uses(program, score, fixed)):
            if _of_training(program, name, fixed):
                message = f"a score cannot use `{name}`, which only the training rows have"
                fix = "a score is also taken on new rows: write it with decision(X[i]) and the data"
                raise SvmError(message, score.span, help=fix)


def _axes(program: t.Program, name: str) -> tuple[t.Axis, ...]:
    if name.startswith("dual("):
        return program.constraints[name[len("dual(") : -1]].axes or ()
    return program.shapes.get(name, ())


def _of_training(program: t.Program, name: str, fixed: set[str]) -> bool:
    """Say whether a name has a value only for the training rows."""
    symbol, axes = program.symbols.get(name), _axes(program, name)
    if symbol is None or symbol.kind == "var" or name in fixed:
        return program.row_axis in axes
    is_features = program.matrix is not None and name == program.matrix.name
    is_pairwise = symbol.kind == "data" and program.row_axis in axes[1:] and not is_features
    return is_pairwise or symbol.kind == "kernel"
