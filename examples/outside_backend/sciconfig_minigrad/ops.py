"""The primitives that ``sciconfig.extend.Primitives`` asks for. sciconfig composes the rest."""

import operator
from functools import partial

import minigrad
import numpy as np
from minigrad import Tensor, functions, tensor

from sciconfig.extend import DTYPES

lib = minigrad
dtypes = {name: np.dtype(name) for name in DTYPES}

cast, reshape, broadcast_to, sum = Tensor.astype, Tensor.reshape, Tensor.broadcast_to, Tensor.sum
abs, log, pow, matmul = operator.abs, tensor.log, tensor.power, tensor.matmul
sin, cos, sinh, cosh = functions.sin, functions.cos, functions.sinh, functions.cosh
tanh, exp, expm1, sqrt = functions.tanh, functions.exp, functions.expm1, functions.sqrt
erf, lgamma, atan2, where = functions.erf, functions.lgamma, functions.atan2, functions.where
sigmoid, softplus, cumsum = functions.sigmoid, functions.softplus, functions.cumsum
transpose, flip, roll = functions.transpose, functions.flip, functions.roll
concat, solve, singular_values = functions.concat, functions.solve, functions.singular_values
min, max = partial(functions.extreme, np.min), partial(functions.extreme, np.max)
sparse_tensor, to_dense, sparse_matmul = functions.Sparse, functions.Sparse.dense, operator.matmul
to_numpy = operator.attrgetter("data")


def default_float():
    return minigrad.default_dtype


def dtype_name(dtype):
    return dtype.name if isinstance(dtype, np.dtype) else None


def is_tensor(x):
    return isinstance(x, Tensor)


def is_sparse(x):
    return isinstance(x, functions.Sparse)


def is_gpu_available():
    return False


def constant(array, dtype):
    return Tensor(np.asarray(array, dtype))


def variable(x):
    return Tensor(x.data.copy())


def stop_gradient(x):
    return Tensor(x.data)


def zeros(shape, dtype):
    return Tensor(np.zeros(shape, dtype))


def ones(shape, dtype):
    return Tensor(np.ones(shape, dtype))


def zeros_like(x):
    return zeros(x.shape, x.dtype)


def ones_like(x):
    return ones(x.shape, x.dtype)


def expand_dims(x, axis):
    return x.reshape(np.expand_dims(x.data, axis).shape)


def squeeze(x, axes):
    return x.reshape(x.data.squeeze(axes).shape)


def stack(xs, axis):
    return concat([expand_dims(x, axis) for x in xs], axis)


def mean(x, axis, keepdims):
    total = x.sum(axis, keepdims)
    return total / (x.data.size // (total.data.size or 1))
