"""Each model's text, in pieces to colour."""

from __future__ import annotations

from importlib import metadata
from itertools import groupby

from pygments.token import Comment, Keyword, Name, Number, Operator

from svmdsl.study import Study

_STYLES = {
    Comment: "comment",
    Keyword: "keyword",
    Operator.Word: "keyword",
    Number: "number",
    Name.Builtin: "function",
    Name.Label: "label",
}


def of_study(study: Study) -> dict[str, list[tuple[str, str]]]:
    """By a model's name, each piece's class in the style sheet, if any, and its text."""
    # Our own entry point: a search by name would load other packages' lexers, and might fail there.
    (entry,) = metadata.distribution("svmdsl").entry_points.select(group="pygments.lexers")
    lexer = entry.load()()
    texts = {run.result.title: run.result.program.source.text for run in study.runs}
    return {
        name: [
            (style, "".join(word for _, _, word in tokens))
            for style, tokens in groupby(lexer.get_tokens_unprocessed(text.strip("\r\n")), _style)
        ]
        for name, text in texts.items()
    }


def _style(token: tuple[int, object, str]) -> str:
    return next((style for kind, style in _STYLES.items() if token[1] in kind), "")
