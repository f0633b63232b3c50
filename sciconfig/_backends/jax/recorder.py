"""Records a function by tracing it to a jaxpr, and evaluating that one equation at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from sciconfig._backends.contract.recording import Node, Reader, Recording, Verdict, value_of
from sciconfig._backends.jax import _compat
from sciconfig._backends.jax.row_mixing import bind, is_data, reads_all, verdict
from sciconfig._backends.jax.rules import ELEMENTWISE
from sciconfig.errors import ConfigError

FORMS = {
    "add": "add add_any",
    "subtract": "sub",
    "negative": "neg",
    "multiply": "mul",
    "divide": "div",
    "power": "integer_pow",
    "elementwise": """
        abs acos acosh asin asinh atan atanh tan erfc erf_inv exp2 log1p rsqrt cbrt digamma
        polygamma clamp sign rem
    """,
    "linear": """
        broadcast_in_dim slice dynamic_slice dynamic_update_slice gather split unstack tile pad
        reduce_sum select_n convert_element_type copy scatter scatter-add real imag complex fft
    """,
    "bilinear": "dot_general conv_general_dilated",
    "selection": "reduce_max reduce_min sort top_k",
}
_ARITHMETIC = ("add", "subtract", "negative", "multiply", "divide")
#: What else the body of an elementwise function with a derivative of its own may hold.
_POINTWISE = """
    select_n convert_element_type eq ne lt le gt ge and or not is_finite nextafter real imag complex
    bitcast_convert_type shift_right_arithmetic stop_gradient sciconfig_detach sciconfig_attach
""".split()
_INLINED = ("jit", "pjit", "closed_call")


def _is_ordinary(precision: Any) -> bool:
    """Whether a product that names no precision would be at least as exact as this."""
    return precision is None or jax.config.jax_default_matmul_precision in ("highest", "float32")


def _is_pointwise(equation: Any, reader: Reader) -> bool:
    name = equation.primitive.name
    if name in (*_INLINED, "custom_jvp_call"):
        body = equation.params.get("call_jaxpr") or equation.params["jaxpr"]
        return all(_is_pointwise(each, reader) for each in body.jaxpr.eqns)
    if name == "broadcast_in_dim":
        return not equation.invars[0].aval.shape
    form = reader.ops.get(name, ("unknown",))[0]
    return name in _POINTWISE or form in (*_ARITHMETIC, "elementwise", "power")


def _ruled_op(equation: Any) -> str | None:
    """The op whose rule a ``custom_jvp`` call carries, where the trace has kept its name."""
    source = getattr(equation.params["call_jaxpr"].jaxpr.debug_info, "func_src_info", None) or ""
    name = source.partition(" ")[0]
    return name.removeprefix(ELEMENTWISE) if name.startswith(ELEMENTWISE) else None


def _special(name: str, params: Any, operands: Sequence[Any], y: Any) -> Node | None:
    """The forms of an op that keep the gradient sparse."""
    first = value_of(operands[0])
    if name == "integer_pow":
        return Node("power", name, y, operands, params["y"])
    if name in ("convert_element_type", "copy", "sciconfig_per_sample") and y.dtype == first.dtype:
        return Node("same", name, y, operands)
    if name == "custom_jvp_call" and _compat.is_logaddexp(params["call_jaxpr"].jaxpr):
        is_zero = isinstance(operands[1], (float, np.ndarray)) and np.array_equal(operands[1], 0)
        if is_zero:
            return Node("elementwise", name, y, operands[:1], jax.nn.softplus, "softplus")
    if name == "slice" and first.ndim == 2 and len(y) == len(first):
        strides = params["strides"] or (1, 1)
        key = slice(params["start_indices"][1], params["limit_indices"][1], strides[1])
        return Node("columns", name, y, operands, key)
    if (
        name == "dot_general"
        and not isinstance(operands[1], Node)
        and operands[1].ndim == 2
        and params["dimension_numbers"] == (((first.ndim - 1,), (0,)), ((), ()))
        and _is_ordinary(params["precision"])
    ):
        return Node("dense", name, y, operands[:1], lambda: operands[1])
    return None


def _node(equation: Any, operands: Sequence[Any], position: int, y: Any, reader: Reader) -> Node:
    name = equation.primitive.name
    places = [i for i, variable in enumerate(equation.invars) if is_data(variable)]
    # What is read from outside an array is a constant.
    changes = {"fill_value": 0} if name == "gather" else {}

    def repeat(*data: Any) -> Any:
        values = list(operands)
        for i, value in zip(places, data):
            values[i] = jnp.asarray(value, equation.invars[i].aval.dtype)
        return bind(equation, values, **changes)[position]

    form, op_name = reader.ops.get(name, ("unknown", None))
    if form in _ARITHMETIC:
        return Node(form, name, y, operands)
    is_rule = name == "custom_jvp_call" and reads_all(equation.params["call_jaxpr"].jaxpr)
    if is_rule and len(equation.outvars) == 1 and _is_pointwise(equation, reader):
        form, op_name = "elementwise", _ruled_op(equation)
    elif len(places) != {"bilinear": 2, "selection": 1}.get(form, len(places)):
        form = "unknown"
    data, op_name = [operands[i] for i in places], op_name if len(places) == len(operands) else None
    return _special(name, equation.params, operands, y) or Node(
        form, name, y, data, repeat, op_name
    )


def _evaluate(closed: Any, arguments: Sequence[Any], reader: Reader) -> list[Any]:
    jaxpr = closed.jaxpr
    held = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*closed.consts, *arguments)))

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, Literal) else held[variable]

    for equation in jaxpr.eqns:
        name = equation.primitive.name
        operands = [read(variable) for variable in equation.invars]
        varies = name != "stop_gradient" and any(isinstance(x, Node) for x in operands)
        if varies and name in _INLINED:
            results = _evaluate(
                equation.params.get("jaxpr") or equation.params["call_jaxpr"], operands, reader
            )
        else:
            results = [
                _node(equation, operands, i, y, reader)
                if varies and is_data(equation.outvars[i])
                else y
                for i, y in enumerate(bind(equation, [value_of(x) for x in operands]))
            ]
        held.update(zip(equation.outvars, results))
    return [read(variable) for variable in jaxpr.outvars]


def _is_reverse_only(jaxpr: Any) -> bool:
    return any(
        equation.primitive.name.startswith("custom_vjp_call")
        or any(map(_is_reverse_only, jax.tree_util.tree_leaves(list(equation.params.values()))))
        for equation in getattr(jaxpr, "eqns", ())
    )


def _recording(output: Any, replay: Any, f: Callable[[Any], Any], x: Any, closed: Any) -> Recording:
    @functools.cache
    def pullback() -> Any:
        y, vjp_fn = jax.vjp(f, jax.lax.stop_gradient(x))
        return (lambda cotangents: vjp_fn(*cotangents)[0]), [y]

    def rows() -> Verdict:
        found = Verdict(None) if closed is None else verdict(closed)
        if found.mixes is not None:
            return found
        # A reverse pass is made of few kinds of op, whatever the function is made of.
        vjp_fn, ys = pullback()
        return Verdict(verdict(jax.make_jaxpr(vjp_fn)(ys)).mixes)

    return Recording(output, replay, lambda _: pullback(), rows)


def record(f: Callable[[Any], Any], x: Any, reader: Reader) -> Recording:
    # JAX caches a trace by its function, so this one must be new.
    def fresh(x: Any) -> Any:
        # What does not depend on the points stays concrete, as it does in nested derivatives.
        with jax.ensure_compile_time_eval():
            return f(x)

    try:
        closed, layout = jax.make_jaxpr(fresh, return_shape=True)(x)
    except ConfigError:
        raise
    except Exception as error:
        # Code that reads a tensor's values cannot be traced. A real mistake will come up again.
        cause = f"code that raises {type(error).__name__} in a trace"
        return _recording(Node("unknown", cause, None), f, f, x, None)
    tree = jax.tree_util.tree_structure(layout)

    def replay(x: Any) -> Any:
        return tree.unflatten(_evaluate(closed, [x], reader))

    # Evaluating it for the rules, and then for nested derivatives, would repeat the effects.
    effect = Node("unknown", "an op with a side effect", None)
    output = effect if closed.effects else replay(Node("input", "input", x))
    return _recording(output, None if _is_reverse_only(closed) else replay, replay, x, closed)


def split(x: Any, count: int) -> Any:
    return jnp.split(x, count, -1)
