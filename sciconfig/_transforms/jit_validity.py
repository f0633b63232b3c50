"""Decides, from what a trace read and changed, how long ``jit`` may use it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from sciconfig._transforms import active
from sciconfig._transforms.arguments import Frame, name_of
from sciconfig._transforms.jit_function import Function, unwrapped
from sciconfig._transforms.jit_keys import PLAIN
from sciconfig._util import trees
from sciconfig._util.imports import LateModule
from sciconfig._util.tracing import SideEffect, hint_for

# Decorating a function must not import NumPy.
guards: Any = LateModule("sciconfig._transforms.guards")

#: Guards that may take this long are timed in a few calls, and warn above this share of one.
_NOTICEABLE_MICROSECONDS, _TIMED_CALLS, _NOTICEABLE_SHARE = 100, 3, 0.1


class TraceValidity:
    """What the traces of one version have shown. It leads to nothing compiled."""

    def __init__(self, function: Function, unsettled: set[Hashable]) -> None:
        self._function = function
        self.guards: list[Any] = []
        #: What the function has changed, or why else the traces must not be used again.
        self.stale: str | None = None
        self.has_side_effects = self.has_callback = False
        #: The layouts of the arguments whose last trace changed something.
        self.unsettled = unsettled
        #: How many more calls are timed, to see whether the guards are a noticeable share.
        self.timings = 0

    def changed(self, statics: Sequence[Any]) -> str | None:
        found = self.stale
        for each in self.guards:
            found = found or each.changed(statics)
        return found

    def trace(self, args: Sequence[Any], frame: Frame, layout: Hashable) -> Any:
        function, statics = self._function, statics_of(frame)
        name = name_of(function.f)
        constants = [function.f, *_constants(frame[0])]
        trace = guards.Trace([*constants, *statics], is_exact=True)
        snapshot = trace.snapshot
        if self._is_unreadable(snapshot):
            raise SideEffect(f"it {self.stale}")
        try:
            with trace.running():
                result = function.run_with_edits(args, frame[0])
        except Exception as error:
            if not active.transforms().forbids_change(error):
                raise
            self._give_up(f"changes a module that it closes over ({str(error).rstrip('.')})")
            raise SideEffect(f"it {self.stale}") from None
        changes = trace.changes()
        effect, has_leaked = trace.describe(changes), trace.has_leaked(changes)
        made = next((x for x in trees.flatten(result)[0] if trace.has_made(x)), None)
        if has_leaked or made is not None:
            trace.undo(changes, name, "Return the value as a tensor, and keep it outside jit.")
        if made is not None:
            self._give_up(f"returns a new {type(made).__name__}, which all calls would share")
            raise SideEffect(f"it {self.stale}")
        if effect is not None:
            self.note_change(effect, layout)
        else:
            self.unsettled.discard(layout)
        if has_leaked:
            raise SideEffect(f"it {effect}")
        if trace.is_incomplete:
            self.stale = self.stale or "state that a debugger has hidden"
        if not self.stale and not self._is_unreadable(snapshot):
            snapshot.record_library_modules()
            self._add(guards.Guards(snapshot, constants, statics))
            self.has_callback |= trace.has_callback
        return result

    def _add(self, new: Any) -> None:
        if not any(new.places <= each.places for each in self.guards):
            self.guards = [each for each in self.guards if not each.places <= new.places] + [new]
            self.timings = _TIMED_CALLS if new.cost > _NOTICEABLE_MICROSECONDS else 0

    def compare_times(self, call: float, check: float) -> None:
        self.timings -= 1
        if check > _NOTICEABLE_SHARE * call:
            self.timings = 0
            value = max(self.guards, key=lambda each: each.cost).costliest
            self._function.warn_once(
                "slow guards",
                f"{name_of(self._function.f)} reads {value}, which jit must compare at each call. "
                f"That takes {check / (call + check):.0%} of the time. Pass it as an argument, or "
                "if it is an array, make it a tensor with as_real.",
            )

    def _is_unreadable(self, snapshot: Any) -> bool:
        for path, value in snapshot.unreadable.items():
            self._give_up(f"reads {path}, a {type(value).__name__} whose state Python cannot see")
            return True
        return False

    def note_change(self, effect: str, layout: Hashable) -> None:
        """The first change may be an initialisation. The second is a side effect."""
        if layout in self.unsettled:
            self._give_up(f"{effect} at each call, which a trace cannot repeat")
        self.stale = self.stale or effect
        self.unsettled.add(layout)

    def _give_up(self, reason: str) -> None:
        self.stale, self.has_side_effects = reason, True

    def warn_of_side_effects(self) -> None:
        """Not from inside a trace, where the warning would point into the framework."""
        if self.has_side_effects and not self._function.must_compile:
            hint = "Do that outside the function, and pass the result as an argument."
            self._function.warn_once(
                "uncompiled",
                f"{name_of(self._function.f)} {self.stale}. So jit runs it uncompiled, which is "
                f"slower. {hint_for(self.stale, hint)}",
            )


def statics_of(frame: Frame) -> list[Any]:
    """The arguments that are not traced."""
    return [unwrapped(value) for _, kind, value in frame[1] if kind not in PLAIN]


def _constants(structure: trees.Structure) -> list[Any]:
    """The classes, keys and static fields of the arguments, all of which the cache's key holds."""
    if structure is None:
        return []
    own = [structure[0], *trees.statics(structure)]
    return own + [each for child in structure[2] for each in _constants(child)]
