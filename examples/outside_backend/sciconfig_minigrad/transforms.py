"""One reverse pass. From it sciconfig makes forward mode, Jacobians, Hessians and Laplacians."""

import minigrad


def vjp(f, xs):
    inputs = [x.watched() for x in xs]
    with minigrad.recording():
        ys, aux = f(inputs)
    return ys, aux, lambda cotangents: minigrad.gradients(ys, inputs, cotangents)
