"""The primitives of the backend in use. Reading the first of them loads it.

Behind each stands the backend's own function, or else the op's default, or else NumPy on the host.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sciconfig._backends.contract.primitives import Primitives, Tensor
from sciconfig._backends.contract.transforms import Transforms
from sciconfig._ops.opdef import OPS, STABLE_FORMS, Function, OpDef
from sciconfig._runtime.state import runtime
from sciconfig.errors import UnsupportedError

_COMPLEX = ("complex64", "complex128")
#: The primitives that the NumPy backend takes from the ops' defaults.
_ON_HOST_ONLY: dict[str, Function] = {
    "contract": lambda x, y, equation: np.einsum(equation, x, y),
    **{
        name: getattr(np, name)
        for name in "add subtract multiply negative less less_equal greater greater_equal".split()
    },
}


def _in_numpy(name: str) -> Function | None:
    from sciconfig._backends.numpy import ops

    found = getattr(ops, name, None) or ops.NATIVE.functions().get(name)
    return found or _ON_HOST_ONLY.get(name)


def _on_host(name: str, contract: Primitives) -> Function:
    def primitive(*arguments: Any) -> Any:
        is_joining = type(arguments[0]) is list
        xs = arguments[0] if is_joining else [x for x in arguments if contract.is_tensor(x)]
        parameters = arguments[1 if is_joining else len(xs) :]

        def compute(*arrays: Any) -> Any:
            function: Any = _in_numpy(name)
            with np.errstate(all="ignore"):
                return function(*([list(arrays)] if is_joining else arrays), *parameters)

        return contract.on_host(compute, xs)

    return primitive


def _by_dtype(op: OpDef, general: Function, special: dict[str, Function]) -> Function:
    """A primitive that is one of the ``special`` functions for the dtypes that they name."""
    chosen: dict[Any, Function] = {}
    argnum, name_of = op.dtype_argnum, _contract().dtype_name

    def for_dtype(dtype: Any) -> Function:
        return chosen.setdefault(dtype, special.get(name_of(dtype) or "", general))

    def primitive(*arguments: Any) -> Tensor:
        x = arguments[argnum]
        dtype = (x[0] if type(x) is list else x).dtype
        return (chosen.get(dtype) or for_dtype(dtype))(*arguments)

    vars(primitive)["for_dtype"] = for_dtype  # For a caller that has read the dtype already.
    return primitive


def _first_of(kernel: Function, general: Function, *arguments: Any) -> Tensor:
    y = kernel(*arguments)
    return general(*arguments) if y is None else y


def _bind(op: OpDef, module: Any, contract: Primitives) -> Function | None:
    """The op's primitive, or None where the contract composes it or there is none."""
    name = op.name

    def with_rule(function: Function) -> Function:
        return op.derivative.attach(name, op.kind, function) if op.derivative else function

    own = getattr(module, name, None) or vars(contract).get(name)
    function = contract.wrap_primitive(own) if own else op.default
    if function is None and any(name in names for names in contract.inaccurate.values()):
        function = partial(getattr(Primitives, name), native)
    if function is None:
        if hasattr(Primitives, name) or _in_numpy(name) is None:
            return None
        return with_rule(_on_host(name, contract))
    if name in contract.partial_kernels:
        function = partial(_first_of, contract.partial_kernels[name], function)
    special = {
        dtype: with_rule(function) for dtype in _COMPLEX if name in contract.own_complex_rules
    }
    for dtype, names in contract.inaccurate.items():
        if name in names:
            special[dtype] = with_rule(partial(STABLE_FORMS[name, dtype[0]], function))
    for dtype, missing in contract.without_kernel.items():
        if name in missing:
            special[dtype] = with_rule(_on_host(name, contract))
    if name in contract.own_rules or (op.always_uses_rule and "under_rule" in vars(contract)):
        assert op.derivative is not None, f"{name} has no rule to run under."
        function = with_rule(function)
    return _by_dtype(op, function, special) if special else function


@cache
def _contract() -> Primitives:
    return Primitives(runtime.load().module("ops"))


class _Native(threading.local):
    """Each thread binds a name once, so that reading it again costs one look-up."""

    _lookup: Callable[[str], Any] | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not hasattr(Primitives, name):
            raise AttributeError(name)
        if self._lookup is not None:
            return self._lookup(name)
        module = runtime.load().module("ops")
        contract = _contract()
        found = None
        if name in OPS:
            found = _bind(OPS[name], module, contract)
        if found is None:
            found = getattr(contract, name, None)
            if getattr(found, "__self__", None) is contract:  # Its parts must have their rules too.
                found = found.__func__.__get__(self)  # type: ignore[union-attr]
        if found is None:
            raise UnsupportedError(f"{module.__name__} has no {name}. Use another backend.")
        return vars(self).setdefault(name, found)


if TYPE_CHECKING:

    class Native(Primitives):
        def __getattr__(self, name: str) -> Any: ...

    native: Native
else:
    native = _Native()


@contextmanager
def override_primitives(lookup: Callable[[str], Any]) -> Iterator[None]:
    """Have ``native.name`` be ``lookup(name)`` in this thread, to run a rule on symbols."""
    bound = vars(native)
    kept = dict(bound)
    bound.clear()
    bound["_lookup"] = lookup
    try:
        yield
    finally:
        bound.clear()
        bound.update(kept)


@cache
def transforms() -> Transforms:
    """The backend's derivatives and compiler."""
    return Transforms(runtime.load().module("transforms"))
