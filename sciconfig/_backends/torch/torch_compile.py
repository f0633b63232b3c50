"""``torch_compile``: the whole step is traced to one graph, derivatives included, and compiled.

``torch.compile`` alone cannot go through a second derivative. ``make_fx`` can, since it only
watches the kernels of a real run. For the same reason it would freeze, without a word, whatever
Python did with a tensor's values. So a run that did any such thing is never compiled.
"""

from __future__ import annotations

import threading
from typing import Any

import torch

from sciconfig._backends.contract.transforms import Tensors, Traceable
from sciconfig._backends.torch import _compat
from sciconfig._backends.torch.patches import reads
from sciconfig._util.messages import warn

_READS = "it reads a tensor's values in Python"
_HAZARDS = {
    **dict.fromkeys(("__repr__", "__format__"), _READS),
    "backward": "it calls backward, where it could use sciconfig.grad",
}


class _Thread(threading.local):
    tracing = False


_thread = _Thread()


def is_tracing() -> bool:
    return _thread.tracing


def is_traced(x: Any) -> bool:
    return _thread.tracing and isinstance(x, torch.Tensor)


class _SideEffectMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Notices the calls whose effect no kernel shows."""

    hazard: str | None = None

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.hazard = self.hazard or _HAZARDS.get(getattr(function, "__name__", ""))
        return function(*args, **(kwargs or {}))


def _kernels(graph: Any) -> list[Any]:
    return [node for node in graph.graph.nodes if hasattr(node.target, "tags")]


def _hazard(node: Any) -> str | None:
    if torch.Tag.data_dependent_output in node.target.tags:
        return _READS
    varies = torch.Tag.dynamic_output_shape in node.target.tags
    if node.target is torch.ops.aten.index.Tensor:
        indices = [index.meta.get("val") for index in node.args[1] if index is not None]
        varies = any(x is None or x.dtype in (torch.bool, torch.uint8) for x in indices)
    return f"the shape that {node.target} gives depends on a tensor's values" if varies else None


def _has_effect(node: Any) -> bool:
    random = torch.Tag.nondeterministic_seeded in node.target.tags
    return random or _compat.is_mutating(node.target)


def _first_run(f: Traceable, xs: Tensors) -> tuple[tuple[Tensors, Any], Traceable]:
    """The results of ``f(xs)``, and the function to call from now on."""
    watch, results = _SideEffectMode(), []

    def flat(*xs: Any) -> Tensors:
        # On a GPU the backward pass would run in another thread.
        with watch, reads.note_reads, torch.autograd.set_multithreading_enabled(False):
            results.append(f(list(xs)))
        return results[0][0]

    # The tracer knows a tensor by its identity, and the next call may pass two different ones.
    distinct = [x.view_as(x) if any(x is y for y in xs[:i]) else x for i, x in enumerate(xs)]
    _thread.tracing, reads.thread.has_read = True, False
    try:
        graph = _compat.make_fx_allowing_reads(flat)(*distinct)
    finally:
        _thread.tracing = False
    ys, static = results.pop()
    hazard = _READS if reads.thread.has_read else watch.hazard
    hazard = hazard or next(filter(None, map(_hazard, _kernels(graph))), None)
    if torch.is_grad_enabled() and any(y.requires_grad for y in ys):
        hazard = hazard or "its result needs a gradient, which only a grad inside jit can take"
    if hazard:
        warn(f"torch_compile leaves {f.__name__} uncompiled, because {hazard}.")
        return (ys, static), f
    for node in _kernels(graph):  # PyTorch 2.1 cannot compile their own op for a new constant.
        if node.target is torch.ops.aten.lift_fresh_copy.default:
            node.target = torch.ops.aten.clone.default
    graph.recompile()
    # The options keep the random numbers those of an uncompiled run.
    compiled = torch.compile(graph, dynamic=False, options={"fallback_random": True})

    def call(xs: Tensors) -> tuple[Tensors, Any]:
        with torch.no_grad():
            return list(compiled(*xs)), static

    # Running again gives this call the rounding of the later ones, but no effect may repeat.
    return ((ys, static) if any(map(_has_effect, _kernels(graph))) else call(xs)), call


def compiled(f: Traceable) -> Traceable:
    versions: dict[Any, Traceable] = {}
    lock = threading.RLock()

    def call(xs: Tensors) -> tuple[Tensors, Any]:
        layout = [(x.shape, x.stride(), x.dtype, x.device, x.requires_grad) for x in xs]
        key = torch.is_grad_enabled(), *layout
        if key not in versions:
            with lock:
                if key not in versions:
                    results, versions[key] = _first_run(f, xs)
                    return results
        return versions[key](xs)

    return call
