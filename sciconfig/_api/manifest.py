"""A checkpoint's tree as JSON, in which an array is only named, and the way back.

A node is None, a boolean, a number, a string or a list as in JSON, or a dict with a ``kind``:
``tuple``, ``complex`` and ``bytes`` have ``items``; ``dict``, ``namedtuple`` and ``object`` have
``keys`` and ``items``; ``tensor``, ``array`` and ``scalar`` have ``entry``, ``dtype`` and
``shape``.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sciconfig._util import trees
from sciconfig._util.messages import show
from sciconfig._util.nodes import is_array
from sciconfig.errors import InvalidValueError

Node = Any
#: Takes an array or a tensor, the keys that lead to it, and its path in words.
Store = Callable[[Any, tuple[Any, ...], str], Node]
#: Takes an array's node, and what ``like`` has in its place.
Fetch = Callable[[Node, Any], Any]

_ARRAYS = ("tensor", "array", "scalar")
_JSON = (type(None), bool, int, float, str)


class MismatchError(InvalidValueError):
    """The file is sound, and ``like`` is not like it."""


def _open(tree: Any) -> tuple[str, Sequence[Any], trees.Structure, list[Any]] | None:
    """A branch's kind, keys, structure and children."""
    opened = None if tree is None else trees.branch(tree, trees.always)
    if opened is None:
        return None
    items = list(opened[1])
    top = type(tree), opened[0], (None,) * len(items)
    if isinstance(tree, dict):
        return "dict", list(tree), top, items
    if opened[0] is not None:
        return "object", [label.removeprefix(".") for label in trees.labels(top)], top, items
    if hasattr(tree, "_fields"):
        return "namedtuple", list(tree._fields), top, items
    return "list" if isinstance(tree, list) else "tuple", range(len(items)), top, items


def encode(tree: Any, store: Store, keys: tuple[Any, ...] = (), path: str = "tree") -> Node:
    if type(tree) in _JSON:
        return tree
    if type(tree) in (complex, bytes):
        items = list(tree) if type(tree) is bytes else [tree.real, tree.imag]
        return {"kind": type(tree).__name__, "items": items}
    opened = _open(tree)
    if opened is None:
        return store(tree, keys, path)
    kind, names, top, children = opened
    places = zip(children, names, trees.labels(top))
    items = [encode(child, store, (*keys, name), path + label) for child, name, label in places]
    if kind in ("list", "tuple"):
        return items if kind == "list" else {"kind": kind, "items": items}
    return {"kind": kind, "keys": [_key(name, path) for name in names], "items": items}


def _key(key: Any, path: str) -> Node:
    if type(key) is tuple:
        return {"kind": "tuple", "items": [_key(part, path) for part in key]}
    plain = key.item() if is_array(key) and not key.shape else key
    if type(plain) not in _JSON:
        raise InvalidValueError(
            f"save cannot store the key {show(key)} of {path}. Use a string, a number or a tuple."
        )
    return plain


def decode(node: Node, fetch: Fetch, like: Any = None, path: str = "like") -> Any:
    """The tree. Where ``like`` is not None, it has the types of that one's branches."""
    model = _open(like)
    if model is not None and _is_plain(node) and not _holds_object(like):
        model = like = None  # A history or a random state need not be as long as the saved one.
    kind = "list" if type(node) is list else node["kind"] if type(node) is dict else "leaf"
    if kind in (*_ARRAYS, "leaf", "complex", "bytes"):
        if model is not None:
            raise _mismatch(path, trees.outline(model[2]), "a leaf")
        if kind not in _ARRAYS:
            return _value(node, kind)
        if is_array(like) and list(like.shape) != node["shape"]:
            raise _mismatch(path, f"of shape {list(like.shape)}", f"shape {node['shape']}")
        return fetch(node, like)
    items = node if kind == "list" else node["items"]
    is_sequence = kind in ("list", "tuple")
    keys = range(len(items)) if is_sequence else [decode(key, fetch) for key in node["keys"]]
    if like is None:
        children = [decode(item, fetch) for item in items]
        if kind in ("dict", "object"):
            return dict(zip(keys, children))
        return children if kind == "list" else tuple(children)
    if model is not None and {kind, model[0]} in ({"namedtuple", "tuple"}, {"namedtuple", "list"}):
        keys = list(model[1]) if len(model[1]) == len(items) else keys
    if model is None or set(model[1]) != set(keys):
        held = f"{len(items)} items" if is_sequence else f"the keys {show(keys)}"
        raise _mismatch(path, trees.outline(model[2] if model else None), held)
    saved, (_, names, top, models) = dict(zip(keys, items)), model
    places = zip(names, models, trees.labels(top))
    children = [decode(saved[name], fetch, each, path + label) for name, each, label in places]
    return trees.unflatten(top, children)


def _value(node: Node, kind: str) -> Any:
    if kind == "leaf":
        return node
    return complex(*node["items"]) if kind == "complex" else bytes(list(node["items"]))


def _is_plain(node: Node) -> bool:
    if type(node) is dict:
        return node["kind"] not in (*_ARRAYS, "object", "namedtuple") and _is_plain(node["items"])
    return type(node) is not list or all(map(_is_plain, node))


def _holds_object(tree: Any) -> bool:
    opened = _open(tree)
    if opened is None:
        return is_array(tree)
    return opened[0] in ("object", "namedtuple") or any(map(_holds_object, opened[3]))


def _mismatch(path: str, given: str, held: str) -> MismatchError:
    return MismatchError(
        f"{path} is {given}, where the file has {held}. Pass a tree like the saved one, or None "
        "in this place to take what the file has."
    )
