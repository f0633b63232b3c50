"""Trees, taken apart and put together.

The branches are lists, tuples, namedtuples and dicts, dataclasses that hold a tensor, and what a
framework has registered. None is a branch without leaves.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from sciconfig._util import nodes
from sciconfig._util.messages import show
from sciconfig._util.nodes import is_array
from sciconfig.errors import InvalidValueError

#: A tree without its leaves, hashable. A leaf is None, and a branch is (type, keys, children).
#: The keys are None for a sequence, a tuple for a dict, and a ``nodes.Recipe`` for any other.
Structure = Any
#: Whether a dataclass is a branch.
Opens = Callable[[Any], bool]

MAX_DEPTH = 200
#: What lies deeper than this is checked for cycles before it is walked. Few trees get there.
USUAL_DEPTH = 12
_NONE = (type(None), None, ())

#: Types whose values are always leaves. Those of tensors join as they are met.
leaf_types: set[type] = {bool, int, float, complex, str, bytes, FunctionType}


class _Defaults(NamedTuple):
    """The recipe of a defaultdict."""

    factory: Any
    names: tuple[Any, ...]

    def labels(self) -> Sequence[str]:
        return [f"[{key!r}]" for key in self.names]

    def statics(self) -> Sequence[Any]:
        return self.factory, *self.names

    def build(self, kind: Any, children: list[Any]) -> Any:
        return kind(self.factory, zip(self.names, children))


def always(_: Any) -> bool:
    """For ``opens``, where a dataclass of plain numbers is data too."""
    return True


def hashes_by_identity(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__hash__ is object.__hash__


def holds_tensor(instance: Any, is_tensor: Callable[[Any], bool] = is_array) -> bool:
    """For ``opens``. One that is told by its identity and leads back to itself stays a leaf."""
    is_identity = hashes_by_identity(instance)
    pending, seen, found = [instance], {}, False
    while pending and (is_identity or not found):
        node = pending.pop()
        opened = branch(node, always)
        if opened is None:
            found = found or is_tensor(node)
        elif id(node) not in seen:
            seen[id(node)] = node
            pending += opened[1]
        elif node is instance and is_identity:
            return False
    return found


def branch(node: Any, opens: Opens = holds_tensor) -> tuple[Any, Iterable[Any]] | None:
    """A branch's keys and children, or None for a leaf."""
    if type(node) in leaf_types:
        return None
    if isinstance(node, dict):
        keys = tuple(node)
        is_default = isinstance(node, defaultdict)
        return _Defaults(node.default_factory, keys) if is_default else keys, node.values()  # type: ignore[attr-defined]
    if node is None or isinstance(node, (list, tuple)):
        return None, node or ()
    opened = nodes.open_registered(node)
    if opened is not None:
        return opened
    if nodes.is_dataclass(node):
        return nodes.open_dataclass(node) if opens(node) else None
    if is_array(node):
        leaf_types.add(type(node))
    return None


def flatten(tree: Any, opens: Opens = holds_tensor) -> tuple[list[Any], Structure]:
    """The leaves in order, and the structure."""
    if type(tree) in leaf_types:
        return [tree], None
    leaves: list[Any] = []
    return leaves, _take(tree, leaves, opens, 0)


def _take(tree: Any, leaves: list[Any], opens: Opens, depth: int) -> Structure:
    if depth == USUAL_DEPTH:
        check_nesting(tree, opens, depth)
    kind, keys = type(tree), None
    if kind is dict:
        keys, tree = tuple(tree), tree.values()
    elif kind is not tuple and kind is not list:
        opened = branch(tree, opens)
        if opened is None:
            leaves.append(tree)
            return None
        keys, tree = opened
    children: list[Structure] = []
    for item in tree:
        if type(item) in leaf_types:
            leaves.append(item)
            children.append(None)
        else:
            children.append(_take(item, leaves, opens, depth + 1))
    return kind, keys, tuple(children)


def check_nesting(tree: Any, opens: Opens = holds_tensor, depth: int = 0) -> None:
    """Refuse a tree that contains itself, or that would exhaust Python's stack."""
    above: list[Any] = []

    def visit(node: Any) -> None:
        opened = branch(node, opens)
        if opened is None:
            return
        if any(node is other for other in above):
            raise InvalidValueError(
                f"A {type(node).__name__} in this tree contains itself, and a tree may have no "
                "cycle. Take out the reference that leads back."
            )
        if depth + len(above) >= MAX_DEPTH:
            raise InvalidValueError(
                f"This tree is nested more than {MAX_DEPTH} deep, which is the limit. Keep a "
                "chain of items in one list."
            )
        above.append(node)
        for child in opened[1]:
            visit(child)
        above.pop()

    visit(tree)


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
    if type(keys) is tuple:
        return kind(dict(zip(keys, items)))
    return keys.build(kind, items)


def dict_keys(structure: Structure) -> tuple[Any, ...] | None:
    """The keys, if the top of the structure is a dict of any kind."""
    keys = structure[1]
    return keys.names if type(keys) is _Defaults else keys if type(keys) is tuple else None


def statics(structure: Structure) -> Sequence[Any]:
    """What the top of a structure holds besides its children: keys, or static fields."""
    recipe = structure[1]
    return recipe or () if recipe is None or type(recipe) is tuple else recipe.statics()


def labels(structure: Structure, key_text: Callable[[Any], str] = repr) -> Sequence[str]:
    """How a path names each child of a branch: ``[0]``, ``['w']`` or ``.w``."""
    _, recipe, children = structure
    keys = range(len(children)) if recipe is None else dict_keys(structure)
    return recipe.labels() if keys is None else [f"[{key_text(key)}]" for key in keys]


def paths(structure: Structure, key_text: Callable[[Any], str] = repr) -> list[str]:
    """The way to each leaf, such as ``['layers'][0].bias``."""
    if structure is None:
        return [""]
    pairs = zip(labels(structure, key_text), structure[2])
    return [label + rest for label, child in pairs for rest in paths(child, key_text)]


def leaves_like(model: Any, tree: Any, what: str, opens: Opens = holds_tensor) -> list[Any]:
    """What ``tree`` holds where ``model`` has its leaves. Dicts are matched by key."""
    return leaves_at(flatten(model, opens)[1], tree, what)


def leaves_at(structure: Structure, tree: Any, what: str, model: str = "") -> list[Any]:
    """What ``tree`` holds where a structure has its leaves. ``model`` may name that structure."""
    if structure is None:
        return [tree]
    opened = branch(tree, always)
    items = [] if opened is None else list(opened[1])
    given = opened and (type(tree), opened[0], items)
    if given is None or _signature(given) != _signature(structure):
        needed = f"{model} has {outline(structure)}" if model else f"{outline(structure)} is needed"
        raise InvalidValueError(
            f"{what} is {outline(given)}, where {needed}. Pass trees of one structure."
        )
    keys = dict_keys(structure)
    if keys is not None:
        items = [tree[key] for key in keys]
    elif structure[1] is not None:
        by_label = dict(zip(labels(given), items))
        items = [by_label[label] for label in labels(structure)]
    found = []
    for label, child, item in zip(labels(structure), structure[2], items):
        found += leaves_at(child, item, what + label, model)
    return found


def _signature(structure: Structure) -> Any:
    """Equal for branches whose children can be paired. A list goes with a tuple."""
    kind, recipe, children = structure
    if recipe is None:
        return None if kind is type(None) else len(children)
    keys = dict_keys(structure)
    return (kind, set(recipe.labels())) if keys is None else set(keys)


def outline(structure: Structure) -> str:
    """The top of a structure, in words."""
    if structure is None or structure[0] is type(None):
        return "a leaf" if structure is None else "None"
    kind, recipe, children = structure
    if recipe is None:
        return f"a {kind.__name__} of length {len(children)}"
    keys = dict_keys(structure)
    if keys is None:
        return f"a {kind.__name__} with {', '.join(recipe.labels()) or 'nothing in it'}"
    return f"a dict with the keys {show(list(keys))}"


def tree_map(f: Callable[..., Any], tree: Any, *rest: Any, names: Sequence[str] = ()) -> Any:
    """Apply a function to each leaf of a tree.

    Args:
        f: Takes one leaf of each tree.
        tree: Nested lists, tuples, dicts and dataclasses that hold tensors, and on JAX whatever
            is registered there.
        *rest: Further trees of that structure. Dicts are matched by key.
        names: What an error calls each of the trees. By default it counts them.

    Returns:
        A tree like the first, with what ``f`` gave for each leaf.

    Raises:
        InvalidValueError: If the trees differ in structure.

    Example:
        >>> sc.tree_map(lambda w, g: w - g, {"w": [3, 4]}, {"w": [1, 1]})
        {'w': [2, 3]}
    """
    leaves, structure = flatten(tree)
    columns = [leaves]
    for i, other in enumerate(rest, 2):
        found, shape = flatten(other)
        if shape != structure:
            what = names[i - 1] if i <= len(names) else f"Tree {i}"
            found = leaves_at(structure, other, what, *names[:1])
        columns.append(found)
    return unflatten(structure, [f(*row) for row in zip(*columns)])
