"""JAX's convolutions."""

from __future__ import annotations

import jax

from sciconfig._backends.contract.convolutions import Geometry
from sciconfig._backends.contract.primitives import Tensor


def _layouts(geometry: Geometry) -> tuple[str, str, str]:
    space = "DHW"[-len(geometry.window) :]
    return f"N{space}C", f"{space}IO", f"N{space}C"


def conv(x: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    _, _, strides, dilation, pads, groups = geometry
    return jax.lax.conv_general_dilated(
        x, kernel, strides, pads, None, dilation, _layouts(geometry), groups
    )


def conv_transpose(y: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    axes = zip(geometry.spans, geometry.pads, geometry.lengths, geometry.covered)
    pads = [(span - 1 - at, span - 1 + at + n - covered) for span, (at, _), n, covered in axes]
    return jax.lax.conv_transpose(
        y, kernel, geometry.strides, pads, geometry.dilation, _layouts(geometry), True
    )
