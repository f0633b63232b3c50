"""What the controls for ``compile_cache`` share."""

from __future__ import annotations

import os

from sciconfig._backends.contract.settings import Control, Targets
from sciconfig.errors import UnsupportedError


class CacheFolder(Control):
    """The frameworks make the folder when they first compile, and only log a failure."""

    def check(self, value: str, targets: Targets) -> None:
        existing = value
        while not os.path.lexists(existing) and os.path.dirname(existing) != existing:
            existing = os.path.dirname(existing)
        if not (os.path.isdir(existing) and os.access(existing, os.W_OK | os.X_OK)):
            raise UnsupportedError(
                f"cannot be used: {existing} is not a folder that can be written. Name another."
            )
