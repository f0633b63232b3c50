"""``scan``, ``cond`` and ``while_loop``, for trees: the backend's own, or plain Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sciconfig._backends.contract.loops import Declined, Function, Step
from sciconfig._settings.parsers import as_integer
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import check_callable, join, name_of, split
from sciconfig._transforms.custom import without_derivative
from sciconfig._transforms.gradients import Tensors
from sciconfig._transforms.layouts import TreeLayout, leading_length, tensors_of
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._util.imports import LateModule
from sciconfig._util.messages import show, warn
from sciconfig._util.tracing import SideEffect, hint_for, state
from sciconfig._util.trees import unflatten
from sciconfig.errors import InvalidValueError, UnsupportedError

# Decorating a function must not import NumPy.
guards: Any = LateModule("sciconfig._transforms.guards")

#: The gradient of one slice or one stack costs as much as the whole tensor. Cutting and joining
#: in blocks of this many keeps the time of a loop in proportion to its length.
_BLOCK = 32
_BEFORE_THE_LOOP = "Do that before the loop, and pass the results in as a tensor."


@contextmanager
def as_traced() -> Iterator[None]:
    """Around a function that runs once on some backends, and many times on others."""
    state.depth += 1
    try:
        yield
    finally:
        state.depth -= 1


class Pure:
    """Wraps what a backend traces once in place of many calls, so that it has no side effects."""

    def __init__(self, name: str, *roots: Any) -> None:
        self.name, self._roots = name, roots

    def __call__(self, f: Callable[..., Any]) -> Any:
        return lambda *args: guards.without_side_effects(f, args, self.name, self._roots)

    def refusal(self, effect: SideEffect, reason: str) -> UnsupportedError:
        return UnsupportedError(
            f"{self.name} {effect}, which a trace cannot repeat. {reason}, so it cannot run in "
            f"Python either. {hint_for(effect, _BEFORE_THE_LOOP)}"
        )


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
    slices, outputs, operands = [_rows(x, length) for x in xs], [], active.operands()
    step = active.loops().in_long_loop(step)
    for i in reversed(range(length)) if reverse else range(length):
        carry, ys = step(carry, [each[i] for each in slices])
        outputs.append(list(map(operands.owned, ys)) if operands.native.host_arrays else ys)
    return carry, [_stacked(list(rows)) for rows in zip(*outputs[:: -1 if reverse else 1])]


def _native_scan(
    step: Step, carry: Tensors, xs: Tensors, length: Any, reverse: bool, pure: Pure, again: Any
) -> tuple[Tensors, Tensors]:
    """The backend's loop if it has one. With ``again``, the reverse pass runs that once more."""
    run = step
    if again is not None and not active.is_stepwise():

        def traced_or_called(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
            is_traced = any(map(active.is_traced, [*carry, *x]))
            return (pure(again) if is_traced else again)(carry, x)  # type: ignore[no-any-return]

        try:
            run = active.loops().checkpointed(traced_or_called)
        except Declined as reason:
            warn(f"scan ignores checkpoint = True and keeps all its work: {reason}.")
    if length is None or not active.is_stepwise():
        with suppress(Declined):
            return active.loops().scan(pure(run), carry, xs, length, reverse)
    return plain_scan(run, carry, xs, length, reverse)


def flat_scan(
    step: Step,
    carry: Tensors,
    xs: Tensors,
    length: Any,
    reverse: bool,
    pure: Pure,
    again: Step | None = None,
) -> tuple[Tensors, Tensors]:
    """A step that changes Python state runs in Python: first once, since that may be set-up."""
    try:
        return _native_scan(step, carry, xs, length, reverse, pure, again)
    except SideEffect as effect:
        if length is None:
            raise pure.refusal(effect, "The graph does not know the number of steps") from None
    if length < 2:
        return plain_scan(step, carry, xs, length, reverse)
    first, rest = (slice(-1, None), slice(-1)) if reverse else (slice(1), slice(1, None))
    carry, ys = plain_scan(step, carry, [x[first] for x in xs], 1, reverse)
    others = carry, [x[rest] for x in xs], length - 1, reverse
    try:
        carry, more = _native_scan(step, *others, pure, again)
    except SideEffect as effect:
        warn(
            f"{pure.name} {effect}, which a trace cannot repeat. So it runs as a loop in Python, "
            f"which is slower. {hint_for(effect, _BEFORE_THE_LOOP)}"
        )
        carry, more = plain_scan(step, *others)
    return carry, [ops.concat(pair[:: -1 if reverse else 1], 0) for pair in zip(ys, more)]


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

    Raises:
        InvalidValueError: If the carry changes its structure, a shape or a dtype.

    Example:
        >>> total, sums = sc.scan(lambda c, x: (c + x, c + x), 0.0, sc.as_real([1.0, 2.0, 3.0]))
        >>> sc.to_numpy(sums).tolist()
        [1.0, 3.0, 6.0]
    """
    check_callable(f, "scan")
    active.load_for(init, xs)
    start, carried = TreeLayout.of(init, "scan's carry", xs)
    inputs, structure = tensors_of(xs, "scan's xs", init)
    steps = as_integer(length)
    if length is not None and (steps is None or steps < 0):
        raise InvalidValueError(f"length = {show(length)} is not a count. Pass an int from 0 up.")
    if steps is None and not inputs:
        raise InvalidValueError("scan got neither xs nor length. Pass one of them.")
    count = leading_length(inputs, structure, "scan's xs", steps)
    output = TreeLayout("scan's output", "at the first step", (start, inputs))
    writable = active.transforms().writable

    def step(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        # The last step's outputs may be its carry, which `c += x` would change on some backends.
        given = unflatten(carried.structure, map(writable, carry)), unflatten(structure, x)
        with as_traced():
            result = f(*given)
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise InvalidValueError(
                f"scan's function gave {show(result)}. Return (carry, y), where y may be None."
            )
        return carried.take(result[0]), output.take(result[1])

    #: The step as the reverse pass calls it, after the program has gone on.
    latest: list[Step] = [step]
    again = (lambda carry, x: latest[0](carry, x)) if checkpoint else None
    pure = Pure(f"scan({name_of(f)})", f)
    last, ys = flat_scan(step, start, inputs, count, bool(reverse), pure, again)
    if checkpoint:
        latest[0] = guards.Deferred(step, f)
    return unflatten(carried.structure, last), unflatten(output.structure, ys)


def _truth(value: Any, what: str, beside: Any) -> Any:
    if type(value) is bool:
        active.transforms().check_condition(value)
    x = DevicePlacer(beside).tensor(bool(value) if type(value) in (int, float) else value)
    if ops.shape(x):
        raise InvalidValueError(
            f"{what} has shape {ops.shape(x)}, where one truth value is needed. Reduce it with "
            "xp.any or xp.all, or choose for each entry with where."
        )
    operands = active.operands()
    return x if operands.dtype_of(x) == "bool" else operands.native.not_equal(x, ops.zeros_like(x))


def cond(
    predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """Choose between two functions, also inside ``jit``. Only the one chosen counts.

    Args:
        predicate: One truth value. As in Python, any number but zero is true, NaN too.
        if_true: Called with the operands where it holds.
        if_false: Called elsewhere. Both give the same structure, shapes and dtypes.
        *operands: Tensors or trees. Arrays and floats become tensors.

    Returns:
        The result of the chosen function, as tensors. The other one adds nothing to a derivative,
        not even a NaN.

    Raises:
        InvalidValueError: If the predicate is not one value, or traced branches disagree.

    Example:
        >>> x = sc.as_real(4.0)
        >>> float(sc.to_numpy(sc.cond(x > 0, xp.sqrt, xp.negative, x)))
        2.0
    """
    check_callable(if_true, "cond")
    check_callable(if_false, "cond")
    active.load_for(predicate, operands)
    truth, arguments = (
        _truth(predicate, "cond's predicate", operands),
        join(*split(operands, predicate)),
    )
    result = TreeLayout("cond's result", "in the other branch", arguments)

    def branch(f: Callable[..., Any]) -> Callable[[], Tensors]:
        return as_traced()(lambda: result.take(f(*arguments)))

    with suppress(Declined):
        ys = active.loops().cond(truth, branch(if_true), branch(if_false))
        return unflatten(result.structure, ys)
    ys = branch(if_true if truth else if_false)()
    return unflatten(result.structure, ys)


def _repeated(
    test: Callable[[Tensors], Any], step: Function, carry: Tensors, pure: Pure
) -> Tensors:
    effect = None
    if not active.is_stepwise() or active.is_traced(test(carry)):
        try:
            return list(active.loops().while_loop(pure(test), pure(step), carry))
        except Declined:
            pass
        except SideEffect as found:
            effect = found
    step = active.loops().in_while_loop(step)
    while True:
        goes_on = test(carry)
        if effect is not None:
            if active.is_traced(goes_on):
                raise pure.refusal(effect, "Its test is traced")
            goes_on = ops.to_numpy(goes_on)
        if not goes_on:
            return carry
        carry = step(carry)


def while_loop(keep_going: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """Repeat a step until a test fails, also inside ``jit``. It has no derivative.

    Args:
        keep_going: Gives one truth value for the carry.
        body: Gives the next carry, with the same structure, shapes and dtypes.
        init: The first carry: a tensor or a tree. Numbers become tensors.

    Returns:
        The first carry for which ``keep_going`` is false.

    Raises:
        InvalidValueError: If the carry changes its structure, a shape or a dtype.
        UnsupportedError: If a derivative passes through it.

    Example:
        >>> float(sc.to_numpy(sc.while_loop(lambda x: x < 100, lambda x: 2 * x, 1.0)))
        128.0
    """
    check_callable(keep_going, "while_loop")
    check_callable(body, "while_loop")
    active.load_for(init)
    carry, carried = TreeLayout.of(init, "while_loop's carry")
    carry = list(map(active.transforms().writable, carry))

    def test(xs: Tensors) -> Any:
        return _truth(keep_going(unflatten(carried.structure, xs)), "while_loop's test", xs)

    def step(xs: Tensors) -> Tensors:
        return carried.take(body(unflatten(carried.structure, xs)))

    with as_traced():
        carry = _repeated(test, step, carry, Pure(f"while_loop({name_of(body)})", keep_going, body))
    refusal = (
        "while_loop has no derivative. Use scan with a fixed length, give the result a rule with "
        "custom_vjp, or pass what goes into the loop through stop_gradient."
    )
    return unflatten(carried.structure, without_derivative("while_loop", carry, refusal))
