"""What LaTeX, AMPL, NumPy, CVXPY and MATLAB write, and how a model says it.

These patterns are looked for only in a statement that does not parse, and none matches one that
does. A pattern offers a replacement only where that has the same meaning. Anything that may carry
more, such as a further option of a CVXPY variable, gets an example and no edit.
"""

import re
import unicodedata
from collections.abc import Callable

from svmdsl.errors import Edit, Span, SvmError
from svmdsl.language.printing.latex_names import LETTERS_BY_NAME

LONGEST = 1000
"""Only this many characters of a statement are searched, as some patterns cost their square."""

OTHER_SPELLINGS = {
    **dict.fromkeys(("maximum", "amax"), "max"),
    **dict.fromkeys(("minimum", "amin"), "min"),
    **dict.fromkeys(("norm2", "pnorm"), "norm"),
    **dict.fromkeys(("infinity", "Inf"), "inf"),
    "average": "mean",
    "absolute": "abs",
    "ln": "log",
    "sgn": "sign",
    "tr": "trace",
}
"""Other languages' names for what is built in."""

_COMMANDS = {
    **dict.fromkeys(("ge", "geq", "geqslant"), ">="),
    **dict.fromkeys(("le", "leq", "leqslant"), "<="),
    **dict.fromkeys(("ne", "neq"), "!="),
    **dict.fromkeys(("lVert", "rVert", "Vert", "|"), "‖"),
    **dict.fromkeys(("dots", "ldots", "cdots"), "..."),
    **dict.fromkeys(("left", "right", "big", "Big", "quad", "qquad", ",", ";", "!", "\\"), ""),
    **{name: name for name in ("min", "max", "log", "exp", "tanh", "det", "in", "{", "}")},
    "succeq": "⪰",
    "preceq": "⪯",
    "cdot": "·",
    "times": "*",
    "top": "T",
    "langle": "⟨",
    "rangle": "⟩",
    "forall": "for",
    "infty": "inf",
    "ln": "log",
}

_NAME = r"(?<![\w\\])[^\W\d]\w*"
_FLAT = r"[^(){}\[\]]"
_INSIDE = rf"(?:{_FLAT}|[(\[](?:{_FLAT}|[(\[]{_FLAT}*[)\]])*[)\]])*"
"""Text with brackets up to two deep."""
_AXIS = r"(?:\w+ in )?(?:1 *\.\. *)?\w+"
_AXES = rf"{_AXIS}(?:(?:, *|\]\[){_AXIS})*"
_TERM = rf"(?:(?!\b(?:for|if)\b)[^-+−<>=≤≥,;\n()\[\]]|[(\[]{_INSIDE}[)\]])*(?<!\s)"
_BELOW = r"_\{[^{}]*\}(?:\^(?:\{[^{}]*\}|\w))?|_[^\W_]+(?:=1\^\w+)?|[ᵢⱼₖ]"
_REDUCTION = (
    rf"(?<![\w\\])(?P<word>\\sum|sum|Σ|∑|\\?max(?=[_{{])|\\?min(?=[_{{]))"
    rf"(?P<over>{_BELOW}|\s*\{{[^{{}}]*\}}|\(\w+ in [^()]*\)|(?= +(?!(?:for|if|in|else)\b)\w))"
    rf"\s*(?=[\w(\\Σ∑‖|])(?<![\w](?=[\w(]))(?!(?:for|if|in|else|and|or)\b)(?P<body>{_TERM})"
)
"""A sum, or a largest or smallest value, whose index comes first, as in `\\sum_{i=1}^n t_i`."""
_COUNTING = r"(\w+) *= *1 *(?:, *2 *)?(?:, *)?(?:\.\.\.?|…|\\l?dots)(?: *,)? *(\w+)\)?$"
"""The end of a constraint as a paper has it: `i = 1, ..., n`."""
_MODULE = r"\b(?:np|numpy|cp|cvx|cvxpy|math|torch|scipy)\.(?:linalg\.|special\.)?"
_VARIABLE = rf"^(?:var +)?(\w+) *= *(?:{_MODULE})?Variable\("

_Match = re.Match[str]
_Replacement = str | Callable[[_Match, Span], str | None]


def habit(statement: Span) -> SvmError | None:
    """Find the first thing in a statement that is written as another language has it."""
    text = re.sub("#.*", lambda comment: " " * len(comment[0]), statement.text[:LONGEST])
    found = []
    for template, rules in _HABITS.items():
        for pattern, meant in rules.items():
            if not (match := re.search(pattern, text)):
                continue
            # A pattern that must look at the start of the statement marks its place with `at`.
            span = statement.part(*match.span("at" if "at" in match.re.groupindex else 0))
            message = match.expand(template).replace("{}", span.text)
            new = meant(match, span) if callable(meant) else match.expand(meant)
            if isinstance(meant, _Advice):
                found.append(SvmError(message, span, help=str(meant)))
            elif new is not None:
                fix = {"": "remove it", "\n": "start a new line"}.get(new, f"write {new.strip()}")
                found.append(SvmError(message, span, None, fix, (Edit(span, new),)))
    return min(found, key=lambda each: each.start, default=None)


class _Advice(str):
    """What to say where no replacement is certain."""


def _reduction(match: _Match, span: Span) -> str | None:
    """Write `sum(t[i] for i in n)` for `\\sum_{i=1}^n t[i]` and its like."""
    word, over = match["word"].lstrip("\\"), match["over"] or ""
    body = " ".join(match["body"].split())
    loops = _loops(re.sub(r"\}?\^\{?", "..", over).strip("_{}() "), body, span)
    if not (loops or (not over and body.isalpha())) or re.search(r"[Σ∑\\]|sum[_{]", body):
        return None
    body = re.sub(r"(?<=[^\W_])_(?:([a-z])\b|\{([a-z])\})", r"[\1\2]", body)
    return f"{word if word in ('min', 'max') else 'sum'}({body}{f' for {loops}' * bool(loops)})"


def _loops(written: str, body: str, span: Span) -> str | None:
    """Write `i in n, j in d` for `i = 1..n, j in 1..d`, or for `i, j` if the body indexes arrays by
    them, which shows their axes."""
    written = unicodedata.normalize("NFKC", written)
    loops = []
    for part in written.split(",") if written else re.findall(r"[\[_]([a-z])\b", body)[:1]:
        index, *over = re.split(r"\s*(?:=|∈|\\?\bin\b)\s*", part.strip(), maxsplit=1)
        for array in re.findall(rf"([^\W_]+)[\[_]\{{?{re.escape(index)}\b", body):
            over += re.findall(rf"(?m)^ *(?:data|var) +{array}\[(\w+)", span.source.text)
        if not (over and index.isidentifier()):
            return None
        loops.append(f"{index} in " + re.sub(r"^1\s*\.\.\s*(?=[^\W\d]\w*$)", "", over[0]))
    return ", ".join(loops)


def _with_axis(match: _Match, span: Span) -> str | None:
    """Write `for i in n` for `for all i`."""
    loops = _loops(match[1], match.string, span)
    return loops and f"for {loops}"


def _loops_last(match: _Match, span: Span) -> str | None:
    """Write `name: e  for i in n` for AMPL's `name{i in 1..n}: e`."""
    loops = _loops(match[2], match[3], span)
    return loops and f"{match[1]}:{match[3]}  for {loops}"


def _declaration(match: _Match, _: Span) -> str:
    """Write `var w[d]` for `var w{1..d}`, and `data X[n, d]` for `param X{1..n, 1..d}`."""
    axes = re.findall(r"(\w+)(?=,|\]|$)", match[3])
    return f"{'var' if match[1] == 'var' else 'data'} {match[2]}[{', '.join(axes)}]"


def _command(match: _Match, _: Span) -> str | None:
    """Write a LaTeX command as a model does. A Greek letter keeps its name."""
    return match[1] if match[1] in LETTERS_BY_NAME else _COMMANDS.get(match[1])


def _subscript(match: _Match, _: Span) -> str:
    """Write `X[i, j]` for `X_{ij}`."""
    indices = re.findall(r"[^,\s]+" if re.search(r"\W", match[2]) else r"\d+|\w", match[2])
    return f"{match[1]}[{', '.join(indices)}]"


def _call(match: _Match, _: Span) -> str:
    """Write `norm(w)` for `np.linalg.norm(w)`."""
    return OTHER_SPELLINGS.get(match[1], match[1]) + re.sub(_MODULE, "", match[2] or "")


def _comment(match: _Match, span: Span) -> str | None:
    """Write `#` for a `%` or `//` that starts a comment. Before a number or a name of the model it
    may be arithmetic, so it is left."""
    word = re.match(r" *([^\W\d]\w*)", match.string[match.end() :])
    is_prose = word and not re.search(rf"\b{word[1]}\b", span.source.text[: span.start])
    return "#" if is_prose or not match.start() else None


def _fraction(match: _Match, _: Span) -> str:
    return f"{_factor(match[1])}/{_factor(match[2])}"


def _factor(text: str) -> str:
    """Put brackets round anything but one number or one name."""
    return text if text.isdecimal() or text.isidentifier() else f"({text})"


_SUM_HELP = _Advice("write sum(e for i in n), or with two indices sum(e for i in n, j in n)")
_PSD_HELP = _Advice("write A ⪰ B or A >> B; to keep A definite, write A ⪰ 0.001 * I")
_HABITS: dict[str, dict[str, _Replacement]] = {
    "an objective is `minimize` or `maximize`, with no name and no list of unknowns": {
        r"^\\?(?:arg ?)?(min|max)(?:imi[sz]e)?_(?:\{\\?\w+(?:, *\\?\w+)*\}|\w(?:,\w+)*(?= ))"
        r"(?!.*(?:[<>≤≥]|==))": r"\1imize",
        r"^\\?(?:min|max)_\{[^{}]*\}(?!.*(?:[<>≤≥]|==))": _Advice(
            "write minimize e or maximize e; conditions on the unknowns go after `subject to`"
        ),
        r"^arg ?(min|max)\b|^(min|max)imi[sz]e +\w+ *:": r"\1\2imize",
    },
    r"`\g<word>` needs parentheses, with its index last inside them": {
        _REDUCTION: _reduction,
        r"(?P<word>∑)(?!\()": _SUM_HELP,
        f"(?:{_REDUCTION})": _SUM_HELP,
    },
    "`{}` has no meaning here": {r"[≻≺]|\\(?:succ|prec)\b": _PSD_HELP},
    "LaTeX is not read": {
        r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}(?!\^)": _fraction,
        r"\\(?:\||lVert)(.*?)\\(?:\||rVert)": r"||\1||",
        r"\\sqrt\{([^{}]*)\}": r"sqrt(\1)",
        r"\\(?:math[bir][ftm]|boldsymbol|bm|text|vec)\{([^{}]*)\}": r"\1",
        r"\\(?:begin|end)\{(?:align|equation)[^{}]*\}|\$+": "",
        r"\\([A-Za-z]+|[^\w\s])": _command,
        r"\\(?:[A-Za-z]+|[^\w\s])": _Advice("write the formula in plain text"),
    },
    "an array's axes go in one pair of square brackets, and an array of inputs is data": {
        rf"(?<=\s)({_NAME})\s*(?:\\?in\b|∈)\s*(?:R|ℝ|\\mathbb\{{R\}})\^(\w+)": r"\1[\2]",
        r"(?:\\?\bin\b|∈)\s*(?:R|ℝ|\\mathbb\{R\})\^": _Advice("write var W[k, d] or data X[n, d]"),
        rf"^(var|param|data) +(\w+) *[{{(]({_AXES})[}})]": _declaration,
        rf"^(var|data) +(\w+)\[(?![^\]]*\bin\b)(?=[^\]]*(?:\.\.|\]\[))({_AXES})\]": _declaration,
    },
    "an index goes in square brackets": {
        r"([^\W_]+)_\{([^{}]*)\}": _subscript,
        rf"({_NAME})\((\w+ *, *:|: *, *\w+)\)": r"\1[\2]",
    },
    "braces do not group an exponent": {
        r"\^\{(?![T⊤]\})([^{}]*)\}": lambda match, _: f"^{_factor(match[1])}",
    },
    "the positive part is written with max": {
        rf"(?<![\w\])])[(\[]({_INSIDE})[)\]](?:_\+|₊|_\{{\+\}})": r"max(0, \1)"
    },
    "`<` and `>` only compare": {
        r"(?<![\w\])]\s)(?<![\w\])])<([^-+<>=,]+), *([^-+<>=,]+)>(?!=)": r"(\1 @ \2)"
    },
    "single bars have no meaning here": {
        r"(?<!\|)\|[^|\n]+\|(?!\|)": _Advice("write abs(b) for an absolute value, or norm(w)")
    },
    "an index comes after what it repeats, with `for` and the axis that it runs over": {
        rf"^(?!data|param|var)(?:(?!\bfor\b(?! all| each)|∀).)*?(?<![\s,])"
        rf"(?P<at>(?:,\s*| +)\(?(?:for ?(?:all|each) +)?{_COUNTING})": r"  for \2 in \3",
        r"(?:\bfor ?all|\bfor each|∀|\bfor) *(\w+) *$": _with_axis,
        r"^(\w+) *\{([^{}]*)\} *:([^;]*);?": _loops_last,
        r"^for\b.*|^\w+ *\{[^{}]*\} *:|(?:\bfor ?all|∀|\bfor) *\w+ *$": _Advice(
            "write name: left >= right  for i in n, or sum(e for i in n)"
        ),
    },
    "an index runs over an axis or a range": {
        r"(\w+) +in +range\(([^\W\d]\w*)\)": r"\1 in \2",
        r"(\w+) *(?:=|\bin\b) *(\w+):(\w+)\b(?!:)": r"\1 in \2..\3",
        r"\bin +range\(": _Advice("write for i in 2..n; it counts from 1, and has both ends"),
        r"^set +\w+": _Advice("data X[n, d] makes the axes n and d; then write for i in n"),
    },
    "a set lists each of its numbers": {r"\{ *(?:±|\+-|\+/-) *1 *\}": "{-1, 1}"},
    "`s.t.` has two points and no space": {r"^(?:s\.t(?!\.)|s\. t\.|S\.T\.?)(?!\w)": "s.t."},
    "a param has a default, which is given with `=`": {
        r"^param .*?(?P<at>:=|(?<=\s)default(?= +[-\d.]))": "=",
        r"^param +\w+ *;": _Advice("write param C = 1; a length, such as n, comes from the data"),
    },
    "`{}` is not an operator": {
        r"(?<![\d.])\.([*/^])": r"\1",
        r"^[^<>≤≥=]*(?P<at>=([<>]))": r"\2=",
        r"=>|⇒|⟹": _Advice("write >= to compare; a constraint cannot depend on another"),
        r"(?<!=)=<": "<=",
        r"<>|~=": "!=",
        r":=": "=",
        r"[—‐‑]": "-",
        r"÷": "/",
    },
    "a model has one statement a line, with no `;`": {r";(?=\s*$)": "", r";": "\n"},
    "`{}` has no meaning here, and a comment starts with #": {
        r"%|//": _comment,
        r"(?:%|//)": _Advice("write # before a comment, or / to divide; there is no remainder"),
    },
    "this is Python, and a model is not": {
        rf"{_VARIABLE}\)": r"var \1",
        rf"{_VARIABLE}\(?([\w, ]+?)\)?\)$": r"var \1[\2]",
        rf"{_VARIABLE}\(?([\w, ]+?)\)?, *nonneg=True\)": r"var \1[\2] >= 0",
        _VARIABLE: _Advice("write var w[d], and after it a domain: >= 0, in {0, 1} or psd"),
        rf"^\w+ *= *(?:{_MODULE})?Parameter\(.*": _Advice("write param C = 1"),
        rf"^(?:\w+ *= *)?(?:{_MODULE})?M(in|ax)imize\((.*)\)$": r"m\1imize \2",
        r"^(?:import|from) +\w.*": "",
        rf"^(?:\w+ *= *)?(?:(?:{_MODULE})?Problem|\w+\.solve|\w+\.append)\(|^cons\w* *\+?= *\[": (
            _Advice("write minimize e, then subject to, then one constraint a line")
        ),
    },
    "a function has no module before its name": {rf"{_MODULE}([a-z_]\w*)(\({_INSIDE}\))?": _call},
    "an array has no methods or attributes": {
        rf"({_NAME}(?:\[[\w, :]*\])?)\.dot\((\w+(?:\[[\w, :]*\])?)\)": r"(\1 @ \2)",
        rf"({_NAME})\.(sum|mean|min|max)\(\)": r"\2(\1)",
        r"\.(?:shape|size)\b": _Advice("an axis's name is its length, as in sum(t) / n"),
        r"(?<=[^\W\d]|[\])])\.(?!T\b)[^\W\d]\w*": _Advice("write sum(t), w @ x or X.T"),
    },
    "a model holds no quoted text": {r", *['\"]fro['\"]": "", r"['\"](nuc|inf)['\"]": r"\1"},
    "a decimal is written with a point": {r"(?<=[a-z=*+-] )0,(\d+)(?= *[*@]|$)": r"0.\1"},
    "a function is defined with let": {
        r"^(?:def +)?(?!decision\b|let\b|s\.t\.)\w+\(\w+(?:, *\w+)*\) *:(?: *return\b)?": _Advice(
            "write let f(p[d]) = w @ p, with each parameter's axes"
        )
    },
    "`decision` is a function of one row": {
        r"^decision(?= *[=:]| +\w)": _Advice("write decision(x[d]) = w @ x + b")
    },
}
"""For each message, in which `{}` is the text at fault, the patterns that call for it. Each has its
replacement, in which `\\1` is a group that matched; or a function that works that out, or gives
None if it cannot; or advice. Of the patterns that match at one place, the first wins."""
