"""Derivatives by the coordinates of points, for a function that treats each row on its own.

Since rows are independent, one pass with the same direction in every row serves all points.
``onepass/row_mixing.py`` makes sure that they are.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal, Optional, SupportsIndex, Union

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active, nested
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import check_callable, name_of, positions, within
from sciconfig._transforms.gradients import Tensors, filled
from sciconfig._transforms.nested import NoOnePass as NoOnePass
from sciconfig._transforms.nested import Operator, only, units
from sciconfig._transforms.partials_request import Item, PartialsRequest, as_complex
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._transforms.wrapping import transformed
from sciconfig._util.messages import show, suggest
from sciconfig.errors import InvalidValueError

Dims = Optional[Union[SupportsIndex, Sequence[SupportsIndex]]]
Mode = Literal["reverse", "forward"]
#: A function of the points, and of any further arguments.
Function = Callable[..., Any]

_MODES = ("reverse", "forward")


def _picked(x: Any, dims: list[int]) -> Any:
    """The entries ``dims`` of the last axis."""
    if dims == list(range(dims[0], dims[-1] + 1)):
        return x if len(dims) == ops.shape(x)[-1] else x[..., dims[0] : dims[-1] + 1]
    return ops.stack([x[..., i] for i in dims], -1)


def _gradients(f: _Checked, x: Any) -> Tensors:
    """The gradient ``(N, d)`` of each output."""
    (y,), _, pullback = active.transforms().vjp(lambda xs: ([f.row_wise(xs[0])], []), [x])
    return [filled(pullback([unit]), [x])[0] for unit in units(y, range(ops.shape(y)[1]))]


def _hessian_rows(f: _Checked, x: Any, dims: list[int]) -> list[Tensors]:
    """For each output and each of ``dims``, that row ``(N, d)`` of the Hessian."""
    gradients, _, pullback = active.transforms().vjp_by_output(
        lambda xs: (_gradients(f, xs[0]), []), [x]
    )
    directions, count = units(x, dims), len(gradients)
    return [
        [filled(pullback(only(k, unit, count)), [x])[0] for unit in directions]
        for k in range(count)
    ]


def reverse_jacobian(f: _Checked, x: Any, dims: list[int]) -> Any:
    return _picked(ops.stack(_gradients(f, x), 1), dims)


def reverse_hessian(f: _Checked, x: Any, dims: list[int]) -> Any:
    return _picked(ops.stack([ops.stack(rows, 1) for rows in _hessian_rows(f, x, dims)], 1), dims)


def reverse_laplacian(f: _Checked, x: Any, dims: list[int]) -> Any:
    sums = [
        functools.reduce(operator.add, [row[:, i : i + 1] for i, row in zip(dims, rows)])
        for rows in _hessian_rows(f, x, dims)
    ]
    return sums[0] if len(sums) == 1 else ops.concat(sums, 1)


def _forward(f: _Checked, x: Any, wanted: Sequence[Operator]) -> Tensors:
    from sciconfig._transforms.onepass import method  # Importing it loads NumPy.

    try:
        return method.derivatives(f, x, tuple(wanted), f"{f.transform}({name_of(f.f)})")
    except nested.MixesRows as op:
        raise f.refusal(str(op)) from None


def forward_jacobian(f: _Checked, x: Any, dims: list[int]) -> Any:
    return ops.stack(_forward(f, x, [(((i,), 1.0),) for i in dims]), 2)


def forward_hessian(f: _Checked, x: Any, dims: list[int]) -> Any:
    pairs = [(i, j) for i in sorted(dims) for j in sorted(dims) if i <= j]
    found = dict(zip(pairs, _forward(f, x, [((pair, 1.0),) for pair in pairs])))
    rows = [[found[min(i, j), max(i, j)] for j in dims] for i in dims]
    return ops.stack([ops.stack(row, 2) for row in rows], 2)


def forward_laplacian(f: _Checked, x: Any, dims: list[int]) -> Any:
    return _forward(f, x, [tuple(((i, i), 1.0) for i in dims)])[0]


class _Checked:
    """``f`` as a real function from ``(N, d)`` to ``(N, m)``, with its result checked."""

    def __init__(self, f: Function, transform: str, x: Any, args: Any, kwargs: Any) -> None:
        self.f, self.transform, self._rest = f, transform, (args, kwargs)
        active.load_for(x, args, kwargs)
        operands = active.operands()
        self.points, self._offset = DevicePlacer(args, kwargs).inexact(x), None
        shape = ops.shape(self.points)
        if len(shape) != 2 or not shape[1]:
            raise InvalidValueError(
                f"{transform} takes points of shape (N, d), but got shape {shape}. Give each point "
                "a row, also in one dimension: reshape(x, (-1, 1))."
            )
        self.count, self.width = shape
        if operands.dtype_of(self.points) not in operands.FLOATS:
            # Along the real axis, which gives a holomorphic function's own derivatives.
            real = operands.native.real(self.points)
            self.points, self._offset = real, self.points - ops.cast(real, self.points.dtype)
        self._trailing: list[int] = []
        self._is_complex = False

    def __call__(self, x: Any) -> Any:
        operands = active.operands()
        if self._offset is not None:
            x = ops.cast(x, self._offset.dtype) + self._offset
        with active.transforms().nestable():
            value = self.f(x, *self._rest[0], **self._rest[1])
        y = operands.inexact(value, x) if operands.is_data(value) else None
        shape = [] if y is None else ops.shape(y)
        if (
            len(shape) < 2
            or not all(shape[1:])
            or (None not in (self.count, shape[0]) and self.count != shape[0])
        ):
            raise InvalidValueError(
                f"{self.transform} needs a function that maps points (N, d) to (N, m), but "
                f"{name_of(self.f)} gave {show(value) if y is None else f'shape {shape}'} for "
                f"points of shape {ops.shape(x)}. Return one row for each point: slice with "
                "x[:, 0:1], reduce with keepdims=True, and join outputs with concat."
            )
        self._trailing = shape[1:]
        y = y if len(shape) == 2 else ops.reshape(y, (-1, math.prod(self._trailing)))
        if operands.dtype_of(y) in operands.FLOATS:
            return y
        self._is_complex = True
        return ops.concat([operands.native.real(y), operands.native.imag(y)], 1)

    def row_wise(self, x: Any) -> Any:
        """The same, inside a derivative by ``x``, and refused if it mixes rows."""
        from sciconfig._transforms.onepass import row_mixing

        try:
            return row_mixing.checked(self, x)
        except nested.MixesRows as op:
            raise self.refusal(str(op)) from None

    def refusal(self, op: str) -> InvalidValueError:
        return InvalidValueError(
            f"{self.transform} needs a function that treats each row on its own, but "
            f"{name_of(self.f)} mixes rows{f' in {op}' if op else ''}: its result for one point "
            "depends on other points. If a statistic of the batch is meant as a constant, pass it "
            "through stop_gradient. Put batch normalization in evaluation mode. For the "
            "derivatives by all the points, use jacrev or jvp."
        )

    def restored(self, result: Any) -> Any:
        """A derivative ``(N, m, ...)``, with the dtype and the further axes that ``f`` gave."""
        if self._is_complex:
            half = math.prod(self._trailing)
            result = as_complex(result[:, :half], result[:, half:])
        if len(self._trailing) == 1:
            return result
        rows = 0 if self.count == 0 else -1
        return ops.reshape(result, (rows, *self._trailing, *ops.shape(result)[2:]))


def _check_call(name: str, f: object, mode: object) -> None:
    check_callable(f, name)
    if mode is not None and mode not in _MODES:
        raise InvalidValueError(
            f"mode = {show(mode)} is not a mode of {name}. {suggest(mode, _MODES)}"
            f"Choices: {', '.join(_MODES)}."
        )


#: For each transform: its methods in the order of ``_MODES``, and the axes that it adds.
_METHODS: dict[str, tuple[Any, Any, int]] = {
    "jacobian": (reverse_jacobian, forward_jacobian, 1),
    "hessian": (reverse_hessian, forward_hessian, 2),
    "laplacian": (reverse_laplacian, forward_laplacian, 0),
}


def _pointwise(name: str, f: Function, dims: Dims, mode: Mode | None) -> Function:
    _check_call(name, f, mode)
    chosen = None if dims is None else positions(dims, "dims")
    if chosen == ():
        raise InvalidValueError(f"dims = {show(dims)} is empty. Name a coordinate, or pass None.")
    *methods, axes = _METHODS[name]

    def derivative(x: Any, *args: Any, **kwargs: Any) -> Any:
        checked = _Checked(f, name, x, args, kwargs)
        coordinates = within(chosen or range(checked.width), checked.width, "dims", "coordinates")
        if checked.count != 0:
            method = methods[_MODES.index(mode or runtime.current["autodiff"] or "reverse")]
            return checked.restored(method(checked, checked.points, coordinates))
        # As on a rank whose share is empty. Not every rule takes no points.
        result = ops.stop_gradient(checked(checked.points))
        for _ in range(axes):
            result = ops.stack([result] * len(coordinates), -1)
        return checked.restored(result)

    return _named(name, transformed(derivative, _remade, f, name, dims, mode), f)


def _named(transform: str, made: Any, f: Function) -> Function:
    made.__name__ = f"{transform}({name_of(f)})"
    return made  # type: ignore[no-any-return]


def _remade(f: Function, name: str, chosen: Any, mode: Mode | None) -> Function:
    """What a pickle calls."""
    return (
        partials(f, *chosen, mode=mode) if name == "partials" else _pointwise(name, f, chosen, mode)
    )


def jacobian(f: Function, dims: Dims = None, mode: Mode | None = None) -> Function:
    """The first derivatives of ``f`` by the coordinates of each point.

    Args:
        f: Maps points ``(N, d)``, and any further arguments, to ``(N, m)``: each row on its own.
        dims: The coordinates to take, in this order. By default, all.
        mode: "reverse" or "forward". By default, the ``autodiff`` setting at the time of the call.

    Returns:
        A function of the same arguments that gives ``(N, m, d)``.

    Raises:
        InvalidValueError: If ``f`` mixes rows, or the points or ``dims`` do not fit.

    Example:
        >>> points = sc.as_real([[1.0, 2.0]])
        >>> sc.to_numpy(sc.jacobian(lambda x: x[:, :1] * x[:, 1:])(points)).tolist()
        [[[2.0, 1.0]]]
    """
    return _pointwise("jacobian", f, dims, mode)


def hessian(f: Function, dims: Dims = None, mode: Mode | None = None) -> Function:
    """The second derivatives of ``f`` by the coordinates of each point.

    Args:
        f: Maps points ``(N, d)``, and any further arguments, to ``(N, m)``: each row on its own.
        dims: The coordinates to take, in this order. By default, all.
        mode: "reverse" or "forward". By default, the ``autodiff`` setting at the time of the call.

    Returns:
        A function of the same arguments that gives ``(N, m, d, d)``.

    Raises:
        InvalidValueError: If ``f`` mixes rows, or the points or ``dims`` do not fit.

    Example:
        >>> points = sc.as_real([[1.0, 2.0]])
        >>> sc.to_numpy(sc.hessian(lambda x: x[:, :1] * x[:, 1:])(points)).tolist()
        [[[[0.0, 1.0], [1.0, 0.0]]]]
    """
    return _pointwise("hessian", f, dims, mode)


def laplacian(f: Function, dims: Dims = None, mode: Mode | None = None) -> Function:
    """The sum of the unmixed second derivatives of ``f``, without forming the Hessian.

    Args:
        f: Maps points ``(N, d)``, and any further arguments, to ``(N, m)``: each row on its own.
        dims: The coordinates to sum over. By default, all.
        mode: "reverse", or "forward", which takes one pass and is much the faster. By default, the
            ``autodiff`` setting at the time of the call.

    Returns:
        A function of the same arguments that gives ``(N, m)``.

    Raises:
        InvalidValueError: If ``f`` mixes rows, or the points or ``dims`` do not fit.

    Example:
        >>> points = sc.as_real([[1.0, 2.0]])
        >>> squared_norm = lambda x: xp.sum(x * x, axis=1, keepdims=True)
        >>> sc.to_numpy(sc.laplacian(squared_norm)(points)).tolist()
        [[4.0]]
    """
    return _pointwise("laplacian", f, dims, mode)


def partials(
    f: Function, *wanted: Item, mode: Mode | None = None
) -> Callable[..., tuple[Any, ...]]:
    """Every derivative that an equation needs, from one run of ``f``.

    Args:
        f: Maps points ``(N, d)``, and any further arguments, to ``(N, m)``: each row on its own.
        *wanted: A tuple of coordinates is a derivative: ``()`` the value, ``(0, 0, 1)`` a mixed
            third one. A dict from such tuples to numbers is their weighted sum.
        mode: "reverse" nests derivatives. Otherwise it takes one pass, whatever ``autodiff`` is.

    Returns:
        A function of the same arguments that gives a tuple, with an ``(N, m)`` for each item.

    Raises:
        InvalidValueError: If ``f`` mixes rows, or the points or an item do not fit.

    Example:
        >>> points = sc.as_real([[1.0, 2.0]])
        >>> f = lambda x: x[:, :1] ** 2 * x[:, 1:]
        >>> u, u_t, u_xx = sc.partials(f, (), (1,), (0, 0))(points)
        >>> sc.to_numpy(u_xx).tolist()
        [[4.0]]
    """
    _check_call("partials", f, mode)
    request = PartialsRequest(wanted)

    def derivatives(x: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        checked = _Checked(f, "partials", x, args, kwargs)
        operators = request.operators(checked.width)
        if checked.count == 0:
            found = [checked(checked.points)] * len(operators)
        elif mode == "reverse":
            indices = nested.indices_of(operators)
            run = checked if indices == [()] else checked.row_wise
            every = nested.tower(
                lambda xs: ([run(xs[0])], []), [checked.points], indices, nested.by_outputs
            )
            found = nested.combined(every, operators)
        else:
            found = _forward(checked, checked.points, operators)
        return request.items([checked.restored(each) for each in found])

    return _named("partials", transformed(derivatives, _remade, f, "partials", wanted, mode), f)


def partials_in_one_pass(
    f: Function, wanted: Sequence[Item], x: Any, needs_kernel: bool = False
) -> Tensors:
    """As ``partials``, but it raises ``NoOnePass`` rather than nest, or where rows may mix.

    With ``needs_kernel`` it also does so unless generated kernels take most of the dense layers.
    """
    from sciconfig._transforms.onepass import method

    request, checked = PartialsRequest(wanted), _Checked(f, "partials", x, (), {})
    found = method.strictly(checked, checked.points, request.operators(checked.width), needs_kernel)
    return list(request.items([checked.restored(each) for each in found]))
