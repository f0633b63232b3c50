"""Data parallelism: share rows between ranks, and combine their results.

Every function also works in one process, where no engine is imported.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sciconfig.parallel._collectives import barrier, broadcast, gather, mean, sum
    from sciconfig.parallel._rows import sample, shard

#: This rank's number among those on its machine.
local_rank: int
#: "mpi", "horovod" or "torch". None in one process.
engine: str | None

__all__ = ["barrier", "broadcast", "gather", "mean", "sample", "shard", "sum"]


def _find(name: str) -> Any:
    """Late, since a rank imports this package for its fault hooks before NumPy may be loaded."""
    if name == "local_rank":
        return import_module("sciconfig._hardware.launcher").current().local_rank
    if name == "engine":
        return import_module("sciconfig._runtime.state").runtime.engine()
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "_rows" if name in ("sample", "shard") else "_collectives"
    function = globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
    return function


if not TYPE_CHECKING:
    __getattr__ = _find


def __dir__() -> list[str]:
    return sorted([*__all__, "engine", "local_rank"])
