"""Where our tensors are created on PyTorch."""

from __future__ import annotations

#: None leaves it to torch's own default, until a GPU is chosen.
device: str | None = None
