"""The folder in which ``torch.compile`` keeps its graphs and kernels."""

from __future__ import annotations

import os
from collections.abc import Mapping

from sciconfig._backends.contract.settings import Targets, Undo
from sciconfig._backends.shared.controls import CacheFolder
from sciconfig._backends.torch import _compat

_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"


class CompileCache(CacheFolder):
    def variables(self, value: str, targets: Targets) -> Mapping[str, str | None]:
        return {_VARIABLE: value}

    def too_late(self, value: str | None) -> str | None:
        has_read = _compat.has_chosen_cache_folder()
        return "this PyTorch has chosen its folder" if has_read and value != self.read() else None

    def read(self) -> str | None:
        return os.environ.get(_VARIABLE)

    def snapshot(self) -> Undo:
        return lambda: None
