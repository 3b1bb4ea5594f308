"""An expression in LaTeX, with no more brackets than it needs. Every vector is a column."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass, replace

from svmdsl.atoms import ATOMS
from svmdsl.atoms import typeset as ts
from svmdsl.atoms.typeset import Loops, Typeset, applied, bars, fenced, fraction
from svmdsl.language import tree as t
from svmdsl.language.checking.feature_space import as_inner_products
from svmdsl.language.entries import entry
from svmdsl.language.lengths import size_of
from svmdsl.language.printing.latex_names import Letters, is_letter
from svmdsl.language.walk import children, literal, names_in

RELATIONS = {"==": "=", "!=": r"\ne", "<=": r"\le", ">=": r"\ge", "<": "<", ">": ">"}
RELATIONS |= {"<<": r"\preceq", ">>": r"\succeq"}


@dataclass(frozen=True)
class Writer:
    """Typesets the expressions at one place in a model."""

    letters: Letters
    bound: frozenset[str] = frozenset()
    """The indices and parameters in use here."""
    decision: str = "f"
    """The name that the decision goes by."""

    def inside(self, names: tuple[t.Loop | t.Parameter, ...]) -> Writer:
        return replace(self, bound=self.bound | {each.name for each in names})

    def text(self, node: t.Expr) -> str:
        return self._set(node).text

    def side(self, node: t.Expr) -> str:
        """Write the node as one side of a relation."""
        return self._set(node).within(ts.SUM).text

    def length(self, axis: t.Axis) -> str:
        """Write the length of an axis. One that is named by a word is a set, so it gets bars."""
        if isinstance(axis, int):
            return str(axis)
        if isinstance(axis, t.Length):
            return self.text(axis.value)
        return self.letters[axis] if is_letter(axis) else bars(self.letters[axis], "vert")

    def quantifier(self, loop: t.Loop) -> str:
        """Write the values that a loop's index takes, as in `i = 1, ..., n`."""
        index, ends = self.letters[loop.name], self._ends(loop)
        if loop.members:
            return rf"{index} \in \{{{', '.join(map(self.side, loop.members))}\}}"
        if ends is None:
            return rf"{index} \in {self.letters[str(loop.over)]}"
        if ends == ("1", "2"):
            return f"{index} = 1, 2"
        return rf"{index} = {ends[0]}, \dots, {ends[1]}"

    def spread(
        self, axes: tuple[t.Axis, ...], around: t.Node
    ) -> tuple[tuple[t.Loop, ...], tuple[t.Expr, ...]]:
        """Make new loops over the axes, and their indices. There are none if an axis is a range."""
        used, loops = {*self.bound, *names_in(around)}, []
        for axis in () if any(".." in str(each) for each in axes) else axes:
            used.add(name := self.letters.index_for(axis, used))
            over = axis if isinstance(axis, str) else t.Range(t.Number(1), size_of(axis))
            loops.append(t.Loop(name, over))
        return tuple(loops), tuple(t.Name(loop.name) for loop in loops)

    def _ends(self, loop: t.Loop) -> tuple[str, str] | None:
        if loop.members:
            return None
        if isinstance(loop.over, t.Range):
            return self.side(loop.over.first), self.side(loop.over.last)
        return ("1", self.letters[loop.over]) if is_letter(loop.over) else None

    def _set(self, node: t.Node) -> Typeset:
        match node:
            case t.Word(word):
                return Typeset(ts.word(word))
            case t.Number():
                return _number(node)
            case t.Name(name):
                symbol = self.length(name) if name in self.letters.axes else self.letters[name]
                return Typeset(symbol, ts.SUBSCRIPT if "_{" in symbol else ts.CLOSED)
            case t.Negate(operand):
                return _negated(self._set(operand))
            case t.Binary():
                return self._binary(node)
            case t.Transpose(operand):
                return _raised(self._set(operand), r"\top")
            case t.Index(base, indices):
                places = [":" if each is None else self.side(each) for each in indices]
                tight = all(re.fullmatch("[a-z]", place) for place in places)
                return _lowered(self._set(base), ("" if tight else ",").join(places))
            case t.Slice(base, place, t.Range(first, last)):
                below = ":," * place + f"{self.side(first)}:{self.side(last)}"
                return _lowered(self._set(base), below)
            case t.Rearranged("concat", parts):
                return Typeset(fenced("; ".join(map(self.side, parts))))
            case t.Rearranged("I"):
                return Typeset("I")
            case t.Rearranged("blocks", items):
                return self._blocks(items)
            case t.Rearranged(function, (argument,)):
                name = "tr" if function == "trace" else function
                return applied(rf"\operatorname{{{name}}}", [self._set(argument)])
            case t.Call():
                return self._call(node)
            case t.Apply() | t.Mapped() | t.Decided():
                name = self.letters[getattr(node, "function", self.decision)]
                return applied(name, [self._set(each) for each in children(node)])
            case t.Dual(constraint):
                return Typeset(rf"\operatorname{{dual}}({self.letters[constraint]})")
            case t.Reduce():
                return self.inside(node.loops)._reduce(node)
            case t.Comprehension(body, loops):
                return self.inside(loops)._family(body, loops)
            case t.ListOf():
                return self._list(node)
            case t.Conditional():
                return self._conditional(node)
            case t.Compare(operator, left, right):
                text = f"{self.side(left)} {RELATIONS[operator]} {self.side(right)}"
                return Typeset(text, ts.COMPARE)
            case t.Logical(operator, left, right):
                sides = [self._set(each) for each in (left, right)]
                binding = ts.AND if operator == "and" else ts.OR
                texts = [(p if p.binding == binding else p.within(ts.COMPARE)).text for p in sides]
                return Typeset(rf" \text{{ {operator} }} ".join(texts), binding)
        assert isinstance(node, t.Not)
        return Typeset(rf"\neg {self._set(node.operand).within(ts.SUBSCRIPT).text}", ts.COMPARE)

    def _binary(self, node: t.Binary) -> Typeset:
        if node.operator in "@⟨":
            return self._contraction(node.left, node.right)
        left, right = self._set(node.left), self._set(node.right)
        match node.operator:
            case "+" | "-":
                bare = node.operator == "+" and not right.text.startswith("-")
                right = right.within(ts.SUM if bare else ts.ENTRYWISE)
                return Typeset(f"{left.within(ts.SUM).text} {node.operator} {right.text}", ts.SUM)
            case "^":
                above = r"\circ " + right.within(ts.PRODUCT).text if node.axes else right.text
                return _raised(left, above)
            case "*" if not (node.left.axes and node.right.axes):
                inner = isinstance(node.left, t.Binary) and node.left.operator == "@"
                return _product(left.within(ts.POWER) if inner else left, right)
            case "/" if isinstance(node.left, t.Negate) and not node.right.axes:
                return _negated(self._binary(replace(node, left=node.left.operand)))
            case "/" if not node.right.axes:
                if left.is_open:
                    return _product(fraction("1", right.text), left)
                return fraction(left.text, right.text)
        return _joined(left, r"\odot" if node.operator == "*" else r"\oslash", right)

    def _contraction(self, left: t.Expr, right: t.Expr) -> Typeset:
        second = self._set(right)
        match len(left.axes), len(right.axes):
            case 1, 1:
                return _product(self._row(left), second.within(ts.POWER))
            case 1, 2:
                return _product(_raised(second, r"\top"), self._set(left).within(ts.POWER))
            case 2, 1 | 2:
                return _product(self._set(left), second.within(ts.POWER))
        return _joined(self._set(left), r"\bullet", second)

    def _row(self, vector: t.Expr) -> Typeset:
        """Write the transpose of a vector."""
        match vector:
            case t.Negate(operand):
                return _negated(self._row(operand))
            case t.Binary("*", left, right) if not left.axes:
                return _product(self._set(left), self._row(right))
            case t.Binary("@", left, right) if len(left.axes) == 1:
                return _product(self._row(left), self._set(right).within(ts.POWER))
        return _raised(self._set(vector), r"\top")

    def _call(self, node: t.Call) -> Typeset:
        atom, (first, *rest) = ATOMS[node.function], node.arguments
        if len(first.axes) == 1 and (products := as_inner_products(node)):
            return self._set(products)
        if atom.takes_loops and not (rest or atom.fences):
            loops, at = self.spread(first.axes, first)
            if loops:
                return self._set(t.Reduce(atom.name, entry(first, at), loops, None))
            if not first.axes:
                return self._set(first)
        elif len(node.axes) > 1 and not atom.rank and (family := self._by_entries(node)):
            return family
        return atom.latex([self._set(each) for each in node.arguments], len(first.axes))

    def _reduce(self, node: t.Reduce) -> Typeset:
        atom, test = ATOMS[node.function], [self.text(node.condition)] if node.condition else []
        below = [*map(self.quantifier, node.loops), *test]
        if atom.fences and node.axes and (family := self._by_entries(node)):
            return family
        if atom.fences:
            entries = fenced(self.text(node.body)) + "_{" + r",\, ".join(below) + "}"
            return atom.latex([Typeset(entries)], 1)
        axes = [loop.over for loop in node.loops if isinstance(loop.over, str)]
        limits = [self._limits(e, test if e is node.loops[-1] else []) for e in node.loops]
        count = " ".join(map(self.length, axes)) if len(axes) == len(below) else None
        sign = atom.latex_over(Loops(_stacked(below), limits, count))
        return Typeset(f"{sign} {self._set(node.body).within(ts.PRODUCT).text}", ts.PRODUCT, True)

    def _limits(self, loop: t.Loop, tests: list[str]) -> str:
        """Write a loop as the scripts of a sum, with these tests under it."""
        if ends := self._ends(loop):
            start = f"{self.letters[loop.name]}={ends[0]}"
            return f"_{{{_stacked([start, *tests])}}}^{{{ends[1]}}}"
        return f"_{{{_stacked([self.quantifier(loop), *tests])}}}"

    def _family(self, body: t.Expr, loops: tuple[t.Loop, ...]) -> Typeset:
        """Write `[body for loops]` as its entry in brackets, with the loops as scripts."""
        below = "_{" + r";\, ".join(map(self.quantifier, loops)) + "}"
        limits = self._limits(loops[0], []) if len(loops) == 1 else below
        return Typeset(fenced(self.text(body)) + limits, ts.ENTRYWISE)

    def _by_entries(self, node: t.Expr) -> Typeset | None:
        """Write an array as a family of its entries. Return None if one of its axes is a range."""
        loops, at = self.spread(node.axes, node)
        return self.inside(loops)._family(entry(node, at), loops) if loops else None

    def _list(self, node: t.ListOf) -> Typeset:
        if len(node.axes) != 2:
            return Typeset(fenced(", ".join([self.side(each) for each in node.items])))
        lists = [each.items for each in node.items if isinstance(each, t.ListOf)]
        if len(lists) == len(node.items):
            rows = [[self.side(each) for each in items] for items in lists]
        else:
            rows = [[self._row(each).text] for each in node.items]
        return _matrix(rows)

    def _blocks(self, items: tuple[t.Expr, ...]) -> Typeset:
        """Write a square matrix of blocks. A vector is transposed in a row that has no matrix."""
        side, rows = math.isqrt(len(items)), []
        for row in (items[at : at + side] for at in range(0, len(items), side)):
            is_line = all(len(each.axes) < 2 for each in row)
            rows.append([self._row(e).text if is_line and e.axes else self.side(e) for e in row])
        return _matrix(rows)

    def _conditional(self, node: t.Conditional) -> Typeset:
        if node.condition.axes and (family := self._by_entries(node)):
            return family
        if (literal(node.then), literal(node.otherwise)) == (1, 0):
            return Typeset(rf"\mathbf{{1}}[{self.text(node.condition)}]")
        rows: list[str] = []
        rest: t.Expr = node
        while isinstance(rest, t.Conditional):
            word = "else if" if rows else "if"
            rows.append(rf"{self.side(rest.then)} & \text{{{word} }} {self.text(rest.condition)}")
            rest = rest.otherwise
        cases = r" \\ ".join([*rows, rf"{self.text(rest)} & \text{{otherwise}}"])
        return Typeset(rf"\begin{{cases}} {cases} \end{{cases}}", ts.CASES)


def _matrix(rows: list[list[str]]) -> Typeset:
    cells, columns = r" \\ ".join(" & ".join(row) for row in rows), "c" * len(rows[0])
    return Typeset(rf"\left[\begin{{array}}{{{columns}}} {cells} \end{{array}}\right]")


def _number(node: t.Number) -> Typeset:
    if node.value < 0:
        return _negated(_number(replace(node, value=-node.value)))
    if math.isinf(node.value):
        return Typeset(r"\infty")
    if parts := re.fullmatch(r"(\d+)\u2044(\d+)", unicodedata.normalize("NFKD", node.span.text)):
        return fraction(parts[1], parts[2])
    digits, _, exponent = repr(float(node.value)).removesuffix(".0").partition("e")
    if not exponent:
        return Typeset(digits)
    power = Typeset(f"10^{{{int(exponent)}}}", ts.POWER)
    return power if digits == "1" else _product(Typeset(digits), power)


def _negated(piece: Typeset) -> Typeset:
    piece = piece.within(ts.ENTRYWISE)
    return Typeset(f"-{piece.text}", ts.SIGN, piece.is_open)


def _lowered(base: Typeset, below: str) -> Typeset:
    return Typeset(f"{base.within(ts.CLOSED).text}_{{{below}}}", ts.SUBSCRIPT)


def _raised(base: Typeset, exponent: str) -> Typeset:
    return Typeset(f"{base.within(ts.SUBSCRIPT).text}^{{{exponent}}}", ts.POWER)


def _joined(left: Typeset, sign: str, right: Typeset) -> Typeset:
    """Write a product for which linear algebra has no notation but a sign of its own."""
    return Typeset(f" {sign} ".join(e.within(ts.POWER).text for e in (left, right)), ts.ENTRYWISE)


def _product(left: Typeset, right: Typeset) -> Typeset:
    left = left.within(ts.SIGN if left.binding == ts.SIGN else ts.PRODUCT, closed=True)
    right = right.within(ts.PRODUCT)
    gap = " "
    if re.match(r"\d|\\frac", right.text):
        gap = r" \cdot "
    elif re.match(r"\{?\\(mathrm|text)", right.text) or re.search(r"\\(mathrm|text)\b", left.text):
        gap = r" \, "
    return Typeset(left.text + gap + right.text, min(left.binding, ts.PRODUCT), right.is_open)


def _stacked(lines: list[str]) -> str:
    return lines[0] if len(lines) == 1 else r"\substack{" + r" \\ ".join(lines) + "}"
