"""Trees of tensors to flat buffers on the host, one for each dtype, and back."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._util import trees
from sciconfig._util.masked import refuse_masked
from sciconfig._util.messages import show
from sciconfig._util.trees import Structure
from sciconfig.errors import InvalidValueError
from sciconfig.parallel._agreement import Fact, Step
from sciconfig.parallel._engine import Array


class Leaf(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


@functools.cache
def _numeric_name(dtype: np.dtype[Any]) -> str | None:
    return dtype.name if dtype.kind in "biufc" or dtype.name == "bfloat16" else None


def _refuse_overflow(array: Array, dtype: str) -> None:
    limits = np.iinfo(dtype)
    for extreme in (int(array.min()), int(array.max())) if array.size else ():
        if not limits.min <= extreme <= limits.max:
            raise InvalidValueError(
                f"The ranks' sum {extreme} does not fit {dtype}. Cast the values to int64 first."
            )


def to_host(leaf: Any, call: str, keeps_floats: bool = False) -> tuple[Array, str]:
    """A leaf as an array, and the name of its dtype. A bfloat16 may have become a float32.

    With ``keeps_floats``, a tensor of floats stays as it is.
    """
    operands = active.operands()
    native = operands.native
    if type(leaf) is not np.ndarray:
        refuse_masked(leaf, f"parallel.{call}()")
        if type(leaf) in operands.tensor_types or (
            native.is_tensor(leaf) and not native.is_sparse(leaf)
        ):
            x = operands.tensor(leaf)
            dtype = operands.dtype_of(x)
            stays = keeps_floats and operands.is_inexact(dtype)
            return x if stays else np.asarray(native.to_numpy(x)), dtype
        if type(leaf) is float:
            return np.asarray(leaf), native.default_float()
    array = np.asarray(leaf if isinstance(leaf, (np.ndarray, np.generic, int, complex)) else None)
    name = _numeric_name(array.dtype)
    if name is None:
        raise InvalidValueError(
            f"parallel.{call}() cannot carry {show(leaf)}. Pass dense tensors, numeric arrays and "
            "numbers, in lists, tuples and dicts."
        )
    return array, name


def from_host(array: Array, dtype: str) -> Any:
    """An array as the backend's tensor. Where that would add to a graph, it stays an array."""
    native = active.operands().native
    if "int" in dtype and array.itemsize > np.dtype(dtype).itemsize:
        _refuse_overflow(array, dtype)
    if native.host_arrays or runtime.load().is_symbolic:
        return array.astype(dtype, copy=False)
    if dtype == "bfloat16":
        return native.constant(array, dtype)
    return native.constant(array.astype(dtype, copy=False), None)


def result_dtype(call: str, dtype: str) -> str:
    if call == "mean" and not active.operands().is_inexact(dtype):
        return str(active.operands().native.default_float())
    return "int64" if call == "sum" and dtype == "bool" else dtype


def _wire_dtype(call: str, dtype: str) -> str:
    """Engines add only a few dtypes, and add 16-bit floats wrongly or not at all."""
    if dtype == "bfloat16":
        return "float32"
    if call not in ("mean", "sum") or dtype in ("float32", "complex64", "complex128"):
        return dtype
    if dtype == "float16":
        return "float32"
    if dtype.startswith("complex"):
        return "complex128"
    return "float64" if call == "mean" or dtype.startswith("float") else "int64"


def _key_text(key: Any, unnamed: dict[Any, int]) -> str:
    """The text of a key that reads the same on every rank, or else its place among the others."""
    if isinstance(key, np.generic):
        key = key.item()
    if isinstance(key, tuple):
        return f"({', '.join(_key_text(part, unnamed) for part in key)})"
    # The text of any other key may hold an address, which differs from rank to rank.
    is_plain = key is None or isinstance(key, (str, bytes, int, float, enum.Enum))
    return repr(key) if is_plain else f"key {unnamed.setdefault(key, len(unnamed))}"


class BufferLayout:
    """Where each leaf of one kind of tree lies in the buffers."""

    def __init__(self, call: str, structure: Structure, leaves: Sequence[Leaf], detail: str):
        paths = trees.paths(structure, functools.partial(_key_text, unnamed={}))
        self.leaves = leaves
        self.dtypes = [result_dtype(call, leaf.dtype) for leaf in leaves]
        #: By path, so that dicts that were filled in another order still match.
        self.order = sorted(range(len(leaves)), key=paths.__getitem__)
        #: The leaves in each buffer, by its dtype.
        self.buffers: dict[str, list[int]] = {}
        for i in self.order:
            self.buffers.setdefault(_wire_dtype(call, leaves[i].dtype), []).append(i)
        self.sizes = [math.prod(leaf.shape) for leaf in leaves]
        of = "rows of shape" if call == "gather" else "shape"
        facts = [
            Fact(
                f"tree{paths[i]} in parallel.{call}()",
                f"{leaves[i].dtype} with {of} {list(leaves[i].shape)}",
            )
            for i in self.order
        ]
        self.step = Step(f"called parallel.{call}({detail})", facts)
        self._compiled: Callable[[list[Any]], tuple[list[Any], Any]] | None = None
        self._calls = 0

    def pack(self, arrays: Sequence[Array]) -> list[Array]:
        """New buffers, which an engine may overwrite."""
        return [self.pack_one(arrays, dtype) for dtype in self.buffers]

    def pack_one(self, arrays: Sequence[Array], dtype: str) -> Array:
        parts = [arrays[i].ravel() for i in self.buffers[dtype]]
        return np.concatenate(parts, dtype=dtype, casting="unsafe")

    def cut(self, buffers: Sequence[Any]) -> list[Any]:
        parts: list[Any] = [None] * len(self.leaves)
        for buffer, members in zip(buffers, self.buffers.values()):
            end = 0
            for i in members:
                start, end = end, end + self.sizes[i]
                parts[i] = buffer[start:end].reshape(self.leaves[i].shape)
        return parts

    def unpack(self, buffers: list[Array]) -> list[Any]:
        if self._compiled is not None:
            return self._compiled(buffers)[0]
        self._calls += 1
        if self._calls == 2:  # It is a loop, so a compilation will pay.
            self._compiled = self._compile()
        return list(map(from_host, self.cut(buffers), self.dtypes))

    def _compile(self) -> Callable[[list[Any]], tuple[list[Any], Any]] | None:
        """Where ``jit`` moves host data itself, one call beats a transfer for each leaf."""
        backend, probe = active.transforms(), np.zeros((), np.float32)
        is_unchanged = all(self.dtypes[i] == d for d, group in self.buffers.items() for i in group)
        may_narrow = not {"int64", "uint64", "float64", "complex128"}.isdisjoint(self.buffers)
        if runtime.load().is_symbolic or may_narrow or not (is_unchanged and active.has_compiler()):
            return None
        if backend.argument(probe, active.operands().tensor) is not probe:
            return None
        return backend.compile(lambda buffers: (self.cut(buffers), None), active.jit_options())


@functools.lru_cache(maxsize=128)
def layout(
    call: str, structure: Structure, leaves: tuple[Leaf, ...], detail: str, real: str
) -> BufferLayout:
    """``real``, the default float, decides the mean of integers."""
    return BufferLayout(call, structure, [Leaf(*leaf) for leaf in leaves], detail)
