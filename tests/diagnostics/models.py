"""A model to make mistakes in, and models as they are while being typed."""

from hypothesis import strategies as st

from svmdsl import catalog
from svmdsl.diagnostics import analyse
from svmdsl.language.reading import source_of

SOFT = """\
data X[n, d]
data y[n] in {-1, 1}
param C = 1 in (0, inf)
var w[d]
var b
var t[n] >= 0
minimize 1/2 * norm(w)^2 + C * sum(t)
subject to
  margin: y[i] * (w @ X[i] + b) >= 1 - t[i]  for i in n
decision(x[d]) = w @ x + b
"""
SHIPPED = {name: catalog.source(name).text for name in catalog.names()}
KEYS = [
    *"()[]{}‖|,:;.=<>+-*/^@#\\'_ \n\t∑ξ𝐰ᵀ²½0n",
    *("\r\n", "e\u0301", "\u2028", "\x00", "..", " for ", " in ", " if ", "\nthen\n", "s.t."),
    *("\nvar ", "\nlet ", "\nscore ", "\nkernel ", "decision", "dual(", "sum_", "np.", "\\sum_{"),
]


def changed(*pairs, text=SOFT):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def reports(text):
    return analyse(source_of(text, "mine.svm")).diagnostics


def mended(report):
    text = report.span.source.text
    for edit in sorted(report.edits, key=lambda each: -each.span.start):
        text = text[: edit.span.start] + edit.text + text[edit.span.end :]
    return text


def half_typed():
    return st.randoms(use_true_random=True).map(mistyped)


def mistyped(random):
    """A shipped model with parts of it missing, and keys pressed in it."""
    lines = random.choice(list(SHIPPED.values())).splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("#"))
    for _ in range(random.randint(1, 4)):
        start = random.randint(0, len(text))
        line_end = text.find("\n", start)
        end = random.choice([start, start, start + 1, start + 4, max(start, line_end)])
        text = text[:start] + random.choice(["", random.choice(KEYS)]) + text[end:]
    return text
