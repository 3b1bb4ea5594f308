"""Checking the domain of a data, param or var."""

import math
from dataclasses import replace
from itertools import pairwise

from svmdsl.errors import SvmError
from svmdsl.language.axes import Axes, common, describe, remark
from svmdsl.language.checking.expressions import numeric
from svmdsl.language.checking.matrices import sized
from svmdsl.language.checking.scope import Scope
from svmdsl.language.printing.printer import unparse
from svmdsl.language.tree import Data, Domain, Expr, ListOf, Param, Var
from svmdsl.language.walk import literal

_ROUNDING = 1e-12
"""Written numbers this close may differ only by rounding, as `0.1 + 0.2` and `0.3` do."""


def check_domain(owner: Data | Param | Var, scope: Scope, value: Expr | None) -> Domain | None:
    """Check a declaration's domain and that any written `value` lies in it, and resolve the bounds.
    A var's infinite bounds are dropped."""
    if (domain := owner.domain) is None:
        return None
    axes = () if isinstance(owner, Param) else owner.axes
    is_matrix = isinstance(owner, Var) and len(axes) == 2 and axes[0] == axes[1]
    if domain.is_symmetric and not is_matrix:
        word = "psd" if domain.psd else "symmetric"
        message = f"only a var that is a square matrix can be {word}"
        raise SvmError(message, domain.span, help=f"write var M[d, d] {word}")
    if domain.symmetric and getattr(owner, "condition", None):
        raise SvmError("a symmetric matrix has all its entries", domain.span)
    if domain.psd and (domain.integer or getattr(owner, "condition", None)):
        raise SvmError("a psd matrix is continuous, and has all its entries", domain.span)
    is_labels = isinstance(owner, Data) and len(axes) == 1 and domain.members == (-1, 1)
    if domain.missing and not is_labels:
        fix = "write data y[n] in {-1, 1} or missing"
        raise SvmError("only labels in {-1, 1} may be missing", domain.span, help=fix)
    if domain.classes and not (isinstance(owner, Data) and len(axes) == 1):
        fix = "for a range of values, write in [0, 1]; a name with no domain is any real number"
        message = f"`in {domain.classes}` declares class labels, which only a data vector holds"
        raise SvmError(message, domain.span, help=fix)
    if domain.classes in axes:
        message = f"the classes of `{owner.name}` need an axis of their own"
        raise SvmError(message, domain.span, help=f"write data {owner.name}[n] in k")
    ends = domain.lower, domain.upper
    lower, upper = (end and fitted(end, "a bound on", owner.name, axes, scope) for end in ends)
    domain = replace(domain, lower=lower, upper=upper)
    _require_room(domain)
    if not isinstance(owner, Var):
        _require_within(value, owner.name, domain)
        return domain
    steps = [after - before for before, after in pairwise(domain.members or ())]
    if not all(math.isclose(step, steps[0], rel_tol=_ROUNDING) for step in steps):
        fix = "choose among other values with var z[3] in {0, 1} and the constraint sum(z) == 1"
        raise SvmError("the members of a var's set must be evenly spaced", domain.span, help=fix)
    if literal(lower) == -math.inf:
        domain = replace(domain, lower=None, lower_strict=False)
    if literal(upper) == math.inf:
        domain = replace(domain, upper=None, upper_strict=False)
    return None if domain == Domain() else domain


def fitted(node: Expr, role: str, name: str, axes: Axes, scope: Scope) -> Expr:
    """Check a value for every entry of `name`. It is one number, or an array over the same axes."""
    node = sized(numeric(node, scope), axes)
    if node.axes and common(axes, node.axes) is None:
        message = f"{describe(node.axes)} cannot be {role} `{name}`, which is {describe(axes)}"
        fix = "give one number, or an array over the same axes"
        if not axes:
            fix = f"give one number; an array is declared with its axes, as in data {name}[d]"
        raise SvmError(message, node.span, remark(node), fix)
    return node


def _ends(domain: Domain) -> tuple[float, float]:
    """Return a domain's bounds as numbers. One that is absent or not written out is nan, which
    fails every comparison."""
    lower, upper = literal(domain.lower), literal(domain.upper)
    return math.nan if lower is None else lower, math.nan if upper is None else upper


def _require_within(node: Expr | None, name: str, domain: Domain) -> None:
    """Refuse written numbers that lie outside a domain of written numbers."""
    for item in node.items if isinstance(node, ListOf) else ():
        _require_within(item, name, domain)
    if node is None or (value := literal(node)) is None:
        return
    lower, upper = _ends(domain)
    if (
        (value <= lower if domain.lower_strict else value < lower)
        or (value >= upper if domain.upper_strict else value > upper)
        or (domain.integer and not value.is_integer())
        or (domain.members and value not in domain.members + (0,) * domain.missing)
    ):
        label, fix = f"`{name}` is declared {unparse(domain)}", "change the value or the domain"
        raise SvmError(f"{value:g} is outside the domain of `{name}`", node.span, label, fix)


def _require_room(domain: Domain) -> None:
    """Refuse written bounds that have no number between them."""
    lower, upper = _ends(domain)
    is_open = lower == upper and (domain.lower_strict or domain.upper_strict)
    if is_open or lower - upper > _ROUNDING * max(1, abs(lower)) or math.inf in (lower, -upper):
        fix = "the lower bound comes first, and must lie below the upper"
        raise SvmError("no number lies in this domain", domain.span, help=fix)
