"""Narrowing the domain of an input, where the dual holds only if that input is not negative."""

from dataclasses import replace

from svmdsl.atoms.signs import ANY, NOT_NEGATIVE, POSITIVE
from svmdsl.language import tree as t
from svmdsl.language.walk import literal
from svmdsl.normal.signs import Signs, signs_in
from svmdsl.normal.terms import Entry, Sum, single
from svmdsl.normal.trees import number


class Domains(Signs):
    """The signs of a model's values, with the inputs that had to be declared not negative."""

    def __init__(self, program: t.Program) -> None:
        super().__init__(program)
        self.narrowed: dict[str, t.Data | t.Param] = {}
        """The declarations whose domains had to be made smaller."""
        self._inputs = {e.name: e for e in program.statements if isinstance(e, t.Data | t.Param)}

    def secure(self, weight: Sum, strictly: bool) -> bool:
        """Return whether the weight is never negative. If the sign of a term rests on just one
        input, that input's domain is narrowed first."""
        for term in weight:
            doubts = [e for e, power in term.factors if power % 2 and -1 in self.of(single(e))]
            if term.scale > 0 and len(doubts) == 1 and isinstance(doubts[0], Entry):
                self._narrow(doubts[0].name, strictly)
        return self.of(weight) <= NOT_NEGATIVE

    def _narrow(self, name: str, strictly: bool) -> None:
        """Give an input a lower bound of 0, unless its declaration shows that it is negative."""
        if (declared := self._inputs.get(name)) is None:
            return
        domain = declared.domain or t.Domain()
        value = declared.default if isinstance(declared, t.Param) else declared.value
        given = signs_in(self.of_node(value)) if value else ANY
        if domain.members or self.named[name][1] <= 0 or (given != ANY and -1 in given):
            return
        if domain.lower is None or literal(domain.lower) is not None:
            strictly = strictly and (given == ANY or 0 not in given)
            domain = replace(domain, lower=number(0), lower_strict=strictly)
            self.narrowed[name] = replace(declared, domain=domain)
            self.declare(name, POSITIVE if strictly else NOT_NEGATIVE)
