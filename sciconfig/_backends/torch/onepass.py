"""Records a function through ``__torch_function__``."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch

from sciconfig._backends.recording import calls
from sciconfig._backends.recording.eager import Follower
from sciconfig._backends.recording.program import Node, Recording
from sciconfig._backends.torch.fused import sum_of_squares, through_tanh
from sciconfig._backends.torch.rules import under_rule

__all__ = ["record", "sum_of_squares", "through_tanh"]

_DEFAULTS = {"inplace": False, "approximate": "none"}


def _converted(call: calls.Call) -> Node | None:
    # Other arguments only lend their dtype or shape.
    return call.over("linear", call.name) if call.args and isinstance(call.args[0], Node) else None


_BY_NAME = calls.table(
    {
        calls.arithmetic("add"): "add __add__ __radd__",
        calls.arithmetic("subtract"): "sub subtract __sub__",
        calls.arithmetic("subtract", reflected=True): "rsub __rsub__",
        calls.arithmetic("negative"): "neg negative __neg__",
        calls.arithmetic("multiply"): "mul multiply __mul__ __rmul__",
        calls.arithmetic("divide"): "div divide true_divide __truediv__",
        calls.arithmetic("divide", reflected=True): "__rtruediv__ __rdiv__",
        calls.power: "pow __pow__",
        calls.elementwise: """
            tanh sigmoid sin cos sinh cosh exp sqrt square reciprocal log erf silu gelu abs __abs__
            acos acosh asin asinh atan atan2 atanh tan erfc exp2 expm1 log1p log2 log10 rsqrt expit
            lgamma gammaln digamma softplus logsigmoid logaddexp mish softsign tanhshrink sinc elu
            selu celu relu leaky_relu hardtanh relu6 maximum minimum clamp clip clamp_min clamp_max
            hypot sign __rpow__ addcmul addcdiv lerp
        """,
        calls.matmul: "matmul mm __matmul__",
        calls.bilinear: "bmm mv outer __rmatmul__",
        calls.affine(transposed=True): "linear",
        calls.index: "__getitem__",
        calls.where: "where",
        calls.linear: """
            reshape view flatten unflatten squeeze unsqueeze permute transpose swapaxes movedim t
            expand broadcast_to repeat tile flip roll
            split chunk unbind narrow select index_select gather sum mean cumsum
            clone contiguous float double
        """,
        calls.joined: "cat concat concatenate stack hstack column_stack",
        _converted: "to type_as view_as reshape_as expand_as",
    }
)
_READERS: dict[Any, tuple[str, calls.Reader]] = {
    getattr(space, name): (name, reader)
    for name, reader in _BY_NAME.items()
    for space in (torch.nn.functional, torch.special, torch.Tensor, torch)
    # The method puts its own tensor before the condition.
    if callable(getattr(space, name, None)) and (space, name) != (torch.Tensor, "where")
}
_READERS.update({getattr(torch.Tensor, name).__get__: (name, calls.linear) for name in ("T", "mT")})
_READERS[under_rule] = "under_rule", calls.ruled


class _Follower(Follower):
    def step(self, x: Any) -> Any:
        return x.grad_fn if isinstance(x, torch.Tensor) else None

    def earlier(self, step: Any) -> Iterable[Any]:
        return [each for each, _ in step.next_functions if each is not None]

    def identity(self, step: Any) -> Hashable:
        return id(step)

    def version(self, x: Any) -> Any:
        return x._version if isinstance(x, torch.Tensor) and not x.is_inference() else None

    @staticmethod
    def is_data(x: Any) -> bool:
        return isinstance(x, torch.Tensor) and x.is_floating_point()


class _Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, follower: Follower) -> None:
        super().__init__()
        self.follower = follower
        self.hooked = False

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        name, reader = _READERS.get(function) or (getattr(function, "__name__", "?"), None)
        if any(kind not in (torch.Tensor, torch.nn.Parameter) for kind in types):
            reader = None  # A subclass can give any function another meaning.
        self.hooked |= name == "register_hook"
        options = {
            key: value
            for key, value in kwargs.items()
            if key not in _DEFAULTS or value != _DEFAULTS[key]
        }
        self.follower.saw(name, reader, function, args, options, result)
        return result


def record(f: Callable[[Any], Any], x: Any) -> Recording:
    follower = _Follower(x)
    with _Mode(follower) as mode:
        y = f(x)
    return Recording(Node("unknown", "register_hook", y) if mode.hooked else follower.finish(y), f)
