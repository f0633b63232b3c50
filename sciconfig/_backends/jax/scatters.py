"""A scatter that adds in a fixed order, and in parallel.

Under deterministic ops, XLA runs its own as a loop over the updates on a GPU (jax 17844). The
gradient of every gather is one.
"""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import lax

from sciconfig._backends.contract.primitives import Tensor


def _add_rows(total: Tensor, places: Tensor, rows: Tensor) -> Tensor:
    """Rows whose place is past the end are dropped."""

    def add(earlier: Any, later: Any) -> Any:
        is_same = (earlier[0] == later[0])[:, None]
        return later[0], jnp.where(is_same, earlier[1] + later[1], later[1])

    places, order = lax.sort_key_val(places, lax.iota(places.dtype, len(places)), is_stable=True)
    sums = lax.associative_scan(add, (places, rows[order]))[1]
    wanted = lax.iota(places.dtype, len(total))
    last = jnp.maximum(jnp.searchsorted(places, wanted, "right", method="scan_unrolled") - 1, 0)
    return jnp.where((places[last] == wanted)[:, None], total + sums[last], total)


def sorted_scatter_add(
    operand: Tensor, indices: Tensor, updates: Tensor, dimension_numbers: Any, mode: Any
) -> Tensor:
    """``lax.scatter_add``, by a sort, a segmented scan and gathers."""
    numbers = dimension_numbers
    batched = getattr(numbers, "operand_batching_dims", ())  # JAX 0.4.30 has none.
    sliced = [i for i in range(operand.ndim) if i not in (*numbers.inserted_window_dims, *batched)]
    windows = dict(zip(sliced, numbers.update_window_dims))
    # An axis that every update spans needs no places of its own, so whole rows are sorted.
    whole = {
        axis: own
        for axis, own in windows.items()
        if updates.shape[own] == operand.shape[axis]
        and axis not in numbers.scatter_dims_to_operand_dims
    }
    grid = [1 if axis in whole else n for axis, n in enumerate(operand.shape)]
    sizes = [
        updates.shape[windows[axis]] if axis in windows and axis not in whole else 1
        for axis in range(operand.ndim)
    ]
    count = math.prod(grid)
    places = lax.gather(
        lax.iota("int32", count).reshape(grid),
        indices,
        lax.GatherDimensionNumbers(*numbers),
        sizes,
        mode="clip" if mode == lax.GatherScatterMode.CLIP else "fill",
        fill_value=count,
    )
    last = range(-len(whole), 0)
    total = jnp.moveaxis(operand, list(whole), last)
    rows = jnp.moveaxis(updates, list(whole.values()), last).reshape(places.size, -1)
    found = _add_rows(total.reshape(count, -1), places.ravel(), rows)
    return jnp.moveaxis(found.reshape(total.shape), last, list(whole))


def is_sortable(operand: Any, updates: Any) -> bool:
    """From their abstract values. Integers add up alike in any order."""
    is_static = all(type(n) is int for n in (*operand.shape, *updates.shape))
    is_split = any(
        any(getattr(getattr(x, "sharding", None), "spec", ())) for x in (operand, updates)
    )
    if is_split or not (is_static and jnp.issubdtype(operand.dtype, jnp.inexact)):
        return False
    return all(0 < x.size < 2**31 - 1 for x in (operand, updates))
