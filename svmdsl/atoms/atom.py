"""What every stage asks of a built-in function.

NumPy is imported only inside the methods that compute, so that `check` does not wait for it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from svmdsl.atoms import typeset
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V
from svmdsl.atoms.signs import ANY, Possible
from svmdsl.atoms.typeset import Loops, Typeset
from svmdsl.errors import Span, SvmError

CLASSES = "a model is linear, quadratic or made of norms; a let or decision may be anything"


@dataclass(frozen=True)
class Setting:
    """An argument that must be known before the solve, such as a norm's order."""

    what: str
    rule: str = ""
    """What it must be, which `admits` tests when it is written as a number."""
    admits: Callable[[float], bool] = lambda _: True


@dataclass(frozen=True)
class Argument:
    """An argument as the checker sees it, with no data."""

    degree: int
    number: float | None
    text: str
    span: Span


@dataclass(frozen=True)
class Conjugate:
    """`f(e) = max of u·e - cost` over `lower <= u <= upper`. None is no bound."""

    multiplier: str
    """What the dual calls u."""
    lower: int | None = None
    upper: int | None = None
    cost: str | None = None
    """An expression in u, as a model would write it."""
    sums_to_one: bool = False
    inner: Conjugate | None = None
    """That of a function which is first applied to each entry of e."""


class Atom:
    """The defaults describe a function of one known value, taken element by element."""

    name: str
    usage = ""
    """How to call it by name, if a model may."""
    spellings: tuple[str, ...] = ()
    """Compositions that mean it, such as `log(1 + exp(e))`. The letters are its arguments, in
    alphabetical order."""
    arity: tuple[int, int | None] = (1, 1)
    settings: Mapping[int, Setting] = {}
    """By their place among the arguments, from 0."""
    reduces = False
    """With one array, it gives one number."""
    takes_loops = False
    """It may be written `f(e for i in n)`."""
    fences = False
    """It is typeset round its argument, even with loops, and not before it as a sum is."""
    skips_zeros = False
    """Entries that are 0 make no difference to it."""
    needs_entries = False
    """It has no value on an empty array."""

    curvature: Literal["affine", "convex", "concave"] | None = None
    """With None, it takes no unknowns."""
    monotonicity: tuple[Literal["increasing", "decreasing", "with size"] | None, ...] = (None,)
    """In each argument; the last holds for any more. A norm grows with its argument's size."""
    conjugate: Conjugate | None = None
    """That of -f, if f is concave. With None, no dual is derived."""
    has_exact_form = False
    """Where the model gains from a larger value, its cones may be held as equalities."""
    misuse = (
        "this makes the model non-convex, and it is not quadratic",
        "the model gains from the wrong side of this",
        "max, abs and norms may be minimised or bounded above; "
        "min may be maximised or bounded below",
    )
    """Otherwise, the refusal's message, label and help."""

    helper = ""
    """What to call the variable that stands for it, or for -f if f is concave, if not its name."""
    ufunc = ""
    """The NumPy function that gives its value, if one does."""
    undefined = "this arithmetic on inf has no value"
    """What to say of known arguments on which it has no value."""
    symbol = ""
    """Its LaTeX command, if there is one."""

    def is_reduction(self, arguments: int) -> bool:
        return self.reduces and all(place in self.settings for place in range(1, arguments))

    def degree(self, arguments: Sequence[Argument], span: Span) -> int:
        """Its degree in the unknowns, when an argument has one. It may refuse them."""
        return max(each.degree for each in arguments)

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return ANY

    def root_of(self, settings: Sequence[float | None]) -> Literal["argument", "squares"] | None:
        """Whether its square is its argument, or the sum of the squares of the entries."""
        return None

    def value(self, *arguments: Array) -> Array:
        """Element by element."""
        import numpy as np

        function = getattr(np, self.ufunc)
        return reduce(function, arguments) if len(arguments) > 1 else function(*arguments)

    def build(self, builder: Builder[V], arguments: Sequence[V]) -> V:
        """Its value at a place in a model, for the compiler and for the dual."""
        if self.is_reduction(len(arguments)):
            return builder.across(self, arguments[0])
        return builder.each(self, *arguments)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        """What its helper variable stands for. A function that `reduces` must say."""
        value = self.value(*(numbers for numbers, _ in parts))
        return -value if self.curvature == "concave" else value

    def helper_floor(self, floors: Numbers, size: int) -> Array:
        """A lower bound on the variable, from lower bounds on some of the parts."""
        import numpy as np

        negative = 1 if self.curvature == "concave" else -1
        return np.full(size, -np.inf if negative in self.sign([ANY] * self.arity[0]) else 0.0)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """Add the rows and cones that hold the variable at or above its value."""
        raise NotImplementedError(self.name)

    def latex(self, arguments: Sequence[Typeset], rank: int) -> Typeset:
        """`rank` is how many axes the first argument has."""
        return typeset.applied(self.symbol or rf"\operatorname{{{self.name}}}", arguments)

    def latex_over(self, loops: Loops) -> str:
        """What stands before the body, in `f(e for i in n)`."""
        return (self.symbol or rf"\operatorname*{{{self.name}}}") + f"_{{{loops.below}}}"


def at_most_quadratic(degree: float, span: Span) -> int:
    if degree > 2:
        limit = "and the most that can be solved is 2"
        raise SvmError(f"this has degree {degree:g} in the unknowns, {limit}", span, help=CLASSES)
    return int(degree)


def not_known(what: str, span: Span, fix: str = CLASSES) -> SvmError:
    message = f"{what} must be known before the solve"
    return SvmError(message, span, "this depends on an unknown", fix)
