"""The ``accelerate`` decorator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError
from sciconfig.kernels._arguments import Parameters
from sciconfig.kernels._dispatch import DECLINED, METHOD_MARK, KernelDispatcher, ShapeFn

_F = TypeVar("_F", bound=Callable[..., Any])

#: "auto" runs the generated kernels alone.
_PLAIN_MODES = ("auto", "off")
_USAGE = "Write @accelerate(), with its parentheses, right above the def."


def _check_shape_fn(shape_fn: Any) -> None:
    try:
        inspect.signature(shape_fn).bind((), {})
    except ValueError:
        pass  # It is callable, and keeps its signature to itself.
    except TypeError:
        raise InvalidValueError(
            f"shape_fn = {show(shape_fn)} is not a function of (args, kwargs). {_USAGE}"
        ) from None


def accelerate(
    shape_fn: ShapeFn | None = None,
    namedtuple_data: bool = False,
    include_args: Iterable[int] | int | None = None,
    include_kwargs: Iterable[str] | None = None,
    is_cls_method: bool = False,
) -> Callable[[_F], _F]:
    """Let a kernel replace a function while the ``kernels`` setting is on.

    Args:
        shape_fn: ``shape_fn(args, kwargs)`` gives the tuple that the kernel is built from. By
            default that is the shapes of the tensor arguments.
        namedtuple_data: Whether to spread the first argument's fields.
        include_args: The positions that the kernel receives, not counting ``self``.
        include_kwargs: The names that it receives.
        is_cls_method: Whether to drop ``self``, and name the kernel after the class.

    Returns:
        A decorator for the plain function.
    """
    if shape_fn is not None:
        _check_shape_fn(shape_fn)

    def decorate(*given: Any, **more: Any) -> Any:
        if len(given) != 1 or more or not callable(given[0]) or isinstance(given[0], staticmethod):
            raise InvalidValueError(f"accelerate got {show(given)}, not one function. {_USAGE}")
        (f,), current = given, runtime.current
        parameters = Parameters(
            f, include_args, include_kwargs, bool(namedtuple_data), bool(is_cls_method)
        )
        dispatch = KernelDispatcher(f, shape_fn, parameters).call

        @functools.wraps(f)
        def accelerated(*args: Any, **kwargs: Any) -> Any:
            result = DECLINED if current["kernels"] in _PLAIN_MODES else dispatch(args, kwargs)
            return f(*args, **kwargs) if result is DECLINED else result

        if is_cls_method:
            setattr(accelerated, METHOD_MARK, True)
        return accelerated

    return cast("Callable[[_F], _F]", decorate)
