"""Whose a piece of code is, and which names it mentions."""

from __future__ import annotations

import dis
import enum
import functools
import inspect
import numbers
import operator
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from sciconfig._backends import registry

_LIBRARIES = {"sciconfig", "autograd", "scipy", "jaxlib", "flax", "optax", "keras", "tf_keras"}
_LIBRARIES |= {"ml_dtypes", *(spec.framework for spec in registry.built_in())}
_STANDARD = os.path.dirname(os.__file__) + os.sep
_HEAP_TYPE = 1 << 9

_GLOBAL_OPS = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_VALUE_LOADS = {"LOAD_CONST", "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_DEREF", "LOAD_GLOBAL"}
#: A generated kernel is loaded from a temporary file, inside the first trace that needs it.
_DISCARDING_ENTROPY = ("numpy.random._pickle", "tempfile")
_FILLERS = {"EXTENDED_ARG", "PUSH_NULL", "PRECALL", "NOP"}
_WRITING_OPS = {f"{verb}_{x}" for verb in ("STORE", "DELETE") for x in ("ATTR", "SUBSCR", "GLOBAL")}
_MUTATORS = frozenset(
    """append appendleft extend extendleft insert pop popleft popitem remove discard clear update
    setdefault sort reverse rotate put put_nowait get get_nowait""".split()
)
_BY_NAME = {"getattr", "hasattr", "setattr", "delattr"}
#: With these, code can reach an attribute that it does not mention.
_REFLECTIVE_BUILTINS = frozenset({"vars", "dir", "eval", "exec", *_BY_NAME})
_REFLECTIVE_MODULES = {"copy", "dataclasses", "inspect", "pickle", "_pickle", "pprint", "string"}
_REFLECTIVE_ATTRIBUTES = {"__dict__", "__getattribute__", "__getstate__", "__reduce_ex__"}
FORMAT_FIELD = re.compile(r"\.(\w+)(?=[^{}]*\})")


class Origin(enum.Enum):
    #: Python's own, a framework's or ours. Its code and its private globals count as constant.
    LIBRARY = enum.auto()
    #: Any other installed package. It is the user's code, but too large to search blindly.
    INSTALLED = enum.auto()
    SCRIPT = enum.auto()


@functools.lru_cache(maxsize=4096)
def _origin(module: str, path: str) -> Origin:
    package, *parts = module.split(".")
    # The conformance suite stands for a user.
    if package in _LIBRARIES and (package, *parts[:1]) != ("sciconfig", "testing"):
        return Origin.LIBRARY
    if "-packages" in path:
        return Origin.INSTALLED
    is_standard = path.startswith(_STANDARD) or module in sys.builtin_module_names
    return Origin.LIBRARY if is_standard else Origin.SCRIPT


def origin_of_namespace(namespace: Mapping[str, Any]) -> Origin:
    """The origin of a module, by its globals."""
    return _origin(str(namespace.get("__name__")), str(namespace.get("__file__")))


def package_of(module: Any) -> str:
    return str(module).partition(".")[0]


def is_importable(value: Any) -> bool:
    """Whether a function or a class stands in its module under its own name."""
    module, name = (getattr(value, each, None) for each in ("__module__", "__qualname__"))
    if not isinstance(module, str) or not isinstance(name, str):
        return False
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found is value


@functools.lru_cache(maxsize=1024)
def origin_of_class(kind: type) -> Origin:
    name = str(kind.__module__)
    namespace = getattr(sys.modules.get(name), "__dict__", {})
    origin = _origin(name, str(namespace.get("__file__")))
    # Such as make_dataclass and ABCMeta, which put their own module's name on the user's class.
    is_borrowed = name in ("types", "abc", "builtins") and kind.__flags__ & _HEAP_TYPE
    return Origin.SCRIPT if is_borrowed and not is_importable(kind) else origin


class Mentions(NamedTuple):
    """What a piece of code names, with the functions that are defined inside it."""

    globals: frozenset[str]
    attributes: frozenset[str]
    #: Each imported module, with its leading dots.
    imports: frozenset[str]
    #: The variables and attributes that it loads for anything but a call of ``append``.
    reads: frozenset[str]
    #: Those that it compares, or looks into with ``in``.
    compared: frozenset[str]
    #: The globals from which it takes attributes by names that it computes.
    indexed: frozenset[str]
    #: Whether it assigns to anything but its locals, or names a method that changes a container.
    writes: bool
    #: Whether it may reach attributes of other objects by such names.
    is_reflective: bool


def _after_value(steps: Sequence[dis.Instruction], i: int) -> int:
    """The position after a variable or a constant with its attributes, or else ``i``."""
    if steps[i].opname in _VALUE_LOADS:
        i += 1
        while steps[i].opname == "LOAD_ATTR":
            i += 1
    return i


def _is_global_operand(steps: Sequence[dis.Instruction], i: int) -> bool:
    """Whether the argument at ``i`` is a global or its attribute, and no call of a function."""
    if steps[i].opname != "LOAD_GLOBAL":
        return False
    end = _after_value(steps, _after_value(steps, i))
    end = _after_value(steps, end) if steps[end].opname in _VALUE_LOADS else end
    return steps[end].opname in ("CALL", "CALL_FUNCTION") and (steps[end].arg or 0) > 1


def _literal_name(code: CodeType, steps: Sequence[dis.Instruction], i: int) -> str | None:
    """For a call of ``getattr`` or its kin whose arguments start at ``i``, the attribute's name."""
    at = _after_value(steps, i)
    if at == i or steps[at].opname not in _VALUE_LOADS:
        return None
    end = _after_value(steps, at + 1)
    if steps[end].opname not in ("CALL", "CALL_FUNCTION") or steps[end].arg != 2 + (end > at + 1):
        return None
    if steps[at].opname == "LOAD_CONST":
        return str(steps[at].argval)
    # A proxy passes on a name that its caller mentions.
    is_passed_on = code.co_name == "__getattr__" and (steps[at].argval,) == code.co_varnames[1:2]
    is_changed = any(x.opname == "STORE_FAST" and x.argval == steps[at].argval for x in steps)
    return "__getattr__" if is_passed_on and not is_changed else None


@functools.lru_cache(maxsize=4096)
def mentions(code: CodeType) -> Mentions:
    variables: set[str] = set()
    attributes: set[str] = set()
    imports: set[str] = set()
    reads: set[str] = set()
    compared: set[str] = set()
    indexed: set[str] = set()
    is_reflective = writes = False
    steps = [step for step in dis.get_instructions(code) if step.opname not in _FILLERS]
    for i, step in enumerate(steps):
        op, name = step.opname, step.argval
        if "LOAD" in op and op != "LOAD_CLOSURE" and steps[i + 1].argval != "append":
            reads.update(x for x in (name if type(name) is tuple else [name]) if type(x) is str)
        writes |= op in _WRITING_OPS or (op == "STORE_DEREF" and name in code.co_freevars)
        if op in _GLOBAL_OPS:
            variables.add(name)
            literal = _literal_name(code, steps, i + 1) if name in _BY_NAME else None
            attributes.update([literal] if literal else ())
            if name in _BY_NAME and not literal and _is_global_operand(steps, i + 1):
                indexed.add(steps[i + 1].argval)
            else:
                is_reflective |= name in _REFLECTIVE_BUILTINS and not literal
        elif op in _ATTRIBUTE_LOADS:
            attributes.add(name)
        elif op in ("STORE_ATTR", "DELETE_ATTR"):
            # A constructor sets every attribute, but on a new object.
            attributes.update([name] if code.co_name not in ("__init__", "__post_init__") else ())
        elif op == "IMPORT_NAME":
            imports.add("." * steps[i - 2].argval + name)
        elif op in ("COMPARE_OP", "CONTAINS_OP"):
            compared.update(str(each.argval) for each in steps[i - 2 : i])
        elif op == "MATCH_CLASS":
            is_reflective = True
    sets = variables, attributes, imports, reads, compared, indexed
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = mentions(constant)
            for names, more in zip(sets, inner[:6]):
                names.update(more)
            writes |= inner.writes
            is_reflective |= inner.is_reflective
        elif isinstance(constant, str) and {"format", "format_map"} & attributes:
            attributes.update(FORMAT_FIELD.findall(constant))
    is_reflective |= not _REFLECTIVE_ATTRIBUTES.isdisjoint(attributes)
    return Mentions(
        frozenset(variables),
        frozenset(attributes),
        frozenset(imports),
        frozenset(reads),
        frozenset(compared),
        frozenset(indexed),
        writes or not _MUTATORS.isdisjoint(attributes),
        is_reflective,
    )


def reads_any_attribute(value: Any) -> bool:
    """Whether it is a function of Python's own that reads attributes which its caller omits."""
    getters = operator.attrgetter, operator.methodcaller
    if type(value) not in (FunctionType, BuiltinFunctionType, type):
        return type(value) in getters
    if value.__module__ == "builtins":
        return value.__name__ in _REFLECTIVE_BUILTINS
    return value.__module__ in _REFLECTIVE_MODULES or value in getters


def reflective_functions(f: FunctionType) -> list[Any]:
    """Those of Python's own that ``f`` names, such as ``copy.copy``."""
    found = mentions(f.__code__)
    values = [*map(f.__globals__.get, found.globals), *map(sys.modules.get, found.imports)]
    for cell in f.__closure__ or ():
        with suppress(ValueError):
            values.append(cell.cell_contents)
    for module in [value for value in values if type(value) is ModuleType]:
        values += map(vars(module).get, found.attributes)
    return list(filter(reads_any_attribute, values))


def discards_entropy(frame: FrameType) -> bool:
    """Whether the entropy only names a file, or fills a generator until it gets its real state."""
    if frame.f_globals.get("__name__") in _DISCARDING_ENTROPY:
        return True
    steps = [x for x in dis.get_instructions(frame.f_code) if x.offset <= frame.f_lasti]
    steps = [x for x in steps if x.opname not in _FILLERS and "CALL" not in x.opname]
    attributes = []
    while len(steps) > 2 and steps[-1].opname == "LOAD_ATTR":
        attributes.append(steps.pop().argval)
    callee, seed = steps[-2:]
    if callee.argval != "RandomState" or seed.opname not in _VALUE_LOADS:
        return False
    variables = {**frame.f_globals, **frame.f_locals}
    value = seed.argval if seed.opname == "LOAD_CONST" else variables.get(seed.argval)
    for name in reversed(attributes):
        value = inspect.getattr_static(value, name, None)
    return isinstance(value, numbers.Integral)


def code_of(method: Any) -> list[CodeType]:
    """The code behind an entry of a class, through its decorators."""
    if isinstance(method, property):
        return code_of(method.fget) + code_of(method.fset)
    if isinstance(method, (staticmethod, classmethod)):
        return code_of(method.__func__)
    if not callable(method) or isinstance(method, type):
        return []
    wrapped = getattr(method, "__dict__", {}).get("__wrapped__")
    return ([method.__code__] if type(method) is FunctionType else []) + code_of(wrapped)


@functools.lru_cache(maxsize=256)
def names_in_class(kind: type) -> frozenset[str]:
    """The names that the methods of a library's class mention, and so may read of a subclass."""
    pending = [code for method in list(vars(kind).values()) for code in code_of(method)]
    names: set[str] = set()
    while pending:
        code = pending.pop()
        names.update(code.co_names)
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
        names.update(each for each in code.co_consts if isinstance(each, str))
    return frozenset(names)
