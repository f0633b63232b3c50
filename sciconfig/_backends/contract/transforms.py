"""What a backend's ``transforms`` module must define, and what it may."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Optional

from sciconfig._backends.contract.primitives import Tensor, adopt

Tensors = list[Tensor]
#: Returns the outputs to differentiate, and further tensors that only pass through.
Differentiable = Callable[[Tensors], tuple[Tensors, Tensors]]
#: From a cotangent for each output to a gradient for each input. None stands for zeros in both.
Pullback = Callable[[Sequence[Optional[Tensor]]], list[Optional[Tensor]]]
#: Returns tensors, and a hashable value that belongs to the trace that gave them.
Traceable = Callable[[Tensors], tuple[Tensors, Any]]


class JitOptions(NamedTuple):
    """The settings that a compiler needs."""

    #: None leaves the choice to the framework.
    xla: Optional[bool]  # noqa: UP045
    torch_compile: bool
    mixed: bool


class Transforms:
    """The contents of a backend's ``transforms`` module.

    The module must define ``vjp``. It may define each other name, a method as a plain function,
    to replace the version here. All of them work on flat lists, and they nest in any order.
    """

    #: ``vjp(f, xs)`` gives the two results of ``f(xs)`` and a pullback for many calls. It
    #: differentiates by ``xs`` as arguments: where ``f`` closes over the same tensor, that use
    #: is a constant. On complex tensors the pullback is the conjugate transpose of ``jvp``.
    vjp: Callable[[Differentiable, Tensors], tuple[Tensors, Tensors, Pullback]]

    #: ``jvp(f, xs, vs)`` gives ``f(xs)`` and its tangents, with None for zeros. Without it,
    #: forward mode is made of two reverse passes.
    jvp: Any = None

    #: Whether ``compile`` traces by running on real tensors, which stay valid after the trace.
    traces_real_values = False

    #: The starts of the names of the modules whose objects are the framework's machinery, such as
    #: graphs and compiled functions. ``jit`` guards such an object by its identity alone.
    machinery: tuple[str, ...] = ()

    def __init__(self, module: Any) -> None:
        adopt(self, module, Transforms)

    def vjp_by_output(self, f: Differentiable, xs: Tensors) -> tuple[Tensors, Tensors, Pullback]:
        """``vjp``, for a caller that will pull back one output at a time."""
        return self.vjp(f, xs)

    def value_and_grad(
        self, f: Differentiable, xs: Tensors, ones_like: Callable[[Tensor], Tensor]
    ) -> tuple[Tensors, Tensors, list[Tensor | None]]:
        """``vjp`` and its one pullback, for an ``f`` with one scalar output."""
        ys, aux, pullback = self.vjp(f, xs)
        return ys, aux, pullback([ones_like(ys[0])])

    def nestable(self) -> AbstractContextManager[Any]:
        """A context for running a user's function whose derivative may be differentiated."""
        return nullcontext()

    def forbids_change(self, error: Exception) -> bool:
        """Whether the framework raised this because a traced function changed its state."""
        return False

    def tracing(self) -> AbstractContextManager[Any]:
        """A context for running a user's function that is traced."""
        return nullcontext()

    def compile(self, f: Traceable, options: JitOptions) -> Traceable:
        """A function like ``f``, which traces it again for each new set of shapes and dtypes."""
        return f

    def uncompiled(self, f: Traceable, options: JitOptions) -> Traceable:
        """Like ``compile``, for a function with side effects: ``f`` runs at each call."""
        return f

    def wait(self, ys: Tensors) -> None:
        """Return once the work that gives these tensors is done."""

    def writable(self, x: Tensor) -> Tensor:
        """``x`` for a function that may change it in place: a copy, where tensors allow that."""
        return x

    def version(self, x: Tensor) -> int | None:
        """A number that differs after each change of ``x`` in place, or None if it has none."""
        return None

    def overwrite(self, x: Tensor, values: Tensor) -> None:
        """Copy values into a tensor that has a ``version``, unseen by any derivative."""

    def has_compiler(self, options: JitOptions) -> bool:
        """Whether ``compile`` traces its function, rather than calling it every time."""
        return False

    def argument(self, value: Any, as_tensor: Callable[[Any], Tensor]) -> Any:
        """An array, a float or a variable, in the form that a compiled function takes."""
        return as_tensor(value)

    def is_traced(self, x: Any) -> bool:
        """Whether ``x`` stands for values that are not known yet, so ``to_numpy`` would fail."""
        return False

    def check_condition(self, condition: bool) -> None:
        """Raise if Python's True or False may stand for a comparison of tensors."""
