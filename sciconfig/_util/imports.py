"""Look at a package without importing it, and act when somebody else imports it."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Hashable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def is_imported(name: str) -> bool:
    return sys.modules.get(name) is not None


def is_installed(name: str) -> bool:
    """A bare folder of that name, such as a project's own ``jax/``, does not count."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    return spec is not None and spec.origin is not None


class LateModule:
    """Stands for a module, and imports it when one of its names is first read."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        value = vars(self)[name] = getattr(importlib.import_module(self.__name__), name)
        return value


class _Loader:
    """Runs the real loader, then the callbacks."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in _watcher.waiting.pop(name, {}).values():
            callback()


class _Watcher:
    def __init__(self) -> None:
        self.waiting: dict[str, dict[Hashable, Callable[[], None]]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self.waiting.get(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


_watcher = _Watcher()


def when_imported(name: str, key: Hashable, callback: Callable[[], None]) -> None:
    """Call back once, as soon as the package's import ends. A key holds one callback."""
    _watcher.waiting.setdefault(name, {})[key] = callback
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def cancel(name: str, key: Hashable) -> None:
    _watcher.waiting.get(name, {}).pop(key, None)


def entry_points(group: str) -> list[Any]:
    """The entry points that installed packages declare in a group, not yet loaded."""
    from importlib import metadata

    if sys.version_info >= (3, 10):
        return list(metadata.entry_points(group=group))
    return list(metadata.entry_points().get(group, ()))
