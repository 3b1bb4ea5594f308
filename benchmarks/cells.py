"""A cell of the map: one loss with one penalty on one data set, as a model and in plain NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.linalg import norm
from scipy.special import logsumexp

from benchmarks.cases import Data
from benchmarks.formulations import along_the_normal

DELTA = 0.5
"""Where Huber's function turns from a square to a line."""

GROUP = 5
"""The number of neighbouring features in a group. With several classes, a group is instead one
feature's weights."""

Labels = Literal["signs", "separable", "numbers", "classes"]


@dataclass(frozen=True)
class Loss:
    labels: Labels
    term: str
    """The loss's part of the objective, before it is multiplied by C."""
    value: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Each row's loss, from the scores and the labels."""
    constraint: str = ""
    slack: bool = False
    intercept: bool = True


def huber(scores, y):
    size = np.abs(scores - y)
    return np.where(size <= DELTA, size**2 / 2, DELTA * (size - DELTA / 2))


def own(scores, y):
    """Return each row's score for its own class."""
    return scores[np.arange(len(y)), y]


def worst_rival(scores, y):
    is_rival = np.arange(scores.shape[1]) != y[:, None]
    return (scores + is_rival).max(axis=1) - own(scores, y)


LOSSES = {
    "hinge": Loss(
        "signs",
        "sum(t)",
        lambda scores, y: np.maximum(0, 1 - y * scores),
        "y[i] * (w @ X[i] + {b}) >= 1 - t[i]  for i in n",
        slack=True,
    ),
    "squared hinge": Loss(
        "signs",
        "sum(max(0, 1 - y * (X @ w + {b}))^2)",
        lambda scores, y: np.maximum(0, 1 - y * scores) ** 2,
    ),
    "logistic": Loss(
        "signs",
        "sum(log(1 + exp(-y[i] * (w @ X[i] + {b}))) for i in n)",
        lambda scores, y: np.logaddexp(0, -y * scores),
    ),
    "Huber": Loss("numbers", f"sum(huber(X @ w + {{b}} - y, {DELTA}))", huber),
    "squares": Loss(
        "numbers",
        "sum((w @ X[i] + {b} - y[i])^2 for i in n) / 2",
        lambda scores, y: (scores - y) ** 2 / 2,
    ),
    # The median is the one quantile that LIBLINEAR and LIBSVM can fit.
    "pinball": Loss(
        "numbers",
        "sum(max(0.5 * (y - X @ w - {b}), (0.5 - 1) * (y - X @ w - {b})))",
        lambda scores, y: np.abs(scores - y) / 2,
    ),
    "hard margin": Loss(
        "separable",
        "",
        lambda scores, y: np.zeros(len(y)),
        "y[i] * (w @ X[i] + {b}) >= 1  for i in n",
    ),
    "softmax": Loss(
        "classes",
        "sum(log(sum(exp(w @ X[i] + b))) - w[y[i]] @ X[i] - b[y[i]] for i in n)",
        lambda scores, y: logsumexp(scores, axis=1) - own(scores, y),
    ),
    "Crammer-Singer": Loss(
        "classes",
        "sum(t)",
        worst_rival,
        "(w[y[i]] - w[c]) @ X[i] >= 1 - t[i]  for i in n, c in k if c != y[i]",
        slack=True,
        intercept=False,
    ),
}


@dataclass(frozen=True)
class Penalty:
    term: str
    term_for_classes: str
    l1_ratio: float | None
    """The weight of the 1-norm, where half the squares have the rest. Groups have none."""


PENALTIES = {
    "squares": Penalty("1/2 * norm(w)^2", "1/2 * norm(w)^2", 0.0),
    "1-norm": Penalty("norm(w, 1)", "sum(abs(w))", 1.0),
    "elastic net": Penalty(
        "0.5 * norm(w, 1) + 0.25 * norm(w)^2", "0.5 * sum(abs(w)) + 0.25 * sum(w^2)", 0.5
    ),
    "groups": Penalty(
        "sum(norm(w[j] for j in d if group[j] == g) for g in G)",
        "sum(norm(w[c, j] for c in k) for j in d)",
        None,
    ),
}


@dataclass(frozen=True, eq=False)
class Cell:
    """The problem of minimising the penalty plus C times the sum of the rows' losses."""

    loss: str
    penalty: str
    data: Data
    C: float = 1.0
    rbf: bool = False
    """With the RBF kernel at γ = 1/d."""
    intercept: Literal["free", "penalised", "none"] = "free"
    """Some peers penalise b as they do a weight, or have no b. They are judged on that problem."""
    shipped: str | None = None
    """A shipped model of the same problem, to solve in place of the generated one."""

    @property
    def l1_ratio(self) -> float | None:
        return PENALTIES[self.penalty].l1_ratio

    @property
    def has_classes(self) -> bool:
        return LOSSES[self.loss].labels == "classes"

    @property
    def groups(self) -> np.ndarray:
        return np.arange(self.data["X"].shape[1]) // GROUP

    def text(self) -> str:
        """Return the model, as a user would write it."""
        loss, penalty = LOSSES[self.loss], PENALTIES[self.penalty]
        has_b = loss.intercept and self.intercept != "none"
        domain = {"numbers": "", "classes": " in k"}.get(loss.labels, " in {-1, 1}")
        terms = [penalty.term_for_classes if self.has_classes else penalty.term]
        if self.intercept == "penalised":
            terms.append(f"{penalty.l1_ratio} * abs(b)" if penalty.l1_ratio else "b^2 / 2")
        if loss.term:
            terms.append(f"C * {loss.term}")
        model = "\n".join(
            [
                "minimize " + " + ".join(terms),
                *[f"subject to\n  margin: {loss.constraint}"] * bool(loss.constraint),
                "decision(x[d]) = w @ x + {b}",
            ]
        )
        lines = [
            "data X[n, d]",
            f"data y[n]{domain}",
            *["data group[d] in G"] * ("group[" in model),
            *["param C = 1 in (0, inf)"] * bool(loss.term),
            "var w[k, d]" if self.has_classes else "var w[d]",
            *["var b[k]" if self.has_classes else "var b"] * has_b,
            *["var t[n] >= 0"] * loss.slack,
            model.format(b="b") if has_b else model.replace(" + {b}", "").replace(" - {b}", ""),
        ]
        return "\n".join(lines) + "\n"

    def objective(self, w, b) -> float:
        """Return the true objective at anyone's w and b. With a kernel, w has a weight for each
        row. For a hard margin, both are first scaled so that the nearest row just meets it."""
        X, y, w = self.data["X"], self.data["y"], np.asarray(w, float)
        if self.rbf:
            linear = along_the_normal(w, X)
            X, w = linear["X"], linear["w"]
        scores = X @ w.T + b
        if self.loss == "hard margin":
            if (least := np.min(y * scores)) <= 0:
                return np.inf
            w, b = w / least, b / least
        w = np.append(w, b) if self.intercept == "penalised" else w
        if (ratio := self.l1_ratio) is not None:
            penalty = ratio * np.abs(w).sum() + (1 - ratio) / 2 * np.sum(w**2)
        elif self.has_classes:
            penalty = norm(w, axis=0).sum()
        else:
            penalty = np.sqrt(np.bincount(self.groups, w**2)).sum()
        return float(penalty + self.C * LOSSES[self.loss].value(scores, y).sum())
