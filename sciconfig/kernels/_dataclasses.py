"""Dataclasses as branches of a tree, since a batch of tensors often comes in one."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

from sciconfig._util.trees import tree_map


def is_instance(value: Any) -> bool:
    # A callable one, such as a flax module, is a function rather than data.
    return dataclasses.is_dataclass(type(value)) and not callable(value)


def fields(instance: Any) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(instance)]
    return {name: getattr(instance, name) for name in names if hasattr(instance, name)}


class _Shell:
    """The leaf that an opened dataclass is made again from."""

    def __init__(self, instance: Any) -> None:
        self.instance = instance

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Shell) and type(other.instance) is type(self.instance)

    def __repr__(self) -> str:
        return f"a {type(self.instance).__name__}"


_SHELL = "__class__"


def opened(tree: Any) -> Any:
    """The tree with a dict in the place of each dataclass."""

    def branch(leaf: Any) -> Any:
        return {**opened(fields(leaf)), _SHELL: _Shell(leaf)} if is_instance(leaf) else leaf

    return tree_map(branch, tree)


def closed(tree: Any) -> Any:
    """The reverse, with copies of the dataclasses."""
    if isinstance(tree, (list, tuple)):
        return getattr(type(tree), "_make", type(tree))([closed(item) for item in tree])
    if not isinstance(tree, dict):
        return tree
    items = {key: closed(item) for key, item in tree.items()}
    if not isinstance(items.get(_SHELL), _Shell):
        same_kind = copy.copy(tree)
        same_kind.update(items)
        return same_kind
    instance = copy.copy(items.pop(_SHELL).instance)
    for name, value in items.items():
        object.__setattr__(instance, name, value)  # It may be frozen.
    return instance
