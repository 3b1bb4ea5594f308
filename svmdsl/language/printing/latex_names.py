"""A symbol for each of a model's names. Different names never look the same."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count

from svmdsl.language import tree as t
from svmdsl.language.walk import names_in, walk

_WORDS = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma "
    "sigma tau upsilon phi chi psi omega epsilon varphi vartheta ell "
    "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
GREEK = dict(zip("αβγδεζηθικλμνξπρςστυϕχψωϵφϑℓΓΔΘΛΞΠΣΥΦΨΩ", _WORDS.split(), strict=True))  # noqa: RUF001
LETTERS_BY_NAME = {word: letter for letter, word in GREEK.items()} | {"epsilon": "ε"}
ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", ""),
    "\u030c": ("v", "check"),
    "\u0327": ("c", ""),
}
"""The command for each combining mark in text, and that in mathematics if there is one."""
_SUBSCRIPTED = re.compile(r"(.+?)(?:_([^_]+)|([\u2080-\u209c\u1d62-\u1d6a\u2c7c]+))")


class Letters:
    """The LaTeX symbol of each name in a model, as `letters[name]`.

    A name that pdflatex has no letters for is set as text if `unicode` is true, and otherwise gets
    a stand-in such as `name1`.
    """

    def __init__(self, program: t.Program, unicode: bool) -> None:
        self.axes, self.declared = program.axes, program.symbols
        self.stand_ins: dict[str, str] = {}
        self._arrays = {name for name, shape in program.shapes.items() if shape}
        self._unicode = unicode
        self._loops = [node for node in walk(*program.statements) if isinstance(node, t.Loop)]
        self._letters: dict[str, str] = {}
        self._taken: set[str] = set()
        self._numbers = count(1)
        # A name that spells a letter out gives way to the letter itself.
        names = [*self.axes, *names_in(*program.statements)]
        for name in sorted(names, key=LETTERS_BY_NAME.__contains__):
            self[name]

    def __getitem__(self, name: str) -> str:
        if name not in self._letters:
            symbol = next(each for each in self._choices(name) if each not in self._taken)
            self._letters[name] = symbol
            self._taken.add(symbol)
        return self._letters[name]

    def _choices(self, name: str) -> Iterator[str]:
        """Yield the symbols that a name could have, from the best on."""
        stem = name.rstrip("'")
        for symbol in (self._subscripted(stem), _letter(stem), _word(stem)):
            if symbol:
                yield symbol if stem == name else f"{{{symbol}{name[len(stem) :]}}}"
        if self._unicode:
            yield r"\text{" + name.replace("_", r"}\_\text{") + "}"
        for number in self._numbers:
            self.stand_ins[name] = f"name{number}"
            yield rf"\mathrm{{name{number}}}"

    def _subscripted(self, name: str) -> str | None:
        """Give a subscript to a name such as `w_max` or `β₀`, unless it would read as an entry."""
        parts = _SUBSCRIPTED.fullmatch(name)
        if not parts or not (stem := _letter(parts[1])):
            return None
        below = unicodedata.normalize("NFKC", parts[2] or parts[3])
        script = below if re.fullmatch("[0-9]+", below) else _letter(below) or _word(below)
        like_entry = parts[1] in self._arrays and (below.isdigit() or _letter(below))
        return f"{stem}_{{{script}}}" if script and not like_entry else None

    def index_for(self, axis: t.Axis, used: set[str]) -> str:
        """Choose a free name for an index over the axis, preferring one that the model uses."""
        own = [loop.name for loop in self._loops if loop.over == axis]
        place = self.axes.index(axis) if axis in self.axes else 0
        return self.unused([*own, *"ijklmpqrs"[place:], "i"], used)

    def unused(self, wishes: list[str], used: set[str]) -> str:
        """Return the first wish that is free, adding primes until one is."""
        choices = (wish + "'" * primes for primes in count() for wish in wishes)
        return next(each for each in choices if each not in used and each not in self.declared)


def is_letter(name: str) -> bool:
    """Say whether a name is set as one letter, as `n` and `gamma` are."""
    return _letter(name) is not None


def _letter(name: str) -> str | None:
    letters = _letters(LETTERS_BY_NAME.get(name, name))
    return letters[0] if len(letters) == 1 and name != "_" and not name.isdigit() else None


def _word(name: str) -> str | None:
    """Write a name upright. A lone Greek letter has no upright form."""
    letters = [] if name in GREEK else _letters(name)
    spaced = (re.sub(r"^(\\[A-Za-z]+)$", r"{\1}", letter) for letter in letters)
    return rf"\mathrm{{{''.join(spaced)}}}" if letters else None


def _letters(name: str) -> list[str]:
    """Spell each letter in ASCII, or give no letters if one has no such spelling."""
    letters: list[str] = []
    for written in name:
        for each in written if written in GREEK else unicodedata.normalize("NFKD", written):
            if each in GREEK:
                letters.append("\\" + GREEK[each])
            elif each in ACCENTS and ACCENTS[each][1] and letters:
                letters[-1] = rf"\{ACCENTS[each][1]}{{{letters[-1]}}}"
            elif re.fullmatch(r"\w", each, re.ASCII):
                letters.append(each.replace("_", r"\_"))
            else:
                return []
    return letters
