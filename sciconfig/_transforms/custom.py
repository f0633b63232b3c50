"""``custom_vjp`` and ``callback``: a rule given by hand, and a function that runs in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from sciconfig._backends.contract.loops import Declined
from sciconfig._backends.contract.primitives import Rule
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import Frame, check_callable, join, name_of, split, transformed
from sciconfig._transforms.gradients import Tensors, filled, matching
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._util.imports import LateModule
from sciconfig._util.messages import show
from sciconfig._util.tracing import state
from sciconfig._util.trees import always, flatten, leaves_at, paths, unflatten
from sciconfig.errors import InvalidValueError, UnsupportedError

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    _P = ParamSpec("_P")

_R = TypeVar("_R")
np: Any = LateModule("numpy")
guards: Any = LateModule("sciconfig._transforms.guards")


def _is_smooth(x: Any) -> bool:
    operands = active.operands()
    return bool(operands.is_inexact(operands.dtype_of(x)))


def _others(frame: Frame) -> list[Any]:
    """What the arguments hold besides their tensors."""
    return [value for _, _, value in frame[1]]


def _refusing(name: str, function: Callable[..., Tensors], xs: Tensors, refusal: str) -> Tensors:
    """``function(*xs)``, with a rule that raises."""

    is_needed = active.loops().is_needed(xs)

    def refuse(*_: Any) -> Tensors:
        if is_needed():
            raise UnsupportedError(refusal)
        return [None] * len(xs)

    rule = Rule(name, "other", function, refuse, refuse)
    return list(active.operands().native.under_rule(rule, xs))


def without_derivative(name: str, xs: Tensors, refusal: str) -> Tensors:
    """The same values, through which a derivative raises, if the backend can attach a rule."""
    smooth = [x for x in xs if _is_smooth(x)]
    if not smooth or not active.has_rules():
        return xs
    guarded = iter(_refusing(name, lambda *xs: [x * 1 for x in xs], smooth, refusal))
    return [next(guarded) if _is_smooth(x) else x for x in xs]


def _cotangents(backward: object, args: tuple[Any, ...], found: Any) -> Tensors:
    """What a user's rule gave, as a tensor or None for each tensor of the arguments."""
    if not isinstance(found, (tuple, list)) or len(found) != len(args):
        raise InvalidValueError(
            f"{name_of(backward)} gave {show(found)} for {len(args)} arguments. Return a tuple "
            "with one cotangent for each, or None in place of zeros."
        )
    is_data, gradients = active.operands().is_data, []
    for i, (argument, cotangent) in enumerate(zip(args, found)):
        leaves, structure = flatten(argument)
        what = f"The cotangent of argument {i}"
        given = [None] * len(leaves) if cotangent is None else leaves_at(structure, cotangent, what)
        for x, g, path in zip(leaves, given, paths(structure)):
            if is_data(x):
                is_zero = g is None or not _is_smooth(x)
                gradients.append(None if is_zero else matching(x, g, what + path)[0])
    return gradients


def custom_vjp(
    f: Callable[_P, _R], backward: Callable[[Any, Any, Any], Sequence[Any]]
) -> Callable[_P, _R]:
    """Give a function a derivative by hand. Both modes and every order follow from it.

    Args:
        f: A function of tensors or trees, by position. It is never differentiated, so it may use
            ``callback`` or ``while_loop``, and must not close over what is being differentiated.
        backward: ``backward(args, output, cotangent)`` gives a tuple with a cotangent for each
            argument, or None for zeros. It is differentiated in turn, through ``output`` too.
            Forward mode is its transpose, and so needs it to be linear in ``cotangent``.

    Returns:
        A function like ``f``.

    Raises:
        InvalidValueError: If ``backward`` gives cotangents that do not fit the arguments.
        UnsupportedError: If ``f`` closes over a tensor that is being differentiated.

    Example:
        >>> straight_through = sc.custom_vjp(xp.round, lambda args, output, g: (g,))
        >>> float(sc.to_numpy(sc.grad(straight_through)(0.3)))
        1.0
    """
    check_callable(f, "custom_vjp")
    check_callable(backward, "custom_vjp")
    function: Callable[..., Any] = f
    name = name_of(f)

    def call(*args: Any, **kwargs: Any) -> Any:
        from sciconfig._ops.derivatives import rule_from_vjp

        if kwargs:
            raise InvalidValueError(
                f"{name} got {', '.join(kwargs)} by keyword, but custom_vjp's rule knows "
                "arguments by position. Pass them so."
            )
        active.load_for(args)
        xs, frame = split(args)
        # It runs outside the rule, so that a use of a differentiated closure shows.
        values, output = split(function(*join([ops.stop_gradient(x) for x in xs], frame)), xs)
        refusal = (
            f"{name} closes over a tensor that is being differentiated, which custom_vjp's rule "
            "knows nothing of. Pass it as an argument."
        )
        values, count = without_derivative(name, values, refusal), len(xs)
        end = count + len(values)

        def call_backward(operands: Tensors, *rest: Any) -> Any:
            with captures.replaced_by(operands[end:]) as replace:
                others = tuple([(i, kind, replace(value)) for i, kind, value in frame[1]])
                given = join(operands[:count], (frame[0], others))
                return _cotangents(backward, given, replace(backward)(given, *rest))

        later = guards.Deferred(call_backward, backward, *_others(frame))
        captures = guards.Captures(later.snapshot)

        def vjp_fn(operands: Any, ys: Any, cotangents: Any, wanted: Any) -> Tensors:
            found = later(operands, join(ys, output), join(filled(cotangents, ys), output))
            # Passing the cotangents on to the values is what sets off their refusal.
            return [*found, *cotangents, *[None] * len(captures.tensors)]

        def copies(*operands: Any) -> Tensors:
            return [y * 1 if _is_smooth(y) else y for y in operands[count:end]]

        loops = active.loops()
        rule = loops.users_rule(rule_from_vjp(name, "other", copies, vjp_fn))
        # A rule need not be linear, so it must get each sample's cotangent and not their sum.
        operands = [loops.per_sample(x) if _is_smooth(x) else x for x in (*xs, *values)]
        ys = active.operands().native.under_rule(rule, [*operands, *captures.tensors])
        return join(ys, output)

    return transformed(call, custom_vjp, f, backward)  # type: ignore[no-any-return]


def _like(x: Any, what: str) -> tuple[tuple[Any, ...], str]:
    operands = active.operands()
    if not hasattr(x, "dtype") and not isinstance(x, (int, float, complex)):
        raise InvalidValueError(f"{what} is {show(x)}. Pass a tensor, an array or a number.")
    x = operands.tensor(x)
    return tuple(ops.shape(x)), operands.dtype_of(x)


def callback(function: Callable[..., Any], like: Any, *args: Any) -> Any:
    """Call a function of NumPy arrays, also inside ``jit``, ``scan`` and ``vmap``.

    It has no derivative without ``custom_vjp``. A compiler may leave out a call whose result is not
    used, so the function should have no side effects.

    Args:
        function: It gets the arguments, with a copy of each tensor as an array.
        like: A tensor or a tree with the shapes and dtypes of the result.
        *args: Tensors, trees, or anything else.

    Returns:
        The result as tensors, in the structure of ``like``.

    Raises:
        InvalidValueError: If the result does not fit ``like``.
        UnsupportedError: If a derivative passes through it.

    Example:
        >>> from scipy import special
        >>> x = sc.as_real([3.0, 4.0])
        >>> sc.to_numpy(sc.callback(special.gamma, x, x)).tolist()
        [2.0, 6.0]
    """
    check_callable(function, "callback")
    active.load_for(like, args)
    leaves, structure = flatten(like, always)
    names = paths(structure)
    likes = [_like(x, f"callback's like{path}") for x, path in zip(leaves, names)]
    xs, frame = split(args)
    what = f"The result of {name_of(function)}"

    def on_host(arrays: list[Any]) -> list[Any]:
        depth, state.depth = state.depth, 0
        try:
            found = leaves_at(structure, function(*join(arrays, frame)), what)
        finally:
            state.depth = depth
        results = []
        for y, (shape, dtype), path in zip(map(np.asarray, found), likes, names):
            fits = y.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, y.shape))
            if not fits or not np.can_cast(y.dtype, dtype, "same_kind"):
                raise InvalidValueError(
                    f"{what}{path} is {y.dtype} of shape {list(y.shape)}, where like has {dtype} "
                    f"of shape {list(shape)}. Make them agree."
                )
            results.append(y.astype(dtype))
        return results

    later = guards.Deferred(on_host, function, *_others(frame), is_callback=True)

    def run(*xs: Any) -> Tensors:
        with suppress(Declined):
            return list(active.loops().callback(later, likes, list(xs)))
        arrays = [np.array(ops.to_numpy(ops.stop_gradient(x))) for x in xs]
        return list(map(DevicePlacer(xs, leaves).tensor, on_host(arrays)))

    refusal = (
        f"callback({name_of(function)}) has no derivative. Give it one with custom_vjp, or pass "
        "its arguments through stop_gradient."
    )
    ys = _refusing("callback", run, xs, refusal) if any(map(_is_smooth, xs)) else run(*xs)
    return unflatten(structure, ys)
