"""The functions that change settings. Each is one write: all of it happens, or none."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Entry, Level, from_code
from sciconfig.errors import UnsupportedError

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _set(call: str, **settings: Any) -> None:
    runtime.write(from_code(settings, call))


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def configure(**settings: Any) -> None:
    """Apply several settings, all or none. With none, load the backend and apply the sources."""
    if settings:
        _set("configure", **settings)
    else:
        runtime.load()


def set_defaults(**settings: Any) -> None:
    """Give values that every other source overrides. This never loads or fixes the backend."""
    runtime.write(from_code(settings, "set_defaults", Level.DEFAULT))


class _Override:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._open: list[AbstractContextManager[None]] = []

    def __enter__(self) -> None:
        block = runtime.override(self._entries)
        block.__enter__()
        self._open.append(block)

    def __exit__(self, *error: Any) -> None:
        self._open.pop().__exit__(*error)

    def __call__(self, function: _Function) -> _Function:
        import inspect

        kinds = (
            inspect.isgeneratorfunction,
            inspect.iscoroutinefunction,
            inspect.isasyncgenfunction,
        )
        if any(is_kind(function) for is_kind in kinds):
            raise UnsupportedError(
                f"override() cannot decorate {function.__name__}, whose body runs after the call "
                "returns. Put a `with sciconfig.override(...)` block inside it."
            )

        @functools.wraps(function)
        def overridden(*args: Any, **kwargs: Any) -> Any:
            with runtime.override(self._entries):
                return function(*args, **kwargs)

        return cast(_Function, overridden)


def override(**settings: Any) -> _Override:
    """Apply settings for the length of a ``with`` block, or of each call to a decorated function.

    Their values and sources come back afterwards, and so do the generators' states if it set
    ``random_seed``. A setting with a deadline is refused.
    """
    return _Override(from_code(settings, "override"))


def set_backend(name: str) -> None:
    """Choose the framework, before its first use. This imports nothing."""
    _set("set_backend", backend=name)


def default_float() -> str:
    """The name of the type that new tensors get. Under mixed precision it is that of ``real``."""
    return runtime.float_name()


def set_default_float(value: Any) -> None:
    """Set the type of new tensors and layers: float16, bfloat16, float32, float64 or mixed."""
    _set("set_default_float", default_float=value)


def set_random_seed(seed: Any, deterministic: bool | str | None = None) -> None:
    """Seed every generator, or with None go back to fresh entropy.

    A seed also turns on the framework's deterministic mode, unless ``deterministic`` is False.
    """
    _set("set_random_seed", random_seed=seed, **_given(deterministic=deterministic))


def set_deterministic(mode: bool | str = True) -> None:
    """Turn the framework's deterministic mode on or off. With "auto" it follows the seed."""
    _set("set_deterministic", deterministic=mode)


def enable_xla_jit(mode: bool | None = True) -> None:
    """Compile ``jit`` functions with XLA, or stop doing so."""
    # None is what ``xla_jit`` reads as on TensorFlow once it is off.
    _set("enable_xla_jit", xla_jit=False if mode is None else mode)


def disable_xla_jit() -> None:
    """Stop compiling with XLA. TensorFlow's auto-clustering still works."""
    _set("disable_xla_jit", xla_jit=False)


def set_default_autodiff(value: str) -> None:
    """Set the mode of ``jacobian``, ``hessian`` and ``laplacian``: reverse or forward."""
    _set("set_default_autodiff", autodiff=value)


def set_parallel_scaling(scaling_mode: str | None) -> None:
    """Choose whether each rank samples n points (weak), or all ranks share n (strong)."""
    _set("set_parallel_scaling", parallel_scaling=scaling_mode)


def set_visible_devices(devices: Any) -> None:
    """Choose GPUs by id within the inherited mask, or "cpu", "gpu", "all", "auto", "auto:N"."""
    _set("set_visible_devices", devices=devices)


def set_gpu_memory(limit: Any, preallocate: bool | None = None) -> None:
    """Cap each GPU's memory at a fraction, a size such as "4GiB", or ``id:size`` pairs in MiB."""
    _set("set_gpu_memory", gpu_memory=limit, **_given(gpu_preallocate=preallocate))


def set_num_threads(intra_op: int | None = None, inter_op: int | None = None) -> None:
    """Limit the CPU threads within an op, and between ops. 0 is automatic; None leaves one be."""
    _set("set_num_threads", **_given(intra_op_threads=intra_op, inter_op_threads=inter_op))
