"""The functions of ``sciconfig.backend``, for the layers below that facade."""

from typing import TYPE_CHECKING, Any

from sciconfig._ops.op_table import exports

globals().update(exports("backend"))

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
