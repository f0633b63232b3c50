# Written by scripts/generate from the op table.
from typing import Any, Literal, SupportsIndex
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import Dtype, Operand
from sciconfig._ops.shapes import Axes
from sciconfig._ops.decompositions import Eig, Eigh, QR, SVD
from sciconfig._ops.determinants import Slogdet

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "inv",
    "logm",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "sqrtm",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

def cholesky(x: Operand, /, *, upper: bool=False) -> Tensor:
    """The lower triangular ``L`` with ``L @ L.mH == x``, for a positive definite ``x``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        upper: Whether to give the conjugate transpose of ``L``.

    Returns:
        A tensor.
    """

def cross(x1: Operand, x2: Operand, /, *, axis: SupportsIndex=-1) -> Tensor:
    """The cross product of vectors of length three.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def det(x: Operand, /) -> Tensor:
    """The determinant. Its derivatives hold for singular matrices too.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def diagonal(x: Operand, /, *, offset: int=0) -> Tensor:
    """A diagonal of each matrix.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        offset: The diagonal, counted upward from the main one.

    Returns:
        A tensor.
    """

def eig(x: Operand, /) -> Eig:
    """The eigenvalues as ``eigvals`` gives them, and eigenvectors of length one.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        The named tuple ``(eigenvalues, eigenvectors)``. The vectors are the columns.
    """

def eigh(x: Operand, /) -> Eigh:
    """The eigenvalues of a Hermitian matrix in ascending order, and its eigenvectors.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        The named tuple ``(eigenvalues, eigenvectors)``. The vectors are the columns.
    """

def eigvals(x: Operand, /) -> Tensor:
    """The eigenvalues of each matrix: complex, in ascending order of ``real + imag / 256``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def eigvalsh(x: Operand, /) -> Tensor:
    """The eigenvalues of a Hermitian matrix, in ascending order.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def expm(x: Operand, /) -> Tensor:
    """The exponential of each matrix.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def inv(x: Operand, /) -> Tensor:
    """The inverse of each matrix.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def logm(x: Operand, /) -> Tensor:
    """The logarithm of each Hermitian positive definite matrix.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def lstsq(a: Operand, b: Operand, rcond: Operand=None) -> Tensor:
    """The shortest ``x`` that brings ``a @ x`` closest to ``b``. It gives the solution alone.

    Args:
        a: A matrix, or a stack of them.
        b: The right side: one vector, or matrices.
        rcond: Singular values up to this share of the largest count as zero. By default, those do that rounding can account for.

    Returns:
        A tensor.
    """

def matmul(x1: Operand, x2: Operand, /) -> Tensor:
    """The matrix product, of vectors and of stacks of matrices too.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def matrix_norm(x: Operand, /, *, keepdims: bool=False, ord: float | str='fro') -> Tensor:
    """A norm of each matrix. Its gradient at zero is zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        keepdims: Whether each reduced axis stays, with length one.
        ord: One of "fro", "nuc", 1, 2 and ``inf``, or the negative of such a number.

    Returns:
        A tensor.
    """

def matrix_power(x: Operand, n: int, /) -> Tensor:
    """The product of ``n`` copies of each matrix.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        n: The exponent. A negative one inverts first.

    Returns:
        A tensor.
    """

def matrix_rank(x: Operand, /, *, rtol: Operand=None) -> Tensor:
    """How many singular values of each matrix are not zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        rtol: Singular values up to this share of the largest count as zero.

    Returns:
        Integers.
    """

def matrix_transpose(x: Operand, /) -> Tensor:
    """Each matrix, transposed.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def outer(x1: Operand, x2: Operand, /) -> Tensor:
    """The matrix of the products of two vectors' entries.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def pinv(x: Operand, /, *, rtol: Operand=None) -> Tensor:
    """The pseudo-inverse of each matrix.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        rtol: Singular values up to this share of the largest count as zero.

    Returns:
        A tensor.
    """

def qr(x: Operand, /, *, mode: Literal['reduced', 'complete']='reduced') -> QR:
    """Orthonormal columns times an upper triangular matrix, whose diagonal is not negative.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        mode: With "complete", ``Q`` is square.

    Returns:
        The named tuple ``(Q, R)``.
    """

def slogdet(x: Operand, /) -> Slogdet:
    """The sign of the determinant, and the logarithm of its magnitude.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        The named tuple ``(sign, logabsdet)``.
    """

def solve(x1: Operand, x2: Operand, /) -> Tensor:
    """``x`` such that ``x1 @ x == x2``. ``x2`` is a vector only if it has one axis.

    Args:
        x1: A matrix, or a stack of them.
        x2: The right side: one vector, or matrices.

    Returns:
        A tensor.
    """

def solve_triangular(a: Operand, b: Operand, lower: bool=False) -> Tensor:
    """``x`` such that ``a @ x == b``, for a triangular ``a``.

    Args:
        a: A matrix, or a stack of them.
        b: The right side: one vector, or matrices.
        lower: Whether to read the lower triangle of ``a``, and not the upper.

    Returns:
        A tensor.
    """

def sqrtm(x: Operand, /) -> Tensor:
    """The square root of each Hermitian positive definite matrix.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def svd(x: Operand, /, *, full_matrices: bool=True) -> SVD:
    """The singular value decomposition, with the largest value first.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        full_matrices: Whether ``U`` and ``Vh`` are square.

    Returns:
        The named tuple ``(U, S, Vh)``.
    """

def svdvals(x: Operand, /) -> Tensor:
    """The singular values, largest first.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def tensordot(x1: Operand, x2: Operand, /, *, axes: Any=2) -> Tensor:
    """The sum of products over pairs of axes.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.
        axes: How many of the last axes of ``x1`` meet the first of ``x2``, or two lists.

    Returns:
        A tensor.
    """

def trace(x: Operand, /, *, offset: int=0, dtype: Dtype=None) -> Tensor:
    """The sum of a diagonal of each matrix.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        offset: The diagonal, counted upward from the main one.
        dtype: A dtype of the framework or of NumPy, or the name of one.

    Returns:
        A tensor.
    """

def vecdot(x1: Operand, x2: Operand, /, *, axis: SupportsIndex=-1) -> Tensor:
    """The dot product along an axis. The first operand is conjugated.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def vector_norm(x: Operand, /, *, axis: Axes | None=None, keepdims: bool=False, ord: float=2) -> Tensor:
    """A norm of the entries along one axis, several, or all. Its gradient at zero is zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.
        ord: Any number, or an infinity.

    Returns:
        A tensor.
    """
