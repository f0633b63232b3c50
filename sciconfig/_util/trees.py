"""Nested lists, tuples, namedtuples and dicts, taken apart and put together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

#: A tree without its leaves, hashable. A leaf is None, and a node is (type, keys, children).
Structure = Any

_NODES = (list, tuple, dict, type(None))
_NONE = (type(None), None, ())


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    """The leaves in order, and the structure. None is a node without leaves."""
    leaves: list[Any] = []
    return leaves, _take(tree, leaves)


def _take(tree: Any, leaves: list[Any]) -> Structure:
    kind, keys = type(tree), None
    if kind is not tuple and kind is not list:
        if not isinstance(tree, _NODES):
            leaves.append(tree)
            return None
        if tree is None:
            return _NONE
        if isinstance(tree, dict):
            keys = tuple(tree)
            if isinstance(tree, defaultdict):
                return kind, (tree.default_factory, keys), _take(list(tree.values()), leaves)[2]
            tree = tree.values()
    children = []
    for item in tree:
        if issubclass(type(item), _NODES):  # isinstance is slow to say no to a tensor.
            children.append(_take(item, leaves))
        else:
            leaves.append(item)
            children.append(None)
    return kind, keys, tuple(children)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """The tree that has this structure and these leaves."""
    rest = iter(leaves)
    return next(rest) if structure is None else _build(structure, rest)


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    kind, keys, children = structure
    items = []
    for child in children:
        items.append(next(leaves) if child is None else _build(child, leaves))
    if kind is list:
        return items
    if kind is tuple:
        return tuple(items)
    if keys is None:
        if structure == _NONE:
            return None
        return kind._make(items) if hasattr(kind, "_make") else kind(items)
    if issubclass(kind, defaultdict):
        return kind(keys[0], zip(keys[1], items))
    return kind(dict(zip(keys, items)))


def leaves_like(model: Any, tree: Any, what: str, path: str = "") -> list[Any]:
    """What ``tree`` holds where ``model`` has its leaves. Dicts are matched by key."""
    if not isinstance(model, _NODES):
        return [tree]
    keys: Iterable[Any]
    branches: Any = model
    if model is None:
        fits, keys = tree is None, ()
    elif isinstance(model, dict):
        fits, keys = isinstance(tree, dict) and tree.keys() == model.keys(), model
    else:
        fits, keys = isinstance(tree, (list, tuple)) and len(tree) == len(model), range(len(model))
    if not fits:
        raise InvalidValueError(
            f"{what}{path} is {_outline(tree)}, where {_outline(model)} is needed. "
            "Pass trees of one structure."
        )
    return [
        leaf
        for key in keys
        for leaf in leaves_like(branches[key], tree[key], what, f"{path}[{key!r}]")
    ]


def _outline(node: Any) -> str:
    if isinstance(node, dict):
        return f"a dict with the keys {show(list(node))}"
    if isinstance(node, (list, tuple)):
        return f"a {type(node).__name__} of length {len(node)}"
    return "None" if node is None else "a leaf"


def tree_map(f: Callable[..., Any], tree: Any, *rest: Any) -> Any:
    """Apply ``f`` to each leaf, together with the matching leaves of further trees."""
    leaves, structure = flatten(tree)
    columns = [leaves]
    for i, other in enumerate(rest, 2):
        found, shape = flatten(other)
        columns.append(found if shape == structure else leaves_like(tree, other, f"Tree {i}"))
    return unflatten(structure, [f(*row) for row in zip(*columns)])
