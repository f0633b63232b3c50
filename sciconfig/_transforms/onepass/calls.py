"""Turns a call of a framework's Python function into a node."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Optional

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.contract.recording import Form, Node, value_of
from sciconfig._ops.operands import dtype_of, is_inexact, native

#: The ops that have a closer reading than their kind gives. A recorder that reads a graph gets
#: these forms too, and takes one that it has no use for as unknown.
OP_FORMS = {
    **{name: name for name in ("add", "subtract", "negative", "multiply", "divide")},
    **dict.fromkeys(("max", "min", "sort", "top_k"), "selection"),
}
#: The linear ops whose numbers are axes and lengths. Any other may fill entries with one.
_REARRANGING = frozenset(
    """
    reshape transpose broadcast_to expand_dims squeeze flip roll concat stack cumsum cast copy conj
    fftn ifftn rfftn irfftn
    """.split()
)


class Call(NamedTuple):
    name: str
    op_name: str | None
    function: Callable[..., Any]
    #: Tensors that depend on the points are replaced by their nodes, also inside lists.
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    result: Tensor
    is_data: Callable[[Any], bool]

    def over(self, form: Form) -> Node:
        """A node whose operands are all the data, and whose detail repeats the call on others."""
        operands: list[Any] = []
        if len(self.args) == 1 and type(self.args[0]) is Node and not self.kwargs:
            return Node(form, self.name, self.result, self.args, self.function)

        def rebuild(swap: Callable[[Any], Any]) -> tuple[Any, Any]:
            def leaf(x: Any) -> Any:
                return swap(x) if type(x) is Node or self.is_data(x) else x

            return substitute(leaf, self.args, self.kwargs)

        def repeat(*values: Tensor) -> Tensor:
            supply = iter(values)
            args, kwargs = rebuild(lambda _: next(supply))
            return self.function(*args, **kwargs)

        rebuild(operands.append)
        return Node(form, self.name, self.result, operands, repeat)

    def is_plain(self, count: int) -> bool:
        """Whether there are just so many arguments, and no options."""
        return len(self.args) == count and not self.kwargs


#: Gives None for a use of the function that has no rule.
_Reading = Callable[[Call], Optional[Node]]


def _visit(leaf: Callable[[Any], Any], x: Any) -> Any:
    return type(x)([_visit(leaf, item) for item in x]) if type(x) in (list, tuple) else leaf(x)


def substitute(
    leaf: Callable[[Any], Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    # A recursive closure would be a cycle, which keeps a step's tensors until the collector runs.
    named = {key: _visit(leaf, x) for key, x in kwargs.items()} if kwargs else {}
    return [_visit(leaf, x) for x in args], named


def ruled(rule: Rule, operands: Sequence[Any], position: int, y: Tensor) -> Node:
    is_data = [is_inexact(dtype_of(value_of(x))) for x in operands]

    def repeat(*values: Tensor) -> Tensor:
        supply = iter(values)
        xs = [next(supply) if on else x for x, on in zip(operands, is_data)]
        return native.under_rule(rule, xs)[position]

    form: Any = rule.kind
    if rule.kind == "other":
        form = "selection" if OP_FORMS.get(rule.name) == "selection" else "unknown"
    data = [x for x, on in zip(operands, is_data) if on]
    return Node(form, rule.name, y, data, repeat, rule.name if all(is_data) else None)


def _elementwise(call: Call) -> Node:
    node = call.over("elementwise")
    # An option may change the function, so that it is no longer its op's.
    count = len(node.operands)
    if not call.kwargs and (
        len(call.args) == count or sum(x is not None for x in call.args) == count
    ):
        node.op_name = call.op_name
    return node


def _of_one(form: Form) -> _Reading:
    def read(call: Call) -> Node | None:
        node = call.over(form)
        return node if len(node.operands) == 1 else None

    return read


def _linear(call: Call) -> Node | None:
    if "reduce" in call.kwargs:  # A scatter may multiply.
        return None
    return call.over("linear" if call.op_name in _REARRANGING else "affine")


def _joined(call: Call) -> Node | None:
    """For a call that takes a list of tensors first. It may promote integers, which are data."""
    node = call.over("linear")
    return node if call.args and len(node.operands) == len(call.args[0]) else None


def _converted(call: Call) -> Node | None:
    """The other arguments only lend their dtype or shape."""
    if not call.args or type(call.args[0]) is not Node:
        return None
    rest, options = substitute(value_of, call.args[1:], call.kwargs)
    function = call.function
    return Node(
        "linear", call.name, call.result, call.args[:1], lambda x: function(x, *rest, **options)
    )


def _bilinear(call: Call) -> Node | None:
    node = call.over("bilinear")
    return node if len(node.operands) == 2 or call.name == "einsum" else None


def _arithmetic(form: Form, reflected: bool = False) -> _Reading:
    def read(call: Call) -> Node:
        if not call.is_plain(1 if form in ("negative", "same") else 2):
            return call.over("elementwise")
        return Node(form, call.name, call.result, call.args[:: -1 if reflected else 1])

    return read


def _power(call: Call) -> Node:
    if call.is_plain(2) and type(call.args[1]) in (int, float):
        return Node("power", call.name, call.result, call.args[:1], call.args[1])
    return _elementwise(call)


def _softplus(call: Call) -> Node:
    """Past a threshold it is ``x``, which is the op's own value if that is high enough."""
    node = call.over("elementwise")
    options = {**dict(zip(("beta", "threshold"), call.args[1:])), **call.kwargs}
    lowest = 40 if dtype_of(call.result) == "float64" else 20
    if len(node.operands) == 1 and options.get("beta", 1) == 1:
        node.op_name = "softplus" if options.get("threshold", 20) >= lowest else None
    return node


def _matmul(call: Call) -> Node | None:
    if call.is_plain(2):
        a, b = call.args
        if type(a) is Node and type(b) is not Node and call.is_data(b) and len(b.shape) == 2:
            return Node("dense", call.name, call.result, [a], lambda: b)
    return _bilinear(call)


def _layer(transposed: bool) -> _Reading:
    """For ``(x, weights, bias)``, the call behind a framework's dense layer."""

    def read(call: Call) -> Node | None:
        if call.kwargs or Node in map(type, call.args[1:]) or len(call.args[1].shape) != 2:
            return None
        weights = call.args[1]
        matrix = (lambda: weights.t()) if transposed else (lambda: weights)
        node = Node("dense", call.name, call.result, call.args[:1], matrix)
        node.offset = call.args[2] if len(call.args) > 2 else None
        return node

    return read


def _parts(key: Any) -> tuple[int | None, ...]:
    """The parts of a slice of plain ints, or else nothing."""
    parts = (key.start, key.stop, key.step) if type(key) is slice else ()
    return parts if all(part is None or type(part) is int for part in parts) else ()


def _index(call: Call) -> Node | None:
    node = _of_one("linear")(call)
    if node is None or not call.is_plain(2):
        return None
    key = call.args[1]
    if type(key) is tuple and len(key) == len(call.args[0].value.shape) == 2:
        is_every_row = key[0] is Ellipsis or _parts(key[0]) == (None,) * 3
        if is_every_row and (type(key[1]) is int or _parts(key[1])):
            return Node("columns", "index", call.result, call.args[:1], key[1])
    first = key[0] if type(key) is tuple and key else key
    node.name = "index" if first is Ellipsis or _parts(first) == (None,) * 3 else "index of rows"
    return node


def _where(call: Call) -> Node | None:
    if not call.is_plain(3):
        return None
    condition, *choices = call.args
    if not all(type(x) in (int, float) or call.is_data(value_of(x)) for x in choices):
        return None
    return Node("linear", "where", call.result, choices, lambda *xs: call.function(condition, *xs))


def _softmax(call: Call) -> Node | None:
    axis = call.args[1] if len(call.args) > 1 else call.kwargs.get("dim")
    if type(axis) is not int or not call.args or type(call.args[0]) is not Node:
        return None
    return Node("softmax", call.name, call.result, call.args[:1], axis)


#: What a recorder's ``FORMS`` may name, beside the forms of nodes that need no reading.
_READINGS: dict[str, _Reading] = {
    **{form: _arithmetic(form) for form in ("same", "add", "subtract", "negative")},
    "multiply": _arithmetic("multiply"),
    "divide": _arithmetic("divide"),
    "reflected subtract": _arithmetic("subtract", reflected=True),
    "reflected divide": _arithmetic("divide", reflected=True),
    "elementwise": _elementwise,
    "power": _power,
    "softplus": _softplus,
    "linear": _linear,
    "rearranged": _of_one("linear"),
    "selection": _of_one("selection"),
    "joined": _joined,
    "converted": _converted,
    "bilinear": _bilinear,
    "matmul": _matmul,
    "layer": _layer(transposed=False),
    "transposed layer": _layer(transposed=True),
    "index": _index,
    "where": _where,
    "softmax": _softmax,
}


def read(form: str, call: Call) -> Node:
    node = _READINGS[form](call) if form in _READINGS else None
    return node or Node("unknown", call.name, call.result)
