"""The syntax tree. Every node carries its span, and nodes compare equal whatever their spans."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar, dataclass_transform

from svmdsl.atoms import Atom
from svmdsl.errors import Source, Span


@dataclass(frozen=True)
class Length:
    """An axis that is only a length, computed from known values, as in `u[d + 1]`."""

    value: Expr
    text: str

    def __str__(self) -> str:
        return self.text


class FeatureAxis(str):
    """The name of a kernel's map, as the axis of its values. It has no length and no entries."""


class RangeAxis(str):
    """The text of a range such as `2..d`, as the axis of an array that is built over the range."""

    value: Expr
    """The number of entries in the range."""


Axis: TypeAlias = str | int | Length
"""A named axis, or a length."""
V = TypeVar("V")
SEMIDEFINITE = frozenset({">>", "<<"})
"""The operators that say that the difference of two matrices is semidefinite."""


NOWHERE = Span(Source("", ""), 0, 0)
"""The span of a node that was not read from a text."""


@dataclass(frozen=True, eq=False)
class Symbol:
    """One declared thing. Two that share a name, such as the indices of two sums, are not equal."""

    name: str
    kind: str
    """One of data, param, var, let, function, kernel, axis, constraint, index and parameter."""
    span: Span
    axes: tuple[Axis, ...] = ()
    positions: str | None = None
    """The axis on which its values are positions: an index's own, or the classes of labels."""
    is_known: bool = True
    """Whether the symbol has a value before the solve."""
    body: Expr | None = None
    """What a let or a function stands for."""
    parameters: tuple[Parameter, ...] = ()
    over: str | Range = ""
    """The axis or the range that an index runs over."""

    def bound(self, arguments: Sequence[V]) -> dict[Symbol, V]:
        """Pair the symbols of a function's parameters with these arguments. A let has none."""
        return {each.symbol: value for each, value in zip(self.parameters, arguments, strict=True)}

    @property
    def is_local(self) -> bool:
        return self.kind in ("index", "parameter")

    @property
    def title(self) -> str:
        """The symbol's kind with its article, as in "an axis"."""
        article = {"data": "", "axis": "an ", "index": "an "}.get(self.kind, "a ")
        return f"{article}{self.kind}"


UNRESOLVED = Symbol("", "name", NOWHERE)
_PLAIN = "str", "float", "int", "bool", "Atom | None"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class _Frozen:
    """Every subclass of this class is a frozen dataclass, and needs no decorator."""

    branches: ClassVar[tuple[str, ...]]
    """The fields that may hold nodes, without those that the checker fills in."""

    def __init_subclass__(cls) -> None:
        own = fields(dataclass(frozen=True)(cls))  # type: ignore[arg-type]
        cls.branches = tuple(e.name for e in own if e.compare and e.type not in _PLAIN)


class Node(_Frozen):
    """A part of a model, with its place in the text."""

    span: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


class Named(Node):
    """A node that uses a symbol, or declares one that is not in `Program.symbols`."""

    symbol: Symbol = field(default=UNRESOLVED, compare=False, repr=False, kw_only=True)


class Expr(Node):
    """Any expression. A condition is an expression too."""

    axes: tuple[Axis, ...] = field(default=(), compare=False, repr=False, kw_only=True)
    """The axes of its value, which the checker fills in. Enclosing loops add none."""


class Number(Expr):
    """A written number."""

    value: float


class Name(Expr, Named):
    """A declared name, a loop's index, a function's parameter, or an axis used as its length."""

    name: str


class Word(Expr):
    """A built-in function's last argument that names a kind of it, as in `norm(W, nuc)`."""

    word: str


class Negate(Expr):
    """`-operand`."""

    operand: Expr


class Binary(Expr):
    """`+ - * / ^ @`. The checker turns a pasted `·` or `⟨` into these."""

    operator: str
    left: Expr
    right: Expr


class Transpose(Expr):
    """`operand.T`. It is `pasted` if it was written as a paper has it, as in `wᵀ`."""

    operand: Expr
    pasted: bool = field(default=False, compare=False, repr=False)


class Index(Expr):
    """`base[i, :]`, with None for a colon. Each index is a known scalar, counted from 1."""

    base: Expr
    indices: tuple[Expr | None, ...]


class Slice(Expr):
    """`base[:, first..last]`, on the axis at `place`, counted from 0."""

    base: Expr
    place: int
    over: Range


class Rearranged(Expr):
    """`diag`, `trace` or `concat`: linear in its arguments, but not taken element by element.

    The checker makes two more. `I` is the `diag` of its one argument, which is all ones. The
    arguments of `blocks` are those of a square matrix of blocks, row by row.
    """

    function: str
    arguments: tuple[Expr, ...]


class Call(Expr):
    """A built-in function. `‖w‖₁` is a call of `norm`."""

    function: str
    arguments: tuple[Expr, ...]
    bars: bool = field(default=False, compare=False, repr=False)
    """Whether the call was written between bars or angles, where no user's name can hide it."""
    atom: Atom | None = field(default=None, kw_only=True, repr=False)
    """The function itself, in a call that a pass has built. No name need stand for it."""


class Apply(Expr, Named):
    """A function that the model defines."""

    function: str
    arguments: tuple[Expr, ...]


class Mapped(Expr, Named):
    """`φ(p)`: a point, or each row of an array, in a kernel's feature space."""

    function: str
    argument: Expr


class Decided(Expr):
    """`decision(X[i])` in a score, or `decision(X)` for every row."""

    arguments: tuple[Expr, ...]


class Dual(Expr, Named):
    """`dual(constraint)`."""

    constraint: str


class Compare(Expr):
    """One of `== != < <= > >=`. A chain in a condition becomes an `and` of these."""

    operator: str
    left: Expr
    right: Expr

    @property
    def is_whole(self) -> bool:
        """Whether the test is that two arrays agree in all their entries, not in each."""
        return bool(self.left.axes and self.right.axes and not self.axes)


class Logical(Expr):
    """`and` or `or`. The right side is evaluated only where the left does not settle it."""

    operator: str
    left: Expr
    right: Expr


class Not(Expr):
    """`not operand`."""

    operand: Expr


class Conditional(Expr):
    """`then if condition else otherwise`."""

    then: Expr
    condition: Expr
    otherwise: Expr


class Range(Node):
    """`first..last`, both included. The ends are known scalars and may use enclosing indices."""

    first: Expr
    last: Expr
    members: tuple[Expr, ...] = ()
    """The numbers of `{-1, 1}` in a loop. The ends then only count the loop's turns."""


class Loop(Named):
    """`name in over`, where `over` is an axis's name, a range or some listed numbers."""

    name: str
    over: str | Range

    @property
    def members(self) -> tuple[Expr, ...]:
        """The numbers that the index takes, if they are listed."""
        return () if isinstance(self.over, str) else self.over.members

    def member(self, turn: Expr) -> Expr:
        """Write the listed number that the index takes at this turn, counted from 1."""
        return Index(ListOf(self.members, axes=(len(self.members),)), (turn,))


class Reduce(Expr):
    """`sum`, `mean`, `min`, `max` or `norm` of `body for loops if condition`."""

    function: str
    body: Expr
    loops: tuple[Loop, ...]
    condition: Expr | None
    atom: Atom | None = field(default=None, kw_only=True, repr=False)
    """The function itself, as in a `Call`."""


class Comprehension(Expr):
    """`[body for loops]`. It takes no filter, and its ranges use no enclosing index."""

    body: Expr
    loops: tuple[Loop, ...]


class ListOf(Expr):
    """`[a, b, c]`."""

    items: tuple[Expr, ...]


class Domain(Node):
    """What a name may hold. Every part is optional; an open end is `strict`."""

    lower: Expr | None = None
    upper: Expr | None = None
    lower_strict: bool = False
    upper_strict: bool = False
    integer: bool = False
    members: tuple[float, ...] | None = None
    """The sorted members of `in {...}`."""
    classes: str | None = None
    """The axis of `in k`. Such data holds positions on that axis, from 1."""
    psd: bool = False
    """A symmetric, positive semidefinite matrix."""
    missing: bool = False
    """`or missing`: a row may have no label, and then holds 0."""
    symmetric: bool = False

    @property
    def is_symmetric(self) -> bool:
        """Whether the domain holds only symmetric matrices, as both `symmetric` and `psd` do."""
        return self.symmetric or self.psd


class Statement(Node):
    """One line of a model, with the lines that carry it on."""


class Data(Statement):
    """`data name[axes] = value in domain`."""

    name: str
    axes: tuple[Axis, ...]
    domain: Domain | None
    value: Expr | None


class Points(Data):
    """Data that holds the rows of some arrays in turn. Only `kernels.representer` makes it."""

    blocks: tuple[Expr, ...]


class Whitening(Data):
    """Data that whitens the `kernel` of some landmarks. Only `kernels.landmarks` makes it."""

    kernel: Expr


class Whitened(Data):
    """Data that is a `kernel` between rows and landmarks, whitened `by` the data of that name."""

    kernel: Expr
    by: str


class Identity(Data):
    """Data that is a sparse identity matrix. Only `kernels.representer` makes it."""


class Param(Statement):
    """`param name = default in domain`."""

    name: str
    default: Expr
    domain: Domain | None


class Var(Statement):
    """`var name[axes] in domain`."""

    name: str
    axes: tuple[Axis, ...]
    domain: Domain | None
    loops: tuple[Loop, ...] = field(default=(), kw_only=True)
    """One for each axis, in `var t[i in n, j in n if condition]`."""
    condition: Expr | None = field(default=None, kw_only=True)
    """Only the entries that pass this filter are unknowns. The others are 0."""


class Let(Statement):
    """`let name = value`."""

    name: str
    value: Expr


class Parameter(Named):
    """`name[axes]`, in the head of a function, a kernel or a decision."""

    name: str
    axes: tuple[Axis, ...]


class Function(Statement):
    """`let name(parameters) = body`."""

    name: str
    parameters: tuple[Parameter, ...]
    body: Expr


class Kernel(Statement):
    """`kernel φ(p[d]) @ φ(q[d]) = body`."""

    name: str
    parameters: tuple[Parameter, ...]
    body: Expr


class Objective(Statement):
    """`minimize value` or `maximize value`."""

    sense: Literal["minimize", "maximize"]
    value: Expr


class Constraint(Statement, Named):
    """`sides[0] operators[0] sides[1] ...`, each operator one of `>= <= == > <`, or else each one
    of `SEMIDEFINITE`."""

    name: str | None
    sides: tuple[Expr, ...]
    operators: tuple[str, ...]
    loops: tuple[Loop, ...]
    condition: Expr | None
    axes: tuple[Axis, ...] | None = field(default=None, compare=False, repr=False)
    """The axes of its loops, then of its sides. None if a range depends on an earlier index."""

    @property
    def is_semidefinite(self) -> bool:
        """Whether the constraint orders whole matrices, and does not hold entry by entry."""
        return not SEMIDEFINITE.isdisjoint(self.operators)


class Decision(Statement):
    """`decision(parameter) = body`, where the parameter is one row of features."""

    parameter: Parameter
    body: Expr
    further: tuple[Parameter, ...] = field(default=(), kw_only=True)
    """The further parameters, each a row's entry in the data vector of its name."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.parameter, *self.further


class Then(Statement):
    """The line that ends one problem, and begins the next."""


class Score(Statement):
    """`score name = value`."""

    name: str
    value: Expr


@dataclass(frozen=True)
class Stage:
    """One of a model's problems."""

    variables: tuple[Var, ...]
    objective: Objective | None
    constraints: Mapping[str, Constraint]


Task: TypeAlias = Literal["binary", "multiclass", "multilabel", "regression", "outlier"]
Declaration: TypeAlias = Data | Param | Var | Let | Function | Kernel
S = TypeVar("S", bound=Statement)


def problems(statements: Sequence[Statement]) -> list[list[Statement]]:
    """Split the statements by problem. All but the first begin with their `then`."""
    found: list[list[Statement]] = [[]]
    for each in statements:
        if isinstance(each, Then):
            found.append([])
        found[-1].append(each)
    return found


@dataclass(frozen=True)
class Program:
    """A checked model."""

    source: Source = field(compare=False)
    description: str
    statements: tuple[Statement, ...]
    symbols: Mapping[str, Symbol] = field(compare=False, repr=False)
    """The model's axes, values and functions. Constraints have names of their own."""
    target: str | None = None
    """The data named `y`, else the only data with a class domain."""
    task: Task | None = None
    """What `decision` predicts. None when there is no `decision`."""
    written: Program | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The user's own model, if this is its form in coefficients."""

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields, and nothing that was worked out from them."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def once(self, work: Callable[..., V], *arguments: Any) -> V:
        """Return `work(self, *arguments)`, which is worked out once for all the fits of a model.
        The caller must not change it."""
        known, key = vars(self).setdefault("_known", {}), (work, *arguments)
        if key not in known:
            known[key] = work(self, *arguments)
        return known[key]

    def all(self, kind: type[S]) -> tuple[S, ...]:
        return self.once(Program._all, kind)

    def _all(self, kind: type[S]) -> tuple[S, ...]:
        return tuple(each for each in self.statements if isinstance(each, kind))

    @cached_property
    def shapes(self) -> Mapping[str, tuple[Axis, ...]]:
        """The axes of each data, param, var and let name. A range's axis goes by its text, `2..d`,
        except that `1..d` is the axis d and `2..4` is the length 3."""
        kinds = "data", "param", "var", "let"
        return {name: each.axes for name, each in self.symbols.items() if each.kind in kinds}

    @property
    def axes(self) -> tuple[str, ...]:
        """The axes that the model's data names: those of the arrays, then those of classes."""
        data = self.all(Data)
        named = [axis for each in data for axis in each.axes if isinstance(axis, str)]
        named += [each.domain.classes for each in data if each.domain and each.domain.classes]
        return tuple(dict.fromkeys(named))

    @property
    def class_axis(self) -> str | None:
        """The k of a target that is declared `in k`."""
        return self.symbols[self.target].positions if self.target else None

    @property
    def category_axes(self) -> dict[str, str]:
        """The axis T of each data vector, other than the target, that holds categories `in T`. If
        an earlier array has the axis T, the vector holds plain positions, and is left out."""
        taken = {self.class_axis}
        found: dict[str, str] = {}
        for each in self.all(Data):
            axis = self.symbols[each.name].positions
            if axis and (axis in found.values() or axis not in taken):
                found[each.name] = axis
            taken.update(map(str, each.axes))
        return found

    @property
    def objective(self) -> Objective | None:
        """The objective of the last problem."""
        return self.stages[-1].objective

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        """The model's problems, in the order in which they are solved."""
        found, names = [], iter(self.constraints)
        for own in problems(self.statements):
            variables = tuple(each for each in own if isinstance(each, Var))
            objective = next((each for each in own if isinstance(each, Objective)), None)
            rows = {next(names): each for each in own if isinstance(each, Constraint)}
            found.append(Stage(variables, objective, rows))
        return tuple(found)

    @property
    def label_matrix(self) -> str | None:
        """The name of the data `Y[n, L] in {0, 1}`, if the model has no target and its decision is
        a vector over L."""
        axes = self.decision.body.axes if self.decision and self.target is None else ()
        for each in self.all(Data) if len(axes) == 1 else ():
            is_own = self.decision is not None and self.decision.parameter.axes != axes
            if is_own and each.axes[1:] == axes and each.domain and each.domain.members == (0, 1):
                return each.name
        return None

    @cached_property
    def matrix(self) -> Data | None:
        """The data whose rows are the examples' features."""
        rank = max(1, len(self.decision.parameter.axes)) if self.decision else 1
        data, labels = (self.written or self).all(Data), self.label_matrix
        found = (each for each in data if len(each.axes) == rank + 1 and each.name != labels)
        return min(found, key=lambda each: each.value is not None, default=None)

    @property
    def row_axis(self) -> Axis | None:
        return matrix.axes[0] if (matrix := self.matrix) else None

    @cached_property
    def decision(self) -> Decision | None:
        return next(iter(self.all(Decision)), None)

    @cached_property
    def constraints(self) -> dict[str, Constraint]:
        """Constraints by name. One with no name goes by its place: `constraint 2`."""
        return {
            each.name or f"constraint {place}": each
            for place, each in enumerate(self.all(Constraint), 1)
        }
