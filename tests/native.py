"""Each framework used directly, so that a test of a setting observes the framework."""

import numpy as np
from support import TENSORFLOWS


def _evaluate(tensors):
    import tensorflow as tf

    if tf.executing_eagerly():
        return [tf.convert_to_tensor(tensor) for tensor in tensors]
    with tf.compat.v1.Session() as session:
        session.run(tf.compat.v1.global_variables_initializer())
        return session.run(tensors)


def new_layer(backend):
    """The weights of a new layer of the framework's own, and their gradient."""
    if backend == "pytorch":
        import torch

        layer = torch.nn.Linear(3, 4)
        layer(torch.ones(2, 3)).sum().backward()
        return layer.weight.detach(), layer.weight.grad
    if backend == "paddle":
        import paddle

        layer = paddle.nn.Linear(3, 4)
        layer(paddle.ones([2, 3])).sum().backward()
        return layer.weight.detach(), layer.weight.grad
    if backend == "jax":
        import jax

        import sciconfig

        weights = jax.nn.initializers.glorot_normal()(sciconfig.jax_key(), (3, 4))
        return weights, jax.grad(lambda w: (jax.numpy.ones((2, 3)) @ w).sum())(weights)
    if backend in TENSORFLOWS:
        import tensorflow as tf

        layer = tf.keras.layers.Dense(4)
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(layer(tf.ones((2, 3), tf.keras.backend.floatx())))
        return _evaluate([layer.kernel, tape.gradient(total, layer.kernel)])
    return np.random.normal(size=(3, 4)), None


def dtype_name(tensor):
    return str(getattr(tensor.dtype, "name", tensor.dtype)).rpartition(".")[2].lower()


def draws(backend):
    """Numbers from each generator of the framework that can be saved."""
    if backend == "pytorch":
        import torch

        return torch.rand(2).tolist()
    if backend == "paddle":
        import paddle

        return paddle.rand([2]).tolist()
    if backend == "jax":
        import jax

        import sciconfig

        return jax.random.uniform(sciconfig.jax_key(), (2,)).tolist()
    if backend == "tensorflow":
        import tensorflow as tf

        found = [tf.random.uniform([2]), tf.random.get_global_generator().uniform([2])]
        if hasattr(tf.keras, "random"):
            found.append(tf.keras.random.uniform([2]))
        return np.concatenate(found).tolist()
    return []


def is_deterministic(backend):
    """The framework's switch, or None where a CPU build has none."""
    if backend == "pytorch":
        import torch

        return torch.are_deterministic_algorithms_enabled()
    if backend in TENSORFLOWS:
        from tensorflow.python.framework import config

        return config.is_op_determinism_enabled()
    if backend == "jax":
        import os

        return "--xla_gpu_deterministic_ops=true" in os.environ.get("XLA_FLAGS", "")
    return None


def multiplier(backend, size):
    """A function that does one large product in the framework, and waits for it."""
    matrix = np.ones((size, size), "float32")
    if backend == "pytorch":
        import torch

        tensor = torch.from_numpy(matrix)
        return lambda: tensor @ tensor
    if backend == "paddle":
        import paddle

        tensor = paddle.to_tensor(matrix)
        return lambda: tensor @ tensor
    if backend == "jax":
        import jax

        tensor = jax.numpy.asarray(matrix)
        return lambda: (tensor @ tensor).block_until_ready()
    if backend == "tensorflow":
        import tensorflow as tf

        tensor = tf.constant(matrix)
        return lambda: tensor @ tensor
    if backend == "tensorflow.compat.v1":
        import tensorflow.compat.v1 as tf

        with tf.Graph().as_default():
            slot, session = tf.placeholder("float32", matrix.shape), tf.Session()
            product = slot @ slot
        return lambda: session.run(product, {slot: matrix})
    return lambda: matrix @ matrix
