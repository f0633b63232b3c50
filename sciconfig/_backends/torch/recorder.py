"""Records a function through ``__torch_function__``."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from sciconfig._backends.contract.recording import EagerTracer, Node, Reader, Recording, Verdict
from sciconfig._backends.torch import _compat, rules

read = _compat.raw_values

NEEDS_TRACKED_POINTS = True
FORMS = {
    "add": "add __add__ __radd__",
    "subtract": "sub subtract __sub__",
    "reflected subtract": "rsub __rsub__",
    "negative": "neg negative __neg__",
    "multiply": "mul multiply __mul__ __rmul__",
    "divide": "div divide true_divide __truediv__",
    "reflected divide": "__rtruediv__ __rdiv__",
    "power": "pow __pow__",
    "elementwise": """
        reciprocal __abs__ acos acosh asin asinh atan atanh tan erfc exp2 log1p log2 log10 rsqrt
        digamma logsigmoid logaddexp mish softsign tanhshrink sinc celu leaky_relu hardtanh
        relu6 clamp clip clamp_min clamp_max hypot sign __rpow__ addcmul addcdiv lerp
    """,
    "softplus": "softplus",
    "matmul": "matmul mm __matmul__",
    "bilinear": "bmm mv outer einsum __rmatmul__",
    "transposed layer": "linear",
    "index": "__getitem__",
    "where": "where",
    "softmax": "softmax",
    "selection": "amax amin max min",
    "rearranged": """
        view flatten unflatten transpose swapaxes movedim t expand repeat tile split chunk unbind
        narrow select index_select gather sum mean clone contiguous float double T mT real imag
    """,
    "linear": "masked_fill complex avg_pool1d avg_pool2d avg_pool3d",
    "joined": "cat concat concatenate stack hstack column_stack",
    "converted": "to type_as view_as reshape_as expand_as",
}
_DEFAULTS = {"inplace": False, "approximate": "none"}
_SPACES = (torch.fft, torch.linalg, torch.nn.functional, torch.special, torch.Tensor, torch)
_PLAIN = frozenset([torch.Tensor, torch.nn.Parameter])


@functools.lru_cache(maxsize=1)
def _names(reader: Reader) -> dict[Any, str]:
    found = {rules.under_rule: "under_rule"}
    for name in reader.ops:
        for space in _SPACES:
            function = getattr(space, name, None)
            # The method puts its own tensor before the condition.
            if callable(function) and (space, name) != (torch.Tensor, "where"):
                found[function] = name
            elif space is torch.Tensor and hasattr(function, "__set__"):
                found[function.__get__] = name  # type: ignore[union-attr]
    return found


class _Graph:
    def step(self, x: Any) -> Any:
        return x.grad_fn if isinstance(x, torch.Tensor) else None

    def earlier(self, step: Any) -> Iterable[Any]:
        return [each for each, _ in step.next_functions if each is not None]

    identity = staticmethod(id)

    def version(self, x: Any) -> Any:
        return _compat.version(x) if isinstance(x, torch.Tensor) and not x.is_inference() else None

    def is_data(self, x: Any) -> bool:
        return isinstance(x, torch.Tensor) and (x.dtype.is_floating_point or x.dtype.is_complex)


class _Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, tracer: EagerTracer, names: dict[Any, str]) -> None:
        super().__init__()
        self.tracer, self.names = tracer, names
        self.is_hooked = False

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        name = self.names.get(function)
        if name is None:
            self.is_hooked |= function is torch.Tensor.register_hook
            if not isinstance(result, torch.Tensor):  # Anything inside it is found when it is used.
                return result
        if not _PLAIN.issuperset(types):
            name = None  # A subclass can give any function another meaning.
        if kwargs:
            kwargs = {k: x for k, x in kwargs.items() if k not in _DEFAULTS or x != _DEFAULTS[k]}
        self.tracer.saw(name, function, args, kwargs or {}, result)
        return result


def record(f: Callable[[Any], Any], x: Any, reader: Reader) -> Recording:
    x = x.view_as(x) if x.grad_fn is None else x  # A leaf has no step that others could lead to.
    if x.grad_fn is None:
        output = Node("unknown", "points that PyTorch does not track", f(x))
        return Recording(output, rows=lambda: Verdict(False))  # They have no derivative at all.
    tracer = reader.eager_tracer(x, _Graph())
    with _Mode(tracer, _names(reader)) as mode:
        y = f(x)
    return Recording(
        Node("unknown", "register_hook", y) if mode.is_hooked else tracer.finish(y),
        pullback=functools.partial(_pullback, x),
        history=lambda: tracer.history(y),
    )


def _pullback(x: Any, ends: Sequence[Node]) -> Any:
    ys = [end.value for end in ends]
    return (lambda given: torch.autograd.grad(ys, x, given, True, allow_unused=True)[0]), ys


@contextmanager
def unobserved() -> Iterator[None]:
    """Nor is a NaN that is put in on purpose an anomaly."""
    with _compat.outside_all_modes(), torch.autograd.set_detect_anomaly(False):
        yield


def unstack(x: Any) -> Any:
    return x.unbind()


def sum_of_products(terms: Sequence[tuple[float, Any, Any]]) -> Any:
    """The sum of each ``weight * a * b``, in a kernel for each. None is a factor of one."""
    may_write = not torch.is_grad_enabled() and not rules.in_torch_func()
    total, is_ours = sum(weight for weight, a, _ in terms if a is None) or None, False
    for weight, a, b in terms:
        if a is None:
            continue
        if total is None and weight == 1:
            total, is_ours = a if b is None else a * b, may_write and b is not None
            continue
        if not isinstance(total, torch.Tensor):
            total = a.new_full((), total or 0)
        is_ours = is_ours and not _compat.is_zero_tensor(total)
        if b is None:
            total = total.add_(a, alpha=weight) if is_ours else total.add(a, alpha=weight)
        else:
            total = (total.addcmul_ if is_ours else total.addcmul)(a, b, value=weight)
        is_ours = may_write
    return total
