"""The step as DeepXDE takes it at its defaults, without the callbacks and the reports."""

import deepxde as dde

from . import problem


def build(weights, x):
    dim = x.shape[1]
    on_jax = dde.backend.backend_name == "jax"

    def residual(x, u):
        seconds = [dde.grad.hessian(u, x, i=k, j=k) for k in range(dim)]
        return sum((second[0] if on_jax else second for second in seconds), 1)

    return step_of(residual, weights, x)


def step_of(residual, weights, x):
    dim, widths = x.shape[1], [len(bias) for bias in weights[1::2]]
    on_jax = dde.backend.backend_name == "jax"
    in_a_session = dde.backend.backend_name == "tensorflow.compat.v1"
    data = dde.data.PDE(dde.geometry.Hypercube([0] * dim, [1] * dim), residual, [], anchors=x)
    model = dde.Model(data, dde.nn.FNN([dim, *widths], "tanh", "Glorot normal"))
    model.compile("adam", lr=problem.RATE, verbose=0)
    if in_a_session:
        model.sess.run(dde.backend.tf.global_variables_initializer())
    batch = data.train_next_batch()

    def step():
        model._train_step(*batch)
        if on_jax:
            dde.backend.jax.block_until_ready(model.params)
        elif dde.backend.is_gpu_available() and not in_a_session:
            net = model.net
            first = net.weights[0] if hasattr(net, "weights") else next(iter(net.parameters()))
            dde.backend.to_numpy(first)

    return step
