"""Lets a loop, a branch or a call be differentiated after a session has met it.

Its gradient adds outputs to such an op, and the session would then refuse the whole graph. So the
gradient is built on a copy.
"""

from __future__ import annotations

import copy
from typing import Any

import tensorflow.compat.v1 as tf

from sciconfig._backends.tf1 import _compat

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_REWRITTEN = ("While", "StatelessWhile", "If", "StatelessIf", *_CALLS)
_READS = ("ReadVariableOp", "ResourceGather", "VariableShape", "Assert")


def _functions(node: Any) -> list[Any]:
    return [value.func for value in node.attr.values() if value.HasField("func")]


def _repeats(graph: Any, node: Any) -> bool:
    """Whether a second run gives the same results, and changes nothing."""
    if node.op not in _REWRITTEN:
        return node.op in _READS or not _compat.is_stateful(graph, node.op)
    bodies = [_compat.definition(graph, function.name) for function in _functions(node)]
    return all(_repeats(graph, inner) for body in bodies for inner in body.node_def)


def _copied(op: Any) -> Any:
    node, added = op.node_def, tf.GraphDef()
    # The rewritten bodies are named after the old ones, so each copy needs its own.
    for function in () if op.type in _CALLS else _functions(node):
        body = copy.deepcopy(_compat.definition(op.graph, function.name))
        body.signature.name = function.name = f"{function.name}_copy_{op.graph.version}"
        added.library.function.append(body)
    tf.import_graph_def(added, name="")
    return _compat.op_like(op, dict(node.attr))


def protect(op: Any) -> None:
    """Call it once, before a session meets the op."""
    if op.type not in _REWRITTEN or not (own := _compat.gradient_function(op)):
        return

    def gradient(op: Any, *cotangents: Any) -> Any:
        if _repeats(op.graph, op.node_def):
            op = _copied(op)
            _compat.set_gradient_function(op, own)
        return own(op, *cotangents)

    _compat.set_gradient_function(op, gradient)
