"""The user's names, as attributes that a Pyomo model can have."""

from __future__ import annotations

import keyword
import unicodedata
from collections.abc import Iterable

SUFFIXES = ("dual", "rc", "slack")
"""Pyomo's solver interfaces take a component with one of these names to be a Suffix."""


class Names:
    """Hands out distinct Python identifiers, each as near to the wanted name as it can be."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *SUFFIXES, *keyword.kwlist}

    def claim(self, name: str) -> str:
        attribute = _identifier(name)
        while attribute in self._taken:
            attribute += "_"
        self._taken.add(attribute)
        return attribute

    def claim_all(self, names: Iterable[str]) -> dict[str, str]:
        """A name that can stay as it is never gives way to one that had to change."""
        order = sorted(names, key=lambda name: name in self._taken or name != _identifier(name))
        return {name: self.claim(name) for name in order}


def _identifier(name: str) -> str:
    # Python reads the attribute in `m.ϵ` in this normal form.
    text = unicodedata.normalize("NFKC", name).replace("'", "_prime").replace("′", "_prime")
    text = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in text)
    return text if text.isidentifier() else f"_{text}"
