"""``check_nans`` on PyTorch, whose anomaly mode sees neither the forward pass nor an infinity."""

from __future__ import annotations

import cmath
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from sciconfig._backends.contract.settings import Undo
from sciconfig._backends.shared.nans import not_finite, users_line
from sciconfig._backends.torch import _compat, rules


def _values(tree: Any) -> Iterator[Any]:
    if isinstance(tree, (list, tuple)):
        for item in tree:
            yield from _values(item)
    elif isinstance(tree, (torch.Tensor, float, complex)):
        yield tree


def _is_finite(x: Any) -> bool:
    if not isinstance(x, torch.Tensor):
        return cmath.isfinite(x)
    try:
        return bool(x.detach().isfinite().all())
    except RuntimeError:  # It has no values that Python can read, as under torch.vmap.
        return True


def _steps(values: Sequence[Any]) -> list[Any]:
    return [x.grad_fn for x in values if isinstance(x, torch.Tensor)]


class _NanCheckMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    is_on = True

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        op = args[0].name if function is rules.under_rule else getattr(function, "__name__", "")
        operands = list(_values([args, list(kwargs.values())]))
        older = _steps(operands)
        # These only hand over values, or memory, that were there before.
        computes = older and "empty" not in op and op != "__get__"
        if not (self.is_on and computes and all(map(_is_finite, operands))):
            return function(*args, **kwargs)
        result = function(*args, **kwargs)
        self._check(op.strip("_"), users_line(), older, list(_values(result)))
        return result

    def _check(self, op: str, line: str, older: list[Any], results: list[Any]) -> None:
        """Look at the results now, and have the backward pass look at their derivatives."""
        if not all(map(_is_finite, results)):
            raise not_finite(op, line)
        name = op if op.startswith("The ") else f"The derivative of {op}"
        pending = _steps(results)
        while pending:
            step = pending.pop()
            if step and step.next_functions and step not in older and __name__ not in step.metadata:
                step.metadata[__name__] = True
                step.register_hook(functools.partial(self._after, name, line))
                pending += [parent for parent, _ in step.next_functions]

    def _after(self, op: str, line: str, gradients: Any, cotangents: Any) -> None:
        given = list(_values(cotangents))
        if self.is_on and all(map(_is_finite, given)):
            self._check(op, line, _steps(given), list(_values(gradients)))


def turn_on() -> Undo:
    watch = _NanCheckMode()
    watch.__enter__()

    def turn_off() -> None:
        watch.is_on = False
        # Modes come off in order. Beneath another, or in another thread, it stays and does nothing.
        if _compat.is_innermost_mode(watch):
            watch.__exit__(None, None, None)

    return turn_off
