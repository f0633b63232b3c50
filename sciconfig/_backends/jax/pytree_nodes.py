"""What is registered with JAX as a branch, such as the modules and states of flax and optax.

This imports no framework, so trees mean the same before the backend loads and after.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from sciconfig._util.nodes import Opened


class _Registered(NamedTuple):
    #: JAX's own structure, of this one branch.
    definition: Any
    keys: tuple[Any, ...]

    def labels(self) -> Sequence[str]:
        return [str(key) for key in self.keys]

    def statics(self) -> Sequence[Any]:
        return self.definition.node_data()[1:]  # type: ignore[no-any-return]

    def build(self, kind: Any, children: list[Any]) -> Any:
        return self.definition.unflatten(children)


def open_registered(value: Any) -> Opened | None:
    tree_util = sys.modules.get("jax.tree_util")
    if tree_util is None or tree_util.all_leaves([value]):
        return None
    if isinstance(value, getattr(sys.modules.get("jax.experimental.sparse"), "JAXSparse", ())):
        return None  # One leaf, as on every backend.
    pairs, definition = tree_util.tree_flatten_with_path(value, lambda x: x is not value)
    return _Registered(definition, tuple([path[0] for path, _ in pairs])), [x for _, x in pairs]
