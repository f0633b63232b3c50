"""A tensor that does what NumPy's arrays do, and reports where another framework's would not."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from autograd import numpy as anp
from autograd.tracer import getval, isbox

from sciconfig._backends.numpy._compat import box_value
from sciconfig._backends.shared._compat import is_formatting
from sciconfig._backends.shared.read_guard import READS, report_read
from sciconfig._backends.strict import hard_values
from sciconfig._backends.strict.findings import NoSuchAttribute, Place, place, report
from sciconfig._util import tracing

#: What a framework with graphs knows of a tensor: nothing inside jit; its values, if jit or the
#: host gave it; and else only what a session could compute.
TRACED, KNOWN, IN_GRAPH = "traced", "known", "in a graph"
_ATTRIBUTES = {"std": "spread", "var": "spread", "size": "size"}
_ATTRIBUTES.update(dict.fromkeys(("max", "min", "sort"), "extreme"))
#: Those of other frameworks, each with a substitute that lets the script go on.
_NATIVE_METHODS: dict[str, Callable[..., Any]] = {
    "numpy": lambda x: np.asarray(getval(x.value)),
    "detach": lambda x: Tensor(getval(x.value)),
    "dim": lambda x: x.ndim,
    "numel": lambda x: x.value.size,
    "unsqueeze": lambda x, axis: Tensor(
        x.value.reshape(np.expand_dims(getval(x.value), axis).shape)
    ),
    **dict.fromkeys(("cpu", "clone", "block_until_ready", "float", "double"), lambda x: x),
    **{
        name: functools.partial(lambda f, *xs: Tensor(f(*bare(xs))), getattr(anp, name))
        for name in ("abs", "cos", "exp", "log", "matmul", "sin", "sqrt", "square", "tanh")
    },
    "pow": lambda x, exponent: x**exponent,
    "t": lambda x: Tensor(anp.transpose(x.value)),
}


class Tensor:
    __slots__ = ("_base", "_changed_at", "_value", "has_rows", "stage")

    def __init__(self, value: Any, stage: str = IN_GRAPH, base: Tensor | None = None) -> None:
        self._value, self._base = value, base
        self.stage = TRACED if tracing.state.depth else stage
        self._changed_at: Place | None = None
        #: Whether every backend can loop over it, as over the keys from ``random.split``.
        self.has_rows = False

    @property
    def value(self) -> Any:
        """An array, or autograd's box around one."""
        if self._changed_at is not None:
            report("in place", self._changed_at)
        return self._value

    shape = property(lambda self: tuple(self._value.shape))
    ndim = property(lambda self: self._value.ndim)
    dtype = property(lambda self: self._value.dtype)
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"Tensor({getval(self._value)!r})"

    def __reduce__(self) -> Any:
        self.check_read("__reduce_ex__")
        return Tensor, (getval(self._value), self.stage)

    def check_read(self, method: str) -> None:
        """Raise, as every backend does, if that method would drop a derivative."""
        if isbox(self._value):
            report_read(READS[method])

    def _read(self, in_jit: str = "traced value") -> Any:
        """The values, for Python or NumPy."""
        if self.stage == TRACED and tracing.state.depth:
            report(in_jit)
        elif self.stage == IN_GRAPH:
            report("graph value")
        return getval(self.value)

    def __pos__(self) -> Tensor:
        report("unary plus")
        return Tensor(self.value, self.stage)

    def __abs__(self) -> Tensor:
        at_a_kink(lambda x: x == 0, self)
        return Tensor(abs(self.value), self.stage)

    def __bool__(self) -> bool:
        return bool(self._read("traced branch"))

    def __len__(self) -> int:
        return len(self._value if self.has_rows else self._read("traced rows"))

    def __iter__(self) -> Iterator[Tensor]:
        return iter([self[i] for i in range(len(self))])

    def _printed(self) -> Any:
        return getval(self.value) if isbox(self._value) and self.stage != TRACED else self._read()

    def __format__(self, form: str) -> str:
        return format(self._printed()[()], form) if form else str(self)

    def __float__(self) -> float:
        if isbox(self._value) and not is_formatting(sys._getframe(1)):
            self.check_read("__float__")
        return float(self._printed())

    def __complex__(self) -> complex:
        self.check_read("__complex__")
        return complex(self._read())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        self.check_read("__array__")
        return np.array(self._read(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        name = _BY_UFUNC.get(ufunc.__name__)
        if name and method == "__call__" and not options and not isinstance(operands[0], Tensor):
            return _operate(name, *operands)  # As in ``array * tensor``.
        plain = [x.__array__() if isinstance(x, Tensor) else x for x in operands]
        result = getattr(ufunc, method)(*plain, **options)
        return wrapped(result) if self.stage == TRACED else result

    def __getitem__(self, key: Any) -> Tensor:
        parts = key if type(key) is tuple else (key,)
        several = [x for x in parts if isinstance(x, (list, range)) or len(getattr(x, "shape", ()))]
        if isinstance(key, list):
            report("list index")
        elif several and getattr(key, "dtype", None) == np.bool_:
            if getattr(key, "stage", None) == TRACED:
                report("traced mask")
        elif several:
            report("array index")
        if any(type(x) is slice and (bare(x.step) or 1) < 0 for x in parts):
            report("negative step")
        return Tensor(self.value[bare(key)], self.stage, None if several else self)

    def __setitem__(self, key: Any, new: Any) -> None:
        report("assignment")
        self._value = np.array(getval(self.value))
        self._value[bare(key)] = getval(bare(new))

    def __getattr__(self, name: str) -> Any:
        if name in READS and isbox(self._value):
            return lambda *args, **kwargs: self.check_read(name)
        is_native = name in _NATIVE_METHODS and place(only_directly=True) is not None
        if name.startswith("_") or not (is_native or hasattr(np.ndarray, name) or name == "mT"):
            raise NoSuchAttribute(name)
        key = "native method" if is_native else _ATTRIBUTES.get(name, "method")
        holder = self.value if is_native or hasattr(self.value, name) else getval(self.value)
        found = _NATIVE_METHODS[name] if is_native else getattr(holder, name)
        if not callable(found):
            report(key, attribute=name)
            return wrapped(found)

        def method(*args: Any, **kwargs: Any) -> Any:  # Asking whether it is there is no fault.
            report(key, attribute=name)
            return found(self, *args) if is_native else wrapped(found(*bare(args), **kwargs))

        return method


def bare(x: Any) -> Any:
    """What NumPy's backend takes, for a tensor or for lists and tuples of them."""
    if type(x) is Tensor:
        return x.value
    return type(x)(map(bare, x)) if type(x) in (list, tuple) else x


def wrapped(x: Any) -> Any:
    if isinstance(x, (np.ndarray, np.generic)) or isbox(x):
        return Tensor(x)
    if isinstance(x, (list, tuple)):
        return (list if isinstance(x, list) else tuple)(map(wrapped, x))
    return x


def order(x: Any) -> int:
    """How many derivatives are being taken of it."""
    x = x._value if type(x) is Tensor else x
    return 1 + order(box_value(x)) if isbox(x) else 0


#: The functions of ours in which a comparison that finds its two sides equal has met a kink.
_KINKED = ("norm", "clip", "_exponential_unit", "std")
_CALLERS = ("pointwise:__call__", "gradients:flat")


def at_a_kink(is_there: Any, *operands: Any, within: tuple[str, ...] = ("",)) -> None:
    """Report a second derivative, if the user's own call of an op is where ``is_there()`` holds."""
    if max(map(order, operands)) > 1 and np.any(is_there(*(getval(bare(x)) for x in operands))):
        at = place()
        through = list(at.through) if at else []
        # An op may itself be the function that a transform calls.
        calls = [i + 1 for i, name in enumerate(through) if name.endswith(_CALLERS)]
        through = through[max(calls, default=0) :]
        is_forward = all(name.startswith("_ops") or "primitives:" in name for name in through)
        if is_forward and any(name.endswith(within) for name in through or [""]):
            report("kink", at)


def _check(name: str, a: Any, b: Any) -> None:
    dtypes = [x.dtype for x in (a, b) if type(x) is Tensor]
    is_arithmetic = name in _ARITHMETIC
    if name in ("eq", "ne"):
        if any(getattr(x, "stage", KNOWN) != KNOWN for x in (a, b)):
            report("equality")
    elif any(isinstance(x, (np.ndarray, list)) and np.ndim(x) for x in (a, b)):
        report("array operand")
    elif is_arithmetic and np.bool_ in dtypes:
        report("mask factor")
    elif (
        dtypes[0] != dtypes[-1]
        or np.result_type(dtypes[0], *map(_kind, (a, b))).kind != dtypes[0].kind
    ):
        report("two dtypes")
    elif name == "matmul" and 1 in (a.ndim, b.ndim):
        report("vector product")
    elif (key := _by_operator(name, a, b, dtypes[0])) is not None:
        report(key)
    if name in ("lt", "le", "gt", "ge"):
        at_a_kink(operator.eq, a, b, within=_KINKED)
    elif name == "truediv":
        hard_values.check_subnormal(getval(_beside(b, a)))
    elif name == "pow":
        hard_values.check_operands(name, np.power, getval(bare(a)), getval(bare(b)))


def _by_operator(name: str, a: Any, b: Any, dtype: Any) -> str | None:
    """The difference in one operator between operands whose dtypes agree, if there is one."""
    if name == "pow" and isinstance(b, float) and np.dtype(dtype).char in "dD":
        return "inexact exponent" if float(np.float32(b)) != b else None
    if name == "pow" and isinstance(b, (Tensor, np.ndarray)) and (order(a) or order(b)):
        base, exponent = getval(bare(a)), getval(bare(b))
        is_hard = (base == 0) & ((exponent == 0) | bool(order(a)))
        return "tensor exponent" if np.any(is_hard) else None
    if name == "mod" and (order(a) > 1 or order(b)):
        return "remainder"
    if name in ("and", "or", "xor") and type(a) is not type(b):
        return "bits of a number"
    if name == "truediv" and dtype.kind in "iu":
        return "integer quotient"
    return "floor division" if name == "floordiv" and dtype.kind == "f" else None


def _kind(x: Any) -> Any:
    return {float: np.float16, complex: np.complex64}.get(type(x), np.bool_)


def _operate(name: str, a: Any, b: Any) -> Any:
    if not all(
        isinstance(x, (Tensor, np.ndarray, np.generic, int, float, complex, list)) for x in (a, b)
    ):
        return NotImplemented
    _check(name, a, b)
    is_known = all(getattr(x, "stage", KNOWN) == KNOWN for x in (a, b))
    result = getattr(operator, f"__{name}__")(_beside(a, b), _beside(b, a))
    return Tensor(result, KNOWN if is_known else IN_GRAPH)


def _beside(x: Any, other: Any) -> Any:
    """A Python number takes a tensor's float type, which NumPy 1 denies to a scalar."""
    is_weak = type(x) in (int, float) and type(other) is Tensor and other.dtype.kind in "fc"
    return other.dtype.type(x) if is_weak else bare(x)


def _in_place(name: str) -> Callable[[Tensor, Any], Any]:
    def update(self: Tensor, other: Any) -> Any:
        """The result is new, as on JAX. It is reading the old one again that makes a difference."""
        result, at = _operate(name, self, other), place(only_directly=True)
        changed: Tensor | None = self
        while changed is not None and self.ndim:
            changed._changed_at, changed = at, changed._base
        return result

    return update


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_BY_UFUNC = {"subtract": "sub", "multiply": "mul", "divide": "truediv", "power": "pow"}
_BY_UFUNC.update(add="add", matmul="matmul", true_divide="truediv", less="lt", greater="gt")

for _name in (*_ARITHMETIC, "and", "or", "xor"):
    setattr(Tensor, f"__r{_name}__", lambda a, b, name=_name: _operate(name, b, a))
    setattr(Tensor, f"__i{_name}__", _in_place(_name))
for _name in (*_ARITHMETIC, "and", "or", "xor", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Tensor, f"__{_name}__", lambda a, b, name=_name: _operate(name, a, b))
for _unary in (operator.neg, operator.invert):
    setattr(Tensor, f"__{_unary.__name__}__", lambda x, f=_unary: Tensor(f(x.value), x.stage))
for _convert in (int, operator.index):
    setattr(Tensor, f"__{_convert.__name__}__", lambda x, f=_convert: f(x._read()))
