"""A predictor in the format of LIBSVM's `svm-train`, if `svm-predict` can give its predictions.

The kernel is read from the traced decision, so neither its name nor its spelling matters.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from svmdsl.compiler.contraction import total
from svmdsl.compiler.known import ONE, Known, evaluate, positions, scalar
from svmdsl.compiler.labels import Labels, minus, volume
from svmdsl.compiler.operations import apply, times
from svmdsl.compiler.symbolic import Entries, Reduction
from svmdsl.compiler.tracing import applied, as_distance, factored
from svmdsl.data.cells import number, spelling
from svmdsl.data.parts import REST
from svmdsl.data.roles import MatrixColumns
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array
from svmdsl.results.decisions import DecisionFunction, Hyperplane
from svmdsl.results.predictor import Predictor
from svmdsl.results.saving.traced import traced
from svmdsl.results.voting import membership
from svmdsl.wording import count, listing, quoted, titled

Header: TypeAlias = dict[str, Any]
"""Some lines of the file's header, each a keyword with its values."""

_KERNELS = "a sum over one linear, polynomial, Gaussian or tanh kernel of all the features"


def written(fit: Predictor) -> tuple[bytes, list[tuple[str, str]]]:
    """Return the file's content, and what its user must know, under headings."""
    _check_data(fit)
    function = fit.vote.parts if fit.vote else fit.decision
    if scaling := fit.schema.scaling:
        if not isinstance(function, Hyperplane):
            fix = "scale the data with svm-scale and solve on that, or export to ONNX"
            raise _refusal("the scaling of a kernel's features", fix)
        function = Hyperplane(*map(np.asarray, scaling.undo(function.weights, function.offset)))
    kernel, rows, weights, offsets = _expansion(fit, function)
    origin = fit.schema.origin if isinstance(fit.schema.origin, MatrixColumns) else None
    if origin and len(origin.used) < origin.width and kernel["kernel_type"] == "rbf":
        raise _refusal("the choice of columns for a Gaussian kernel")
    if fit.vote.by_pairs if fit.vote else fit.task in ("binary", "outlier"):
        offsets = np.nextafter(offsets + fit.rounding, np.inf)  # A decision of 0 is positive.
    if fit.classes:
        header, picks, weights = _classifier(fit, weights, offsets)
    else:
        picks, kind = (
            np.flatnonzero(weights),
            "one_class" if fit.task == "outlier" else "epsilon_svr",
        )
        header = {"svm_type": kind, "nr_class": 2, "total_sv": len(picks), "rho": -offsets}
        weights = weights[:, picks]
    header = {"svm_type": header["svm_type"], **kernel, **header}
    lines = [" ".join(map(spelling, [key, *np.ravel(each)])) for key, each in header.items()]
    numbers = np.add(origin.used, origin.base) if origin else np.arange(fit.width) + 1
    order = np.argsort(numbers)
    rows, numbers = rows[picks][:, order].sorted_indices(), numbers[order]
    lines.append("SV")
    for own, part in zip(weights.T.tolist(), map(slice, rows.indptr, rows.indptr[1:]), strict=True):
        cells = map("{}:{!r}".format, numbers[rows.indices[part]], rows.data[part].tolist())
        lines.append(" ".join([*map(repr, own), *cells]))
    told = [("kernel", f"{kernel['kernel_type']}, with {count(len(picks), 'vector')}")]
    if fit.schema.columns:
        told.append(("features", listing(f"{k}:{e}" for k, e in enumerate(fit.feature_names, 1))))
    return "\n".join([*lines, ""]).encode(), told


def _refusal(what: str, fix: str = "export to a .onnx file", span: Span | None = None) -> SvmError:
    return SvmError(f"LIBSVM's format cannot hold {what}", span, help=fix)


def _check_data(fit: Predictor) -> None:
    """Refuse a fit whose rows or labels a LIBSVM file could not have."""
    if fit.task == "multilabel":
        raise _refusal("several labels for a row")
    if arguments := fit.schema.request.arguments:
        raise _refusal(f"the decision's argument {listing(arguments)}")
    if words := [each.column for each in fit.schema.columns if each.categories]:
        raise _refusal(f"the categories of {listing(words)}")
    if fit.schema.filling is not None:
        raise _refusal("the medians that fill missing values")
    for name in map(spelling, fit.classes):
        if (label := number(name)) is None or not (label.is_integer() and abs(label) < 2**31):
            fix = "give the classes whole numbers and solve again, or export to ONNX"
            raise _refusal(f"the class {quoted(name)}: its classes are 32-bit whole numbers", fix)


def _terms(node: Known, weight: Known, over: Labels) -> Iterator[tuple[Known, Labels, Known]]:
    """Split `Σ weight · node` into terms of that form, each with a node that is ONE, a dot product,
    a distance, or not linear in those."""
    constant, factors = factored(node)
    weight, node = times(weight, constant), times(*factors)
    if sides := applied(node, "add", "subtract"):
        yield from _terms(sides[0], weight, over)
        sign = scalar(-1) if applied(node, "subtract") else ONE
        yield from _terms(sides[1], times(weight, sign), over)
    elif isinstance(node, Reduction) and node.function == "add" and not _metric(node):
        yield from _terms(node.operands[0], weight, over + node.over)
    else:
        yield weight, over, node


def _metric(node: Known) -> tuple[str, Known, Labels, float] | None:
    """Read a dot product or a squared distance between the whole new row and constant rows. Return
    which it is, those rows, the labels of their features, and a factor."""
    if not (isinstance(node, Reduction) and node.function == "add"):
        return None
    rows, factors = factored(node.operands[0])
    distance = as_distance(node)
    new, rows, weight = distance or (times(*factors), rows, ONE)
    if not isinstance(new, Entries) or weight.labels or {*new.places.labels} != {*node.over}:
        return None
    if not np.array_equal(new.places.flat(node.over), np.arange(volume(node.over))):
        return None
    return "distance" if distance else "dot", rows, node.over, float(evaluate(weight, ()))


def _kernel(node: Known) -> tuple[Header, Known, Labels] | None:
    """Read one of LIBSVM's kernels: its lines, its rows, and the labels of their features."""
    if (found := _metric(node)) and found[0] == "dot":
        return {"kernel_type": "linear"}, found[1], found[2]
    inner, *power = applied(node, "exp", "tanh", "square", "power") or [ONE]
    terms = list(_terms(inner, ONE, ()))
    metrics = [(weight, _metric(own)) for weight, _, own in terms if own is not ONE]
    is_plain = not any(e.labels for e in power) and not any(w.labels or o for w, o, _ in terms)
    if is_plain and len(metrics) == 1 and (found := metrics[0][1]):
        kind, rows, features, scale = found
        gamma = scale * float(evaluate(metrics[0][0], ()))
        coef0 = sum(float(evaluate(weight, ())) for weight, _, own in terms if own is ONE)
        degree = float(evaluate(power[0], ())) if power else 2.0
        if applied(node, "exp") and kind == "distance" and not coef0:
            return {"kernel_type": "rbf", "gamma": -gamma}, rows, features
        if applied(node, "tanh") and kind == "dot":
            return {"kernel_type": "sigmoid", "gamma": gamma, "coef0": coef0}, rows, features
        if not applied(node, "exp") and kind == "dot" and degree >= 0 and degree.is_integer():
            lines = {"kernel_type": "polynomial", "degree": degree, "gamma": gamma, "coef0": coef0}
            return lines, rows, features
    return None


def _expansion(fit: Predictor, function: DecisionFunction) -> tuple[Header, Any, Array, Array]:
    """Write each column of the decision as `Σ weight · kernel(row, x) + offset`. Return the kernel,
    its rows, and the weights and the offset of each column."""
    kernel, rows, weights, offsets = None, [sparse.csr_array((0, fit.width))], [], []
    for node, columns in traced(function):
        offsets.append(np.zeros(volume(columns)))
        blocks = [np.zeros((volume(columns), 0))]
        for weight, over, core in _terms(node, ONE, ()):
            if core is ONE:
                offsets[-1] += total(weight, over).flat(columns)
                continue
            found = _kernel(core)
            if not found or volume(found[2]) != fit.width or kernel not in (None, found[0]):
                what = f"the decision of {titled(fit.model, fit.kernel)}, which is not {_KERNELS}"
                raise _refusal(what, span=getattr(core, "span", None))
            kernel, points, features = found
            own, matrix = minus(points.labels, features), points.sparse_matrix()
            is_sparse = matrix and matrix[1:] == (*own, *features)
            entries = matrix[0] if matrix and is_sparse else points.flat((*own, *features))
            rows.append(sparse.csr_array(entries.reshape(-1, fit.width)))
            # Where each column has rows of its own, as hyperplanes do, the others weigh 0 in it.
            copies = tuple(label.fresh() if label in columns else label for label in own)
            twins = ((a, b) for a, b in zip(own, copies, strict=True) if a is not b)
            same = [apply("equal", positions((a,)), positions((b,))) for a, b in twins]
            entries = total(times(weight, *same), minus(over, own)).flat((*columns, *copies))
            blocks.append(entries.reshape(volume(columns), -1))
        weights.append(sparse.csr_array(np.hstack(blocks)))
    pooled = sparse.vstack(rows, "csr"), sparse.block_diag(weights).toarray()
    return kernel or {"kernel_type": "linear"}, *pooled, np.concatenate(offsets)


def _classifier(fit: Predictor, weights: Array, offsets: Array) -> tuple[Header, Array, Array]:
    """Return a classifier's header, the rows to write, and their coefficients.

    LIBSVM has a vote between each pair of classes, which goes to the first if its decision is above
    0. The highest of several scores is the winner of the vote on their differences.
    """
    vote, known = fit.vote, fit.calibration
    present = np.setdiff1d(vote.sides, [REST]) if vote else np.arange(len(fit.classes)) + 1
    size, pairs = len(present), np.array([*combinations(range(len(present)), 2)])
    if known and known.sides[0, 0] == REST:
        raise _refusal("the probabilities of each class against the rest")
    if fit.task == "multiclass" and not (vote and vote.by_pairs):
        if len(offsets) != size:
            raise _refusal("a decision that is the position of a class")
        signs = membership(pairs + 1, size)
        weights, offsets = signs @ weights, np.nextafter(signs @ offsets, -np.inf)
    # A row is listed under a class, with a coefficient for that class's pair with each other one.
    own = [np.flatnonzero((pairs == each).any(axis=1)) for each in range(size)]
    left, groups = -weights, [list[tuple[int, Array]]() for _ in own]
    while len(waiting := np.flatnonzero(left.any(axis=0))):
        best = np.argmax([np.count_nonzero(left[each][:, waiting], axis=0) for each in own], axis=0)
        for place, group in enumerate(groups):
            at = np.ix_(own[place], picks := waiting[best == place])
            group += zip(picks, left[at].T, strict=True)
            left[at] = 0
    listed = [each for group in groups for each in group]
    header = {"svm_type": "c_svc", "nr_class": size, "total_sv": len(listed), "rho": offsets}
    header["label"] = [number(spelling(fit.classes[code - 1])) for code in present]
    if known:
        if len(known.sides) != len(pairs):
            raise _refusal("probabilities for only some of the classes")
        header |= {"probA": -known.slopes, "probB": known.offsets}
    header["nr_sv"] = [len(group) for group in groups]
    coefficients = np.reshape([each for _, each in listed], (-1, size - 1)).T
    return header, np.array([pick for pick, _ in listed], int), coefficients
