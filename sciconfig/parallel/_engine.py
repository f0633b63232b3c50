"""What an engine must do. It moves flat arrays on the host, and knows nothing of tensors."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from sciconfig._hardware.launcher import Launch

Array = np.ndarray[Any, Any]


class Engine:
    """Every rank makes the same calls in the same order. A call may overwrite its array."""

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
