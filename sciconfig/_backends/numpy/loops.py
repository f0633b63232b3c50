"""NumPy's steps that run again. Its loops and branches are Python's, and it has no batching."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import autograd.numpy as anp
from autograd.core import add_outgrads
from autograd.tracer import getval, isbox, new_box
from autograd.util import toposort

from sciconfig._backends.contract.loops import Step
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.numpy import transforms
from sciconfig._backends.numpy._compat import box_level, box_node, box_value, unbox
from sciconfig._backends.shared.remat import NOT_REPEATED, check_repeated
from sciconfig.errors import InvalidValueError


def _backpropagate(ys: Tensors, cotangents: Tensors, made: set[Any]) -> dict[Any, Any]:
    """The gradient at each older node that the nodes in ``made`` lead to."""
    start = transforms.node([box_node(y) for y in ys], lambda _: cotangents)
    made, totals = {start, *made}, {start: (None, False)}
    for node in toposort(start, lambda node: node.parents if node in made else ()):
        if node in made:
            for parent, g in zip(node.parents, node.vjp(totals.pop(node)[0])):
                totals[parent] = add_outgrads(totals.get(parent), g)
    return {node: total for node, (total, _) in totals.items()}


def _rematerialized(run: Callable[[], Tensors]) -> Tensors:
    """``run()``, as one node of the innermost reverse pass, which calls it again."""
    with transforms.new_nodes() as made:
        ys = run()
    level = max([box_level(y) for y in ys if isbox(y)], default=None)
    places = [i for i, y in enumerate(ys) if level is not None and unbox(y, level)[1] in made]
    if not places:
        return ys
    start = transforms.node([box_node(ys[i]) for i in places], None)
    reached = toposort(start, lambda node: node.parents if node is start or node in made else ())
    older = [node for node in reached if node is not start and node not in made]
    first = [getval(y) for y in ys]
    #: The cotangent of each result, by thread and place.
    arrived: dict[tuple[int, int], Any] = {}

    def again(_: Any) -> Tensors:
        with transforms.new_nodes() as made:
            ys = run()
        check_repeated(first, ys, getval)
        keys = [(threading.get_ident(), i) for i in places]
        given = [
            arrived.pop(key) if key in arrived else anp.zeros_like(first[key[1]]) for key in keys
        ]
        totals = _backpropagate([ys[i] for i in places], given, made)
        if totals.keys() != set(older):
            raise InvalidValueError(NOT_REPEATED)
        return [totals[node] for node in older]

    def collect(i: int, g: Any) -> tuple[float]:
        arrived[threading.get_ident(), i] = g
        return (0.0,)

    whole = transforms.node(older, again)
    return [
        new_box(box_value(y), level, transforms.node([whole], partial(collect, i)))
        if i in places
        else y
        for i, y in enumerate(ys)
    ]


def checkpointed(step: Step) -> Step:
    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        ys = _rematerialized(lambda: [y for part in step(carry, x) for y in part])
        return ys[: len(carry)], ys[len(carry) :]

    return call
