"""TensorFlow's private state, for what its public API cannot do.

Each accessor gives None where a release has moved the thing, and imports nothing.
"""

from __future__ import annotations

import sys
from typing import Any


def private(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def eager_context() -> Any:
    return private("tensorflow.python.eager.context", "_context")


def runtime_started() -> bool:
    return getattr(eager_context(), "_context_handle", None) is not None


def session_started() -> bool:
    counter = private("tensorflow.python.client.session", "_python_session_create_counter")
    return counter is not None and counter.get_cell().value() > 0


def global_generator() -> Any:
    """The global ``Generator``, if there is one. The public getter would make one."""
    return private("tensorflow.python.ops.stateful_random_ops", "global_generator")
