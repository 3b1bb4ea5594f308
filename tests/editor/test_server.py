"""The server, as an editor meets it over its pipes."""

import re
from random import Random

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from tests.diagnostics.models import SHIPPED, SOFT, changed, mistyped
from tests.editor.client import CURSOR, FILE, URI, started

pytestmark = pytest.mark.asyncio(loop_scope="module")

WIDE = re.sub(r"\bt\b", "ξ", re.sub(r"\bw\b", "𝐰", SOFT))
FORMS = {
    "plain": WIDE,
    "CRLF": WIDE.replace("\n", "\r\n"),
    "CR": WIDE.replace("\n", "\r"),
    "byte order mark": "\ufeff" + WIDE.replace("\n", "\r\n"),
    "loose accents": WIDE.replace("C", "e\u0301").replace("X", "\u1112\u1161\u11ab"),
    "other line ends": WIDE.replace("\nvar", "\u2028var").replace("\nmin", "\x0c\nmin"),
}
each_form = pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)


def at(marked, text=SOFT):
    return changed(marked.replace(CURSOR, ""), marked, text=text)


async def test_diagnostics_come_and_go(editor):
    found = await editor.type(changed("norm", "nrom", "x + b", "x + bias"))
    assert [editor.under(each.range) for each in found] == ["nrom", "bias"]
    assert found[0].message == "`nrom` is not declared\nhelp: did you mean `norm`?"
    assert found[0].severity == lsp.DiagnosticSeverity.Error
    (warning,) = await editor.type(changed(" >= 0", ""))
    assert warning.severity == lsp.DiagnosticSeverity.Warning
    assert not await editor.type(SOFT)


@each_form
@pytest.mark.parametrize(
    "old, new, place, title",
    [
        ("sum(ξ)", "summ(ξ)", "summ", "Replace `summ` with `sum`"),
        ("ξ[n] >= 0", "ξ[n]", "var ξ[n]", "Insert `>= 0`"),
        ("@ x + b", "@ x + b;", ";", "Remove `;`"),
    ],
)
async def test_a_quick_fix_mends_the_text(editor, text, old, new, place, title):
    (found,) = await editor.type(changed(old, new, text=text))
    (fix,) = await editor.fixes(found.range)
    assert (editor.under(found.range), fix.title) == (place, title)
    assert editor.edited(fix.edit.changes[URI]) == text


async def test_a_fix_keeps_the_line_ends_and_is_offered_only_where_asked(editor):
    (found,) = await editor.type(FORMS["CRLF"].replace("subject to\r\n", ""))
    (fix,) = await editor.fixes(found.range, [lsp.CodeActionKind.QuickFix])
    assert editor.edited(fix.edit.changes[URI]) == FORMS["CRLF"]
    assert not await editor.fixes(found.range, [lsp.CodeActionKind.Refactor])
    assert not await editor.fixes(lsp.Range(lsp.Position(0, 0), lsp.Position(1, 0)))


@pytest.mark.parametrize(
    "marked, words",
    [
        ("- ▮t[i]", ["var t[n] >= 0", "Unknown: a vector over n"]),
        ("▮y[i]", ["in {-1, 1}", "The target: a vector over n"]),
        ("▮X[i]", [r"a matrix over \[n, d\]"]),
        ("C▮ * sum", ["param C = 1 in (0, inf)"]),
        ("X[▮i]", ["An index over n"]),
        ("t[▮n]", ["data X[n, d]", "An axis"]),
        ("@ ▮x", ["x[d]", "a vector over d"]),
        ("mar▮gin", ["dual(margin)"]),
        ("no▮rm", ["norm(w, p)", "Euclidean", "convex"]),
        ("subject ▮to", ["Begins the constraints"]),
    ],
)
async def test_hover(editor, marked, words):
    await editor.type(at(marked))
    shown = (await editor.ask("hover")).contents.value
    assert [each for each in words if each not in shown] == []


async def test_hover_on_matrices(editor):
    text = (
        "var P[2, 2] symmetric\nvar t\nminimize -log(det(P))\nsubject to\n[[P, I], [I, t * I]] ⪯ I"
    )
    words = {"symm": "transpose", "det": "determinant", "⪯": "eigenvalue", "I,": "identity"}
    for place, word in {**words, "P, I": "Unknown", "t * I": "Unknown"}.items():
        await editor.type(text.replace(place, CURSOR + place))
        assert word in (await editor.ask("hover")).contents.value


async def test_hover_gives_the_axes_of_a_let_and_its_comment_as_text(editor):
    await editor.type(SOFT + "let ▮r = X @ w  # ``` <b>\n")
    assert (await editor.ask("hover")).contents.value == (
        "````svm\nlet r = X @ w  # ``` <b>\n````\n\n"
        "A let: a vector over n, which depends on the unknowns."
    )


@each_form
@pytest.mark.parametrize("mistake", ["", " + (", " + zeta"])
async def test_definitions_and_references_with_and_without_a_mistake(editor, text, mistake):
    await editor.type(changed("- ξ[i]", f"- {CURSOR}ξ[i]{mistake}", text=text))
    assert editor.under((await editor.ask("hover")).range) == "ξ"
    assert editor.offset((await editor.ask("definition")).range.start) == text.index("ξ")
    uses = await editor.ask("references", context=lsp.ReferenceContext(False))
    assert [editor.under(each.range) for each in uses] == ["ξ", "ξ"]
    await editor.type(changed("ξ[i]", f"ξ[{CURSOR}i]{mistake}", text=text))
    assert editor.offset((await editor.ask("definition")).range.start) == editor.text.index(
        "i in n"
    )


@pytest.mark.parametrize(
    "typed, offered, not_offered",
    [
        ("▮", "var let decision w", "for"),
        ("let r = ▮", "w X n norm dual", "i x r var margin"),
        ("let r = (w +\n  no▮", "norm b", "var"),
        ("let r = sum(t[▮] for j in n)", "j", "i"),
        ("let r = sum(t[j] for j in ▮", "n d", "w sum"),
        ("let r = sum(t[j] ▮", "for if", "w"),
        ("let f(p[d], q) = ▮", "p q", "f"),
        ("let a = dual(▮", "margin", "w"),
        ("let lost = (\nlet r = ▮", "lost", ""),
        ("let r = ▮\nlet later = 1", "w", "later"),
        ("var u[n, ▮", "n d", "w sum"),
        ("var u in [▮", "C inf", ""),
        ("score s = ▮", "decision", "var"),
        ("var ▮", "", "w var"),
        ("# ▮", "", "w var"),
    ],
)
async def test_completion(editor, typed, offered, not_offered):
    await editor.type(SOFT + typed)
    labels = {each.label for each in await editor.ask("completion")}
    assert labels >= set(offered.split()) and labels.isdisjoint(not_offered.split())


@pytest.mark.parametrize(
    "typed, label, whole",
    [("𝐰 @ 𝐰 + no", "norm", "𝐰 @ 𝐰 + norm"), ("𝐰ᵀ", "𝐰", "𝐰ᵀ𝐰"), ("𝐰 + \\x", "\\xi", "𝐰 + ξ"),
     ("\\", "\\lambda", "λ")],
)  # fmt: skip
async def test_a_completion_replaces_what_was_typed(editor, typed, label, whole):
    await editor.type(f"{WIDE}let r = {typed}{CURSOR}")
    (item,) = (each for each in await editor.ask("completion") if each.label == label)
    assert editor.edited([item.text_edit]) == f"{WIDE}let r = {whole}"


@each_form
async def test_rename(editor, text):
    await editor.type(at("▮𝐰 @ x", text))
    assert editor.under(await editor.ask("prepareRename")) == "𝐰"
    assert await editor.renamed("β'") == text.replace("𝐰", "β'")


@pytest.mark.parametrize(
    "template",
    [
        SOFT + "let r = sum(t[▮§] for § in n) + sum(t[i] for i in n)  # i",
        SOFT.replace("margin", "▮§") + "let a = dual(§)\nlet i = 1",
        "data X[n, d]\ndata y[n]\ndata ▮§[n] in T\nvar W[T, d]\ndecision(x[d], §) = W[§] @ x",
        "data X[n, d]\nkernel §(p[d]) @ §(q[d]) = p @ q\nvar w[▮§]\nminimize w @ §(X[1])",
        "var ▮§\nminimize §^2\nthen\nvar u\nminimize (u - (§))^2",
    ],
)
async def test_rename_follows_the_symbol_and_not_the_spelling(editor, template):
    await editor.type(template.replace("§", "i"))
    assert await editor.renamed("new") == template.replace("§", "new").replace(CURSOR, "")


@pytest.mark.parametrize(
    "text, name, why",
    [
        (at("var ▮b"), "w", "already a var"),
        (at("var ▮b"), "for", "cannot be a name"),
        (at("var ▮b"), "a b", "cannot be a name"),
        (at("var ▮b"), "", "cannot be a name"),
        (at("var ▮b"), "i", "hide"),
        (at("var ▮b"), "sum", "not a function"),
        (at("▮norm"), "size", "that the model declares"),
        (at("var ▮b") + "let r = (b", "c", "errors first"),
        (at("data ▮y", SHIPPED["svr"].replace("data   y", "data y")), "z", "target"),
    ],
)
async def test_a_rename_that_would_change_the_model_is_refused(editor, text, name, why):
    await editor.type(text)
    with pytest.raises(JsonRpcException, match=why):
        await editor.renamed(name)


async def test_formatting(editor):
    await editor.type("var 𝐰\r\nminimize 𝐰 ^ 2+𝐰")
    assert await editor.formatted() == "var    𝐰\r\n\r\nminimize  𝐰^2 + 𝐰\r\n"
    await editor.type("var   w\nminimize (")
    assert await editor.formatted() == editor.text


async def test_a_text_that_is_too_long(editor):
    (found,) = await editor.type("1,2,3\n" * 40_000 + CURSOR)
    assert "longer than" in found.message
    assert not await editor.ask("completion") and not await editor.ask("hover")


async def test_after_a_burst_of_keys_the_last_text_is_checked(editor):
    for end in range(len(SOFT)):
        editor.send(SOFT[:end])
    assert not await editor.type(SOFT)


@pytest.mark.slow
async def test_half_typed_models_get_an_answer_to_everything(editor):
    random = Random(1)
    for _ in range(60):
        text = mistyped(random)
        place = random.choice([each.start() for each in re.finditer(r"(?<!\r)", text)])
        places = [each.range for each in await editor.type(text[:place] + CURSOR + text[place:])]
        for method in ("hover", "definition"):
            places += [each.range for each in [await editor.ask(method)] if each]
        places += [each.text_edit.range for each in await editor.ask("completion")]
        for fix in await editor.fixes(lsp.Range(lsp.Position(0, 0), lsp.Position(999, 0))):
            assert editor.edited(fix.edit.changes[URI]) != text
        assert all(editor.offset(each.start) <= editor.offset(each.end) for each in places)
        assert (await editor.formatted()).count("#") == text.count("#")
        try:
            assert "renamed" in await editor.renamed("renamed")
        except JsonRpcException as refusal:
            assert refusal.code == lsp.LSPErrorCodes.RequestFailed


async def test_a_plain_editor_that_counts_bytes(tmp_path):
    editor = await started(None, "utf-8")
    try:
        (found,) = await editor.type(changed("𝐰 @ x + b", "𝐰 @ ▮x + 𝐛𝐛", text=WIDE))
        assert editor.under(found.range) == "𝐛𝐛"
        assert (await editor.ask("hover")).contents.value.startswith("x[d]\n")
        (unopened := tmp_path / "other.svm").write_text(SOFT)
        other = lsp.TextDocumentIdentifier(unopened.as_uri())
        assert await editor.ask("hover", text_document=other) is None
        editor.client.text_document_did_close(lsp.DidCloseTextDocumentParams(FILE))
        assert not (await editor.published()).diagnostics
    finally:
        await editor.client.shutdown_session()
        await editor.client.stop()
