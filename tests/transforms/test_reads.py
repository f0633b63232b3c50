"""Reading a tensor that is being differentiated raises. Printing it does not."""

import cmath
import functools
import logging
import math
import operator
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.special

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig import xp
from sciconfig.testing.tools import same

pytestmark = pytest.mark.usefixtures("bkd")
POINT = np.array([[0.5]], np.float32)


def total(f):
    return lambda x: xp.sum(f(x))


#: Each takes a function from (1, 1) to (1, 1).
TRANSFORMS = {
    "grad": lambda f: sc.grad(total(f))(POINT),
    "value_and_grad": lambda f: sc.value_and_grad(total(f))(POINT),
    "vjp": lambda f: sc.vjp(f, POINT),
    "jvp": lambda f: sc.jvp(f, POINT, POINT),
    "jacrev": lambda f: sc.jacrev(f)(POINT),
    "jacfwd": lambda f: sc.jacfwd(f)(POINT),
    **{
        f"{make.__name__} {mode}": lambda f, make=make, mode=mode: make(f, mode=mode)(POINT)
        for make in (sc.jacobian, sc.hessian, sc.laplacian)
        for mode in ("reverse", "forward")
    },
    "partials": lambda f: sc.partials(f, (0,), (0, 0))(POINT),
    "grad of partials": lambda f: sc.grad(
        lambda w: xp.sum(sc.partials(lambda x: f(w * x), (0,))(POINT)[0])
    )(1.0),
    "closed over": lambda f: sc.grad(
        lambda w: sc.grad(lambda t: t * xp.sum(f(w * 1)))(xp.sum(bkd.stop_gradient(w)))
    )(POINT),
}


def reading(read):
    def f(x):
        read(2 * x)
        return x * x

    return f


def unrefused(attempts):
    """What became of each attempt that did not end in the error that shows the way out."""
    found = {}
    for name, attempt in attempts.items():
        try:
            attempt()
            found[name] = "passed"
        except Exception as error:
            if not (isinstance(error, sc.ConfigError) and "stop_gradient" in str(error)):
                found[name] = repr(error)[:200]
    return found


def test_every_read_is_refused(tmp_path):
    reads = {
        "to_numpy": bkd.to_numpy,
        "numpy": lambda x: x.numpy(),
        "item": lambda x: x[0, 0].item(),
        "tolist": lambda x: x.tolist(),
        "float": lambda x: float(x[0, 0]),
        "float before %": lambda x: float(x[0, 0]) % 2,
        "complex": lambda x: complex(x[0, 0]),
        "math": lambda x: math.sin(x[0, 0]),
        "cmath": lambda x: cmath.exp(x[0, 0]),
        "asarray": np.asarray,
        "scalar": lambda x: np.float32(x[0, 0]),
        "array of a list": lambda x: np.array([x[0, 0], 1.0], float),
        "tensor of reads": lambda x: xp.asarray([float(x[0, 0])]),
        "assignment": lambda x: np.zeros(1).__setitem__(0, x[0, 0]),
        "interp": lambda x: np.interp(x, [0, 1], [0, 2]),
        "norm": np.linalg.norm,
        "ufunc": scipy.special.j0,
        "spline": scipy.interpolate.CubicSpline([0, 1, 2], [0, 1, 4]),
        "expm": scipy.linalg.expm,
        "dlpack": np.from_dlpack,
        "pickle": pickle.dumps,
        "save": lambda x: sc.save(tmp_path / "x.npz", {"x": x}),
    }
    attempts = {
        (name, transform): functools.partial(TRANSFORMS[transform], reading(read))
        for name, read in reads.items()
        for transform in ("grad", "partials")
    }
    assert unrefused(attempts) == {}
    assert not list(tmp_path.iterdir())


def test_every_transform_refuses():
    reads = bkd.to_numpy, np.asarray, lambda x: x[0, 0].item()
    attempts = {
        (name, i): functools.partial(transform, reading(read))
        for name, transform in TRANSFORMS.items()
        for i, read in enumerate(reads)
    }
    assert unrefused(attempts) == {}


def test_a_read_is_refused_in_a_batch_a_trace_a_rule_and_a_thread():
    f = total(reading(lambda x: float(xp.sum(x))))
    square = sc.custom_vjp(xp.square, lambda args, y, g: (2 * float(args[0]) * g,))

    def closing(w, x):
        return sc.grad(lambda t: t * f(w))(x)

    def in_a_thread(x):
        return pool.submit(float, 2 * x).result() * x

    with ThreadPoolExecutor(1) as pool:
        attempts = {
            "vmap": lambda: sc.vmap(sc.grad(f))(np.ones(3)),
            "shared": lambda: sc.vmap(sc.grad(lambda w, x: f(w) * x), (None, 0))(2.0, np.ones(3)),
            "nested": lambda: sc.vmap(sc.grad(closing), (None, 0))(2.0, np.ones(3)),
            "jit": lambda: sc.jit(sc.grad(f))(1.0),
            "rule": lambda: sc.grad(sc.grad(square))(1.0),
            "thread": lambda: sc.grad(in_a_thread)(1.0),
        }
        assert unrefused(attempts) == {}


def test_a_ufunc_is_right_or_refused():
    def attempt():
        same(sc.jacobian(lambda x: x + np.sin(x))(POINT), [[[1 + math.cos(0.5)]]], 1e-6)

    assert unrefused({"sin": attempt}) in ({}, {"sin": "passed"})


@pytest.mark.parametrize("name", TRANSFORMS)
def test_constants_can_be_read_and_anything_printed(name, caplog):
    weight, seen = bkd.Variable([3.0]), []

    def f(x):
        y = xp.sum(x * x)
        constants = bkd.stop_gradient(y), y > 0, xp.argmax(x), (2 * weight)[0]
        seen.append([float(bkd.to_numpy(each)) for each in constants])
        assert repr(y) and str(x) and f"{x}" and f"{y}"
        assert f"{y:.3f}" == "%.3f" % y == "0.250"  # noqa: UP031
        logging.getLogger("model").warning("%.2f %s", y, x)
        return np.float32(2) * x * x

    TRANSFORMS[name](f)
    assert seen[-1] == [0.25, 1, 0, 6] and " 0.25 " in caplog.text


def test_a_read_constant_has_no_derivative_and_the_class_is_left_as_it_was():
    def f(x):
        return x * float(bkd.to_numpy(bkd.stop_gradient(x))), 3 * x

    kind = type(bkd.ones(1))
    before = dict(vars(kind))
    (_, aux), gradient = sc.value_and_grad(f, has_aux=True)(2.0)
    assert (bkd.to_numpy(gradient), bkd.to_numpy(aux)) == (2, 6)
    assert dict(vars(kind)) == before

    def outer(w):  # An inner derivative that has nothing to do with w is a constant.
        (_, aux), gradient = sc.value_and_grad(f, has_aux=True)(2.0)
        return w * float(bkd.to_numpy(aux + gradient))

    same(sc.grad(outer)(1.0), 8)


@pytest.mark.backends("numpy", "pytorch", "jax", "tensorflow", "paddle")
def test_branches_and_integers():
    def f(x):
        constant = float(np.asarray(bkd.stop_gradient(x)))
        return constant * int(x) * x if x > 0 else -x

    same(sc.grad(f)(2.5), 5)
    same(sc.grad(f)(-2.5), -1)


@pytest.mark.backends("pytorch", "paddle")
def test_a_native_tensor_of_a_list_is_refused(bkd, backend):
    make = bkd.torch.tensor if backend == "pytorch" else bkd.paddle.to_tensor
    assert unrefused({"list": lambda: sc.grad(lambda x: make([x, x]).sum())(1.0)}) == {}


@pytest.mark.backends("paddle")
def test_numpys_operators_still_leave_the_work_to_a_paddle_tensor():
    def f(x):
        return [
            op(left, x)
            for op in (operator.add, operator.sub, operator.mul, operator.truediv, operator.lt)
            for left in (np.float32(2), 3 * POINT)
        ]

    inside = sc.value_and_grad(lambda x: (xp.sum(x), f(x)), has_aux=True)(POINT)[0][1]
    for found, wanted in zip(inside, f(POINT)):
        same(found, wanted)


@pytest.mark.backends("numpy")
def test_autograds_own_functions_still_take_boxes_apart():
    import autograd.numpy as anp

    def f(x):
        return anp.sum(anp.select([x > 1, x <= 1], [x * x, x])) + anp.sum(anp.r_[x, x[0]])

    same(sc.grad(f)(np.array([0.5, 2.0])), [3, 5])
