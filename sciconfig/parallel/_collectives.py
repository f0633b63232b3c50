"""Calls that every rank makes together."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Sequence
from typing import Any, SupportsFloat, SupportsIndex

import numpy as np

from sciconfig import _transforms
from sciconfig._hardware import launcher
from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._util import tracing
from sciconfig._util.masked import refuse_masked
from sciconfig._util.messages import show
from sciconfig._util.trees import flatten, unflatten
from sciconfig.errors import ConfigError, InvalidValueError
from sciconfig.parallel import _buffers, _job
from sciconfig.parallel._agreement import Step
from sciconfig.parallel._engine import Array, Engine
from sciconfig.parallel._rows import refuse_lists_of_rows, whole_number

_TRANSFORMS = os.path.dirname(_transforms.__file__) + os.sep
_BARRIER = Step("called parallel.barrier()")
_HINT = "Return the values from the function, and combine them between its calls."


def _refuse_traced(call: str, leaves: Sequence[Any]) -> None:
    tracing.refuse_inside_jit(f"parallel.{call}()", _HINT)
    if any(map(active.transforms().is_traced, leaves)):
        raise ConfigError(
            f"parallel.{call}() got a tensor with no value yet, as inside the framework's own jit "
            f"or graph. {_HINT}"
        )


def _refuse_derivative(call: str) -> None:
    """A result is cut off from its operands, so its derivative would silently be zero."""
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_code.co_filename.startswith(_TRANSFORMS):
            raise ConfigError(
                f"parallel.{call}() is not allowed in a function that is being differentiated: "
                "no derivative passes between ranks. Combine the ranks' gradients instead."
            )
        frame = frame.f_back


class _Collective:
    """The leaves of one call's tree, on their way to the other ranks."""

    def __init__(self, name: str, tree: Any) -> None:
        self.name = name
        self.leaves, self.structure = flatten(tree)
        _refuse_traced(name, self.leaves)
        _refuse_derivative(name)

    def alone(self) -> Any:
        """The result in one process. A tensor stays where it is."""
        return unflatten(self.structure, map(self._unchanged, self.leaves))

    def _unchanged(self, leaf: Any) -> Any:
        operands, is_gather = active.operands(), self.name == "gather"
        refuse_masked(leaf, f"parallel.{self.name}()")
        if type(leaf) in operands.tensor_types and type(leaf) is not np.ndarray:
            dtype = operands.dtype_of(leaf)
            is_same = _buffers.result_dtype(self.name, dtype) == dtype
            if is_same and not runtime.load().is_symbolic and not (is_gather and not leaf.ndim):
                return leaf
        array, dtype = _buffers.to_host(leaf, self.name)
        array = np.atleast_1d(array) if is_gather else array
        return _buffers.from_host(array, _buffers.result_dtype(self.name, dtype))

    def on_host(
        self, detail: str = "", keeps_floats: bool = False
    ) -> tuple[list[Array], _buffers.BufferLayout]:
        arrays, kinds, first = [], [], int(self.name == "gather")
        for leaf in self.leaves:
            array, dtype = _buffers.to_host(leaf, self.name, keeps_floats)
            arrays.append(array)
            kinds.append((dtype, tuple(array.shape[first:])))
        real = runtime.float_name()
        return arrays, _buffers.layout(self.name, self.structure, tuple(kinds), detail, real)


def _add(engine: Engine, buffer: Array) -> Array:
    if buffer.dtype.kind == "c":
        return engine.total_in_parts(buffer.view(buffer.real.dtype)).view(buffer.dtype)
    return engine.total_in_parts(buffer)


def _totals(
    engine: Engine, arrays: list[Any], layout: _buffers.BufferLayout, factor: float
) -> list[Any]:
    """For each leaf, the sum over the ranks of ``factor`` times it."""
    if not engine.has_device:
        buffers = layout.pack(arrays)
        for buffer in buffers if factor != 1 else ():
            if factor:
                buffer *= factor
            else:
                buffer.fill(0)
        return layout.unpack([_add(engine, buffer) for buffer in buffers])
    buffers = [
        _add(engine, layout.pack_one(arrays, dtype))  # Only the host can refuse an overflow.
        if dtype == "int64"
        else engine.total_on_device([arrays[i] for i in members], dtype, factor)
        for dtype, members in layout.buffers.items()
    ]
    return [
        (_buffers.from_host if type(part) is np.ndarray else active.operands().tensor)(part, dtype)
        for part, dtype in zip(layout.cut(buffers), layout.dtypes)
    ]


def _weight(weight: Any) -> float:
    number: Any = weight
    if type(weight) not in (int, float):
        _refuse_traced("mean", [weight])
        is_data = active.operands().is_data(weight)
        array = _buffers.to_host(weight, "mean")[0] if is_data else np.empty(0)
        number = float(array) if array.ndim == 0 and array.dtype.kind != "c" else math.nan
    if not 0 <= number <= sys.float_info.max:
        raise InvalidValueError(
            f"weight = {show(weight)} (from parallel.mean()) is not a number of zero or more. "
            "Pass this rank's count of points."
        )
    return float(number)


def mean(tree: Any, weight: SupportsFloat = 1) -> Any:
    """The weighted mean of each leaf over the ranks.

    Args:
        tree: Tensors, arrays and numbers, with the same shapes and dtypes on every rank.
        weight: With each rank's count of points, the ranks' means over their own points give the
            mean over all points. A rank of weight zero adds nothing, not even its NaNs.

    Returns:
        The same tree of the backend's tensors, on every rank.
    """
    call, own, job = _Collective("mean", tree), _weight(weight), _job.current()
    if job is None:
        _refuse_weightless(own)
        return call.alone()
    arrays, layout = call.on_host(keeps_floats=job.engine().has_device)
    total = job.meet(layout.step, own)
    _refuse_weightless(total)
    return unflatten(call.structure, _totals(job.engine(), arrays, layout, own / total))


def _refuse_weightless(total: float) -> None:
    if total == 0:
        raise InvalidValueError(
            "weight = 0 (from parallel.mean()) on every rank leaves nothing to average. "
            "Give at least one rank a point."
        )


def sum(tree: Any) -> Any:
    """The sum of each leaf over the ranks. Booleans are counted.

    Args:
        tree: Tensors, arrays and numbers, with the same shapes and dtypes on every rank.

    Returns:
        The same tree of the backend's tensors, on every rank.
    """
    call, job = _Collective("sum", tree), _job.current()
    if job is None:
        return call.alone()
    arrays, layout = call.on_host(keeps_floats=job.engine().has_device)
    job.meet(layout.step)
    return unflatten(call.structure, _totals(job.engine(), arrays, layout, 1))


def broadcast(tree: Any, root: SupportsIndex = 0) -> Any:
    """The tree of rank ``root``.

    Args:
        tree: Tensors, arrays and numbers, with the same shapes and dtypes on every rank.
        root: The rank whose values count.

    Returns:
        The same tree of the backend's tensors, on every rank.
    """
    call, job, size = _Collective("broadcast", tree), _job.current(), launcher.current().size
    number = whole_number(root)
    if number is None or number >= size:
        raise InvalidValueError(
            f"root = {show(root)} (from parallel.broadcast()) is not a rank. "
            f"Choices: 0 to {size - 1}."
        )
    if job is None:
        return call.alone()
    arrays, layout = call.on_host(f"root={number}")
    job.meet(layout.step)
    buffers = [
        job.engine().broadcast_in_parts(b.view(np.uint8), number).view(b.dtype)
        for b in layout.pack(arrays)
    ]
    return unflatten(call.structure, layout.unpack(buffers))


def gather(rows: Any) -> Any:
    """The rows of all ranks, joined in rank order.

    Args:
        rows: A tensor or an array, or a tree of them. A scalar counts as one row. A list of
            numbers, or one that ``shard`` gave, is refused: make it an array.

    Returns:
        The same tree of the backend's tensors, on every rank.
    """
    call, job = _Collective("gather", rows), _job.current()
    refuse_lists_of_rows(rows)
    if job is None:
        return call.alone()
    arrays, layout = call.on_host()
    job.meet(layout.step)
    if not arrays:
        return call.alone()
    engine = job.engine()
    counts = np.empty((job.launch.size, len(arrays)), np.int64)
    counts[:, layout.order] = engine.table([len(np.atleast_1d(arrays[i])) for i in layout.order])
    results: list[Any] = [None] * len(arrays)
    for buffer, members in zip(layout.pack(arrays), layout.buffers.values()):
        sizes = (counts * layout.sizes)[:, members]
        if sizes.any():
            lengths = (sizes.sum(axis=1) * buffer.itemsize).tolist()
            buffer = engine.gather_in_parts(buffer.view(np.uint8), lengths).view(buffer.dtype)
        parts = np.split(buffer, sizes.cumsum()[:-1])
        for place, i in enumerate(members):
            shape = (counts[:, i].sum(), *layout.leaves[i].shape)
            joined = np.concatenate(parts[place :: len(members)]).reshape(shape)
            results[i] = _buffers.from_host(joined, layout.dtypes[i])
    return unflatten(call.structure, results)


def barrier() -> None:
    """Wait until every rank is here."""
    tracing.refuse_inside_jit("parallel.barrier()", "Call it between the calls of the function.")
    job = _job.current()
    if job is not None:
        job.meet(_BARRIER)
