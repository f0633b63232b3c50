"""Ask which backends there are, and save a choice for later runs."""

from __future__ import annotations

from sciconfig._backends import registry
from sciconfig._runtime.state import runtime
from sciconfig._settings import files, saving
from sciconfig._settings.entries import from_code
from sciconfig._util.imports import is_installed
from sciconfig._util.messages import log, warn
from sciconfig.errors import ConfigError


def available_backends() -> list[str]:
    """The backends whose framework is installed. Imports none of them.

    Returns:
        Their names.
    """
    return [spec.name for spec in registry.installed()]


def get_preferred_backend() -> str:
    """The backend in use, or the one that would be chosen now. This fixes nothing.

    Returns:
        Its name.
    """
    return str(runtime.chosen_backend().value)


def set_default_backend(backend_name: str) -> None:
    """Save the backend in the user's file, for runs that name no other.

    Args:
        backend_name: The backend's name, or an alias.
    """
    (entry,) = from_code({"backend": backend_name}, "set_default_backend")
    path = files.user_path()
    if path is None:
        raise ConfigError(
            f"backend = {entry.value!r} cannot be saved: this account has no home folder. "
            f"Set HOME, or run with DDE_BACKEND={entry.value}."
        )
    spec = registry.find(entry.value)
    if not is_installed(spec.framework):
        warn(f"{spec.name} is not installed here, so runs will fail until `{spec.install}`.")
    saving.save_backend(path, spec.name)
    files.found_files.pop(files.USER, None)
    runtime.current.clear()
    log.info("Saved backend = %r in %s", spec.name, path)
