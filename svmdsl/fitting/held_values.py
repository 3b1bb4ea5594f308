"""Reading the values at which `fix` holds a model's variables."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.inputs import bounds, in_domain
from svmdsl.compiler.numerals import as_number
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.problem import Array
from svmdsl.wording import count, suggest

_EXAMPLE = "write it as in w=[1/2,1/2], w[1]=0.5 or b=-2"
_TARGET = re.compile(r"([^\[\]]+?)\s*(?:\[\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\])?")


def held_values(fix: Mapping[str, Any], inputs: Inputs) -> dict[str, Array]:
    """Return each held variable in its declared shape, with NaN for an entry that is left free."""
    evaluator, held = inputs.evaluator(), dict[str, Array]()
    for target, given in fix.items():
        if not (parts := _TARGET.fullmatch(str(target).strip())):
            raise SvmError(f"{target} is not a variable or an entry of one", help=_EXAMPLE)
        var = _variable(parts[1], inputs.program.written or inputs.program)
        labels = evaluator.labels(var.axes)
        array = held.setdefault(var.name, np.full([each.size for each in labels], np.nan))
        at = tuple(int(each) - 1 for each in parts[2].split(",")) if parts[2] else ()
        is_inside = all(0 <= k < size for k, size in zip(at, array.shape, strict=False))
        if len(at) > array.ndim or not is_inside:
            fix_it = f"{var.name} is {_sized(array.shape)}, and entries count from 1"
            raise SvmError(f"there is no {target}", help=fix_it)
        if not np.isnan(array[at]).all():
            raise SvmError(f"{target} is fixed twice", help="keep one")
        array[at] = _numbers(target, given, array[at].shape)
        if domain := var.domain:
            inside = in_domain(array, *bounds(domain, labels, evaluator), domain, inputs.lengths)
            if len(outside := array[~(inside | np.isnan(array))]):
                message = f"{target} cannot be fixed at {outside[0]:.15g}: it is outside its domain"
                raise SvmError(message, domain.span, help=f"keep to {domain.span.text}")
    return held


def _variable(name: str, program: tree.Program) -> tree.Var:
    """Find the variable of this name, and refuse one that cannot be held."""
    variables = {each.name: each for each in program.all(tree.Var)}
    if not (var := variables.get(name)):
        fix, symbol = suggest(name, variables, "variables"), program.symbols.get(name)
        if symbol is None:
            raise SvmError(f"the model has no variable {name} to fix", help=fix)
        fix = f"set it with --set {name}=VALUE" if symbol.kind == "param" else fix
        raise SvmError(f"{name} is {symbol.title}, and only a variable can be fixed", help=fix)
    if any(isinstance(axis, tree.FeatureAxis) for axis in var.axes):
        message = f"{name} lies in the kernel's feature space, so it has no entries to fix"
        raise SvmError(message, help="leave out the kernel, or fix another variable")
    if var.condition or (var.domain and var.domain.is_symmetric):
        raise SvmError(f"{name} cannot be fixed, since it is symmetric or has a filter", var.span)
    return var


def _numbers(target: str, given: Any, shape: tuple[int, ...]) -> Array:
    """Read a number, nested lists of numbers or their text, as an array of this shape."""
    try:
        cells = np.array(_listed(given) if isinstance(given, str) else given, dtype=object)
    except (ValueError, RecursionError):
        raise SvmError(f"the value of {target} cannot be read: {given}", help=_EXAMPLE) from None
    if cells.squeeze().shape != tuple(size for size in shape if size != 1):
        message = f"{target} is {_sized(shape)}, and its value is {_sized(cells.squeeze().shape)}"
        raise SvmError(message, help=_EXAMPLE)
    numbers = np.array([as_number(target, each) for each in cells.flat]).reshape(shape)
    if not np.isfinite(numbers).all():
        raise SvmError(f"{target} cannot be fixed at an infinite value")
    return numbers


def _listed(text: str) -> Any:
    """Split a text such as `[1/2, -1]`, `(1 2)` or `1,2` into nested lists of its numbers."""
    text = re.sub(r"\s*/\s*", "/", text).translate(str.maketrans("()−", "[]-"))
    text = re.sub(r"[^\[\],;\s]+", lambda number: json.dumps(number[0]), text)
    return json.loads("[" + re.sub(r'(?<=["\]])\s*[\s,;]\s*(?=["\[])', ",", text) + "]")


def _sized(shape: tuple[int, ...]) -> str:
    if len(shape) > 1:
        return f"an array of {' x '.join(map(str, shape))} numbers"
    return f"a vector of {count(shape[0], 'number')}" if shape else "one number"
