"""NumPy's primitives, on tensors that report."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from autograd.tracer import getval

from sciconfig._backends.contract.primitives import Rule
from sciconfig._backends.numpy import ops as _numpy
from sciconfig._backends.strict import findings, hard_values, tensor
from sciconfig._backends.strict.tensor import Tensor, bare, wrapped
from sciconfig._util import tracing

host_arrays = False
_NATIVE = _numpy.NATIVE.functions()


#: Where each primitive that has a kink is on it.
_KINKS: dict[str, Callable[..., Any]] = {
    "copysign": lambda a, b: a == 0,
    "hypot": lambda a, b: (a == 0) & (b == 0),
    "maximum": operator.eq,
    "minimum": operator.eq,
}
_KINKS.update(dict.fromkeys(("abs", "relu", "sqrt", "i0e", "i1e"), lambda a: a == 0))


def _has_tie(rule: Rule, x: Any) -> Any:
    """Whether equal entries share the gradient of a ``max`` or a ``min``."""
    xs = [Tensor(x)]
    ys = rule.function(*xs)
    shares = bare(rule.vjp(xs, ys, [Tensor(np.ones_like(bare(ys[0])))], [True])[0])
    return (shares > 0) & (shares < 1)


def is_tensor(x: Any) -> bool:
    return type(x) is Tensor


def constant(array: Any, dtype: str | None) -> Tensor:
    # What the runtime gives a loop, such as sampled points, stays an array on TensorFlow 1.
    at = findings.place()
    is_op = at is not None and "".join(at.through[:1]).startswith("_ops")
    return Tensor(_numpy.constant(array, dtype), tensor.IN_GRAPH if is_op else tensor.KNOWN)


def to_numpy(x: Tensor) -> Any:
    x.check_read("numpy")
    if x.stage == tensor.TRACED and tracing.state.depth:
        at = findings.place()
        if at is not None and "".join(at.through[:1]).endswith(":to_numpy"):
            findings.report("traced value", at)
    return getval(x.value)


def _on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: bare(function(*wrapped(arguments)))


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    if rule.name in _KINKS and rule.kind == "elementwise":
        tensor.at_a_kink(_KINKS[rule.name], *xs)
    elif rule.name in ("max", "min"):
        tensor.at_a_kink(functools.partial(_has_tie, rule), *xs)
    parts = {part: _on_arrays(getattr(rule, part)) for part in ("function", "vjp", "jvp")}
    ys: Sequence[Tensor] = wrapped(_numpy.under_rule(rule._replace(**parts), bare(list(xs))))  # type: ignore[arg-type]
    return ys


@functools.cache
def __getattr__(name: str) -> Any:
    found = getattr(_numpy, name, None) or _NATIVE.get(name)
    if found is None or name.startswith("_") or name == "NATIVE":
        raise AttributeError(name)
    if not callable(found):
        return found

    def primitive(*arguments: Any) -> Any:
        if name in hard_values.WITH_CUTS:
            hard_values.check_operands(name, found, *map(getval, bare(arguments)))
        return wrapped(found(*bare(arguments)))

    return primitive
