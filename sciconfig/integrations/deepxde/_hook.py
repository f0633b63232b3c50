"""Serves our modules when DeepXDE imports its own.

Entries in ``sys.modules`` would not do: only a real import binds ``deepxde.config`` to its parent.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_BUILDERS = {"deepxde.backend": "_backend", "deepxde.config": "_config"}


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _BUILDERS:
            return None
        spec = ModuleSpec(name, self, origin="sciconfig")  # type: ignore[arg-type]
        if name == "deepxde.backend":
            # The submodules that we do not replace, such as utils, stay DeepXDE's own.
            spec.submodule_search_locations = [os.path.join(p, "backend") for p in path or ()]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        import_module(f"{__package__}.{_BUILDERS[module.__name__]}").build(module)


finder = _Finder()
