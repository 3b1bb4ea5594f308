import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Error, Keyword, Name, Number, Operator

import svmdsl
from svmdsl import catalog
from svmdsl.notebook.lexer import SvmLexer
from tests.pages import BLOCK, PAGES


def tokens(text):
    return [(token, word) for token, word in SvmLexer().get_tokens(text) if word.strip()]


def test_pygments_finds_it():
    assert isinstance(get_lexer_by_name("svm"), SvmLexer)
    assert isinstance(get_lexer_for_filename("mine.svm"), SvmLexer)


def test_it_imports_nothing_heavy():
    code = (
        "import sys; from svmdsl.notebook.lexer import SvmLexer\n"
        "assert 'lark' not in sys.modules\n"
        "list(SvmLexer().get_tokens('var w'))\n"
        "assert not {'numpy', 'IPython'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_model_dual_or_example_has_an_error():
    models = [svmdsl.load(name) for name in catalog.names()]
    texts = [model.source for model in models]
    for model in models:
        with suppress(svmdsl.SvmError):
            texts.append(model.dual().source)
    assert len(texts) > len(models)
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
        texts += [text for kind, _, text in blocks if kind == "svm"]
    assert [word for text in texts for token, word in tokens(text) if token is Error] == []


@pytest.mark.parametrize(
    ("token", "words"),
    [
        (Keyword, "data param var let decision minimise maximize s.t. for ∀ if else inf ∞ integer"),
        (Operator, "in ∈ not and or ≥ ⩽ != == − – × · @ ** ^ ‖ ‖₁ ||_inf .T .."),
        (Number, "3 0.25 .5 1e-3 ½ ²"),
        (Name, "ξ β₀ w' info format data_1 in' sum भार"),
        (Comment, "#‖var"),
        (Error, "$ ?"),
    ],
)
def test_each_word_is_one_token_of_its_kind(token, words):
    found = tokens(words)
    assert [word for _, word in found] == words.split()
    assert all(kind in token for kind, _ in found)


def test_a_name_by_what_follows_it():
    kinds = {word: token for token, word in tokens("subject to\n m: norm(K(max)) >= dual (c)")}
    assert [kinds[word] for word in ("subject to", "m", "norm", "K", "max", "dual")] == [
        *(Keyword, Name.Label, Name.Builtin, Name.Function, Name, Name.Builtin)
    ]


@given(st.text("aé1.e_'#$|‖½²:( \t\r\n\0\u200b\u0301\U0001f600"))
def test_any_text_comes_out_whole(text):
    assert "".join(word for _, _, word in SvmLexer().get_tokens_unprocessed(text)) == text


def test_arrays_and_pasted_mathematics_are_coloured():
    text = "data y[n] in {-1, 1} or missing\nlet e = ∑(⟨w, concat(x, 1)⟩ * wᵀx for i = 1, ..., n)\n"
    kinds = {word: str(kind) for kind, word in SvmLexer().get_tokens(text)}
    assert "Token.Error" not in kinds.values()
    assert kinds["missing"] == "Token.Keyword.Constant"
    assert kinds["∑"] == kinds["concat"] == "Token.Name.Builtin"
