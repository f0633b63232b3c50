"""Computes the nodes behind a kernel again, from the kernel's value.

Their recorded values are as right, but a gradient by those would also go back through the ops that
the kernel replaces.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.recording import Node, value_of
from sciconfig._ops.native import native
from sciconfig._ops.operands import FLOATS, dtype_of
from sciconfig._transforms.onepass.layer_formulas import ARITHMETIC
from sciconfig._transforms.onepass.terms import constant


def _again(node: Node, xs: Sequence[Any]) -> Tensor | None:
    if node.form in ARITHMETIC and node.form != "same":
        return ARITHMETIC[node.form](*(constant(x, node.value) for x in xs))
    if node.form == "columns":
        return xs[0][:, node.detail]
    if node.form == "dense":
        y = native.matmul(xs[0], constant(node.detail(), node.value))
        return y if node.offset is None else y + constant(node.offset, node.value)
    # JAX's gather is repeated with another value for what is out of range.
    if node.form in ("linear", "bilinear") and node.name != "gather":
        return node.detail(*xs)
    if node.form == "elementwise" and node.op_name and len(xs) == 1:
        return getattr(native, node.op_name)(*xs)
    return xs[0] if node.form == "same" and xs[0].shape == node.value.shape else None


def revalued(node: Node, newer: Mapping[Node, Node]) -> Node:
    """A copy of the node, on the ``newer`` copies of its parents."""
    operands = [newer.get(x, x) if type(x) is Node else x for x in node.operands]
    dtypes = {dtype_of(x.value) for x in (node, *node.parents())}
    is_plain = len(dtypes) == 1 and not dtypes.isdisjoint(FLOATS)
    value = _again(node, list(map(value_of, operands))) if is_plain else None
    if value is None or value.dtype != node.value.dtype:
        value = node.value
    copy = Node(node.form, node.name, value, operands, node.detail, node.op_name)
    copy.offset = node.offset
    return copy
