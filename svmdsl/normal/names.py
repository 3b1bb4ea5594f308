"""Names for a derived model's variables, constraints and indices, none of which hides another."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from svmdsl.atoms import FUNCTIONS
from svmdsl.language import tree as t
from svmdsl.language.printing.latex_names import LETTERS_BY_NAME
from svmdsl.language.walk import mapped, names_in, walk
from svmdsl.normal import trees

_GREEK = "αβγδλμηθκρστζπχψω"  # noqa: RUF001


class Names:
    """The names that are taken. With `greek`, multipliers get letters that the model does not
    use."""

    def __init__(self, program: t.Program, greek: bool = False) -> None:
        nodes = list(walk(*program.statements))
        self._declared = program.symbols
        self._habits: dict[t.Axis, list[str]] = {}
        for node in nodes:
            if isinstance(node, t.Loop) and isinstance(node.over, str):
                self._habits.setdefault(node.over, []).append(node.name)
        usual = {letter for letters in self._habits.values() for letter in letters}
        for data in program.all(t.Data):
            for axis, letter in zip(data.axes, "ij", strict=False):
                if letter not in usual and len(data.axes) > 1:
                    self._habits.setdefault(axis, [letter])
        self._local = {node.name for node in nodes if isinstance(node, t.Loop | t.Parameter)}
        self._values = {*self._declared, *self._local, *FUNCTIONS, "dual"}
        self._taken = {*self._values, *program.constraints}
        self._given: set[str] = set()
        shown = {LETTERS_BY_NAME.get(name, name) for name in names_in(*program.statements)}
        self._greek = [letter for letter in _GREEK if letter not in shown] if greek else []

    def multiplier(self, wanted: str, own: str | None = None) -> str:
        """Name a multiplier: by the next Greek letter, if those were asked for and one is left, and
        otherwise as `new` does."""
        return self.new(self._greek.pop(0)) if self._greek else self.new(wanted, own)

    def new(self, wanted: str, own: str | None = None, replacing: bool = False) -> str:
        """Take the name `wanted`, with primes added until it is free.

        It may be `own`, the name of the constraint that it stands for, or of a let that it is
        `replacing`.
        """
        values = () if replacing else self._values
        wanted = wanted.replace("'", "") + "'" * wanted.count("'")
        while wanted in self._given or wanted in (values if wanted == own else self._taken):
            wanted += "'"
        self._given.add(wanted)
        return wanted

    def spelled(self, node: Any, local: Mapping[str, str] | None = None) -> Any:
        """Give each index in the node a letter: where possible, the model's own for that axis."""
        local = local or {}
        if isinstance(node, trees.Ix):
            return t.Name(local[node.name])
        match node:
            case t.Compare("==", t.Number() as place, index):
                node = replace(node, left=index, right=place)
            case t.Loop(name):
                node = replace(node, name=local[name])
        for loop in getattr(node, "loops", ()):
            local = {**local, loop.name: self._letter(loop, set(local.values()))}
        if isinstance(node, t.Var):  # Its bounds are whole arrays, with indices of their own.
            domain = node.domain and self.spelled(node.domain)
            inner = mapped(replace(node, domain=None), lambda child: self.spelled(child, local))
            return replace(inner, domain=domain)
        return mapped(node, lambda child: self.spelled(child, local))

    def _letter(self, loop: t.Loop, in_use: set[str]) -> str:
        habits = self._habits.get(loop.over, []) if isinstance(loop.over, str) else []
        spare = [each for each in "ijklpqrs" if each not in self._local or each == "j"]
        numbered = (f"i{count}" for count in itertools.count(1))
        taken = (in_use, self._declared, self._given)
        letters = itertools.chain(habits, spare, [f"{each}'" for each in habits[:1]], numbered)
        return next(each for each in letters if not any(each in names for names in taken))
