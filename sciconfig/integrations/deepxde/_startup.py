"""The state that DeepXDE expects its framework to be in. sciconfig alone leaves all this be."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import Any

import sciconfig
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import log, warn
from sciconfig.integrations.deepxde._checks import TENSORFLOWS


def wants_prim() -> bool:
    """Whether DeepXDE's variable asks for Paddle's prim mode."""
    return os.environ.get("PRIM", "").lower() in ("1", "true", "yes", "on")


def _use_apple_gpu(torch: Any) -> None:
    # Optimisers import this at first use, which fails once MPS is the default device.
    import_module("torch._dynamo")
    try:
        torch.ones(1, device="mps").tanh().cpu()
    except RuntimeError as error:  # Virtual Macs list a GPU that they cannot use.
        warn(f"DeepXDE stays on the CPU, as the Apple GPU fails with {error!r}.")
    else:
        torch.set_default_device("mps")


def _set_default_device(torch: Any) -> None:
    """DeepXDE never moves a tensor or a network, so only the default device reaches a GPU."""
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
    elif torch.backends.mps.is_available() and runtime.current["devices"] != "cpu":
        _use_apple_gpu(torch)
    else:
        return
    runtime.close("devices", "the import of DeepXDE has chosen PyTorch's default device")
    log.info("DeepXDE uses the GPU as PyTorch's default device")


def _allow_to_static(paddle: Any) -> None:
    """To export a network, Paddle rewrites all the source that it calls, and fails on ours."""
    ours = ("sciconfig._backends.", "sciconfig._ops.", f"{__package__}._ops")
    paddle.jit.ignore_module([m for name, m in list(sys.modules.items()) if name.startswith(ours)])


def prepare(backend: str) -> None:
    lib = sciconfig.backend.lib
    if backend == "pytorch":
        _set_default_device(lib)
    elif backend in TENSORFLOWS:
        # Where gpu_preallocate is set, this variable is there already.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    elif backend == "paddle":
        _allow_to_static(lib)
        if wants_prim():
            lib.base.core.set_prim_eager_enabled(True)
            lib.base.core._set_prim_all_enabled(True)
