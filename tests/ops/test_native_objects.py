"""What the frameworks' own code needs of our variables and regularisers."""

import numpy as np
import pytest
from support import TENSORFLOWS

from sciconfig.testing.tools import same


@pytest.mark.backends("jax")
def test_a_jax_variable_can_be_assigned(bkd):
    v = bkd.Variable(1.0)
    v.value = v.value + 2
    same(bkd.square(v) + np.ones(1) * v + (v.value + v), [18], 1e-6)
    assert (float(v), np.asarray(v).tolist()) == (3, 3)


@pytest.mark.backends("pytorch", "paddle")
def test_a_variable_takes_the_frameworks_own_backward(bkd):
    v = bkd.Variable([1.0, 2.0])
    bkd.reduce_sum(bkd.square(v)).backward()
    same(v.grad, [2, 4])


@pytest.mark.backends(*TENSORFLOWS)
def test_regularisers_are_those_of_keras(bkd):
    regularizers = bkd.tf.keras.regularizers
    for ours, kind in [
        (bkd.l1_regularization(0.5), regularizers.L1),
        (bkd.l2_regularization(0.5), regularizers.L2),
        (bkd.l1_l2_regularization(0.5, 0.25), regularizers.L1L2),
    ]:
        assert isinstance(ours, kind)
        restored = regularizers.deserialize(regularizers.serialize(ours))
        same(restored(bkd.as_real([1.0, -2.0])), bkd.to_numpy(ours([1.0, -2.0])), 1e-6)


@pytest.mark.backends("tensorflow")
def test_keras_layers_take_our_regularisers_and_our_ops_their_weights(bkd):
    layer = bkd.tf.keras.layers.Dense(
        2, kernel_initializer="ones", kernel_regularizer=bkd.l2_regularization(0.5)
    )
    layer(bkd.ones((1, 3)))
    same(layer.losses[0], 3)
    same(bkd.matmul(np.ones((1, 3)), layer.kernel), [[3, 3]])


@pytest.mark.backends("paddle")
def test_regularisers_are_weight_decay_in_a_paddle_optimiser(bkd):
    for regularizer, wanted in [
        (bkd.l1_regularization(0.5), 1.5),
        (bkd.l2_regularization(0.25), 1.5),
        (bkd.l1_l2_regularization(0.5, 0.25), 1.0),
    ]:
        w = bkd.paddle.create_parameter([1], "float32")
        w.set_value(np.array([2], "float32"))
        optimizer = bkd.paddle.optimizer.SGD(1.0, [w], weight_decay=regularizer)
        (w * 0).sum().backward()
        optimizer.step()
        same(w, [wanted])
