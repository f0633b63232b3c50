"""Checks that a result lives where its operands live, when that is not the default device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig import xp
from sciconfig.testing.cases import CASES, SPECTRAL, STANDARD_CASES, Case, cases_of
from sciconfig.testing.orders import is_smooth, results
from sciconfig.testing.tools import MODES, Checks

#: With masks and indices as operands too, since one of them may be the only tensor.
_OP_CASES = [*cases_of("backend", "biufc"), *cases_of("xp", "biufc")]
_POINTS, _WEIGHTS = np.linspace(-1, 1, 8).reshape(4, 2), np.array([[0.9, -0.5], [0.3, -0.7]])
_WANTED: tuple[Any, ...] = (), (1,), (0, 0, 1), {(0, 0): 1, (1, 1): 2j}


def _network(x: Any, w: Any) -> Any:
    h = bkd.tanh(x @ w + 0.1)
    return bkd.concat([bkd.matmul(bkd.softplus(h), _WEIGHTS) * x[:, :1], x[:, 1:]], 1)


def _loss(x: Any, w: Any) -> Any:
    return bkd.reduce_sum(_network(x, w))


def _wave(x: Any, w: Any) -> Any:
    return bkd.exp(1j * bkd.cast(x @ w, "complex128"))


def _scan(x: Any, w: Any, **options: Any) -> Any:
    def step(carry: Any, row: Any) -> Any:
        return (carry[0] + 1, bkd.sin(xp.matmul(row, w) * carry[1])), (carry[1], 1.0)

    return sc.scan(step, (0, np.ones(2)), x, **options)


def _unravelled(x: Any, w: Any) -> Any:
    flat, unravel = sc.ravel([x, 1.0, w])
    return flat, unravel(flat)


def _at_points(transform: Any, *wanted: Any) -> dict[str, Callable[[Any, Any], Any]]:
    fields = {"": _network, " complex": _wave, " linear": lambda x, w: x, " of none": _network}
    return {
        f"{transform.__name__} {mode}{label}": lambda x, w, f=f, mode=mode, label=label: transform(  # type: ignore[misc]
            f, *wanted, mode=mode
        )(x[:0] if label == " of none" else x, w)
        for mode in MODES
        for label, f in fields.items()
    }


#: Each takes points and weights. Whatever else it is given comes from the host.
_TRANSFORMS: dict[str, Callable[[Any, Any], Any]] = {
    "jit": lambda x, w: sc.jit(lambda x, w, k, v: (x @ w * k) @ v)(x, w, 0.5, _WEIGHTS),
    "grad": lambda x, w: sc.value_and_grad(_loss, (0, 1))(x, w),
    "grad by a host array": lambda x, w: sc.grad(_loss, (0, 1))(x, _WEIGHTS),
    "grad by a host array alone": lambda x, w: sc.grad(_loss, 1)(x, _WEIGHTS),
    "grad of a constant": lambda x, w: sc.value_and_grad(lambda x: 1.0)(x),
    "grad of a complex value": lambda x, w: sc.grad(lambda w: xp.sum(_wave(x, w)))(w),
    "jvp": lambda x, w: sc.jvp(lambda p: (_network(*p), 1.0), (x, w), (_POINTS, _WEIGHTS)),
    "vjp": lambda x, w: sc.vjp(lambda p: _network(*p), (x, _WEIGHTS))[1](np.ones((4, 3))),
    **_at_points(sc.jacobian),
    **_at_points(sc.hessian),
    **_at_points(sc.laplacian),
    **_at_points(sc.partials, *_WANTED),
    "laplacian at host points": lambda x, w: sc.laplacian(_network)(_POINTS, w),
    "jacrev": lambda x, w: sc.jacrev(_network, (0, 1))(x, w),
    "jacfwd": lambda x, w: sc.jacfwd(_network, (0, 1))(x, _WEIGHTS),
    "vmap": lambda x, w: sc.vmap(lambda a, b: (xp.matmul(a, w) * b, 1.0))(x, _POINTS),
    "vmap of nothing": lambda x, w: sc.vmap(lambda a: xp.matmul(a, w))(x[:0]),
    "scan": _scan,
    "scan of nothing": lambda x, w: _scan(x[:0], w),
    "scan with checkpoints": lambda x, w: _scan(x, w, checkpoint=True, reverse=True),
    "cond": lambda x, w: sc.cond(xp.sum(w) > 0, lambda a, b: a @ b, lambda a, b: a, x, _WEIGHTS),
    "while_loop": lambda x, w: sc.while_loop(
        lambda c: c[0] < 2, lambda c: (c[0] + 1, c[1] @ c[2], c[2]), (0, x, _WEIGHTS)
    ),
    "custom_vjp": lambda x, w: sc.custom_vjp(
        lambda x, v: x @ v, lambda args, y, g: (g @ bkd.transpose(args[1]), None)
    )(x, _WEIGHTS),
    "callback": lambda x, w: sc.callback(np.sin, x, bkd.stop_gradient(x)),
    "ravel": _unravelled,
}
_UNDIFFERENTIATED = ("while_loop", "callback")


def _total(found: Any) -> Any:
    floats = [
        y
        for y in sc.tree_leaves(found)
        if xp.isdtype(y.dtype, ("real floating", "complex floating"))
    ]
    return sum(xp.sum(xp.sin(xp.real(y))) for y in floats)


class PlacementChecks(Checks):
    """It needs a second device. Override ``device`` to name one that ``xp`` does not list."""

    @pytest.fixture
    def device(self) -> Any:
        others = xp.__array_namespace_info__().devices()[1:]
        return others[0] if others else pytest.skip("there is only one device")

    def moved(self, array: Any, device: Any) -> Any:
        return xp.asarray(array, device=device)

    def device_of(self, x: Any) -> Any:
        """Where a tensor is, as ``device`` names it."""
        return x.device

    def check(self, found: Any, device: Any) -> None:
        assert {self.device_of(y) for y in sc.tree_leaves(found)} == {device}

    @pytest.mark.parametrize("case", _OP_CASES, ids=lambda case: case.name)
    def test_a_result_follows_its_operands(self, case: Case, device: Any) -> None:
        """With all of them on the device, and with each alone there beside NumPy arrays."""
        moved = [self.moved(x, device) for x in case.operands]
        alone = [[*case.operands[:i], x, *case.operands[i + 1 :]] for i, x in enumerate(moved)]
        for operands in [moved, *alone] if len(moved) > 1 else alone:
            self.check(results(case.op(*operands)), device)

    @pytest.mark.parametrize(
        "case", [*CASES, *filter(is_smooth, STANDARD_CASES), *SPECTRAL], ids=lambda case: case.name
    )
    def test_derivatives_follow_the_operands(self, case: Case, device: Any) -> None:
        moved = [self.moved(x, device) for x in case.operands]
        first = sc.grad(lambda xs: _total(results(case.op(*xs))))
        self.check(sc.jvp(first, moved, list(case.operands)), device)

    @pytest.mark.parametrize("name", _TRANSFORMS)
    def test_a_transform_follows_its_arguments(self, name: str, device: Any) -> None:
        x, w = (self.moved(each, device) for each in (_POINTS, _WEIGHTS))
        self.check(_TRANSFORMS[name](x, w), device)
        if name not in _UNDIFFERENTIATED:
            self.check(sc.grad(lambda *xs: _total(_TRANSFORMS[name](*xs)), (0, 1))(x, w), device)
