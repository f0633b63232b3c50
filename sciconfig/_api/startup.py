"""What ``import sciconfig`` sets going: the settings reach a framework as soon as it is imported.

Nothing heavier than this module is imported until a package arrives and a setting may be given,
or a seed may be given, which Python's generator must get at once.
"""

from __future__ import annotations

import os
import sys

from sciconfig._settings import has_config
from sciconfig._util import import_state, imports

PACKAGES = ("numpy", "torch", "jax", "tensorflow", "paddle", "keras", "tf_keras")
#: The modules that start workers, each with the function of ``pools`` that hooks into it.
_POOLS = {
    "multiprocessing.spawn": "hook_spawn",
    "loky.backend.spawn": "hook_spawn",
    "joblib.externals.loky.backend.spawn": "hook_spawn",
    "joblib": "hook_joblib",
}


def is_in_use() -> bool:
    """False if it is certain that no source, and no call, has given a setting."""
    return imports.is_ready("sciconfig._runtime.state") or has_config.may_hold_settings()


class _ImportListener(imports.Listener):
    def before_import(self, package: str) -> None:
        _catch_up(arriving=package)

    def after_import(self, package: str) -> None:
        _catch_up()


def _catch_up(arriving: str = "") -> None:
    if not is_in_use():
        return
    try:
        from sciconfig._runtime import seeding
        from sciconfig._runtime.state import runtime

        if not arriving:
            seeding.end_import()
        runtime.catch_up_or_warn(arriving)
        if arriving:
            seeding.begin_import()
    except Exception:  # An import must not fail for it. The first use of sciconfig raises it again.
        import logging

        logging.getLogger("sciconfig").info("The settings wait for their first use", exc_info=True)


def _hook_pool(module: str) -> None:
    def hook() -> None:
        from sciconfig._api import pools

        getattr(pools, _POOLS[module])(sys.modules[module], is_in_use)

    imports.once_imported(module, __name__, hook)


def begin() -> None:
    import_state.folder = import_state.working_folder()
    for module in _POOLS:
        _hook_pool(module)
    # An outside backend is mostly named after its package.
    named = os.environ.get("SCICONFIG_BACKEND") or os.environ.get("DDE_BACKEND") or "numpy"
    imports.watch(*PACKAGES, named)
    imports.listen(_ImportListener())
    if any(map(imports.is_ready, (*PACKAGES, named))) or has_config.may_hold_seed():
        _catch_up()


def stand_by() -> None:
    """For the command, whose own imports are not the program's."""
    imports.listen(imports.Listener())
