"""The operands that the rows of the op table name in their cases."""

from __future__ import annotations

from typing import Any

import numpy as np


def spaced(*shape: int, seed: int = 0) -> Any:
    """Distinct values of both signs, far enough from zero and each other to difference."""
    count = int(np.prod(shape))
    values = np.linspace(0.15, 1.85, count) * (-1) ** np.arange(count) + 0.031 * seed
    return np.random.default_rng(seed).permutation(values).reshape(shape)


_MATRIX, _OTHER, _ROW = spaced(2, 3), spaced(2, 3, seed=1), spaced(3, seed=2)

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
    "invertible": spaced(3, 3) + 4 * np.eye(3),
    "with_zeros": np.array([[0.0, 1.2, 0.7], [0.0, 1.5, 0.0]]),
    "whole": np.array([[0, 3, 1], [2, 0, 1]], np.int8),
    "mask": np.array([[True, False, True], [False, False, True]]),
}
