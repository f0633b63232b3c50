"""``scan``, ``cond`` and ``while_loop``, for trees: the backend's own, or plain Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sciconfig._backends.contract.loops import Declined, Function, Step
from sciconfig._settings.parsers import as_integer
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import check_callable, join, split
from sciconfig._transforms.custom import without_derivative
from sciconfig._transforms.gradients import Tensors
from sciconfig._transforms.layouts import Layout, leading_length, tensors_of
from sciconfig._transforms.placement import Beside
from sciconfig._util.messages import show, warn
from sciconfig._util.tracing import state
from sciconfig._util.trees import unflatten
from sciconfig.errors import InvalidValueError

#: The gradient of one slice or one stack costs as much as the whole tensor. Cutting and joining
#: in blocks of this many keeps the time of a loop in proportion to its length.
_BLOCK = 32


@contextmanager
def as_traced() -> Iterator[None]:
    """Around a function that runs once on some backends, and many times on others."""
    state.depth += 1
    try:
        yield
    finally:
        state.depth -= 1


def _rows(x: Any, count: int) -> Tensors:
    if count <= _BLOCK:
        return [x[i] for i in range(count)]
    size = -(-count // _BLOCK)
    starts = range(0, count, size)
    return [row for i in starts for row in _rows(x[i : i + size], min(size, count - i))]


def _stacked(rows: Tensors) -> Any:
    join_block = ops.stack
    while True:
        rows = [join_block(rows[i : i + _BLOCK], 0) for i in range(0, len(rows), _BLOCK)]
        if len(rows) == 1:
            return rows[0]
        join_block = ops.concat


def _zeros(shape: Any, like: Any) -> Any:
    return ops.broadcast_to(active.operands().constant(0, like), shape)


def plain_scan(
    step: Step, carry: Tensors, xs: Tensors, length: Any, reverse: bool
) -> tuple[Tensors, Tensors]:
    """The loop in Python. With no steps, one runs on zeros to show the outputs' shapes."""
    if not length:
        _, ys = step(carry, [_zeros(ops.shape(x)[1:], x) for x in xs])
        return carry, [_zeros([0, *ops.shape(y)], y) for y in ys]
    slices, outputs = [_rows(x, length) for x in xs], []
    for i in reversed(range(length)) if reverse else range(length):
        carry, ys = step(carry, [each[i] for each in slices])
        outputs.append(ys)
    return carry, [_stacked(list(rows)) for rows in zip(*outputs[:: -1 if reverse else 1])]


def flat_scan(
    step: Step, carry: Tensors, xs: Tensors, length: Any, reverse: bool
) -> tuple[Tensors, Tensors]:
    if length is None or not active.is_stepwise():
        with suppress(Declined):
            return active.loops().scan(step, carry, xs, length, reverse)
    return plain_scan(step, carry, xs, length, reverse)


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    checkpoint: bool = False,
) -> tuple[Any, Any]:
    """Run a loop of a fixed length, which a compiler does not unroll and a derivative can pass.

    Args:
        f: ``f(carry, x)`` gives ``(carry, y)``. The carry keeps its structure, shapes and dtypes.
        init: The first carry: a tensor or a tree. Numbers become tensors.
        xs: A tensor or a tree. Each step gets one slice of its first axis, or None without it.
        length: The number of steps. Without it, that of ``xs`` counts.
        reverse: Whether to go from the last slice to the first.
        checkpoint: Whether the reverse pass runs each step again, so that memory holds only the
            carries and the work of one step.

    Returns:
        The last carry, and each ``y`` stacked along a new first axis, in the order of ``xs``.
    """
    check_callable(f, "scan")
    start, carried = Layout.of(init, "scan's carry", xs)
    inputs, structure = tensors_of(xs, "scan's xs", init)
    steps = as_integer(length)
    if length is not None and (steps is None or steps < 0):
        raise InvalidValueError(f"length = {show(length)} is not a count. Pass an int from 0 up.")
    if steps is None and not inputs:
        raise InvalidValueError("scan got neither xs nor length. Pass one of them.")
    count = leading_length(inputs, structure, "scan's xs", steps)
    output = Layout("scan's output", "at the first step", (start, inputs))

    def step(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        with as_traced():
            result = f(unflatten(carried.structure, carry), unflatten(structure, x))
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise InvalidValueError(
                f"scan's function gave {show(result)}. Return (carry, y), where y may be None."
            )
        return carried.take(result[0]), output.take(result[1])

    run: Step = step
    if checkpoint and not active.is_stepwise():
        try:
            run = active.loops().checkpointed(step)
        except Declined as reason:
            warn(f"scan ignores checkpoint = True and keeps all its work: {reason}.")
    last, ys = flat_scan(run, start, inputs, count, bool(reverse))
    return unflatten(carried.structure, last), unflatten(output.structure, ys)


def _truth(value: Any, what: str, beside: Any) -> Any:
    if type(value) is bool:
        active.transforms().check_condition(value)
    x = Beside(beside).tensor(value)
    if ops.shape(x):
        raise InvalidValueError(
            f"{what} has shape {ops.shape(x)}, where one truth value is needed. Reduce it with "
            "xp.any or xp.all, or choose for each entry with where."
        )
    return x if active.operands().dtype_of(x) == "bool" else abs(x) > 0


def cond(
    predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """Choose between two functions, also inside ``jit``. Only the one chosen counts.

    Args:
        predicate: One truth value.
        if_true: Called with the operands where it holds.
        if_false: Called elsewhere. Both give the same structure, shapes and dtypes.
        *operands: Tensors or trees. Arrays and floats become tensors.

    Returns:
        The result of the chosen function, as tensors. The other one adds nothing to a derivative,
        not even a NaN.
    """
    check_callable(if_true, "cond")
    check_callable(if_false, "cond")
    truth, arguments = (
        _truth(predicate, "cond's predicate", operands),
        join(*split(operands, predicate)),
    )
    result = Layout("cond's result", "in the other branch", arguments)

    def branch(f: Callable[..., Any]) -> Callable[[], Tensors]:
        return as_traced()(lambda: result.take(f(*arguments)))

    with suppress(Declined):
        ys = active.loops().cond(truth, branch(if_true), branch(if_false))
        return unflatten(result.structure, ys)
    ys = branch(if_true if truth else if_false)()
    return unflatten(result.structure, ys)


def _repeated(test: Callable[[Tensors], Any], step: Function, carry: Tensors) -> Tensors:
    if not active.is_stepwise() or active.is_traced(test(carry)):
        with suppress(Declined):
            return list(active.loops().while_loop(test, step, carry))
    while test(carry):
        carry = step(carry)
    return carry


def while_loop(keep_going: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """Repeat a step until a test fails, also inside ``jit``. It has no derivative.

    Args:
        keep_going: Gives one truth value for the carry.
        body: Gives the next carry, with the same structure, shapes and dtypes.
        init: The first carry: a tensor or a tree. Numbers become tensors.

    Returns:
        The first carry for which ``keep_going`` is false.
    """
    check_callable(keep_going, "while_loop")
    check_callable(body, "while_loop")
    carry, carried = Layout.of(init, "while_loop's carry")

    def test(xs: Tensors) -> Any:
        return _truth(keep_going(unflatten(carried.structure, xs)), "while_loop's test", xs)

    def step(xs: Tensors) -> Tensors:
        return carried.take(body(unflatten(carried.structure, xs)))

    with as_traced():
        carry = _repeated(test, step, carry)
    refusal = (
        "while_loop has no derivative. Use scan with a fixed length, give the result a rule with "
        "custom_vjp, or pass what goes into the loop through stop_gradient."
    )
    return unflatten(carried.structure, without_derivative("while_loop", carry, refusal))
