"""What every stage asks of a built-in function."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Literal

from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V, np
from svmdsl.atoms.signs import ANY, NOT_NEGATIVE, POSITIVE, Possible
from svmdsl.atoms.typeset import Loops, Typeset, applied
from svmdsl.errors import Span, SvmError

CLASSES = "a model is quadratic, or built from convex functions; a let or decision may be anything"
_GAINS = {"convex": ("larger", "minimised", "above"), "concave": ("smaller", "maximised", "below")}


@dataclass(frozen=True)
class Setting:
    """An argument that must be known before the solve, such as a norm's order."""

    what: str
    rule: str = ""
    """What the argument must be, which `admits` tests when it is written as a number."""
    admits: Callable[[float], bool] = lambda _: True
    may_vary: bool = False
    """Whether the function has one form at every value, so that the normal form needs no number."""


@dataclass(frozen=True)
class Argument:
    """An argument as the checker sees it, with no data."""

    degree: int
    number: float | None
    text: str
    span: Span


@dataclass(frozen=True)
class Conjugate:
    """A function's convex conjugate: `f(e)` is the largest `u·e - cost` over `lower <= u <= upper`.
    None is no bound."""

    multiplier: str
    """What the dual calls u."""
    lower: float | None = None
    upper: float | None = None
    cost: str | None = None
    """An expression in u, as a model would write it."""
    sums_to_one: bool = False
    sums_to_setting: bool = False
    """Whether u adds up to the function's second argument, which is known."""
    dual_norm: str | None = None
    """An expression in the array u that must be at most 1, if f is a norm."""
    perspective: str | None = None
    """`c * cost(u / c)` in a form that is seen to be convex in c too, for f in a constraint.
    A cost that has a `softness` needs none. With any other cost and no perspective, f has a dual
    only in the objective."""

    @property
    def softness(self) -> float | None:
        """The q for which the cost is `q * u^2 / 2`, if u is only held in an interval."""
        is_plain = not (self.sums_to_one or self.sums_to_setting or self.dual_norm)
        return {None: 0.0, "u^2 / 2": 1.0, "u^2 / 4": 0.5}.get(self.cost) if is_plain else None


def fraction(value: float) -> str:
    """Write a number for a conjugate's formula, as a fraction if it is a simple one."""
    near = Fraction(value).limit_denominator(1000)
    return f"({near})" if math.isclose(near, value, rel_tol=1e-14) else f"({value!r})"


class Atom:
    """A built-in function. The defaults describe a function of one known value, taken element by
    element."""

    name: str
    usage = ""
    """How to call the function by name, if a model may."""
    meaning = ""
    """What an editor says of the function."""
    written = ""
    """How a message writes the function, if not as its usage."""
    variants: Mapping[str, Atom] = {}
    """The atoms that a word for the last argument picks, as in `norm(W, nuc)`."""
    rank: int | None = None
    """How many axes the argument must have. Such a function is not taken element by element."""
    arity: tuple[int, int | None] = (1, 1)
    settings: Mapping[int, Setting] = {}
    """The arguments that must be known, by their place from 0."""
    reduces = False
    """Whether the function of one array is one number."""
    takes_loops = False
    """Whether the function may be written `f(e for i in n)`."""
    fences = False
    """Whether the function is typeset round its argument even with loops, as a norm is."""
    skips_zeros = False
    """Whether entries that are 0 make no difference to the value."""
    needs_entries = False
    """Whether the function has no value on an empty array."""

    curvature: Literal["affine", "convex", "concave"] | None = None
    """A function with no curvature takes unknowns only as the monotone whole of an objective."""
    monotonicity: tuple[Literal["increasing", "decreasing", "with size"] | None, ...] = (None,)
    """The direction in each argument; the last holds for any more. A norm grows with size."""
    value_sign: Literal["any", "positive", "not negative", "of argument", "of size"] = "any"
    """The sign of the value. One that is `of size` is 0 at 0, and positive elsewhere."""
    square_is: Literal["argument", "squares"] | None = None
    """Set if the function's square is its argument, or the sum of its entries' squares."""
    conjugate: Conjugate | None = None
    """The conjugate of f, or of -f if f is concave. With None, no dual is derived."""
    has_exact_form = False
    """Whether the cones may be held as equalities, where the model gains from a larger value, or
    the `epigraph` is exact although the function is not convex."""
    jumps_at_zero = False
    """Whether the value is far from that at 0 for any other argument, however small."""
    is_piecewise_linear = False
    """Whether the function is the largest of its `pieces`, so that a search can hold it down."""
    takes_quadratics = False
    """Whether a quadratic argument is taken as it is, with no helper of its own."""
    domain: Literal["implied", "declared"] | None = None
    """Set if the function is convex only for arguments of 0 or more. That is implied if it has no
    value below 0. Otherwise the declared bounds must show it, for the last argument."""
    is_smooth = False
    """Whether the helper's value has a continuous slope in the first part: see `derivatives`."""

    helper = ""
    """The name of the helper variable, which stands for f, or for -f if f is concave."""
    ufunc = ""
    """The NumPy function that gives the value, if one does."""
    undefined = "this arithmetic on inf has no value"
    """The error message for known arguments at which the function has no value."""
    symbol = ""
    """The function's LaTeX command, if there is one."""

    def is_reduction(self, arguments: int) -> bool:
        """Whether a call with this many arguments reduces an array to one number."""
        return self.reduces and all(place in self.settings for place in range(1, arguments))

    def degree(self, arguments: list[Argument], span: Span) -> int:
        """Return the degree of a call that has an unknown in an argument, or refuse the
        arguments."""
        keeps_degree = self.curvature == "affine" or self.is_piecewise_linear or self.has_exact_form
        return max(each.degree for each in arguments) if keeps_degree else 1

    def way(self, place: int) -> str | None:
        """Return the `monotonicity` in the argument at this place."""
        return self.monotonicity[min(place, len(self.monotonicity) - 1)]

    def trend(self, least: float, most: float) -> int:
        """Return 1 if the helper rises strictly between these arguments, -1 if it falls, and else
        0."""
        if self.domain and least < 0:
            return 0
        by_size = 1 if least >= 0 else -1 if most <= 0 else 0
        way = {"increasing": 1, "decreasing": -1, "with size": by_size}.get(self.way(0) or "", 0)
        return -way if self.curvature == "concave" else way

    def misuse(self, span: Span | None, is_alone: bool) -> SvmError:
        """Return the error for a model that gains from the wrong side of the function.

        If the function `is_alone`, nothing curved is beside it, inside it or around it to make up
        for that.
        """
        what, message = self.written or self.usage, non_convex(is_alone)
        if self.curvature is None:
            label, rule = "this is neither convex nor concave", f"{what} of an unknown may be"
            return SvmError(message, span, label, f"{rule} only the whole objective")
        size, goal, side = _GAINS["convex" if self.curvature == "convex" else "concave"]
        rule = f"{what} is {self.curvature}, so it may only be {goal} or bounded {side}"
        return SvmError(message, span, f"the model can gain from a {size} value here", rule)

    def unsigned(self, span: Span | None) -> SvmError:
        """Return the error for a model whose bounds do not keep the argument in the `domain`."""
        unknown = "u" if self.arity[0] > 1 else "e"
        message = f"{self.written} is convex only where {unknown} cannot be negative"
        return SvmError(message, span, help="declare a lower bound, as in var M >= 0")

    def sign(self, arguments: list[Possible]) -> Possible:
        """Return the signs that the value can take, given those of the arguments."""
        if self.value_sign == "of size":
            return frozenset(map(abs, arguments[0]))
        if self.value_sign == "of argument":
            return arguments[0]
        return {"any": ANY, "positive": POSITIVE, "not negative": NOT_NEGATIVE}[self.value_sign]

    def root_of(self, settings: Sequence[float | None]) -> Literal["argument", "squares"] | None:
        """Return `square_is` for a call with these settings. Of the norms, only that of order 2 has
        it."""
        return self.square_is if all(order == 2 for order in settings) else None

    def value(self, *arguments: Array) -> Array:
        """Compute the function: element by element, or if it has a `rank`, on the last axes."""
        function = getattr(np, self.ufunc)
        return reduce(function, arguments) if len(arguments) > 1 else function(*arguments)

    def for_export(self) -> Callable[..., Array]:
        """Return the function that an exported fit applies element by element. It is run on
        tensors, which take the NumPy functions in `results/saving/onnx_graph.py`, and no branch on
        their numbers. An atom that needs any other is refused by name."""
        return self.value

    def reduced_for_export(self, entries: Array, *settings: Array) -> Array:
        """Reduce the last axis of a tensor, with the functions that `for_export` may use."""
        raise NotImplementedError(self.name)

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        """Build the value of a call, for the compiler or for the normal form."""
        if self.is_reduction(len(arguments)):
            return builder.across(self, arguments[0])
        return builder.each(self, *arguments)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        """Compute the value that the helper stands for. A function that `reduces` overrides
        this."""
        value = self.value(*(numbers for numbers, _ in parts))
        return -value if self.curvature == "concave" else value

    def helper_floor(self, floors: Numbers, size: int) -> Array:
        """Return a lower bound on the helper, from lower bounds on some of the parts."""
        negative = 1 if self.curvature == "concave" else -1
        return np.full(size, -np.inf if negative in self.sign([ANY] * self.arity[0]) else 0.0)

    def helper_range(self, lows: Numbers, highs: Numbers, size: int) -> tuple[Array, Array]:
        """Return bounds on the helper's exact value, from bounds on the parts. nan is no bound."""
        least, most = [], []
        for place, ((low, owners), (high, _)) in enumerate(zip(lows, highs, strict=True)):
            if self.domain and self.way(place) != "with size":
                low, high = np.maximum(low, 0), np.maximum(high, 0)
            if self.way(place) is None:
                return np.full(size, np.nan), np.full(size, np.nan)
            if self.way(place) == "with size":
                low, high = np.clip(0, low, high), np.maximum(-low, high)
            elif (self.way(place) == "increasing") == (self.curvature == "concave"):
                low, high = high, low
            least.append((low, owners))
            most.append((high, owners))
        return self.helper_value(least, size), self.helper_value(most, size)

    def slopes(self, e: Array) -> tuple[Array, Array]:
        """Return the first and second derivatives of the helper's value, element by element."""
        raise NotImplementedError(self.name)

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]:
        """Return the gradient of the helper's value in the first part, and h and v, where the
        Hessian of each entry is `diag(h) - v vᵀ`. None is a v of 0."""
        return *self.slopes(parts[0][0]), None

    def pieces(self, parts: Parts) -> Parts:
        """Return the rows that a piecewise linear function is the largest of."""
        return parts

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """Add the rows and cones that hold the helper at or above its `helper_value`."""
        raise NotImplementedError(self.name)

    def latex(self, arguments: list[Typeset], rank: int) -> Typeset:
        """Typeset a call. `rank` is how many axes the first argument has."""
        return applied(self.symbol or rf"\operatorname{{{self.name}}}", arguments)

    def latex_over(self, loops: Loops) -> str:
        """Typeset what stands before the body in `f(e for i in n)`."""
        return (self.symbol or rf"\operatorname*{{{self.name}}}") + f"_{{{loops.below}}}"


def non_convex(is_sure: bool) -> str:
    return "this makes the model non-convex" if is_sure else "this cannot be shown to be convex"


def not_known(what: str, span: Span, fix: str = CLASSES) -> SvmError:
    message = f"{what} must be known before the solve"
    return SvmError(message, span, "this depends on an unknown", fix)
