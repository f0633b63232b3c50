"""The transforms beside each framework's own modules, tapes and compilers."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig.testing import tools
from sciconfig.testing.cases import ACTIVATIONS
from sciconfig.testing.tools import MODES, dtype, same

# For tanh(w x) at w = 1 and x = 0.5: the second derivative in x, and its derivative in w.
POINT, CURVATURE, GRADIENT = np.float32([[0.5]]), [[-0.726862]], [[-1.736333]]

each_mode = pytest.mark.parametrize("mode", MODES)


def unit_network(bkd):
    """tanh(w x) at w = 1 as a module of PyTorch or Paddle, and its weight."""
    nn = bkd.lib.nn
    linear = nn.Linear(1, 1, bias=False) if bkd.torch else nn.Linear(1, 1, bias_attr=False)
    with bkd.lib.no_grad():
        linear.weight[...] = 1
    return nn.Sequential(linear, nn.Tanh()), linear.weight


@each_mode
@pytest.mark.backends("pytorch", "paddle")
def test_backward_reaches_the_weights_of_a_module(bkd, mode):
    network, weight = unit_network(bkd)
    value = sc.jit(sc.laplacian(network, mode=mode))(POINT)
    value.sum().backward()
    same(value, CURVATURE, 1e-5)
    same(weight.grad, GRADIENT, 1e-5)


@pytest.mark.backends("pytorch", "paddle")
def test_backward_passes_through_grad_to_a_module_and_through_points_to_their_source(bkd):
    network, weight = unit_network(bkd)
    sc.grad(lambda x: network(x).sum())(POINT).sum().backward()
    same(weight.grad, [[0.786448 - 0.363431]], 1e-5)
    x = bkd.Variable(POINT)
    sc.jacobian(bkd.tanh)(x).sum().backward()
    same(x.grad, CURVATURE, 1e-5)


@each_mode
@pytest.mark.backends("pytorch", "paddle")
def test_no_graph_is_kept_that_nothing_can_use(bkd, mode):
    def tracked(x):
        return x.requires_grad if bkd.torch else not x.stop_gradient

    def loss(w):
        return bkd.reduce_mean(sc.laplacian(lambda x: bkd.tanh(x @ w), mode=mode)(POINT))

    for w in (bkd.ones((1, 1)), bkd.Variable([[1.0]])):
        assert not any(map(tracked, sc.value_and_grad(loss)(w)))
    assert not tracked(loss(bkd.ones((1, 1))))
    network, _ = unit_network(bkd)
    for context in (bkd.lib.no_grad, *([bkd.torch.inference_mode] if bkd.torch else [])):
        with context():
            value = sc.laplacian(network, mode=mode)(POINT)
        assert not tracked(value)
        same(value, CURVATURE, 1e-5)


@each_mode
@pytest.mark.parametrize(
    ("layer", "op"), [("Silu", "silu"), ("GELU", "gelu"), ("Sigmoid", "sigmoid")]
)
@pytest.mark.backends("paddle")
def test_paddles_own_activations_get_right_weight_gradients(bkd, layer, op, mode):
    network, weight = unit_network(bkd)
    native = getattr(bkd.paddle.nn, layer)()
    sc.laplacian(lambda x: native(network[0](x)), mode=mode)(POINT).sum().backward()
    reference = ACTIVATIONS[op]
    same(
        weight.grad,
        [
            [
                tools.finite_difference(
                    lambda t: (1 + t) ** 2 * second(reference, 0.5 * (1 + t)), 0.02
                )
            ]
        ],
        1e-4,
    )
    assert not bkd.paddle.base.core._is_eager_prim_enabled()


def second(f, x):
    return tools.finite_difference(lambda s: tools.finite_difference(lambda t: f(x + s + t)))


@pytest.mark.backends("pytorch", "jax", "tensorflow", "tensorflow.compat.v1")
@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_16_bit_floats_reach_a_weight_gradient(bkd, name):
    def loss(w, x):
        return bkd.reduce_sum(sc.laplacian(lambda x: bkd.tanh(x * w))(bkd.as_real(x)))

    with sc.override(default_float=name):
        found = sc.jit(sc.grad(loss))(1.0, POINT)
    assert dtype(found) == name
    same(found, GRADIENT[0][0], 3e-2)


@pytest.mark.backends("pytorch")
def test_mixed_precision_runs_jit_under_autocast(bkd):
    def loss(w, x):
        assert dtype(x @ w) == wanted
        return bkd.reduce_sum(sc.laplacian(lambda x: bkd.tanh(x @ w))(x))

    step = sc.jit(sc.grad(loss))
    for name, wanted in (("mixed", "float16"), ("float32", "float32")):  # noqa: B007
        with sc.override(default_float=name):
            gradient = step(bkd.ones((1, 1)), POINT)
        assert dtype(gradient) == "float32"
        same(gradient, GRADIENT, 5e-3)


@each_mode
@pytest.mark.parametrize("graph", ["eager", "function", "xla", "jit"])
@pytest.mark.backends("tensorflow")
def test_a_tape_reaches_the_weights_of_a_keras_layer(bkd, mode, graph):
    tf = bkd.tf
    layer = tf.keras.layers.Dense(1, "tanh", use_bias=False, kernel_initializer="ones")
    layer.build((None, 1))
    laplacian = sc.laplacian(layer, mode=mode)

    def step(x):
        with tf.GradientTape() as tape:
            value = (sc.jit(laplacian) if graph == "jit" else laplacian)(x)
        return value, tape.gradient(value, layer.trainable_variables)[0]

    if graph in ("function", "xla"):
        step = tf.function(step, jit_compile=graph == "xla", autograph=False)
    value, gradient = step(tf.constant(POINT))
    same(value, CURVATURE, 1e-5)
    same(gradient, GRADIENT, 1e-5)


@pytest.mark.backends("tensorflow")
def test_xla_really_compiles_when_it_is_on(bkd):
    tf = bkd.tf
    # XLA has no kernel for a call into Python, so this runs only where XLA is not used.
    callback = sc.jit(lambda x: tf.numpy_function(np.negative, [x], x.dtype))
    with sc.override(xla_jit=True), pytest.raises(tf.errors.InvalidArgumentError, match="XLA"):
        callback(1.0)
    with sc.override(xla_jit=False):
        assert bkd.to_numpy(callback(1.0)) == -1


@each_mode
@pytest.mark.backends("tensorflow")
def test_weight_gradients_are_right_under_xla(bkd, mode):
    def loss(w, x):
        return bkd.reduce_sum(sc.laplacian(lambda x: bkd.tanh(x @ w), mode=mode)(x))

    with sc.override(xla_jit=True):
        same(sc.jit(sc.grad(loss))(bkd.ones((1, 1)), POINT), GRADIENT, 1e-5)


@each_mode
@pytest.mark.backends("jax")
def test_jax_grad_reaches_the_weights_of_a_flax_module(bkd, mode):
    import flax.linen as nn

    network = nn.Sequential([nn.Dense(1, use_bias=False), nn.tanh])

    def loss(weights):
        return sc.laplacian(lambda x: network.apply(weights, x), mode=mode)(POINT).sum()

    grads = bkd.jax.grad(loss)({"params": {"layers_0": {"kernel": bkd.ones((1, 1))}}})
    same(grads["params"]["layers_0"]["kernel"], GRADIENT, 1e-5)


@each_mode
@pytest.mark.backends("numpy")
def test_autograds_own_grad_nests_with_ours(bkd, mode):
    import autograd

    def loss(w):
        return bkd.reduce_sum(sc.laplacian(lambda x: bkd.tanh(x @ w), mode=mode)(POINT))

    same(autograd.grad(loss)(np.ones((1, 1))), GRADIENT, 1e-5)
    first = autograd.elementwise_grad(bkd.tanh)
    same(sc.jacobian(first, mode=mode)(POINT), [CURVATURE], 1e-5)
