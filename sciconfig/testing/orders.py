"""A case's derivatives to third order, along one random line through its operands."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig import xp
from sciconfig.testing.cases import Case

_STEPS = np.arange(-5, 6) * 0.02


def results(found: Any) -> list[Any]:
    return list(found) if isinstance(found, (tuple, list)) else [found]


def _random(like: Any, rng: Any) -> Any:
    real = rng.uniform(0.3, 1, np.shape(like)) * rng.choice([-1, 1], np.shape(like))
    return real * np.exp(1j * rng.uniform(0, 7, real.shape)) if np.iscomplexobj(like) else real


def is_smooth(case: Case) -> bool:
    """Whether floats go in and come out."""
    ys = results(case.reference(*case.operands))
    return bool(case.operands) and any(np.asarray(y).dtype.kind in "fc" for y in ys)


def along_a_line(case: Case) -> tuple[Callable[[Any], Any], Sequence[float]]:
    """A real function of one number through the op, and its derivatives at zero by differences."""
    rng = np.random.default_rng(0)
    directions = [_random(x, rng) * 0.2 for x in case.operands]
    ys = [np.asarray(y) for y in results(case.reference(*case.operands))]
    weights = {i: _random(y, rng) * 0.3 for i, y in enumerate(ys) if y.dtype.kind in "fc"}

    def line(t: Any, lib: Any, op: Any) -> Any:
        # The line bends and the sine makes the cotangent vary, so no term of a rule drops out.
        moved = [lib.add(x, lib.multiply(t + t * t, v)) for x, v in zip(case.operands, directions)]
        found = results(op(*moved))
        return sum(
            lib.sum(lib.sin(lib.real(lib.multiply(found[i], w)) + 1)) for i, w in weights.items()
        )

    values = [line(t, np, case.reference) for t in _STEPS]
    series = np.polynomial.Polynomial.fit(_STEPS, values, len(_STEPS) - 1).convert().coef
    wanted = [term * math.factorial(k) for k, term in enumerate([*series, 0, 0, 0][:4])]
    return lambda t: line(t, xp, case.op), wanted


def derivatives_along(f: Callable[[Any], Any], t: Any, chain: str) -> list[Any]:
    """``f(t)``, and a derivative for each mode in the chain: "rf" is reverse, then forward."""
    if not chain:
        return [f(t)]
    if chain[-1] == "f":
        lower, tangents = sc.jvp(lambda t: derivatives_along(f, t, chain[:-1]), t, 1.0)
        return [*lower, tangents[-1]]

    def last(t: Any) -> Any:
        lower = derivatives_along(f, t, chain[:-1])
        return lower[-1], lower

    (_, lower), derivative = sc.value_and_grad(last, has_aux=True)(t)
    return [*lower, derivative]


def check_orders(case: Case, chains: Sequence[str], compiled: bool = False) -> None:
    """Each chain gives the mode of each derivative, as ``derivatives_along`` takes it."""
    f, wanted = along_a_line(case)

    def every(t: Any) -> Any:
        return [bkd.stack(derivatives_along(f, t, chain)) for chain in chains]

    for chain, found in zip(chains, (sc.jit(every) if compiled else every)(bkd.as_real(0.0))):
        expected = wanted[: len(chain) + 1]
        np.testing.assert_allclose(bkd.to_numpy(found), expected, 2e-6, 2e-8, err_msg=chain)
