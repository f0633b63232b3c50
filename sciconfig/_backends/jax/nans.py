"""``check_nans`` on JAX: its own two switches."""

from __future__ import annotations

import jax

from sciconfig._backends.contract.settings import Undo


def _write(options: dict[str, bool]) -> None:
    for name, value in options.items():
        jax.config.update(name, value)


def turn_on() -> Undo:
    before = {name: getattr(jax.config, name) for name in ("jax_debug_nans", "jax_debug_infs")}
    _write(dict.fromkeys(before, True))
    return lambda: _write(before)
