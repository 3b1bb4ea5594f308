"""Random well-typed models, with data and a point. Every index is in range wherever it is reached,
and every max and norm is used convexly, so each must compile, unless the writer is careless."""

import itertools

import numpy as np
from scipy import sparse

HEAD = """
data X[n, d]
data y[n] in k
data r[n]
data c[d]
data Q[d, d]
data G[k, 2]
var w[d]
var b
var t[n]
var W[k, d]
var V[d, d]
var z[2]
var p[d] >= 0
"""
DATA = {"X": "nd", "r": "n", "c": "d", "Q": "dd", "G": "k2"}
UNKNOWNS = {"w": "d", "b": "", "t": "n", "W": "kd", "V": "dd", "z": "2", "p": "d"}
AXES = "nddk2"


class Writer:
    """A shape is a string of axes. `local` lists each loop index with the axis that it stays in.
    A kind is known, affine, convex, or quadratic (which may have convex parts)."""

    def __init__(self, random, careless=False):
        """A careless writer gives convex parts either sign."""
        self.random = random
        self.careless = careless
        self.numbers = itertools.count()
        self.lines = []
        self.arrays = {"known": dict(DATA), "affine": dict(UNKNOWNS)}

    def one_of(self, *options):
        return self.random.choice(options)

    def shape(self, most=2):
        return "".join(self.random.choices(AXES, k=self.random.randint(0, most)))

    def index(self, axis, local):
        options = ["1", axis]
        for name, over in local:
            if over == axis:
                options += [name] * 4 + [f"{axis} + 1 - {name}", f"max(1, {name} - 1)"]
            elif (over, axis) == ("n", "k"):
                options += [f"y[{name}]"] * 3
            else:
                options.append(f"min({name}, {axis})")
        return self.one_of(*options)

    def loops(self, local, filled=False):
        """Some loops and a filter, which keep at least one pass if `filled`."""
        parts, firsts = [], []
        for _ in range(self.one_of(1, 1, 2)):
            name, axis = f"i{next(self.numbers)}", self.one_of(*AXES)
            end = f"({self.index(axis, local)})"
            options = ["1..2" if axis == "2" else axis] * 3 + [f"1..{end}", f"{end}..{axis}"]
            if not filled:
                options += [f"2..{axis}", f"{end} + 1..{axis}", f"1..{end} - 1"]
            over = self.one_of(*options)
            parts.append(f"{name} in {over}")
            firsts.append(f"{name} == {over.split('..')[0] if '..' in over else 1}")
            local = (*local, (name, axis))
        text = "for " + ", ".join(parts)
        if self.random.random() < 0.4:
            text += f" if {self.condition(local)}"
            text += f" or ({' and '.join(firsts)})" if filled else ""
        return text, local

    def condition(self, local, depth=1):
        form = self.one_of("index", "index", "data", *(("not", "and", "or", "guard") * depth))
        axis = self.one_of(*AXES, *(over for _, over in local * 3))
        sign = self.one_of("==", "!=", "<", "<=", ">", ">=")
        if form == "index":
            return f"{self.index(axis, local)} {sign} {self.index(axis, local)}"
        if form == "data":
            return f"{self.leaf('known', '', local, DATA)} {sign} 0"
        if form == "guard":
            at = self.index("n", local) + " + 0 * n"
            return f"({at} < n and r[{at} + 1] {sign} 0)"
        if form == "not":
            return f"(not {self.condition(local, 0)})"
        return f"({self.condition(local, 0)} {form} {self.condition(local, 0)})"

    def leaf(self, kind, shape, local, arrays=None):
        options = [
            (name, axes, kept)
            for name, axes in (arrays or self.arrays[kind]).items()
            for kept in itertools.permutations(range(len(axes)), len(shape))
            if "".join(axes[at] for at in kept) == shape and (len(kept) < 3 or kept == (0, 1, 2))
        ]
        if not options:
            return self.comprehension(shape, local, lambda s, at: self.leaf(kind, s, at, arrays))
        name, axes, kept = self.one_of(*options)
        indices = [":" if at in kept else self.index(axis, local) for at, axis in enumerate(axes)]
        while indices and indices[-1] == ":":
            indices.pop()
        text = f"{name}[{', '.join(indices)}]" if indices else name
        return text if list(kept) == sorted(kept) else f"{text}.T"

    def comprehension(self, shape, local, body):
        axes = shape[: self.random.randint(1, len(shape))]
        new = tuple((f"i{next(self.numbers)}", axis) for axis in axes)
        ranges = {"2": "1..2", "d": self.one_of("d", "d", "1..d")}
        loops = ", ".join(f"{name} in {ranges.get(axis, axis)}" for name, axis in new)
        return f"[{body(shape[len(axes) :], local + new)} for {loops}]"

    def expression(self, kind, shape, local, depth):
        if depth <= 0 and kind in self.arrays:
            if (kind, shape) == ("known", "") and self.random.random() < 0.4:
                return self.one_of("0", "1", "2", "0.5", "n", *(name for name, _ in local))
            return self.leaf(kind, shape, local)

        def part(kind=kind, shape=shape, local=local):
            return self.expression(kind, shape, local, depth - self.one_of(1, 1, 2))

        forms = self.special(kind, shape, local, part)
        if depth > 0:
            forms = forms * (kind == "known") + self.general(kind, shape, local, part) + forms
        return f"({self.one_of(*forms)()})"

    def general(self, kind, shape, local, part):
        """The forms that keep an expression's kind."""
        signed, maybe = kind in self.arrays, self.one_of(shape, "")
        lower = self.one_of(kind, "known" if signed else "affine")
        axis, other = self.one_of(*AXES), self.shape(1)

        def weight(shape):
            if self.careless and self.random.random() < 0.5:
                return part("known", shape)
            return part("known", shape) if signed else f"abs({part('known', shape)})"

        def reduced(name):
            loops, inside = self.loops(local, filled=name != "sum")
            return f"{name}({part(local=inside)} {loops})"

        def guarded():
            at = self.index("d", local) + " + 0 * d"
            vector = "c" if kind == "known" else "w"
            return f"{vector}[{at} - 1] + {part()} if {at} > 1 else {part(lower, maybe)}"

        def named():
            name, text = f"e{next(self.numbers)}", part(local=())
            self.lines.append(f"let {name} = {text}")
            self.arrays.get(kind, {})[name] = shape
            return name

        def applied():
            name, given = (
                f"f{next(self.numbers)}",
                self.one_of("known", kind if signed else "affine"),
            )
            body = f"{part(local=())} + {self.leaf(given, shape, (), {'u': other + shape})}"
            axes = f"[{', '.join(other + shape)}]" if other + shape else ""
            self.lines.append(f"let {name}(u{axes}) = {body}")
            return f"{name}({part(given, other + shape)})"

        cut = self.random.randint(0, len(shape))
        left, right = shape[:cut] + axis, axis + shape[cut:]
        forms = [
            lambda: f"{part()} + {part(lower, maybe)}",
            lambda: f"{part(shape=maybe)} - {part(kind if signed else 'affine')}",
            lambda: f"{weight(maybe)} * {part()}",
            lambda: f"{part(shape=maybe)} * {weight(shape)}",
            lambda: f"{part()} / (1 + {part('known', maybe)}^2)",
            lambda: f"{part()} if {self.condition(local)} else {part(lower, maybe)}",
            lambda: f"{part()} if {self.leaf('known', shape, local, DATA)} > 0 else {part(lower)}",
            lambda: reduced("sum"),
            lambda: reduced(self.one_of("sum", "mean", "mean" if kind != "known" else "min")),
            guarded,
            named,
        ]
        forms += [lambda: f"-{part()}"] * signed
        forms += [lambda: reduced("max")] * (kind in ("known", "convex"))
        if len(shape) < 3:
            forms += [
                lambda: f"{weight(left)} @ {part(shape=right)}",
                lambda: f"{part(shape=left)} @ {weight(right)}",
                lambda: (
                    f"{part(shape=shape[:cut] + right)}[{':, ' * cut}{self.index(axis, local)}]"
                ),
            ]
        forms += [applied] * (len(shape) < 2)
        if not shape:
            return [*forms, lambda: f"{self.one_of('sum', 'mean')}({part(shape=axis + other)})"]
        forms.append(lambda: self.comprehension(shape, local, lambda s, at: part(kind, s, at)))
        forms += [lambda: f"{part(shape=shape[::-1])}.T"] * (len(shape) == 2)
        pair = [lambda: f"[{part(lower, shape[1:])}, {part(kind, shape[1:])}]"]
        return forms + pair * 3 * (shape[0] == "2")

    def special(self, kind, shape, local, part):
        """The forms that bring in a kind."""
        if kind == "affine":
            return []
        maybe, axis, whole = self.one_of(shape, ""), self.one_of(*AXES), "d" + self.shape(1)
        plain = "known" if kind == "known" else "affine"
        order = self.one_of("", ", 1", ", 2", ", inf")
        if kind == "quadratic":
            forms = [
                lambda: f"{part(plain)} * {part(plain, maybe)}",
                lambda: f"-{part(plain)}^2",
                lambda: f"{part(plain, axis)} @ {part(plain, axis + shape)}",
                lambda: f"{self.one_of('abs(', 'max(0, ')}{part(plain)})^2",
                lambda: part("convex"),
            ]
            forms += [lambda: f"{part('convex')} * {part('convex', maybe)}"] * 2 * self.careless
            forms += [lambda: f"{part('convex')}^2"] * 2 * self.careless
            return forms + [lambda: f"norm({part(plain, whole)}{order})^2"] * (not shape)
        plain = self.one_of(plain, plain, kind) if self.careless else plain
        nested = self.one_of(kind, plain, plain)
        forms = [
            lambda: f"abs({part(plain)})",
            lambda: f"max({part(nested)}, {part(self.one_of('known', plain), maybe)})",
            lambda: f"-min({part(plain, maybe)}, {part(plain)}, 1)",
            lambda: f"sqrt({part(plain)}^2 + 2 * {part(plain, maybe)}^2 + 1)",
        ]
        if kind == "known":
            forms.append(lambda: f"{self.one_of('exp(tanh', 'log(2 + tanh')}({part()}))")
            forms.append(lambda: " - ".join(self.leaf(kind, shape, local, DATA) for _ in "ab"))
            forms.append(lambda: f"(1 + abs({part()}))^tanh({part(shape=maybe)})")
        else:
            forms.append(lambda: f"1 / (1 + {self.leaf(plain, shape, local, {'p': 'd'})})")
        if not shape:
            forms += [
                lambda: f"norm({part(plain, whole)}{order})",
                lambda: f"norm({part(plain, axis)} - {part('known', axis)})",
                lambda: f"max({part(nested, whole)})",
                lambda: f"-min({part(plain, whole)})",
            ]
        return forms

    def model(self, depth):
        kinds = ("affine", "affine", "convex", "quadratic")
        objective = self.expression(self.one_of(*kinds), "", (), depth)
        loops, local = self.one_of(("", ()), self.loops(()), self.loops(()))
        shape = self.shape()
        small = self.expression(self.one_of(*kinds), shape, local, depth)
        large = self.expression(self.one_of("known", "affine"), self.one_of(shape, ""), local, 1)
        row = self.one_of(f"{small} <= {large}", f"{large} >= {small}")
        self.arrays["affine"] = {"x": "d"}
        self.arrays["known"] |= UNKNOWNS
        lets, self.lines = self.lines, []
        kind = self.one_of(*kinds)
        decision = self.decision(kind, depth)
        lines = [*lets, *self.lines, f"minimize {objective}", f"subject to\nrows: {row} {loops}"]
        return HEAD + "\n".join([*lines, f"decision(x[d]) = {decision}\n"]), kind == "affine"

    def decision(self, kind, depth):
        """Lets cannot see the argument, so an expression that needs one is written again."""
        known = dict(self.arrays["known"])
        while True:
            self.lines, self.arrays = [], {"known": dict(known), "affine": {"x": "d"}}
            text = self.expression(kind, "k", (), depth)
            if not any("x" in line.replace("max", "").replace("exp", "") for line in self.lines):
                return text


def random_values(random):
    """The lengths, the data and a point. Entries are small halves, so comparisons are exact."""
    lengths = {axis: random.randint(1, 4) for axis in "ndk"}
    numbers = np.random.default_rng(random.randrange(2**32))

    def draw(axes):
        return numbers.integers(-3, 4, [lengths.get(axis, 2) for axis in axes]) / 2

    data = {name: draw(axes) * (draw(axes) != 1) for name, axes in DATA.items()}
    data["y"] = numbers.integers(1, lengths["k"] + 1, lengths["n"]).astype(float)
    point = {name: np.asarray(draw(axes) + 0.25) for name, axes in UNKNOWNS.items()}
    return lengths, data, point | {"p": abs(point["p"])}


def partly_sparse(random, data):
    return data | {name: sparse.csr_array(data[name]) for name in "XQG" if random.random() < 0.4}
