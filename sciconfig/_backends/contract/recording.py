"""The record of one run of a function, in terms that all the frameworks share.

A backend takes part in the one-pass method by having a module ``recorder``, with
``record(f, x, reader) -> Recording``. That runs ``f`` once, on real tensors, and describes each op
whose result depends on ``x``. What it cannot describe it must still report, as an ``unknown``
node: a tensor that is not a node is taken for a constant. If the module sets
``NEEDS_TRACKED_POINTS``, the backend must have no ``jvp``, and it records inside its ``vjp``.

An op is known by the backend's ``NATIVE`` table, and then has the kind of its OpDef. The module's
``FORMS`` lists, for each form, the names of the ops that have no OpDef or need a closer reading.

A recording also tells whether ``f`` mixes rows: by ``rows``, or else by the ``call`` of each node.
For the test that settles what those leave open, the module may have ``unobserved()``, a context in
which no compiler sees the ops, and ``read(x)``, which gives a tensor's numbers in there.

For speed, the module may also have ``unstack(x)``; ``split(x, count)``, which cuts the last axis
into equal parts, if a wide product beats several narrow ones; ``sum_of_products(terms)``, if the
framework can multiply and add in one kernel; and ``times_complement(y, g)``, if it has one kernel
for ``g * (1 - y * y)`` and one for its gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from sciconfig._backends.contract.primitives import Rule, Tensor

Form = Literal[
    "input",
    "unknown",
    # One operand, unchanged or broadcast by NumPy's rules.
    "same",
    # Arithmetic, with broadcasting.
    "add",
    "subtract",
    "negative",
    "multiply",
    "divide",
    # ``detail(*operands)`` acts on each entry alone.
    "elementwise",
    # One operand to the Python number ``detail``.
    "power",
    # One operand times the constant matrix ``detail()``, plus any ``offset``.
    "dense",
    # ``operand[:, detail]`` for an int or a slice.
    "columns",
    # ``detail(*operands)`` is linear in all its operands together, or that plus a constant.
    "linear",
    "affine",
    # ``detail(*operands)`` is linear in each operand, and two at most are nodes.
    "bilinear",
    # ``detail(operand)`` picks entries by their size, as a maximum or a sort does.
    "selection",
    # The softmax of one operand along the axis ``detail``.
    "softmax",
]


class Node:
    """A tensor that depends on the points. An operand is a node, a tensor or a number."""

    __slots__ = ("call", "detail", "form", "name", "offset", "op_name", "operands", "value")

    def __init__(
        self,
        form: Form,
        name: str,
        value: Tensor,
        operands: Sequence[Any] = (),
        detail: Any = None,
        op_name: str | None = None,
    ) -> None:
        self.form = form
        #: For the log.
        self.name = name
        self.value = value
        self.operands = operands
        self.detail = detail
        #: The op in the op table whose function this is, with no option that could change it.
        self.op_name = op_name
        #: The bias of a dense node. A backend that calls generated kernels must not leave it out.
        self.offset: Any = None
        #: ``(function, args, kwargs)``, with nodes for their tensors, if it was seen being called.
        self.call: Any = None

    def parents(self) -> list[Node]:
        return [operand for operand in self.operands if type(operand) is Node]


def value_of(operand: Any) -> Any:
    return operand.value if type(operand) is Node else operand


class Verdict(NamedTuple):
    #: Whether the derivative of a row reaches another. None if the ops do not tell.
    mixes: bool | None
    #: The name of the op that does it, if that is known.
    op: str = ""


class Recording(NamedTuple):
    #: A node, or whatever ``f`` returned if that does not depend on the points.
    output: Any
    #: Stands for ``f`` in nested ``jvp``s. None if they would fail, or repeat its side effects.
    replay: Callable[[Tensor], Tensor] | None = None
    #: For some nodes: a function from their cotangents to the gradient by the points, or to None
    #: for zeros, and their values. With ``rows``, it is asked only for the output.
    pullback: Callable[[Sequence[Node]], tuple[Callable[..., Any], list[Tensor]]] | None = None
    #: Reads from the framework's graph whether rows mix.
    rows: Callable[[], Verdict] | None = None
    #: Where nodes may have no ``call``: all the nodes, and what else is known of the run.
    history: Callable[[], tuple[list[Node], Hashable]] | None = None


class BackwardGraph(Protocol):
    """What an eager framework tells of the graph that it keeps on its tensors."""

    def step(self, x: Any) -> Any:
        """The step that ``x`` came from, or None. It has a ``name()``."""

    def earlier(self, step: Any) -> Iterable[Any]:
        """The steps that feed this one."""

    def identity(self, step: Any) -> Hashable: ...

    def version(self, x: Any) -> Any:
        """A count of the changes made in place to a tensor, or None for anything else."""

    def is_data(self, x: Any) -> bool:
        """Whether ``x`` is a tensor of floats, and so not an index or a mask."""


class EagerTracer(Protocol):
    """Builds the record from the calls of an eager framework."""

    def saw(
        self,
        name: str | None,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        result: Any,
    ) -> None:
        """Note a call. Its name is None if the recorder cannot vouch for the function."""

    def finish(self, y: Any) -> Any:
        """The output of the recording."""

    def history(self, y: Any) -> tuple[list[Node], Hashable]:
        """All the nodes, and the steps of the backward graph between the points and ``y``."""


class Reader(Protocol):
    """What the one-pass method hands to a recorder."""

    #: For the name of each op that is known, its form, and its name in the op table if it has one.
    ops: Mapping[str, tuple[Any, str | None]]

    def __hash__(self) -> int:
        """A recorder may keep what it derives from a reader."""

    def ruled(self, rule: Rule, operands: Sequence[Any], position: int, y: Tensor) -> Node:
        """The node for one result of ``under_rule``."""

    def call(
        self,
        name: str,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        result: Tensor,
        is_data: Callable[[Any], bool],
    ) -> Node:
        """The node for a Python call, among whose arguments nodes stand for their tensors."""

    def eager_tracer(self, points: Tensor, graph: BackwardGraph) -> EagerTracer: ...
