"""Each op beside its meaning in NumPy and SciPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from sciconfig import backend as bkd

Function = Callable[..., Any]


class Case(NamedTuple):
    name: str
    op: Function
    reference: Function
    operands: tuple[Any, ...]


def _spaced(*shape: int, seed: int = 0) -> Any:
    """Distinct values of both signs, far enough from zero and each other to difference."""
    count = int(np.prod(shape))
    values = np.linspace(0.15, 1.85, count) * (-1) ** np.arange(count) + 0.031 * seed
    return np.random.default_rng(seed).permutation(values).reshape(shape)


A, B = _spaced(2, 3), _spaced(2, 3, seed=1)
ROW, CUBE, TALL = _spaced(3, seed=2), _spaced(2, 3, 2), _spaced(3, 2, seed=1)
POSITIVE = np.abs(A) + 0.1
SQUARE = _spaced(3, 3) + 4 * np.eye(3)
WITH_ZEROS = np.array([[0.0, 2.0, 3.0], [0.0, 1.5, 0.0]])
MASK = np.array([[True, False, True], [False, False, True]])
INDICES = [(1, 2), (0, 0), (1, 2), (0, 1)]


def _elu(x: Any, alpha: float = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def _dense(values: Any) -> Any:
    matrix = np.zeros((2, 3), values.dtype)
    np.add.at(matrix, tuple(np.transpose(INDICES)), values)
    return matrix


#: The ops of one operand that are smooth at zero or away from it, with their references.
ACTIVATIONS: dict[str, Function] = {
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "exp": np.exp,
    "square": np.square,
    "erf": special.erf,
    "sigmoid": special.expit,
    "softplus": lambda x: np.logaddexp(x, 0),
    "silu": lambda x: x * special.expit(x),
    "gelu": lambda x: x * special.ndtr(x),
    "elu": _elu,
    "selu": lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772),
}


def _case(name: str, reference: Function | None, *operands: Any, **keywords: Any) -> Case:
    """The op called with keywords, which the reference takes under the same names."""
    meaning = reference or getattr(np, name)
    label = ",".join([*(str(np.shape(x)) for x in operands), *map(str, keywords.values())])
    return Case(
        f"{name}-{label}".replace(" ", ""),
        lambda *xs: getattr(bkd, name)(*xs, **keywords),
        lambda *xs: meaning(*xs, **keywords),
        operands,
    )


def _indexing(x: Any, y: Any) -> Any:
    return x[0, 1] * y[-1] * x[:, :2] + x[1][None, 1:] * y[:1][0] * x[..., 0]


def _sparse_product(values: Any, y: Any) -> Any:
    return bkd.sparse_dense_matmul(bkd.sparse_tensor(INDICES, values, (2, 3)), y)


CASES = [
    *(_case(name, reference, A) for name, reference in ACTIVATIONS.items()),
    _case("relu", lambda x: np.maximum(x, 0), A),
    _case("abs", None, A),
    _case("log", None, POSITIVE),
    _case("sqrt", None, POSITIVE),
    _case("lgamma", special.gammaln, np.array([[0.6, 1.0, 2.5], [-0.5, -2.4, 30.0]])),
    _case("minimum", None, A, ROW),
    _case("maximum", None, ROW, A),
    _case("atan2", np.arctan2, A, ROW),
    _case("pow", np.power, POSITIVE, ROW),
    Case("pow-fraction", lambda x: bkd.pow(x, 0.1), lambda x: x**0.1, (POSITIVE,)),
    Case("pow-negative", lambda x: bkd.pow(x, -2), lambda x: x**-2.0, (POSITIVE + 1,)),
    Case("pow-whole", lambda x: bkd.pow(x, 5), lambda x: x**5, (WITH_ZEROS - 1.5,)),
    Case("pow-base", lambda x: bkd.pow(0.3, x), lambda x: 0.3**x, (A,)),
    Case("where", lambda *xs: bkd.where(MASK, *xs), lambda *xs: np.where(MASK, *xs), (A, ROW)),
    Case("clip", lambda x: bkd.clip(x, -0.7, 0.9), lambda x: np.clip(x, -0.7, 0.9), (A,)),
    _case("clip", None, A, ROW - 0.5, ROW + 0.5),
    _case("transpose", None, CUBE),
    _case("transpose", None, CUBE, axes=(1, -1, 0)),
    _case("reshape", lambda x, shape: np.reshape(x, shape), CUBE, shape=[-1, 4]),
    _case("broadcast_to", None, TALL[:, :1], shape=(2, 3, 2)),
    _case("expand_dims", None, A, axis=-1),
    _case("expand_dims", None, A, axis=(0, 2)),
    _case("squeeze", None, A[:1, None]),
    _case("squeeze", None, A[:1, None], axis=1),
    _case("reverse", np.flip, A, axis=0),
    _case("reverse", np.flip, CUBE, axis=[0, -1]),
    _case("roll", None, A, shift=1, axis=-1),
    _case("roll", None, CUBE, shift=(1, -4), axis=(0, 1)),
    _case("roll", None, A, shift=2),
    Case("concat", lambda *xs: bkd.concat(xs, -1), lambda *xs: np.hstack(xs), (A, B[:, :2])),
    Case("stack", lambda *xs: bkd.stack(xs, 1), lambda *xs: np.stack(xs, 1), (A, B)),
    *(
        case
        for name in ("mean", "sum", "prod", "min", "max")
        for case in (
            _case(f"reduce_{name}", getattr(np, name), A),
            _case(name, None, A, axis=-1),
            _case(name, None, CUBE, axis=(0, 2), keepdims=True),
        )
    ),
    _case("prod", None, WITH_ZEROS, axis=1),
    _case("cumsum", None, A, axis=1),
    _case("cumsum", None, A),
    *(_case("norm", np.linalg.norm, A, ord=p, axis=1) for p in (None, 1, 3, np.inf, -np.inf)),
    *(_case("norm", np.linalg.norm, A, ord=p) for p in (None, "fro", 1, np.inf)),
    _case("norm", np.linalg.norm, CUBE, axis=(0, 2), keepdims=True),
    *(_case("matmul", None, *pair) for pair in ((A, TALL), (A, ROW), (ROW, TALL), (ROW, ROW + 1))),
    _case("matmul", None, CUBE, A),
    _case("solve", np.linalg.solve, SQUARE, ROW),
    _case("solve", lambda a, b: np.linalg.solve(a[None], b), SQUARE, CUBE),
    Case("sparse", _sparse_product, lambda v, y: _dense(v) @ y, (_spaced(4), TALL)),
    Case("l1", lambda x: bkd.l1_regularization(0.1)(x), lambda x: 0.1 * abs(x).sum(), (A,)),
    Case("l2", lambda x: bkd.l2_regularization(0.1)([x]), lambda x: 0.1 * (x * x).sum(), (A,)),
    Case(
        "l1_l2",
        lambda *xs: bkd.l1_l2_regularization(0.1, 0.3)(list(xs)),
        lambda *xs: sum((0.1 * abs(x) + 0.3 * x * x).sum() for x in xs),
        (A, ROW),
    ),
    Case(
        "operators",
        lambda x, y: (0.1 - x) ** 2 / (y**3 + 9.1) * -x[:, 1:2] + 0.7 / (3 + x) + abs(y),
        lambda x, y: (0.1 - x) ** 2 / (y**3 + 9.1) * -x[:, 1:2] + 0.7 / (3 + x) + abs(y),
        (A, ROW),
    ),
    Case("indexing", _indexing, _indexing, (A, ROW)),
]

#: The ops that are promised only a first derivative.
SPECTRAL = [
    _case("norm", np.linalg.norm, A, ord=2),
    _case("norm", np.linalg.norm, CUBE, ord="nuc", axis=(2, 1), keepdims=True),
]
