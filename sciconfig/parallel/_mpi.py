"""The engine on mpi4py."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sciconfig._core.launcher import Launch
from sciconfig.errors import UnsupportedError
from sciconfig.parallel._engine import Array, Engine, library


class Mpi(Engine):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        mpi = self._mpi = library("mpi", "mpi4py.MPI", launch)
        if not mpi.Is_initialized():  # The program has turned mpi4py.rc.initialize off.
            mpi.Init_thread()
        self.world = mpi.COMM_WORLD
        if self.world.size != launch.size:
            raise other_mpi(launch, f"mpi4py on {mpi.get_vendor()[0]}", self.world.size)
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


def other_mpi(launch: Launch, user: str, size: int) -> UnsupportedError:
    return UnsupportedError(
        f"The launcher ({launch.launcher}) started {launch.size} ranks, but {user} sees a "
        f"world of size {size}, so each rank would train alone. The launcher and the library are "
        "of different MPIs. Use the mpiexec that came with the library, or give srun the --mpi "
        "option that it needs."
    )
