import pytest

from svmdsl import language
from svmdsl.language.checking.ordering import orders_classes

HEAD = """
data X[n, d]
data y[n] in k
var W[k, d]
var b[k]
let same(p, q) = 1 if p == q else -1
let above(p, q) = 1 if p > q else -1
let z = y
"""
TERMS = {
    "b[y[i]] - b[c] for i in n, c in k if c != y[i]": False,
    "b[c] / (k - 1) for c in k": False,
    "b[c] for c in 1..k - 1": False,
    "same(y[i], c) * b[c] for i in n, c in k": False,
    "b[z[i]] for i in n, j in n if z[i] == y[j] and i < j": False,
    "b[p] - b[q] for p in k, q in k if p < q": False,
    "b[p] - b[q] for p in 1..k - 1, q in p + 1..k": False,
    "b[p] for i in n, p in k, q in k if p < q and (y[i] == p or y[i] == q)": False,
    "b[y[i]] for i in n if y[i] < k": True,
    "b[y[i] - 1] for i in n if y[i] != 1": True,
    "b[1] for i in n, j in n if z[i] > z[j]": True,
    "b[c] for i in n, c in 1..y[i]": True,
    "above(y[i], c) * b[c] for i in n, c in k": True,
    "abs(y[i] - c) * b[c] for i in n, c in k": True,
    "abs(p - q) * b[p] for p in k, q in k": True,
    "(b[c] - b[c - 1])^2 for c in 2..k": True,
    "b[q] for i in n, p in k, q in k if y[i] == p and q < p": True,
    "b[q] for i in n, p in k, q in p..k if y[i] == p": True,
    "y @ X @ W[c] for c in k": True,
}


@pytest.mark.parametrize(("term", "ordered"), TERMS.items())
def test_only_a_use_of_the_order_counts(term, ordered):
    assert orders_classes(language.parse(f"{HEAD}minimize sum({term})\n", "<test>")) is ordered
