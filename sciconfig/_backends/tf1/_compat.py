"""The private names of graphs and sessions in TensorFlow 2.15 to 2.22.

The rest is in ``tensorflow/``.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from sciconfig._backends.contract.primitives import Tensor


def runner(opened: Any, feeds: Sequence[Tensor], fetches: Sequence[Tensor]) -> Any:
    """A function from an array for each feed, of its dtype and shape, to the fetched values."""
    # The public callable is ``run``, which spends tens of microseconds on each feed and fetch.
    direct = getattr(opened, "_make_callable_from_options", None)
    options = getattr(
        sys.modules.get("tensorflow.core.protobuf.config_pb2"), "CallableOptions", None
    )
    if not direct or not options:
        return opened.make_callable([tf.identity(y) for y in fetches], feeds)
    # A tensor cannot be both fed and fetched.
    fetched = [tf.identity(y).name for y in fetches]
    return direct(options(feed=[x.name for x in feeds], fetch=fetched))


def definition(graph: Any, name: str) -> Any:
    """The ``FunctionDef`` of one of the graph's functions."""
    return graph._get_function(name).cached_definition


def is_stateful(graph: Any, op_type: str) -> bool:
    return bool(graph.op_def_for_type(op_type).is_stateful)


def op_like(op: Any, attributes: dict[str, Any]) -> Any:
    """A new op of the same type, on the same inputs."""
    types = [y.dtype for y in op.outputs]
    new = op.graph._create_op_internal(op.type, list(op.inputs), types, attrs=attributes)
    for y, like in zip(new.outputs, op.outputs):
        y.set_shape(like.shape)
        sys.modules["tensorflow.python.ops.handle_data_util"].copy_handle_data(like, y)
    return new


def gradient_function(op: Any) -> Any:
    try:
        return sys.modules["tensorflow.python.framework.ops"].get_gradient_function(op)
    except LookupError:
        return None


def set_gradient_function(op: Any, function: Any) -> None:
    op._gradient_function = function
