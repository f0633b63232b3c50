"""The eigenvalues of matrices that need not be Hermitian, in one order on every backend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import Pullback
from sciconfig._ops.linalg import adjoint, vector_norm
from sciconfig._ops.native import native
from sciconfig._ops.operands import Operand, complex_of, dtype_of, inexact, tensor
from sciconfig._ops.row import given
from sciconfig._ops.spectra import as_row, identity
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.factors import of_finite, phases_in_numpy, phases_of
from sciconfig._ops.standard.guards import of_nothing
from sciconfig._ops.standard.indexing import along_last
from sciconfig._ops.standard.making import matrices
from sciconfig._ops.standard.promotion import as_index

#: By the real part alone, the order of a conjugate pair would be left to rounding.
_TILT = 1 / 256


class Eig(NamedTuple):
    """What ``eig`` gives."""

    eigenvalues: Tensor
    eigenvectors: Tensor


def _square(op: str, data: Any) -> Tensor:
    x = inexact(data)
    matrices(op, x, square=True)
    return tensor(x, complex_of(dtype_of(x)))


def _order(values: Tensor) -> Tensor:
    values = native.stop_gradient(values)
    return as_index(native.argsort(native.real(values) + native.imag(values) * _TILT))


def _from_eigenbasis(core: Tensor, vectors: Tensor) -> Tensor:
    return native.try_solve(adjoint(vectors), native.matmul(core, adjoint(vectors)))


def _pull_eig(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    """It holds for a function that does not depend on the vectors' scales, as ``eig`` makes it."""
    values, vectors = ys
    eye, row = identity(values.shape[-1], x), as_row(values, x)
    gaps = native.conj(row) - adjoint(row)
    core = native.divide(native.matmul(adjoint(vectors), gs[1]) * (1 - eye), gaps + eye)
    return _from_eigenbasis(core + eye * as_row(gs[0], x), vectors)


def _eig_in_numpy(x: Any) -> Any:
    values, vectors = np.linalg.eig(x + 0j)
    order = np.argsort(values.real + values.imag * _TILT)
    vectors = np.take_along_axis(vectors, order[..., None, :], -1)
    return np.take_along_axis(values, order, -1), vectors * phases_in_numpy(vectors)


@xp_op(
    given("rotation"),
    given("complex_square"),
    under="xp.linalg",
    reference=_eig_in_numpy,
    derivative=Pullback(_pull_eig, several_results=True),
    always_ruled=True,
    returns="The named tuple ``(eigenvalues, eigenvectors)``. The vectors are the columns.",
)
def eig(x: Operand, /) -> Eig:
    """The eigenvalues as ``eigvals`` gives them, and eigenvectors of length one."""

    def decomposed(x: Tensor) -> Sequence[Tensor]:
        values, vectors = native.eig(x)
        order = _order(values)
        vectors = along_last(vectors, native.expand_dims(order, len(order.shape) - 1))
        scales = native.to_complex(1 / vector_norm(vectors, 2, len(x.shape) - 2, True))
        return along_last(values, order), vectors * (phases_of(vectors) * scales)

    x = _square("eig", x)
    return Eig(*(of_nothing(np.linalg.eig, x) or of_finite(decomposed, x)))


def _pull_eigvals(g: Tensor, _: Tensor, x: Tensor) -> Tensor:
    return _from_eigenbasis(identity(x.shape[-1], x) * as_row(g, x), native.eig(x)[1])


@xp_op(
    given("rotation"),
    given("complex_square"),
    under="xp.linalg",
    reference=lambda x: _eig_in_numpy(x)[0],
    derivative=Pullback(_pull_eigvals),
    default=lambda x: native.eig(x)[0],
    always_ruled=True,
)
def eigvals(x: Operand, /) -> Tensor:
    """The eigenvalues of each matrix: complex, in ascending order of ``real + imag / 256``."""

    def ordered(x: Tensor) -> Sequence[Tensor]:
        values = native.eigvals(x)
        return [along_last(values, _order(values))]

    x = _square("eigvals", x)
    return (of_nothing(np.linalg.eigvals, x) or of_finite(ordered, x))[0]
