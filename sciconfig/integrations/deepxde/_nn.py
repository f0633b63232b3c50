"""Fixes to ``deepxde.nn``: the seed decides the weights, and float64 reaches all of them."""

from __future__ import annotations

import copy
import functools
import random
from typing import Any

import sciconfig
from sciconfig import backend as bkd
from sciconfig.integrations.deepxde._checks import TENSORFLOWS, TF1
from sciconfig.integrations.deepxde._patching import Except, Feature

feature = Feature("the fixes to its networks")


def _seeded_now(kind: Any) -> Any:
    """A Keras initialiser that follows the present seed, and draws anew for each layer."""
    seeds = random.Random(random.getrandbits(64))

    class Seeded(kind):  # type: ignore[misc]
        def __call__(self, shape: Any, dtype: Any = None, **options: Any) -> Any:
            return kind(seed=seeds.randrange(1, 2**31))(shape, dtype, **options)

        # Keras and pickle save it as the stock class, so that a model loads without sciconfig.
        __class__ = property(lambda self: kind)

        def __reduce__(self) -> tuple[Any, ...]:
            return kind, ()

    return Seeded()


@feature.wraps("nn.initializers:get", "identifier", on=TENSORFLOWS)
def _initializer(original: Any, identifier: Any) -> Any:
    """DeepXDE makes its initialisers at import, and each keeps the seed and type it got then."""
    found = original(identifier)
    if not isinstance(identifier, str):
        return found
    home = type(found).__module__
    if home.startswith("deepxde."):
        found = copy.copy(found)
        found.dtype = sciconfig.real(bkd.lib)
    elif home.startswith(("keras.", "tf_keras.")) and hasattr(found, "seed"):
        return _seeded_now(type(found))
    return found


@feature.changes("nn.jax.nn:NN", on=["jax"])
def _widen_weights(network: Any) -> None:
    """flax makes float32 weights. Widening them after the draw keeps a seed's first loss."""
    draw = network.init

    def widen(leaf: Any) -> Any:
        return leaf.astype("float64") if getattr(leaf, "dtype", None) == "float32" else leaf

    @functools.wraps(draw)
    def init(*arguments: Any, **keywords: Any) -> Any:
        weights = draw(*arguments, **keywords)
        is_wide = sciconfig.default_float() == "float64"
        return bkd.lib.tree_util.tree_map(widen, weights) if is_wide else weights

    network.init = init


@feature.changes("nn.pytorch.deeponet", on=["pytorch"])
@feature.changes("nn.pytorch.mionet", on=["pytorch"])
def _type_bases(module: Any) -> None:
    """The POD networks ask for their basis in float32."""
    torch = module.torch

    def as_tensor(data: Any, dtype: Any = None) -> Any:
        dtype = sciconfig.real(torch) if dtype is torch.float32 else dtype
        return torch.as_tensor(data, dtype=dtype)

    module.torch = Except(torch, as_tensor=as_tensor)


@feature.changes("nn.tensorflow_compat_v1.deeponet", on=[TF1])
@feature.changes("nn.tensorflow_compat_v1.fnn", on=[TF1])
@feature.changes("nn.tensorflow_compat_v1.mionet", on=[TF1])
def _type_constants(module: Any) -> None:
    """Biases and gains that are given no type would be float32."""
    tf = module.tf
    module.tf = Except(
        tf,
        zeros=lambda shape, dtype=None: tf.zeros(shape, dtype or sciconfig.real(tf)),
        constant_initializer=lambda value: tf.constant_initializer(value, sciconfig.real(tf)),
    )
