"""The state that Python's own modules and the frameworks read without the user naming it."""

from __future__ import annotations

import io
import logging
import os
import random
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from sciconfig._backends.keras import _compat as keras
from sciconfig._transforms.guards import code, views
from sciconfig._transforms.guards.classes import describe
from sciconfig._transforms.guards.code import Origin
from sciconfig._transforms.guards.records import Record

#: The classes that only hold attributes for the user.
NAMESPACES = {"types.SimpleNamespace", "argparse.Namespace", "_thread._local"}
#: Like files, these stand for the world outside, and their caches change by themselves.
OUTSIDE = (io.IOBase, logging.Filterer, logging.Manager)
#: As ``Transforms.machinery``. OmegaConf keeps its parser of interpolations between calls.
MACHINERY = (
    *keras.MACHINERY,
    *("threading.Thread", "threading._MainThread", "threading._DummyThread", "threading.Timer"),
    *("antlr4.", "omegaconf.grammar.", "omegaconf.vendor."),
)
#: The closures of these parts of sciconfig hold the user's functions, as a library's do.
OUR_LEAVES = tuple(f"sciconfig.{name}." for name in ("optim", "solvers"))
#: These may draw from NumPy's or Python's global generator.
DRAWING = ("scipy", "keras", "tf_keras", "numpy.random", "numpy.matlib", "statistics")
#: These may run a function in another thread, whose calls nobody hears.
THREADED = ("concurrent", "multiprocessing", "joblib", "queue", "threading")
_ENTROPY = {("posix", "urandom"), ("nt", "urandom"), ("posix", "getrandom"), ("uuid", "uuid4")}

LOG_LEVEL = views.Bytes(lambda log: (log.getEffectiveLevel(), log.disabled, log.manager.disable))
DECIMAL_CONTEXT = views.Bytes(lambda decimal: repr(decimal.getcontext()).partition("flags")[0])
#: For the tensor of a framework that is not the backend.
FOREIGN_TENSOR = views.Bytes(lambda x: np.array(x.tolist()).tobytes())


def global_generators() -> Iterator[Record]:
    for path, draw in (("np.random", np.random.rand), ("random", random.random)):
        owner: Any = getattr(draw, "__self__", None)
        for view in describe(owner.__class__).views or ():
            yield Record(owner, view, view.read(owner), path, (id(owner), view.key))


def gives_entropy(function: Any) -> bool:
    return (getattr(function, "__module__", ""), getattr(function, "__name__", "")) in _ENTROPY


def is_constant(function: Any) -> bool:
    """Whether it is one of a library's own functions, and not one that it made for the user."""
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    origin = module and code.origin_of_namespace(vars(module))
    return origin is Origin.LIBRARY and code.is_importable(function)


def is_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and code.origin_of_namespace(vars(value)) is Origin.LIBRARY


def modules_in_reach(strings: set[str]) -> Iterator[str]:
    """Those that code may take from ``sys.modules``: all scripts, and others by their names."""
    for name, module in list(sys.modules.items()):
        is_plain = type(module) is ModuleType and name != "__main__"
        if name in strings or (
            is_plain and code.origin_of_namespace(vars(module)) is Origin.SCRIPT
        ):
            yield name


def is_our_patch(value: Any) -> bool:
    """Whether it stands in a framework's module only while a backend traces."""
    is_function = type(value) is FunctionType and hasattr(value, "__wrapped__")
    return is_function and value.__globals__["__name__"].startswith("sciconfig._backends.")


def tables_read_by(f: FunctionType) -> Iterator[tuple[Any, str]]:
    names = f.__code__.co_names
    if "environ" in names and f.__module__ in ("os", os.path.__name__):
        yield os.environ, "os.environ"
    if (f.__module__, f.__name__) == ("importlib", "import_module"):
        yield sys.modules, "sys.modules"


def options_read_by(f: FunctionType) -> list[str]:
    """For a getter such as ``keras.config.epsilon``, the globals that hold plain values."""
    names = () if f.__code__.co_argcount else f.__code__.co_names
    return [name for name in names if type(f.__globals__.get(name)) in (bool, int, float, str)]
