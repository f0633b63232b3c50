"""Tensors and ops that mean the same on every backend.

Importing this module loads no framework. The first use of an op, a dtype or ``lib`` does, and
binds them all here.
"""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

from sciconfig._api.selection import (
    available_backends,
    get_preferred_backend,
    set_default_backend,
)
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import suggest

if TYPE_CHECKING:
    from sciconfig._ops.api import *  # noqa: F403

backend_name: str
#: The framework's module.
lib: Any
#: Each is ``lib`` while its backend is in use, and None otherwise.
tf: Any
torch: Any
jax: Any
paddle: Any
data_type_dict: dict[str, Any]
reverse_data_type_dict: dict[Any, str]
float16: Any
float32: Any
float64: Any
uint8: Any
int8: Any
int16: Any
int32: Any
int64: Any
bool: Any
#: None on a backend that has no such type.
bfloat16: Any

_HANDLES = ("tf", "torch", "jax", "paddle")

# ruff: noqa: F405
__all__ = [
    "available_backends", "backend_name", "get_preferred_backend", "is_enabled",
    "set_default_backend", "lib", "tf", "torch", "jax", "paddle", "data_type_dict",
    "reverse_data_type_dict", "bfloat16", "float16", "float32", "float64", "uint8", "int8",
    "int16", "int32", "int64", "bool", "Variable", "as_real", "as_tensor", "cast", "eye",
    "from_numpy", "is_gpu_available", "is_tensor", "ndim", "ones", "ones_like", "shape", "size",
    "sparse_tensor", "stop_gradient", "to_numpy", "zeros", "zeros_like", "abs", "atan2", "clip",
    "cos", "cosh", "elu", "erf", "exp", "gelu", "lgamma", "log", "maximum", "minimum", "pow",
    "relu", "selu", "sigmoid", "silu", "sin", "sinh", "softplus", "sqrt", "square", "tanh",
    "where", "l1_l2_regularization", "l1_regularization", "l2_regularization", "matmul", "norm",
    "solve", "sparse_dense_matmul", "cumsum", "max", "mean", "min", "prod", "reduce_max",
    "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum", "sum", "broadcast_to", "concat",
    "expand_dims", "reshape", "reverse", "roll", "squeeze", "stack", "transpose",
]  # fmt: skip


def is_enabled(api: str) -> builtins.bool:
    """Whether the backend has this op. Every backend has them all."""
    return api in __all__ and (api not in (*_HANDLES, "bfloat16") or _find(api) is not None)


def _bind() -> None:
    handle = runtime.load().handle
    from sciconfig._ops import api, operands

    native = operands.native
    globals().update(
        {"bfloat16": None, **native.dtypes},
        **{name: getattr(api, name) for name in api.__all__},
        **{name: native.lib if name == handle else None for name in _HANDLES},
        lib=native.lib,
        data_type_dict=dict(native.dtypes),
        reverse_data_type_dict=operands.DtypeNames({v: k for k, v in native.dtypes.items()}),
    )


def _find(name: str) -> Any:
    if name == "backend_name":
        return runtime.backend().name
    if name in _HANDLES and name != runtime.backend().handle:
        return None
    if name not in __all__:
        raise AttributeError(
            f"module {__name__!r} has no attribute {name!r}. {suggest(name, __all__)}".strip()
        )
    if name not in globals():
        _bind()
    return globals()[name]


if not TYPE_CHECKING:  # A visible __getattr__ would make every misspelt op pass the checker.
    __getattr__ = _find


def __dir__() -> list[str]:
    return sorted(__all__)
