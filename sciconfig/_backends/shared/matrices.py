"""NumPy's rules for a product, for the frameworks whose own takes only matrices."""

from __future__ import annotations

from collections.abc import Callable

from sciconfig._backends.contract.primitives import Binary, Tensor


def with_vectors(product: Binary, expand_dims: Callable[[Tensor, int], Tensor]) -> Binary:
    """``product``, extended to operands with one axis."""

    def matmul(x: Tensor, y: Tensor) -> Tensor:
        if len(y.shape) == 1:
            return matmul(x, expand_dims(y, 1))[..., 0]
        if len(x.shape) == 1:
            return product(expand_dims(x, 0), y)[..., 0, :]
        return product(x, y)

    return matmul
