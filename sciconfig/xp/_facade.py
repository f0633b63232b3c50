"""Binds the functions of a module of ``sciconfig.xp`` when the first is read."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from sciconfig._util.messages import suggest


def find(namespace: dict[str, Any], name: str, functions: Collection[str]) -> Any:
    module = namespace["__name__"]
    if name not in functions:
        hint = suggest(name, namespace["__all__"])
        raise AttributeError(f"module {module!r} has no attribute {name!r}. {hint}".strip())
    from sciconfig._ops.table import spellings

    namespace.update(spellings(module.removeprefix("sciconfig.")))
    return namespace[name]
