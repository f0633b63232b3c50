"""Functions of tensors, each with its derivative."""

import numpy as np
from scipy import special

from minigrad.tensor import Tensor, result


def _elementwise(function, derivative):
    return lambda x: result(function(x.data), (x, lambda g: g * derivative(x)))


def _polygamma(n):
    return _elementwise(
        lambda a: special.polygamma(n, a).astype(a.dtype), lambda x: _polygamma(n + 1)(x)
    )


sin = _elementwise(np.sin, lambda x: cos(x))
cos = _elementwise(np.cos, lambda x: -sin(x))
sinh = _elementwise(np.sinh, lambda x: cosh(x))
cosh = _elementwise(np.cosh, sinh)
tanh = _elementwise(np.tanh, lambda x: 1 - tanh(x) ** 2)
exp = _elementwise(np.exp, lambda x: exp(x))
expm1 = _elementwise(np.expm1, exp)
sqrt = _elementwise(np.sqrt, lambda x: 0.5 / sqrt(x))
erf = _elementwise(special.erf, lambda x: exp(-x * x) * (2 / np.sqrt(np.pi)))
lgamma = _elementwise(special.gammaln, _polygamma(0))
sigmoid = _elementwise(special.expit, lambda x: sigmoid(x) * sigmoid(-x))
softplus = _elementwise(lambda a: np.logaddexp(a, 0), sigmoid)


def atan2(y, x):
    return result(
        np.arctan2(y.data, x.data),
        (y, lambda g: g * x / (x * x + y * y)),
        (x, lambda g: -g * y / (x * x + y * y)),
    )


def where(mask, x, y):
    def zero(g):
        return Tensor(np.zeros((), g.dtype))

    return result(
        np.where(mask.data, x.data, y.data),
        (x, lambda g: where(mask, g, zero(g))),
        (y, lambda g: where(mask, zero(g), g)),
    )


def transpose(x, axes):
    return result(x.data.transpose(axes), (x, lambda g: transpose(g, np.argsort(axes))))


def flip(x, axes):
    return result(np.flip(x.data, axes), (x, lambda g: flip(g, axes)))


def roll(x, shift, axis):
    return result(np.roll(x.data, shift, axis), (x, lambda g: roll(g, -shift, axis)))


def cumsum(x, axis):
    return result(x.data.cumsum(axis), (x, lambda g: flip(cumsum(flip(g, axis), axis), axis)))


def concat(xs, axis):
    value, edges, start = np.concatenate([x.data for x in xs], axis), [], 0
    for x in xs:
        index = (slice(None),) * (axis % value.ndim) + (slice(start, start + x.shape[axis]),)
        edges.append((x, lambda g, index=index: g[index]))
        start += x.shape[axis]
    return result(value, *edges)


def extreme(function, x, axis, keepdims):
    """``np.min`` or ``np.max``. Equal entries share the gradient."""
    kept = np.asarray(function(x.data, axis, keepdims=True))

    def rule(g):
        chosen = x.data == kept
        return g.reshape(kept.shape) * (chosen / chosen.sum(axis, keepdims=True))

    return result(kept if keepdims else kept.squeeze(axis), (x, rule))


def solve(a, b):
    return result(
        np.linalg.solve(a.data, b.data),
        (a, lambda g: -solve(a.mT, g) @ solve(a, b).mT),
        (b, lambda g: solve(a.mT, g)),
    )


def _eigh(a):
    """The eigenvalues, largest first, and the eigenvectors of symmetric matrices."""
    values, vectors = np.linalg.eigh(a.data)

    def through_values(g):
        _, v = _eigh(a)
        return v * g[..., None, :] @ v.mT

    def through_vectors(g):
        (w, v), eye = _eigh(a), np.eye(a.shape[-1])
        return v @ ((v.mT @ g) * (1 - eye) / (w[..., None, :] - w[..., None] + eye)) @ v.mT

    values, vectors = values[..., ::-1], vectors[..., ::-1]
    return result(values, (a, through_values)), result(vectors, (a, through_vectors))


def singular_values(x):
    return sqrt(abs(_eigh(x @ x.mT if x.shape[-2] <= x.shape[-1] else x.mT @ x)[0]))


class Sparse:
    """A sparse tensor: the indices of its entries, and their values."""

    def __init__(self, indices, values, shape):
        self.indices, self.values, self.shape, self.dtype = indices, values, shape, values.dtype

    def dense(self):
        return self.values.scatter(tuple(self.indices.T), self.shape)

    def __matmul__(self, y):
        rows, columns = self.indices.T
        terms = self.values.astype(y.dtype)[:, None] * y[columns]
        return terms.scatter(rows, (self.shape[0], y.shape[1]))
