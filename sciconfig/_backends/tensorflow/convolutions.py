"""TensorFlow's convolutions, in the forms whose gradients it has on every device."""

from __future__ import annotations

import tensorflow as tf

from sciconfig._backends.contract.convolutions import Geometry
from sciconfig._backends.contract.primitives import Tensor


def _padding(geometry: Geometry) -> str:
    return "SAME" if geometry.is_padded else "VALID"


def conv(x: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    _, window, strides, dilation, pads, groups = geometry
    is_depthwise = groups > 1 and kernel.shape[-2] == 1 and len(window) < 3
    if groups > 1 and not is_depthwise:
        pairs = zip(tf.split(x, groups, -1), tf.split(kernel, groups, -1))
        return tf.concat([conv(*pair, geometry._replace(groups=1)) for pair in pairs], -1)
    if max(strides) > 1 and (max(dilation) > 1 or (is_depthwise and min(strides) < max(strides))):
        x = tf.pad(x, [(0, 0), *pads, (0, 0)])
        rank = len(window)
        dense = Geometry(geometry.padded, window, (1,) * rank, dilation, ((0, 0),) * rank, groups)
        return conv(x, kernel, dense)[(slice(None), *[slice(None, None, n) for n in strides])]
    if not is_depthwise:
        return tf.nn.convolution(x, kernel, strides, _padding(geometry), dilations=dilation)
    added = (1,) * (2 - len(window))
    kernel = tf.reshape(kernel, (*added, *window, groups, -1))
    steps, rates = (1, strides[0], strides[0], 1), (*added, *dilation)
    x = tf.expand_dims(x, 1) if added else x
    y = tf.nn.depthwise_conv2d(x, kernel, steps, _padding(geometry), dilations=rates)
    return tf.squeeze(y, 1) if added else y


def conv_transpose(y: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    shape = (y.shape[0], *geometry.lengths, kernel.shape[-2])
    known = [tf.shape(y)[0], *shape[1:]] if shape[0] is None else list(shape)
    x = tf.nn.conv_transpose(y, kernel, known, list(geometry.strides), _padding(geometry))
    x.set_shape(shape)
    return x


def unpair(x: Tensor, axis: int) -> list[Tensor]:
    # Two slices and their gradients take several times as long.
    return list(tf.unstack(x, 2, axis))
