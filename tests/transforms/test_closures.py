"""``closure_convert`` and ``error_if``, which a solver needs besides ``custom_vjp``."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp


def doubled(f, x):
    """``f(x)``, with twice the gradient: so that shows whether the rule has been reached."""
    converted, tensors = sc.closure_convert(f, x)

    def backward(args, _, g):
        return sc.vjp(lambda args: converted(*args), args)[1](2 * g)

    return sc.custom_vjp(converted, backward)(x, *tensors)


class Model:
    def __init__(self, w):
        self.layers = [{"w": w}]

    def __call__(self, x):
        return self.layers[0]["w"] * x


class Pair(NamedTuple):
    w: Any

    def apply(self, x):
        return self.w * x


@dataclasses.dataclass(frozen=True)
class Frozen:
    w: Any


def lazy(w):
    cache = {}
    return lambda x: cache.setdefault("square", w * w) / w * x


HOLDERS = {
    "cell": lambda w: lambda x: w * x,
    "default": lambda w: lambda x, w=w: w * x,
    "partial": lambda w: functools.partial(xp.multiply, w),
    "keyword": lambda w: functools.partial(lambda x, w: w * x, w=w),
    "object": Model,
    "method": lambda w: Pair(w).apply,
    "frozen": lambda w: functools.partial(lambda held, x: held[0].w * x, (Frozen(w),)),
    "cache": lazy,
    "jit": lambda w: sc.jit(lambda x: w * x),
}


def test_a_rule_reaches_every_kind_of_place(bkd):
    def each(ws):
        return sum(doubled(hold(ws[name]), sc.as_real(3.0)) for name, hold in HOLDERS.items())

    for transform in (lambda f: f, sc.jit):
        found = transform(sc.grad(each))(dict.fromkeys(HOLDERS, 2.0))
        assert sc.tree_map(sc.to_numpy, found) == dict.fromkeys(HOLDERS, 6)


def test_the_places_get_their_tensors_back_after_an_error():
    def check(w):
        model = Model(w)
        converted, tensors = sc.closure_convert(model, 1.0)
        with pytest.raises(TypeError):
            converted(1.0, None)
        with pytest.raises(sc.InvalidValueError, match="then the 1 tensors"):
            converted(1.0)
        assert model.layers[0]["w"] is w is tensors[0]
        return w

    sc.grad(check)(1.0)


@pytest.mark.backends("jax")
def test_a_tensor_in_a_cache_is_refused(bkd):
    with pytest.raises(sc.UnsupportedError, match="closes over"):
        sc.grad(lambda w: doubled(bkd.jax.jit(lambda x: w * x), sc.as_real(3.0)))(2.0)


@pytest.mark.backends("pytorch", "paddle")
def test_a_native_backward_reaches_a_module(bkd):
    layer = bkd.lib.nn.Linear(1, 1)
    weight = layer.weight
    xp.sum(doubled(layer, sc.as_real([[3.0]]))).backward()
    assert layer.weight is weight and sc.to_numpy(weight.grad).item() == 6


@pytest.mark.backends("tensorflow")
def test_a_native_tape_reaches_a_keras_layer(bkd):
    import keras

    layer = keras.layers.Dense(1)
    with bkd.tf.GradientTape() as tape:
        y = doubled(layer, sc.as_real([[3.0]]))
    assert sc.to_numpy(tape.gradient(y, layer.kernel)).item() == 6


def test_error_if_raises_or_marks(bkd):
    def mass(m):
        return sc.error_if({"m": m}, m < 0, lambda: f"{sc.to_numpy(m)} is negative")["m"]

    assert sc.to_numpy(mass(sc.as_real(2.0))) == 2
    with pytest.raises(sc.InvalidValueError, match=r"-2\.0 is negative"):
        mass(sc.as_real(-2.0))
    found = sc.jit(sc.vmap(sc.value_and_grad(mass)))(sc.as_real([-1.0, 2.0]))
    np.testing.assert_equal(sc.tree_map(sc.to_numpy, found), ([np.nan, 2], [np.nan, 1]))
    with pytest.raises(sc.InvalidValueError, match="one boolean"):
        mass(xp.ones(2))
