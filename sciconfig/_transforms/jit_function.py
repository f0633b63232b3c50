"""The user's function as ``jit`` calls it, and the warnings about it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sciconfig._transforms.argument_edits import Editable, WithEdits
from sciconfig._transforms.arguments import name_of
from sciconfig._transforms.jit_keys import Static
from sciconfig._util import trees
from sciconfig._util.messages import warn
from sciconfig._util.tracing import state

#: The number of traces of one function at which it warns.
_MANY_TRACES = 8


class Keywords(dict[str, Any]):
    """The keyword arguments of a call, as the last of its positional ones."""


class Function:
    """The user's function. It leads to nothing compiled, so dropping a cache frees it at once."""

    def __init__(self, f: Callable[..., Any], has_statics: bool, must_compile: bool) -> None:
        self.f, self.has_statics = f, has_statics
        #: Whether the caller has a plain function of its own to run, and says so itself.
        self.must_compile = must_compile
        self.traces = 0
        #: The attribute or variable whose change has last cost a trace.
        self.changed: str | None = None
        self._warned: set[str] = set()

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(message)

    def run(self, args: Sequence[Any]) -> Any:
        kwargs: dict[str, Any] = {}
        if args and type(args[-1]) is Keywords:
            *args, kwargs = args
        if self.has_statics:
            args = list(map(unwrapped, args))
            kwargs = {name: unwrapped(x) for name, x in kwargs.items()}
        state.depth += 1
        try:
            return self.f(*args, **kwargs)
        finally:
            state.depth -= 1

    def run_with_edits(self, args: Sequence[Any], structure: trees.Structure) -> Any:
        """For arguments that are copies. If it changes them, the result is a ``WithEdits``."""
        before = Editable(args, structure)
        result = self.run(args)
        for item in before.lost(result):
            warn(
                f"{name_of(self.f)} changes the {type(item).__name__} that it is given, and "
                "inside jit that is a copy. Return it, and go on with the result."
            )
        edits = before.edits()
        return WithEdits(result, edits) if edits else result

    def count(self) -> None:
        self.traces += 1
        if self.traces != _MANY_TRACES:
            return
        if self.changed:
            warn(
                f"{name_of(self.f)} reads {self.changed}, which keeps changing, and jit traces "
                "it again for each value. Pass that value as an argument."
            )
        else:
            warn(
                f"jit has met {_MANY_TRACES} kinds of arguments for {name_of(self.f)}, and a "
                "compiler traces it again for each. Ints, strings, static arguments and shapes "
                "key the cache: pass a number that changes as a float, and keep shapes fixed."
            )


def unwrapped(value: Any) -> Any:
    return value.value if type(value) is Static else value
