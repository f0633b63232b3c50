"""Linear algebra: the standard's ``linalg`` extension, ``lstsq`` and ``solve_triangular``."""

from typing import TYPE_CHECKING

from sciconfig.xp._facade import find as _find

if TYPE_CHECKING:
    from sciconfig.xp._linalg import *  # noqa: F403
else:
    from sciconfig.xp._linalg import __all__

    def __getattr__(name):
        return _find(globals(), name, __all__)

    def __dir__():
        return list(__all__)
