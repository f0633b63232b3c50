"""Random numbers from keys, as in ``jax.random``, with JAX's values on every backend.

A draw is a pure function of its key, so it works inside ``jit``, ``scan`` and ``vmap``. Importing
this module loads no framework.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sciconfig._util.hints import no_attribute

if TYPE_CHECKING:
    from sciconfig.random._continuous import exponential, normal, truncated_normal, uniform
    from sciconfig.random._discrete import bernoulli, rademacher, randint
    from sciconfig.random._keys import fold_in, key, split
    from sciconfig.random._selection import categorical, choice, permutation

__all__ = [
    "bernoulli",
    "categorical",
    "choice",
    "exponential",
    "fold_in",
    "key",
    "normal",
    "permutation",
    "rademacher",
    "randint",
    "split",
    "truncated_normal",
    "uniform",
]


def _find(name: str) -> Any:
    """Late, since NumPy reads its thread limits as it is imported."""
    if name not in __all__:
        raise no_attribute(__name__, name, __all__)
    for home in ("_keys", "_continuous", "_discrete", "_selection"):
        found = vars(import_module(f"{__name__}.{home}"))
        globals().update({each: found[each] for each in __all__ if each in found})
    return globals()[name]


if not TYPE_CHECKING:
    __getattr__ = _find


def __dir__() -> list[str]:
    return list(__all__)
