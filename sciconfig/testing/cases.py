"""Each op beside its meaning in NumPy and SciPy, from the op table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from sciconfig import backend as bkd
from sciconfig._ops.op_table import EXPORTS
from sciconfig._ops.opdef import CaseSpec, case
from sciconfig.testing.samples import SAMPLES, spaced

Function = Callable[..., Any]


class Case(NamedTuple):
    name: str
    op: Function
    reference: Function
    #: The float arrays, by which it is differentiated.
    operands: tuple[Any, ...]
    kind: str = "other"
    #: The module that defines the op.
    module: str = ""


def reference_of(path: str) -> Function:
    reference = EXPORTS[path].reference
    if callable(reference):
        return reference
    module, _, name = reference.rpartition(".")
    package = "numpy" if hasattr(np, module or name) else "scipy"
    function: Function = getattr(import_module(f"{package}.{module}".rstrip(".")), name)
    return function


def case_of(path: str, call: CaseSpec, kinds: str = "fc") -> Case:
    """Operands in brackets, as ``"[matrix other]"``, are one list. Quotes make a string.

    The arrays of these ``kinds`` are the case's operands, and the others are fixed.
    """
    samples = [n.strip("'") if n[0] == "'" else SAMPLES[n.strip("[]")] for n in call.operands]
    is_list = call.operands[0].startswith("[")

    def calling(function: Function) -> Function:
        def called(*xs: Any) -> Any:
            supply = iter(xs)
            first = [next(supply) if np.asarray(x).dtype.kind in kinds else x for x in samples]
            return function(*([first] if is_list else first), *call.arguments, **call.keywords)

        return called

    label = ",".join(map(str, [*call.operands, *call.arguments, *call.keywords.values()]))
    return Case(
        f"{path.removeprefix('backend.')}-{label.replace(' ', '')}",
        calling(EXPORTS[path].function),
        calling(reference_of(path)),
        tuple(x for x in samples if np.asarray(x).dtype.kind in kinds),
        EXPORTS[path].op.kind,
        EXPORTS[path].module,
    )


def cases_of(namespace: str, kinds: str = "fc") -> Iterator[Case]:
    for path, export in EXPORTS.items():
        for call in export.cases if path.startswith(namespace) else ():
            yield case_of(path, call, kinds)


#: The ops of one operand that are smooth at zero or away from it, with their references.
ACTIVATIONS: dict[str, Function] = {
    name: reference_of(f"backend.{name}")
    for name in "tanh sin cos sinh cosh exp square erf sigmoid softplus silu gelu elu selu".split()
}

_MATRIX, _ROW, _TALL = (SAMPLES[name] for name in ("matrix", "row", "tall"))
_INDICES = [(1, 2), (0, 0), (1, 2), (0, 1)]


def _dense(values: Any) -> Any:
    matrix = np.zeros((2, 3), values.dtype)
    np.add.at(matrix, tuple(np.transpose(_INDICES)), values)
    return matrix


def _sparse_product(values: Any, y: Any) -> Any:
    return bkd.sparse_dense_matmul(bkd.sparse_tensor(_INDICES, values, (2, 3)), y)


def _operators(x: Any, y: Any) -> Any:
    return (0.1 - x) ** 2 / (y**3 + 9.1) * -x[:, 1:2] + 0.7 / (3 + x) + abs(y)


def _indexing(x: Any, y: Any) -> Any:
    return x[0, 1] * y[-1] * x[:, :2] + x[1][None, 1:] * y[:1][0] * x[..., 0]


#: After the table's come the calls that take two steps, and the tensors' own operators.
CASES = [
    *cases_of("backend"),
    Case("pow-base", lambda x: bkd.pow(0.3, x), lambda x: 0.3**x, (_MATRIX,)),
    Case("sparse", _sparse_product, lambda v, y: _dense(v) @ y, (spaced(4), _TALL)),
    Case("l1", lambda x: bkd.l1_regularization(0.1)(x), lambda x: 0.1 * abs(x).sum(), (_MATRIX,)),
    Case("l2", lambda x: bkd.l2_regularization(0.1)([x]), lambda x: 0.1 * (x * x).sum(), (_ROW,)),
    Case(
        "l1_l2",
        lambda *xs: bkd.l1_l2_regularization(0.1, 0.3)(list(xs)),
        lambda *xs: sum((0.1 * abs(x) + 0.3 * x * x).sum() for x in xs),
        (_MATRIX, _ROW),
    ),
    Case("operators", _operators, _operators, (_MATRIX, _ROW)),
    Case("indexing", _indexing, _indexing, (_MATRIX, _ROW)),
]

#: Those of ``sciconfig.xp``.
STANDARD_CASES = list(cases_of("xp"))

#: The ops that are promised only a first derivative.
SPECTRAL = [
    case_of("backend.norm", case("matrix", ord=2)),
    case_of("backend.norm", case("cube", ord="nuc", axis=(2, 1), keepdims=True)),
]
