"""JAX's persistent compilation cache."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sciconfig._backends.contract.settings import Targets, Undo
from sciconfig._backends.shared.controls import CacheFolder

_FOLDER = "jax_compilation_cache_dir"
_OPTIONS = {
    "jax_enable_compilation_cache": True,
    # By default JAX keeps only what took a second to compile, and most steps take less.
    "jax_persistent_cache_min_compile_time_secs": 0,
}


def _write(options: Mapping[str, Any]) -> None:
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    for name, value in options.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()  # It reads the options once, at the first compilation.


class CompileCache(CacheFolder):
    def apply(self, value: str, targets: Targets) -> None:
        _write({_FOLDER: value, **_OPTIONS})

    def read(self) -> str | None:
        import jax

        folder: str | None = getattr(jax.config, _FOLDER)
        return folder

    def snapshot(self) -> Undo:
        import jax

        options = {name: jax.config.values[name] for name in (_FOLDER, *_OPTIONS)}
        return lambda: _write(options)
