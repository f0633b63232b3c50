"""An operator's input functions at any points. The network is given them only at the sensors."""

from __future__ import annotations

from typing import Any

import numpy as np

import sciconfig
from sciconfig.errors import InvalidValueError

#: How closely the sensors must fix a value, against the function's largest.
_TOLERANCE = 1e-4


def _rows(array: Any) -> list[bytes]:
    return [row.tobytes() for row in np.asarray(array, sciconfig.real(np)) + 0.0]


def _positions(rows: Any, among: Any) -> Any:
    """Where each row is among the others, or -1."""
    places = {row: i for i, row in enumerate(_rows(among))}
    return np.array([places.get(row, -1) for row in _rows(rows)], int)


def _from_sensors(data: Any, functions: Any, points: Any, which: Any, where: Any) -> Any:
    """Each function as a sum of others from its space, evaluated as that sum.

    The sensors fix a value if two unrelated sets of functions give the same.
    """
    space, sensors, estimates = data.func_space, data.eval_pts, []
    allowed = _TOLERANCE * np.abs(functions).max(1)[which]
    state = np.random.get_state()
    try:
        np.random.seed(0)
        draws = [space.random(2 * len(sensors) + 8) for _ in range(2)]
    finally:
        np.random.set_state(state)
    for features in draws:
        basis = np.asarray(space.eval_batch(features, sensors), float)
        factors = np.linalg.lstsq(basis.T, functions.T, rcond=np.finfo(functions.dtype).eps)[0]
        misfit = np.abs(factors.T @ basis - functions).max(1)[which]
        values = np.asarray(space.eval_batch(features, points), float)
        estimates.append(sum(a[which] * b[where] for a, b in zip(factors, values)))
    if not (np.maximum(misfit, np.abs(estimates[0] - estimates[1])) <= allowed).all():
        raise InvalidValueError(
            f"The equation needs each input function at the points, and in a "
            f"{type(space).__name__} these functions' values at the {len(sensors)} sensors do not "
            "fix that. Predict at the sensors, or set data.auxiliary_var_fn to a function that "
            "takes the inputs (v, x) and gives v(x)."
        )
    return (estimates[0] + estimates[1]) / 2


def values_at(data: Any, branch: Any, trunk: Any, is_product: bool) -> Any:
    """``v(x)``: for each pair of rows, or in a Cartesian product each function at each point."""
    functions, which = np.unique(branch, axis=0, return_inverse=True)
    points, where = np.unique(trunk[:, data.func_vars], axis=0, return_inverse=True)
    which, where = np.broadcast_arrays(
        which.reshape(-1, 1), where.reshape((1, -1) if is_product else (-1, 1))
    )
    shape, which, where = which.shape, which.ravel(), where.ravel()
    sensor = _positions(points, data.eval_pts)[where]
    found, is_open = functions[which, sensor], sensor < 0
    by_function = np.split(np.argsort(which), np.cumsum(np.bincount(which))[:-1])
    for features in getattr(data, "_drawn", {}).values():
        drawn = _positions(functions, data.func_space.eval_batch(features, data.eval_pts))
        for entries, i in zip(by_function, drawn):
            if i >= 0 and is_open[entries].any():
                at = points[where[entries]]
                found[entries] = data.func_space.eval_batch(features[i : i + 1], at)[0]
                is_open[entries] = False
    if is_open.any():
        found[is_open] = _from_sensors(data, functions, points, which[is_open], where[is_open])
    return found.reshape(shape)
