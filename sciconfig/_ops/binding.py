"""Chooses what stands behind a row's primitive on the backend in use.

In order: the backend's own function, the row's default, and NumPy's function on the host.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Primitives, Tensor
from sciconfig._ops.row import Function, Row

_COMPLEX = ("complex64", "complex128")
#: The primitives that the NumPy backend takes from their rows' defaults.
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


def _by_dtype(
    row: Row, usual: Function, others: dict[str, Function], name_of: Callable[[Any], Any]
) -> Function:
    chosen: dict[Any, Function] = {}
    place = row.deciding_operand

    def primitive(*arguments: Any) -> Tensor:
        x = arguments[place]
        dtype = (x[0] if type(x) is list else x).dtype
        function = chosen.get(dtype) or chosen.setdefault(dtype, others.get(name_of(dtype), usual))
        return function(*arguments)

    return primitive


def bound(row: Row, module: Any, contract: Primitives) -> Function | None:
    """The row's primitive, or None where the contract composes it or there is none."""
    name = row.name

    def ruled(function: Function) -> Function:
        if row.derivative is None:
            return function
        return row.derivative.attach(name, row.kind, function)

    function = getattr(module, name, None) or vars(contract).get(name) or row.default
    if function is None:
        if hasattr(Primitives, name) or _in_numpy(name) is None:
            return None
        return ruled(_on_host(name, contract))
    others = {
        **dict.fromkeys(_COMPLEX if name in contract.own_complex_rules else (), ruled(function)),
        **{
            dtype: ruled(_on_host(name, contract))
            for dtype, lacking in contract.without_kernel.items()
            if name in lacking
        },
    }
    if name in contract.own_rules or (row.always_ruled and "under_rule" in vars(contract)):
        assert row.derivative is not None, f"{name} has no rule to run under."
        function = ruled(function)
    if not others:
        return function
    guarded = _by_dtype(row, function, others, contract.dtype_name)
    if contract.raises_without_kernel and name not in contract.own_complex_rules:
        vars(guarded)["usual"] = function
    return guarded
