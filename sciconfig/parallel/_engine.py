"""What an engine must do. It moves flat arrays on the host, and may add up tensors on a GPU."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sciconfig._hardware.launcher import Launch

Array = np.ndarray[Any, Any]
#: The most that one call carries. MPI counts in 32 bits, so it fails at 2 GiB of bytes.
PART_BYTES = 1 << 30


def _in_parts(send: Callable[[Array], Array], array: Array) -> Array:
    if 0 < array.nbytes <= PART_BYTES:
        return send(array)
    length = PART_BYTES // array.itemsize
    for start in range(0, len(array), length):
        array[start : start + length] = send(array[start : start + length])
    return array


class Engine:
    """Every rank makes the same calls in the same order. A call may overwrite its array."""

    #: True, on every rank or on none, if floats go through ``total_on_device``.
    has_device = False

    def __init__(self, launch: Launch) -> None:
        self.launch = launch

    def total(self, numbers: Array) -> Array:
        """The sum over the ranks, of float32, float64 or int64."""
        raise NotImplementedError

    def broadcast(self, data: Array, root: int) -> Array:
        """The bytes of one rank."""
        raise NotImplementedError

    def gather(self, data: Array, counts: Sequence[int]) -> Array:
        """The bytes of all ranks in order, given how many each has."""
        raise NotImplementedError

    def total_on_device(self, parts: Sequence[Any], dtype: str, factor: float) -> Any:
        """The sum over the ranks of ``factor`` times these tensors and arrays, as a flat tensor.

        A factor of zero adds nothing, not even a NaN.
        """
        raise NotImplementedError

    def total_in_parts(self, numbers: Array) -> Array:
        return _in_parts(self.total, numbers)

    def broadcast_in_parts(self, data: Array, root: int) -> Array:
        return _in_parts(lambda part: self.broadcast(part, root), data)

    def gather_in_parts(self, data: Array, counts: Sequence[int]) -> Array:
        if sum(counts) <= PART_BYTES:
            return self.gather(data, counts)
        joined = np.empty(sum(counts), np.uint8)
        for rank, share in enumerate(np.split(joined, np.cumsum(counts)[:-1])):
            if rank == self.launch.rank:
                share[:] = data
            share[:] = self.broadcast_in_parts(share, rank)
        return joined

    def table(self, row: Sequence[int]) -> Array:
        """A row of integers from each rank."""
        table = np.zeros((self.launch.size, len(row)), np.int64)
        table[self.launch.rank] = row
        return self.total(table.ravel()).reshape(table.shape)

    def exchange(self, value: Any) -> list[Any]:
        """A value from each rank, of a kind that JSON holds."""
        data = np.frombuffer(bytearray(f"{json.dumps(value)}\n".encode()), np.uint8)
        joined = self.gather(data, self.table([len(data)])[:, 0].tolist())
        return [json.loads(line) for line in joined.tobytes().splitlines()]
