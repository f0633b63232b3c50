"""How an op is defined, and exported under a public name. ``op_table.py`` gathers them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from sciconfig._backends.contract.primitives import Kind
from sciconfig._ops.fast_paths import with_fast_path

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)


class Derivative(Protocol):
    def attach(self, name: str, kind: Kind, function: Function) -> Function:
        """A function like the primitive ``function``, with this as its derivative."""


@dataclass
class OpDef:
    """All that is known of an op, on no backend in particular."""

    #: Its name among the primitives, as in ``native.flip``.
    name: str
    kind: Kind = "other"
    #: In portable ops. It is used where the backend lists the op in ``own_rules``.
    derivative: Derivative | None = None
    #: The primitive, composed of others, for a backend that does not have it.
    default: Function | None = None
    #: The kinds of dtype that it computes in, in NumPy's letters. If that is only floats, real or
    #: complex, then integers and booleans take the default float. Any other kind is refused.
    takes: str = "biufc"
    #: For dtypes of these kinds, a function that runs in place of the primitive.
    by_kind: Mapping[str, Function] = field(default_factory=dict)
    #: Whether it runs under its derivative on every backend that can attach one.
    always_uses_rule: bool = False
    #: The argument of the primitive that has the dtype in which it computes.
    dtype_argnum: int = 0

    def __post_init__(self) -> None:
        assert self.name not in OPS, f"{self.name} is defined twice."
        OPS[self.name] = self


class CaseSpec(NamedTuple):
    """A test case for the conformance suite, which checks its value and its derivatives."""

    #: Names from ``testing/samples.py``, which become the first arguments.
    operands: tuple[str, ...]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


def case(operands: str, *arguments: Any, **keywords: Any) -> CaseSpec:
    return CaseSpec(tuple(operands.split()), arguments, keywords)


class Export(NamedTuple):
    """A public function of an op."""

    op: OpDef
    function: Function
    #: The module that defines it.
    module: str
    #: Its meaning for arrays. A string is a dotted path in NumPy, or else in SciPy.
    reference: Function | str
    cases: Sequence[CaseSpec]
    #: The sections of its docstring.
    args: Mapping[str, str]
    returns: str

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n\n")[0]


OPS: dict[str, OpDef] = {}
#: For a kernel that loses digits, by the op's name and NumPy's letter for the kind of dtype.
STABLE_FORMS: dict[tuple[str, str], Function] = {}
#: By their dotted name under ``sciconfig``, as "xp.linalg.solve".
EXPORTS: dict[str, Export] = {}


def define(
    *cases: CaseSpec,
    namespace: str = "xp",
    also_in: Sequence[str] = (),
    reference: Function | str | None = None,
    args: Mapping[str, str] | None = None,
    returns: str = "A tensor.",
    primitive: str | None = None,
    **fields: Any,
) -> Callable[[_F], _F]:
    """Define an op with these ``fields`` of ``OpDef``, and export the decorated function.

    The op has the function's name, unless ``primitive`` gives another. Without fields, that may
    name an op that exists. ``args`` and ``returns`` complete the function's docstring.
    """

    def export(function: _F) -> _F:
        name, key = function.__name__, primitive or function.__name__
        op = OPS[key] if primitive in OPS and not fields else OpDef(key, **fields)
        module, described = function.__module__, args or {}
        # Pickle finds a function by these, and help() lists it there.
        function.__module__, function.__qualname__ = f"sciconfig.{namespace}", name
        function.__doc__ = _docstring(function, described, returns)
        public: Any = with_fast_path(f"{namespace}.{name}", function)
        entry = Export(op, public, module, reference or name, cases, described, returns)
        EXPORTS[f"{namespace}.{name}"] = entry
        EXPORTS.update({f"{other}.{name}": entry._replace(cases=()) for other in also_in})
        return cast(_F, public)

    return export


#: What each parameter means, unless the definition says otherwise.
_PARAMETERS = {
    **dict.fromkeys(
        ("x", "y", "x1", "x2", "a", "b", "tensor", "input_tensor", "data"),
        "A tensor, a variable, an array, a number or nested lists.",
    ),
    **dict.fromkeys(
        ("axis", "dim"), "The axis or axes to act on. A negative one counts from the end."
    ),
    **dict.fromkeys(("arrays", "*arrays", "values"), "Tensors, arrays or numbers."),
    **dict.fromkeys(("k", "offset"), "The diagonal, counted upward from the main one."),
    "keepdims": "Whether each reduced axis stays, with length one.",
    "dtype": "A dtype of the framework or of NumPy, or the name of one.",
    "shape": "The length of each axis.",
    "device": "A device of the framework, a ``sciconfig.Device``, or None for the usual one.",
    "fill_value": "A number, or a tensor with no axes.",
    "copy": "True for a new tensor, False to raise where one is needed, None for either.",
    "indices": "Integers. A negative one counts from the end.",
    "correction": "What to take from the count in the divisor: 1 for a sample.",
    "include_initial": "Whether the result starts with the value for no entries.",
    "descending": "Whether the largest comes first.",
    "stable": "It has no effect: equal entries always keep their order.",
    "rtol": "Singular values up to this share of the largest count as zero.",
    "l1": "The factor of the magnitudes, from 0 up.",
    "l2": "The factor of the squares, from 0 up.",
}


def _docstring(function: Function, args: Mapping[str, str], returns: str) -> str:
    text, code = inspect.cleandoc(function.__doc__ or ""), function.__code__
    if not text or "Returns:" in text:  # It is empty under -OO.
        return text
    names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    if code.co_flags & inspect.CO_VARARGS:
        names.insert(code.co_argcount, f"*{code.co_varnames[len(names)]}")
    if names:
        text += "\n\nArgs:" + "".join(f"\n    {n}: {args.get(n) or _PARAMETERS[n]}" for n in names)
    return f"{text}\n\nReturns:\n    {returns}"
