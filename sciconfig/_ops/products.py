"""Products, diagonals and Einstein sums."""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import reductions
from sciconfig._ops.derivatives import VjpRule, conjugate, unbroadcast
from sciconfig._ops.dispatch import Dispatcher
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import OPS, OpDef, case, define
from sciconfig._ops.operands import (
    Dtype,
    Operand,
    check_kind,
    dtype_of,
    is_inexact,
    promote,
    tensor,
    tensor_types,
)
from sciconfig._ops.scaling import at_least_single
from sciconfig._ops.shapes import (
    diagonal_mask,
    index_range,
    lengths_differ,
    matrix_shape,
    move_axis,
    normalize_axes,
    normalize_axis,
    reshape_dynamic,
    shape_error,
    shape_of,
    size_of,
)
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

_LETTERS = string.ascii_letters
_LONGEST_PLAIN_DOT = 256
_BOTH = ("xp.linalg",)


def _numeric_operands(op: str, values: Sequence[Operand]) -> list[Tensor]:
    xs = promote(values)
    check_kind(op, dtype_of(xs[0]), "iufc")
    return xs


def adjoint(x: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    rank = len(x.shape)
    return conjugate(native.transpose(x, (*range(rank - 2), rank - 1, rank - 2)))


def identity(n: int, like: Tensor) -> Tensor:
    return tensor(diagonal_mask(n, n, like), dtype_of(like))


def as_row(values: Tensor, like: Tensor) -> Tensor:
    """Values that scale the columns of the matrices ``like``."""
    return tensor(native.expand_dims(values, len(values.shape) - 1), dtype_of(like))


def _matmul_vjp(g: Tensor, x: Tensor, y: Tensor, by_left: bool, product: Any = None) -> Tensor:
    left, right, product = x, y, product or native.matmul
    if len(y.shape) == 1:
        right, g = native.expand_dims(y, 1), native.expand_dims(g, len(g.shape))
    if len(x.shape) == 1:
        left, g = native.expand_dims(x, 0), native.expand_dims(g, len(g.shape) - 1)
    if by_left:
        return native.reshape(unbroadcast(product(g, adjoint(right)), left), tuple(x.shape))
    return native.reshape(unbroadcast(product(adjoint(left), g), right), tuple(y.shape))


@define(
    case("complex tall"),
    case("complex_row complex_square"),
    kind="bilinear",
    derivative=VjpRule(
        lambda g, _, x, y: _matmul_vjp(g, x, y, True),
        lambda g, _, x, y: _matmul_vjp(g, x, y, False),
    ),
    also_in=_BOTH,
)
def matmul(x1: Operand, x2: Operand, /) -> Tensor:
    """The matrix product, of vectors and of stacks of matrices too."""
    if type(x1) not in tensor_types or type(x2) not in tensor_types or x1.dtype != x2.dtype:
        x1, x2 = promote((x1, x2))
    left, right = x1.shape, x2.shape
    rank = len(right)
    if not (rank and len(left)) or lengths_differ(left[-1], right[-2 if rank > 1 else 0]):
        raise shape_error("matmul", x1, x2, "The first needs a column for each row of the second.")
    if rank == 1 == len(left) and (left[0] or 0) > _LONGEST_PLAIN_DOT and is_inexact(dtype_of(x1)):
        return _sum_of_products(x1, x2, "i,i->")
    return (_MATMUL.fast_paths.get(x1.dtype) or _MATMUL.select(x1))(x1, x2)


_MATMUL = Dispatcher(OPS["matmul"])


def _leading_bits(x: Tensor) -> Tensor:
    """Each entry, rounded to what TF32 holds. A fused multiply-add gives the same."""
    shifted = x * 8192.0
    rounded = (x + shifted) - shifted
    return select(native.abs(rounded) < math.inf, rounded, 0)


def _split_matmul(x: Tensor, y: Tensor) -> Tensor:
    """In three products. A switch would not do, since a graph reads it only when it runs."""
    left, right = _leading_bits(x), _leading_bits(y)
    return native.matmul(left, right) + (
        native.matmul(left, y - right) + native.matmul(x - left, y)
    )


OpDef(
    "split_matmul",
    "bilinear",
    derivative=VjpRule(
        lambda g, _, x, y: _matmul_vjp(g, x, y, True, precise_matmul),
        lambda g, _, x, y: _matmul_vjp(g, x, y, False, precise_matmul),
    ),
    default=_split_matmul,
    always_uses_rule=True,
)


def precise_matmul(x: Tensor, y: Tensor) -> Tensor:
    """The product with all the digits of float32, even while the framework has TF32 on."""
    tf32 = runtime.load().controls.settings.get("tf32")
    if tf32 and dtype_of(x) in ("float32", "complex64") and tf32.read():
        own = native.full_matmul(x, y)
        return native.split_matmul(x, y) if own is None else own
    return native.matmul(x, y)


@define(case("cube"), kind="linear", reference=lambda x: x.swapaxes(-1, -2), also_in=_BOTH)
def matrix_transpose(x: Operand, /) -> Tensor:
    """Each matrix, transposed."""
    x = tensor(x)
    rank = len(x.shape)
    if rank < 2:
        matrix_shape("matrix_transpose", x)
    return move_axis(x, rank - 1, rank - 2)


@define(
    case("complex complex_row"),
    kind="bilinear",
    reference=lambda x, y: np.sum(x.conj() * y, -1),
    also_in=_BOTH,
)
def vecdot(x1: Operand, x2: Operand, /, *, axis: SupportsIndex = -1) -> Tensor:
    """The dot product along an axis. The first operand is conjugated."""
    x, y = (
        move_axis(each, normalize_axis(axis, len(each.shape)), len(each.shape) - 1)
        for each in _numeric_operands("vecdot", (x1, x2))
    )
    if lengths_differ(shape_of(x)[-1], shape_of(y)[-1]):
        raise shape_error("vecdot", x, y, "The vectors must be equal in length.")
    return reductions.sum(native.multiply(conjugate(x), y), axis=-1, dtype=dtype_of(x))


@define(case("complex_row pair"), namespace="xp.linalg", kind="bilinear")
def outer(x1: Operand, x2: Operand, /) -> Tensor:
    """The matrix of the products of two vectors' entries."""
    x, y = _numeric_operands("outer", (x1, x2))
    if (len(x.shape), len(y.shape)) != (1, 1):
        raise shape_error("outer", x, y, "Pass two vectors.")
    return native.multiply(native.expand_dims(x, 1), y)


@define(case("matrix complex_row"), namespace="xp.linalg", kind="bilinear")
def cross(x1: Operand, x2: Operand, /, *, axis: SupportsIndex = -1) -> Tensor:
    """The cross product of vectors of length three."""
    xs = _numeric_operands("cross", (x1, x2))
    rank = max(len(x.shape) for x in xs)
    along = normalize_axis(axis, rank) - rank
    if any(len(x.shape) < -along or x.shape[along] != 3 for x in xs):
        raise shape_error("cross", xs[0], xs[1], f"Both need length 3 along axis {along}.")

    def roll(x: Tensor, shift: int) -> Tensor:
        return native.roll(x, shift, len(x.shape) + along)

    ahead, behind = (native.multiply(roll(xs[0], n), roll(xs[1], -n)) for n in (-1, 1))
    return native.subtract(ahead, behind)


@define(
    case("cube", offset=-1),
    namespace="xp.linalg",
    kind="linear",
    reference=lambda x, offset: np.diagonal(x, offset, -2, -1),
)
def diagonal(x: Operand, /, *, offset: int = 0) -> Tensor:
    """A diagonal of each matrix."""
    x = tensor(x)
    rows, columns = matrix_shape("diagonal", x)
    first = max(0, -offset)
    at = index_range(max(0, min(rows, columns - offset) - first), x) + first
    entries = reshape_dynamic(x, (*shape_of(x)[:-2], rows * columns))
    return native.take(entries, at * (columns + 1) + offset, len(x.shape) - 2)


@define(case("complex", offset=1), namespace="xp.linalg", kind="linear")
def trace(x: Operand, /, *, offset: int = 0, dtype: Dtype = None) -> Tensor:
    """The sum of a diagonal of each matrix."""
    return reductions.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def _permute(x: Tensor, labels: str, wanted: str) -> Tensor:
    return x if labels == wanted else native.transpose(x, tuple(map(labels.index, wanted)))


def _contract(x: Tensor, y: Tensor, equation: str) -> Tensor:
    left, right, result = equation.replace("->", ",").split(",")
    sizes = {**dict(zip(left, x.shape)), **dict(zip(right, y.shape))}
    shared = "".join(label for label in result if label in left and label in right)
    inner = "".join(label for label in left if label not in result)
    rows, columns = ("".join(c for c in side if c not in shared + inner) for side in (left, right))

    def to_stack(z: Tensor, labels: str, *groups: str) -> Tensor:
        shape = tuple([math.prod(sizes[label] for label in group) for group in groups])
        return native.reshape(_permute(z, labels, "".join(groups)), shape)

    z = native.matmul(
        to_stack(x, left, shared, rows, inner), to_stack(y, right, shared, inner, columns)
    )
    labels = shared + rows + columns
    return _permute(native.reshape(z, tuple([sizes[c] for c in labels])), labels, result)


#: An Einstein sum of two operands. Each label stands in at least two of the three parts, once.
OpDef("contract", "bilinear", default=_contract)


def _sum_of_products(x: Tensor, y: Tensor, equation: str) -> Tensor:
    """``contract``, but for long dot products, which a matrix kernel adds one after another."""
    left, right, result = equation.replace("->", ",").split(",")
    if set(left) == set(right) and is_inexact(dtype_of(x)):
        inner = tuple([i for i, label in enumerate(left) if label not in result])
        if (size_of([shape_of(x)[i] for i in inner]) or 0) > _LONGEST_PLAIN_DOT:
            factors = at_least_single(x), at_least_single(_permute(y, right, left))
            if not result:
                return tensor(native.long_dot(*factors), dtype_of(x))
            total = tensor(native.sum(native.multiply(*factors), inner, False), dtype_of(x))
            return _permute(total, "".join(c for c in left if c in result), result)
    return (native.contract if native.has_product(x) else _contract)(x, y, equation)


def _bad_equation(equation: Any, why: str) -> InvalidValueError:
    return InvalidValueError(f"einsum cannot take {show(equation)}: {why}")


def _parse_equation(equation: str, shapes: Sequence[Sequence[Any]]) -> tuple[list[str], str]:
    """A label for every axis of each operand, and of the result."""
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    terms, spare = inputs.split(","), "".join(c for c in _LETTERS if c not in equation)
    if len(terms) != len(shapes):
        raise _bad_equation(equation, f"it has {len(terms)} terms. Give one for each operand.")
    if not all(set(term.replace("...", "", 1)) <= set(_LETTERS) for term in (*terms, result)):
        raise _bad_equation(equation, "a term is malformed. Use letters, and '...' at most once.")
    hidden = [len(shape) - len(term.replace("...", "")) for term, shape in zip(terms, shapes)]
    for term, shape, n in zip(terms, shapes, hidden):
        if n < 0 or (n and "..." not in term):
            raise _bad_equation(equation, f"{term!r} does not name each axis of {list(shape)}.")
    dots = spare[: max(hidden)]
    if not arrow:
        result = "..." + "".join(
            sorted(c for c in inputs if c in _LETTERS and inputs.count(c) == 1)
        )
    terms = [term.replace("...", dots[len(dots) - n :]) for term, n in zip(terms, hidden)]
    result = result.replace("...", dots)
    if len(set(result)) < len(result) or not set(dots) <= set(result) <= set("".join(terms)):
        raise _bad_equation(equation, "the result must name axes of the operands, once, and '...'.")
    return terms, result


@lru_cache(1024)
def _plan(equation: str, shapes: tuple[Any, ...]) -> tuple[list[str], str, list[Any], list[Any]]:
    """The labels, the axes of each operand that only broadcast, and the order of the products."""
    terms, result = _parse_equation(equation, shapes)
    sizes: dict[str, Any] = {}
    for label, n in itertools.chain(*map(zip, terms, shapes)):
        before = sizes.get(label, 1)
        if 1 not in (n, before) and lengths_differ(n, before):
            raise _bad_equation(
                equation, f"{label!r} has lengths {before} and {n}. Make them equal."
            )
        sizes[label] = before if n == 1 else n
    idle = [
        tuple([i for i, n in enumerate(shape) if n == 1 and sizes[term[i]] != 1])
        for term, shape in zip(terms, shapes)
    ]
    terms = ["".join(c for i, c in enumerate(t) if i not in gone) for t, gone in zip(terms, idle)]
    order: list[Any] = [(0, 1)] * (len(terms) - 1)
    if len(terms) > 2:
        dummies = [np.broadcast_to(0, [sizes[label] or 2 for label in term]) for term in terms]
        found = np.einsum_path(f"{','.join(terms)}->{result}", *dummies, optimize=("greedy", 1e18))
        order = found[0][1:] if all(len(step) == 2 for step in found[0][1:]) else order
    return terms, result, idle, order


@lru_cache(1024)
def _as_contraction(left: str, right: str, result: str) -> str | None:
    """The equation, if ``contract`` can take it as it is."""
    parts = left, right, result
    is_plain = all(len(set(part)) == len(part) for part in parts)
    is_paired = all(sum(label in part for part in parts) > 1 for label in left + right)
    return f"{left},{right}->{result}" if is_plain and is_paired else None


def _reduce_labels(x: Tensor, labels: str, needed: str) -> tuple[Tensor, str]:
    """``x`` with each label once, and summed over those that nothing else needs."""
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            pair = labels.index(label), labels.rindex(label)
            rest = [i for i in range(len(labels)) if i not in pair]
            x = diagonal(native.transpose(x, (*rest, *pair)))
            labels = "".join(labels[i] for i in rest) + label
    axes = tuple([i for i, label in enumerate(labels) if label not in needed])
    x = reductions.sum(x, axis=axes, dtype=dtype_of(x)) if axes else x
    return x, "".join(label for label in labels if label in needed)


@define(
    case("'bik,iok->bok' complex_cube tall_cube"),
    case("'ij,jk,k' matrix invertible row"),
    case("'...ii->i...' definite"),
    kind="bilinear",
    args={"subscripts": 'The labels of the axes, as in "bi,io->bo".', "*arrays": "The operands."},
)
def einsum(subscripts: str, /, *arrays: Operand) -> Tensor:
    """The Einstein sum, as ``numpy.einsum``. Several operands are multiplied in a cheap order."""
    if not isinstance(subscripts, str) or not arrays:
        raise _bad_equation(subscripts, "pass a string such as 'ij,jk->ik', and then the operands.")
    xs = _numeric_operands("einsum", arrays)
    terms, result, idle, order = _plan(subscripts, tuple(map(shape_of, xs)))
    if len(xs) == 2 and not any(idle) and (equation := _as_contraction(*terms, result)):
        return _sum_of_products(xs[0], xs[1], equation)
    left = [(native.squeeze(x, gone) if gone else x, t) for x, t, gone in zip(xs, terms, idle)]
    for step in order:
        second, first = (left.pop(i) for i in sorted(step, reverse=True))
        later = result + "".join(labels for _, labels in left)
        (x, one), (y, two) = (
            _reduce_labels(*first, later + second[1]),
            _reduce_labels(*second, later + first[1]),
        )
        kept = "".join(label for label in dict.fromkeys(later) if label in one + two)
        left.append((_sum_of_products(x, y, f"{one},{two}->{kept}"), kept))
    return _permute(*_reduce_labels(*left[0], result), result)


@define(
    case("cube tall"),
    case("complex cube", axes=([1], [1])),
    kind="bilinear",
    also_in=_BOTH,
    args={"axes": "How many of the last axes of ``x1`` meet the first of ``x2``, or two lists."},
)
def tensordot(x1: Operand, x2: Operand, /, *, axes: Any = 2) -> Tensor:
    """The sum of products over pairs of axes."""
    x, y = _numeric_operands("tensordot", (x1, x2))
    if isinstance(axes, (int, np.integer)) and axes >= 0:
        axes = range(-int(axes), 0), range(axes)
    if not isinstance(axes, (tuple, list)) or len(axes) != 2:
        raise InvalidValueError(f"axes = {show(axes)} names no axes. Pass a count, or two lists.")
    ours, theirs = (normalize_axes(each, len(z.shape)) for each, z in zip(axes, (x, y)))
    pairs = [(shape_of(x)[i], shape_of(y)[j]) for i, j in zip(ours, theirs)]
    if len(ours) != len(theirs) or any(lengths_differ(*pair) for pair in pairs):
        raise shape_error(
            "tensordot", x, y, f"The axes {ours} and {theirs} must be equal in length."
        )
    left, own = _LETTERS[: len(x.shape)], _LETTERS[len(x.shape) :]
    right = "".join(
        left[ours[theirs.index(j)]] if j in theirs else own[j] for j in range(len(y.shape))
    )
    result = "".join(label for label in left + right if (left + right).count(label) == 1)
    return _sum_of_products(x, y, f"{left},{right}->{result}")
