"""Chooses the function behind an op by its operand's dtype, and defines the elementwise ops so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import ElementwiseRule, ZeroRule
from sciconfig._ops.large_integers import comparable
from sciconfig._ops.native import native
from sciconfig._ops.opdef import Function, OpDef, case, define
from sciconfig._ops.operands import (
    KEEP_RELATIVE_ERROR,
    Operand,
    checked_operand,
    dtype_of,
    kind_of,
    promote,
    tensor_types,
)


class Dispatcher:
    """Runs an op under its dtype rule, for little more than the native call costs."""

    def __init__(self, op: OpDef) -> None:
        self.op = op
        #: The function for each of the framework's dtypes that has been met and needs no cast.
        self.fast_paths: dict[Any, Function] = {}

    def select(self, x: Tensor) -> Function:
        """The function for a tensor of a dtype that the op takes."""
        function = self.fast_paths.get(x.dtype)
        if function is None:
            kind = kind_of(dtype_of(x))
            special = [f for kinds, f in self.op.by_kind.items() if kind in kinds]
            function = special[0] if special else getattr(native, self.op.name)
            if hasattr(function, "for_dtype"):
                function = function.for_dtype(x.dtype)
            self.fast_paths[x.dtype] = function
        return function

    def checked(self, *operands: Operand) -> Tensor:
        """Convert and check the operands, and run the op."""
        xs = [checked_operand(self.op.name, x, self.op.takes) for x in operands]
        return self.select(xs[0])(*xs)


def unary_function(op: OpDef, is_positional_only: bool = True) -> Function:
    dispatcher = Dispatcher(op)
    fast_paths, checked = dispatcher.fast_paths, dispatcher.checked

    def by_position(x: Operand, /) -> Tensor:
        return fast_paths.get(x.dtype, checked)(x) if type(x) in tensor_types else checked(x)

    def by_keyword(x: Operand) -> Tensor:
        return fast_paths.get(x.dtype, checked)(x) if type(x) in tensor_types else checked(x)

    function = by_position if is_positional_only else by_keyword
    function.__name__ = op.name
    return function


def _binary_function(op: OpDef) -> Function:
    dispatcher = Dispatcher(op)
    fast_paths, checked = dispatcher.fast_paths, dispatcher.checked

    may_round = op.name in KEEP_RELATIVE_ERROR
    compares = op.name.startswith(("equal", "not_equal", "less", "greater"))

    def function(x1: Operand, x2: Operand, /) -> Tensor:
        if type(x1) not in tensor_types or type(x2) not in tensor_types or x1.dtype != x2.dtype:
            x1, x2 = comparable(x1, x2) if compares else promote((x1, x2), None, may_round)
        return fast_paths.get(x1.dtype, checked)(x1, x2)

    function.__name__ = op.name
    return function


class Elementwise:
    """Defines the elementwise ops of a module. Each keyword is a default for all of them.

    The keywords are the fields of ``OpDef``, the ``reference``, and ``samples``: the operands of
    each test case, with commas between the cases. The functions that follow an op's docstring are
    its partial derivatives, as ``ElementwiseRule`` takes them. Without any, they are zero.
    """

    def __init__(self, module: str, namespace: str = "xp", **defaults: Any) -> None:
        self._module, self._namespace, self._defaults = module, namespace, defaults

    def unary(self, name: str, doc: str, *partial: Function, **keywords: Any) -> None:
        self._define(name, doc, 1, partial, keywords)

    def binary(self, name: str, doc: str, *partials: Function, **keywords: Any) -> None:
        self._define(name, doc, 2, partials, keywords)

    def _define(
        self, name: str, doc: str, count: int, partials: Sequence[Function], keywords: Any
    ) -> None:
        fields = {"kind": "elementwise", **self._defaults, **keywords}
        cases = map(case, fields.pop("samples").split(","))
        reference = fields.pop("reference", None)
        fields.setdefault("derivative", ElementwiseRule(*partials) if partials else ZeroRule(count))
        op = OpDef(name, **fields)
        if count == 1:
            function, shape = unary_function(op, self._namespace != "backend"), "the same"
        else:
            function, shape = _binary_function(op), "the operands' broadcast"
        function.__doc__, function.__module__ = doc, self._module
        returns = f"A tensor of {shape} shape."
        define(
            *cases, namespace=self._namespace, primitive=name, reference=reference, returns=returns
        )(function)
