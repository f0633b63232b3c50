"""Refuses a function that mixes rows, for which the derivatives at points would be wrong.

A backend with a graph reads the answer from it. On the others, the forms and shapes of the record
prove it for the usual ops. What is left open is put to an exact test, by reverse passes: the
cotangent of some rows must leave the gradient of all others exactly zero. An eager backend does
that once for each sequence of calls, and a compiled function at each run, where all
that it can do is to give NaN.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import nullcontext
from numbers import Integral
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Rule
from sciconfig._backends.contract.recording import Node, Recording, Verdict, value_of
from sciconfig._ops.native import native
from sciconfig._ops.operands import dtype_of, is_inexact, tensor, tensor_types
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.nested import MixesRows
from sciconfig._transforms.onepass import reader
from sciconfig._transforms.onepass.outline import Outline

_ELEMENTWISE = frozenset("same add subtract negative multiply divide elementwise power".split())
#: Ops that are elementwise, though one pass has no rule for them or takes them as linear.
_BY_ENTRY = frozenset(
    "where masked_fill cast to float double clone contiguous copy real imag conj dropout".split()
)
#: They keep the order of the entries.
_RESHAPING = frozenset("reshape view flatten unflatten squeeze unsqueeze expand_dims".split())
_TAKING = frozenset("take index_select gather".split())
#: What these do along their axis may depend on the values, so no test of it holds for others.
_BY_VALUE = frozenset("sort msort argsort topk top_k cummax cummin".split())
_REDUCING = frozenset("sum mean prod max min amax amin median logsumexp".split())
_JOINING = frozenset("cat concat concatenate concatenate_args stack".split())
#: They act along the axes that are among their arguments.
_ALONG_AXES = (_BY_VALUE | _REDUCING | _JOINING).union(
    "cumsum flip gather index_select take_along_axis take_along_dim".split(),
    "split split_with_num chunk unbind".split(),
)
#: The signatures of the runs that passed the test.
_passed: set[Hashable] = set()
_MOST_KEPT = 1024


def _leaves(x: Any, depth: int = 6) -> Iterator[Any]:
    """What an argument is made of. A rule keeps its axes and indices in its closure."""
    if isinstance(x, Rule):
        yield from (each for each in _leaves(x.vjp, depth) if isinstance(each, CodeType))
        parts = [x.name, x.function]
    elif isinstance(x, (list, tuple)):
        parts = list(x)
        yield f"{len(x)} items"
    elif isinstance(x, dict):
        parts = list(x.items())
    elif isinstance(x, slice):
        parts = [x.start, x.stop, x.step]
    elif isinstance(x, functools.partial):
        parts = [x.func, x.args, x.keywords]
    elif isinstance(x, FunctionType):
        yield x.__code__
        parts, depth = [_contents(cell) for cell in x.__closure__ or ()], depth - 2
    else:
        parts = []
        yield x
    for part in parts if depth > 0 else ():
        yield from _leaves(part, depth)


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _sources(node: Node) -> list[Node]:
    if node.form != "unknown":
        return node.parents()
    return [x for x in _leaves(node.call[1:]) if type(x) is Node] if node.call else []


def _shape(node: Node) -> tuple[int, ...]:
    """It is empty for what is no tensor, as a few of autograd's values are."""
    return tuple(getattr(node.value, "shape", ()))


def _has_rows(shape: Sequence[int], count: int) -> bool:
    return bool(shape and shape[0]) and shape[0] % count == 0


def _has_own_rule(node: Node) -> bool:
    """It may be a user's, whose name says nothing."""
    return node.form == "unknown" and node.detail is not None


def _is_elementwise(node: Node) -> bool:
    is_named = node.name in _BY_ENTRY and bool(node.call)
    return node.form in _ELEMENTWISE or (is_named and not _has_own_rule(node))


def _is_index(x: Any) -> bool:
    is_array = type(x) in tensor_types or isinstance(x, np.ndarray)
    return is_array and not is_inexact(dtype_of(x))


def _takes_within_rows(node: Node, before: int, after: int) -> bool:
    """Of a gather from a vector, with so many entries to a row. Sorting is made of one."""
    indices = {id(x): x for x in _leaves(node.call) if _is_index(x)}
    if len(indices) != 1:
        return False
    with _unobserved():
        found = np.ravel(_read(*indices.values()))
    return np.array_equal(found // before, np.arange(_shape(node)[0]) // after)


def _keeps_rows(node: Node, sources: Sequence[Node], count: int) -> bool:
    """Whether each row of the node is sure to come from that row of its sources alone.

    A row is one of ``count`` equal runs along the first axis.
    """
    new, form, name = _shape(node), node.form, node.name
    olds = [_shape(source) for source in sources]
    if form in _ELEMENTWISE and olds == [new] and _has_rows(new, count):  # As most are.
        return True
    if not olds or _has_own_rule(node) or not all(_has_rows(each, count) for each in (new, *olds)):
        return False
    if name in _RESHAPING and form != "unknown":
        return True
    rank = len(olds[0])
    if name in _TAKING and rank == len(new) == 1:
        return _takes_within_rows(node, olds[0][0] // count, new[0] // count)
    if any(old[0] != new[0] for old in olds):
        return False
    if _is_elementwise(node):
        return all(len(old) == len(new) for old in olds)
    if form in ("dense", "columns"):
        return rank > 1
    if form == "softmax":
        return bool(node.detail % rank)
    if name == "index":  # Of every row. Index arrays that stand apart would move to the front.
        return new[0] not in (*new[1:], *olds[0][1:])
    if name in ("matmul", "__matmul__", "bmm") and len(new) > 2:
        return all(len(old) == len(new) for old in olds)
    if name in _ALONG_AXES and node.call:
        rank = max(rank, len(new))
        numbers = [x for x in _leaves(node.call) if type(x) is not bool and isinstance(x, Integral)]
        is_flattened = name == "cumsum" and rank != len(new)
        return bool(numbers) and not is_flattened and {0, -rank}.isdisjoint(numbers)
    return False


def _frontier(output: Node, count: int) -> list[Node]:
    """The last nodes on each way to the output that are not sure to keep rows apart."""
    pending, seen, found = [output], {output}, []
    while pending:
        node = pending.pop()
        if node.form != "input":
            sources = _sources(node)
            if _keeps_rows(node, sources, count):
                pending += [source for source in sources if source not in seen]
                seen.update(sources)
            else:
                found.append(node)
    return found


def _behind(nodes: Sequence[Node]) -> list[Node]:
    found = dict.fromkeys(nodes)
    pending = list(found)
    while pending:
        fresh = [x for x in dict.fromkeys(_sources(pending.pop())) if x not in found]
        found.update(dict.fromkeys(fresh))
        pending += fresh
    return [node for node in found if node.form != "input"]


def _is_open(node: Node, count: int) -> bool:
    """Whether the op itself, given rows that are apart, may mix them."""
    sources = _sources(node)
    if _is_elementwise(node) or not all(_has_rows(_shape(x), count) for x in sources):
        return False
    return not _keeps_rows(node, sources, count)


def _is_statistic(node: Node, count: int) -> bool:
    """Whether it may reduce the rows of a tensor that no op is known to have rearranged."""
    if node.name not in _REDUCING or _has_own_rule(node) or not _is_open(node, count):
        return False
    doubts = [doubt for source in _sources(node) for doubt in _frontier(source, count)]
    return bool(_sources(node)) and all(x.form == "unknown" and _shape(x)[1:] for x in doubts)


def _depends_on_values(node: Node, count: int) -> bool:
    """Whether a test that this op passes may fail for other values of the same shapes."""
    if node.name in _BY_VALUE:
        return not _keeps_rows(node, _sources(node), count)
    # One value is offered to all the rows, which may pass it over for now, as ``where`` does.
    is_offered = node.name not in _JOINING and count in _shape(node)
    shapes = [_shape(x) for x in _sources(node) if is_offered and hasattr(x.value, "shape")]
    return any(all(n % count for n in shape) for shape in shapes)


def _unobserved() -> Any:
    return getattr(reader.recorder(), "unobserved", nullcontext)()


def _read(x: Any) -> Any:
    """Its numbers, or None if they are not known yet."""
    read = getattr(reader.recorder(), "read", None)
    if read is not None or isinstance(x, np.ndarray):
        return x if isinstance(x, np.ndarray) else read(x)  # type: ignore[misc]
    return None if active.is_traced(x) else ops.to_numpy(x)


def _signature(nodes: Sequence[Node], count: int, unseen: Hashable) -> Hashable:
    """All that decides which entries the calls bring together."""
    places = {node: i for i, node in enumerate(nodes)}

    def describe(x: Any) -> Any:
        if type(x) is Node:
            return places.get(x), _shape(x)
        if _is_index(x):
            return tuple(x.shape), hash(_read(x).tobytes())
        if type(x) in tensor_types or isinstance(x, np.ndarray):
            return tuple(x.shape)
        is_plain = x is None or x is Ellipsis or isinstance(x, (Integral, str, CodeType))
        return (type(x), x) if is_plain else (type(x), getattr(x, "__name__", None))

    found: list[Hashable] = [count, unseen]
    for node in nodes:
        sources = _sources(node)
        is_sure = node.name in _ALONG_AXES | _TAKING and _keeps_rows(node, sources, count)
        is_sure = is_sure or _is_elementwise(node)
        # A mask, or an index into each row, may be another at each call.
        parts = [x for x in _leaves(node.call) if not is_sure or isinstance(x, (Node, Integral))]
        found.append((node.name, _shape(node), *map(describe, parts)))
    return tuple(found)


def _subsets(x: Any) -> list[Any]:
    """Masks ``(N, 1)``, so that for any two rows, one holds the first and not the second.

    They are the bits of each row's number, and those of its count of zero bits: a Berger code.
    """
    count = ops.shape(x)[0]
    bits = 31 if count is None else (count - 1).bit_length()
    rest = np.arange(count)[:, None] if count else None
    if rest is None:
        rest = native.cumsum(ops.cast(ops.ones_like(x[:, :1]), "int32"), 0) - 1
    digits = [rest // 2**i % 2 for i in range(bits)]
    zeros = bits - sum(digits)
    digits += [zeros // 2**i % 2 for i in range(bits.bit_length())]
    return [tensor(each > 0, "bool", x) for each in digits]


def _for_rows_of(mask: Any, y: Any) -> Any:
    length, count = ops.shape(y)[0], ops.shape(mask)[0]
    if length != count and None not in (length, count):
        mask = native.broadcast_to(mask, (count, length // count))
    return native.reshape(mask, (-1,) + (1,) * (len(y.shape) - 1))


def _leaks(vjp_fn: Callable[..., Any], ys: Sequence[Any], x: Any, with_nans: bool) -> Any:
    """A tensor that tells whether the cotangent of any row reaches another.

    NaNs pass a weight that is zero for now. Otherwise they are numbers that no sum cancels.
    """
    generator, probes = np.random.default_rng(0), []
    for y in ys:
        shape = [n or 1 for n in ops.shape(y)]
        probe = generator.uniform(1, 2, shape) * (math.nan if with_nans else 1)
        is_complex = dtype_of(y).startswith("complex")
        probe = probe + 1j * generator.uniform(1, 2, shape) if is_complex else probe
        probes.append((tensor(probe, dtype_of(y), x), ops.zeros_like(ops.stop_gradient(y))))

    def is_zero(cotangents: list[Any]) -> Any:
        g, zeros = vjp_fn(cotangents), ops.zeros_like(ops.stop_gradient(x))
        return native.equal(zeros if g is None else ops.stop_gradient(g), zeros)

    # At a singular point, even a cotangent of zero gives NaN.
    is_regular, total = ops.cast(is_zero([zeros for _, zeros in probes]), "int32"), 0
    for mask in _subsets(x):
        cotangents = [native.where(_for_rows_of(mask, off), on, off) for on, off in probes]
        is_spared = is_zero(cotangents) | mask
        total = total + is_regular * (1 - ops.cast(is_spared, "int32"))
    return ops.max(total, (0, 1)) > 0


def _names(nodes: Sequence[Node], count: int) -> str:
    return " or ".join(dict.fromkeys(n.name for n in nodes[::-1] if _is_open(n, count)))


def _of_calls(recording: Recording, x: Any) -> Verdict:
    output, count = recording.output, x.shape[0]
    frontier = _frontier(output, count)
    if not frontier:
        return Verdict(False)
    assert recording.pullback is not None
    with _unobserved():
        nodes = _behind(frontier)
        is_whole = all(node.call for node in nodes)
        seen, unseen = ([], None) if is_whole or not recording.history else recording.history()
        nodes = [node for node in dict.fromkeys([*nodes, *seen]) if node.form != "input"]
        signature = _signature(nodes, count, unseen)
        if signature in _passed:
            return Verdict(False)
        # A rule of the user's may not take NaNs.
        is_ours = is_whole and not any(map(_has_own_rule, nodes))

        def leaks(ends: Sequence[Node]) -> bool:
            assert recording.pullback is not None
            with_nans = is_ours and not active.is_stepwise()
            return bool(_read(_leaks(*recording.pullback(ends), x, with_nans)).any())

        # A statistic of the batch mixes rows even where a zero hides it from the first derivative.
        for node in (node for node in nodes if _is_statistic(node, count)):
            if not leaks(_sources(node)) and (not _has_rows(_shape(node), count) or leaks([node])):
                return Verdict(True, _names(nodes, count))
        # Tested here, no later mask can hide for one call what the next would show.
        if any(map(_is_elementwise, frontier)) or leaks(frontier):
            return Verdict(leaks([output]), _names(nodes, count))
    if not any(_depends_on_values(node, count) for node in nodes):
        if len(_passed) >= _MOST_KEPT:
            _passed.clear()
        _passed.add(signature)
    return Verdict(False)


def _verdict(recording: Recording, x: Any) -> Verdict:
    if type(recording.output) is not Node or ops.shape(x)[0] in (0, 1):
        return Verdict(False)
    return recording.rows() if recording.rows else _of_calls(recording, x)


def is_plain(outline: Outline, x: Any) -> bool:
    """Whether the forms and shapes of an eager record alone prove that it keeps rows apart."""
    if outline.is_repeated and "is_plain" not in outline.memo:
        forms = {node.form for node in outline.nodes} - {"input", "dense", "columns"}
        is_simple = forms <= _ELEMENTWISE and x.shape[0] > 1
        outline.memo["is_plain"] = is_simple and not _frontier(outline.output, x.shape[0])
    return bool(outline.memo.get("is_plain"))


def prove(recording: Recording, x: Any) -> None:
    """Raise ``MixesRows`` unless it is known by now that they do not."""
    mixes, op = _verdict(recording, x)
    if mixes is not False:
        raise MixesRows(op)


def check(recording: Recording, x: Any) -> Any:
    """Raise ``MixesRows``, or give None, or else a factor that will be NaN if rows mix."""
    mixes, op = _verdict(recording, x)
    if mixes is None:
        assert recording.pullback is not None
        vjp_fn, (y,) = recording.pullback([recording.output])
        flag = _leaks(vjp_fn, [y], x, with_nans=False)
        mixes = _read(flag)
        if mixes is None:
            return native.where(flag, *(tensor(n, dtype_of(y), x) for n in (math.nan, 1.0)))
    if mixes:
        raise MixesRows(op)
    return None


def checked(f: Callable[[Any], Any], x: Any) -> Any:
    """``f(x)``, inside a derivative by ``x``."""
    recorder = reader.recorder()
    if recorder is None or ops.shape(x)[0] in (0, 1):
        return f(x)
    recording = reader.record(f, x, is_swept=False)
    factor, y = check(recording, x), value_of(recording.output)
    if y is None:
        y = (recording.replay or f)(x)
    return y if factor is None else y * factor
