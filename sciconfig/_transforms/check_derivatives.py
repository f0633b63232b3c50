"""``check_derivatives``: both modes against finite differences, one order at a time.

Each order is compared with differences of the order below, which has just passed. So no difference
is ever taken of another, and a third derivative is checked as sharply as a first.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import check_callable, name_of
from sciconfig._transforms.compiler import jit
from sciconfig._transforms.gradients import Tensors, jvp, vjp
from sciconfig._util.imports import LateModule
from sciconfig._util.messages import show
from sciconfig._util.trees import flatten, paths, unflatten
from sciconfig.errors import InvalidValueError

np: Any = LateModule("numpy")

Arrays = list[Any]
Function = Callable[[Tensors], Tensors]

_EPSILONS = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1.2e-7, "complex64": 1.2e-7}
_DOUBLE = 2.2e-16
#: The steps to try, as powers of a ratio that keeps their rounding errors unrelated.
_RATIO, _POWERS = 7.3, (0, 1, -1, 2, -2, -3, -4, -5, -6, -7, -8)


def _is_smooth(leaf: Any) -> bool:
    operands = active.operands()
    is_data = operands.is_data(leaf) or isinstance(leaf, complex)
    return bool(is_data and operands.is_inexact(operands.dtype_of(operands.tensor(leaf))))


def _host(x: Any) -> Any:
    array = np.asarray(ops.to_numpy(x))
    return array.astype(complex if array.dtype.kind == "c" else float)


def _joined(arrays: Sequence[Any]) -> Any:
    return np.concatenate([np.ravel(each) for each in arrays])


def _mismatch(found: Any, at: Callable[[float], Any], epsilon: float) -> tuple[Any, Any] | None:
    """An entry of ``found`` that is not the derivative of ``at`` at zero, with the right one."""
    relative, passed = epsilon**0.4, np.zeros(found.shape, bool)
    estimates, noises, floor = {}, {}, relative
    for power in _POWERS:
        step = epsilon ** (1 / 3) * _RATIO**power
        above, below = at(step), at(-step)
        estimates[power] = (above - below) / (2 * step)
        noises[power] = 4 * epsilon * (abs(above) + abs(below) + abs(found)) / step
        passed |= abs(found - estimates[power]) <= relative * abs(found)
        if not power:
            sizes = np.nan_to_num(abs(above) + abs(found), posinf=0)
            floor += 100 * epsilon * sizes.max(initial=0)
            # An entry that is zero on paper may be a rounding error of the others on both sides.
            largest = np.nan_to_num(abs(found), posinf=0).max(initial=0)
            passed |= abs(found) + abs(estimates[power]) < 10 * epsilon * largest
        else:
            # Neighbouring steps show each other's error. Each entry takes its best pair.
            powers = sorted(estimates)
            errors = [abs(estimates[p] - estimates[p + 1]) + noises[p] for p in powers[:-1]]
            errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
            best = np.argmin(errors, 0), np.arange(found.size)
            wanted, error = np.array([estimates[p] for p in powers])[best], errors[best]
            # A derivative that is zero on paper is only noise, on both sides.
            is_zero = (error >= abs(wanted) * relative**0.5) & (abs(found - wanted) <= floor)
            passed |= is_zero & (error <= floor)
        if (passed & np.isfinite(found)).all():
            return None
    passed |= is_zero | (np.isfinite(error) & (abs(found - wanted) <= error))
    wrong = np.flatnonzero(~(passed & np.isfinite(found)))
    return (found[wrong[0]], wanted[wrong[0]]) if len(wrong) else None


class _Check:
    def __init__(self, name: str, xs: Tensors, labels: list[str]) -> None:
        self.name, self.labels = name, labels
        self.dtypes = [active.operands().dtype_of(x) for x in xs]
        self.point = [_host(x) for x in xs]
        self.epsilon = max(_EPSILONS.get(name, _DOUBLE) for name in self.dtypes)
        self.rng = np.random.default_rng(0)

    def like(self, array: Any) -> Any:
        """Random entries, none of them small enough to hide a fault."""
        sizes = self.rng.uniform(0.5, 1.0, array.shape)
        if array.dtype.kind == "c":
            return sizes * np.exp(1j * self.rng.uniform(0, 2 * np.pi, array.shape))
        return sizes * self.rng.choice([-1.0, 1.0], array.shape)

    def direction(self) -> Arrays:
        return [self.like(x) * np.maximum(abs(x), 1) for x in self.point]

    def runner(self, f: Callable[..., Tensors]) -> Callable[..., Arrays]:
        """``f`` on the host's arrays, for lists that are shaped like the arguments."""
        # A graph would grow at each call, and take ever longer to run.
        is_symbolic = runtime.load().is_symbolic
        call = jit(f) if is_symbolic else f

        def convert(x: Any, name: str) -> Any:
            if is_symbolic and name != "bfloat16":
                return np.asarray(x, name)
            return active.operands().tensor(np.array(x), name)

        def run(*lists: Arrays) -> Arrays:
            ys = call(*[list(map(convert, each, self.dtypes)) for each in lists])
            for y in ys:
                name = active.operands().dtype_of(y)
                self.epsilon = max(self.epsilon, _EPSILONS.get(name, _DOUBLE))
            return [_host(y) for y in ys]

        return run

    def derivatives(self, f: Function, done: str, modes: Sequence[str], order: int) -> Any:
        """Check ``f``'s derivative in each mode, and give it as a function like ``f``."""
        values, direction = self.runner(f), self.direction()
        weights = [self.like(y) for y in values(self.point)]

        def reverse(xs: Tensors) -> Tensors:
            return list(vjp(f, xs)[1](weights))

        def forward(xs: Tensors, vs: Tensors = direction) -> Tensors:
            return list(jvp(f, xs, vs)[1])

        @functools.cache
        def moved(i: int, step: float) -> Any:
            xs = [x + step * direction[i] if j == i else x for j, x in enumerate(self.point)]
            return _joined(values(xs))

        def claims(mode: str) -> Iterator[tuple[Any, Callable[[float], Any]]]:
            """For each leaf, derivatives and the function of the step that should have them."""
            if mode == "forward":
                tangents = self.runner(forward)
                for i in range(len(direction)):
                    alone = [v * (i == j) for j, v in enumerate(direction)]
                    yield _joined(tangents(self.point, alone)), functools.partial(moved, i)
                return
            row = _joined(weights).conj()[None]
            for i, gradient in enumerate(self.runner(reverse)(self.point)):
                derivative = np.vdot(gradient, direction[i]).real
                yield np.array([derivative]), lambda step: (row @ moved(i, step)).real  # noqa: B023

        for mode in modes:
            for label, (found, at) in zip(self.labels, claims(mode)):
                with np.errstate(all="ignore"):
                    wrong = _mismatch(found, at, self.epsilon)
                if wrong:
                    over = f" over {done} mode" if done not in ("", mode) else ""
                    raise AssertionError(
                        f"The derivative of order {order} of {self.name} by {label} is wrong in "
                        f"{mode} mode{over}: along a random direction it is {wrong[0]:.8g}, and "
                        f"finite differences give {wrong[1]:.8g}. They also disagree at a kink, "
                        "through stop_gradient, and where the function draws random numbers."
                    )
        return {"reverse": reverse, "forward": forward}


def check_derivatives(f: Callable[..., object], *args: object, order: int = 2) -> None:
    """Compare the derivatives of ``f`` at ``args`` with finite differences, in both modes.

    Use float64: there it finds relative errors from about 1e-6, and in float32 from about 1e-2.

    Args:
        f: A smooth function that returns a tensor or a tree. It is called many times.
        *args: Its arguments. Every real or complex float in them is differentiated by.
        order: The highest order to check. Mixed derivatives count.

    Returns:
        None, if all agree.

    Raises:
        AssertionError: Names the order, mode and argument of the first one that does not.

    Example:
        >>> sc.set_default_float("float64")
        >>> sc.check_derivatives(lambda x: x * xp.sin(x), 0.5, order=3)
    """
    check_callable(f, "check_derivatives")
    if type(order) is not int or order < 1:
        raise InvalidValueError(f"order = {show(order)} is not an order. Pass an int from 1 up.")
    active.load_for(args)
    leaves, structure = flatten(args)
    places = [i for i, leaf in enumerate(leaves) if _is_smooth(leaf)]
    if not places:
        raise InvalidValueError(
            f"check_derivatives got no float to differentiate {name_of(f)} by, in {show(args)}. "
            "Pass floats or tensors of floats after the function."
        )
    labels = [f"argument {i}{path}" for i, x in enumerate(args) for path in paths(flatten(x)[1])]
    tensor = active.operands().tensor

    def flat(xs: Tensors) -> Tensors:
        given = dict(zip(places, xs))
        result = f(*unflatten(structure, [given.get(i, x) for i, x in enumerate(leaves)]))
        ys = [tensor(y) for y in flatten(result)[0] if _is_smooth(y)]
        if not ys:
            raise InvalidValueError(
                f"{name_of(f)} gave {show(result)}, which holds no float to differentiate. Return "
                "a tensor of floats."
            )
        return ys

    check = _Check(name_of(f), [tensor(leaves[i]) for i in places], [labels[i] for i in places])
    modes = ("reverse", "forward")
    chains = check.derivatives(flat, "", modes, 1)
    for k, mode in itertools.product(range(2, order + 1), modes):
        # Where forward mode is made of reverse passes, mixing the two shows nothing new.
        outer = modes if active.transforms().jvp else (mode,)
        chains[mode] = check.derivatives(chains[mode], mode, outer, k)[mode]
