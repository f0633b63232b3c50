"""Ask about a framework in a process of its own, since a broken one can take that with it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import warnings
from typing import Any

from sciconfig._api.description import describe
from sciconfig._backends import registry
from sciconfig._util.imports import is_imported
from sciconfig.errors import ConfigError, ConfigWarning

TIMEOUT = 120
#: The child gets our import path, so that it finds the packages that we found.
_CODE = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "from sciconfig._cli.probe import answer; answer(*sys.argv[1:4])"
)


def ask(backend: str, is_active: bool) -> dict[str, Any]:
    """``version`` and ``supports_gpu``, or ``broken`` with the reason.

    The active backend adds ``warnings``, and its ``description`` or the ``error`` that refused it.
    """
    with tempfile.TemporaryDirectory(prefix="sciconfig-") as folder:
        path = os.path.join(folder, "answer.json")  # Frameworks print on standard output.
        command = [sys.executable, "-c", _CODE, path, backend, "active" * is_active, *sys.path]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT
            )
        except subprocess.TimeoutExpired:
            return {"broken": f"its import did not end in {TIMEOUT} s"}
        if os.path.exists(path):
            with open(path, encoding="utf-8") as file:
                found: dict[str, Any] = json.load(file)
            return found
    status = done.returncode
    how = f"signal {-status}" if status < 0 else f"exit status {status}"
    last = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
    return {"broken": ": ".join([f"it ends the process with {how}", *last])}


def _describe() -> dict[str, Any]:
    found: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConfigWarning)
        try:
            found["description"] = describe()
        except ConfigError as error:
            found["error"] = str(error)
    found["warnings"] = [str(item.message) for item in caught if item.category is ConfigWarning]
    return found


def answer(path: str, backend: str, is_active: str) -> None:
    """The child's half. The settings go first, since some must precede the import."""
    found = _describe() if is_active else {}
    spec = registry.find(backend)
    try:
        if not is_imported(spec.framework):
            spec.controls.import_framework(spec.framework)
        found["version"] = str(getattr(sys.modules[spec.framework], "__version__", "unknown"))
        found["supports_gpu"] = spec.controls.supports_gpu()
    except Exception as error:
        found["broken"] = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    with open(path, "w", encoding="utf-8") as file:
        json.dump(found, file)
    os._exit(0)  # Tearing a framework down takes a second, and can hang.
