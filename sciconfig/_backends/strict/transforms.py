"""NumPy's derivatives on tensors that report, and a ``jit`` that marks what would be traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sciconfig._backends.contract.transforms import Differentiable, JitOptions, Tensors, Traceable
from sciconfig._backends.numpy import transforms as _numpy
from sciconfig._backends.strict import findings
from sciconfig._backends.strict.tensor import KNOWN, TRACED, Tensor, bare, wrapped


def vjp(f: Differentiable, xs: Tensors) -> Any:
    ys, aux, pullback = _numpy.vjp(lambda xs: bare(f(wrapped(xs))), bare(xs))
    return wrapped(ys), wrapped(aux), lambda cotangents: wrapped(pullback(bare(cotangents)))


def jvp(f: Callable[[Tensors], Tensors], xs: Tensors, vs: Tensors) -> Any:
    return wrapped(_numpy.jvp(lambda xs: bare(f(wrapped(xs))), bare(xs), bare(vs)))


def check_condition(condition: bool) -> None:
    findings.report("python condition", findings.place())


def compile(f: Traceable, options: JitOptions) -> Traceable:
    def call(xs: Tensors) -> tuple[Tensors, Any]:
        ys, static = f([Tensor(x.value, TRACED) for x in xs])
        return [Tensor(y.value, KNOWN) for y in ys], static

    return call
