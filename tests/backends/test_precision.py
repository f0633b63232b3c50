import json
import operator

import native
import numpy as np
import pytest
from support import TENSORFLOWS

import sciconfig as sc

FRAMEWORKS = ("pytorch", "jax", *TENSORFLOWS, "paddle")


def test_the_float_reaches_tensors_variables_and_gradients_there_and_back(bkd, backend):
    names = ["float64", "float32"] if backend == "paddle" else ["float64", "float16", "float32"]
    with sc.override(default_float="float32"):
        for name in names:
            sc.set_default_float(name)
            x = bkd.as_tensor([1.0, 2.0])
            gradient = sc.grad(lambda x: bkd.reduce_sum(bkd.tanh(x)))(x)
            tensors = [x, bkd.zeros([2]), bkd.Variable(1.0), gradient]
            assert {bkd.to_numpy(tensor).dtype.name for tensor in tensors} == {name}
            assert sc.default_float() == sc.real.name == name
            assert x.dtype == sc.real(bkd.lib)


def test_float64_really_holds_its_digits(bkd):
    with sc.override(default_float="float64"):
        gradient = sc.grad(lambda x: bkd.reduce_sum(x * x))(bkd.as_real([1 + 1e-12]))
        assert bkd.to_numpy(gradient)[0] - 2 == pytest.approx(2e-12, rel=1e-3)


@pytest.mark.backends(*FRAMEWORKS)
def test_the_float_reaches_the_frameworks_own_layers(bkd, backend):
    names = ["float64", "float32"] + ["float16"] * (backend not in ("jax", "paddle"))
    for name in names:
        with sc.override(default_float=name):
            assert set(map(native.dtype_name, native.new_layer(backend))) == {name}
    assert set(map(native.dtype_name, native.new_layer(backend))) == {"float32"}


def test_aliases_of_a_float(bkd):
    for alias in (np.float64, np.dtype("f8"), "double", " Float64", "np.float64", bkd.float64):
        with sc.override(default_float=alias):
            assert bkd.to_numpy(bkd.ones([1])).dtype == np.float64


def test_bfloat16(bkd, backend):
    if backend in ("numpy", "paddle"):
        for name in ("bfloat16",) if backend == "numpy" else ("bfloat16", "float16"):
            with pytest.raises(sc.UnsupportedError, match=f"{name}.*Choices"):
                sc.set_default_float(name)
        assert bkd.to_numpy(bkd.ones([1])).dtype == np.float32
        return
    with sc.override(default_float="bfloat16"):
        x = bkd.as_real([[1 + 2**-9, 3.0]])
        assert x.dtype == bkd.bfloat16 == sc.real(bkd.lib)
        assert (sc.real.precision, sc.real(np)) == (16, np.float32)
        product = bkd.to_numpy(bkd.matmul(x, bkd.transpose(x)))
        assert (product.dtype, product.tolist()) == (np.float32, [[10.0]])
        if backend in ("pytorch", "tensorflow"):
            assert native.dtype_name(native.new_layer(backend)[0]) == "bfloat16"


def test_mixed(bkd, backend):
    if backend not in ("pytorch", "tensorflow"):
        with pytest.raises(sc.UnsupportedError, match="mixed.*Choices"):
            sc.set_default_float("mixed")
        assert sc.mixed is False
        return
    if backend == "pytorch":
        product = sc.jit(lambda x: x @ x)

        def computes_in():
            return native.dtype_name(product(bkd.ones([2, 2])))
    else:

        def computes_in():
            layer = bkd.tf.keras.layers.Dense(2)
            output = layer(bkd.ones([2, 2]))
            assert layer.variable_dtype == "float32"
            return native.dtype_name(output)

    with sc.override(default_float="mixed"):
        assert (sc.mixed, computes_in()) == (True, "float16")
        assert sc.real.precision == (32 if backend == "pytorch" else 16)
        assert sc.describe()["settings"]["default_float"]["effective"] == "mixed"
        sc.set_default_float("float32")
        assert (sc.mixed, computes_in(), sc.real.precision) == (False, "float32", 32)


def test_tf32_is_one_switch(bkd, backend):
    def switches():
        if backend == "pytorch":
            return {bkd.torch.backends.cuda.matmul.allow_tf32, bkd.torch.backends.cudnn.allow_tf32}
        if backend == "jax":
            return {"HIGHEST" not in str(bkd.jax.make_jaxpr(lambda x: x @ x)(bkd.ones([2, 2])))}
        if backend == "paddle":
            core = bkd.paddle.base.core
            return {core.get_cublas_switch(), core.get_cudnn_switch()}
        return {bkd.tf.config.experimental.tensor_float_32_execution_enabled()}

    if backend == "numpy":
        with sc.override(tf32=False), pytest.raises(sc.UnsupportedError, match="tf32 = True"):
            sc.configure(tf32=True)
        return
    assert switches() == {False} and sc.tf32 is False
    for value in (False, True):
        with sc.override(tf32=value):
            assert switches() == {value}
            assert sc.describe()["settings"]["tf32"]["effective"] is value
    assert switches() == {False}


@pytest.mark.backends("pytorch", "jax")
def test_tf32_that_the_program_chose_stays(sandbox, backend):
    """Before the load and after it, and through a change of other settings."""
    code = """
    import json, sciconfig as sc
    if sc.backend_name == "jax":
        import jax
        write = lambda value: jax.config.update("jax_default_matmul_precision", value)
        read = lambda: jax.config.jax_default_matmul_precision
    else:
        import torch
        write, read = torch.set_float32_matmul_precision, torch.get_float32_matmul_precision
    write("high")
    sc.set_default_float("float64")
    found = [read()]
    if sc.backend_name == "jax":
        write(None)
    else:
        assert not torch.backends.cudnn.allow_tf32
        torch.backends.cudnn.allow_tf32 = True
        read = lambda: None if torch.backends.cudnn.allow_tf32 else "turned off"
    sc.set_default_float("float32")
    print(json.dumps([*found, read()]))
    """
    assert sandbox.json(code, DDE_BACKEND=backend) == ["high", None]


@pytest.mark.backends("paddle")
def test_tf32_sets_the_flags_of_a_gpu_build_of_paddle(bkd, monkeypatch):
    flags = {"FLAGS_cublas_allow_tf32": False, "FLAGS_cudnn_allow_tf32": True}
    monkeypatch.setattr(bkd.paddle, "get_flags", lambda name: {name: flags[name]})
    monkeypatch.setattr(bkd.paddle, "set_flags", flags.update)
    for value in (False, True):
        with sc.override(tf32=value):
            assert list(flags.values()) == [value, value]
    assert list(flags.values()) == [False, True]


def test_operators_take_python_numbers_in_full_but_for_paddles_power(bkd, backend):
    with sc.override(default_float="float64"):
        x, third = bkd.as_real([8.0]), 1 / 3
        for name in ("add", "sub", "mul", "truediv", "pow"):
            operate = getattr(operator, name)
            found = [bkd.to_numpy(y)[0] for y in (operate(x, third), operate(third, x))]
            is_exact = found == pytest.approx([operate(8.0, third), operate(third, 8.0)], rel=1e-14)
            assert is_exact != ((backend, name) == ("paddle", "pow"))
        assert bkd.to_numpy(bkd.pow(x, third))[0] == pytest.approx(2, rel=1e-14)


def test_real(bkd):
    own = sc.Real(64)
    assert (own.precision, own.name, own(np), own(bkd.lib)) == (
        64,
        "float64",
        np.float64,
        bkd.float64,
    )
    own.set_float16()
    assert (own(np), sc.default_float()) == (np.float16, "float32")
    with sc.override(default_float="float32"):
        sc.real.set_float64()
        assert bkd.to_numpy(bkd.ones([1])).dtype == sc.config.real(np) == np.float64
    with pytest.raises(sc.InvalidValueError, match="Choices: 16, 32, 64"):
        sc.Real(8)
    with pytest.raises(sc.InvalidValueError, match="Pass a package"):
        own(json)


@pytest.mark.backends(*FRAMEWORKS)
def test_a_float_changed_behind_our_back(bkd, backend):
    def change(name):
        if backend == "jax":
            bkd.jax.config.update("jax_enable_x64", name == "float64")
        elif backend in TENSORFLOWS:
            bkd.tf.keras.backend.set_floatx(name)
            if backend == "tensorflow":
                bkd.tf.keras.mixed_precision.set_global_policy(name)
        else:
            bkd.lib.set_default_dtype(getattr(bkd, name))

    def shown():
        return json.loads(json.dumps(sc.describe()))["settings"]["default_float"]

    try:
        change("float64")
        assert shown() == {"value": "float64", "source": "default", "effective": "float64"}
        with sc.override(default_float="float32"):
            change("float64")
            with pytest.warns(sc.ConfigWarning, match="other code has changed.*are float64"):
                bkd.ones([1]), sc.default_float()
            assert shown() == {"value": "float32", "source": "code", "effective": "float64"}
            sc.set_default_float("float32")
            assert shown()["effective"] == "float32"
        assert bkd.to_numpy(bkd.ones([1])).dtype == np.float64
    finally:
        change("float32")


@pytest.mark.slow
@pytest.mark.backends("tensorflow")
def test_a_keras_that_is_imported_later_gets_the_float(sandbox):
    code = """
    import sciconfig
    sciconfig.configure()
    import tf_keras
    print('"%s"' % tf_keras.layers.Dense(1).dtype)
    """
    assert sandbox.json(code, DDE_BACKEND="tf", SCICONFIG_DEFAULT_FLOAT="float64") == "float64"


@pytest.mark.horovod
@pytest.mark.backends("pytorch")
def test_float16_is_refused_on_the_older_pytorch_that_cannot_compute_in_it(bkd):
    with pytest.raises(RuntimeError, match="not implemented for 'Half'"):
        bkd.torch.ones(2, 2).half() @ bkd.torch.ones(2, 2).half()
    for name in ("float16", "mixed"):
        with pytest.raises(sc.UnsupportedError, match="cannot compute in float16"):
            sc.set_default_float(name)


@pytest.mark.backends("pytorch")
def test_an_override_of_tf32_gives_back_each_of_pytorchs_switches(bkd):
    backends = bkd.torch.backends
    if not hasattr(backends, "fp32_precision"):
        pytest.skip("This PyTorch has only the older switches.")
    kinds = backends.cuda.matmul, backends.mkldnn.matmul, backends.cudnn.conv, backends.cudnn.rnn
    held, backends.cudnn.conv.fp32_precision = backends.cudnn.conv.fp32_precision, "tf32"
    try:
        before = [kind.fp32_precision for kind in kinds]
        with sc.override(tf32=True):
            assert {kind.fp32_precision for kind in kinds} == {"tf32"}
        assert [kind.fp32_precision for kind in kinds] == before
    finally:
        backends.cudnn.conv.fp32_precision = held


@pytest.mark.backends("pytorch")
def test_tf32_beside_pytorchs_other_switches(sandbox):
    code = """
    import json, torch, sciconfig as sc
    torch.set_float32_matmul_precision("medium")
    with sc.override(tf32=False):
        found = [torch.get_float32_matmul_precision()]
    found.append(torch.get_float32_matmul_precision())
    torch.backends.fp32_precision = "tf32"
    sc.configure(tf32=False)
    kinds = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    print(json.dumps(found + [kind.fp32_precision for kind in kinds]))
    """
    assert sandbox.json(code, DDE_BACKEND="torch") == ["highest", "medium", "ieee", "ieee", "ieee"]


@pytest.mark.slow
@pytest.mark.backends("tensorflow.compat.v1")
def test_a_refusal_at_the_load_leaves_the_graph_mode_layers(sandbox):
    code = """
    import json, sciconfig as sc
    from support import refusal
    refusal(sc.enable_xla_jit)
    sc.set_default_float("float64")
    tf = sc.backend.tf
    tf.layers.dense(sc.backend.ones([1, 2]), 1)
    print(json.dumps([v.dtype.base_dtype.name for v in tf.trainable_variables()]))
    """
    assert sandbox.json(code, DDE_BACKEND="tf1") == ["float64"] * 2
