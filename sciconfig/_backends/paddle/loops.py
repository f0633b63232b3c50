"""Paddle's steps that run again. Its loops and branches are Python's, and it has no batching."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import paddle

from sciconfig._backends.contract.loops import Step
from sciconfig._backends.contract.primitives import Rule
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.paddle import engine, repairs, transforms
from sciconfig._backends.shared.recompute import NOT_REPEATED, check_repeated
from sciconfig._util.messages import warn
from sciconfig.errors import InvalidValueError


class _Thread(threading.local):
    #: The work of the step that ran again last.
    made: dict[int, Any] = {}  # noqa: RUF012
    #: Paddle has one pair of hooks, so a scan within a step that is forgotten leaves them alone.
    is_hooked = False


_thread = _Thread()


@contextmanager
def _hooks(save: Any, recall: Any) -> Iterator[None]:
    _thread.is_hooked = True
    try:
        with paddle.autograd.saved_tensors_hooks(save, recall):
            yield
    finally:
        _thread.is_hooked = False


def _values(x: Any) -> Any:
    x = x.detach()
    return (x.astype("float32") if x.dtype == paddle.bfloat16 else x).numpy()


def _forgetting(run: Any) -> tuple[Tensors, Tensors]:
    """``run()``, with what it saves for the backward pass made again when that asks for it."""
    places = itertools.count()
    first: list[Any] = []
    made: dict[int, Any] = {}

    def recall(place: int) -> Any:
        if place not in made:
            saved: Tensors = []
            keep = lambda x: saved.append(x.detach())  # noqa: E731
            with paddle.enable_grad(), _hooks(keep, lambda x: x):
                check_repeated(first[1], list(itertools.chain(*run())), _values)
            if len(saved) != first[0]:
                raise InvalidValueError(NOT_REPEATED)
            _thread.made.clear()
            _thread.made = made
            made.update(enumerate(saved))
        return made[place]

    with _hooks(lambda _: next(places), recall):
        after, ys = run()
    first += [next(places), [y.detach() for y in (*after, *ys)]]
    return after, ys


def users_rule(rule: Rule) -> Rule:
    return rule._replace(pull=engine.reentrant(transforms.tape.as_nested(rule.pull)))


def checkpointed(step: Step) -> Step:
    as_now = transforms.tape.as_now()
    can_repeat: list[bool] = []

    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        def run() -> tuple[Tensors, Tensors]:
            with as_now(), repairs.nestable():  # Both runs must save the same tensors.
                return step(carry, x)

        if not can_repeat:
            before = engine.passes()
            result = run()
            can_repeat.append(engine.passes() == before)
            if not can_repeat[0]:
                warn(
                    "scan ignores checkpoint = True and keeps all its work: on Paddle, a step that "
                    "takes a derivative cannot run again."
                )
            return result
        return _forgetting(run) if can_repeat[0] and not _thread.is_hooked else run()

    return call
