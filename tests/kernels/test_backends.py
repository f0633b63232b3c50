"""Keys, devices, traces and the compiled plain function, on the real frameworks."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp
from sciconfig.kernels import accelerate, cache_info, register
from sciconfig.testing.tools import Traces

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.usefixtures("on")]

X = np.array([1.0, 2.0, 3.0], "float32")
compilers = pytest.mark.backends("jax", "tensorflow", "tensorflow.compat.v1")


@accelerate()
def cube(x):
    raise AssertionError("The kernel should have run.")


@pytest.fixture
def built(bkd):
    """The shapes for which the kernel of ``cube`` is built. It keeps a tensor."""
    shapes = []

    def factory(shape):
        shapes.append(shape)
        one = bkd.exp(bkd.zeros(shape))
        return lambda x: x * x * x * bkd.cast(one, x.dtype)

    register("cube", factory)
    return shapes


def test_the_key_holds_shape_dtype_and_settings(bkd, built):
    with sc.override(kernel_cache_size=9):
        for _ in range(2):
            cube(bkd.ones(3))
            cube(bkd.ones(2))
            cube(bkd.ones(3, "int32"))
            with sc.override(autodiff="forward"):
                cube(bkd.ones(3))
            with sc.override(default_float="float64"):
                cube(bkd.ones(3, "float32"))
    assert built == [(3,), (2,), (3,), (3,), (3,)]
    assert cache_info("cube") == (5, 5, 0, 0)


def test_a_kernel_built_inside_jit_serves_outside_and_under_derivatives(bkd, built):
    def total(x):
        return bkd.reduce_sum(cube(x))

    x = bkd.as_real(X)
    for found, wanted in [
        (sc.jit(cube)(x), X**3),
        (cube(x), X**3),
        (sc.grad(total)(x), 3 * X**2),
        (sc.jit(sc.grad(total))(x), 3 * X**2),
        (sc.jvp(cube, x, x)[1], 3 * X**3),
    ]:
        np.testing.assert_allclose(bkd.to_numpy(found), wanted, rtol=1e-6)
    assert built == [(3,)]
    for mode in ("reverse", "forward"):
        found = sc.laplacian(cube, mode=mode)(X[:, None])
        np.testing.assert_allclose(bkd.to_numpy(found)[:, 0], 6 * X, rtol=1e-6)


@pytest.mark.backends("jax", "tensorflow")
def test_a_kernel_is_built_inside_the_frameworks_own_jit(bkd, built, caplog):
    native = bkd.jax.jit if bkd.jax else bkd.tf.function

    def step(x):
        return cube(x)

    for f in (native(step), step):
        assert bkd.to_numpy(f(bkd.as_real(X))).tolist() == [1, 8, 27]
    assert built == [(3,)]
    assert "AutoGraph" not in caplog.text


@pytest.mark.backends("pytorch")
def test_a_torch_module_moves_to_the_device_of_its_arguments(bkd):
    torch = bkd.torch

    class Cube(torch.nn.Module):
        def __init__(self, shape):
            super().__init__()
            self.register_buffer("one", torch.ones(shape))

        def forward(self, x):
            return x**3 * self.one, self.one.device.type

    register("cube", Cube)
    with torch.inference_mode():
        assert [cube(torch.ones(3, device=d))[1] for d in ("cpu", "meta")] == ["cpu", "meta"]
    x = torch.ones(3, requires_grad=True)
    cube(x)[0].sum().backward()
    assert x.grad.tolist() == [3, 3, 3]
    assert cache_info("cube") == (1, 2, 0, 0)


@pytest.mark.backends("paddle")
def test_a_paddle_layer_is_a_kernel(bkd):
    register("cube", lambda shape: bkd.paddle.nn.PReLU(init=0.5))
    assert cube(bkd.as_real(-X)).tolist() == [-0.5, -1, -1.5]


@pytest.mark.backends("jax")
def test_each_jax_device_has_its_own_kernel(sandbox):
    script = """
        import jax
        from sciconfig.kernels import accelerate, cache_info, register

        f = accelerate()(abs)
        register("abs", lambda shape: lambda x: x)
        for device in jax.devices() * 2:
            f(jax.device_put(1.0, device))
        print(list(cache_info("abs")))
    """
    variables = {"DDE_BACKEND": "jax", "SCICONFIG_KERNELS": "on", "JAX_NUM_CPU_DEVICES": 2}
    assert sandbox.json(script, **variables) == [2, 2, 0, 0]


@pytest.mark.backends("tensorflow.compat.v1")
def test_each_graph_has_its_own_kernels_and_an_open_shape_has_none(bkd, built):
    for _ in range(2):
        with bkd.tf.Graph().as_default():
            assert bkd.to_numpy(cube(bkd.as_real(X))).tolist() == [1, 8, 27]
    assert len(built) == 2
    with pytest.warns(sc.ConfigWarning, match="does not know"), pytest.raises(AssertionError):
        cube(bkd.tf.placeholder("float32", [None]))


@pytest.mark.backends("tensorflow.compat.v1")
def test_a_tensor_stays_on_its_graph(bkd):
    x = bkd.as_real(X)
    (gradient,) = bkd.tf.gradients(accelerate()(lambda x: x * x)(x), x)
    assert bkd.to_numpy(gradient).tolist() == [2, 4, 6]


def test_with_no_kernel_the_function_is_compiled_where_there_is_a_compiler(bkd):
    runs = Traces()

    @accelerate(include_args=[0])
    def f(x, scale, *, power=2):
        runs.note()
        return bkd.pow(x, power) * scale

    for scale in (1.0, 2.0, 3.0):
        assert bkd.to_numpy(f(scale=scale, x=X)).tolist() == (scale * X**2).tolist()
    compiles = bkd.backend_name in compilers.args
    assert len(runs.notes) == (1 if compiles else 3)
    assert cache_info("f") == ((2, 1, 0, 0) if compiles else (0, 0, 0, 3))
    gradient = sc.grad(lambda x: bkd.reduce_sum(f(x, 2.0, power=3)))(X)
    assert bkd.to_numpy(gradient).tolist() == [6, 24, 54]
    with sc.override(default_float="float64"):
        assert bkd.to_numpy(f(X, 0.5)).dtype == np.float32
    with sc.override(kernels="verify"):
        assert bkd.to_numpy(f(X, 2.0)).tolist() == [2, 8, 18]


@compilers
def test_what_jit_cannot_trace_falls_back(bkd):
    @accelerate()
    def f(x, rate):
        if rate == "wrong":
            raise KeyError(rate)
        return bkd.as_real(x) * (2.0 if float(rate) > 1 else 1.0)

    with pytest.raises(KeyError):
        f(X, "wrong")
    with pytest.warns(sc.ConfigWarning, match="cannot be compiled with jit") as caught:
        assert [bkd.to_numpy(f(X, rate))[0] for rate in (2.0, 0.5, 3.0)] == [2, 1, 2]
    assert [w.category for w in caught].count(sc.ConfigWarning) == 1
    assert cache_info("f").fallbacks == 3


@compilers
def test_a_compiled_method_follows_its_instance(bkd):
    class Affine:
        def __init__(self, scale):
            self.scale, self.shift = scale, {"b": np.zeros(3, "float32")}

        @accelerate(is_cls_method=True)
        def forward(self, x):
            return x * self.scale + self.shift["b"]

    def first(layer):
        return bkd.to_numpy(layer.forward(X))[0]

    a, b = Affine(2.0), Affine(3.0)
    assert [first(a), first(b), first(a)] == [2, 3, 2]
    a.scale = 5.0
    assert first(a) == 5
    a.shift["b"] += 1
    assert first(a) == 6
    assert cache_info("Affine")[:2] == (3, 2)


@compilers
def test_a_compiled_function_follows_the_objects_that_it_is_given(bkd):
    class Layer:
        @accelerate()
        def forward(self, x):
            return x * self.scale

    layer = Layer()
    for scale in (2.0, 3.0):
        layer.scale = scale
        assert bkd.to_numpy(layer.forward(X))[0] == scale


@compilers
def test_a_function_with_side_effects_is_not_compiled(bkd):
    class Mean:
        def __init__(self):
            self.mean, self.history = 0.0, []

        @accelerate(is_cls_method=True)
        def update(self, x):
            self.mean = (self.mean + x) / 2
            self.history.append(self.mean)

    @accelerate()
    def fill(batch):
        batch["twice"] = batch["x"] * 2

    mean, batch = Mean(), {"x": X}
    with pytest.warns(sc.ConfigWarning, match="it changes"):
        mean.update(X), mean.update(X), fill(batch)
    assert [step[0] for step in mean.history] == [0.5, 0.75]
    assert (batch["twice"][0], cache_info("Mean")) == (2, (0, 1, 0, 2))


@compilers
def test_a_compiled_function_follows_its_closure_and_draws_afresh(bkd):
    options = {"scale": [2.0]}
    scaled = accelerate()(lambda x: x * options["scale"][0])
    noisy = accelerate()(lambda x: x + np.random.rand())
    for options["scale"][0] in (2.0, 3.0):
        assert bkd.to_numpy(scaled(X))[0] == options["scale"][0]
    with pytest.warns(sc.ConfigWarning, match="it draws from np.random"):
        assert len({float(bkd.to_numpy(noisy(X))[0]) for _ in range(4)}) == 4


@compilers
@pytest.mark.parametrize("part", [lambda x: x, lambda x: x[:2]])
def test_a_change_in_place_reaches_the_callers_array(bkd, part):
    @accelerate()
    def decrement(x):
        x = part(x)
        x -= 1

    x = X.copy()
    with pytest.warns(sc.ConfigWarning, match="changes an argument in place"):
        decrement(x)
    assert x[:2].tolist() == [0, 1]


@pytest.mark.backends("jax")
def test_a_flax_compact_method_needs_no_kernel(bkd):
    from flax import linen

    class Scale(linen.Module):
        @linen.compact
        @accelerate(is_cls_method=True)
        def __call__(self, x):
            return x * self.param("scale", lambda key: xp.ones(3) * 2)

    with pytest.warns(sc.ConfigWarning, match="it changes self.scope"):
        weights = Scale().init(bkd.jax.random.key(0), X)
    assert Scale().apply(weights, X).tolist() == [2, 4, 6]


def test_a_float64_array_keeps_its_digits(bkd):
    assert accelerate()(lambda x: x + 1e-12)(np.ones(1))[0] == 1 + 1e-12
