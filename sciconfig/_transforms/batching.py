"""``vmap``, and the Jacobians of trees that stand on it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from sciconfig._backends.contract.loops import Declined, Function
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import check_callable, name_of, positions, transformed, within
from sciconfig._transforms.custom import callback
from sciconfig._transforms.gradients import (
    Flat,
    Tensors,
    filled,
    inputs,
    is_complex,
    pushforward,
    recombined,
    times_i,
    transposed,
)
from sciconfig._transforms.layouts import TreeLayout, leading_length, tensor_of
from sciconfig._transforms.loops import Pure, as_traced, flat_scan, plain_scan
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._util.messages import log, show
from sciconfig._util.tracing import SideEffect
from sciconfig._util.trees import always, branch, flatten, labels, leaves_at, paths, unflatten
from sciconfig.errors import InvalidValueError

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    _P = ParamSpec("_P")


@functools.lru_cache(maxsize=256)
def _report(name: str, reason: str) -> None:
    """Cached, so that a training loop says it once."""
    log.info("%s runs as a loop: %s", name, reason)


def _mapped(f: Function, xs: Tensors, count: int | None, name: str, pure: Pure | None) -> Tensors:
    """``f`` over the first axis of ``xs``, by the backend's batching or else by a loop.

    Without ``pure``, it is a function of our own, and the loop is Python's.
    """
    if count != 0 and not active.is_stepwise():
        try:
            loops = active.loops()
            return list(loops.vmap(f, xs) if pure is None else loops.vmap_samples(pure(f), xs))
        except (Declined, SideEffect) as reason:
            _report(name, str(reason).partition("\n")[0][:300])
    loop = plain_scan if pure is None else functools.partial(flat_scan, pure=pure)
    return list(loop(lambda carry, row: (carry, f(row)), [], xs, count, False)[1])


def _axes(axes: Any, tree: Any, what: str) -> list[Any]:
    """An axis or None for each leaf of ``tree``. One that stands for a branch serves all in it."""
    if axes is None or (hasattr(axes, "__index__") and not isinstance(axes, bool)):
        return [axes] * len(flatten(tree)[0])
    opened = branch(tree)
    if opened is None or branch(axes, always) is None:
        raise InvalidValueError(
            f"{what} = {show(axes)} is not an axis. Pass an int, None, or a tree of them that "
            "matches."
        )
    children = list(opened[1])
    top = type(tree), opened[0], (None,) * len(children)
    parts = zip(leaves_at(top, axes, what), children, labels(top))
    return [axis for each, child, label in parts for axis in _axes(each, child, what + label)]


def _moved(x: Any, source: int, target: int, what: str) -> Any:
    rank = len(x.shape)
    if not all(-rank <= axis < rank for axis in (source, target)):
        raise InvalidValueError(
            f"{what} has shape {ops.shape(x)}, so vmap cannot use its axis {source or target}. "
            "Name another, or None for what is not mapped."
        )
    order = [i for i in range(rank) if i != source % rank]
    order.insert(target % rank, source % rank)
    return x if order == sorted(order) else ops.transpose(x, order)


def _shared(y: Any, what: str) -> Any:
    """The one value that all samples have."""

    def first(array: Any) -> Any:
        if (array != array[0])[array == array].any():
            raise InvalidValueError(
                f"{what} differs between samples, but has out_axes = None. Give it an axis."
            )
        return array[0]

    if not active.operands().is_inexact(active.operands().dtype_of(y)):
        return callback(first, y[0], y)
    values = ops.stop_gradient(y)
    if not active.is_traced(values):
        first(ops.to_numpy(values))
        return y[0]
    # Compiled code cannot raise.
    return ops.where(ops.max(abs(values - values[:1]), 0) > 0, math.nan, y[0])


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Make a function of one sample into one of many.

    Args:
        f: A function of tensors or trees.
        in_axes: The axis of the samples in each positional argument: an int, None for an argument
            that all share, or a tuple of these, which may go on into trees. Keyword arguments are
            mapped over their first axis.
        out_axes: Where the samples go in the result, in the same way.

    Returns:
        A function that gives what ``f`` gives for each sample, stacked.

    Raises:
        InvalidValueError: If an axis does not exist, or the mapped axes differ in length.

    Example:
        >>> sc.to_numpy(sc.vmap(sc.grad(xp.square))(sc.as_real([1.0, 2.0]))).tolist()
        [2.0, 4.0]
    """
    check_callable(f, "vmap")
    name = f"vmap({name_of(f)})"

    def batched(*args: Any, **kwargs: Any) -> Any:
        active.load_for(args, kwargs)
        leaves, structure = flatten((args, kwargs))
        axes = _axes(in_axes, args, "in_axes") + _axes(0, kwargs, "")
        names = [f"argument {i}{p}" for i, x in enumerate(args) for p in paths(flatten(x)[1])]
        names += [f"argument {key}{p}" for key, x in kwargs.items() for p in paths(flatten(x)[1])]
        places, xs, count = [i for i, axis in enumerate(axes) if axis is not None], [], None
        place = DevicePlacer(leaves)
        for i in places:
            what = f"vmap's {names[i]}"
            xs.append(_moved(tensor_of(leaves[i], what, place), axes[i], 0, what))
            count = leading_length(xs[-1:], None, what, count)
        if not xs:
            raise InvalidValueError(f"{name} has nothing to map, with in_axes = {show(in_axes)}.")
        result = TreeLayout("vmap's result", "for the first sample", xs)
        shared = [x for x in leaves if not active.operands().is_data(x)]
        leaves = [place.tensor(x) if active.operands().is_data(x) else x for x in leaves]

        def flat(row: Tensors) -> Tensors:
            given = dict(zip(places, row))
            args, kwargs = unflatten(structure, [given.get(i, x) for i, x in enumerate(leaves)])
            with as_traced():
                return result.take(f(*args, **kwargs))

        ys = _mapped(flat, xs, count, name, Pure(name, f, *shared))
        targets = _axes(out_axes, unflatten(result.structure, ys), "out_axes")
        names = [f"vmap's result{path}" for path in paths(result.structure)]
        placed = [
            _shared(y, what) if axis is None else _moved(y, 0, axis, what)
            for y, axis, what in zip(ys, targets, names)
        ]
        return unflatten(result.structure, placed)

    return transformed(batched, vmap, f, in_axes, out_axes)  # type: ignore[no-any-return]


def _identity(count: int, like: Any) -> Any:
    """On the device of ``like``, and with no square array on the host or in a compiled program."""
    operands = active.operands()
    places = operands.native.index_range(count, like)
    return ops.cast(operands.native.equal(places[:, None], places[None]), like.dtype)


def _over_basis(linear: Function, like: Any, name: str) -> Tensors:
    """A linear function of each unit tensor of the shape of ``like``, along a new first axis."""
    shape = ops.shape(like)
    count = math.prod(shape)
    basis = ops.reshape(_identity(count, like), [count, *shape])
    # Its graph was built outside, which the body of a compiled loop could not differentiate.
    return _mapped(linear, [basis], count, name, None)


def _by_rows(f: Flat, xs: Tensors, name: str) -> list[Tensors]:
    ys, _, pullback = active.transforms().vjp_by_output(lambda xs: (f(xs), []), xs)

    def rows(k: int, y: Any) -> Tensors:
        def vjp_fn(unit: Any) -> Tensors:
            return filled(pullback([unit if i == k else None for i in range(len(ys))]), xs)

        def row(units: Tensors) -> Tensors:
            if not is_complex(y):
                return vjp_fn(units[0])
            return list(map(recombined, vjp_fn(units[0]), vjp_fn(times_i(units[0]))))

        if is_complex(y) and any(map(is_complex, xs)):
            raise InvalidValueError(f"{name} by a complex argument needs real results. Use jvp.")
        blocks = zip(_over_basis(row, y, name), xs)
        return [ops.reshape(block, ops.shape(y) + ops.shape(x)) for block, x in blocks]

    return [rows(k, y) for k, y in enumerate(ys)]


def _by_columns(f: Flat, xs: Tensors, name: str) -> list[Tensors]:
    if any(map(is_complex, xs)):
        raise InvalidValueError(f"{name} needs real arguments. Use jacrev, or jvp.")
    backend = active.transforms()
    if backend.jvp is None:
        ys, _, pullback = backend.vjp(lambda xs: (f(xs), []), xs)
        jvp_fn = transposed(pullback, ys, xs)

    def columns(k: int, x: Any) -> Tensors:
        def column(units: Tensors) -> Tensors:
            given = [units[0] if i == k else None for i in range(len(xs))]
            if backend.jvp is None:
                return list(jvp_fn(given))
            return pushforward(f, xs, [filled(given, xs)])[1][0]

        return [
            ops.reshape(_moved(block, 0, -1, name), ops.shape(block)[1:] + ops.shape(x))
            for block in _over_basis(column, x, name)
        ]

    return [list(row) for row in zip(*[columns(k, x) for k, x in enumerate(xs)])]


def _jacobian(transform: Any, method: Any, f: Callable[..., Any], argnums: Any) -> Any:
    check_callable(f, transform.__name__)
    chosen, several = positions(argnums, "argnums"), hasattr(argnums, "__iter__")

    def jacobian(*args: Any, **kwargs: Any) -> Any:
        places = within(chosen, len(args), "argnums", "positional arguments")
        xs, structure = inputs(tuple([args[i] for i in places]), transform.__name__, (args, kwargs))

        def of_chosen(values: Any) -> Any:
            given = dict(zip(places, values))
            return f(*[given.get(i, arg) for i, arg in enumerate(args)], **kwargs)

        flat = Flat(of_chosen, structure)
        blocks = method(flat, xs, f"{transform.__name__}({name_of(f)})")
        rows = [unflatten(structure, row) for row in blocks]
        return unflatten(flat.outputs, [row if several else row[0] for row in rows])

    return transformed(jacobian, transform, f, argnums)


def jacrev(f: Callable[_P, Any], argnums: int | Sequence[int] = 0) -> Callable[_P, Any]:
    """Make a function that gives the whole Jacobian of ``f``, row by row.

    Args:
        f: A function that returns a tensor or a tree. Few results make this the cheaper mode.
        argnums: The position of the argument to differentiate by, or several positions.

    Returns:
        A function with the parameters of ``f``. Its result is shaped like that of ``f``, with a
        tree like the argument at each leaf. A block has the result's axes, then the argument's.

    Raises:
        InvalidValueError: If the argument holds integers, or it and a result are both complex.

    Example:
        >>> sc.to_numpy(sc.jacrev(xp.square)(sc.as_real([1.0, 2.0]))).tolist()
        [[2.0, 0.0], [0.0, 4.0]]
    """
    return _jacobian(jacrev, _by_rows, f, argnums)  # type: ignore[no-any-return]


def jacfwd(f: Callable[_P, Any], argnums: int | Sequence[int] = 0) -> Callable[_P, Any]:
    """Make a function that gives the whole Jacobian of ``f``, column by column.

    Args:
        f: A function that returns a tensor or a tree. Few inputs make this the cheaper mode.
        argnums: The position of the argument to differentiate by, or several positions.

    Returns:
        A function with the parameters of ``f``, whose result is that of ``jacrev``.

    Raises:
        InvalidValueError: If the argument holds integers or complex numbers.

    Example:
        >>> sc.to_numpy(sc.jacfwd(lambda t: xp.stack([t, t * t]))(3.0)).tolist()
        [1.0, 6.0]
    """
    return _jacobian(jacfwd, _by_columns, f, argnums)  # type: ignore[no-any-return]
