"""Each rank's share of given rows, and of rows that are yet to be drawn. No rank waits here."""

from __future__ import annotations

import math
import operator
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeVar, cast

import numpy as np

from sciconfig._hardware import launcher
from sciconfig._runtime.state import runtime
from sciconfig._runtime.streams import Stream, rng
from sciconfig._util import tracing
from sciconfig._util.messages import show
from sciconfig._util.trees import MAX_DEPTH, branch, check_nesting, flatten, unflatten
from sciconfig.errors import InvalidValueError
from sciconfig.parallel import _buffers, _job
from sciconfig.parallel._engine import Array

Draw = Callable[[np.random.Generator, int], Any]
Rows = TypeVar("Rows")
#: The most rows that one call of ``sample`` gives a rank.
MAX_ROWS = 2**31
#: Tells the latest lists from ``shard`` apart from lists that are trees, and keeps none alive.
_sharded_lists: deque[tuple[int, ...]] = deque(maxlen=256)


def whole_number(value: Any) -> int | None:
    try:
        number = operator.index(value)
    except TypeError:
        return None
    return None if number < 0 or isinstance(value, bool) else number


def share(count: int, rank: int, size: int) -> range:
    """A rank's rows. The first ranks take the remainder, so rank 0 always has the most."""
    each, remainder = divmod(count, size)
    start = rank * each + min(rank, remainder)
    return range(start, start + each + (rank < remainder))


def _length(rows: Any) -> int | None:
    if isinstance(rows, (str, bytes)) or not hasattr(rows, "__getitem__"):
        return None
    try:
        return operator.index(rows.shape[0] if hasattr(rows, "shape") else len(rows))
    except (TypeError, IndexError):
        return None


def _fingerprint(rows: list[Any]) -> tuple[int, ...]:
    return id(rows), len(rows), id(rows[0]), id(rows[-1])


def shard(rows: Rows) -> Rows:
    """This rank's contiguous share of the rows. Shares differ by one row at most.

    Args:
        rows: A tensor, an array or a list, or a tuple, dict or dataclass of them, which are each
            split.

    Returns:
        The same kind of thing, with this rank's rows.
    """
    return cast(Rows, _shard(rows, 0))


def _shard(rows: Any, depth: int) -> Any:
    if depth == MAX_DEPTH:
        check_nesting(rows, depth=depth)
    # Whatever else has rows of its own, such as a data set, is not taken apart.
    is_tree = isinstance(rows, (tuple, dict)) or (rows is not None and _length(rows) is None)
    opened = branch(rows) if is_tree else None
    if opened is not None:
        parts = [_shard(item, depth + 1) for item in opened[1]]
        return unflatten((type(rows), opened[0], (None,) * len(parts)), parts)
    count, launch = _length(rows), launcher.current()
    if count is None:
        raise InvalidValueError(
            f"parallel.shard() got {show(rows)}, which has no known number of rows. Pass a tensor, "
            "an array or a list, or a tuple or dict of them."
        )
    own = share(count, launch.rank, launch.size)
    part = rows[own.start : own.stop]
    if isinstance(part, list) and part:
        _sharded_lists.append(_fingerprint(part))
    return part


def refuse_lists_of_rows(tree: Any) -> None:
    """``gather`` takes a list for a tree, and would join the ranks' first items, then the rest."""
    if isinstance(tree, list) and tree:
        leaves = flatten(tree)[0]
        is_numbers = leaves and all(len(getattr(leaf, "shape", ())) == 0 for leaf in leaves)
        if is_numbers or _fingerprint(tree) in _sharded_lists:
            raise InvalidValueError(
                f"parallel.gather() got the list {show(tree)}, which could be rows or a tree. For "
                "rows, pass np.asarray(the_list). To gather each item by itself, pass a tuple."
            )
    opened = branch(tree)
    for child in opened[1] if opened else ():
        refuse_lists_of_rows(child)


def block_rows(n: int) -> int:
    """How many rows one generator draws. It must not depend on the number of ranks.

    A rank draws at most two blocks beyond its share, and one process makes a call for each block.
    """
    return max(256, 4 * math.isqrt(n))


def _rows_of(leaf: Any, count: int) -> Array:
    array = leaf if type(leaf) is np.ndarray else _buffers.to_host(leaf, "sample")[0]
    if array.shape[:1] != (count,):
        raise InvalidValueError(
            f"draw (from parallel.sample()) was asked for {count} rows, and returned the shape "
            f"{list(array.shape)}. Return an array whose first axis has that length."
        )
    return array


def _joined(blocks: Sequence[Array], part: slice) -> Any:
    rows, dtype = _buffers.to_host(np.concatenate(blocks)[part], "sample")
    return _buffers.from_host(rows, runtime.float_name() if "float" in dtype else dtype)


def sample(n: SupportsIndex, draw: Draw, name: str = "points") -> Any:
    """New rows for this rank, from calls of ``draw(generator, count)``, in the default float.

    Args:
        n: Under weak scaling each rank gets ``n`` rows of its own. Under strong scaling the ranks
            together get the ``n`` rows that one process would. A rank takes at most 2**31.
        draw: Returns ``count`` rows, or a tuple or dict of such arrays.
        name: Each name is a sequence of its own.

    Returns:
        What ``draw`` returns, with this rank's rows as the backend's tensors.
    """
    tracing.refuse_inside_jit("parallel.sample()")
    total = whole_number(n)
    if total is None:
        raise InvalidValueError(
            f"n = {show(n)} (from parallel.sample()) is not a count. Pass an int of zero or more."
        )
    if not callable(draw) or not isinstance(name, str):
        raise InvalidValueError(
            f"parallel.sample() got draw = {show(draw)} and name = {show(name)}. Pass a function "
            "draw(generator, count), and a string."
        )
    launch, is_strong = launcher.current(), runtime.current["parallel_scaling"] == "strong"
    if total > MAX_ROWS * (launch.size if is_strong else 1):
        raise InvalidValueError(
            f"n = {show(n)} (from parallel.sample()) gives a rank more than 2**31 rows, which is "
            "the limit. Draw them in several calls."
        )
    # The only state is this stream, which is equal on all ranks. So one saved state serves all.
    raw = rng(f"parallel.sample/{name}").bit_generator.random_raw(4)
    key = (raw >> np.uint64(32)).tolist()
    size = block_rows(total)
    if is_strong:
        owner, own = 0, share(total, launch.rank, launch.size)
        if launch.size > 1:
            _job.job(launch).note_sample(name, total, key[0])
    else:
        owner, own = launch.rank, range(total)
    first = own.start - own.start % size
    # With no rows to take, one is drawn for its shape and dtype.
    counts = [min(size, total - start) for start in range(first, own.stop, size)] if own else [1]
    blocks, structures = [], set()
    for index, count in enumerate(counts, first // size):
        generator = Stream(np.random.PCG64(np.array([*key, owner, index], np.uint32)))
        leaves, structure = flatten(draw(generator, count))
        blocks.append([_rows_of(leaf, count) for leaf in leaves])
        structures.add(structure)
    if len(structures) > 1 or not leaves:
        raise InvalidValueError(
            "draw (from parallel.sample()) returned None, or trees that differ from call to call. "
            "Return an array of rows, or the same tuple or dict of them each time."
        )
    part = slice(own.start - first, own.stop - first)
    return unflatten(structure, [_joined(column, part) for column in zip(*blocks)])
