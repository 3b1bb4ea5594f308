"""A whole predictor as an ONNX model: from the data's own columns to labels and probabilities."""

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from onnx import helper

from svmdsl.data.cells import MISSING, number, spelling
from svmdsl.data.features import GAP, Encoding
from svmdsl.data.parts import REST
from svmdsl.data.roles import MatrixColumns, Roles
from svmdsl.results.calibration import FLOOR, Calibration
from svmdsl.results.decisions import decision_of
from svmdsl.results.predictor import Predictor
from svmdsl.results.saving.onnx_decision import columns
from svmdsl.results.saving.onnx_graph import Graph, Tensor
from svmdsl.results.voting import membership
from svmdsl.wording import listing

OPSET = 20
"""The first set of operators with regular expressions."""


def written(fit: Predictor) -> tuple[bytes, list[tuple[str, str]]]:
    """Return the file's content, and what its user must know, under headings."""
    graph, vote = Graph(), fit.vote
    points, features = _points(fit, graph)
    found = graph.in_blocks(partial(columns, vote.parts if vote else fit.decision), points)
    found = found + _check(points, "a row has a missing value or an unknown category")
    found = found + _check(found, "a decision is not a finite number")
    is_vector = vote or decision_of(fit.program).body.axes
    scores: Any = vote.scores_of(found) if vote else found
    decision: Any = fit.rounded(scores if is_vector else scores.reshape(-1))
    outputs = {"prediction": _labels(fit, fit.codes(decision)), "decision": decision}
    if known := fit.calibration:
        pairs = found if vote else decision.reshape(-1, found.shape[1])
        if is_vector and not vote:
            pairs = pairs @ membership(known.sides, len(fit.classes)).T
        odds = pairs * known.slopes + known.offsets
        outputs["probability"] = graph.in_blocks(partial(_chances, known, len(fit.classes)), odds)
    whole, opsets = graph.finished(fit.model, outputs), [helper.make_opsetid("", OPSET)]
    model = helper.make_model_gen_version(whole, opset_imports=opsets, producer_name="svmdsl")
    about = {"features": features, "classes": [*map(spelling, fit.classes)]}
    helper.set_model_props(model, {key: json.dumps(each) for key, each in about.items()})
    inputs = listing(map(_described, graph.inputs), len(graph.inputs))
    told = [("inputs", inputs), ("features", listing(features)), ("outputs", listing(outputs))]
    return model.SerializeToString(), [(key, text) for key, text in told if text]


def _described(given: Tensor) -> str:
    """Name an input, and say what it is unless it is a column of numbers."""
    if given.ndim > 1:
        return f"{given.name} (a matrix of width {given.shape[1]})"
    return given.name if given.dtype == float else f"{given.name} (text)"


def _points(fit: Predictor, graph: Graph) -> tuple[Tensor, list[str]]:
    """Add the inputs. Return the points that the decision takes, and the names of the columns if
    they come as one matrix."""
    schema, origin, encodings = fit.schema, fit.schema.origin, fit.schema.columns
    name = schema.request.matrix.name if schema.request.matrix else "X"
    fills, names = schema.filling is not None, list[str]()
    points: Any
    if all(_are_numbers(each.categories) for each in encodings):
        names = [each.column for each in encodings]
        width = origin.width if isinstance(origin, MatrixColumns) else len(names) or fit.width
        points = graph.input(name, float, width)
        if isinstance(origin, MatrixColumns):
            points = points.take(np.array(origin.used), 1)
        if any(each.categories for each in encodings):
            cells = (points.take([place], 1) for place in range(width))
            points = graph.beside([*map(partial(_encoded, fills=fills), encodings, cells)])
    else:
        points = graph.beside([_encoded(e, _column(graph, e), fills) for e in encodings])
    if schema.filling is not None:
        points = np.where(np.isnan(points), schema.filling, points)
    if schema.scaling:
        points = (points - schema.scaling.mean) / schema.scaling.scale
    parts, axes = [points], {each.name: each.categories for each in schema.request.others}
    for each in decision_of(fit.program).further:
        known, own = schema.categories.get(axes[each.name] or ""), each.name
        if isinstance(origin, Roles) and own in origin.vectors:
            own = origin.names[origin.vectors[own]]
        encoding = Encoding(own, known.names if known else ())
        found = _encoded(encoding, _column(graph, encoding), fills=False)
        if known:  # An unknown category has the position 0 / 0.
            found = found @ (np.arange(found.shape[1])[:, None] + 1) / found.sum(1, keepdims=True)
        parts.append(found)
    return graph.beside(parts) if parts[1:] else points, names


def _are_numbers(categories: Sequence[str]) -> bool:
    """Say whether doubles can tell these categories apart."""
    numbers = [number(word) for word in categories if word != GAP]
    return None not in numbers and len(set(numbers)) == len(numbers)


def _column(graph: Graph, encoding: Encoding) -> Tensor:
    kind = float if _are_numbers(encoding.categories) else object
    return graph.input(encoding.column, kind).reshape(-1, 1)


def _encoded(encoding: Encoding, cells: Any, fills: bool) -> Any:
    """Return a column's features. Those of a missing category are NaN, unless the fit `fills`."""
    if not (words := encoding.categories):
        return cells
    if cells.dtype == float:
        missing = np.isnan(cells)
        hits = cells == np.array([number(word) for word in words], float)
    else:
        missing = _matches(cells, "|".join(map(_literal, sorted(MISSING))))
        letters = ("".join(word.split()).rstrip(".") for word in words)
        spaced = (r"\s*".join(map(_literal, each)) for each in letters)
        hits = cells.graph.beside([_matches(cells, rf"(?i){each}[.\s]*") for each in spaced])
    return np.where(missing, np.array(words) == GAP if fills else np.nan, hits)


def _literal(text: str) -> str:
    """Write a pattern that matches just this text."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: rf"\x{{{ord(found[0]):x}}}", text)


def _matches(cells: Tensor, pattern: str) -> Tensor:
    whole = rf"\s*(?:{pattern})\s*"
    return cells.graph.op("RegexFullMatch", [cells], cells.shape, bool, pattern=whole)


def _check(values: Any, fault: str) -> Tensor:
    """Return a 0 for each row, or stop the run if a value is not finite, as `predict` does. ONNX
    has no assertion, so an index goes out of range in a node whose name is the `fault`."""
    places = np.isnan(values.sum(1, keepdims=True) * 0).astype(np.int64)
    return values.graph.op("Gather", [[0.0], places], (1, 1), float, name=fault)


def _labels(fit: Predictor, codes: Any) -> Tensor:
    """Return the predictions as the user's own labels."""
    if not fit.classes:
        return codes if fit.task == "regression" else codes.astype(np.int64)
    labels = np.array(fit.classes)
    if labels.dtype.kind not in "biuf":
        labels = np.array([*map(spelling, fit.classes)], object)
    places = (codes >= 0 if fit.task == "binary" else codes - 1).astype(np.int64)
    return codes.graph.op("Gather", [labels, places], (1,), labels.dtype)


def _chances(known: Calibration, classes: int, odds: Any) -> Tensor:
    """Return each class's probability from the sigmoids' log odds, as `Calibration.on` does."""
    present = np.setdiff1d(known.sides, [REST])
    logs = -np.logaddexp(0, -odds * ([-1, 1] if len(known.sides) == 1 else 1))
    if known.sides[0, 0] == REST or len(present) == 2:
        shares = np.exp(logs - logs.max(1, keepdims=True))
    else:
        wins = np.exp(logs).clip(FLOOR, 1 - FLOOR)
        shares = _coupled(wins, np.searchsorted(present, known.sides), len(present))
    return (shares / shares.sum(1, keepdims=True)) @ np.eye(classes)[present - 1]


def _coupled(wins: Any, sides: Any, size: int) -> Any:
    """Solve the system of Wu, Lin and Weng's coupling by Gauss-Jordan elimination, since ONNX has
    no solver. The matrix is positive definite, so no rows need be swapped."""
    places, unit = np.zeros((size, size), int), np.eye(size, size + 1)
    places[sides[:, 1], sides[:, 0]] = places[sides[:, 0], sides[:, 1]] = np.arange(len(sides))
    below = np.tri(size, k=-1)
    ours = wins.take(places, 1) * (below - below.T) + below.T
    theirs = (1 - unit[:, :-1]) - ours
    system = 1 - ours * theirs + (theirs * theirs).sum(2, keepdims=True) * unit[:, :-1]
    system = np.where(np.arange(size + 1) < size, system.take(np.arange(size + 1) % size, 2), 1)
    for step in range(size):
        row = system.take([step], 1)
        system = system - (system.take([step], 2) - unit[:, [step]]) * (row / row.take([step], 2))
    return np.maximum(system.take(size, 2), 0)
