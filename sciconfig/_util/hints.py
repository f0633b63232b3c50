"""The error for a name that a module lacks, with our name for what the user meant."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Iterable

from sciconfig._util.messages import suggest
from sciconfig._util.op_names import OP_NAMES

#: Ours, and what NumPy, SciPy, JAX, PyTorch, TensorFlow or Paddle call the same.
_SYNONYMS = {
    "xp.abs": "absolute fabs",
    "xp.all": "reduce_all",
    "xp.any": "reduce_any",
    "xp.arange": "range",
    "xp.asarray": "array tensor constant as_tensor to_tensor convert_to_tensor from_numpy",
    "xp.astype": "cast to",
    "xp.bitwise_invert": "invert bitwise_not",
    "xp.bitwise_left_shift": "left_shift",
    "xp.bitwise_right_shift": "right_shift",
    "xp.bool": "bool_",
    "xp.broadcast_arrays": "broadcast_tensors",
    "xp.broadcast_to": "expand",
    "xp.clip": "clamp clip_by_value",
    "xp.concat": "concatenate cat hstack vstack append",
    "xp.conj": "conjugate",
    "xp.cumulative_prod": "cumprod",
    "xp.cumulative_sum": "cumsum",
    "xp.divide": "div true_divide",
    "xp.equal": "eq",
    "xp.expand_dims": "unsqueeze",
    "xp.eye": "identity",
    "xp.flip": "reverse fliplr flipud",
    "xp.float16": "half",
    "xp.float32": "float single",
    "xp.float64": "double float_",
    "xp.full": "fill",
    "xp.greater": "gt",
    "xp.greater_equal": "ge",
    "xp.int64": "int int_ long",
    "xp.isin": "in1d",
    "xp.less": "lt",
    "xp.less_equal": "le",
    "xp.matmul": "dot mm bmm mv",
    "xp.max": "amax reduce_max",
    "xp.mean": "average reduce_mean",
    "xp.min": "amin reduce_min",
    "xp.moveaxis": "movedim rollaxis",
    "xp.multiply": "mul",
    "xp.negative": "neg",
    "xp.nonzero": "argwhere flatnonzero",
    "xp.not_equal": "ne",
    "xp.permute_dims": "transpose permute swapaxes",
    "xp.pow": "power float_power",
    "xp.prod": "product reduce_prod",
    "xp.remainder": "mod",
    "xp.repeat": "repeat_interleave",
    "xp.reshape": "view ravel flatten",
    "xp.result_type": "promote_types",
    "xp.round": "around rint",
    "xp.scatter_add": "index_add",
    "xp.stack": "column_stack dstack",
    "xp.subtract": "sub",
    "xp.sum": "reduce_sum",
    "xp.take": "index_select",
    "xp.take_along_axis": "gather take_along_dim",
    "xp.top_k": "topk",
    "xp.trunc": "fix",
    "xp.unique_values": "unique",
    "xp.unstack": "unbind",
    "xp.vecdot": "vdot inner",
    **{f"xp.a{name}": f"arc{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
    "xp.fft.fftn": "fft2",
    "xp.fft.ifftn": "ifft2",
    "xp.fft.irfftn": "irfft2",
    "xp.fft.rfftn": "rfft2",
    "xp.linalg.expm": "matrix_exp",
    "xp.linalg.inv": "inverse",
    "xp.linalg.pinv": "pinverse",
    "xp.linalg.slogdet": "logdet",
    "xp.linalg.solve_triangular": "triangular_solve",
    "xp.linalg.vector_norm": "norm",
    "xp.nn.average_pool": "avg_pool avg_pool1d avg_pool2d avg_pool3d",
    "xp.nn.conv": "conv1d conv2d conv3d convolution conv_general_dilated depthwise_conv",
    "xp.nn.conv_transpose": "conv_transpose1d conv_transpose2d conv_transpose3d conv2d_transpose",
    "xp.nn.max_pool": "max_pool1d max_pool2d max_pool3d",
    "xp.nn.resize": "interpolate upsample",
    "xp.nn.sigmoid": "logistic",
    "xp.nn.silu": "swish",
    "xp.special.digamma": "psi",
    "xp.special.gammaln": "lgamma",
    "xp.special.log_expit": "log_sigmoid logsigmoid",
    "callback": "pure_callback",
    "jit": "compile function",
    "scan": "fori_loop",
    "set_default_float": "set_default_dtype",
    "set_random_seed": "manual_seed set_seed",
    "stop_gradient": "detach no_grad",
    "to_numpy": "numpy asnumpy device_get item tolist",
    "tree_map": "tree tree_util",
    "value_and_grad": "grad_and_value",
    "vmap": "vectorize",
}
#: What to write for names that have no single function here.
_RECIPES = {
    "random rand randn rand_like randn_like randint normal uniform default_rng PRNGKey": (
        "Draw with a key of 'sciconfig.random', or on the host from 'sciconfig.rng(name)'."
    ),
    "allclose isclose array_equal": "Use NumPy's, on 'sciconfig.to_numpy(x)'.",
    "split chunk array_split": "Slice the tensor, or use 'sciconfig.xp.unstack'.",
    "diag": "Use 'sciconfig.xp.linalg.diagonal' to read one, or multiply by 'sciconfig.xp.eye'.",
    "median quantile percentile": "Sort with 'sciconfig.xp.sort', and pick the entries.",
    "nan_to_num nansum nanmean nanmax nanmin": "Mask with 'xp.where(xp.isnan(x), 0, x)'.",
    "leaky_relu": "Write 'xp.where(x > 0, x, 0.01 * x)'.",
    "rsqrt": "Write '1 / xp.sqrt(x)'.",
    "ndarray Array Tensor": "A tensor is the framework's own. Ask 'sciconfig.backend.is_tensor'.",
}
_XP_VALUES = (
    "e inf nan pi newaxis bool int32 int64 float16 float32 float64 complex64 complex128".split()
)


def _path_of(name: str) -> str | None:
    """Where the function of this name is, under ``sciconfig``. An alias is the last choice."""
    for namespace, names in OP_NAMES.items():
        if namespace != "backend" and name in names.split():
            return f"{namespace}.{name}"
    if f"xp.{name}" in OP_NAMES or name in _XP_VALUES:
        return f"xp.{name}"
    for path, names in _SYNONYMS.items():
        if name in names.split():
            return path
    if name in sys.modules["sciconfig"].__all__:
        return name
    return f"backend.{name}" if name in OP_NAMES["backend"].split() else None


def _hint(module: str, name: str, choices: Iterable[str]) -> str:
    for names, recipe in _RECIPES.items():
        if name in names.split():
            return recipe
    path = _path_of(name)
    if path is None:
        choices = list(choices)
        if any(choice.endswith(f"_{name}") for choice in choices):
            return suggest(name, choices).strip()
        # Only a slip of the pen: a looser match is another function, as real is for relu.
        ops = " ".join(names for path, names in OP_NAMES.items() if path != "backend").split()
        close = difflib.get_close_matches(name[:100], [*choices, *ops], 1, 0.8)
        close = close or [choice for choice in choices if sorted(choice) == sorted(name)]
        if not close:
            return ""
        path = (
            f"{module}.{close[0]}".partition(".")[2] if close[0] in choices else _path_of(close[0])
        )
    home, _, ours = f"sciconfig.{path}".rpartition(".")
    return f"Did you mean {ours if home == module else f'{home}.{ours}'!r}?"


def no_attribute(module: str, name: str, choices: Iterable[str]) -> AttributeError:
    """``choices`` are the module's own names, among which a misspelt one is looked for."""
    hint = "" if name.startswith("_") else _hint(module, name, choices)
    error = AttributeError(f"module {module!r} has no attribute {name!r}. {hint}".strip())
    if hint:  # Or a traceback would add Python's own guess, which goes by the spelling alone.
        setattr(error, "name", "")  # noqa: B010
    return error
