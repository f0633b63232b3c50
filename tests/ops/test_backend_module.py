import inspect
import sys
import types

import pytest
from support import TENSORFLOWS

import sciconfig as sc
from sciconfig._backends.contract.primitives import Primitives
from sciconfig._backends.contract.transforms import Transforms

OPS = """
    is_gpu_available is_tensor shape size ndim to_numpy zeros_like Variable as_tensor from_numpy
    zeros sparse_tensor transpose reshape concat stack expand_dims reverse roll lgamma elu relu gelu
    selu sigmoid silu sin cos exp square abs tanh minimum pow mean sum prod min max reduce_mean
    reduce_sum reduce_prod reduce_min reduce_max norm matmul sparse_dense_matmul l1_regularization
    l2_regularization l1_l2_regularization as_real cast stop_gradient ones ones_like eye where
    maximum clip log sqrt erf softplus sinh cosh atan2 cumsum squeeze broadcast_to solve
"""
LIBRARIES = {
    "numpy": (None, "numpy"),
    "pytorch": ("torch", "torch"),
    "jax": ("jax", "jax"),
    "tensorflow": ("tf", "tensorflow"),
    "tensorflow.compat.v1": ("tf", "tensorflow.compat.v1"),
    "paddle": ("paddle", "paddle"),
}


def test_every_op_is_bound_named_and_documented(bkd):
    assert set(OPS.split()) <= set(bkd.__all__)
    for name in OPS.split():
        op = getattr(bkd, name)
        assert vars(bkd)[name] is op
        assert (op.__name__, bool(op.__doc__), bkd.is_enabled(name)) == (name, True, True)
    assert all(hasattr(bkd, name) for name in dir(bkd))
    assert not bkd.is_enabled("fft")


def test_handles(bkd, backend):
    handle, module = LIBRARIES[backend]
    assert bkd.backend_name == backend
    assert bkd.lib is sys.modules[module]
    for name in ("tf", "torch", "jax", "paddle"):
        assert getattr(bkd, name) is (bkd.lib if name == handle else None)


def test_keywords_are_those_of_deepxde(bkd):
    for name, keywords in {
        "Variable": "initial_value dtype",
        "as_tensor": "data dtype",
        "from_numpy": "np_array",
        "to_numpy": "input_tensor",
        "sparse_tensor": "indices values shape",
        "transpose": "tensor axes",
        "concat": "values axis",
        "roll": "tensor shift axis",
        "pow": "x y",
        "sin": "x",
        "mean": "input_tensor dim keepdims axis",
        "reduce_max": "input_tensor",
        "norm": "tensor ord axis keepdims",
    }.items():
        assert list(inspect.signature(getattr(bkd, name)).parameters) == keywords.split()


def test_a_misspelt_op_gets_a_suggestion():
    with pytest.raises(AttributeError, match="Did you mean 'reduce_mean'"):
        sc.backend.reduce_meen  # noqa: B018


@pytest.mark.not_quick
def test_names_and_decorators_load_nothing(sandbox):
    script = """
        import json, sys
        import sciconfig as sc
        from sciconfig import backend as bkd

        sc.jit(sc.grad(sc.laplacian(abs)))
        sc.tree_map(abs, [1])
        seen = [bkd.backend_name, bkd.torch, bkd.tf, bkd.is_enabled("sin"), hasattr(bkd, "nothing")]
        print(json.dumps([seen, [name for name in ("numpy", "jax") if name in sys.modules]]))
    """
    assert sandbox.json(script, DDE_BACKEND="jax") == [["jax", None, None, True, False], []]


@pytest.mark.slow_on(*TENSORFLOWS)
@pytest.mark.backends("jax", "tensorflow")
def test_binding_the_ops_starts_no_device(sandbox, backend):
    script = """
        import sciconfig as sc
        from sciconfig import backend as bkd
        from sciconfig._transforms import active

        bkd.sin, bkd.float32, active.transforms()
        sc.set_num_threads(1)
    """
    sandbox.python(script, DDE_BACKEND=backend)


@pytest.mark.parametrize(("interface", "lacking"), [(Primitives, "matmul"), (Transforms, "vjp")])
def test_an_incomplete_backend_is_told_what_it_lacks(interface, lacking):
    with pytest.raises(sc.BackendUnavailableError, match=f"half.* lacks .*{lacking}"):
        interface(types.ModuleType("half"))


def test_the_suite_runs_from_the_package(sandbox):
    command = "-m pytest --pyargs sciconfig.testing -q -p no:cacheprovider -k test_dtypes"
    assert "1 passed" in sandbox.run(sys.executable, *command.split(), DDE_BACKEND="numpy").stdout
