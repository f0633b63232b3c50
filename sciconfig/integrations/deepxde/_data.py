"""``dde.data`` on several ranks: whose points are whose.

Under strong scaling every rank's data is that of one process, and a rank computes on its share of
the rows. Under weak scaling each rank draws its own points in the domain. The rows of the
conditions stay on every rank, so weighting by the other rows gives each loss its true mean.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

import sciconfig
from sciconfig import parallel
from sciconfig._runtime.state import runtime
from sciconfig._util.trees import flatten
from sciconfig.errors import UnsupportedError
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._patching import Except, Feature, swapped
from sciconfig.integrations.deepxde._weights import on_host

feature = Feature("sharing out its points")
_EQUATIONS = ("PDE", "TimePDE")
#: For each kind with a target for each row: how many of its inputs have those rows. None is all.
_TABLES = {
    **dict.fromkeys(["DataSet", "Function", "Tuple", "Triple"]),
    "TripleCartesianProd": 1,
    "QuadrupleCartesianProd": 2,
}
#: The inputs, the targets and the auxiliary variables.
Batch = Sequence[Any]


@feature.changes("data.pde")
def _hide_horovod(module: Any) -> None:
    """DeepXDE's own way drops points, and takes only pseudorandom ones."""
    module.config = Except(module.config, hvd=None, parallel_scaling=None)


def _own_random_points(geometry: Any, n: int, random: str = "pseudo") -> Any:
    if random not in ("pseudo", "LHS"):  # A fixed sequence: the ranks deal out a longer one.
        return _dealt(functools.partial(geometry.random_points, random=random), n)
    # The global generator must stay equal on all ranks, and must still decide the points.
    seed, common = np.random.randint(2**31), np.random.get_state()
    np.random.seed([seed, sciconfig.rank])
    try:
        return geometry.random_points(n, random=random)
    finally:
        np.random.set_state(common)


def _dealt(draw: Callable[..., Any], n: int, **options: Any) -> Any:
    return draw(n * sciconfig.world_size, **options)[sciconfig.rank :: sciconfig.world_size]


@feature.wraps("data:PDE.train_points", "self")
def _train_points(original: Any, data: Any) -> Any:
    if sciconfig.parallel_scaling == "strong":
        return original(data)
    own = Except(
        data.geom,
        random_points=functools.partial(_own_random_points, data.geom),
        uniform_points=functools.partial(_dealt, data.geom.uniform_points),
    )
    with swapped(data, geom=own):
        return original(data)


@feature.wraps("data:PDE.bc_points", "self")
def _bc_points(original: Any, data: Any) -> Any:
    """Every change of the points comes through here, before anything is derived from them."""
    data._has_common_points = sciconfig.parallel_scaling == "strong"
    if data._has_common_points:
        points = data.train_x_all
        first = parallel.gather(points if sciconfig.rank == 0 else points[:0])
        data.train_x_all = np.array(on_host(first), points.dtype)
    return original(data)


class Share(NamedTuple):
    """This rank's part of a batch."""

    batch: Batch
    #: Its weight in a mean over the ranks.
    weight: int


class Sharing:
    """How one model's data is shared out."""

    def __init__(self, data: Any) -> None:
        self._data = data
        stock = (kind for kind in type(data).__mro__ if kind.__module__.startswith("deepxde."))
        self._kind = next(stock, type(data)).__name__
        self._has_common_rows = False
        self._points: tuple[Any, Any] = None, None
        # There DeepXDE itself averages the gradients of any data, with each rank on its own copy.
        is_deepxde_s = sciconfig.backend_name == TF1 and runtime.engine() == "horovod"
        if self._kind not in (*_EQUATIONS, *_TABLES) and not (
            is_deepxde_s and sciconfig.parallel_scaling == "weak"
        ):
            raise UnsupportedError(
                f"DeepXDE's data of the kind {type(data).__name__} cannot be shared out among "
                f"{sciconfig.world_size} ranks. These can: {', '.join((*_EQUATIONS, *_TABLES))}. "
                "Start one process, or set parallel_engine to none for independent copies."
            )

    @property
    def is_split(self) -> bool:
        """Whether all ranks hold the same rows, of which each takes a part."""
        if self._kind in _EQUATIONS:
            return self._data.pde is not None and getattr(self._data, "_has_common_points", False)
        return self._has_common_rows

    def compare(self, *batches: Batch) -> None:
        """See whether the ranks hold one table. A script may have given each its own rows."""
        if self._kind in _TABLES:
            arrays = [
                np.ascontiguousarray(leaf) for leaf in flatten(batches)[0] if leaf is not None
            ]
            digests = np.array([[zlib.crc32(array.data) >> 1 for array in arrays]], np.int32)
            self._has_common_rows = bool((on_host(parallel.gather(digests)) == digests).all())

    @property
    def _kept(self) -> int:
        """How many rows at the start stay on every rank."""
        return int(sum(self._data.num_bcs)) if self._kind in _EQUATIONS else 0

    def count(self, batch: Batch) -> int:
        """The rows that are there to share."""
        return len(batch[0][0] if isinstance(batch[0], (list, tuple)) else batch[0]) - self._kept

    def rows(self, batch: Batch, rows: range) -> Batch:
        kept = self._kept

        def cut(x: Any) -> Any:
            if x is None:
                return None
            part = x[kept + rows.start : kept + rows.stop]
            return np.concatenate([x[:kept], part]) if kept else part

        inputs, *others = batch
        if isinstance(inputs, (list, tuple)):
            count = _TABLES[self._kind] or len(inputs)
            return (*map(cut, inputs[:count]), *inputs[count:]), *map(cut, others)
        return tuple(map(cut, batch))

    def share(self, batch: Batch) -> Share:
        count = self.count(batch)
        if not (self.is_split and count):
            return Share(batch, max(count, 1))
        own = parallel.shard(range(count))
        # A rank with no rows computes on another's, and counts for nothing.
        return Share(self.rows(batch, own or range(1)), len(own))

    def joined(self, outputs: Any, share: Share) -> Any:
        """The outputs at all the rows, from those at each rank's share."""
        if not (self.is_split and self.count(share.batch)):
            return outputs
        # The kept rows come from rank 0: batches of other sizes round them differently.
        start = self._kept if sciconfig.rank else 0
        return on_host(parallel.gather(outputs[start : self._kept + share.weight]))

    def in_force(self, points: Any = None) -> AbstractContextManager[None]:
        """A condition gets ``data.train_x`` beside the inputs, so their rows must match."""
        if not (self._kind in _EQUATIONS and self.is_split):
            return nullcontext()
        whole = self._data.train_x
        if self._points[0] is not whole:  # DeepXDE keeps the conditions' values by its identity.
            self._points = whole, self.share([whole]).batch[0]
        return swapped(self._data, train_x=self._points[1] if points is None else points)
