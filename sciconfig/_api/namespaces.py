"""The modules of ``sciconfig.xp`` and ``sciconfig.backend`` bind their ops when one is read."""

from __future__ import annotations

from typing import Any

from sciconfig._util.hints import no_attribute
from sciconfig._util.op_names import OP_NAMES


class LazyOps:
    """The ops of the module that has these globals. Listing them imports nothing."""

    def __init__(self, module_globals: dict[str, Any]) -> None:
        self._globals = module_globals
        self._path = module_globals["__name__"].removeprefix("sciconfig.")
        self.names = OP_NAMES[self._path].split()

    def find(self, name: str) -> Any:
        if name not in self.names:
            raise no_attribute(self._globals["__name__"], name, self._globals["__all__"])
        from sciconfig._ops.op_table import exports

        self._globals.update(exports(self._path))
        return self._globals[name]
