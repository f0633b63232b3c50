"""The convolutions that a backend's ``ops`` module may define. Each has a default.

They take real floats of one dtype, with no empty axis, and a ``Geometry``. Signals are
``(batch, *space, channels)`` and kernels are ``(*window, in / groups, out)``.

- ``conv(x, kernel, geometry)`` is the cross-correlation.
- ``conv_transpose(y, kernel, geometry)`` is its adjoint in ``x``. Only the rule of ``conv`` gives
  it dilation or groups.
- ``conv_kernel_gradient(x, y, geometry)`` is its adjoint in ``kernel``. It has no default, and only
  a backend that lists the three in ``own_rules`` needs it.
- ``run_convolution(plain, ruled, *arguments)`` lets such a backend leave out the rule, by calling
  ``plain``, where its own derivative will do.
- ``average_pool(x, geometry)`` and ``max_pool(x, geometry)`` get no padding. NaN must spread, and
  the first of equal entries must get the gradient.
- ``unpair(x, axis)`` gives the two slices along an axis of length two.
"""

from __future__ import annotations

from typing import NamedTuple


class Geometry(NamedTuple):
    """How a window slides. All but ``groups`` have an entry for each of one to three axes."""

    #: Those of ``x``, before it is padded.
    lengths: tuple[int, ...]
    window: tuple[int, ...]
    strides: tuple[int, ...]
    dilation: tuple[int, ...]
    #: The zeros before and after. A primitive gets none at all, or those of "same" on every axis.
    pads: tuple[tuple[int, int], ...]
    groups: int = 1

    @property
    def spans(self) -> tuple[int, ...]:
        """How far the dilated window reaches."""
        return tuple([(k - 1) * d + 1 for k, d in zip(self.window, self.dilation)])

    @property
    def padded(self) -> tuple[int, ...]:
        return tuple([n + sum(pair) for n, pair in zip(self.lengths, self.pads)])

    @property
    def counts(self) -> tuple[int, ...]:
        """The lengths of ``y``: how many places the window takes."""
        return tuple([(n - k) // s + 1 for n, k, s in zip(self.padded, self.spans, self.strides)])

    @property
    def covered(self) -> tuple[int, ...]:
        """How many entries of the padded ``x`` the window passes over."""
        return tuple([(n - 1) * s + k for n, k, s in zip(self.counts, self.spans, self.strides)])

    @property
    def is_padded(self) -> bool:
        return any(map(any, self.pads))

    def under(self, offset: tuple[int, ...]) -> tuple[slice, ...]:
        """The index of the entries of the padded ``x`` that meet this entry of the window."""
        axes = zip(offset, self.dilation, self.counts, self.strides)
        return slice(None), *[slice(i * d, i * d + (n - 1) * s + 1, s) for i, d, n, s in axes]
