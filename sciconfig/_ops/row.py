"""What a row of the op table holds. ``table.py`` gathers the rows."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from sciconfig._backends.contract.primitives import Kind, Tensor

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)
#: What becomes of integers and booleans: they take the default float, keep their type, or widen
#: so that a total can count and cannot wrap.
DtypeRule = Literal["inexact", "kept", "summable"]


class Given(NamedTuple):
    """A call for the conformance suite, which checks its value and its derivatives."""

    #: Names from ``testing/samples.py``, which become the first arguments.
    operands: tuple[str, ...]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


def given(operands: str, *arguments: Any, **keywords: Any) -> Given:
    return Given(tuple(operands.split()), arguments, keywords)


class Spelling(NamedTuple):
    """A public function of a row."""

    function: Function
    #: The module that declares it.
    home: str
    #: These two are the row's, unless this spelling takes other arguments.
    reference: Function | str | None
    cases: Sequence[Given]


class Derivative(Protocol):
    def attach(self, name: str, kind: Kind, function: Function) -> Function:
        """A function like the primitive ``function``, with this as its derivative."""


@dataclass
class Row:
    """All that is known of an op, on no backend in particular."""

    #: Its name among the primitives, as in ``native.flip``.
    name: str
    kind: Kind = "other"
    dtypes: DtypeRule = "kept"
    #: Its meaning for arrays. A string is a dotted path in NumPy, or else in SciPy. None is NumPy's
    #: function of the row's name.
    reference: Function | str | None = None
    #: In portable ops. It is used where the backend lists the row in ``own_rules``.
    derivative: Derivative | None = None
    #: The primitive, composed of others, for a backend that does not have it.
    default: Callable[..., Tensor] | None = None
    cases: Sequence[Given] = ()
    #: The kinds of dtype that it takes, in NumPy's letters, once its dtype rule has acted.
    takes: str = "biufc"
    #: Whether it runs under its derivative on every backend that can attach one.
    always_ruled: bool = False
    #: The argument of the primitive that has the dtype in which it computes.
    deciding_operand: int = 0
    #: By their dotted name under ``sciconfig``, as "backend.reverse".
    spellings: dict[str, Spelling] = field(default_factory=dict)

    def __post_init__(self) -> None:
        assert self.name not in ROWS, f"{self.name} has two rows."
        ROWS[self.name] = self

    def spelt(
        self,
        path: str,
        returns: str = "A tensor.",
        args: Mapping[str, str] | None = None,
        **own: Any,
    ) -> Callable[[_F], _F]:
        """Publish a function as ``path``. ``args`` and ``returns`` complete its docstring."""

        def publish(function: _F) -> _F:
            usual = Spelling(function, function.__module__, self.reference, self.cases)
            self.spellings[path] = usual._replace(**own)
            # Pickle finds a function by these, and help() lists it there.
            facade, _, function.__name__ = path.rpartition(".")
            function.__module__, function.__qualname__ = f"sciconfig.{facade}", function.__name__
            function.__doc__ = _documented(function, returns, args or {})
            return function

        return publish


ROWS: dict[str, Row] = {}


def backend_op(
    returns: str = "A tensor.", row: str | None = None, **facts: Any
) -> Callable[[_F], _F]:
    """Make a row of the decorated function, which is its spelling in ``sciconfig.backend``."""

    def declare(function: _F) -> _F:
        name = function.__name__
        return Row(row or name, **facts).spelt(f"backend.{name}", returns)(function)

    return declare


OPERAND = "A tensor, a variable, an array, a number or nested lists."
#: What each parameter means, wherever a function's own docstring has no ``Args``.
PARAMETERS = {
    **dict.fromkeys(("x", "y", "a", "b", "tensor", "input_tensor", "data"), OPERAND),
    **dict.fromkeys(
        ("axis", "dim"), "The axis or axes to act on. A negative one counts from the end."
    ),
    "keepdims": "Whether each reduced axis stays, with length one.",
    "dtype": "A dtype of the framework or of NumPy, or the name of one.",
    "shape": "The length of each axis.",
    "values": "Tensors, arrays or numbers.",
    "l1": "The factor of the magnitudes, from 0 up.",
    "l2": "The factor of the squares, from 0 up.",
}


def _documented(function: Function, returns: str, args: Mapping[str, str]) -> str:
    text, code = inspect.cleandoc(function.__doc__ or ""), function.__code__
    names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    if code.co_flags & inspect.CO_VARARGS:
        names.insert(code.co_argcount, f"*{code.co_varnames[len(names)]}")
    if function.__doc__ is not None and names and "Args:" not in text:  # It is None under -OO.
        text += "\n\nArgs:" + "".join(f"\n    {n}: {args.get(n) or PARAMETERS[n]}" for n in names)
    return f"{text}\n\nReturns:\n    {returns}"
