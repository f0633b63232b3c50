"""The functions that change settings. Each is one write: all of it happens, or none."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, cast

from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Entry, Level, from_code
from sciconfig.errors import UnsupportedError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from sciconfig._api.keywords import Settings

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _set(call: str, **settings: object) -> None:
    runtime.write(from_code(settings, call))


def _given(**settings: object) -> dict[str, object]:
    return {name: value for name, value in settings.items() if value is not None}


def configure(**settings: Unpack[Settings]) -> None:
    """Apply several settings, all or none. With none, load the backend and apply the sources.

    Args:
        **settings: Values by name, such as ``default_float="float64", random_seed=0``.

    Raises:
        InvalidValueError: If a name or a value makes no sense.
        UnsupportedError: If this backend or machine cannot honour a value.
        TooLateError: If a setting's deadline has passed.

    Example:
        >>> sc.configure(default_float="float64", random_seed=0)
        >>> sc.random_seed
        0
    """
    if settings:
        _set("configure", **settings)
    else:
        runtime.load()


def set_defaults(**settings: Unpack[Settings]) -> None:
    """Give values that every other source overrides. This never loads or fixes the backend.

    Args:
        **settings: Values by name, as for ``configure``.

    Raises:
        InvalidValueError: If a name or a value makes no sense.

    Example:
        >>> sc.set_defaults(default_float="float64")
        >>> sc.default_float()
        'float64'
    """
    runtime.write(from_code(settings, "set_defaults", Level.DEFAULT))


class Override:
    """What ``override`` returns: a context manager, and a decorator."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._tickets: list[object] = []

    def __enter__(self) -> None:
        ticket = object()
        try:
            self._tickets.append(ticket)
            runtime.begin_override(ticket, self._entries)
        except BaseException:  # Ctrl-C may come just after the settings have changed.
            self._end(ticket)
            raise

    def __exit__(self, *error: object) -> None:
        ticket = self._tickets[-1]
        try:
            self._end(ticket)
        finally:  # One Ctrl-C cannot interrupt both tries.
            self._end(ticket)

    def _end(self, ticket: object) -> None:
        if ticket in self._tickets:
            runtime.end_override(ticket)
            self._tickets.remove(ticket)

    def __del__(self) -> None:
        """Ctrl-C may keep Python from entering ``__exit__`` at all."""
        for ticket in self._tickets[::-1]:
            self._end(ticket)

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
        entries = self._entries

        @functools.wraps(function)
        def overridden(*args: Any, **kwargs: Any) -> Any:
            ticket = object()
            try:
                try:
                    runtime.begin_override(ticket, entries)
                    return function(*args, **kwargs)
                finally:
                    runtime.end_override(ticket)
            finally:  # One Ctrl-C cannot interrupt both tries.
                runtime.end_override(ticket)

        return cast(_Function, overridden)


def override(**settings: Unpack[Settings]) -> Override:
    """Apply settings for the length of a ``with`` block, or of each call to a decorated function.

    Their values and sources come back afterwards, and so do the generators' states if it set
    ``random_seed``.

    Args:
        **settings: Values by name, as for ``configure``. A setting with a deadline is refused.

    Returns:
        A context manager that is also a decorator.

    Raises:
        ConfigError: As ``configure`` does, and for a setting with a deadline.

    Example:
        >>> with sc.override(default_float="float64"):
        ...     sc.default_float()
        'float64'
        >>> sc.default_float()
        'float32'
    """
    return Override(from_code(settings, "override"))


def set_backend(name: str) -> None:
    """Choose the framework, before its first use. This imports nothing.

    Args:
        name: numpy, pytorch, jax, tensorflow, tensorflow.compat.v1, paddle, or an outside backend.

    Raises:
        InvalidValueError: If no backend has that name.
        BackendUnavailableError: If its framework is not installed.
        TooLateError: If another backend is already in use.

    Example:
        >>> sc.set_backend("numpy")
        >>> sc.backend_name
        'numpy'
    """
    _set("set_backend", backend=name)


def default_float() -> str:
    """The type that new tensors get. This loads the backend.

    Returns:
        Its name, such as ``"float64"``. Under mixed precision it is that of ``real``.

    Raises:
        ConfigError: If the backend cannot be loaded with the settings given.

    Example:
        >>> sc.default_float()
        'float32'
    """
    return runtime.float_name()


def set_default_float(value: object) -> None:
    """Set the type of new tensors and layers.

    Args:
        value: float16, bfloat16, float32, float64 or mixed, or any package's object for the type.

    Raises:
        InvalidValueError: If the value makes no sense.
        UnsupportedError: If this backend or machine cannot honour it.

    Example:
        >>> sc.set_default_float("float64")
        >>> sc.to_numpy(xp.ones(2)).dtype
        dtype('float64')
    """
    _set("set_default_float", default_float=value)


def set_random_seed(
    seed: SupportsIndex | str | None, deterministic: bool | str | None = None
) -> None:
    """Seed every generator.

    Args:
        seed: An integer from 0 to 2**32 - 1, or None to go back to fresh entropy.
        deterministic: A seed also turns on the framework's deterministic mode, unless this is
            False.

    Raises:
        InvalidValueError: If the seed is not such an integer.

    Example:
        >>> sc.set_random_seed(0)
        >>> first = sc.rng().random()
        >>> sc.set_random_seed(0)
        >>> sc.rng().random() == first
        True
    """
    _set("set_random_seed", random_seed=seed, **_given(deterministic=deterministic))


def set_deterministic(mode: bool | int | str = True) -> None:
    """Turn the framework's deterministic mode on or off.

    Args:
        mode: True, False, or ``"auto"`` to follow the seed.

    Raises:
        InvalidValueError: If the value makes no sense.
        UnsupportedError: If this backend or machine cannot honour it.
        TooLateError: If the framework has already started.

    Example:
        >>> sc.set_deterministic(True)
        >>> sc.deterministic
        True
    """
    _set("set_deterministic", deterministic=mode)


def enable_xla_jit(mode: bool | int | str | None = True) -> None:
    """Compile ``jit`` functions with XLA, or stop doing so.

    Args:
        mode: Whether to compile.

    Raises:
        UnsupportedError: If this backend cannot do as asked.

    Example:
        >>> if sc.backend_name in ("jax", "tensorflow"):
        ...     sc.enable_xla_jit()
    """
    # None is what ``xla_jit`` reads as on TensorFlow once it is off.
    _set("enable_xla_jit", xla_jit=False if mode is None else mode)


def disable_xla_jit() -> None:
    """Stop compiling with XLA. TensorFlow's auto-clustering still works.

    Raises:
        UnsupportedError: On JAX, which always compiles with XLA.

    Example:
        >>> sc.disable_xla_jit()
        >>> sc.xla_jit
        False
    """
    _set("disable_xla_jit", xla_jit=False)


def set_default_autodiff(value: str) -> None:
    """Set the mode of ``jacobian``, ``hessian`` and ``laplacian``.

    Args:
        value: reverse or forward.

    Raises:
        InvalidValueError: For any other value.

    Example:
        >>> sc.set_default_autodiff("forward")
        >>> sc.autodiff
        'forward'
    """
    _set("set_default_autodiff", autodiff=value)


def set_parallel_scaling(scaling_mode: str | None) -> None:
    """Choose how several ranks divide the points that they sample.

    Args:
        scaling_mode: weak, where each rank samples n points, or strong, where all share n.

    Raises:
        InvalidValueError: For any other value.

    Example:
        >>> sc.set_parallel_scaling("strong")
        >>> sc.parallel_scaling
        'strong'
    """
    _set("set_parallel_scaling", parallel_scaling=scaling_mode)


def set_visible_devices(devices: object) -> None:
    """Choose the GPUs, before the first is used.

    Args:
        devices: Ids within the inherited mask, or cpu, gpu, mps, all, auto or auto:N.

    Raises:
        InvalidValueError: If the value makes no sense.
        UnsupportedError: If this backend or machine cannot honour it.
        TooLateError: If the framework has already started.

    Example:
        >>> sc.set_visible_devices("cpu")
        >>> sc.configure()
        >>> sc.list_devices()
        []
    """
    _set("set_visible_devices", devices=devices)


def set_gpu_memory(limit: object, preallocate: bool | str | None = None) -> None:
    """Cap each GPU's memory, before the first is used.

    Args:
        limit: A fraction, a size such as ``"4GiB"``, or ``id:size`` pairs in MiB.
        preallocate: Whether to take the memory at the start. None leaves that as it is.

    Raises:
        InvalidValueError: If the value makes no sense.
        UnsupportedError: If this backend or machine cannot honour it.
        TooLateError: If the framework has already started.

    Example:
        >>> if sc.list_devices():
        ...     sc.set_gpu_memory("4GiB")
    """
    _set("set_gpu_memory", gpu_memory=limit, **_given(gpu_preallocate=preallocate))


def set_num_threads(
    intra_op: SupportsIndex | str | None = None, inter_op: SupportsIndex | str | None = None
) -> None:
    """Limit the CPU threads. For each count, 0 is automatic and None leaves it be.

    Args:
        intra_op: The threads within one op, BLAS included.
        inter_op: The threads that run separate ops side by side.

    Raises:
        InvalidValueError: If the value makes no sense.
        UnsupportedError: If this backend or machine cannot honour it.
        TooLateError: If the framework has already started.

    Example:
        >>> sc.set_num_threads(1)
        >>> sc.intra_op_threads
        1
    """
    _set("set_num_threads", **_given(intra_op_threads=intra_op, inter_op_threads=inter_op))
