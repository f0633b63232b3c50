"""How each kind of Python state is read, compared and put back."""

from __future__ import annotations

import array
import collections
import contextvars
import gc
import io
import operator
import pickle
import random
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from types import MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from sciconfig._transforms import active
from sciconfig._util.arrays import same_bits, shared_copy
from sciconfig._util.messages import show


class _Missing:
    """The value of an attribute, a key or a variable that is absent."""


MISSING = _Missing()
#: Values of these types cannot change, and hold nothing that can.
ATOMS = {bool, int, float, complex, str, bytes, range, type(None), type(...), _Missing}
ATOMS |= set(np.sctypeDict.values()) - {np.void, np.object_}


def same(saved: Any, value: Any) -> bool:
    """Whether they are one object, or equal atoms. A NaN equals itself, and -0.0 is not 0.0."""
    if saved is value:
        return True
    kind = type(saved)
    if kind is not type(value) or kind not in ATOMS:
        return False
    if isinstance(saved, (float, complex, np.generic)):
        return same_bits(np.asarray(saved), np.asarray(value))
    return bool(saved == value)


class View:
    """One part of an object's state. This base class is for state that holds no objects."""

    #: Tells the parts of one object apart.
    key: Hashable = None
    #: None where the state cannot be put back.
    write: Any = None
    read: Callable[[Any], Any]

    def equal(self, saved: Any, other: Any) -> bool:
        return bool(saved == other)

    def matches(self, owner: Any, saved: Any) -> bool:
        return self.equal(saved, self.read(owner))

    def children(self, saved: Any) -> Sequence[Any]:
        return ()

    def path(self, owners_path: str, saved: Any, i: int) -> str:
        """How the user would write child ``i``."""
        return owners_path


# One value under a name


class Namespace(NamedTuple):
    """Where an object keeps attributes."""

    table: Callable[[Any], Mapping[str, Any]]
    set: Callable[[Any, str, Any], None]
    delete: Callable[[Any, str], None]


def slots_of(descriptors: Mapping[str, Any]) -> Namespace:
    def table(owner: Any) -> dict[str, Any]:
        found = {}
        for name, descriptor in descriptors.items():
            with suppress(AttributeError):
                found[name] = descriptor.__get__(owner)
        return found

    return Namespace(
        table,
        lambda owner, name, value: descriptors[name].__set__(owner, value),
        lambda owner, name: descriptors[name].__delete__(owner),
    )


GLOBALS = Namespace(lambda table: table, operator.setitem, operator.delitem)
CLASS = Namespace(vars, type.__setattr__, type.__delattr__)
INSTANCE = Namespace(
    vars,
    lambda owner, name, value: operator.setitem(vars(owner), name, value),
    lambda owner, name: operator.delitem(vars(owner), name),
)


class Value(View):
    """A place that holds one object."""

    def __init__(self, key: Hashable, read: Callable[[Any], Any], write: Any = None) -> None:
        self.key, self.read, self.write = key, read, write

    def equal(self, saved: Any, other: Any) -> bool:
        return same(saved, other)

    def children(self, saved: Any) -> Sequence[Any]:
        return (saved,)


class NamedValue(Value):
    """A global or a closure variable."""


def entry(namespace: Namespace, name: str) -> Value:
    table = namespace.table

    def write(owner: Any, value: Any) -> None:
        if value is not MISSING:
            namespace.set(owner, name, value)
        elif name in table(owner):
            namespace.delete(owner, name)

    if namespace is GLOBALS:
        return NamedValue(name, operator.methodcaller("get", name, MISSING), write)
    return Value(name, lambda owner: table(owner).get(name, MISSING), write)


def cell(i: int) -> Value:
    """A closure variable. Its owner is the function, since a cell has no weak reference."""

    def read(f: Any) -> Any:
        try:
            return f.__closure__[i].cell_contents
        except ValueError:
            return MISSING

    def write(f: Any, value: Any) -> None:
        if value is MISSING:
            del f.__closure__[i].cell_contents
        else:
            f.__closure__[i].cell_contents = value

    return NamedValue(i, read, write)


def list_item(i: int) -> Value:
    return Value(i, operator.itemgetter(i), lambda owner, value: list.__setitem__(owner, i, value))


def field(name: str) -> Value:
    return Value(name, operator.attrgetter(name), lambda owner, value: setattr(owner, name, value))


# Several values


class Items(View):
    """The contents of a container, in order."""

    def __init__(self, read: Callable[[Any], Any], write: Any = None) -> None:
        self.read, self.write = read, write

    def equal(self, saved: Any, other: Any) -> bool:
        return len(saved) == len(other) and (
            all(map(operator.is_, saved, other)) or all(map(same, saved, other))
        )

    def children(self, saved: Any) -> Sequence[Any]:
        return saved  # type: ignore[no-any-return]


class Elements(Items):
    def path(self, owners_path: str, saved: Any, i: int) -> str:
        return f"{owners_path}[{i}]"


class _Method(Items):
    def path(self, owners_path: str, saved: Any, i: int) -> str:
        return "self" if i else owners_path


class Pairs(Items):
    """The keys of a dict, and then its values."""

    def __init__(self, kind: Any) -> None:
        def write(owner: Any, saved: Any) -> None:
            kind.clear(owner)
            for key, value in self.as_dict(saved).items():
                kind.__setitem__(owner, key, value)

        super().__init__(lambda owner: [*kind.keys(owner), *kind.values(owner)], write)
        self._kind = kind

    def item(self, key: Any) -> Value:
        def write(owner: Any, value: Any) -> None:
            if value is MISSING:
                self._kind.pop(owner, key, None)
            else:
                self._kind.__setitem__(owner, key, value)

        return Value(key, lambda owner: dict.get(owner, key, MISSING), write)

    def as_dict(self, saved: Any) -> dict[Any, Any]:
        return dict(zip(saved, saved[len(saved) // 2 :]))

    def path(self, owners_path: str, saved: Any, i: int) -> str:
        key = saved[i % (len(saved) // 2)]
        return f"{owners_path}[{show(key) if type(key) in ATOMS else '...'}]"


def _refilled(kind: Any, fill: Any) -> Items:
    def write(owner: Any, saved: Any) -> None:
        kind.clear(owner)
        fill(owner, saved)

    return Elements(list.copy if kind is list else lambda x: list(kind.__iter__(x)), write)


def _write_objects(owner: Any, saved: Any) -> None:
    for index, item in zip(np.ndindex(owner.shape), saved):
        owner[index] = item


def _referents(owner: Any) -> list[Any]:
    # Sorted, since an lru_cache lists them in the order of their last use.
    table = getattr(owner, "__dict__", None)
    return sorted((x for x in gc.get_referents(owner) if x is not table), key=id)


#: What an object that is written in C holds, as it tells the garbage collector.
REFERENTS = Items(_referents)
LRU_CACHE = Items(_referents, lambda owner, _: owner.cache_clear())
OBJECT_ARRAY = Elements(lambda owner: [*np.asarray(owner).flat, *owner.shape], _write_objects)


# Bytes


class _Array(View):
    key = "bytes"

    def __init__(self) -> None:
        self.read = lambda owner: shared_copy(np.asarray(owner))
        self.write = self._write

    def _write(self, owner: Any, saved: Any) -> None:
        if owner.flags.writeable:  # Else the array that it is a view of has a record too.
            np.copyto(np.asarray(owner), saved)

    def equal(self, saved: Any, other: Any) -> bool:
        return same_bits(saved, other)

    def matches(self, owner: Any, saved: Any) -> bool:
        return same_bits(np.asarray(owner), saved)


class Bytes(View):
    key = "bytes"

    def __init__(self, read: Callable[[Any], Any], write: Any = None) -> None:
        self.read, self.write = read, write


class _InPlaceTensor(View):
    """A framework's tensor that counts its changes in place."""

    def __init__(self) -> None:
        self.read = self._read
        self.write = lambda owner, saved: active.transforms().overwrite(owner, saved[1])
        self._copies: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()

    def _read(self, x: Any) -> Any:
        version = active.transforms().version(x)
        # With the tensor itself, so that no other takes its id while the copy lives.
        key, native = (id(x), version), active.operands().native
        copy = self._copies.get(key)
        if copy is None:
            copy = self._copies[key] = native.copy(native.stop_gradient(x))
        return version, copy, x

    def equal(self, saved: Any, other: Any) -> bool:
        return bool(saved[0] == other[0])

    def matches(self, owner: Any, saved: Any) -> bool:
        return bool(active.transforms().version(owner) == saved[0])


def _write_buffer(owner: Any, saved: bytes) -> None:
    if isinstance(owner, bytearray):
        owner[:] = saved
    elif isinstance(owner, array.array):
        owner[:] = array.array(owner.typecode, saved)
    else:
        memoryview(owner).cast("B")[:] = saved


BASES = Bytes(lambda kind: tuple(map(id, kind.__mro__)))
SUBCLASSES = Items(type.__subclasses__)
SUBCLASSES.key = "subclasses"


def _pickled(owner: Any) -> bytes:
    """The state that an object in C would save, without the objects that it refers to."""
    held, file = set(map(id, gc.get_referents(owner))), io.BytesIO()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            is_other = value is not owner and (id(value) in held or callable(value))
            return id(value) if is_other and type(value) not in ATOMS else None

    Pickler(file, 4).dump(owner)
    return file.getvalue()


ARRAY, IN_PLACE_TENSOR, PICKLED = _Array(), _InPlaceTensor(), Bytes(_pickled)
BUFFER = Bytes(lambda owner: memoryview(owner).tobytes(), _write_buffer)


class Generator(Bytes):
    """The state of a random generator."""


_BITS = Generator(
    lambda owner: (pickle.dumps(owner.state), getattr(owner.seed_seq, "n_children_spawned", 0)),
    lambda owner, saved: setattr(owner, "state", pickle.loads(saved[0])),
)

#: For each base class that is written in C, its state. The first that fits counts.
BY_BASE: dict[type, tuple[View, ...]] = {
    collections.OrderedDict: (Pairs(collections.OrderedDict),),
    collections.defaultdict: (Pairs(dict), field("default_factory")),
    dict: (Pairs(dict),),
    list: (_refilled(list, list.extend),),
    set: (_refilled(set, set.update),),
    collections.deque: (_refilled(collections.deque, collections.deque.extend),),
    tuple: (Elements(lambda owner: list(tuple.__iter__(owner))),),
    frozenset: (Items(lambda owner: list(frozenset.__iter__(owner))),),
    MethodType: (_Method(operator.attrgetter("__func__", "__self__")),),
    weakref.ref: (Value("target", weakref.ref.__call__),),
    contextvars.ContextVar: (Value("value", lambda variable: variable.get(MISSING)),),
    io.StringIO: (Bytes(lambda file: file.closed or (file.getvalue(), file.tell())),),
    io.BytesIO: (Bytes(lambda file: file.closed or (file.getvalue(), file.tell())),),
    random.SystemRandom: (),
    random.Random: (Generator(random.Random.getstate, random.Random.setstate),),
    np.random.BitGenerator: (_BITS,),
    np.random.Generator: (Value("bits", operator.attrgetter("bit_generator")),),
    np.random.SeedSequence: (Generator(operator.attrgetter("n_children_spawned")),),
    np.random.RandomState: (
        Generator(
            lambda owner: pickle.dumps(owner.get_state(legacy=False)),
            lambda owner, saved: owner.set_state(pickle.loads(saved)),
        ),
    ),
    **dict.fromkeys((int, float, complex, str, bytes, np.dtype), ()),
    **dict.fromkeys((SimpleNamespace, threading.local), ()),
}
