"""The engine on mpi4py."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sciconfig._hardware.launcher import Launch
from sciconfig.parallel._engine import Array, Engine
from sciconfig.parallel._libraries import start_mpi


class Mpi(Engine):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._mpi = start_mpi(launch)
        self.world = self._mpi.COMM_WORLD
        # Our own, so that our calls never meet the program's.
        self._comm = self.world.Dup()

    def total(self, numbers: Array) -> Array:
        self._comm.Allreduce(self._mpi.IN_PLACE, numbers)
        return numbers

    def broadcast(self, data: Array, root: int) -> Array:
        self._comm.Bcast(data, root)
        return data

    def gather(self, data: Array, counts: Sequence[int]) -> Array:
        joined = np.empty(sum(counts), np.uint8)
        self._comm.Allgatherv(data, (joined, list(counts)))
        return joined
