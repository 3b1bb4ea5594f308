"""The TextMate grammar colours what the language's own lexer does."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from pygments.token import Comment, Keyword, Name, Number, Operator

from svmdsl import catalog
from svmdsl.language.checking.guesses import BUILT_IN
from svmdsl.notebook.lexer import SvmLexer

GRAMMARS = files("svmdsl.grammars")
GRAMMAR = json.loads(GRAMMARS.joinpath("svm.tmLanguage.json").read_text(encoding="utf-8"))
KINDS = {
    "word": (
        (Keyword, Operator.Word),
        ("storage", "keyword.control", "keyword.operator.word", "constant.language"),
    ),
    "built in": ((Name.Builtin,), ("support",)),
    "number": ((Number,), ("constant.numeric",)),
    "comment": ((Comment,), ("comment",)),
    "label": ((Name.Label,), ("entity.name.tag",)),
}
RARE = """
data y[n] in {-1, 1} or missing
kernel φ(p[d]) @ φ(q[d]) = exp(-‖p − q‖²) + .5e-3
var M[d, d] psd
let then = kernel + score + index + x2 + sum_of + wᵀx + ∑(t[i] for i in 1..3)
then
maximise ½‖w‖₁
s.t. x ≤ ∞  ∀ i ∈ n if not a and b or c
score gain = trace(M)
"""


def scoped(line):
    """As an editor reads it: the rule that matches first wins, or else the one listed first."""
    at = 0
    while found := [
        (m, r) for r in GRAMMAR["patterns"] if (m := re.compile(r["match"]).search(line, at))
    ]:
        match, rule = min(found, key=lambda each: each[0].start())
        parts = rule.get("captures", {"0": rule})
        yield from ((match[int(group)], part["name"]) for group, part in parts.items())
        at = match.end()


@pytest.mark.parametrize(
    "text",
    [RARE, *(catalog.shipped(n).source.text for n in catalog.names())],
    ids=["rare", *catalog.names()],
)
def test_it_agrees_with_the_lexer(text):
    ours = [pair for line in text.splitlines() for pair in scoped(line)]
    lexed = [(word.strip(), token) for token, word in SvmLexer().get_tokens(text)]
    for tokens, scopes in KINDS.values():
        expected = [word for word, token in lexed if any(token in kind for kind in tokens)]
        assert [word for word, scope in ours if scope.startswith(scopes)] == expected


def test_it_has_every_reserved_word_and_exactly_the_built_in_functions():
    terminals = re.findall(r"^\w+\.2: (.*)", GRAMMARS.joinpath("svm.lark").read_text("utf-8"), re.M)
    reserved = re.findall(r'"([^"]+)"', " ".join(terminals))
    assert len(reserved) > 15
    for word in reserved:
        assert [text for text, scope in scoped(word) if not scope.startswith("variable")] == [word]
    (rule,) = (r for r in GRAMMAR["patterns"] if r.get("name", "").startswith("support"))
    assert set(re.search(r"\(\?:(.*?)\)", rule["match"])[1].split("|")) == {
        *BUILT_IN,
        "dual",
    }


def test_the_extension_names_this_grammar_and_its_own_files():
    folder = Path(__file__).parents[2] / "editors" / "vscode"
    package = json.loads((folder / "package.json").read_text(encoding="utf-8"))
    (grammar,), (language,) = (package["contributes"][key] for key in ("grammars", "languages"))
    assert (grammar["scopeName"], grammar["language"]) == (GRAMMAR["scopeName"], language["id"])
    assert (folder / package["main"]).is_file() and (folder / language["configuration"]).is_file()
