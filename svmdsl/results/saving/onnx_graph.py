"""An ONNX graph that is written by calling NumPy.

A `Tensor` stands for an array with the new rows on its first axis. A NumPy function of one adds
nodes to its graph. So an atom's value, or the rule for a tie, is exported by the very code that
computes it. Only operators that ONNX Runtime has for doubles are used.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from svmdsl.errors import SvmError

MOST_NUMBERS = 250_000_000
"""The most constants in a file, which the format limits to 2 GiB."""

BLOCK = 1 << 19
"""Rows are taken in blocks, so that the largest array of a block has about this many entries."""

_ARITHMETIC = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"}
_ARITHMETIC |= {"negative": "Neg", "absolute": "Abs", "maximum": "Max", "minimum": "Min"}
_ARITHMETIC |= {"rint": "Round", "reciprocal": "Reciprocal"}
_ARITHMETIC |= {e: e.title() for e in ("sqrt", "exp", "log", "tanh", "sign", "ceil", "floor")}
_TESTS = {"equal": "Equal", "less": "Less", "greater": "Greater", "isnan": "IsNaN"}
_TESTS |= {"less_equal": "LessOrEqual", "greater_equal": "GreaterOrEqual"}
_COMPOSED: dict[str, Callable[..., Any]] = {
    "square": lambda e: e * e,
    "not_equal": lambda a, b: 1 - (a == b),
    "logical_not": lambda e: e == 0,
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log(1 + np.exp(-abs(a - b))),
    "isclose": lambda a, b, rtol, atol: abs(a - b) <= atol + rtol * abs(b),
    "clip": lambda e, low, high: e.clip(low, high),
    "ptp": lambda e, axis: e.max(axis) - e.min(axis),
    "argmax": lambda e, axis: e.astype(float).argmax(axis),
    "sort": lambda e: e.astype(float).sorted(),
    "matmul": lambda a, b: a.astype(float).times_transposed(b.T),
}


class Graph:
    """The nodes, constants and inputs so far. A node or a constant that is repeated is shared."""

    def __init__(self) -> None:
        self.nodes: dict[object, NodeProto] = {}
        self.constants: dict[object, TensorProto] = {}
        self.inputs: list[Tensor] = []
        self.names = {"prediction", "decision", "probability"}
        self.widest = 1
        """The most entries for one row in any array of the present block."""

    def name(self, wanted: str) -> str:
        """Take this name, with `_` after it if it is taken or empty."""
        while not wanted or wanted in self.names:
            wanted += "_"
        self.names.add(wanted)
        return wanted

    def input(self, name: str, dtype: type, *shape: int) -> Tensor:
        self.inputs.append(Tensor(self, self.name(name), (1, *shape), np.dtype(dtype)))
        return self.inputs[-1]

    def reserve(self, count: int) -> None:
        """Refuse this many more constants, if the file could not hold them."""
        if (
            count := count + sum(math.prod(e.dims) for e in self.constants.values())
        ) > MOST_NUMBERS:
            raise SvmError(
                f"an ONNX file holds at most {MOST_NUMBERS:,} numbers, "
                f"and this fit has {count:,} or more with its zeros",
                help="a file that ends in .model keeps support rows sparse",
            )

    def constant(self, array: Any) -> str:
        proto = numpy_helper.from_array(np.asarray(array))
        if (key := hashlib.sha256(proto.SerializeToString()).digest()) not in self.constants:
            proto.name, self.constants[key] = self.name(f"constant {len(self.names)}"), proto
        return self.constants[key].name

    def op(self, kind: str, inputs: Sequence[Any], shape: Any, dtype: Any, **given: Any) -> Tensor:
        """Add a node. An input that is no `Tensor` is a constant. `shape` is that for one row."""
        names = [e.name if isinstance(e, Tensor) else self.constant(e) for e in inputs]
        if (key := (kind, *names, repr(given))) not in self.nodes:
            outputs = [self.name(f"{kind} {len(self.names)}") for _ in range(1 + (kind == "TopK"))]
            self.nodes[key] = helper.make_node(
                kind, names, outputs, **{"name": outputs[0], **given}
            )
        self.widest = max(self.widest, math.prod(shape))
        return Tensor(self, self.nodes[key].output[0], tuple(shape), np.dtype(dtype))

    def beside(self, parts: Sequence[Tensor]) -> Tensor:
        """Join matrices side by side."""
        shape = 1, sum(each.shape[1] for each in parts)
        return self.op("Concat", [each.astype(float) for each in parts], shape, float, axis=1)

    def in_blocks(self, work: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """Return `work(rows)`, from a matrix to a matrix. If it makes arrays that are wider than
        those, it runs on a block of rows at a time, so that memory does not grow with the rows."""
        outer, self.nodes, self.widest = self.nodes, {}, 1
        found = work(block := replace(rows, name=self.name("block")))
        inner, self.nodes = self.nodes, outer
        if self.widest <= max(rows.shape[1], found.shape[1]):
            self.nodes |= {block.name: helper.make_node("Identity", [rows.name], [block.name])}
            self.nodes |= inner
            return found

        def whole(kind: str, *inputs: Any, **given: Any) -> Tensor:
            return self.op(kind, inputs, (1,), np.int64, **given)

        body = helper.make_graph([*inner.values()], "block", [block.declared()], [found.declared()])
        length = whole("Shape", rows, end=1)
        count = whole("Add", whole("Div", length, [max(1, BLOCK // self.widest)]), [1])
        size = whole("Add", whole("Div", length, count), [1])
        pads = whole("Concat", [0, 0], whole("Sub", whole("Mul", count, size), length), [0], axis=0)
        blocks = whole(
            "Reshape", whole("Pad", rows, pads), whole("Concat", count, size, [-1], axis=0)
        )
        done = whole("Scan", blocks, body=body, num_scan_inputs=1).reshape(-1, found.shape[1])
        return self.op("Slice", [done, [0], length], found.shape, float)

    def finished(self, name: str, outputs: dict[str, Tensor]) -> GraphProto:
        copies = [helper.make_node("Identity", [e.name], [own]) for own, e in outputs.items()]
        declared = [replace(each, name=own).declared("rows") for own, each in outputs.items()]
        nodes, constants = [*self.nodes.values(), *copies], [*self.constants.values()]
        inputs = [each.declared("rows") for each in self.inputs]
        return helper.make_graph(nodes, name, inputs, declared, constants)


@dataclass(frozen=True, eq=False)
class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    """An array of a graph. Its `shape` is that for one row. What cannot be written in ONNX raises a
    `TypeError` or an `AttributeError`."""

    graph: Graph
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **given: Any) -> Any:
        if method != "__call__" or given:
            return NotImplemented
        if kind := (_ARITHMETIC | _TESTS).get(name := function.__name__):
            return self._each(kind, [*map(_doubles, inputs)], bool if name in _TESTS else float)
        return self.__array_function__(function, (), inputs, {})

    def __array_function__(self, function: Any, types: Any, inputs: Any, given: Any) -> Any:
        if function is np.where:
            return self._each("Where", [inputs[0].astype(bool), *map(_doubles, inputs[1:])], float)
        return _COMPOSED.get(function.__name__, lambda *_, **__: NotImplemented)(*inputs, **given)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a tensor has no numbers")

    def __bool__(self) -> bool:
        raise TypeError("a graph cannot branch on a row's numbers")

    def __getitem__(self, key: tuple[Any, ...]) -> Tensor:
        """Add axes of length 1, as in `[:, None]`."""
        if any(each not in (None, ..., slice(None)) for each in key):
            raise TypeError("a tensor's entries are picked with take")
        return self.reshape(*np.broadcast_to(0, self.shape)[key].shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def declared(self, rows: str | None = None) -> ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, [rows, *self.shape[1:]])

    def astype(self, dtype: Any) -> Tensor:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self if self.dtype == dtype else self._each("Cast", [self], dtype, to=kind)

    def reshape(self, rows: int, *shape: int) -> Tensor:
        if self.shape == (1, *shape):
            return self
        return self.graph.op("Reshape", [self, [-1, *shape]], (1, *shape), self.dtype)

    def take(self, places: Any, axis: int) -> Tensor:
        shape = (*self.shape[:axis], *np.shape(places), *self.shape[axis + 1 :])
        if np.array_equal(np.ravel(places), np.arange(self.shape[axis])):
            return self.reshape(*shape)
        return self.graph.op("Gather", [self, places], shape, self.dtype, axis=axis)

    def clip(self, min: float = -np.inf, max: float = np.inf) -> Any:
        return np.minimum(np.maximum(self, min), max)

    def sum(self, axis: int, keepdims: bool = False) -> Tensor:
        return self._reduced("ReduceSum", axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> Tensor:
        return self._reduced("ReduceMax", axis, keepdims)

    def min(self, axis: int, keepdims: bool = False) -> Tensor:
        return self._reduced("ReduceMin", axis, keepdims)

    def argmax(self, axis: int) -> Tensor:
        shape = np.delete(self.shape, axis).tolist()
        return self.graph.op("ArgMax", [self], shape, np.int64, axis=axis, keepdims=0)

    def sorted(self) -> Tensor:
        return self.graph.op("TopK", [self, self.shape[-1:]], self.shape, float, largest=0)

    def times_transposed(self, matrix: Any, *added: Any, **given: Any) -> Tensor:
        """Multiply by a constant matrix's transpose. The operator is not MatMul, into which ONNX
        Runtime folds a neighbouring factor in single precision."""
        inputs = [self, _doubles(matrix), *added]
        return self.graph.op("Gemm", inputs, (1, len(matrix)), float, transB=1, **given)

    def _each(self, kind: str, inputs: list[Any], dtype: Any, **given: Any) -> Tensor:
        shape = np.broadcast_shapes(*(each.shape for each in inputs))
        return self.graph.op(kind, inputs, shape, dtype, **given)

    def _reduced(self, kind: str, axis: int, keepdims: bool) -> Tensor:
        shape, axes = [*self.shape], [axis := axis % self.ndim]
        shape[axis : axis + 1] = [1] * keepdims
        return self.graph.op(kind, [self.astype(float), axes], shape, float, keepdims=int(keepdims))


def _doubles(array: Any) -> Any:
    return array.astype(float) if isinstance(array, Tensor) else np.asarray(array, float)
