"""The engine on Horovod, through its module for the backend's framework."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sciconfig._hardware.launcher import Launch
from sciconfig.parallel._engine import Array, Engine
from sciconfig.parallel._libraries import import_library, wrong_mpi_error

#: Horovod's op on a tensor of the framework.
_Op = Callable[[Any], Any]


def _eagerly(op: _Op, dtype: str) -> Callable[[Array], Array]:
    torch = sys.modules["torch"]
    return lambda array: op(torch.from_numpy(array)).numpy()


def _in_a_graph(op: _Op, dtype: str) -> Callable[[Array], Array]:
    """A graph of our own serves both TensorFlows, and adds nothing to the program's."""
    tf = sys.modules["tensorflow"].compat.v1
    with tf.Graph().as_default(), tf.device("/cpu:0"):
        given = tf.placeholder(dtype, [None])
        result = op(given)
        run: Callable[[Array], Array] = tf.Session().make_callable(result, [given])
    return run


class Horovod(Engine):
    def __init__(self, launch: Launch, framework: str) -> None:
        super().__init__(launch)
        self.module = import_library("horovod", f"horovod.{framework}", launch)
        self.module.init()
        if self.module.size() != launch.size:
            raise wrong_mpi_error(launch, "Horovod", self.module.size())
        self._prepare = _eagerly if framework == "torch" else _in_a_graph
        self._ops: dict[str, Callable[[Array], Array]] = {}

    def _run(self, call: str, array: Array, **options: Any) -> Array:
        # Horovod matches the ranks' calls by name.
        name = "_".join(map(str, ["sciconfig", call, array.dtype, *options.values()]))
        if name not in self._ops:
            bound = functools.partial(getattr(self.module, call), name=name, **options)
            self._ops[name] = self._prepare(bound, array.dtype.name)
        return np.require(self._ops[name](array), requirements="W")

    def total(self, numbers: Array) -> Array:
        return self._run("allreduce", numbers, op=self.module.Sum)

    def broadcast(self, data: Array, root: int) -> Array:
        return self._run("broadcast", data, root_rank=root)

    def gather(self, data: Array, counts: Sequence[int]) -> Array:
        return self._run("allgather", data)
