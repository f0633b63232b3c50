"""``check_nans`` on JAX: its own two switches."""

from __future__ import annotations

from contextlib import ExitStack

import jax

from sciconfig._backends.contract.settings import Undo


def turn_on() -> Undo:
    # In JAX 0.10, the global options miss an op that is already compiled, once the thread has left
    # one of these contexts. JAX's own functions use them.
    contexts = ExitStack()
    contexts.enter_context(jax.debug_nans(True))
    contexts.enter_context(jax.debug_infs(True))
    return contexts.close
