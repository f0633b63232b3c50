"""The private names of PyTorch 2.1 to 2.13. Importing this does not load PyTorch."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._util.imports import is_imported

COMPILER_CONFIG = "torch._inductor.config"


def _torch() -> Any:
    return sys.modules["torch"]


def call_as_cuda_starts(call: Callable[[], None]) -> None:
    """Without PyTorch's queue, the call itself starts CUDA."""
    import torch

    getattr(torch.cuda, "_lazy_call", lambda call: call())(call)


def has_chosen_cache_folder() -> bool:
    """From 2.4 on, the compiler reads its variable at each compilation."""
    import torch

    return torch.__version__ < "2.4" and is_imported("torch._inductor.codecache")


def torch_func_check() -> Callable[[], bool]:
    """A function that tells whether ``torch.func`` is running. It may err to True."""
    return getattr(_torch()._C, "_are_functorch_transforms_active", lambda: True)


def unwrapped(x: Tensor) -> Tensor | None:
    """``torch.func`` wraps a tensor once for each transform. None for a tensor with no wrapper."""
    functorch = getattr(_torch()._C, "_functorch", None)
    is_wrapped = functorch and functorch.is_functorch_wrapped_tensor(x)
    return functorch.get_unwrapped(x) if functorch and is_wrapped else None


def is_in_open_transform(x: Tensor) -> bool:
    """Whether ``x`` has the wrapper of a transform of ``torch.func`` that is still running."""
    if unwrapped(x) is None:
        return False
    functorch = _torch()._C._functorch
    innermost = functorch.peek_interpreter_stack()
    return innermost is not None and 0 < functorch.maybe_get_level(x) <= innermost.level()


def raw_values(x: Tensor) -> Any:
    """As a NumPy array, past all patches. Under ``vmap``, the numbers of all the samples."""
    while (inner := unwrapped(x)) is not None:
        x = inner
    with _torch()._C._DisableFuncTorch():
        return _torch().Tensor.__base__.numpy(x.cpu())


def outside_dispatch_modes() -> AbstractContextManager[Any]:
    """A context whose ops ``make_fx`` does not trace."""
    from torch.utils import _python_dispatch

    return getattr(_python_dispatch, "_disable_current_modes", nullcontext)()


@contextmanager
def outside_all_modes() -> Iterator[None]:
    with outside_dispatch_modes(), _torch()._C.DisableTorchFunction():
        yield


def is_watched() -> bool:
    """Whether a tracer, a compiler or a dispatch mode must see every op that runs."""
    torch = _torch()
    is_compiling = getattr(torch.compiler, "is_compiling", None)
    if is_compiling is None:  # Before 2.3.
        is_compiling = getattr(sys.modules.get("torch._dynamo"), "is_compiling", bool)
    return bool(is_compiling() or torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack())


def has_forward_mode() -> bool:
    """Whether tensors may be dual."""
    return bool(_torch().autograd.forward_ad._current_level >= 0)


def have_cpu_memory(xs: Iterable[Tensor]) -> bool:
    """Not so a sparse tensor, a symbolic zero, or the batch of ``is_grads_batched``."""
    has_storage = _torch()._C._has_storage
    return not [x for x in xs if not x.is_cpu or not has_storage(x) or x._is_zerotensor()]


def library_path() -> str:
    """A library that is linked with all of PyTorch's, its OpenMP among them."""
    return str(_torch()._C.__file__)


def is_innermost_mode(mode: Any) -> bool:
    return getattr(_torch().overrides, "_get_current_function_mode", lambda: None)() is mode


def version(x: Tensor) -> int:
    """A count of the changes in place. An inference tensor has none."""
    count: int = x._version
    return count


def is_mutating(op: Any) -> bool:
    return bool(op._schema.is_mutable)


def make_fx_allowing_reads(f: Callable[..., Any]) -> Any:
    """PyTorch 2.1 lacks the option, and raises where ``f`` reads a value."""
    import inspect

    from torch.fx.experimental.proxy_tensor import make_fx

    options = {"_error_on_data_dependent_ops"} & set(inspect.signature(make_fx).parameters)
    return make_fx(f, **dict.fromkeys(options, False))


def is_zero_tensor(x: Tensor) -> bool:
    """Zeros with no memory, which cannot be written to. The derivative of ``sign`` gives them."""
    return bool(x._is_zerotensor())


def age(node: Any) -> int:
    """How many backward nodes its thread made before this one. It is huge for a leaf's."""
    return int(node._sequence_nr()) if hasattr(node, "_sequence_nr") else 0


def saved(node: Any, *names: str) -> Any:
    """What a node of the backward graph has saved under the first of these names that it has."""
    *others, last = [f"_saved_{name}" for name in names]
    return getattr(node, next((name for name in others if hasattr(node, name)), last))


def attention_by_math(*args: Any, **kwargs: Any) -> Tensor:
    """``scaled_dot_product_attention`` in simpler ops. The public switch is process-wide."""
    return _torch().ops.aten._scaled_dot_product_attention_math(*args, **kwargs)[0]
