"""Native modules as functions of a pytree of weights."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sciconfig._backends import registry
from sciconfig._backends.contract.modules import Modules, StateChanged, Weight
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._transforms import active, closures
from sciconfig._util import tracing
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError, UnsupportedError

#: During a call a module may hold other weights than its own, which no other thread may see.
_lock = threading.RLock()


def _library(module: Any, caller: str) -> Modules:
    found = registry.modules_for(module)
    if found is None:
        raise InvalidValueError(
            f"{caller} got a {type(module).__module__}.{type(module).__name__}. Pass an instance "
            "of torch.nn.Module, flax.nnx.Module, paddle.nn.Layer, or keras.Layer of Keras 3."
        )
    return found


def _copy(x: Tensor) -> Tensor:
    operands = active.operands()
    return operands.native.copy(operands.native.stop_gradient(operands.tensor(x)))


def _weights(library: Modules, module: Any) -> dict[str, Weight]:
    """They choose the backend if none is chosen, and must belong to it."""
    weights = library.weights(module)
    for value, _ in list(weights.values())[:1]:
        active.load_for(value)
        active.operands().refuse_foreign(value)
    return weights


def _checked(
    caller: str, params: Any, weights: Mapping[str, Weight], needed: Collection[str]
) -> dict[str, Tensor]:
    """The tensors of ``params``. Data from the host takes the dtype and device of its weight."""
    if not isinstance(params, Mapping):
        raise InvalidValueError(
            f"{caller} got a {type(params).__name__} as params. Pass the dict from functional."
        )
    faults = {
        "lacks": [name for name in needed if name not in params],
        "has the unknown": [name for name in params if name not in weights],
    }
    if any(faults.values()):
        told = " and ".join(f"{verb} {show(names)}" for verb, names in faults.items() if names)
        raise InvalidValueError(f"{caller}'s params {told}. Pass {show(list(needed))}.")
    operands, found = active.operands(), {}
    for name, x in params.items():
        own = weights[name].value
        if not operands.native.is_tensor(x):
            dtype = None if operands.holds_complex(x) else operands.dtype_of(own)
            x = operands.tensor(x, dtype, own)
        found[name] = x = operands.tensor(x)
        if tuple(x.shape) != tuple(own.shape) or operands.is_complex(x) > operands.is_complex(own):
            given, wanted = (f"{operands.dtype_of(t)} of shape {list(t.shape)}" for t in (x, own))
            raise InvalidValueError(
                f"{caller}'s params[{name!r}] is {given}, but the module's weight is {wanted}."
            )
    return found


def _apply(module: Any, names: tuple[str, ...], params: Any, /, *args: Any, **kwargs: Any) -> Any:
    library = _library(module, "apply")
    with _lock:
        weights = _weights(library, module)
        closures.note_own_weights(weight.value for weight in weights.values())
        given = _checked("apply", params, weights, names)
        try:
            return library.call(module, given, lambda each: each(*args, **kwargs))
        except StateChanged as state:
            raise UnsupportedError(
                f"The {type(module).__name__} updates its own state in a call ({state}), and apply "
                "would lose that. Use its inference mode, by eval() or training=False, or a layer "
                "that keeps no state, such as a group norm in place of a batch norm."
            ) from None


def functional(module: Any) -> tuple[dict[str, Tensor], Callable[..., Any]]:
    """Split a native module into a pytree of weights and a function of them.

    Args:
        module: A module of ``torch.nn``, flax ``nnx``, Keras 3 or ``paddle.nn``.

    Returns:
        ``(params, apply)``. ``params`` is a dict with a copy of each trainable weight, by name.
        ``apply(params, *args, **kwargs)`` runs the module with them, and leaves its own alone.

    Raises:
        InvalidValueError: If it is no such module, is not built, or belongs to another backend.
        UnsupportedError: From ``apply``, if the call would update the module's state.

    Example:
        >>> sc.set_backend("jax")
        >>> from flax import nnx
        >>> params, apply = sc.functional(nnx.Linear(2, 3, rngs=nnx.Rngs(0)))
        >>> sc.grad(lambda params: apply(params, xp.ones(2)).sum())(params)["bias"].tolist()
        [1.0, 1.0, 1.0]
    """
    with _lock:
        weights = _weights(_library(module, "functional"), module)
        params = {name: _copy(x) for name, (x, is_trainable) in weights.items() if is_trainable}
    # Unlike a closure of ours, a partial shows the module to the guards of jit.
    return params, functools.partial(_apply, module, tuple(params))


def assign(module: Any, params: Mapping[str, Any]) -> None:
    """Copy weights into a native module. Nothing is written unless all of them fit.

    Args:
        module: A module of ``torch.nn``, flax ``nnx``, Keras 3 or ``paddle.nn``.
        params: A tensor or an array for each name that ``functional`` gives. Each takes the dtype
            of its weight.

    Raises:
        InvalidValueError: If a name is missing or unknown, or a shape differs.

    Example:
        >>> sc.set_backend("jax")
        >>> from flax import nnx
        >>> layer = nnx.Linear(1, 1, rngs=nnx.Rngs(0))
        >>> sc.assign(layer, {"kernel": [[2.0]], "bias": [1.0]})
        >>> layer(xp.ones(1)).tolist()
        [3.0]
    """
    tracing.refuse_inside_jit("assign()", "Return the weights, and assign them outside.")
    library = _library(module, "assign")
    with _lock:
        weights = _weights(library, module)
        needed = [name for name, weight in weights.items() if weight.is_trainable]
        operands, copies = active.operands(), {}
        for name, x in _checked("assign", params, weights, needed).items():
            if active.is_traced(x):
                raise InvalidValueError(
                    f"assign's params[{name!r}] has no values yet. Return it from the transform, "
                    "and assign it outside."
                )
            copies[name] = _copy(operands.tensor(x, operands.dtype_of(weights[name].value)))
        library.write(module, copies)
