"""The operands that the ops name in their test cases."""

from __future__ import annotations

from typing import Any

import numpy as np


def spaced(*shape: int, seed: int = 0) -> Any:
    """Distinct values of both signs, far enough from zero and each other to difference."""
    count = int(np.prod(shape))
    values = np.linspace(0.15, 1.85, count) * (-1) ** np.arange(count) + 0.031 * seed
    return np.random.default_rng(seed).permutation(values).reshape(shape)


_MATRIX, _OTHER, _ROW = spaced(2, 3), spaced(2, 3, seed=1), spaced(3, seed=2)

_COMPLEX, _SQUARE = _MATRIX * 0.6 + 0.5j * _OTHER, spaced(3, 3) + np.diag([4.0, 6.0, 9.0])

SAMPLES: dict[str, Any] = {
    "matrix": _MATRIX,
    "other": _OTHER,
    "narrow": _OTHER[:, :2],
    "tall": spaced(3, 2, seed=1),
    "column": spaced(3, 1, seed=1),
    "padded": _MATRIX[:1, None],
    "row": _ROW,
    "floor": _ROW - 0.5,
    "ceiling": _ROW + 0.5,
    "cube": spaced(2, 3, 2),
    "positive": np.abs(_MATRIX) + 0.5,
    "between_poles": np.array([[0.6, 1.0, 2.5], [-0.5, -2.4, 30.0]]),
    "both_sides": np.array([[0.0, 0.7, -2.2], [-6.5, 3.1, 11.0]]),
    "shares": np.array([0.2, 0.5, 0.75]),
    "repeated": np.stack([np.eye(3) * 3, np.eye(3) * 2 + 1]),
    "hermitian": np.array([[4.0, 1 - 2j], [1 + 2j, 3.0]]),
    "invertible": spaced(3, 3) + 4 * np.eye(3),
    "with_zeros": np.array([[0.0, 1.2, 0.7], [0.0, 1.5, 0.0]]),
    "whole": np.array([[0, 3, 1], [2, 0, 1]], np.int8),
    "zeros": np.zeros(3),
    "small": np.array([[0.0, 0.45, -0.7], [0.2, -0.35, 0.6]]),
    "large": np.abs(_MATRIX) + 1.3,
    "fractions": np.array([-1.7, -0.3, 0.2, 1.6, 2.4]),
    "divisors": np.array([0.67, -1.05, 2.3]),
    "low": np.array(-0.4),
    "high": np.array(1.3),
    "pair": spaced(2),
    "knots": np.array([-0.55, 0.3, 1.3]),
    "tall_cube": spaced(3, 2, 2, seed=1),
    "definite": np.stack([_SQUARE, _SQUARE[::-1, ::-1] * 0.7]),
    "larger": spaced(4, 4) + np.diag([2.0, 1.0, -2.0, 1.0]),
    "complex_larger": spaced(4, 4) * 0.3 + 0.2j * spaced(4, 4, seed=1) + np.eye(4),
    "singular": np.array([[1.0, 2.0, 0.0], [2.0, 4.0, 0.0], [0.5, 0.0, 1.0]]),
    "contraction": spaced(3, 3) * 0.4,
    "rotation": np.array([[0.5, -2.0, 0.3], [1.5, 0.2, 0.0], [0.4, 0.1, 3.0]]),
    "identity": np.eye(2),
    "complex": _COMPLEX,
    "complex_with_zero": _COMPLEX * [1, 0, 1],
    "complex_row": _ROW - 0.4j * _ROW[::-1],
    "complex_square": _SQUARE + 0.7j * spaced(3, 3, seed=3),
    "complex_cube": spaced(2, 3, 2) + 1j * spaced(2, 3, 2, seed=2),
    "shifts": np.array([1, 0, 3], np.int8),
    "picks": np.array([2, 0, -1, 2]),
    "ids": np.array([2, 0, 2]),
    "within": np.array([[1, 0, -1], [1, 1, 0]]),
    "flags": np.array([True, True, False]),
    "mask": np.array([[True, False, True], [False, False, True]]),
}
