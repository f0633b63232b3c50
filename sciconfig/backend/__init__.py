"""The ops of ``sciconfig.xp`` under DeepXDE's names and keywords, and the framework's handles.

Importing this module, or looking at an op, loads no framework. The first call of an op does, and
so does reading a dtype or ``lib``.
"""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

from sciconfig._api.namespaces import LazyOps as _Namespace
from sciconfig._api.selection import available_backends as available_backends
from sciconfig._api.selection import get_preferred_backend as get_preferred_backend
from sciconfig._api.selection import set_default_backend as set_default_backend
from sciconfig._backends.contract.primitives import DTYPES
from sciconfig._runtime.state import runtime

if TYPE_CHECKING:
    from sciconfig.backend._functions import *  # noqa: F403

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

_ops = _Namespace(globals())
_HANDLES = ("tf", "torch", "jax", "paddle")

_SELECTION = ("available_backends", "get_preferred_backend", "is_enabled", "set_default_backend")
#: Reading one of these fixes the backend.
_LOADED = (
    "backend_name",
    *_HANDLES,
    "lib",
    "data_type_dict",
    "reverse_data_type_dict",
    "bfloat16",
    *DTYPES,
)

if not TYPE_CHECKING:
    __all__ = [*_SELECTION, *_LOADED, *_ops.names]


def is_enabled(api: str) -> builtins.bool:
    """Whether the backend has this op. Every backend has them all.

    Args:
        api: The name of an op, or of another attribute of this module.

    Returns:
        True or False.
    """
    if api in (*_HANDLES, "bfloat16"):
        return _find(api) is not None
    return api in (*_SELECTION, *_LOADED, *_ops.names)


def _bind_backend() -> None:
    handle = runtime.load().handle
    from sciconfig._ops.dtypes import DtypeNames
    from sciconfig._ops.native import native

    globals().update(
        {"bfloat16": None, **native.dtypes},
        **{name: native.lib if name == handle else None for name in _HANDLES},
        lib=native.lib,
        data_type_dict=dict(native.dtypes),
        reverse_data_type_dict=DtypeNames({v: k for k, v in native.dtypes.items()}),
    )


def _find(name: str) -> Any:
    if name == "backend_name":
        return runtime.backend().name
    if name in _HANDLES and name != runtime.backend().handle:
        return None
    if name not in _LOADED:
        return _ops.find(name)
    _bind_backend()
    return globals()[name]


if not TYPE_CHECKING:  # A visible __getattr__ would make every misspelt op pass the checker.
    __getattr__ = _find


def __dir__() -> list[str]:
    # Completion and help() read each name that is listed, and looking must not fix the backend.
    return sorted([*_SELECTION, *_ops.names, *(_LOADED if runtime.loaded else ())])
