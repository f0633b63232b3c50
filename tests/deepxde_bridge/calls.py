"""Calls that a script may make to DeepXDE's backend and config, and what each gives."""

import copy
import pickle
from importlib import import_module

import deepxde as dde
import numpy as np
from deepxde import backend as bkd

FOLDER = bkd.backend_name.replace(".", "_")
UNARY = "lgamma elu relu gelu selu sigmoid silu sin cos exp square abs tanh zeros_like transpose"
REDUCTIONS = "mean sum prod min max"

CALLS = [
    *(f"{name}(x)" for name in UNARY.split()),
    *(f"{name}(x, {axis})" for name in REDUCTIONS.split() for axis in (1, "dim=-1, keepdims=True")),
    *(f"reduce_{name}(x)" for name in REDUCTIONS.split()),
    *(f"norm(x, {ord})" for ord in ("None", "1", "2", "np.inf", "'fro'", "'euclidean'")),
    *(f"as_tensor({data})" for data in ("1", "0.5", "[1, 2]", "[[0.5]]", "[]", "True", "array")),
    *(f"Variable({data})" for data in ("0.5", "[0.5, 1.5]", "array", "1, float32", "0.5, float64")),
    "norm(x, 1, keepdims=True)",
    "norm(x, axis=-1, keepdims=True)",
    "as_tensor(np.float64(0.5))",
    "as_tensor([np.float32(0.5), np.float32(1)])",
    "as_tensor(0, dtype=dde.config.real(lib))",
    "as_tensor([], dtype=float32)",
    "as_tensor(x, int32)",
    "as_tensor(array, float64)",
    "zeros(x.shape, int64)",
    "reduce_sum(as_tensor([200, 100], uint8)) if backend_name == 'pytorch' else None",
    "from_numpy(array)",
    "to_numpy(x).tolist()",
    "zeros(3, dtype=float32)",
    "zeros(0, dtype=float32)",
    "zeros([1, 2], int32)",
    "reverse(x, [0])",
    "roll(x, 1, 1)",
    "reshape(x, [-1, 2])",
    "transpose(x, [1, 0])",
    "expand_dims(x, 0)",
    "concat((x, x), 1)",
    "stack([x, x], axis=-1)",
    "minimum(x, -x)",
    "pow(x, 2)",
    "pow(abs(x), 0.5)",
    "matmul(x, transpose(x))",
    "sparse_dense_matmul(sparse_tensor([[0, 1], [2, 0]], np.float32([2, 3]), (3, 2)), x)",
    "shape(x)",
    "size(x)",
    "ndim(x)",
    "is_tensor(x), is_tensor(array), is_tensor(0.5)",
    "is_gpu_available()",
    "is_enabled('sin'), is_enabled('nothing')",
    "isinstance(Variable(0.5), dde.Variable)",
    "reverse_data_type_dict[data_type_dict['float32']]",
    "lib.__name__",
    "get_preferred_backend()",
    "load_backend(backend_name)",
    "pickle.loads(pickle.dumps(tanh))(x)",
    "pickle.loads(pickle.dumps(l2_regularization(0.5))) is not None",
    "copy.deepcopy(l2_regularization(0.5)) is not None",
    "import_module(f'deepxde.backend.{FOLDER}').sin(x)",
    "import_module(f'deepxde.backend.{FOLDER}.tensor').data_type_dict()['int8'] == int8",
    "callable(import_module('deepxde.backend.set_default_backend').set_default_backend)",
    "callable(dde.backend.set_default_backend)",
    "import_module('deepxde.backend.utils').get_platform()",
    "[h for h in ('tf', 'torch', 'jax', 'paddle') if getattr(dde.backend, h) is lib]",
    "'sqrt' in globals()",
    "dde.real.Real(64)(np).__name__, dde.config.Real(16)(lib) == float16",
    "dde.config.real(np).__name__, dde.config.real.precision, dde.config.default_float()",
    "[getattr(dde.config, n) for n in ('hvd', 'comm', 'rank', 'world_size', 'parallel_scaling')]",
    "[getattr(dde.config, n) for n in ('xla_jit', 'mixed', 'autodiff', 'backend_name')]",
    "[n for n in ('TF_FORCE_GPU_ALLOW_GROWTH',) if import_module('os').environ.get(n) == 'true']",
]

# Inside a graph, on a tensor whose rank is not known.
UNRANKED = [
    "concat([x, x], 1)",
    "stack([x, x], 0)",
    "expand_dims(x, 1)",
    "reverse(x, [0])",
    "roll(x, 1, 0)",
    "matmul(x, transpose(x))",
    "norm(x, axis=1)",
    "minimum(pow(x, 2), silu(relu(x))) + square(tanh(abs(x))) + zeros_like(x)",
    *(f"{name}(x, dim=1) + reduce_{name}(x)" for name in REDUCTIONS.split()),
]


def plain(value):
    """A tensor as its dtype, shape and entries, and anything else as its repr."""
    value = value.value if bkd.backend_name == "jax" and hasattr(value, "value") else value
    if not bkd.is_tensor(value):
        return {"repr": repr(value)}
    if bkd.backend_name == "tensorflow.compat.v1":
        with bkd.tf.Session() as session:
            session.run(bkd.tf.global_variables_initializer())
            array = np.asarray(session.run(value))
    else:
        array = np.asarray(bkd.to_numpy(value))
    return {"repr": f"{array.dtype}{array.shape}", "entries": array.astype(float).ravel().tolist()}


def outcomes(attempt):
    array = np.array([[0.5, -1.5, 2.0], [1.25, 3.0, -0.75]])
    scope = {"array": array, "np": np, "dde": dde, "copy": copy, "pickle": pickle, "FOLDER": FOLDER}
    scope.update(import_module=import_module, x=bkd.as_tensor(array, bkd.float32))
    exec("from deepxde.backend import *", scope)

    def unranked(call):
        traced = bkd.tf.function(
            lambda x: eval(call, scope, {"x": x}), [bkd.tf.TensorSpec(None)], autograph=False
        )
        return plain(traced(scope["x"]))

    found = {call: attempt(lambda call=call: plain(eval(call, scope))) for call in CALLS}
    if bkd.backend_name.startswith("tensorflow"):
        found.update({f"unranked {c}": attempt(lambda c=c: unranked(c)) for c in UNRANKED})
    return found
