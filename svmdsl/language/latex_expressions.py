"""An expression in LaTeX, with no more brackets than it needs. Every vector is a column."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass, replace

from svmdsl.language import tree as t
from svmdsl.language.axes import is_named
from svmdsl.language.entries import entry
from svmdsl.language.latex_names import Letters, is_letter, names_in
from svmdsl.language.walk import literal, walk

_CASES, _OR, _AND, _COMPARE, _SUM, _SIGN, _ENTRYWISE, _PRODUCT, _POWER, _SUBSCRIPT, _ATOM = range(
    11
)
RELATIONS = {"==": "=", "!=": r"\ne", "<=": r"\le", ">=": r"\ge", "<": "<", ">": ">"}
_REDUCERS = {"sum": r"\sum", "min": r"\min", "max": r"\max", "mean": r"\operatorname*{mean}"}


@dataclass(frozen=True)
class _Piece:
    text: str
    binding: int = _ATOM
    is_open: bool = False
    """It ends in a sum or the like, which would take in a factor written after it."""

    def within(self, at_least: int, closed: bool = False) -> _Piece:
        if self.binding >= at_least and not (closed and self.is_open):
            return self
        return _Piece(_fenced(self.text))


@dataclass(frozen=True)
class Writer:
    letters: Letters
    bound: frozenset[str] = frozenset()
    """The indices and parameters in use here."""

    def inside(self, names: tuple[t.Loop | t.Parameter, ...]) -> Writer:
        return replace(self, bound=self.bound | {each.name for each in names})

    def text(self, node: t.Expr) -> str:
        return self._piece(node).text

    def side(self, node: t.Expr) -> str:
        """As one side of a relation."""
        return self._piece(node).within(_SUM).text

    def length(self, axis: t.Axis) -> str:
        """An axis named by a letter is a count, and one named by a word is a set."""
        if isinstance(axis, int):
            return str(axis)
        return self.letters[axis] if is_letter(axis) else _bars(self.letters[axis], "vert")

    def quantifier(self, loop: t.Loop) -> str:
        index, ends = self.letters[loop.name], self._ends(loop)
        if ends is None:
            return rf"{index} \in {self.letters[str(loop.over)]}"
        if ends == ("1", "2"):
            return f"{index} = 1, 2"
        return rf"{index} = {ends[0]}, \dots, {ends[1]}"

    def spread(
        self, axes: tuple[t.Axis, ...], around: t.Node
    ) -> tuple[tuple[t.Loop, ...], tuple[t.Expr, ...]]:
        """New loops over the axes, and their indices. None if an axis is a range."""
        used = {*self.bound, *names_in(walk(around))}
        loops = []
        for axis in axes:
            if isinstance(axis, str) and not is_named(axis):
                return (), ()
            name = self.letters.index_for(axis, used)
            used.add(name)
            if isinstance(axis, str):
                loops.append(t.Loop(name, axis))
            else:
                ends = t.Number(1), t.Number(axis)
                loops.append(t.Loop(name, t.Range(*ends)))
        return tuple(loops), tuple(t.Name(loop.name) for loop in loops)

    def _ends(self, loop: t.Loop) -> tuple[str, str] | None:
        if isinstance(loop.over, t.Range):
            return self.side(loop.over.first), self.side(loop.over.last)
        return ("1", self.letters[loop.over]) if is_letter(loop.over) else None

    def _piece(self, node: t.Expr) -> _Piece:
        match node:
            case t.Number():
                return _number(node)
            case t.Name(name):
                symbol = self.length(name) if name in self.letters.axes else self.letters[name]
                return _Piece(symbol, _SUBSCRIPT if "_{" in symbol else _ATOM)
            case t.Negate(operand):
                return _negated(self._piece(operand))
            case t.Binary():
                return self._binary(node)
            case t.Transpose(operand):
                return _raised(self._piece(operand), r"\top")
            case t.Index(base, indices):
                places = [":" if each is None else self.side(each) for each in indices]
                tight = all(re.fullmatch("[a-z]", place) for place in places)
                below = ("" if tight else ",").join(places)
                return _Piece(f"{self._piece(base).within(_ATOM).text}_{{{below}}}", _SUBSCRIPT)
            case t.Call():
                return self._call(node)
            case t.Apply(function, arguments):
                return self._applied(self.letters[function], arguments)
            case t.Dual(constraint):
                return _Piece(rf"\operatorname{{dual}}({self.letters[constraint]})")
            case t.Reduce():
                return self.inside(node.loops)._reduce(node)
            case t.Comprehension(body, loops):
                return self.inside(loops)._family(body, loops)
            case t.ListOf():
                return self._list(node)
            case t.Conditional():
                return self._conditional(node)
        return self._condition(node)

    def _condition(self, node: t.Expr) -> _Piece:
        match node:
            case t.Compare(operator, left, right):
                text = f"{self.side(left)} {RELATIONS[operator]} {self.side(right)}"
                return _Piece(text, _COMPARE)
            case t.Logical(operator, left, right):
                parts = [self._piece(each) for each in (left, right)]
                binding = _AND if operator == "and" else _OR
                texts = [(p if p.binding == binding else p.within(_COMPARE)).text for p in parts]
                return _Piece(rf" \text{{ {operator} }} ".join(texts), binding)
        assert isinstance(node, t.Not)
        return _Piece(rf"\neg {self._piece(node.operand).within(_SUBSCRIPT).text}", _COMPARE)

    def _binary(self, node: t.Binary) -> _Piece:
        if node.operator == "@":
            return self._contraction(node.left, node.right)
        left, right = self._piece(node.left), self._piece(node.right)
        match node.operator:
            case "+" | "-":
                bare = node.operator == "+" and not right.text.startswith("-")
                right = right.within(_SUM if bare else _ENTRYWISE)
                return _Piece(f"{left.within(_SUM).text} {node.operator} {right.text}", _SUM)
            case "^":
                return _raised(
                    left, r"\circ " + right.within(_PRODUCT).text if node.axes else right.text
                )
            case "*" if not (node.left.axes and node.right.axes):
                inner = isinstance(node.left, t.Binary) and node.left.operator == "@"
                return _product(left.within(_POWER) if inner else left, right)
            case "/" if not node.right.axes:
                if left.is_open:
                    return _product(_fraction("1", right.text), left)
                return _fraction(left.text, right.text)
        sign = r"\odot" if node.operator == "*" else r"\oslash"
        return _Piece(f"{left.within(_POWER).text} {sign} {right.within(_POWER).text}", _ENTRYWISE)

    def _contraction(self, left: t.Expr, right: t.Expr) -> _Piece:
        second = self._piece(right)
        match len(left.axes), len(right.axes):
            case 1, 1:
                return _product(self._row(left), second.within(_POWER))
            case 1, 2:
                return _product(_raised(second, r"\top"), self._piece(left).within(_POWER))
            case 2, 1 | 2:
                return _product(self._piece(left), second.within(_POWER))
        first = self._piece(left).within(_POWER)
        return _Piece(rf"{first.text} \bullet {second.within(_POWER).text}", _ENTRYWISE)

    def _row(self, vector: t.Expr) -> _Piece:
        """The transpose of a vector."""
        match vector:
            case t.Negate(operand):
                return _negated(self._row(operand))
            case t.Binary("*", left, right) if not left.axes:
                return _product(self._piece(left), self._row(right))
            case t.Binary("@", left, right) if len(left.axes) == 1:
                return _product(self._row(left), self._piece(right).within(_POWER))
        return _raised(self._piece(vector), r"\top")

    def _call(self, node: t.Call) -> _Piece:
        function, (first, *rest) = node.function, node.arguments
        if function == "norm":
            return self._norm(first, self.text(rest[0]) if rest else "2")
        if function in _REDUCERS and not rest:
            loops, at = self.spread(first.axes, first)
            if loops:
                return self._piece(t.Reduce(function, entry(first, at), loops, None))
            if not first.axes:
                return self._piece(first)
        elif len(node.axes) > 1 and (family := self._by_entries(node)):
            return family
        elif function == "abs":
            return _Piece(_bars(self.text(first), "vert"))
        elif function == "sqrt":
            return _Piece(rf"\sqrt{{{self.text(first)}}}", _POWER)
        name = rf"\operatorname{{{function}}}" if function in ("sum", "mean") else "\\" + function
        return self._applied(name, node.arguments)

    def _norm(self, array: t.Expr, order: str) -> _Piece:
        """A matrix's norm is over its entries, which a bare subscript would not say."""
        text = self.text(array)
        if len(array.axes) > 1 and order == "2":
            order = "F"
        elif len(array.axes) > 1:
            text = r"\operatorname{vec}" + _fenced(text)
        return _Piece(f"{_bars(text, 'Vert')}_{{{order}}}", _SUBSCRIPT)

    def _applied(self, name: str, arguments: tuple[t.Expr, ...]) -> _Piece:
        return _Piece(
            name + _fenced(", ".join([self.side(each) for each in arguments])), _SUBSCRIPT
        )

    def _reduce(self, node: t.Reduce) -> _Piece:
        body = self._piece(node.body).within(_PRODUCT).text
        test = [self.text(node.condition)] if node.condition else []
        axes = [loop.over for loop in node.loops if isinstance(loop.over, str)]
        plain_mean = node.function == "mean" and not test and len(axes) == len(node.loops)
        if node.function != "sum" and not plain_mean:
            below = _stacked([*map(self.quantifier, node.loops), *test])
            return _Piece(f"{_REDUCERS[node.function]}_{{{below}}} {body}", _PRODUCT, True)
        signs = [_fraction("1", " ".join(map(self.length, axes))).text] if plain_mean else []
        for loop in node.loops:
            signs.append(r"\sum" + self._limits(loop, test if loop is node.loops[-1] else []))
        return _Piece(" ".join([*signs, body]), _PRODUCT, True)

    def _limits(self, loop: t.Loop, tests: list[str]) -> str:
        if ends := self._ends(loop):
            return (
                f"_{{{_stacked([f'{self.letters[loop.name]}={ends[0]}', *tests])}}}^{{{ends[1]}}}"
            )
        return f"_{{{_stacked([self.quantifier(loop), *tests])}}}"

    def _family(self, body: t.Expr, loops: tuple[t.Loop, ...]) -> _Piece:
        below = "_{" + r";\, ".join(map(self.quantifier, loops)) + "}"
        limits = self._limits(loops[0], []) if len(loops) == 1 else below
        return _Piece(_fenced(self.text(body)) + limits, _ENTRYWISE)

    def _by_entries(self, node: t.Expr) -> _Piece | None:
        loops, at = self.spread(node.axes, node)
        return self.inside(loops)._family(entry(node, at), loops) if loops else None

    def _list(self, node: t.ListOf) -> _Piece:
        if len(node.axes) != 2:
            return _Piece(_fenced(", ".join([self.side(each) for each in node.items])))
        lists = [each.items for each in node.items if isinstance(each, t.ListOf)]
        if len(lists) == len(node.items):
            rows = [[self.side(each) for each in items] for items in lists]
        else:
            rows = [[self._row(each).text] for each in node.items]
        cells = r" \\ ".join(" & ".join(row) for row in rows)
        return _Piece(
            rf"\left[\begin{{array}}{{{'c' * len(rows[0])}}} {cells} \end{{array}}\right]"
        )

    def _conditional(self, node: t.Conditional) -> _Piece:
        if node.condition.axes and (family := self._by_entries(node)):
            return family
        if (literal(node.then), literal(node.otherwise)) == (1, 0):
            return _Piece(rf"\mathbf{{1}}[{self.text(node.condition)}]")
        rows: list[str] = []
        rest: t.Expr = node
        while isinstance(rest, t.Conditional):
            word = "else if" if rows else "if"
            rows.append(rf"{self.side(rest.then)} & \text{{{word} }} {self.text(rest.condition)}")
            rest = rest.otherwise
        cases = r" \\ ".join([*rows, rf"{self.text(rest)} & \text{{otherwise}}"])
        return _Piece(rf"\begin{{cases}} {cases} \end{{cases}}", _CASES)


def _number(node: t.Number) -> _Piece:
    if node.value < 0:
        return _negated(_number(replace(node, value=-node.value)))
    if math.isinf(node.value):
        return _Piece(r"\infty")
    if parts := re.fullmatch(r"(\d+)\u2044(\d+)", unicodedata.normalize("NFKD", node.span.text)):
        return _fraction(parts[1], parts[2])
    digits, _, exponent = repr(float(node.value)).removesuffix(".0").partition("e")
    if not exponent:
        return _Piece(digits)
    power = f"10^{{{int(exponent)}}}"
    return _Piece(power, _POWER) if digits == "1" else _Piece(rf"{digits} \cdot {power}", _PRODUCT)


def _negated(piece: _Piece) -> _Piece:
    piece = piece.within(_ENTRYWISE)
    return _Piece(f"-{piece.text}", _SIGN, piece.is_open)


def _raised(base: _Piece, exponent: str) -> _Piece:
    return _Piece(f"{base.within(_SUBSCRIPT).text}^{{{exponent}}}", _POWER)


def _fraction(above: str, below: str) -> _Piece:
    return _Piece(rf"\frac{{{above}}}{{{below}}}", _POWER)


def _product(left: _Piece, right: _Piece) -> _Piece:
    left = left.within(_SIGN if left.binding == _SIGN else _PRODUCT, closed=True)
    right = right.within(_PRODUCT)
    gap = " "
    if re.match(r"\d|\\frac", right.text):
        gap = r" \cdot "
    elif re.match(r"\{?\\(mathrm|text)", right.text) or re.search(r"\\(mathrm|text)\b", left.text):
        gap = r" \, "
    return _Piece(left.text + gap + right.text, min(left.binding, _PRODUCT), right.is_open)


def _is_tall(text: str) -> bool:
    return bool(re.search(r"\\(sum|frac|begin|min_|max_|operatorname\*)", text))


def _fenced(text: str) -> str:
    return rf"\left({text}\right)" if _is_tall(text) else f"({text})"


def _bars(text: str, bar: str) -> str:
    return rf"\left\l{bar} {text} \right\r{bar}" if _is_tall(text) else rf"\l{bar} {text} \r{bar}"


def _stacked(lines: list[str]) -> str:
    return lines[0] if len(lines) == 1 else r"\substack{" + r" \\ ".join(lines) + "}"
