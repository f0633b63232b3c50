"""The tensor, its operators and the backward pass.

Each rule is written in tensors, so a backward pass is recorded like any other computation.
"""

import operator
import threading
from contextlib import contextmanager

import numpy as np


class _Mode(threading.local):
    is_recording = False


_mode = _Mode()


@contextmanager
def recording():
    """Within it, each result remembers its operands."""
    before, _mode.is_recording = _mode.is_recording, True
    try:
        yield
    finally:
        _mode.is_recording = before


def result(value, *edges):
    """A tensor, with an ``(operand, rule)`` for each way that a gradient flows back."""
    y = Tensor(value)
    if _mode.is_recording and y.dtype.kind == "f":
        y.edges = [(x, rule) for x, rule in edges if x.edges is not None] or None
    return y


def _operator(function):
    """The method and its reflection. A number or an array takes the tensor's float type."""

    def lift(other, like):
        if isinstance(other, Tensor):
            return other
        keeps_type = like.dtype.kind == "f" or type(other) is int
        return Tensor(np.asarray(other, like.dtype if keeps_type else None))

    return lambda x, y: function(x, lift(y, x)), lambda x, y: function(lift(y, x), x)


def _comparison(function):
    return _operator(lambda x, y: Tensor(function(x.data, y.data)))[0]


def add(x, y):
    return result(x.data + y.data, (x, lambda g: g), (y, lambda g: g))


def subtract(x, y):
    return result(x.data - y.data, (x, lambda g: g), (y, operator.neg))


def multiply(x, y):
    return result(x.data * y.data, (x, lambda g: g * y), (y, lambda g: g * x))


def divide(x, y):
    return result(x.data / y.data, (x, lambda g: g / y), (y, lambda g: -g * x / (y * y)))


def log(x):
    return result(np.log(x.data), (x, lambda g: g / x))


def power(x, y):
    def by_base(g):
        # Where y is zero, x ** (y - 1) would give 0 * inf at a zero x.
        return g * y * power(x, y - Tensor((y.data != 0).astype(y.dtype)))

    return result(x.data**y.data, (x, by_base), (y, lambda g: g * power(x, y) * log(x)))


def matmul(x, y):
    if len(y.shape) == 1:
        return matmul(x, y[:, None])[..., 0]
    if len(x.shape) == 1:
        return matmul(x[None], y)[..., 0, :]
    return result(x.data @ y.data, (x, lambda g: g @ y.mT), (y, lambda g: x.mT @ g))


class Tensor:
    __array_ufunc__ = None  # So that an array on the left hands the operation to the tensor.

    def __init__(self, data, edges=None):
        self.data = np.asarray(data)
        self.shape, self.dtype = self.data.shape, self.data.dtype
        #: None for a constant.
        self.edges = edges

    __add__, __radd__ = _operator(add)
    __sub__, __rsub__ = _operator(subtract)
    __mul__, __rmul__ = _operator(multiply)
    __truediv__, __rtruediv__ = _operator(divide)
    __pow__, __rpow__ = _operator(power)
    __matmul__, __rmatmul__ = _operator(matmul)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __repr__(self):
        return f"Tensor({self.data!r})"

    def __len__(self):
        return len(self.data)

    def __bool__(self):
        return bool(self.data)

    def __neg__(self):
        return result(-self.data, (self, operator.neg))

    def __abs__(self):
        return result(np.abs(self.data), (self, lambda g: g * np.sign(self.data)))

    def __getitem__(self, index):
        return result(self.data[index], (self, lambda g: g.scatter(index, self.shape)))

    def scatter(self, index, shape):
        """Zeros of a shape, with these values added at an index."""
        data = np.zeros(shape, self.dtype)
        np.add.at(data, index, self.data)
        return result(data, (self, lambda g: g[index]))

    @property
    def mT(self):
        return result(self.data.swapaxes(-1, -2), (self, lambda g: g.mT))

    def astype(self, dtype):
        return result(self.data.astype(dtype), (self, lambda g: g))

    def reshape(self, shape):
        return result(self.data.reshape(shape), (self, lambda g: g.reshape(self.shape)))

    def broadcast_to(self, shape):
        return result(np.broadcast_to(self.data, shape), (self, lambda g: g))

    def sum(self, axis=None, keepdims=False):
        kept = np.asarray(self.data.sum(axis, keepdims=True))
        value = kept if keepdims else kept.squeeze(axis)
        return result(value, (self, lambda g: g.reshape(kept.shape).broadcast_to(self.shape)))

    def watched(self):
        """The same values, as a tensor that ``gradients`` can differentiate by."""
        is_linked = _mode.is_recording and self.edges is not None
        return Tensor(self.data, [(self, lambda g: g)] if is_linked else [])


def _fitted(g, x):
    """Undo broadcasting and promotion, so that no rule has to."""
    if g.shape != x.shape:
        extra = len(g.shape) - len(x.shape)
        ones = [extra + i for i, n in enumerate(x.shape) if n == 1]
        g = g.sum((*range(extra), *ones)).reshape(x.shape)
    return g if g.dtype == x.dtype else g.astype(x.dtype)


def _between(ys, xs):
    """The tensors on a path from any of ``xs`` to any of ``ys``, operands first."""
    leads, order = dict.fromkeys(xs, True), []
    pending = [y for y in ys if y.edges is not None]
    while pending:
        y = pending[-1]
        unseen = [] if y in leads else [x for x, _ in y.edges if x not in leads]
        if unseen:
            pending += unseen
        elif pending.pop() not in leads:
            leads[y] = any(leads[x] for x, _ in y.edges)
            order += [y] * leads[y]
    return order, leads


def gradients(ys, xs, cotangents):
    """The gradient by each of ``xs``, or None where ``ys`` do not depend on it."""
    found = {}

    def give(x, g):
        found[x] = found[x] + g if x in found else g

    for y, g in zip(ys, cotangents):
        if g is not None:
            give(y, g)
    order, leads = _between(list(found), xs)
    for y in reversed(order):
        g = found.pop(y)
        for x, rule in y.edges:
            if leads[x]:
                give(x, _fitted(rule(g), x))
    return [found.get(x) for x in xs]
