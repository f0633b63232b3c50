"""``grad``, ``vjp`` and ``jvp`` for trees, over each backend's version for flat lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import (
    check_callable,
    join,
    name_of,
    positions,
    split,
    transformed,
    within,
)
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._util.messages import show
from sciconfig._util.trees import Structure, flatten, leaves_like, unflatten
from sciconfig.errors import InvalidValueError, UnsupportedError

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    _P = ParamSpec("_P")

Tensors = list[Any]


def filled(derivatives: Sequence[Any], likes: Tensors) -> Tensors:
    """The derivatives, with zeros where a backend found no dependence."""
    return [ops.zeros_like(x) if g is None else g for g, x in zip(derivatives, likes)]


def transposed(pullback: Callable[[Tensors], Any], ys: Tensors, xs: Tensors) -> Any:
    """The pushforward that belongs to a pullback, which is linear in its cotangents."""
    _, _, jvp_fn = active.transforms().vjp(
        lambda us: (filled(pullback(us), xs), []), [ops.zeros_like(y) for y in ys]
    )
    return lambda vs: filled(jvp_fn(vs), ys)


def pushforward(
    f: Callable[[Tensors], Tensors], xs: Tensors, directions: Sequence[Tensors]
) -> tuple[Tensors, list[Tensors]]:
    """``f(xs)``, and its tangents along each of one or more directions."""
    backend = active.transforms()
    if backend.jvp is not None:
        try:
            results = [backend.jvp(f, xs, vs) for vs in directions]
            return results[0][0], [filled(tangents, ys) for ys, tangents in results]
        except NotImplementedError:
            pass  # f uses a function that has only a reverse rule.
    ys, _, pullback = backend.vjp(lambda xs: (f(xs), []), xs)
    jvp_fn = transposed(pullback, ys, xs)
    return ys, [jvp_fn(vs) for vs in directions]


def is_complex(x: Any) -> bool:
    return bool(active.operands().dtype_of(x).startswith("complex"))


def times_i(z: Any) -> Any:
    return z * active.operands().constant(1j, z)


def recombined(real: Any, imaginary: Any) -> Any:
    """The derivative of a complex result by a real input, from the pullbacks of 1 and of 1j."""
    name = "complex128" if active.operands().dtype_of(real) == "float64" else "complex64"
    return ops.cast(real, name) + times_i(ops.cast(imaginary, name))


def inputs(tree: Any, transform: str, beside: Any = ()) -> tuple[Tensors, Structure]:
    """The leaves to differentiate by, as tensors, and the structure."""
    active.load_for(tree, beside)
    operands = active.operands()
    leaves, structure = flatten(tree)
    place = DevicePlacer(leaves, beside)
    known = () if operands.native.host_arrays else operands.tensor_types
    xs = [
        x if type(x) in known else place.inexact(x) if type(x) is int else place.tensor(x)
        for x in leaves
    ]
    for x in xs:
        if not operands.is_inexact(operands.dtype_of(x)):
            raise InvalidValueError(
                f"{transform} cannot differentiate by a tensor of {operands.dtype_of(x)}. "
                "Convert it with as_real, or leave it out of the differentiated arguments."
            )
        if is_complex(x) and not operands.native.holds(operands.dtype_of(x)):
            raise UnsupportedError(
                f"{transform} cannot differentiate by {operands.dtype_of(x)} on this backend. "
                "Pass the real and imaginary parts, or use a built-in backend."
            )
    return xs, structure


def _holds_complex(data: Any) -> bool:
    if hasattr(data, "dtype"):
        return "complex" in str(data.dtype).lower()
    return any(isinstance(item, complex) for item in flatten(data)[0])


def matching(model: Any, given: Any, what: str) -> Tensors:
    """The leaves of ``given``, as tensors with the dtypes of ``model``'s and checked shapes."""
    operands, found = active.operands(), []
    for x, leaf in zip(flatten(model)[0], leaves_like(model, given, what)):
        name = operands.dtype_of(x)
        if not is_complex(x) and _holds_complex(leaf):
            raise InvalidValueError(
                f"{what} is complex, for a tensor of {name}. Pass a real one, or make that tensor "
                "complex."
            )
        v = operands.owned(leaf, name, operands.first_tensor([x]))
        wanted, got = ops.shape(x), ops.shape(v)
        if len(wanted) != len(got) or any(
            a != b and None not in (a, b) for a, b in zip(wanted, got)
        ):
            raise InvalidValueError(f"{what} has shape {got}. Pass one of shape {wanted}.")
        found.append(v)
    return found


class Flat:
    """A function of one tree, as one of flat lists. It remembers the structure of its result."""

    def __init__(self, f: Callable[[Any], Any], inputs: Structure) -> None:
        self.f, self.inputs = f, inputs
        self.outputs: Structure = None

    def __call__(self, xs: Tensors) -> Tensors:
        with active.transforms().nestable():
            leaves, self.outputs = flatten(self.f(unflatten(self.inputs, xs)))
        return list(map(DevicePlacer(leaves, xs).inexact, leaves))


def vjp(f: Callable[[Any], Any], x: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Run ``f``, and keep what its reverse pass needs.

    Args:
        f: A function of one tensor or tree.
        x: The point, which may be complex.

    Returns:
        ``f(x)``, and a function from a cotangent shaped like it to a gradient shaped like ``x``.
        That is the gradient of ``real(sum(conj(cotangent) * f(x)))``, as ``grad`` gives it.

    Raises:
        InvalidValueError: If ``x`` holds integers, or a cotangent is not shaped like ``f(x)``.

    Example:
        >>> value, pullback = sc.vjp(xp.square, 3.0)
        >>> float(sc.to_numpy(pullback(1.0)))
        6.0
    """
    check_callable(f, "vjp")
    xs, structure = inputs(x, "vjp")
    flat = Flat(f, structure)
    ys, _, vjp_fn = active.transforms().vjp(lambda xs: (flat(xs), []), xs)

    def pullback(cotangent: Any) -> Any:
        given = matching(unflatten(flat.outputs, ys), cotangent, "The cotangent")
        return unflatten(structure, filled(vjp_fn(given), xs))

    return unflatten(flat.outputs, ys), pullback


def jvp(f: Callable[[Any], Any], x: Any, v: Any) -> tuple[Any, Any]:
    """Differentiate ``f`` along one direction, in forward mode.

    Args:
        f: A function of one tensor or tree.
        x: The point, which may be complex.
        v: The direction, shaped like ``x``.

    Returns:
        ``f(x)``, and the derivative of ``f(x + t * v)`` by ``t`` at zero. It is never conjugated.

    Raises:
        InvalidValueError: If ``x`` holds integers, or ``v`` is not shaped like it.

    Example:
        >>> value, tangent = sc.jvp(xp.square, 3.0, 1.0)
        >>> float(sc.to_numpy(tangent))
        6.0
    """
    check_callable(f, "jvp")
    xs, structure = inputs(x, "jvp", v)
    flat = Flat(f, structure)
    ys, (tangents,) = pushforward(flat, xs, [matching(unflatten(structure, xs), v, "The tangent")])
    return unflatten(flat.outputs, ys), unflatten(flat.outputs, tangents)


def _scalar(value: Any, f: object, xs: Tensors) -> Any:
    operands = active.operands()
    if not operands.is_data(value) and type(value) is not int:
        hint = "Pass has_aux=True to return more." if isinstance(value, tuple) else "Return one."
        raise InvalidValueError(f"grad needs a scalar, but {name_of(f)} gave {show(value)}. {hint}")
    y = DevicePlacer(xs).inexact(value)
    if len(y.shape):
        raise InvalidValueError(
            f"grad needs a scalar, but {name_of(f)} gave shape {ops.shape(y)}. Reduce it with "
            "xp.sum or xp.mean, or use jacobian."
        )
    return y


class _ComplexValue(Exception):
    """The value is complex, so one pullback is not enough."""


def _real_one(y: Any) -> Any:
    if is_complex(y):
        raise _ComplexValue
    return ops.ones_like(y)


def _by_parts(flat: Any, xs: Tensors, f: object) -> tuple[Tensors, Tensors, Tensors]:
    if any(map(is_complex, xs)):
        raise InvalidValueError(
            f"grad by a complex argument needs a real value, but {name_of(f)} gave a complex one. "
            "Return its real part or its size, or use jvp."
        )
    (y,), aux, pullback = active.transforms().vjp(flat, xs)
    one = ops.ones_like(y)
    parts = [filled(pullback([unit]), xs) for unit in (one, times_i(one))]
    return [y], aux, list(map(recombined, *parts))


def value_and_grad(
    f: Callable[_P, Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[_P, tuple[Any, Any]]:
    """Make a function that gives the scalar ``f`` and its gradient.

    Args:
        f: A function that returns a scalar.
        argnums: The position of the argument to differentiate by, or several positions.
        has_aux: Whether ``f`` returns ``(value, aux)``, where ``aux`` only passes through.

    Returns:
        A function with the parameters of ``f``. It gives ``(value, gradient)``, or with
        ``has_aux``, ``((value, aux), gradient)``. See ``grad`` for the gradient.

    Raises:
        ConfigError: As the result of ``grad`` does.

    Example:
        >>> value, gradient = sc.value_and_grad(lambda x: x**3)(2.0)
        >>> float(sc.to_numpy(value)), float(sc.to_numpy(gradient))
        (8.0, 12.0)
    """
    check_callable(f, "grad")
    chosen, several = positions(argnums, "argnums"), hasattr(argnums, "__iter__")
    function: Callable[..., Any] = f

    def evaluate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        places = within(chosen, len(args), "argnums", "positional arguments")
        xs, structure = inputs(tuple([args[i] for i in places]), "grad", (args, kwargs))
        frames = []

        def flat(xs: Tensors) -> tuple[Tensors, Tensors]:
            given = dict(zip(places, unflatten(structure, xs)))
            value = function(*[given.get(i, arg) for i, arg in enumerate(args)], **kwargs)
            if not has_aux:
                return [_scalar(value, f, xs)], []
            if not isinstance(value, (tuple, list)) or len(value) != 2:
                raise InvalidValueError(
                    f"has_aux = True, but {name_of(f)} gave {show(value)}. Return (value, aux)."
                )
            aux, frame = split(value[1], xs)
            frames.append(frame)
            return [_scalar(value[0], f, xs)], aux

        try:
            (y,), aux, grads = active.transforms().value_and_grad(flat, xs, _real_one)
        except _ComplexValue:
            (y,), aux, grads = _by_parts(flat, xs, f)
        gradients = unflatten(structure, filled(grads, xs))
        return (y, join(aux, frames[-1])) if has_aux else y, gradients if several else gradients[0]

    return transformed(evaluate, value_and_grad, f, argnums, has_aux)  # type: ignore[no-any-return]


def grad(
    f: Callable[_P, Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[_P, Any]:
    """Make a function that gives the gradient of the scalar ``f``.

    Args:
        f: A function that returns a scalar.
        argnums: The position of the argument to differentiate by, or several positions.
        has_aux: Whether ``f`` returns ``(value, aux)``. The result is then ``(gradient, aux)``.

    Returns:
        A function with the parameters of ``f``. It gives a gradient shaped like that argument, or
        a tuple of them for several positions. By a complex ``z`` the value must be real, and the
        gradient is ``df/d(real z) + 1j * df/d(imag z)``, so a step against it descends.

    Raises:
        InvalidValueError: If ``f`` gives no scalar, or the argument holds integers.
        UnsupportedError: If ``f`` reads the value of a tensor that is being differentiated.

    Example:
        >>> float(sc.to_numpy(sc.grad(lambda x: x**3)(2.0)))
        12.0
    """
    both: Callable[..., Any] = value_and_grad(f, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return transformed(gradient, grad, f, argnums, has_aux)  # type: ignore[no-any-return]
