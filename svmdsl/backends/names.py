"""The user's names, as attributes that a Pyomo model can have."""

from __future__ import annotations

import keyword
import unicodedata
from collections.abc import Callable, Iterable

SUFFIXES = ("dual", "rc", "slack")
"""Pyomo's solver interfaces take a component with one of these names to be a Suffix."""


class Names:
    """A source of distinct identifiers, each as near to the wanted name as `spell` allows."""

    def __init__(self, reserved: Iterable[str], spell: Callable[[str], str]) -> None:
        self._spell = spell
        self._taken = {*reserved, *SUFFIXES, *keyword.kwlist}

    def claim(self, name: str) -> str:
        """Return an identifier for the name that has not been used."""
        attribute = self._spell(name)
        while attribute in self._taken:
            attribute += "_"
        self._taken.add(attribute)
        return attribute

    def claim_all(self, names: Iterable[str]) -> dict[str, str]:
        """Claim all the names, starting with those that can stay as they are."""
        order = sorted(names, key=lambda name: name in self._taken or name != self._spell(name))
        return {name: self.claim(name) for name in order}


def identifier(name: str) -> str:
    """Return the Python identifier that is nearest to a name."""
    # Python reads the attribute in `m.ϵ` in this normal form.
    text = unicodedata.normalize("NFKC", name).replace("'", "_prime").replace("′", "_prime")
    text = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in text)
    return text if text.isidentifier() else f"_{text}"
