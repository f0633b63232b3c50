"""Reads from a jaxpr whether its function mixes rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from sciconfig._backends.contract.recording import Verdict
from sciconfig._backends.shared import row_labels as lb
from sciconfig._backends.shared.row_labels import Labels

_ELEMENTWISE = frozenset(
    """
    abs acos acosh add add_any asin asinh atan atan2 atanh bessel_i0e bessel_i1e cbrt ceil clamp
    complex conj convert_element_type copy cos cosh device_put digamma div erf erf_inv erfc exp exp2
    expm1 floor igamma igammac imag integer_pow lgamma log log1p logistic max min mul name neg
    nextafter polygamma pow real reduce_precision regularized_incomplete_beta rem round rsqrt
    select_n sharding_constraint sign sin sinh sqrt square sub tan tanh zeta
    sciconfig_per_sample sciconfig_substitute
    """.split()
)
_COMPARISONS = "eq ne lt le gt ge and or not is_finite".split()
_MARKERS = ("sciconfig_detach", "sciconfig_attach")
_CALLS = ("jit", "pjit", "closed_call", "core_call", "checkpoint", "remat", "remat2")
_MATRICES = "cholesky eig eigh geqrf householder_product lu qr svd triangular_solve".split()
#: Gives the numbers of a variable, or None if they are not known yet.
_Known = Callable[[], Any]


def bind(equation: Any, values: Sequence[Any], **changes: Any) -> list[Any]:
    primitive = equation.primitive
    found = primitive.get_bind_params({**equation.params, **changes})
    # Older versions give the inner functions apart from the parameters.
    inner, params = found if isinstance(found, tuple) else ((), found)
    with equation.ctx.manager:
        results = primitive.bind(*inner, *values, **params)
    return list(results) if primitive.multiple_results else [results]


def is_data(variable: Any) -> bool:
    return bool(jnp.issubdtype(getattr(variable.aval, "dtype", bool), jnp.inexact))


class _Constants:
    """The numbers of a jaxpr's variables, worked out when an op needs its indices."""

    def __init__(self, closed: Any, arguments: Sequence[_Known]) -> None:
        self._jaxpr = getattr(closed, "jaxpr", closed)
        self._values = dict(zip(self._jaxpr.constvars, getattr(closed, "consts", ())))
        self._arguments = dict(zip(self._jaxpr.invars, arguments))
        self._makers: dict[Any, Any] = {}

    def of(self, variable: Any) -> Any:
        if isinstance(variable, Literal):
            return variable.val
        if variable in self._arguments:
            return self._arguments[variable]()
        if variable not in self._values:
            self._makers = self._makers or {y: e for e in self._jaxpr.eqns for y in e.outvars}
            equation = self._makers.get(variable)
            # Indices that come from floats are data, and may be others at the next call.
            if equation is None or equation.effects or any(map(is_data, equation.invars)):
                return None
            values = [self.of(x) for x in equation.invars]
            found: list[Any] = [None] * len(equation.outvars)
            if not any(x is None for x in values):
                with jax.ensure_compile_time_eval():
                    found = bind(equation, values)
            self._values.update(zip(equation.outvars, found))
        value = self._values[variable]
        return None if isinstance(value, jax.core.Tracer) else value

    def later(self, variable: Any) -> _Known:
        return lambda: self.of(variable)


class _JaxprRowTracker(lb.RowTracker):
    def run(self, closed: Any, given: Sequence[Labels], known: Sequence[_Known] = ()) -> list[Any]:
        jaxpr, constants = getattr(closed, "jaxpr", closed), _Constants(closed, known)
        held = dict(zip(jaxpr.invars, given))

        def read(variables: Any) -> list[Labels]:
            return [None if isinstance(x, Literal) else held.get(x) for x in variables]

        for equation in jaxpr.eqns:
            xs, name = read(equation.invars), equation.primitive.name
            if name in ("stop_gradient", "sciconfig_detach") or all(x is None for x in xs):
                continue
            if any(map(is_data, equation.outvars)):
                ys = self._several(equation, xs, constants) or [self._one(equation, xs, constants)]
                for i, y in enumerate(equation.outvars):
                    if is_data(y):
                        found = ys[i % len(ys)]
                        is_lost = isinstance(found, int)
                        held[y] = self.unknown(y.aval.ndim) if is_lost else found
        return read(jaxpr.outvars)

    def _several(self, equation: Any, xs: list[Labels], constants: _Constants) -> Any:
        """For the ops that may have several results."""
        name, params = equation.primitive.name, equation.params
        known = [constants.later(x) for x in equation.invars]
        if name in _CALLS:
            return self.run(params.get("jaxpr") or params["call_jaxpr"], xs, known)
        if name in ("custom_jvp_call", "sciconfig_attach"):
            return self._by_tangents(equation, xs, known)
        if name == "cond":
            results = [self.run(branch, xs[1:], known[1:]) for branch in params["branches"]]
            return [self.merge(name, each) for each in zip(*results)]
        if name == "scan" and "num_carry" in params:
            return self._scan(equation, xs, known)
        if name == "while":
            start, count = params["cond_nconsts"], params["body_nconsts"]
            fixed, carry = xs[start : start + count], xs[start + count :]
            while True:
                after = self.run(params["body_jaxpr"], [*fixed, *carry])
                after = [self.merge(name, pair) for pair in zip(carry, after)]
                if all(map(np.array_equal, carry, after)):
                    return carry
                carry = after
        if name == "sort":
            return [self.reduce(name, x, [params["dimension"]]) for x in xs]
        if name == "optimization_barrier":
            return xs
        if name in ("split", "unstack"):
            axis, shape = params["axis"], equation.invars[0].aval.shape
            ends = np.cumsum([0, *params.get("sizes", [1] * shape[axis])])
            parts = [
                self._sliced(name, xs[0], shape, {axis: slice(*pair)})
                for pair in zip(ends, ends[1:])
            ]
            return parts if name == "split" else [part.squeeze(axis) for part in parts]
        if name in _MATRICES or name == "custom_linear_solve":
            return self._matrices(equation, xs)
        return None

    def _matrices(self, equation: Any, xs: list[Labels]) -> Any:
        """Each matrix of a stack is on its own."""
        name, params = equation.primitive.name, equation.params
        if name == "custom_linear_solve":
            counts = params["const_lengths"]
            start, b = counts.matvec + counts.vecmat, xs[sum(counts) :]
            found = self.run(params["jaxprs"].solve, [*xs[start : start + counts.solve], *b])
            product = self.run(params["jaxprs"].matvec, [*xs[: counts.matvec], *found[: len(b)]])
            again = self.run(params["jaxprs"].solve, [*xs[start : start + counts.solve], *product])
            return [self.merge(name, pair) for pair in zip(found, again)]
        stack = equation.invars[0].aval.ndim - 2
        if name == "triangular_solve":
            axis = stack + (not params["left_side"])
            return [
                self.merge(
                    name,
                    [
                        self.reduce(name, xs[0], [stack, stack + 1]),
                        self.reduce(name, xs[1], [axis]),
                    ],
                )
            ]
        parts = [self.reduce(name, x, range(stack, x.ndim), False) for x in xs if x is not None]
        each = self.merge(name, parts)
        return [each.reshape(each.shape + (1,) * (y.aval.ndim - stack)) for y in equation.outvars]

    def _by_tangents(self, equation: Any, xs: list[Labels], known: list[_Known]) -> Any:
        """A rule of its own need not reach the rows that the function does."""
        places = [i for i, x in enumerate(xs) if x is not None]

        def jvp_fn(values: list[Any], tangents: list[Any]) -> Any:
            def function(*varied: Any) -> Any:
                swapped = dict(zip(places, varied))
                ys = bind(equation, [swapped.get(i, x) for i, x in enumerate(values)])
                return [y if is_data(v) else 0.0 for y, v in zip(ys, equation.outvars)]

            return jax.jvp(function, [values[i] for i in places], tangents)[1]

        body = equation.params.get("call_jaxpr")
        if body is not None and _is_elementwise(body, equation):
            return [self.merge("custom_jvp", xs, equation.outvars[0].aval.ndim)]
        likes = [jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in equation.invars]
        closed = jax.make_jaxpr(jvp_fn)(likes, [likes[i] for i in places])
        return self.run(closed, [None] * len(xs) + [xs[i] for i in places], known)

    def _scan(self, equation: Any, xs: list[Labels], known: list[_Known]) -> Any:
        params = equation.params
        start, count, length = params["num_consts"], params["num_carry"], params["length"]
        carry, inputs, steps = xs[start : start + count], xs[start + count :], []
        is_even = not any(lb.changes(x, [0]) for x in inputs)
        self._movers += [] if is_even else ["scan"]
        for i in range(length)[:: -1 if params["reverse"] else 1]:
            row = [x if x is None else np.asarray(x[i % len(x)]) for x in inputs]
            found = self.run(params["jaxpr"], [*xs[:start], *carry, *row], known[:start])
            steps.append(found[count:])
            before, carry = carry, found[:count]
            if is_even and all(map(np.array_equal, before, carry)):
                steps += steps[-1:] * (length - len(steps))
                break
        stacked = []
        for k, y in enumerate(equation.outvars[count:]):
            blank = lb.uniform(lb.NONE, y.aval.ndim - 1)
            column = [blank if step[k] is None else step[k] for step in steps] or [blank]
            whole = np.stack(np.broadcast_arrays(*column))
            stacked.append(lb.compact(whole[:: -1 if params["reverse"] else 1]))
        return [*carry, *stacked]

    def _sliced(self, name: str, x: Labels, shape: Any, keys: dict[int, slice]) -> Labels:
        cut = {i: key for i, key in keys.items() if x.shape[i] > 1}
        cut = {i: key for i, key in cut.items() if key.indices(shape[i]) != (0, shape[i], 1)}
        key = tuple(cut.get(i, slice(None)) for i in range(len(shape)))
        return self.move(name, lambda a: a[key], [(x, shape)], list(cut)) if cut else x

    def _one(self, equation: Any, xs: list[Labels], constants: _Constants) -> Labels:
        name, params, x = equation.primitive.name, equation.params, xs[0]
        new = equation.outvars[0].aval.shape
        if name in _ELEMENTWISE:
            return self.merge(name, xs, len(new))
        shapes = [getattr(each.aval, "shape", ()) for each in equation.invars]
        old, pairs = shapes[0], list(zip(xs, shapes))
        if name == "dot_general":
            (summed, batch), rest = params["dimension_numbers"], []
            axes: list[list[Any]] = [[(k, i) for i in range(len(shapes[k]))] for k in (0, 1)]
            for k in (0, 1):
                rest += [a for a in axes[k] if a[1] not in (*summed[k], *batch[k])]
                for place, i in enumerate(batch[k]):
                    axes[k][i] = place
            return self.contract(name, list(zip(xs, axes)), [*range(len(batch[0])), *rest])
        if name == "broadcast_in_dim":
            lengths = dict(zip(params["broadcast_dimensions"], x.shape))
            return x.reshape([lengths.get(i, 1) for i in range(len(new))])
        if name in ("reduce_sum", "reduce_prod", "reduce_max", "reduce_min"):
            return self.reduce(name, x, params["axes"], keep=False)
        if name in ("cumsum", "cumprod", "cummax", "cummin", "cumlogsumexp", "top_k"):
            return self.reduce(name, x, [params.get("axis", -1)])
        if name == "fft":
            return self.reduce(name, x, range(-len(params["fft_lengths"]), 0))
        if name == "transpose":
            return x.transpose(params["permutation"])
        if name == "squeeze":
            return x.squeeze(tuple(params["dimensions"]))
        if name == "reshape" and params["dimensions"] is None:
            return lb.reshaped(x, old, new)
        if name == "slice":
            steps = params["strides"] or (1,) * len(old)
            keys = map(slice, params["start_indices"], params["limit_indices"], steps)
            return self._sliced(name, x, old, dict(enumerate(keys)))
        if name == "rev":
            return self._sliced(name, x, old, dict.fromkeys(params["dimensions"], np.s_[::-1]))
        if name in ("concatenate", "stack"):
            axis = params.get("dimension", params.get("axis"))
            if name == "stack":
                lifted = (*old[:axis], 1, *old[axis:])
                pairs = [(a if a is None else np.expand_dims(a, axis), lifted) for a in xs]
            return self.move(name, lambda *parts: np.concatenate(parts, axis), pairs, [axis])
        if name == "tile":
            reps = [n if x.shape[i] > 1 else 1 for i, n in enumerate(params["reps"])]
            return np.tile(x, reps)
        if name == "pad" and xs[1] is None:
            return self._padded(x, old, params["padding_config"])
        if name == "conv_general_dilated" and xs[1] is None and params["batch_group_count"] == 1:
            given, _, result = params["dimension_numbers"]
            each = self.reduce(name, x, given[1:])
            return each.reshape([-1 if i == result[0] else 1 for i in range(len(new))])
        if name.startswith("reduce_window_"):
            return self.reduce(
                name,
                x,
                [i for i, n in enumerate(params["window_dimensions"]) if n > 1 or old[i] != new[i]],
            )
        if name in ("gather", "dynamic_slice", "dynamic_update_slice") or name[:7] == "scatter":
            return self._indexed(equation, pairs, constants)
        return lb.UNKNOWN

    def _padded(self, x: Labels, shape: Any, config: Any) -> Labels:
        axes = [i for i, each in enumerate(config) if any(each)]

        def pad(a: Labels) -> Labels:
            for i in axes:
                low, high, gap = config[i]
                inner = max(shape[i] * (gap + 1) - gap, 0)
                place = np.arange(low + inner + high) - low
                is_entry = (place >= 0) & (place < inner) & (place % (gap + 1) == 0)
                a = np.insert(a, shape[i], lb.NONE, i)
                a = a.take(np.where(is_entry, place // (gap + 1), -1), i)
            return a

        return self.move("pad", pad, [(x, shape)], axes) if axes else x

    def _indexed(self, equation: Any, pairs: list[Any], constants: _Constants) -> Labels:
        """JAX does these to the labels themselves, with zeros for indices that are not known."""
        name, params = equation.primitive.name, equation.params
        (x, shape), new = pairs[0], equation.outvars[0].aval.shape
        numbers = params.get("dimension_numbers")
        if name == "gather":
            axes = [i for i in numbers.start_index_map if params["slice_sizes"][i] < shape[i]]
        elif numbers is not None:
            axes = list(numbers.scatter_dims_to_operand_dims)
        else:
            part = new if name == "dynamic_slice" else pairs[1][1]
            axes = [i for i, n in enumerate(part) if n < shape[i]]
        is_read = name in ("gather", "dynamic_slice")
        is_batched = bool(getattr(numbers, "operand_batching_dims", ()))
        if is_read and not lb.changes(x, axes) and not is_batched and x.max() < lb.UNKNOWN:
            dropped = numbers.collapsed_slice_dims if numbers else ()
            sizes = params["slice_sizes"]
            if all(x.shape[i] in (1, n) for i, n in enumerate(sizes)):
                places = numbers.offset_dims if numbers else range(len(new))
                lengths = dict(zip(places, x.squeeze(tuple(dropped)).shape))
                return x.reshape([lengths.get(i, 1) for i in range(len(new))])
        is_known = all(is_data(v) or constants.of(v) is not None for v in equation.invars)
        values = []
        for variable, (labels, lengths) in zip(equation.invars, pairs):
            if is_data(variable):
                if is_read and not is_known:
                    labels = self.pick(name, labels, axes, is_gather=name == "gather")
                values.append(lb.expanded(labels, lengths, range(len(lengths))))
            else:
                value = constants.of(variable)
                values.append(np.zeros(lengths, variable.aval.dtype) if value is None else value)
        if lb.changes(x, axes) or not is_read:
            self._movers.append(name)
        with jax.ensure_compile_time_eval():
            if is_read:
                fill = {"fill_value": lb.NONE} if name == "gather" else {}
                return lb.compact(np.asarray(bind(equation, values, **fill)[0]))
            blank = np.full(shape, lb.NONE, np.int32)
            if numbers is None:
                written = np.asarray(bind(equation, [blank, *values[1:]])[0])
                ends = [written, written]
            else:
                where, updates, mode = values[1], values[2], params["mode"]
                low = np.where(updates == lb.NONE, lb.MIXED, updates).astype(np.int32)
                top = np.asarray(jax.lax.scatter_max(blank, where, updates, numbers, mode=mode))
                least = jax.lax.scatter_min(top, where, low, numbers, mode=mode)
                ends = [top, np.asarray(least)]
        written = self.merge(name, [lb.compact(each) for each in ends])
        if not is_known:
            self.unknown(0)
            return self.merge(name, [x, np.minimum(self.pick(name, written, axes), lb.UNKNOWN)])
        if name in ("scatter", "dynamic_update_slice"):
            return lb.compact(np.where(written > lb.NONE, written, values[0]))
        return self.merge(name, [x, written])


def reads_all(jaxpr: Any) -> bool:
    """Whether a function uses each argument. That of ``custom_vjp`` only copies the results."""
    equations = [each for each in jaxpr.eqns if each.primitive.name not in _MARKERS]
    read = {id(x) for equation in equations for x in equation.invars}
    detached = [each for each in jaxpr.eqns if each.primitive.name == "sciconfig_detach"]
    read |= {id(each.invars[0]) for each in detached if id(each.outvars[0]) in read}
    return all(id(x) in read for x in jaxpr.invars)


def _is_elementwise(closed: Any, call: Any) -> bool:
    """Whether a function acts on each entry alone, and reads all its arguments."""
    if len(call.outvars) != 1 or not reads_all(closed.jaxpr):
        return False
    for equation in closed.jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name in ("jit", "pjit", "custom_jvp_call"):
            is_kept = _is_elementwise(params.get("jaxpr") or params["call_jaxpr"], equation)
        else:
            is_scalar = not any(x.aval.shape for x in equation.invars)
            is_kept = is_scalar or name in _ELEMENTWISE or name in (*_COMPARISONS, *_MARKERS)
        if not is_kept:
            return False
    return True


def verdict(closed: Any) -> Verdict:
    """Of a jaxpr from one matrix to another."""
    reading = _JaxprRowTracker(closed.jaxpr.invars[0].aval.shape[0])
    return reading.verdict(reading.run(closed, [reading.points])[0])
