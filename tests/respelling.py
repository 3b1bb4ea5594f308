"""Random models of a penalty plus a loss, each in many spellings that mean the same.

`respellings(seed)` gives texts that differ in a slack or a `max`, loops or arrays, the form of a
square, `let`s, the order of terms, and the names of variables, indices and constraints. All have
the data X[n, d] and y[n], the param C, and a linear decision.
"""

from dataclasses import dataclass
from random import Random

import numpy as np

LOSSES = ("hinge", "squared hinge", "logistic", "huber hinge", "squares", "pinball")
PENALTIES = ("ridge", "lasso", "elastic net")


@dataclass(frozen=True)
class Recipe:
    loss: str
    penalty: str

    @property
    def is_regression(self):
        return self.loss in ("squares", "pinball")


def recipe(seed):
    """Successive seeds go through every loss before any comes again."""
    return Recipe(LOSSES[seed % len(LOSSES)], Random(seed).choice(PENALTIES))


def respellings(seed, count=3):
    return [spelt(recipe(seed), Random(f"{seed} {place}")) for place in range(count)]


def data_for(seed, rows=30):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    target = X @ [1, -2, 0.5] + 0.3 + random.normal(size=rows)
    return {"X": X, "y": target if recipe(seed).is_regression else np.sign(target)}


def spelt(recipe, random):
    return _Speller(recipe, random).text()


class _Speller:
    def __init__(self, recipe, random):
        self.recipe, self.random, self.pick = recipe, random, lambda *forms: random.choice(forms)
        self.w, self.b = self.pick("w", "beta", "u"), self.pick("b", "b0", "bias")
        self.t, self.i, self.j = self.pick("t", "xi", "s"), self.pick("i", "r"), self.pick("j", "f")
        self.variables, self.lets, self.rows = [f"var {self.w}[d]", f"var {self.b}"], [], []

    def text(self):
        terms = [self.penalty(), self.pick("C * {}", "{} * C").format(self.named(self.loss()))]
        for each in (terms, self.variables, self.rows):
            self.random.shuffle(each)
        labels = "" if self.recipe.is_regression else " in {-1, 1}"
        lines = ["data X[n, d]", f"data y[n]{labels}", "param C = 0.7 > 0"]
        lines += [*self.variables, *self.lets, f"minimize {' + '.join(terms)}"]
        names = [self.pick("", f"row{place}: ") for place in range(len(self.rows))]
        lines += ["subject to", *map(str.__add__, names, self.rows)] if self.rows else []
        product = self.pick(f"{self.w} @ x", f"x @ {self.w}", f"sum({self.w} * x)")
        return "\n".join([*lines, f"decision(x[d]) = {product} + {self.b}"]) + "\n"

    def named(self, text, looped=False):
        """The expression in brackets, or a let or a function that stands for it."""
        if self.random.random() < 0.7:
            return f"({text})"
        name = f"part{len(self.lets)}" + f"({self.i})" * looped
        self.lets.append(f"let {name} = {text}")
        return name

    def penalty(self):
        w, j = self.w, self.j
        square = self.pick(
            f"norm({w})^2",
            f"{w} @ {w}",
            f"sum({w}^2)",
            f"sum({w} * {w})",
            f"sum(abs({w})^2)",
            f"sum({w}[{j}]^2 for {j} in d)",
            f"norm({w}[{j}] for {j} in d)^2",
            f"sqrt({w} @ {w})^2",
            f"‖{w}‖²",
            f"4 * sum({w}[{j}]^2 / 4 for {j} in d)",
            f"d * mean({w}^2)",
            f"sum({{}}[{j}] for {j} in d)",
            "sum({})",
        )
        if "{}" in square and self.recipe.penalty != "lasso":
            entries = self.pick(f"{w}^2", f"{w} * {w}", f"[{w}[{j}]^2 for {j} in d]")
            self.lets.append(f"let squares = {entries}")
            square = square.format("squares")
        lasso = self.pick(
            f"norm({w}, 1)",
            f"sum(abs({w}))",
            f"sum(abs({w}[{j}]) for {j} in d)",
            f"sum(max({w}, -{w}))",
        )
        terms = []
        if self.recipe.penalty != "lasso":
            terms.append(self.pick("1/2 * {}", "{} / 2", "0.5 * {}").format(self.named(square)))
        if self.recipe.penalty != "ridge":
            terms.append(self.named(lasso))
        return " + ".join(terms)

    def loss(self):
        w, b, i, j, looped = self.w, self.b, self.i, self.j, self.pick(True, False)
        at, each = (f"[{i}]", f" for {i} in n") if looped else ("", "")
        products = f"{w} @ X[{i}]", f"X[{i}] @ {w}", f"sum({w}[{j}] * X[{i}, {j}] for {j} in d)"
        arrays = f"X @ {w}", f"{w} @ X.T", f"sum({w}[{j}] * X[:, {j}] for {j} in d)"
        product = self.pick(*products if looped else arrays)
        score = self.named(self.pick(f"{product} + {b}", f"{b} + {product}"), looped)
        margin = self.pick(f"y{at} * {score}", f"{score} * y{at}")
        margin = margin if self.recipe.is_regression else self.named(margin, looped)
        short, error = f"(1 - {margin})", f"(y{at} - {score})"

        def largest(*lines):
            if self.pick(True, False):
                forms = f"max({', '.join(lines)})", f"max({', '.join(lines[::-1])})"
                return self.pick(*forms, f"(-min({', '.join(f'-({e})' for e in lines)}))")
            is_declared = "0" in lines and self.pick(True, False)
            self.variables.append(f"var {self.t}[n]" + " >= 0" * is_declared)
            for line in (e for e in lines if not (is_declared and e == "0")):
                form = self.pick("{t} >= {e}", "{e} <= {t}", "2 * {t} >= 2 * {e}")
                self.rows.append(form.format(t=self.t + at, e=line) + each)
            return self.t + at

        match self.recipe.loss:
            case "hinge":
                body = largest("0", short)
            case "squared hinge":
                body = f"{largest('0', short)}^2"
            case "huber hinge":
                body = f"huber({largest('0', short)}, 1)"
            case "pinball":
                body = largest(f"0.3 * {error}", f"-0.7 * {error}")
            case "squares":
                body = self.pick(f"{error}^2", f"({score} - y{at})^2", f"{error} * {error}")
            case _:
                body = self.pick(
                    f"log(1 + exp(-{margin}))",
                    f"log(exp(-{margin}) + 1)",
                    f"-log(1 / (1 + exp(-{margin})))",
                    f"-log(1 - 1 / (1 + exp({margin})))",
                    f"-{margin} + log(1 + exp({margin}))",
                )
        return f"sum({body}{each})"
