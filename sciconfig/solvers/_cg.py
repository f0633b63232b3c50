"""Conjugate gradients, differentiated by the implicit function theorem."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import sciconfig as sc
from sciconfig import xp
from sciconfig.errors import InvalidValueError
from sciconfig.solvers import _problem
from sciconfig.solvers._problem import Function, Parts, Tensor, flat

Tensors = list[Tensor]


class _System(NamedTuple):
    #: The operator, and that of the iteration, which is the same or its transpose.
    A: Function
    product: Function
    M: Function | None
    tol: float
    atol: float
    maxiter: int
    eps: float


def _dot(a: Tensors, b: Tensors) -> Tensor:
    first, *rest = [xp.matmul(flat([x]), flat([y])) for x, y in zip(a, b)]
    return sum(rest, first)


def _plus(a: Tensors, factor: Any, b: Tensors) -> Tensors:
    return [x + factor * y for x, y in zip(a, b)]


def _iterate(system: _System, b: Tensors, x0: Tensors | None, of_A: Any, of_M: Any) -> Any:
    """The leaves keep their shapes, since XLA fuses less of a stencil across a reshape."""
    A, product, M, tol, atol, maxiter, eps = system
    unit = _problem.unit_of(flat(b))
    b = [each / unit for each in b]
    size = xp.sqrt(_dot(b, b))
    wanted = xp.maximum(max(tol, eps / 16) * size, atol / unit)

    def preconditioned(r: Tensors) -> tuple[Tensors, Tensor, Tensor]:
        z, rr = r if M is None else M(r, of_M), _dot(r, r)
        return z, rr if M is None else _dot(r, z), rr

    def goes_on(carry: Any) -> Tensor:
        *_, rz, rr, curvature, count = carry
        return (rr > wanted * wanted) & (rz > 0) & (curvature > 0) & (count < maxiter)

    def step(carry: Any) -> Any:
        x, r, p, rz, _, _, count = carry
        Ap = product(p, of_A)
        curvature = _dot(p, Ap)
        length = rz / xp.where(curvature > 0, curvature, 1)
        r = _plus(r, -length, Ap)
        z, new_rz, rr = preconditioned(r)
        return _plus(x, length, p), r, _plus(z, new_rz / rz, p), new_rz, rr, curvature, count + 1

    x, r = list(map(xp.zeros_like, b)), b
    if x0 is not None:
        x = [each / unit for each in x0]
        r = _plus(b, -1, product(x, of_A))
        # A guess that is further off than zero, in the norm of A, would only add its rounding.
        is_worse = (_dot(x, _plus(b, 1, r)) < 0) | (size <= 0)
        x = [xp.where(is_worse, 0, each) for each in x]
        r = [xp.where(is_worse, *pair) for pair in zip(b, r)]
    start = x, r, *preconditioned(r), xp.ones_like(size), _problem.counter()
    x, _, _, rz, rr, curvature, count = sc.while_loop(goes_on, step, start)

    # The residual of the recurrence falls without end. The true one stops at about eps |A| |x|,
    # and stays above that if A is singular or not linear.
    r = _plus(b, -1, A(x, of_A))
    residual, norm = xp.sqrt(_dot(r, r)), xp.linalg.vector_norm
    steps = xp.astype(count, size.dtype)
    gain = norm(flat(product([each / xp.where(residual > 0, residual, 1) for each in r], of_A)))
    rounding = xp.minimum(4 * eps * xp.sqrt(steps + 1) * gain * norm(flat(x)), size / 100)
    is_indefinite = (curvature <= 0) | ((rz <= 0) & (rr > wanted * wanted))
    is_solved = (rr <= wanted * wanted) & (residual <= 2 * wanted + rounding) & ~is_indefinite
    report = is_solved, is_indefinite, count, residual / xp.where(size > 0, size, 1)
    return [each * unit for each in x], report


def _failure(system: _System, report: Any) -> str:
    _, is_indefinite, count, residual = _problem.read(report)
    if is_indefinite:
        return (
            f"cg found that {'A' if system.M is None else 'A or M'} is not positive definite. "
            "Change its sign if it is negative definite, or else use xp.linalg.solve."
        )
    if not math.isfinite(residual):
        return "cg met NaN or an infinity. Check A, b and x0."
    hint = "Raise maxiter, or pass a preconditioner M"
    if count < system.maxiter:
        hint = "Use float64 if A is nearly singular"
    return (
        f"cg did not converge: after {count:.0f} iterations the residual is {residual:.1e} of b, "
        f"for tol = {system.tol:g}. {hint}, and check that A is linear and symmetric."
    )


def _solve(system: _System, b: Tensors, x0: Tensors | None, of_A: Any, of_M: Any) -> Any:
    # The solve may get by with a matrix that is not quite symmetric, as with rows for boundary
    # values. So the adjoint's residual is that of the true transpose.
    def transposed(v: Tensors, constants: Any) -> Any:
        return sc.vjp(lambda u: system.A(u, constants), v)[1](v)

    def backward(args: Any, output: Any, cotangent: Any) -> Any:
        *_, of_A, of_M = args
        adjoint = _solve(system._replace(A=transposed, atol=0.0), cotangent[0], None, of_A, of_M)
        minus = [-each for each in adjoint]
        by_A = sc.vjp(lambda c: system.A(output[0], c), of_A)[1](minus) if of_A else None
        return adjoint, None, by_A, None

    def cg(*args: Any) -> Any:
        return _iterate(system, *args)

    x, report = sc.custom_vjp(cg, backward)(b, x0, of_A, of_M)
    return sc.error_if(x, ~report[0], lambda: _failure(system, report))


def _product(matrix: Any, name: str, b: Any) -> Any:
    """A function as it is, and a matrix as the function that multiplies by it."""
    if callable(matrix):
        return matrix
    if hasattr(matrix, "tocoo") and not sc.backend.is_sparse(matrix):
        import numpy as np

        entries = matrix.tocoo()
        indices = np.column_stack([entries.row, entries.col])
        matrix = sc.backend.sparse_tensor(indices, entries.data, entries.shape)
    is_sparse = sc.backend.is_sparse(matrix)
    matrix = matrix if is_sparse else _problem.as_inexact(matrix)
    shape = sc.backend.shape(matrix)
    if len(getattr(b, "shape", ())) not in (1, 2) or shape != [b.shape[0]] * 2:
        got = f"has shape {list(b.shape)}" if hasattr(b, "shape") else "is no tensor"
        raise InvalidValueError(
            f"{name} has shape {shape}, and b {got}. Pass (n, n) and (n,) or (n, m), or a function."
        )
    multiply = sc.backend.sparse_dense_matmul if is_sparse else xp.matmul
    return lambda x: multiply(matrix, x)


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    tol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
) -> Any:
    """Solve ``A(x) = b`` by conjugate gradients.

    Derivatives reach ``b``, ``A`` and what ``A`` closes over. Each costs another solve.

    Args:
        A: A Hermitian positive definite matrix, dense or sparse, or a linear function of a tree.
        b: A tensor, or a tree if ``A`` is a function.
        x0: The first guess, like ``b``. By default it is zero.
        tol: The iteration ends when ``norm(residual) <= max(tol * norm(b), atol)``.
        atol: See ``tol``.
        maxiter: The most iterations. By default it is ten times the number of unknowns.
        M: A preconditioner that approximates the inverse of ``A``, in the same forms.

    Returns:
        The solution, like ``b``. Inside ``jit``, ``vmap`` or a loop, a failure gives NaN.

    Raises:
        InvalidValueError: If it does not converge, or finds that ``A`` is not positive definite.

    Example:
        >>> from sciconfig import solvers
        >>> x = solvers.cg(xp.asarray([[2.0, 1.0], [1.0, 2.0]]), xp.asarray([4.0, 5.0]))
        >>> sc.to_numpy(x).round(4).tolist()
        [1.0, 2.0]
    """
    tol, atol = _problem.tolerance("tol", tol), _problem.tolerance("atol", atol)
    if not callable(A) and isinstance(b, (list, tuple)):
        b, x0 = xp.asarray(b), None if x0 is None else xp.asarray(x0)
    packing = Parts(b, "b")
    product, of_A = packing.convert(_product(A, "A", b), "A")
    inverse, of_M = (None, []) if M is None else packing.convert(_product(M, "M", b), "M")
    maxiter = _problem.limit("maxiter", 10 * sum(packing.sizes) if maxiter is None else maxiter)
    system = _System(product, product, inverse, tol, atol, maxiter, packing.eps)
    start = None if x0 is None else packing.pack(x0, "x0")
    return packing.unpack(_solve(system, packing.packed, start, of_A, of_M))
