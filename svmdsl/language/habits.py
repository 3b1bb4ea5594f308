"""What LaTeX, AMPL, NumPy, CVXPY and MATLAB write, and how a model says it.

These are looked for only in a statement that does not parse, and none matches one that does.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from svmdsl.errors import Edit, Span, SvmError

LONGEST = 1000
"""Characters of a statement that are searched. Some patterns cost the square of this."""

_NAME = r"(?<![\w\\])[^\W\d]\w*"
_FLAT = r"[^(){}\[\]]"
_INSIDE = rf"(?:{_FLAT}|[(\[](?:{_FLAT}|[(\[]{_FLAT}*[)\]])*[)\]])*"
"""Text with brackets up to two deep."""
_INDICES = r"(?P<indices>[^{}]*\b(?:in)\b[^{}]*|[^{}]*\.\.[^{}]*|[\w\s,]+)"
_COMMANDS = {
    **dict.fromkeys(("ge", "geq", "geqslant"), ">="),
    **dict.fromkeys(("le", "leq", "leqslant"), "<="),
    **dict.fromkeys(("ne", "neq"), "!="),
    **dict.fromkeys(("lVert", "rVert", "Vert", "|"), "‖"),
    **dict.fromkeys(("top", "intercal"), "T"),
    **dict.fromkeys(("dots", "ldots", "cdots"), "..."),
    **dict.fromkeys(("left", "right", "big", "Big", "quad", "qquad", ",", ";", "!", "\\"), ""),
    **{name: name for name in ("min", "max", "log", "exp", "tanh", "in", "{", "}")},
    "cdot": "·",
    "times": "*",
    "forall": "for",
    "infty": "inf",
    "ln": "log",
    "langle": "⟨",
    "rangle": "⟩",
}

_Match = re.Match[str]


@dataclass(frozen=True)
class _Habit:
    pattern: str
    message: str
    """`\\1` stands for a group that matched, here and in `meant`."""
    meant: str | Callable[[_Match, Span], str | None] | None = None
    """What to put in its place, where that is definite."""
    help: str | None = None
    """What to say where it is not."""
    aside: str = ""
    """What to say after it, where it is."""
    unless: str = "(?!)"
    """A pattern that shows it to be something else."""


def habit(statement: Span) -> SvmError | None:
    """The first thing in the statement that is written as another language has it."""
    text = re.sub("#.*", lambda comment: " " * len(comment[0]), statement.text[:LONGEST])
    possible = (each for each in _HABITS if not re.search(each.unless, text))
    found = [(match, each) for each in possible if (match := re.search(each.pattern, text))]
    if not found:
        return None
    match, first = min(found, key=lambda pair: pair[0].start())
    span = replace(
        statement, start=statement.start + match.start(), end=statement.start + match.end()
    )
    meant = first.meant
    meant = meant(match, span) if callable(meant) else meant and match.expand(meant)
    message = match.expand(first.message)
    if meant is None:
        return SvmError(message, span, help=first.help)
    fix = (f"write {meant.strip()}" if meant.strip() else "remove it") + first.aside
    return SvmError(message, span, help=fix, edits=(Edit(span, meant),))


def _reduction(match: _Match, span: Span) -> str | None:
    """`sum(t[i] for i in n)` for `\\sum_{i=1}^n t[i]` and its like."""
    word, over = match["word"].lstrip("\\"), match["over"] or ""
    body = " ".join(match["body"].split())
    loops = _loops(re.sub(r"\}?\^\{?", "..", over).strip("_{}() "), body, span)
    if not (loops or (not over and body.isalpha())) or re.search(r"[Σ∑\\]|sum[_{]", body):
        return None
    body = re.sub(r"(?<=[^\W_])_(?:([a-z])\b|\{([a-z])\})", r"[\1\2]", body)
    return f"{word if word in ('min', 'max') else 'sum'}({body}{f' for {loops}' * bool(loops)})"


def _loops(written: str, body: str, span: Span) -> str | None:
    """`i in n, j in d` for `i = 1..n, j in 1..d`, or for `i, j` if the body shows their axes."""
    written = unicodedata.normalize("NFKC", written)
    parts = written.split(",") if written else re.findall(r"[\[_]([a-z])\b", body)[:1]
    loops = []
    for part in parts:
        index, *over = re.split(r"\s*(?:=|∈|\\?\bin\b)\s*", part.strip(), maxsplit=1)
        axis = _axis(over[0]) if over else _axis_indexed(index, body, span)
        if not (axis and index.isidentifier()):
            return None
        loops.append(f"{index} in {axis}")
    return ", ".join(loops)


def _axis(over: str) -> str:
    return re.sub(r"^1\s*\.\.\s*(?=[^\W\d]\w*$)", "", over.strip())


def _axis_indexed(index: str, body: str, span: Span) -> str | None:
    for name in re.findall(rf"([^\W_]+)[\[_]\{{?{re.escape(index)}\b", body):
        if declared := re.search(rf"(?m)^ *(?:data|var) +{name}\[(\w+)", span.source.text):
            return declared[1]
    return None


def _with_axes(match: _Match, _: Span) -> str:
    written = re.split(r",|\]\[", match["indices"])
    axes = (_axis(re.split(r"\bin\b", each)[-1]) for each in written)
    return f"{'var' if match['kind'] == 'var' else 'data'} {match['name']}[{', '.join(axes)}]"


def _looped(match: _Match, span: Span) -> str | None:
    loops = _loops(match["indices"], match["body"], span)
    return loops and f"{match['name']}: {match['body'].strip()}  for {loops}"


def _in_space(match: _Match, _: Span) -> str:
    axes = ", ".join(re.findall(r"\w+", re.sub(r"\\times|\bx\b", " ", match["axes"] or "")))
    return match["name"] + f"[{axes}]" * bool(axes)


def _variable(match: _Match, _: Span) -> str:
    domains = {"nonneg": " >= 0", "boolean": " in {0, 1}", "integer": " integer", "PSD": " psd"}
    parts = [each.strip("() ") for each in match[2].split(",")]
    axes = ", ".join(each for each in parts if each and "=" not in each)
    domain = "".join(domains.get(each.removesuffix("=True"), "") for each in parts if "=" in each)
    return f"var {match[1]}{f'[{axes}]' * bool(axes)}{domain}"


def _command(match: _Match, _: Span) -> str | None:
    word = match[1]
    try:
        unicodedata.lookup(f"GREEK SMALL LETTER {word.replace('mbd', 'md').removeprefix('var')}")
    except KeyError:
        return _COMMANDS.get(word)
    return word


def _subscript(match: _Match, _: Span) -> str:
    indices = re.findall(r"[^,\s]+" if re.search(r"\W", match[2]) else r"\d+|\w", match[2])
    return f"{match[1]}[{', '.join(indices)}]"


def _habits() -> Iterator[_Habit]:
    term = rf"(?:(?!\b(?:for|if)\b)[^-+−<>=≤≥,;\n()\[\]]|[(\[]{_INSIDE}[)\]])*(?<!\s)"
    below = r"_\{[^{}]*\}(?:\^(?:\{[^{}]*\}|\w))?|_[^\W_]+(?:=1\^\w+)?|[ᵢⱼₖ]"
    yield _Habit(
        r"^\\?(min|max)(?:imi[sz]e)?(?:_\{[^{}]*\}|_\w(?:,\w+)*(?= +[\w(‖|½\\]))",
        "an objective does not list its unknowns",
        r"\1imize",
        unless="[<>≤≥]=?|==",
    )
    yield _Habit(
        rf"(?<![\w\\])(?P<word>\\sum|sum|Σ|∑|\\?max(?=[_{{])|\\?min(?=[_{{]))"
        rf"(?P<over>{below}|\s*\{{[^{{}}]*\}}|\(\w+ in [^()]*\)|(?= +(?!(?:for|if|in|else)\b)\w))"
        rf"\s*(?=[\w(\\Σ∑‖|])(?<![\w](?=[\w(]))(?!(?:for|if|in|else|and|or)\b)(?P<body>{term})",
        r"`\g<word>` needs parentheses, with its index last inside them",
        _reduction,
        "write sum(e for i in n), or with two indices sum(e for i in n, j in n)",
    )

    # LaTeX
    yield _Habit(
        r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}",
        _LATEX,
        lambda match, _: "/".join(e if e.isalnum() else f"({e})" for e in match.groups()),
    )
    yield _Habit(r"\\(?:\||lVert)(.*?)\\(?:\||rVert)", _LATEX, r"||\1||")
    yield _Habit(r"\\sqrt\{([^{}]*)\}", _LATEX, r"sqrt(\1)")
    yield _Habit(r"\\(?:math[bir][ftm]|boldsymbol|bm|text|vec)\{([^{}]*)\}", _LATEX, r"\1")
    yield _Habit(r"\\(?:begin|end)\{[^{}]*\}|\$+", _LATEX, "")
    yield _Habit(r"\\([A-Za-z]+|[^\w\s])", _LATEX, _command, "write the formula in plain text")
    yield _Habit(
        rf"(?<=\s)(?P<name>{_NAME})\s*(?:\\?in\b|∈)\s*(?:R|ℝ|\\mathbb\{{R\}})"
        r"(?:\^(?P<axes>\{[^{}]*\}|\([^()]*\)|\w+))",
        "an array's axes go in square brackets after its name",
        _in_space,
    )
    yield _Habit(r"([^\W_]+)_\{([^{}]*)\}", "an index goes in square brackets", _subscript)
    yield _Habit(
        r"\^\{(?![T⊤]\})([^{}]*)\}",
        "braces do not group an exponent",
        lambda match, _: f"^{match[1]}" if match[1].isalnum() else f"^({match[1]})",
    )
    yield _Habit(
        rf"(?<![\w\])])[(\[]({_INSIDE})[)\]](?:_\+|₊|_\{{\+\}})",
        "the positive part is written with max",
        r"max(0, \1)",
    )
    yield _Habit(
        r"(?<![\w\])]\s)(?<![\w\])])<([^<>=,]+),([^<>=,]+)>(?!=)",
        "`<` and `>` only compare",
        lambda match, _: f"({match[1].strip()} @ {match[2].strip()})",
    )
    yield _Habit(
        r"(?<!\|)\|([^|\n]+)\|(?!\|)",
        "single bars have no meaning here",
        r"abs(\1)",
        aside=", or for a norm, norm(w) or ||w||",
    )
    yield _Habit(
        r"(?<![\s,])(?:,\s*| +)\(?(?:(?:for all|forall|for each|foreach) +)?"
        r"(?P<index>\w+) *= *1 *(?:, *2 *)?(?:, *)?(?:\.\.\.?|…|\\l?dots)(?: *,)? *"
        r"(?P<last>\w+)\)?$",
        "`for` is missing before the index",
        r"  for \g<index> in \g<last>",
        unless=r"(?:\bfor\b(?! all| each)|∀)[^)]*$|^(?:data|param|var)\b",
    )
    yield _Habit(
        r"(?:\bfor all|\bforall|\bfor each|∀|\bfor) *(\w+) *$",
        "an index needs the axis that it runs over",
        lambda match, span: (loops := _loops(match[1], match.string, span)) and f"for {loops}",
        "write for i in n",
    )

    yield _Habit(r"\{ *(?:±|\+-|\+/-) *1 *\}", "a set lists each of its numbers", "{-1, 1}")
    yield _Habit(r"(?<=[-+*/@=] )\{(?![^{}]*(?:\.\.|…))([^{},]*)\}", "braces do not group", r"(\1)")
    yield _Habit(
        r"^(?:arg ?(min|max)\b(?:_\{[^{}]*\})?|(?:objective|obj|cost) *:(?= *m(?:in|ax)imi))",
        "an objective starts with `minimize` or `maximize`",
        lambda match, _: f"{match[1]}imize" if match[1] else "",
    )
    yield _Habit(
        r"^(?:s\.t(?!\.)|s\. t\.|S\.T\.?)(?!\w)", r"no statement starts with `\g<0>`", "s.t."
    )

    # AMPL
    yield _Habit(
        rf"^(?P<kind>var|param|data) +(?P<name>\w+) *\{{{_INDICES}\}}",
        "an array's axes go in square brackets, and an array of inputs is data",
        _with_axes,
    )
    yield _Habit(
        r"^(?P<kind>var|data) +(?P<name>\w+)(?:\(|\[(?=[^\]]*(?:\.\.|\]\[)))"
        r"(?P<indices>(?:[\w ,.]|\]\[)+)[)\]]",
        "an array's axes are named in one pair of square brackets",
        _with_axes,
        unless=r"\bin\b[^\]]*\]",
    )
    yield _Habit(
        r"(?<=\w), *(?=(?:[<>]=|integer\b|binary\b))",
        "no comma goes between the parts of a domain",
        " ",
        unless=r"^(?!var|param|data)",
    )
    yield _Habit(
        rf"^(?P<name>\w+) *\{{{_INDICES}\}} *:(?P<body>[^;]*);?",
        "a constraint's indices come after it",
        _looped,
        "write name: left >= right  for i in n",
    )
    yield _Habit(
        r":=|(?<=\s)default(?= +[-\d.])",
        "a value is given with `=`",
        "=",
        unless=r"^(?!param|data|let)",
    )
    yield _Habit(r"^(m(?:in|ax)imi[sz]e) +\w+ *:", "an objective has no name", r"\1")
    yield _Habit(
        r"^set +\w+",
        "there are no sets: an index runs over an axis",
        help="data X[n, d] makes the axes n and d, and then you can write for i in n",
    )
    yield _Habit(
        r"^param +\w+ *;",
        "a param needs a default",
        help="write param C = 1; a length needs no param, since data X[n, d] makes n and d",
    )

    # Python and MATLAB
    yield _Habit(r"^(?:import|from) +\w.*", "a model imports nothing", "")
    yield _Habit(rf"^(?:var +)?(\w+) *= *{_MODULE}Variable\(({_INSIDE})\)", _PYTHON, _variable)
    yield _Habit(rf"^(\w+) *= *{_MODULE}Parameter\(.*", _PYTHON, None, "write param C = 1")
    yield _Habit(rf"^(?:\w+ *= *)?{_MODULE}M(in|ax)imize\((.*)\)$", _PYTHON, r"m\1imize \2")
    yield _Habit(
        rf"^(?:\w+ *= *)?(?:{_MODULE}Problem\(|\w+\.solve\().*"
        r"|^(?:cons\w* *\+?= *\[|\w+\.append\()",
        _PYTHON,
        help="write minimize e, then subject to, then one constraint a line; svmdsl solve runs it",
    )
    yield _Habit(
        rf"{_ANY_MODULE}([a-z_]\w*)(\({_INSIDE}\))?",
        "a function has no module before its name",
        lambda match, _: (
            OTHER_SPELLINGS.get(match[1], match[1]) + re.sub(_ANY_MODULE, "", match[2] or "")
        ),
    )
    yield _Habit(
        rf"({_NAME}(?:\[[\w, :]*\])?)\.dot\(({_INSIDE})\)",
        "an array has no methods",
        lambda m, _: f"({m[1]} @ {f'({m[2]})' if re.search('[-+*/@]', m[2]) else m[2]})",
    )
    yield _Habit(rf"({_NAME})\.(sum|mean|min|max)\(\)", "an array has no methods", r"\2(\1)")
    yield _Habit(
        r"\.(?:shape|size)\b(?:\[\d\])?",
        "an array has no attributes",
        help="an axis's name is its length, as in sum(t) / n",
    )
    yield _Habit(
        r"(?<=[^\W\d]|[\])])\.(?!T\b)[^\W\d]\w*",
        "an array has no methods",
        help="call a function, as in sum(t); only a transpose is written with a point, as X.T",
    )
    yield _Habit(r"(?<![\d.])\.([*/^])", r"`.\1` is not an operator", r"\1", aside=_EACH)
    yield _Habit(r"(\w+) +in +range\(([^\W\d]\w*)\)", "an index runs over an axis", r"\1 in \2")
    yield _Habit(r"(\w+) *(?:=|\bin\b) *(\w+):(\w+)", "`:` makes no range", r"\1 in \2..\3")
    yield _Habit(
        rf"({_NAME})\((\w+ *, *:|: *, *\w+)\)", "an index goes in square brackets", r"\1[\2]"
    )
    yield _Habit(
        r", *(['\"])(?:fro|(nuc|inf))\1",
        "a model holds no quoted text",
        lambda match, _: f", {match[2]}" if match[2] else "",
    )
    yield _Habit(
        r"(?<=[a-z=*+-] )(0),(\d+)(?= *[*@]|$)", "a decimal is written with a point", r"\1.\2"
    )
    yield _Habit(
        r"\bin +range\(",
        "an index runs over an axis or a range",
        help="write for i in n, or for i in 2..n; indices start at 1, and both ends are included",
    )
    yield _Habit(
        r"^for\b.*",
        "a loop is written after what it repeats",
        help="write name: left >= right  for i in n, or sum(e for i in n)",
    )
    yield _Habit(
        r"^(?:def +)?(?!decision\b|let\b|s\.t\.)(\w+)\((\w+(?:, *\w+)*)\) *:(?: *return\b)?",
        "a function is defined with let",
        help="write let f(p[d]) = w @ p, with each parameter's axes",
    )
    yield _Habit(
        r"^decision(?= *[=:]| +\w)",
        "`decision` is a function of one row",
        help="write decision(x[d]) = w @ x + b",
    )


_LATEX = "LaTeX is not read"
_EACH = ", which already goes element by element"
_PYTHON = "this is Python, and a model is not"
_ANY_MODULE = r"\b(?:np|numpy|cp|cvx|cvxpy|math|torch|scipy)\.(?:linalg\.|special\.)?"
_MODULE = r"(?:(?:cp|cvx|cvxpy)\.)?"
OTHER_SPELLINGS = {
    "maximum": "max",
    "minimum": "min",
    "amax": "max",
    "amin": "min",
    "average": "mean",
    "absolute": "abs",
    "fabs": "abs",
    "ln": "log",
    "sgn": "sign",
    "norm2": "norm",
    "pnorm": "norm",
    "tr": "trace",
    "Σ": "sum",
    "infinity": "inf",
    "Inf": "inf",
}
"""Other languages' names for what is built in."""
_HABITS = list(_habits())
