"""Reads a tensor of a framework that is not the backend. Asking the tensor loads no other."""

from __future__ import annotations

from typing import Any


def foreign_to_numpy(value: Any) -> Any:
    """It may share the tensor's memory. bfloat16 may come as float32."""
    import numpy as np

    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if hasattr(value, "resolve_conj"):  # PyTorch's lazy views and sparse layouts.
            value = value.to_dense().resolve_conj().resolve_neg()
        if "bfloat16" in str(value.dtype):
            value = value.astype("float32") if hasattr(value, "astype") else value.float()
    return np.asarray(value.numpy() if hasattr(value, "numpy") else value)
