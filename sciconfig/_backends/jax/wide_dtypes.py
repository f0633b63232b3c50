"""Keeps 64-bit values on JAX while its default dtypes have 32 bits.

JAX 0.10 can hold a 64-bit dtype that is asked for by name. It still narrows every NumPy array and
Python number that meets one, also inside its own functions, so those run with x64 switched on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.jax import precision
from sciconfig.errors import UnsupportedError

Function = Callable[..., Any]

WIDE = frozenset(map(np.dtype, ("int64", "uint64", "float64", "complex128")))
_OPTION = "jax_explicit_x64_dtypes"


def _mode() -> str:
    return str(getattr(getattr(jax.config, _OPTION, None), "name", "")).lower()


def allow() -> bool:
    """Have JAX hold them, unless this version cannot, or the program has chosen errors."""
    if _mode() == "warn":
        jax.config.update(_OPTION, "allow")
    return _mode() == "allow"


def are_held() -> bool:
    return bool(jax.config.jax_enable_x64) or _mode() == "allow"


def keeping_precision(function: Function) -> Function:
    """``function``, which runs with x64 on if its first argument has 64 bits."""
    if not hasattr(jax.config, _OPTION):
        return function

    def keeping(*arguments: Any, **keywords: Any) -> Any:
        x = arguments[0] if arguments else None
        first = x[0] if type(x) in (list, tuple) and x else x
        if getattr(first, "dtype", None) not in WIDE or jax.config.jax_enable_x64:
            return function(*arguments, **keywords)
        with x64_for([first]):
            return function(*arguments, **keywords)

    return keeping


@contextmanager
def x64_for(xs: Iterable[Tensor]) -> Iterator[None]:
    """Switch x64 on in this thread if one of these needs it. Our default float stays."""
    if jax.config.jax_enable_x64 or _mode() != "allow" or WIDE.isdisjoint(x.dtype for x in xs):
        yield
        return
    precision.borrowed.x64 = True
    try:
        with jax.enable_x64(True):
            yield
    finally:
        precision.borrowed.x64 = False


def check_range(array: Any) -> None:
    if array.dtype not in WIDE or are_held():
        return
    with np.errstate(all="ignore"):
        narrow = array.astype(jax.dtypes.canonicalize_dtype(array.dtype))
    changed = array[(narrow != array) & (array == array)]
    if changed.size:
        raise UnsupportedError(
            f"{changed[0]} does not fit {narrow.dtype}, and this JAX has no {array.dtype} unless "
            "float64 is the default. Call set_default_float('float64'), convert the data with "
            "as_real, or use JAX 0.10 or later."
        )


def pure_callback(function: Function, shapes: list[Any], xs: list[Tensor], **options: Any) -> Any:
    """``jax.pure_callback`` of lists, which 64-bit values cross as 32-bit words."""

    def to_words(x: Tensor) -> Tensor:
        return x[..., None].view(np.uint32) if x.dtype in WIDE else x

    def from_words(x: Tensor, dtype: Any) -> Tensor:
        return x.view(dtype)[..., 0] if dtype in WIDE else x

    dtypes = [x.dtype for x in xs]

    def on_words(*words: Any) -> list[Any]:
        ys = function([from_words(np.array(x, order="C"), d) for x, d in zip(words, dtypes)])
        return [to_words(np.asarray(y, order="C")) for y in ys]

    as_words = [
        jax.ShapeDtypeStruct((*y.shape, y.dtype.itemsize // 4), np.uint32) if y.dtype in WIDE else y
        for y in shapes
    ]
    ys = jax.pure_callback(on_words, as_words, *map(to_words, xs), **options)
    return [from_words(y, like.dtype) for y, like in zip(ys, shapes)]
