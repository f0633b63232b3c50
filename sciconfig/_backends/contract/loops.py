"""What a backend's ``loops`` module may define. It need not have one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Rule, Tensor, adopt
from sciconfig._backends.contract.transforms import Tensors

Function = Callable[[Tensors], Tensors]
#: From the carry and one slice of the inputs to the next carry and one slice of the outputs.
Step = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]
#: A shape, and the name of a dtype.
Like = tuple[tuple[int, ...], str]


class Declined(Exception):
    """The backend leaves this call to the version in plain Python. Its text may say why."""


class Loops:
    """The contents of a backend's ``loops`` module, which works on flat lists.

    It may define each method, as a plain function. One that raises ``Declined`` leaves
    that call to a version in plain Python. The functions that it is given check their own results,
    and may close over tensors that are being differentiated.
    """

    def __init__(self, module: Any) -> None:
        adopt(self, module, Loops)

    def scan(
        self, step: Step, carry: Tensors, xs: Tensors, length: int | None, reverse: bool
    ) -> tuple[Tensors, Tensors]:
        """The last carry and the stacked outputs. A graph may not know the ``length`` of ``xs``."""
        raise Declined

    def in_long_loop(self, step: Step) -> Step:
        """The step to call in a loop in Python, which may have any number of them."""
        return step

    def in_while_loop(self, body: Function) -> Function:
        """The body to call in a ``while_loop`` in Python, whose memory must not grow."""
        return body

    def checkpointed(self, step: Step) -> Step:
        """A step that keeps only its arguments, and runs again in the reverse pass."""
        raise Declined("this backend cannot run a step again")

    def cond(
        self, predicate: Tensor, if_true: Callable[[], Tensors], if_false: Callable[[], Tensors]
    ) -> Tensors:
        raise Declined

    def while_loop(
        self, keep_going: Callable[[Tensors], Tensor], body: Function, carry: Tensors
    ) -> Tensors:
        raise Declined

    def vmap(self, f: Function, xs: Tensors) -> Tensors:
        """``f`` over the first axis of ``xs``, with the results stacked."""
        raise Declined("this backend has no batching")

    def vmap_samples(self, f: Function, xs: Tensors) -> Tensors:
        """``vmap`` of a user's function, in which ``per_sample`` takes effect."""
        return self.vmap(f, xs)

    def per_sample(self, x: Tensor) -> Tensor:
        """A float tensor, with a copy for each sample of the ``vmap_samples`` around it."""
        return x

    def is_transient(self, x: Tensor) -> bool:
        """Whether ``x`` belongs to a trace in progress, and cannot be used after it."""
        return False

    def callback(
        self, function: Callable[[list[Any]], list[Any]], likes: Sequence[Like], xs: Tensors
    ) -> Tensors:
        """Call a function of NumPy arrays when the values of ``xs`` are known."""
        raise Declined

    def is_needed(self, xs: Tensors) -> Callable[[], bool]:
        """For a rule on ``xs`` to ask when it is called: False if its result will be dropped."""
        return lambda: True

    def users_rule(self, rule: Rule) -> Rule:
        """The form to attach, of a rule whose ``vjp`` may take derivatives or have none."""
        return rule
