"""Look at a package without importing it, and act when somebody else imports it.

This is part of ``import sciconfig``, so it imports little.
"""

from __future__ import annotations

import _thread
import sys
from importlib import import_module

TYPE_CHECKING = False  # As typing's, without the cost of importing it.
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def is_imported(name: str) -> bool:
    return sys.modules.get(name) is not None


def is_ready(name: str) -> bool:
    """Whether the module is imported to its last line."""
    if name in _watcher.finished:
        return is_imported(name)
    # Private, and the only way to ask about an import that we did not see begin.
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return is_imported(name) and not getattr(spec, "_initializing", False)


def is_installed(name: str) -> bool:
    """A bare folder of that name, such as a project's own ``jax/``, does not count."""
    from importlib.util import find_spec

    try:
        spec = find_spec(name)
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
        value = vars(self)[name] = getattr(import_module(self.__name__), name)
        return value


class Listener:
    """Hears of the import of each watched package, unless another one is importing it."""

    def before_import(self, package: str) -> None:
        """The package is not yet in ``sys.modules``."""

    def after_import(self, package: str) -> None:
        """It has run to its last line."""


class _Loader:
    """Runs the real loader, and tells those who wait."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        if _watcher.is_outermost(spec.name):
            _watcher.listener.before_import(spec.name)
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        name, thread = module.__spec__.name, _thread.get_ident()
        module.__loader__ = module.__spec__.loader = self._loader
        is_outermost = _watcher.is_outermost(name)
        try:
            if is_outermost:
                _watcher.importing.add(thread)
            self._loader.exec_module(module)
        finally:
            if is_outermost:
                _watcher.importing.discard(thread)
        _watcher.finished.add(name)
        for callback in _watcher.waiting.pop(name, {}).values():
            callback()
        if is_outermost:
            _watcher.listener.after_import(name)


class _Watcher:
    def __init__(self) -> None:
        self.waiting: dict[str, dict[Hashable, Callable[[], None]]] = {}
        self.listener = Listener()
        self.watched: set[str] = set()
        self.finished: set[str] = set()
        #: The threads that are inside the import of a watched package.
        self.importing: set[int] = set()

    def start(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def is_outermost(self, name: str) -> bool:
        return name in self.watched and _thread.get_ident() not in self.importing

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.watched and not self.waiting.get(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


_watcher = _Watcher()


def when_imported(name: str, key: Hashable, callback: Callable[[], None]) -> None:
    """Call back once, as soon as the package's import ends. A key holds one callback."""
    _watcher.waiting.setdefault(name, {})[key] = callback
    _watcher.start()


def once_imported(name: str, key: Hashable, callback: Callable[[], None]) -> None:
    """As ``when_imported``, but at once if the import has already ended."""
    if is_ready(name):
        callback()
    else:
        when_imported(name, key, callback)


def watch(*packages: str) -> None:
    """Tell the listener of these imports too."""
    _watcher.watched.update(packages)
    _watcher.start()


def listen(listener: Listener) -> None:
    """Replace the one listener."""
    _watcher.listener = listener


def entry_points(group: str) -> list[Any]:
    """The entry points that installed packages declare in a group, not yet loaded."""
    from importlib import metadata

    if sys.version_info >= (3, 10):
        return list(metadata.entry_points(group=group))
    return list(metadata.entry_points().get(group, ()))
