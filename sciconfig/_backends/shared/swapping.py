"""Runs a module with other tensors, on the frameworks whose layers hold their own."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sciconfig._backends.contract.modules import StateChanged
from sciconfig._backends.contract.primitives import Tensor
from sciconfig.errors import UnsupportedError

_TABLES = frozenset([dict, OrderedDict, list])


def _places(table: Any, wanted: Mapping[int, Any], depth: int) -> Iterator[tuple[Any, Any, Any]]:
    """Recurrent layers keep a second list of their weights, and so may the user's."""
    for key, x in enumerate(table) if type(table) is list else table.items():
        if id(x) in wanted or (type(x) is tuple and not wanted.keys().isdisjoint(map(id, x))):
            yield table, key, x
        elif type(x) in _TABLES and x and depth:
            yield from _places(x, wanted, depth - 1)


@contextmanager
def _swapped(layers: Iterable[Any], swaps: Mapping[str, tuple[Tensor, Tensor]]) -> Iterator[None]:
    """Put the second tensor of each pair wherever the layers hold the first."""
    new = {id(old): x for old, x in swaps.values()}
    names = {id(old): name for name, (old, _) in swaps.items()}
    places = [place for layer in layers for place in _places(vars(layer), new, 2)]
    for missed in names.keys() - {id(old) for _, _, old in places}:
        raise UnsupportedError(
            f"apply cannot replace {names[missed]!r}, which the module keeps outside Python. "
            "Pass the module as it was before it was scripted or traced."
        )
    try:
        for table, key, old in places:
            is_tuple = type(old) is tuple
            table[key] = tuple([new.get(id(x), x) for x in old]) if is_tuple else new[id(old)]
        yield
        for table, key, old in places:
            if id(old) in new and table[key] is not new[id(old)]:
                raise StateChanged(names[id(old)])
    finally:
        for table, key, old in places:
            table[key] = old


def call_swapped(
    run: Callable[[], Any],
    layers: Iterable[Any],
    weights: Mapping[str, Tensor],
    buffers: Mapping[str, Tensor],
    params: Mapping[str, Tensor],
    version: Callable[[Tensor], Any],
    differ: Callable[[Tensor, Tensor], bool],
) -> Any:
    """State runs as a copy, so that a call which updates it can be refused with no harm done.

    The kernels for batch statistics write to their vectors without a new ``version``.
    """
    vectors = {name: x for name, x in weights.items() if x.ndim < 2}
    state = {name: x for name, x in {**vectors, **buffers}.items() if name not in params}
    given = {**params, **{name: x.clone() for name, x in state.items()}}
    own = {**weights, **buffers}
    before = [(name, x, version(x)) for name, x in {**own, **given}.items()]
    with _swapped(layers, {name: (own[name], x) for name, x in given.items()}):
        result = run()
    for name, x, first in before:
        if version(x) != first or (name in state and x.ndim == 1 and differ(state[name], x)):
            raise StateChanged(name)
    return result
