"""A framework's names for the ops."""

from __future__ import annotations

import functools
from typing import Any


class NativeNames:
    """One table, which serves both to call an op and to recognise it in a recording.

    ``same`` lists the ops that ``lib`` has under their own name. Each keyword gives an op's dotted
    path from ``lib``, then any further names that the op has in a recording. A path of ``-``
    means that the ``ops`` module defines the function itself.
    """

    def __init__(self, lib: Any, same: str, **renamed: str) -> None:
        self._lib = lib
        self._words = {name: [name] for name in same.split()}
        self._words.update({name: text.split() for name, text in renamed.items()})

    def functions(self) -> dict[str, Any]:
        """The function for each op. One that this version of the framework lacks is left out."""
        found = {
            name: functools.reduce(
                lambda at, part: getattr(at, part, None), path.split("."), self._lib
            )
            for name, (path, *_) in self._words.items()
        }
        return {name: function for name, function in found.items() if function is not None}

    def op_names(self) -> dict[str, str]:
        """The op for each name under which an op is recorded."""
        return {
            word.rpartition(".")[2]: name
            for name, words in self._words.items()
            for word in words
            if word != "-"
        }
