"""A checkpoint's tree as JSON, in which an array is only named, and the way back.

A node is None, a boolean, a number, a string or a list as in JSON, or a dict with a ``kind``:
``tuple``, ``complex`` and ``bytes`` have ``items``; ``dict``, ``namedtuple`` and ``object`` have
``keys`` and ``items``; ``tensor``, ``array`` and ``scalar`` have ``entry``, ``dtype`` and
``shape``. An ``object`` also has ``static``, a node for each static field, which may be a
``fingerprint`` with a ``text`` and a ``digest``.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sciconfig._api.fingerprints import fields_of, fingerprint
from sciconfig._util import trees
from sciconfig._util.messages import show, warn
from sciconfig._util.nodes import is_array, is_dataclass
from sciconfig.errors import InvalidValueError

Node = Any
#: Takes an array or a tensor, the keys that lead to it, and its path in words.
Store = Callable[[Any, tuple[Any, ...], str], Node]
#: Takes an array's node, and what ``like`` has in its place.
Fetch = Callable[[Node, Any], Any]

_ARRAYS = ("tensor", "array", "scalar")
_LEAVES = (*_ARRAYS, "leaf", "complex", "bytes")
_JSON = (type(None), bool, int, float, str)
#: Among the static fields, what JAX keeps of a registered object apart from its children.
_AUX_DATA = "<aux_data>"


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


def _static(tree: Any, names: Sequence[Any], top: trees.Structure) -> dict[str, Any]:
    """What an object holds apart from its children."""
    if is_dataclass(tree) and all(hasattr(tree, name) for name in names):
        return {name: value for name, value in fields_of(tree).items() if name not in names}
    definition = getattr(top[1], "definition", None)
    return {} if definition is None else {_AUX_DATA: definition.node_data()[1]}


def _is_data(value: Any) -> bool:
    """Whether a static value can be stored, and so come back as it was."""
    opened = _open(value)
    if opened is None:
        is_host_array = isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind not in "OV"
        return is_host_array or type(value) in (*_JSON, complex, bytes)
    keys = opened[1] if opened[0] == "dict" else ()
    return all(type(key) in _JSON for key in keys) and all(map(_is_data, opened[3]))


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
    node: Node = {"kind": kind, "keys": [_key(name, path) for name in names], "items": items}
    if kind == "object":
        static = _static(tree, names, top).items()
        node["static"] = {n: _encode_static(x, store, (*keys, n), f"{path}.{n}") for n, x in static}
    return node


def _encode_static(value: Any, store: Store, keys: tuple[Any, ...], path: str) -> Node:
    def store_for_host(leaf: Any, keys: tuple[Any, ...], path: str) -> Node:
        """It must never load as a tensor."""
        kind = "scalar" if isinstance(leaf, np.generic) else "array"
        return {**store(leaf, keys, path), "kind": kind}

    if keys[-1] != _AUX_DATA:
        trees.check_nesting(value, trees.always)
        if _is_data(value):
            return encode(value, store_for_host, keys, path)
    return {"kind": "fingerprint", **fingerprint(value, path)}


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
    model, kind = _open(like), _kind(node)
    if model is not None and _is_plain(node) and not _holds_object(like):
        _check_plain(node, like, path)
        model = like = None  # A history or a random state need not be as long as the saved one.
    if kind in _LEAVES:
        if model is not None:
            raise _mismatch(path, trees.outline(model[2]), "a leaf")
        if like is not None:
            _check_leaf(node, like, path)
        return fetch(node, like) if kind in _ARRAYS else _value(node, kind)
    items = node if kind == "list" else node["items"]
    is_sequence = kind in ("list", "tuple")
    keys = range(len(items)) if is_sequence else [decode(key, fetch) for key in node["keys"]]
    if kind == "object" and (like is None or isinstance(like, dict)):
        for name, each in node.get("static", {}).items():
            if _kind(each) != "fingerprint" and (like is None or name in like):
                keys, items = [*keys, name], [*items, each]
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
    if model[0] != "object":
        return trees.unflatten(top, children)
    restored = _decode_static(node, fetch, _static(like, names, top), path)
    if restored:
        like = copy.copy(like)
        for name, value in restored.items():
            object.__setattr__(like, name, value)
        top = (_open(like) or model)[2]
    return trees.unflatten(top, children)


def _decode_static(node: Node, fetch: Fetch, given: dict[str, Any], path: str) -> dict[str, Any]:
    """The saved values of the static fields. Those that could not be stored must be as given."""
    saved = node.get("static") if type(node) is dict else None
    names = [name for name in given if name != _AUX_DATA]
    if saved is None:
        if names:
            warn(
                f"This checkpoint has no static fields for {path}, so {', '.join(names)} come from "
                "like. Make sure that they are those of the saved run, and save it again."
            )
        return {}
    if set(names) != saved.keys() - {_AUX_DATA}:
        held = show([name for name in saved if name != _AUX_DATA])
        raise _mismatch(path, f"an object with the static fields {show(names)}", held)
    restored = {}
    for name, value in given.items():
        each, place = saved.get(name), f"{path}.{name}"
        if _kind(each) == "fingerprint":
            found = fingerprint(value, place)
            if found["digest"] != each["digest"]:
                raise MismatchError(
                    f"{place} is {found['text']}, which differs from the saved {each['text']}. A "
                    "file cannot hold such a static value. Pass an equal one, and replace it after "
                    "the load, or load without like."
                )
        elif name != _AUX_DATA:
            restored[name] = decode(each, fetch, None if _is_plain(each) else value, place)
    return restored


def _kind(node: Node) -> Any:
    return "list" if type(node) is list else node["kind"] if type(node) is dict else "leaf"


def _family(dtype: Any) -> str:
    name = dtype.name if isinstance(dtype, np.dtype) else str(dtype).lower()
    found = re.search("bool|int|float|complex", name)
    return found[0] if found else "non-numeric"


def _leaf_kind(value: Any) -> str:
    """In words. An int goes with a float, since a sum often starts as 0."""
    if isinstance(value, (bool, np.bool_)):
        return "a boolean"
    if isinstance(value, (int, float, complex, np.number)):
        return "a number"
    if isinstance(value, (str, bytes)):
        return "a string" if isinstance(value, str) else "bytes"
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return f"an array of {_family(value.dtype)} values"
    return "None" if value is None else f"a {type(value).__name__}"


def _check_leaf(node: Node, like: Any, path: str) -> None:
    given = _leaf_kind(like)
    if _kind(node) not in _ARRAYS:
        held = [_leaf_kind(_value(node, _kind(node)))]
    elif given.startswith("an array") and list(like.shape) != node["shape"]:
        raise _mismatch(path, f"of shape {list(like.shape)}", f"shape {node['shape']}")
    else:
        family = _family(node["dtype"])
        held = [f"an array of {family} values"]
        if not node["shape"]:  # A counter that starts as 0 comes out of jit as a tensor.
            held.append(_leaf_kind(np.zeros((), node["dtype"].replace("bfloat", "float"))[()]))
    if given not in held:
        raise _mismatch(path, given, held[0])


def _check_plain(node: Node, like: Any, path: str) -> None:
    """Check the kinds in a part that may have any length, wherever its items can be paired."""
    model, kind = _open(like), _kind(node)
    if node is None or like is None:  # A random state has None for what is not in use.
        return
    if model is None and kind in _LEAVES:
        _check_leaf(node, like, path)
        return
    if model is None or kind in _LEAVES or (kind == "dict") != (model[0] == "dict"):
        given = _leaf_kind(like) if model is None else trees.outline(model[2])
        raise _mismatch(path, given, "a leaf" if kind in _LEAVES else f"a {kind}")
    items = node if kind == "list" else node["items"]
    if kind == "dict":
        saved = {decode(key, lambda *_: None): item for key, item in zip(node["keys"], items)}
    else:
        saved = dict(enumerate(items)) if len(items) == len(model[3]) else {}
    for name, each, label in zip(model[1], model[3], trees.labels(model[2])):
        _check_plain(saved.get(name), each, path + label)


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
