"""Plain DeepXDE problems, large enough for one pass to pay. Each gives its losses and the log."""

import functools
import itertools
import logging
import os

import deepxde as dde
import numpy as np
from deepxde import backend as bkd
from portable import SQUARE, grad, network, wave
from problems import IS_JAX, IS_TF, NAME, values

POINTS = 32 if IS_TF or IS_JAX else 6496
WIDTH = 4 if IS_TF or IS_JAX else 64


def problem(build):
    @functools.wraps(build)
    def solve():
        dde.config.set_default_float("float64")
        # For DeepXDE alone, where that call reaches neither.
        if IS_JAX:
            bkd.jax.config.update("jax_enable_x64", True)
        elif IS_TF and os.environ.get("TF_USE_LEGACY_KERAS") != "1":
            bkd.tf.keras.mixed_precision.set_global_policy("float64")
        lines, log = [], logging.getLogger("sciconfig")
        handler = logging.Handler()
        handler.emit = lambda record: lines.append(record.getMessage())
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        pde, net, *conditions = build()
        model = dde.Model(dde.data.PDE(SQUARE, pde, conditions, POINTS, 7, "pseudo"), net)
        model.compile("sgd", lr=0.01, verbose=0)
        history, _ = model.train(iterations=3, verbose=0)
        log.removeHandler(handler)
        told = [line for line in lines if line.startswith("dde.grad")]
        return {"losses": np.ravel(history.loss_train).tolist(), "log": told}

    return solve


def fnn(outputs=1):
    return network(2, WIDTH, WIDTH, outputs)


def laplacian(x, y):
    return values(grad.hessian(y, x)) + values(grad.hessian(y, x, i=1, j=1))


@problem
def every_request():
    def pde(x, y):
        gradient = grad.jacobian(y, x, i=1)
        third = grad.hessian(gradient, x, component=1, i=0, j=1)
        fourth = grad.hessian(grad.hessian(y, x, 0, 1, 0), x, i=0, j=0)
        return [values(gradient) * values(y), values(third) + values(fourth) + laplacian(x, y)]

    net = fnn(2)
    net.apply_output_transform(lambda x, y: bkd.tanh(x[:, :1] + 0.3) * y + x)
    flux = [] if IS_JAX else [dde.icbc.NeumannBC(SQUARE, wave, lambda x, on: on)]
    return pde, net, dde.icbc.DirichletBC(SQUARE, wave, lambda x, on: on), *flux


@problem
def first_order():
    return lambda x, y: values(grad.jacobian(y, x, i=0)), fnn()


@problem
def of_an_expression():
    def pde(x, y):
        squared = (y[0] ** 2, lambda point: y[1](point) ** 2) if IS_JAX else y**2
        return laplacian(x, y) + values(grad.jacobian(squared, x, j=0))

    return pde, fnn()


@problem
def unforeseen():
    runs = itertools.count()

    def pde(x, y):
        if next(runs) < 3:
            return laplacian(x, y)
        curvature = grad.hessian(y, x)
        return grad.jacobian(curvature, x, j=1) + grad.jacobian(y * curvature, x, j=0)

    return pde, fnn()


@problem
def the_framework_s_own_gradient():
    def pde(x, y):
        curvature = grad.hessian(y, x)
        if IS_TF:
            return laplacian(x, y) + bkd.tf.gradients(curvature, x)[0]
        own = bkd.lib.grad if NAME == "paddle" else bkd.lib.autograd.grad
        return laplacian(x, y) + own(curvature.sum(), x, create_graph=True)[0]

    return pde, fnn()


@problem
def changed_in_place():
    def pde(x, y):
        gradient = grad.jacobian(y, x, j=0)
        gradient *= 2
        return grad.jacobian(gradient, x, j=0) + laplacian(x, y)

    return pde, fnn()


@problem
def mixed_rows():
    net = fnn()
    net.apply_output_transform(lambda x, y: y * bkd.mean(y * y, 0, keepdims=True))
    return laplacian, net


@problem
def dropout():
    if IS_TF:  # No seed makes TensorFlow draw as it does alone, so it drops nothing.
        return laplacian, network(2, WIDTH, 1, dropout_rate=1e-20)
    net = fnn()  # As a function, it is found only when the pass meets it.
    net.apply_output_transform(lambda x, y: bkd.torch.nn.functional.dropout(y, 0.5))
    return laplacian, net
