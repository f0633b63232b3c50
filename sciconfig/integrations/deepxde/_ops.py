"""The ops whose meaning in DeepXDE is the framework's own, where ours is NumPy's.

Kinks matter here: DeepXDE's hard boundary constraints are differentiated exactly on them.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import sciconfig
from sciconfig import backend as bkd
from sciconfig._util.op_names import OP_NAMES
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._jax_pairs import Pair
from sciconfig.integrations.deepxde._startup import wants_prim
from sciconfig.integrations.deepxde._tape import HostArray

Op = Callable[..., Any]
_ELEMENTWISE = ("abs", "cos", "exp", "lgamma", "sigmoid", "sin", "square", "tanh")
_ACTIVATIONS = ("elu", "gelu", "relu", "selu", "silu")
_TOTALS = ("sum", "prod", "reduce_sum", "reduce_prod")
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
#: The collection of a TensorFlow 1 graph that lists what the script made with ``dde.Variable``.
SCRIPT_VARIABLES = "sciconfig_script_variables"


def _flat_norm(tensor: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """With no axis, TensorFlow and Paddle take a matrix as one long vector."""
    if ord == "euclidean" or (ord == "fro" and axis is None):
        ord = None
    if axis is not None or ord is None:
        return bkd.norm(tensor, ord, axis, keepdims)
    result = bkd.norm(bkd.reshape(tensor, (-1,)), ord)
    return bkd.reshape(result, (1,) * bkd.ndim(tensor)) if keepdims else result


def _along(reduce: Op) -> Op:
    return lambda input_tensor, dim, keepdims=False: reduce(input_tensor, dim, keepdims)


def _with_signed_result(total: Op) -> Op:
    """PyTorch's total of unsigned integers is an int64, and the standard's a uint64."""

    @functools.wraps(total)
    def op(input_tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        x = bkd.as_tensor(input_tensor)
        return total(x.long() if x.dtype == bkd.uint8 else x, *arguments, **keywords)

    op.__module__ = "deepxde.backend"  # Where pickle finds it.
    return op


def _torch() -> dict[str, Op]:
    """The bare functions, which scripts export with ``torch.jit`` and ``torch.fx``."""
    torch = bkd.lib
    return {
        **{name: getattr(torch, name) for name in _ELEMENTWISE},
        **{name: getattr(torch.nn.functional, name) for name in _ACTIVATIONS},
        **{name: _with_signed_result(getattr(bkd, name)) for name in _TOTALS},
    }


def _jax_dtype(dtype: Any) -> Any:
    """Unless float64 is the default, JAX narrows a 64-bit dtype, which ours keep."""
    return None if dtype is None else bkd.lib.dtypes.canonicalize_dtype(dtype)


def _narrowed(y: Any) -> Any:
    if not isinstance(y, bkd.lib.Array) or y.dtype == _jax_dtype(y.dtype):
        return y
    return bkd.as_tensor(y, _jax_dtype(y.dtype))


class JaxVariable:
    """Holds a ``value``, and stands for it as an operand. A model traces those that it trains."""

    #: Makes an array leave its operators to ours.
    __array_ufunc__ = None

    def __init__(self, initial_value: Any, dtype: Any = None) -> None:
        self.value = _narrowed(bkd.as_tensor(initial_value, _jax_dtype(dtype)))

    def __repr__(self) -> str:
        return f"Variable({self.value!r})"

    def __jax_array__(self) -> Any:
        return self.value

    def __getattr__(self, name: str) -> Any:
        if name not in ("shape", "ndim", "dtype"):
            raise AttributeError(f"A Variable has no attribute {name!r}. Its tensor is its value.")
        return getattr(self.value, name)


def _on_values(op: Op) -> Op:
    def value(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(value, x))
        if isinstance(x, (HostArray, Pair)):
            return x.tensor()
        return x.value if isinstance(x, JaxVariable) else x

    @functools.wraps(op)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return _narrowed(op(*value(arguments), **{name: value(x) for name, x in keywords.items()}))

    return call


def _reflected(op: Op) -> Op:
    return lambda right, left: op(left, right)


def _jax() -> dict[str, Op]:
    for name in _ARITHMETIC:
        setattr(JaxVariable, f"__r{name}__", _on_values(_reflected(getattr(operator, name))))
    for name in (*_ARITHMETIC, "neg", "pos", "abs", "lt", "le", "gt", "ge", "getitem"):
        setattr(JaxVariable, f"__{name}__", _on_values(getattr(operator, name)))
    # Most of jax.numpy is jitted, and takes only arrays and trees of them.
    bkd.lib.tree_util.register_pytree_node(
        JaxVariable, lambda variable: ([variable.value], None), lambda _, values: values[0]
    )
    bkd.lib.tree_util.register_pytree_node(
        HostArray, lambda array: ([array.tensor()], None), lambda _, values: values[0]
    )
    ops = {
        **{name: getattr(bkd, name) for name in OP_NAMES["backend"].split()},
        "as_tensor": lambda data, dtype=None: bkd.as_tensor(data, _jax_dtype(dtype)),
        "zeros": lambda shape, dtype=None: bkd.zeros(shape, _jax_dtype(dtype)),
        "shape": lambda input_array: tuple(bkd.shape(input_array)),
        "abs": lambda x: bkd.lib.numpy.abs(bkd.as_tensor(x)),
    }
    ops = {name: _on_values(op) for name, op in ops.items()}
    for name, op in ops.items():  # Where pickle finds it.
        op.__module__, op.__qualname__ = "deepxde.backend", name
    return {**ops, "Variable": JaxVariable}


def _for_any_rank(portable: Op, native: Op) -> Op:
    """Ours checks axes against the rank, which a graph may not know, as after a py_function."""
    tf = bkd.lib

    def op(*arguments: Any, **keywords: Any) -> Any:
        leaves = tf.nest.flatten([arguments, keywords])
        is_unknown = any(isinstance(x, tf.Tensor) and x.shape.rank is None for x in leaves)
        return (native if is_unknown else portable)(*arguments, **keywords)

    return op


def _tensorflow() -> dict[str, Op]:
    tf = bkd.lib

    def Variable(initial_value: Any, dtype: Any = None) -> Any:
        if dtype is None and bkd.backend_name == TF1:
            dtype = sciconfig.default_float()
        elif dtype is None and sciconfig.mixed and isinstance(initial_value, (int, float, list)):
            dtype = "float32"  # As the weights are: an update in float16 is often lost.
        if dtype is None:
            return bkd.Variable(initial_value)
        variable = tf.Variable(bkd.as_tensor(initial_value, dtype))
        if bkd.backend_name == TF1:
            tf.add_to_collection(SCRIPT_VARIABLES, variable)
        return variable

    def as_tensor(data: Any, dtype: Any = None) -> Any:
        if isinstance(data, HostArray):
            data = (data if dtype is None else data.astype(tf.as_dtype(dtype).name)).tensor()
        # TensorFlow mixes no integer types, and its own for Python's ints is int32.
        if dtype is None and all(type(x) is int for x in tf.nest.flatten(data) or [0.0]):
            return tf.convert_to_tensor(data)
        return bkd.as_tensor(data, dtype)

    def norm(tensor: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
        return tf.norm(tensor, ord or "euclidean", axis, keepdims)

    natives = {
        "concat": tf.concat,
        "stack": tf.stack,
        "expand_dims": lambda tensor, axis: tf.expand_dims(tensor, axis),
        "reverse": tf.reverse,
        "roll": lambda tensor, shift, axis: tf.roll(tensor, shift, axis),
        "transpose": lambda tensor, axes=None: tf.transpose(tensor, axes),
        "matmul": lambda x, y: tf.matmul(x, y),
    }
    for name in ("mean", "sum", "prod", "min", "max"):
        natives[f"reduce_{name}"] = getattr(tf, f"reduce_{name}")
        natives[name] = _along(natives[f"reduce_{name}"])
    return {
        **{name: _for_any_rank(getattr(bkd, name), op) for name, op in natives.items()},
        "norm": _for_any_rank(_flat_norm, norm),
        "Variable": Variable,
        "as_tensor": as_tensor,
        "minimum": tf.minimum,
        "elu": tf.nn.elu,
        "selu": tf.nn.selu,
        # Keras's own classes, which pickle with the network.
        "l1_regularization": lambda l1: tf.keras.regularizers.L1(l1),
        "l2_regularization": lambda l2: tf.keras.regularizers.L2(l2),
        "l1_l2_regularization": lambda l1, l2: tf.keras.regularizers.L1L2(l1, l2),
    }


def _paddle() -> dict[str, Op]:
    paddle = bkd.lib
    return {
        "norm": _flat_norm,
        "shape": lambda input_tensor: input_tensor.shape,
        # DeepXDE's AdamW asks for exactly this class.
        "l2_regularization": lambda l2: paddle.regularizer.L2Decay(l2),
        "l1_regularization": lambda l1: paddle.regularizer.L1Decay(l1),
        # Ours count on the prim mode that sciconfig's derivatives turn on, and DeepXDE's do not.
        "elu": paddle.nn.functional.elu,
        "pow": paddle.pow,
        "min": _along(paddle.min),
        "max": _along(paddle.max),
        "reduce_min": paddle.min,
        "reduce_max": paddle.max,
        # Ours have gradient rules in Python, which paddle.jit cannot export.
        "selu": paddle.nn.functional.selu,
        "lgamma": paddle.lgamma,
        # In prim mode, a weight gradient through the derivative of Paddle's own is wrong.
        "minimum": bkd.minimum if wants_prim() else paddle.minimum,
    }


def adapted(backend: str) -> dict[str, Op]:
    """The ops to give DeepXDE in place of those of ``sciconfig.backend``."""
    builders = {"pytorch": _torch, "jax": _jax, "paddle": _paddle}
    return builders.get(backend, _tensorflow)()
