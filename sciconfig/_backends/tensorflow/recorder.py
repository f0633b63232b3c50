"""Records a function by reading the graph that leads to its result, or its eager ops."""

from __future__ import annotations

import functools
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from sciconfig._backends.contract.recording import Node, Reader, Recording, Verdict, value_of
from sciconfig._backends.tensorflow import _compat, loops, patches, row_mixing, tapes

unstack = tf.unstack

_PACKAGE = os.path.dirname(tf.__file__)
_CUSTOM_GRADIENTS = tf.custom_gradient.__code__.co_filename

FORMS = {
    "add": "Add AddV2",
    "subtract": "Sub",
    "negative": "Neg",
    "multiply": "Mul",
    "divide": "RealDiv",
    "same": "Identity EnsureShape",
    "elementwise": """
        Reciprocal Acos Acosh Asin Asinh Atan Atanh Tan Erfc Log1p Rsqrt Digamma Softsign Elu Selu
        Relu6 LeakyRelu Maximum Minimum SquaredDifference Sign TanhGrad SigmoidGrad
    """,
    "linear": """
        Tile StridedSlice Slice Unpack Split SplitV GatherV2 Pad AddN Real Imag Complex FFT IFFT
        SpaceToBatchND BatchToSpaceND
    """,
    "bilinear": """
        Einsum Conv2D Conv3D DepthwiseConv2dNative Conv2DBackpropInput Conv3DBackpropInputV2
    """,
    "selection": "Max Min",
    "softmax": "Softmax",
}
#: For the ops that take a list first: how many inputs follow it.
_AFTER_LIST = {"ConcatV2": 1, "Pack": 0, "AddN": 0, "Einsum": 0}
#: The parameters of raw ops whose attribute has another name.
_ATTRIBUTES = {("Squeeze", "axis"): "squeeze_dims"}
#: The ways into a branch or a loop of TensorFlow 1.
_CONTROL_FLOW = ("Switch", "Enter")


class _Op(NamedTuple):
    type: str
    #: Tensors, and nodes for those that depend on the points.
    inputs: Sequence[Any]
    attribute: Callable[[str], Any]

    def run(self, inputs: Sequence[Any]) -> Any:
        if self.type in _AFTER_LIST:
            count = len(inputs) - _AFTER_LIST[self.type]
            inputs = [inputs[:count], *inputs[count:]]
        names = _parameters(self.type)
        options = {
            name: self.attribute(_ATTRIBUTES.get((self.type, name), name))
            for name in names[len(inputs) :]
        }
        given = {name: x for name, x in options.items() if x is not None}
        return getattr(tf.raw_ops, self.type)(**dict(zip(names, inputs)), **given)


@functools.cache
def _parameters(op_type: str) -> list[str]:
    return list(inspect.signature(getattr(tf.raw_ops, op_type)).parameters)[:-1]


def _is_data(x: Any) -> bool:
    """Whether a derivative can pass through it. It can through a list of tensors, for one."""
    dtype = value_of(x).dtype
    return not (dtype.is_integer or dtype.is_bool or dtype == tf.string)


def _columns(op: _Op) -> int | slice | None:
    """The key, if a ``StridedSlice`` of a matrix is ``x[:, key]``."""
    begin, end, steps = map(tf.get_static_value, op.inputs[1:])
    if any(x is None or len(x) != 2 for x in (begin, end, steps)) or steps[0] != 1:
        return None
    opened, closed, shrunk, *others = (
        op.attribute(f"{name}_mask") or 0
        for name in ("begin", "end", "shrink_axis", "ellipsis", "new_axis")
    )
    if not opened & closed & 1 or shrunk & 1 or any(others):
        return None
    if shrunk:
        return int(begin[1])
    return slice(
        None if opened & 2 else int(begin[1]), None if closed & 2 else int(end[1]), int(steps[1])
    )


def _special(op: _Op, y: Any) -> Node | None:
    """The forms of an op that keep the gradient sparse."""
    first = op.inputs[0]
    if op.type == "BiasAdd" and op.attribute("data_format") in (None, "NHWC", b"NHWC"):
        return Node("add", op.type, y, op.inputs)
    if op.type == "StridedSlice" and first.value.shape.rank == 2:
        key = _columns(op)
        return None if key is None else Node("columns", op.type, y, [first], key)
    if op.type == "MatMul" and not isinstance(op.inputs[1], Node):
        matrix = op.inputs[1]
        if not op.attribute("transpose_a") and not op.attribute("transpose_b"):
            return Node("dense", op.type, y, [first], lambda: matrix)
    return None


@functools.lru_cache(maxsize=1)
def _by_type(reader: Reader) -> dict[str, tuple[Any, str | None]]:
    """An op's type is the name of its function, as ``ExpandDims`` is of ``expand_dims``."""
    found: dict[str, tuple[Any, str | None]] = {}
    for name, (form, op_name) in reader.ops.items():
        key = name.replace("_", "").lower()
        found[key] = form, op_name or found.get(key, (None, None))[1]
    return found


def _node(op: _Op, position: int, y: Any, reader: Reader) -> Node:
    form, op_name = _by_type(reader).get(op.type.lower(), ("unknown", None))
    places = [i for i, x in enumerate(op.inputs) if _is_data(x)]

    def repeat(*data: Any) -> Any:
        given = dict(zip(places, data))
        result = op.run([given.get(i, x) for i, x in enumerate(op.inputs)])
        return result[position] if isinstance(result, (list, tuple)) else result

    is_short = form == "bilinear" and len(places) != 2 and op.type != "Einsum"
    if y.shape.rank is None or is_short:
        return Node("unknown", op.type, y)
    data, detail = [op.inputs[i] for i in places], -1 if form == "softmax" else repeat
    return _special(op, y) or Node(form, op.type, y, data, detail, op_name)


class _Ran(NamedTuple):
    """An eager op, as far as it is like one in a graph."""

    type: str
    inputs: Sequence[Any]
    get_attr: Callable[[str], Any]
    outputs: Sequence[Any]


class _Notes:
    """The nodes so far, by the ``id`` of their tensors."""

    def __init__(self, points: Any, reader: Reader) -> None:
        self.nodes, self._reader = {id(points): Node("input", "input", points)}, reader
        #: In eager mode: the op of each tensor, if none can have passed unseen, and the tape.
        self.ran: dict[int, _Ran] | None = {}
        self.tape: Any = None

    def operand(self, x: Any) -> Any:
        return self.nodes.get(id(x), x)

    def varies(self, inputs: Any) -> bool:
        return any(id(x) in self.nodes for x in inputs)

    def read_ruled(self, outputs: Any) -> bool:
        """False unless these are results of ``under_rule``."""
        found = [y for y in outputs if hasattr(y, "_sciconfig_ruled")]
        for y in found:
            rule, xs, position = y._sciconfig_ruled
            if self.varies(xs) and _is_data(y):
                self.nodes[id(y)] = self._reader.ruled(rule, [*map(self.operand, xs)], position, y)
        return bool(found)

    def read(
        self, op_type: str, inputs: Any, attribute: Callable[[str], Any], outputs: Any
    ) -> None:
        if op_type != "StopGradient" and self.varies(inputs):
            op = _Op(op_type, [self.operand(x) for x in inputs], attribute)
            for i, y in enumerate(outputs):
                if _is_data(y) and op_type not in ("ZerosLike", "OnesLike"):
                    self.nodes[id(y)] = _node(op, i, y, self._reader)


def _gradient_author(calls: Iterable[tuple[str, str]]) -> str | None:
    """Who gave an op a gradient by hand, from the (file, function) pairs that led to it.

    TensorFlow does for two functions, and those are the true derivatives of the ops inside.
    """
    inside = False
    for path, function in calls:
        if path == _CUSTOM_GRADIENTS:
            inside = True
        elif inside:
            known = path.startswith(_PACKAGE) and function in ("swish", "tanh")
            return "tensorflow" if known else "user"
        elif not path.startswith(_PACKAGE):
            break
    return None


def _ancestors(y: Any, x: Any) -> list[Any]:
    """The ops that ``y`` needs beyond ``x``, each after its inputs. Some may predate the call."""
    order, seen, pending = [], {x.op}, [(y.op, False)] if tf.is_symbolic_tensor(y) else []
    while pending:
        op, is_ready = pending.pop()
        if is_ready:
            order.append(op)
        elif op not in seen:
            seen.add(op)
            pending += [(op, True), *((each.op, False) for each in op.inputs)]
    return order


def has_loop(y: Any, x: Any) -> bool:
    """Whether a graph has a loop on the way from ``x`` to ``y``."""
    return tf.is_symbolic_tensor(x) and any("While" in op.type for op in _ancestors(y, x))


def _record_graph(f: Callable[[Any], Any], x: Any, notes: _Notes) -> Any:
    with loops.unrolling():
        y = f(x)
    for op in _ancestors(y, x):
        if notes.read_ruled(op.outputs) or not notes.varies(op.inputs):
            continue
        if op.type in _CONTROL_FLOW:
            # Ops in there come before their inputs, so they would be taken for constants.
            return Node("unknown", "cond or while_loop", y)
        if not _compat.has_custom_gradient(op):
            notes.read(op.type, op.inputs, op.get_attr, op.outputs)
        elif _gradient_author([(c.filename, c.name) for c in op.traceback][::-1]) == "tensorflow":
            notes.read("Identity", op.inputs[:1], op.get_attr, op.outputs[:1])
        else:
            notes.read("a custom gradient", op.inputs, op.get_attr, op.outputs)
    return notes.operand(y)


def _record_eager(f: Callable[[Any], Any], x: Any, notes: _Notes) -> Any:
    callbacks = _compat.op_callbacks()
    if callbacks is None:
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as notes.tape:
            notes.tape.watch(x)
            notes.ran = None
            return Node("unknown", "eager mode in this version of TensorFlow", f(x))
    ran: list[Any] = []

    def saw(
        op_type: Any, inputs: Any, attrs: Any, outputs: Any, op_name: Any = None, graph: Any = None
    ) -> None:
        op_type = tf.compat.as_str(op_type)
        # An identity is the only trace that a custom gradient leaves here.
        if op_type == "Identity":
            frames = traceback.walk_stack(sys._getframe(1))
            calls = ((each.f_code.co_filename, each.f_code.co_name) for each, _ in frames)
            if _gradient_author(calls) == "user":
                op_type = "a custom gradient"
        if graph is None:
            attribute = dict(zip(attrs[::2], attrs[1::2])).get if attrs else {}.get
            # The caller gets the same list of outputs, and may write to it.
            ran.append(_Ran(op_type, tuple(inputs), attribute, tuple(outputs)))

    callbacks.add_op_callback(saw)
    try:
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(x)
            y = f(x)
    finally:
        callbacks.remove_op_callback(saw)
    notes.tape, notes.ran = tape, {id(each): op for op in ran for each in op.outputs}
    for op in ran:
        if not notes.read_ruled(op.outputs):
            notes.read(*op)
    # A copy to another device reaches the tape without being an op.
    met = [y, *(operand for node in notes.nodes.values() for operand in node.operands)]
    constants = [c for c in map(notes.operand, met) if tf.is_tensor(c) and _is_data(c)]
    if constants and tape.gradient(constants, x) is not None:
        notes.ran = None
        return Node("unknown", "a step that is not an op", y)
    return notes.operand(y)


def record(f: Callable[[Any], Any], x: Any, reader: Reader) -> Recording:
    run = _record_eager if tf.executing_eagerly() else _record_graph
    notes = _Notes(x, reader)
    output = run(f, x, notes)
    y = value_of(output)

    def vjp_fn(cotangents: list[Any]) -> Any:
        with patches.derivatives, tapes.differentiating([x]), tapes.in_backward_pass():
            g = (notes.tape.gradient if notes.tape else tf.gradients)([y], [x], cotangents)[0]
        return tf.zeros_like(x) if g is None else tf.convert_to_tensor(g)

    def verdict() -> Verdict:
        found = Verdict(None) if notes.ran is None else row_mixing.verdict(x, y, notes.ran)
        if found.mixes is not None:
            return found
        # A reverse pass is made of few kinds of op, whatever the function is made of.
        cotangent = tf.identity(tf.zeros_like(y))
        back = _Notes(cotangent, reader)
        g = value_of(run(lambda g: vjp_fn([g]), cotangent, back))
        return Verdict(
            None if back.ran is None else row_mixing.verdict(cotangent, g, back.ran).mixes
        )

    return Recording(output, pullback=lambda _: (vjp_fn, [y]), rows=verdict)
