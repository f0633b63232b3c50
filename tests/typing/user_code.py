"""A user's file. A checker must flag each line that ends in "wrong", and no other."""

import numpy as np

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig import parallel, xp


def loss(w: np.ndarray, x: np.ndarray, power: int = 2):
    return bkd.reduce_mean(bkd.pow(bkd.tanh(x @ w), power))


@sc.jit(static_argnums=1)
def scaled(x: float, label: str) -> float:
    return x


def right(w: np.ndarray, x: np.ndarray) -> None:
    sc.set_default_float(input())
    sc.set_default_float(np.float64)
    sc.set_random_seed(np.int64(1))
    sc.configure(default_float="float64", random_seed=0, devices=[0, 1], gpu_memory=0.5)
    sc.set_defaults(autodiff="forward")
    with sc.override(default_float=input()):
        print(sc.rank + sc.world_size, sc.backend_name.upper(), sc.real(np), sc.random_seed)
    y = bkd.sum(bkd.as_real(x), axis=(0, -1), keepdims=True)
    y = bkd.mean(y, np.int64(0)) + bkd.reshape(y, [-1, 1])[:, 0] + bkd.zeros(2, bkd.float32)
    y.backward()
    print(float(y), np.sin(bkd.to_numpy(y)).max(), bkd.shape(y)[0], bkd.concat([y, x, 1.0], -1))
    value, derivative = sc.jit(sc.value_and_grad(loss))(w, x, power=3)
    print(value + derivative + sc.grad(loss, argnums=(0, 1))(w, x)[0], scaled(1.0, "a") + 1)
    operator = {(0, 0): 1, (1, 1): 1.5}
    u, u_x, both = sc.partials(loss, (), (0,), operator, mode="reverse")(x, w)
    print(u + u_x + both + sc.laplacian(bkd.tanh, dims=[0], mode="forward")(x))
    print(parallel.mean({"loss": value}, weight=3), sc.tree_map(bkd.to_numpy, [w]))
    print(sc.to_numpy(xp.nn.softmax(sc.stop_gradient(sc.as_real(x)), axis=0)).max())


def wrong(w: np.ndarray, x: np.ndarray) -> None:
    sc.configure(random_sed=0)  # wrong
    sc.override(defualt_float="float64")  # wrong
    sc.set_defaults(seed=0)  # wrong
    sc.laplacian(bkd.tanh, mode="foward")  # wrong
    sc.partials(bkd.tanh, [0, 0])  # wrong
    sc.jit(loss)(w)  # wrong
    sc.jit(loss)(w, x, powr=3)  # wrong
    sc.grad(loss)(w, x, "three")  # wrong
    sc.value_and_grad(loss)(w)  # wrong
    scaled(1.0, 2)  # wrong
    bkd.tanhh(x)  # wrong
    sc.lapalcian(bkd.tanh)  # wrong
    xp.relu(x)  # wrong
    xp.nn.relu(x, 0.1)  # wrong
    xp.linalg.norm(x)  # wrong
    sc.as_real()  # wrong
    bkd.matmul(x)  # wrong
    bkd.maximum(x)  # wrong
    bkd.sum(x, axis="rows")  # wrong
    bkd.concat([x], axis="rows")  # wrong
