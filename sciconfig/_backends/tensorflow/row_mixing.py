"""Reads from TensorFlow's ops, in a graph or as they ran, whether a function mixes rows."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from sciconfig._backends.contract.recording import Verdict
from sciconfig._backends.shared import row_labels as lb
from sciconfig._backends.shared.row_labels import Labels
from sciconfig._backends.tensorflow import _compat

_ELEMENTWISE = frozenset(
    """
    Abs Acos Acosh Add AddN AddV2 Angle Asin Asinh Atan Atan2 Atanh BesselI0 BesselI0e BesselI1
    BesselI1e BesselJ0 BesselJ1 BesselY0 BesselY1 Betainc BroadcastTo Cast Ceil CheckNumerics
    CheckNumericsV2 ClipByValue Complex ComplexAbs Conj Cos Cosh Digamma Div DivNoNan Elu EluGrad
    EnsureShape Erf Erfc Erfinv Exp Expm1 Floor FloorDiv FloorMod Identity Igamma Igammac Imag Inv
    LeakyRelu LeakyReluGrad Lgamma Log Log1p MatrixBandPart Maximum Merge Minimum Mul MulNoNan Ndtri
    Neg NextAfter Polygamma Pow Real RealDiv Reciprocal ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad
    Rint Round Rsqrt RsqrtGrad Select SelectV2 Selu SeluGrad Sigmoid SigmoidGrad Sign Sin Sinh
    Snapshot Softplus SoftplusGrad Softsign SoftsignGrad Sqrt SqrtGrad Square SquaredDifference Sub
    Switch Tan Tanh TanhGrad Xdivy Xlog1py Xlogy Zeta
    """.split()
)
#: For the ops that treat each entry of a stack on its own: how many last axes an entry has.
_ON_LAST_AXES = {
    **dict.fromkeys("Softmax LogSoftmax TopKV2 Cross FFT IFFT RFFT IRFFT MatrixDiagV3".split(), 1),
    **dict.fromkeys(
        """
        FFT2D IFFT2D RFFT2D IRFFT2D Cholesky MatrixInverse MatrixDeterminant LogMatrixDeterminant
        SelfAdjointEigV2 Qr Svd Lu MatrixSquareRoot MatrixDiagPartV3
        """.split(),
        2,
    ),
    **dict.fromkeys("FFT3D IFFT3D RFFT3D IRFFT3D".split(), 3),
}
#: Their first operand is a batch.
_BY_SAMPLE = """
    Conv2D Conv3D DepthwiseConv2dNative MaxPool MaxPool3D AvgPool AvgPool3D ResizeBilinear
    ResizeNearestNeighbor
""".split()
#: Stands for a number of points that the graph does not know.
_ANY_COUNT = 1009
_WHOLE = slice(None, None, 1)
#: What indices are made of, beyond the ops that TensorFlow works out itself.
_ON_INDICES: dict[str, Any] = {
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "FloorMod": np.mod,
    "Less": np.less,
    "GreaterEqual": np.greater_equal,
    "LogicalOr": np.logical_or,
    "SelectV2": np.where,
    "Reshape": np.reshape,
    "Range": np.arange,
    "Identity": np.asarray,
    "Cast": np.asarray,
}


def _static(x: Any) -> Any:
    """The numbers of a tensor of indices, or None if they are not known yet."""
    found = tf.get_static_value(x)
    if found is not None or x.op.type not in _ON_INDICES:
        return found
    values = [None if each.dtype.is_floating else _static(each) for each in x.op.inputs]
    if any(each is None for each in values):
        return None
    return np.asarray(_ON_INDICES[x.op.type](*values), x.dtype.as_numpy_dtype)


def _body(op: Any, function: Any) -> Any:
    """The graph of a function that an op calls, or None."""
    return _compat.function_graph(op, function.name) if isinstance(op, tf.Operation) else None


_called = functools.lru_cache(maxsize=64)(_compat.eager_function_graph)


class _GraphRowTracker(lb.RowTracker):
    def __init__(self, count: int, ran: Mapping[int, Any]) -> None:
        super().__init__(count)
        self._ran = ran
        #: The labels of each list's entries, by the list's ``id``, where they differ.
        self._entries: dict[int, Labels] = {}

    def _maker(self, y: Any) -> Any:
        return y.op if tf.is_symbolic_tensor(y) else self._ran.get(id(y))

    def run(self, ys: Sequence[Any], held: dict[int, Labels], is_value: bool = False) -> list[Any]:
        """The labels of ``ys``. With ``is_value`` they follow values, where not derivatives."""
        pending, seen = [(y, False) for y in ys], set(held)
        while pending:
            y, is_ready = pending.pop()
            op = self._maker(y)
            if not is_ready:
                is_data = not (y.dtype.is_integer or y.dtype.is_bool or y.dtype == tf.string)
                if id(y) not in seen and op is not None and is_data:
                    seen.add(id(y))
                    if op.type not in ("ZerosLike", "OnesLike", "StopGradient"):
                        pending += [
                            (y, True),
                            *((x, False) for x in self._sources(y, op, is_value)),
                        ]
                    elif op.type == "StopGradient" and is_value:
                        pending += [(y, True), (op.inputs[0], False)]
                continue
            sources = self._sources(y, op, is_value)
            xs = [held.get(id(x)) for x in sources]
            if id(y) in held or all(x is None for x in xs):
                continue
            if not is_value and hasattr(y, "_sciconfig_ruled"):
                held[id(y)] = self._ruled(y, sources, xs)
                continue
            found = self._several(op, xs, is_value) or [self._one(op, xs)] * len(op.outputs)
            for each, labels in zip(op.outputs, found):
                if is_value or not hasattr(each, "_sciconfig_ruled"):
                    held[id(each)] = self._fitted(labels, each)
        return [held.get(id(y)) for y in ys]

    def _sources(self, y: Any, op: Any, is_value: bool) -> Sequence[Any]:
        is_ruled = not is_value and hasattr(y, "_sciconfig_ruled")
        return list(y._sciconfig_ruled[1] if is_ruled else op.inputs)

    def _fitted(self, labels: Labels, y: Any) -> Labels:
        if y.dtype.is_integer or y.dtype.is_bool:
            return None
        if isinstance(labels, int):
            return self.unknown(y.shape.rank or 0)
        if labels is None or y.shape.rank is None or y.dtype == tf.variant:
            return labels
        # The graph may know a shape here that it did not know on the way.
        if labels.size == 1:
            return labels.reshape((1,) * y.shape.rank)
        fits = y.shape.is_compatible_with([None if n == 1 else n for n in labels.shape])
        return labels if fits else self.unknown(y.shape.rank)

    def _ruled(self, y: Any, sources: Sequence[Any], xs: list[Labels]) -> Labels:
        """A rule reaches no further than its function, but a user's may stop short of that."""
        rule = y._sciconfig_ruled[0]
        if rule.kind == "elementwise":
            return self.merge(rule.name, xs, y.shape.rank or 0)
        seeds = {id(x): labels for x, labels in zip(sources, xs) if labels is not None}
        limit = lb.MIXED + len(self._culprits)
        (found,) = self.run([y], seeds, is_value=True)
        if found is None:
            return self._fitted(lb.UNKNOWN, y)
        is_open = rule.kind == "other" and found.max() >= limit
        return self.unknown(found.ndim) if is_open else found

    def _call(self, graph: Any, xs: Sequence[Labels], is_value: bool) -> Any:
        return self.run(graph.outputs, dict(zip(map(id, graph.inputs), xs)), is_value)

    def _several(self, op: Any, xs: list[Labels], is_value: bool) -> Any:
        """For the ops whose results differ."""
        name, unknown = op.type, [lb.UNKNOWN] * len(op.outputs)
        kind = name.replace("Stateless", "").replace("Stateful", "")
        if name == "IdentityN":
            if is_value or not isinstance(op, tf.Operation):
                return xs
            # A gradient by hand: its results come first, and then its arguments.
            seeds = {id(x): labels for x, labels in zip(op.inputs, xs) if labels is not None}
            return self.run(list(op.inputs), seeds, is_value=True)
        if name.startswith("__") and not isinstance(op, tf.Operation):
            graph = _called(name, tuple(x.shape for x in op.inputs))
            return unknown if graph is None else self._call(graph, xs, is_value)
        if kind in ("PartitionedCall", "If", "While"):
            keys = {"If": "then_branch else_branch", "While": "body"}.get(kind, "f").split()
            graphs = [
                _body(op, op.get_attr(key)) if tf.is_symbolic_tensor(op.outputs[0]) else None
                for key in keys
            ]
            if None in graphs:
                return unknown
            while True:
                results = [self._call(graph, xs[kind == "If" :], is_value) for graph in graphs]
                results += [xs] * (kind == "While")
                after = [self.merge(name, each) for each in zip(*results)]
                if kind != "While" or all(map(np.array_equal, xs, after)):
                    return self._two_steps(op, graphs[0], after, is_value)
                xs = after
        if any(x.shape.rank is None for x in (*op.inputs, *op.outputs)):
            return unknown
        if name in _ON_LAST_AXES:
            stack = op.inputs[0].shape.rank - _ON_LAST_AXES[name]
            given = [x for x in xs if x is not None]
            if any(x.ndim != op.inputs[0].shape.rank for x in given):
                return unknown
            each = self.reduce(name, self.merge(name, given), range(stack, given[0].ndim), False)
            return [each.reshape(each.shape + (1,) * (y.shape.rank - stack)) for y in op.outputs]
        if name in ("Split", "SplitV", "Unpack"):
            place = int(name == "Split")
            axis = op.get_attr("axis") or 0 if name == "Unpack" else _static(op.inputs[-1 + place])
            if axis is None:
                return unknown
            x, axis = xs[place], int(axis)
            sizes = [1 if name == "Unpack" else y.shape[axis] for y in op.outputs]
            parts = [x] * len(sizes)
            if lb.changes(x, [axis]):
                if None in sizes:
                    return unknown
                self._movers.append(name)
                parts = [lb.compact(part) for part in np.split(x, np.cumsum(sizes[:-1]), axis)]
            return [part.squeeze(axis) for part in parts] if name == "Unpack" else parts
        return None

    def _two_steps(self, op: Any, body: Any, after: list[Labels], is_value: bool) -> list[Labels]:
        """Add what a loop mixes by carrying one entry of a list over to the step of the next."""
        lists = [self._entries.get(id(x)) for x in op.inputs]
        if "While" not in op.type or all(each is None for each in lists):
            return after
        ys: list[Labels] = [None] * len(lists)
        for step in (0, 1):
            ys = [None if x.dtype == tf.variant else y for x, y in zip(op.inputs, ys)]
            ys = self._call(
                body, [y if a is None else a[step, ...] for y, a in zip(ys, lists)], is_value
            )
        mixed = [y if y is None else np.where(y >= lb.MIXED, y, lb.NONE) for y in ys]
        return [self.merge(op.type, pair) for pair in zip(after, mixed)]

    def _shape(self, x: Any, labels: Labels) -> list[int]:
        lengths = [1] * x.shape.rank if labels is None else labels.shape
        return [
            (n if n > 1 else len(self.points)) if known is None else known
            for known, n in zip(x.shape.as_list(), lengths)
        ]

    def _one(self, op: Any, xs: list[Labels]) -> Labels:
        name, x, y, attribute = op.type, xs[0], op.outputs[0], op.get_attr
        rank = y.shape.rank
        if name in _ELEMENTWISE or name in ("StopGradient", "a custom gradient"):
            return self.merge(name, xs, rank)
        if name == "TensorListFromTensor" and lb.changes(x, [0]):
            self._entries[id(y)] = x
        if name == "TensorListPopBack" and id(op.inputs[0]) in self._entries:
            self._entries[id(y)] = self._entries[id(op.inputs[0])]
        if name.startswith("TensorList"):
            return self._listed(name, xs, rank)
        if name == "BiasAdd" and (xs[1] is None or rank == 2):
            return self.merge(name, xs, rank)
        if name in ("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"):
            flags = ("transpose_a", "transpose_b") if name == "MatMul" else ("adj_x", "adj_y")
            axes = [
                [*range(2 - each.shape.rank, 0), *own[:: -1 if attribute(flag) else 1]]
                for each, own, flag in zip(op.inputs, ("ik", "kj"), flags)
            ]
            return self.contract(name, list(zip(xs, axes)), [*range(2 - rank, 0), "i", "j"])
        if name == "Einsum":
            return self._einsum(op, xs)
        if name in ("MatrixSolve", "MatrixTriangularSolve"):
            parts = [self.reduce(name, x, [-2, -1]), self.reduce(name, xs[1], [-2])]
            return self.merge(name, parts, rank)
        pairs = [(a, self._shape(each, a)) for a, each in zip(xs, op.inputs)]
        if name in ("ConcatV2", "Pack"):
            axis = attribute("axis") or 0 if name == "Pack" else _static(op.inputs[-1])
            if axis is None:
                return lb.UNKNOWN
            axis, pairs = int(axis) % rank, pairs if name == "Pack" else pairs[:-1]
            if name == "Pack":
                pairs = [
                    (a if a is None else np.expand_dims(a, axis), [*n[:axis], 1, *n[axis:]])
                    for a, n in pairs
                ]
            if y.shape[axis] is None and not all(lb.changes(a, [axis]) for a, _ in pairs):
                return lb.UNKNOWN
            # An axis that is not known has the same length in all of them.
            whole = np.max([a.shape for a, _ in pairs if a is not None], 0)
            pairs = [
                (a, [m if m > 1 and i != axis else n for i, (m, n) in enumerate(zip(whole, shape))])
                for a, shape in pairs
            ]
            return self.move(name, lambda *parts: np.concatenate(parts, axis), pairs, [axis])
        if name == "StridedSliceGrad":
            return self._spread(op, xs[-1])
        if x is None or any(a is not None for a in xs[1:]):
            return lb.UNKNOWN
        return self._of_first(op, x, pairs[0][1])

    def _of_first(self, op: Any, x: Labels, old: list[int]) -> Labels:
        """For the ops in which only the first operand depends on the points."""
        name, y, attribute = op.type, op.outputs[0], op.get_attr
        rank = y.shape.rank
        if name in ("Reshape", "Squeeze", "ExpandDims"):
            new = y.shape.as_list()
            if new.count(None) > 1 or (None in new and x.size == 1):
                return lb.UNKNOWN
            rest, remainder = divmod(int(np.prod(old)), int(np.prod([n or 1 for n in new])) or 1)
            if remainder or (None not in new and rest != 1):
                return lb.UNKNOWN
            return lb.reshaped(x, old, [rest if n is None else n for n in new])
        if name in _BY_SAMPLE or name.startswith("FusedBatchNorm"):
            is_training = name not in _BY_SAMPLE and attribute("is_training") in (None, True)
            return self.reduce(name, x, range(0 if is_training else 1, x.ndim))
        if name == "StridedSlice":
            return self._sliced(op, x)
        options = [_static(each) for each in op.inputs[1:] if each.dtype.is_integer]
        if name == "GatherV2" and options[1] is not None:
            return self._gathered(op, x, old, *options)
        if not options or options[-1] is None:
            return lb.UNKNOWN
        last = np.ravel(options[-1]).tolist()
        if name in ("Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm"):
            return self.reduce(name, x, {i % x.ndim for i in last}, keep=rank == x.ndim)
        if name in ("Cumsum", "Cumprod", "CumulativeLogsumexp"):
            return self.reduce(name, x, last)
        if name in ("Transpose", "ConjugateTranspose"):
            return x.transpose(last)
        if name == "Tile":
            return np.tile(x, [n if m > 1 else 1 for n, m in zip(last, x.shape)])
        return self._shifted(name, x, old, options[0], last)

    def _shifted(self, name: str, x: Labels, old: list[int], first: Any, last: list[int]) -> Labels:
        """For the ops that move entries, by their first and last arguments."""
        if name in ("ReverseV2", "Roll"):
            axes = last
        elif name in ("Pad", "PadV2", "MirrorPad"):
            axes = np.flatnonzero(first.any(1)).tolist()
        elif name == "Slice":
            is_whole = [n == -1 and first is not None and not first[i] for i, n in enumerate(last)]
            axes = [i for i, n in enumerate(last) if n != old[i] and not is_whole[i]]
        else:
            return lb.UNKNOWN
        axes = [i for i in axes if name.startswith("Pad") or x.shape[i] > 1]
        if not axes or first is None or name == "MirrorPad":
            return self.pick(name, x, axes)

        def shift(a: Labels) -> Labels:
            if name == "Slice":
                ends = [None if n < 0 else at + n for at, n in zip(first, last)]
                return a[
                    tuple(slice(first[i], ends[i]) if i in axes else _WHOLE for i in range(a.ndim))
                ]
            if name.startswith("Pad"):
                return np.pad(a, first, constant_values=lb.NONE)
            return np.roll(a, first, last) if name == "Roll" else np.flip(a, tuple(last))

        return self.move(name, shift, [(x, old)], axes)

    def _listed(self, name: str, xs: list[Labels], rank: int) -> Labels:
        """A list of tensors has the labels that its entries share."""
        if name in ("TensorListFromTensor", "TensorListScatterV2"):
            return self.pick(name, xs[0], [0]).squeeze(0)
        if name[10:] not in ("SetItem", "PushBack", "PopBack", "GetItem", "Stack", "Gather"):
            return lb.UNKNOWN
        return self.merge(name, xs, rank)

    def _einsum(self, op: Any, xs: list[Labels]) -> Labels:
        def axes(letters: str, y: Any) -> list[Any]:
            before, dots, after = letters.partition("...")
            count = y.shape.rank - len(before + after) if dots else 0
            return [*before, *range(-count, 0), *after]

        given, result = tf.compat.as_str(op.get_attr("equation")).split("->")
        names = [*map(axes, given.split(","), op.inputs), axes(result, op.outputs[0])]
        if any(len(set(each)) < len(each) for each in names):
            return lb.UNKNOWN
        return self.contract(op.type, list(zip(xs, names)), names[-1])

    def _gathered(self, op: Any, x: Labels, old: list[int], indices: Any, axis: Any) -> Labels:
        axis, batch = int(axis) % x.ndim, op.get_attr("batch_dims") or 0
        if lb.changes(x, [axis]) and indices is not None and not batch:
            return self.move(
                op.type, lambda a: a.take(indices, axis, mode="clip"), [(x, old)], [axis]
            )
        x, added = (
            self.pick(op.type, x, [axis], is_gather=True),
            op.outputs[0].shape.rank - x.ndim + 1,
        )
        return x.reshape(x.shape[:axis] + (1,) * added + x.shape[axis + 1 :])

    def _sliced(self, op: Any, x: Labels) -> Labels:
        key, axis = _key(op, x.ndim), 0
        if key is None:
            return lb.UNKNOWN
        for i, part in enumerate(key):
            if part is None:
                continue
            x = self.pick(op.type, x, [axis]) if part.start is ... else x
            is_dropped = part.step == 0
            if x.shape[axis] == 1:
                key[i] = 0 if is_dropped else slice(None)
            elif part != _WHOLE:
                key[i] = part.start if is_dropped else part
                self._movers += [op.type] * (axis == 0)
            axis += 1
        return lb.compact(np.asarray(x[tuple(key)]))

    def _spread(self, op: Any, g: Labels) -> Labels:
        """The gradient of a slice, which is zero elsewhere."""
        shape = op.outputs[0].shape
        key = _key(op, shape.rank)
        if key is None or any(part and part.start is ... for part in key):
            return lb.UNKNOWN
        given, lengths, axes = iter(g.shape), [], iter(shape.as_list())
        for i, part in enumerate(key):
            own = next(given) if part is None or part.step else 1
            if part is not None:
                whole = next(axes)
                lengths.append(own if part == _WHOLE else whole)
                key[i] = part if part.step else part.start
        if None in lengths:
            return lb.UNKNOWN
        found = np.full(lengths, lb.NONE, np.int32)
        found[tuple(key)] = g
        return lb.compact(found)


def _key(op: Any, rank: int) -> list[Any] | None:
    """The index of a ``StridedSlice``: None for a new axis, and a slice for each of the others.

    A step of zero drops the axis, and a start of ``...`` is not known.
    """
    begin, end, steps = map(_static, op.inputs[1:4])
    if steps is None:
        return None
    opened, closed, shrunk, dots, added = (
        [(op.get_attr(f"{name}_mask") or 0) >> i & 1 for i in range(len(steps))]
        for name in ("begin", "end", "shrink_axis", "ellipsis", "new_axis")
    )
    key: list[Any] = []
    rest = [_WHOLE] * (rank - len(steps) + sum(dots) + sum(added))
    for i, step in enumerate(steps.tolist()):
        if dots[i] or added[i]:
            key += rest if dots[i] else [None]
        elif opened[i] and closed[i] and not shrunk[i]:
            key.append(slice(None, None, step))
        elif begin is None or end is None:
            key.append(slice(..., None, 0 if shrunk[i] else step))
        elif shrunk[i]:
            key.append(slice(int(begin[i]), None, 0))
        else:
            start, stop = None if opened[i] else int(begin[i]), None if closed[i] else int(end[i])
            key.append(slice(start, stop, step))
    return key if any(dots) else key + rest


def verdict(x: Any, y: Any, ran: Mapping[int, Any]) -> Verdict:
    """Of the way from one matrix to another. ``ran`` has each eager tensor's op, by ``id``."""
    reading = _GraphRowTracker(x.shape[0] or y.shape[0] or _ANY_COUNT, ran)
    return reading.verdict(reading.run([y], {id(x): reading.points})[0])
